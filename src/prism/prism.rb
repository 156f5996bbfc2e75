# The part of the prism library that CRuby has in C. jrun's parser serializes its result, and the library's own Ruby
# reads that.

module Prism
  VERSION = %i[MAJOR MINOR PATCH].map { Serialize.const_get(:"#{it}_VERSION") }.join(".").freeze

  module NativeParser
    OPTION_NAMES = %i[
      command_line encoding filepath freeze frozen_string_literal line main_script partial_script scopes version
    ].freeze
    HEADER = "PRISM#{VERSION.split(".").map(&:to_i).pack("C3")}".b.freeze

    # Every release of Ruby 4.0 has one of these versions. They have the same nodes, but 1.8.1 added two diagnostics.
    raise LoadError, "prism #{VERSION} needs a C extension, which jrun cannot load" unless VERSION.start_with?("1.7.", "1.8.")

    diagnostic_types = Serialize.const_get(:Loader).then { it.class_eval("DIAGNOSTIC_TYPES") }
    unless diagnostic_types.include?(:argument_no_forwarding_ellipses_lambda)
      index = diagnostic_types.index(:argument_no_forwarding_ellipses) + 1
      types = diagnostic_types.dup.insert(index, :argument_no_forwarding_ellipses, :argument_no_forwarding_ellipses)
      Serialize.const_get(:Loader).class_exec { const_set(:DIAGNOSTIC_TYPES, types) if remove_const(:DIAGNOSTIC_TYPES) }
    end

    class << self
      def serialize(text, options, content)
        raise TypeError, "wrong argument type #{text.class} (expected String)" unless String === text

        serialized = Primitive.serialize_ruby(text, normalize_options(options), content)
        offset = content == :parse_lex ? serialized.index("PRISM\x01\x08\x01") : 0
        serialized[offset, HEADER.bytesize] = HEADER unless content == :lex
        serialized
      end

      def read_file(path)
        raise TypeError, "wrong argument type #{path.class} (expected String)" unless String === path

        File.read(path, mode: "rb:UTF-8")
      end

      private

      def normalize_options(options)
        options.each_key { raise ArgumentError, "unknown keyword: #{it}" unless OPTION_NAMES.include?(it) }
        options.merge(
          line: options[:line] || 1,
          version: normalize_version(options[:version]),
          encoding: options[:encoding] && Encoding.find(options[:encoding]).name,
          command_line: pack_flags(options[:command_line].to_s.chars, %w[a e l n p x], "command line flag"),
          scopes: options[:scopes]&.map { normalize_scope(it) }
        )
      end

      def normalize_version(version)
        return if version.nil? || version == "latest"

        series = (version == "current" ? RUBY_VERSION : version).split(".").first(2).join(".")
        %w[3.3 3.4 3.5 4.0 4.1].include?(series) ? series : raise(ArgumentError, "invalid version: #{version}")
      end

      def normalize_scope(scope)
        case scope
        when Array then [scope.map(&:name), 0]
        when Scope then [scope.locals.map(&:name), pack_flags(scope.forwarding, %i[* ** & ...], "forwarding value")]
        else raise TypeError, "wrong argument type #{scope.class} (expected Array or Prism::Scope)"
        end
      end

      def pack_flags(flags, known_flags, description)
        flags.uniq.sum { 1 << (known_flags.index(it) or raise ArgumentError, "invalid #{description}: '#{it}'") }
      end
    end
  end
  private_constant :NativeParser

  class << self
    { parse: :parse_file, lex: :lex_file, parse_lex: :parse_lex_file }.each do |content, file_method|
      define_method(content) do |text, **options|
        Serialize.public_send(:"load_#{content}", text.dup, NativeParser.serialize(text, options, content), options[:freeze])
      end
      define_method(file_method) { |path, **options| public_send(content, NativeParser.read_file(path), filepath: path, **options) }
    end

    def dump(text, **options) = NativeParser.serialize(text, options, :parse)
    def dump_file(path, **options) = dump(NativeParser.read_file(path), filepath: path, **options)
    def parse_comments(...) = parse(...).comments
    def parse_file_comments(...) = parse_file(...).comments
    def parse_success?(...) = parse(...).success?
    def parse_file_success?(...) = parse_file(...).success?
    def parse_failure?(...) = !parse_success?(...)
    def parse_file_failure?(...) = !parse_file_success?(...)
  end
end
