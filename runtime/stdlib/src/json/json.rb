# The functions of the JSON module, on top of the native parser and generator.

module JSON
  VERSION = "2.18.0"
  JSON_LOADED = true
  NaN = Float::NAN
  Infinity = Float::INFINITY
  MinusInfinity = -Infinity

  autoload :GenericObject, "json/generic_object"

  class ParserError
    attr_reader :line, :column
  end

  class GeneratorError
    attr_reader :invalid_object

    def initialize(message, invalid_object = nil)
      super(message)
      @invalid_object = invalid_object
    end

    def detailed_message(...) = invalid_object.nil? ? super : "#{super}\nInvalid object: #{invalid_object.inspect}"
  end

  # Text that is JSON already.
  Fragment = Struct.new(:json) do
    def initialize(json)
      super(String.try_convert(json) || raise(TypeError, " no implicit conversion of #{json.class} into String"))
    end

    def to_json(*) = json
  end

  module Ext
    # Turns the options that build other objects into the two callbacks that the native parser knows.
    class ParserConfig
      def initialize(options)
        @options = options && options.merge(on_load: loader(options)).freeze
        @on_decimal = options && decimal(options[:decimal_class])
      end

      def parse(source) = Primitive.json_parse(source, @options, @on_decimal)

      private

      def decimal(type)
        return unless type

        maker = %i[try_convert new].find { |name| type.respond_to?(name) }
        maker ? type.method(maker) : Kernel.method(type.name.split("::").last)
      end

      def loader(options)
        steps = []
        steps << reviver(options) if options.fetch(:create_additions, false) != false
        steps << rebuilder(Array, options[:array_class]) { |item, all| all << item }
        steps << rebuilder(Hash, options[:object_class]) { |(key, item), all| all[key] = item }
        steps << options[:on_load]&.to_proc
        steps.compact.inject(:>>)
      end

      def rebuilder(kind, type, &add)
        ->(value) { kind === value ? value.each_with_object(type.new, &add) : value } if type
      end

      def reviver(options)
        if options[:symbolize_names]
          raise ArgumentError, "options :symbolize_names and :create_additions cannot be  used in conjunction"
        end

        lambda do |value|
          type = case value
                 when String then options[:match_string]&.find { |pattern, _| pattern.match(value) }&.last
                 when options[:object_class] || Hash then creatable_class(value[JSON.create_id])
                 end
          next value unless type

          if options[:create_additions].nil?
            JSON.deprecation_warning("JSON.load implicit support for `create_additions: true` is deprecated and will " \
                                     "be removed in 3.0, use JSON.unsafe_load or explicitly pass `create_additions: true`")
          end
          type.json_create(value)
        end
      end

      def creatable_class(path)
        type = path && Object.const_get(path)
        type if type.respond_to?(:json_creatable?) ? type.json_creatable? : type.respond_to?(:json_create)
      rescue NameError => e
        raise ArgumentError, "can't get const #{path}: #{e}"
      end
    end

    class Parser
      Config = ParserConfig

      def self.parse(source, options)
        Primitive.json_plain?(options) ? Primitive.json_parse(source, options, nil) : Config.new(options).parse(source)
      end

      def initialize(source, options = nil)
        @source = source
        @options = options
      end

      def source = @source.dup

      def parse = Parser.parse(@source, @options)
    end
  end

  Parser = Ext::Parser

  # Reads and writes only what JSON has types for, and leaves the rest to its block.
  class Coder
    def initialize(options = nil, &as_json)
      @state = State.new({ as_json:, **options, strict: true }).freeze
      @parser = Ext::ParserConfig.new(options).freeze
    end

    def dump(value, io = nil) = @state.generate(value, io)
    alias generate dump

    def load(source) = @parser.parse(source)
    alias parse load

    def load_file(path) = load(File.read(path, encoding: Encoding::UTF_8))
  end

  NativeState = State
  PRETTY = { indent: "  ", space: " ", object_nl: "\n", array_nl: "\n" }.freeze
  LENIENT = { max_nesting: false, allow_nan: true }.freeze
  PRETTY_STATE = State.new(PRETTY).freeze
  private_constant :NativeState, :PRETTY, :LENIENT, :PRETTY_STATE

  @parser = Ext::Parser
  @generator = Ext::Generator
  @state = State
  @dump_default_options = LENIENT.dup
  @load_default_options = { allow_nan: true, allow_blank: true, create_additions: nil }
  @unsafe_load_default_options = { **LENIENT, allow_blank: true, create_additions: true }

  class << self
    attr_reader :parser, :generator
    attr_accessor :state

    def _dump_default_options = @dump_default_options

    def _load_default_options = @load_default_options

    def _unsafe_load_default_options = @unsafe_load_default_options

    %i[dump_default_options load_default_options unsafe_load_default_options].each do |name|
      define_method(name) do
        Primitive.json_deprecate("JSON.#{name}")
        instance_variable_get(:"@#{name}")
      end

      define_method(:"#{name}=") do |options|
        Primitive.json_deprecate("JSON.#{name}=")
        instance_variable_set(:"@#{name}", options)
      end
    end

    def parser=(parser)
      replace_constant(:Parser, @parser = parser)
    end

    # Installs the `to_json` methods and the State class of another implementation.
    def generator=(generator)
      @generator = generator
      generator::GeneratorMethods.constants.each do |name|
        core_class = Object.const_get(name)
        core_class.remove_method(:to_json) if core_class.method_defined?(:to_json, false)
        core_class.include(generator::GeneratorMethods.const_get(name))
      end
      replace_constant(:State, @state = generator::State)
    end

    def create_id = Thread.current[:"JSON.create_id"] || "json_class"

    def create_id=(name)
      Thread.current[:"JSON.create_id"] = name.dup.freeze
    end

    def [](value, options = nil) = (text = String.try_convert(value)) ? parse(text, options) : generate(value, options)

    private

    def replace_constant(name, value)
      remove_const(name) if const_defined?(name, false)
      const_set(name, value)
    end

    define_method(:const_missing) do |name|
      next super(name) unless name == :PRETTY_STATE_PROTOTYPE

      Primitive.json_deprecate("JSON::#{name}", "JSON.pretty_generate")
      state.new(PRETTY)
    end

    def load_with(defaults, source, callback, options)
      callback, options = nil, callback if Hash === callback && !options
      options = { **defaults, **options }
      options[:on_load] = callback if callback
      source = source.to_io if !source.respond_to?(:to_str) && source.respond_to?(:to_io)
      source = String.try_convert(source) || (source.respond_to?(:read) ? source.read : source)
      parse(options[:allow_blank] && (source.nil? || source.empty?) ? "null" : source, options)
    end
  end

  module_function

  def parse(source, options = nil) = Parser.parse(source, options)

  def parse!(source, options = nil) = JSON.parse(source, { **LENIENT, **options })

  def load_file(path, options = nil) = JSON.parse(File.read(path, encoding: Encoding::UTF_8), options)

  def load_file!(path, options = nil) = JSON.parse!(File.read(path, encoding: Encoding::UTF_8), options)

  def load(source, callback = nil, options = nil)
    JSON.__send__(:load_with, JSON._load_default_options, source, callback, options)
  end

  def unsafe_load(source, callback = nil, options = nil)
    defaults = Hash === callback && !options ? nil : JSON._unsafe_load_default_options
    JSON.__send__(:load_with, defaults, source, callback, options)
  end

  def generate(value, options = nil)
    return Primitive.json_generate(value, nil, false) if !options && NativeState == State

    State === options ? options.generate(value) : State.generate(value, options, nil)
  end

  def pretty_generate(value, options = nil)
    return PRETTY_STATE.generate(value) if !options && NativeState == State
    return State.generate(value, PRETTY.merge(options), nil) if Hash === options

    (State === options ? options : State.new(PRETTY).configure(options || {})).generate(value)
  end

  def dump(value, *rest)
    return State.generate(value, JSON._dump_default_options, nil) if rest.empty?

    options = Hash === rest.last ? rest.pop : nil
    io, limit = rest
    io = io.to_io if io.respond_to?(:to_io)
    io, limit = nil, io unless limit || io.respond_to?(:write)
    State.generate(value, { **JSON._dump_default_options, **(limit ? { max_nesting: limit } : nil), **options }, io)
  rescue NestingError
    raise ArgumentError, "exceed depth limit"
  end

  {
    fast_generate: :generate, unparse: :generate, fast_unparse: :generate, pretty_unparse: :pretty_generate, restore: :load
  }.each do |name, replacement|
    define_method(name) do |*arguments|
      Primitive.json_deprecate("JSON.#{name}", "JSON.#{replacement}")
      JSON.public_send(replacement, *arguments)
    end
    module_function name
  end
end

module Kernel
  private

  def j(*values)
    Primitive.json_deprecate("Kernel#j")
    values.each { |value| puts JSON.generate(value, allow_nan: true, max_nesting: false) }
    nil
  end

  def jj(*values)
    Primitive.json_deprecate("Kernel#jj")
    values.each { |value| puts JSON.pretty_generate(value, allow_nan: true, max_nesting: false) }
    nil
  end

  def JSON(value, options = nil) = JSON[value, options]
end
