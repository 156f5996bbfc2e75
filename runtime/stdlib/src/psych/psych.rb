# The classes that Psych expects of its native half.

require "psych/syntax_error"

module Psych
  def self.libyaml_version = [0, 2, 5]

  class Handler; end

  class Parser
    ANY = 0
    UTF8 = 1
    UTF16LE = 2
    UTF16BE = 3

    def mark = Mark.new(*(@position || [0, 0, 0]))

    private def _native_parse(handler, yaml, path)
      if yaml.respond_to?(:read)
        encoding = yaml.external_encoding if yaml.respond_to?(:external_encoding)
        encoding = Encoding::UTF_8 if encoding == Encoding::US_ASCII
        text = read_bytes(yaml).force_encoding(encoding || Encoding::BINARY)
      else
        text = convert_text(Primitive.implicit_string(yaml))
      end
      details = Primitive.yaml_parse(text, handler, @position = [0, 0, 0], Encoding.default_internal)
      details ? raise(Psych::SyntaxError.new(path, *details)) : self
    end

    # Returns `text` in UTF-8 or UTF-16. Bytes that cannot be converted are taken as UTF-8.
    private def convert_text(text)
      return text if [Encoding::UTF_8, Encoding::UTF_16LE, Encoding::UTF_16BE].include?(text.encoding)

      text.encode(Encoding::UTF_8)
    rescue EncodingError
      text.dup.force_encoding(Encoding::UTF_8)
    end

    private def read_bytes(io)
      bytes = String.new
      while (part = io.read(16_384))
        text = String.try_convert(part) or raise TypeError, "no implicit conversion of #{part.class} into String"
        break if text.empty?

        bytes << text.b
      end
      bytes
    end
  end

  class Emitter < Handler
    attr_reader :indentation, :line_width, :canonical

    def initialize(io, options = nil)
      @io = io
      configure(options&.indentation || 2, options&.line_width || 0, options&.canonical || false)
    end

    def indentation=(value)
      configure(value, @line_width, @canonical)
    end

    def line_width=(value)
      configure(@indentation, value, @canonical)
    end

    def canonical=(value)
      configure(@indentation, @line_width, value)
    end

    def start_stream(encoding) = emit(:start_stream, integer(encoding))
    def end_stream = emit(:end_stream)
    def end_document(implicit) = emit(:end_document, implicit)
    def alias(anchor) = emit(:alias, utf8(anchor))
    def scalar(value, anchor, tag, plain, quoted, style) = emit(:scalar, utf8(value), utf8(anchor), utf8(tag), plain, quoted, integer(style))
    def start_sequence(anchor, tag, implicit, style) = emit(:start_sequence, utf8(anchor), utf8(tag), implicit, integer(style))
    def end_sequence = emit(:end_sequence)
    def start_mapping(anchor, tag, implicit, style) = emit(:start_mapping, utf8(anchor), utf8(tag), implicit, integer(style))
    def end_mapping = emit(:end_mapping)

    def start_document(version, tags, implicit)
      directives = array(tags || []).dup.flat_map do |tag|
        raise "tag tuple must be of length 2" if array(tag).size < 2

        tag.first(2).map { |part| utf8(String.new(part)) }
      end
      emit(:start_document, array(version).map { |part| integer(part) }, directives, implicit)
    end

    private

    def array(value) = Array === value ? value : raise(TypeError, "wrong argument type #{value.class} (expected Array)")
    def integer(value) = Integer.try_convert(value) || raise(TypeError, "no implicit conversion of #{value.class} into Integer")
    def utf8(text) = String === text && !text.ascii_only? && text.encoding != Encoding::BINARY ? text.encode(Encoding::UTF_8) : text

    def configure(indentation, line_width, canonical)
      Primitive.yaml_configure(self, @indentation = indentation, @line_width = line_width, @canonical = canonical)
    end

    def emit(event, a = nil, b = nil, c = nil, d = nil, e = nil, f = nil)
      text = Primitive.yaml_emit(self, event, a, b, c, d, e, f)
      @io.write(text) if text
      self
    end
  end

  class ClassLoader
    private def path2class(path)
      found = path.split("::").inject(Object) do |scope, name|
        known = name.match?(/\A[[:upper:]]\w*\z/) && scope.const_defined?(name, scope == Object)
        known ? scope.const_get(name) : raise(ArgumentError, "undefined class/module #{path}")
      end
      Module === found ? found : raise(TypeError, "#{path} does not refer to class/module")
    end
  end

  module Visitors
    class Visitor; end

    class ToRuby < Visitor
      private def build_exception(klass, message)
        klass.allocate.tap { |exception| Primitive.set_field(exception, 0, message) }
      end
    end
  end
end
