# Describes what a call did as Strings that two implementations of Ruby can compare.

# The `exception` class or the `result`, the `receiver` after the call, and what the block was `yielded`.
Outcome = Struct.new(:exception, :result, :receiver, :yielded)

class Outcome
  MAX_DEPTH = 3
  MAX_ELEMENTS = 50
  MAX_BYTES = 400
  MAX_BITS = 4096
  ENCODING_TAG = /@encoding\([^)]*\)/
  FROZEN_TAG = "@frozen"
  # These depend on the load and the memory of the machine.
  INCONCLUSIVE_EXCEPTIONS = %w[Supervisor::Interrupted NoMemoryError SystemStackError].freeze
  # The classes for which `inspect` shows the whole value.
  INSPECTED_CLASSES = %w[
    NilClass TrueClass FalseClass Float Rational Complex Time Date DateTime BigDecimal Pathname MatchData
  ].freeze
  CLASS_OF = Kernel.instance_method(:class)

  class << self
    # Returns the class, the contents, the encoding and the frozenness of `value`, without addresses.
    def describe(value, depth = MAX_DEPTH)
      class_name = get_class_name(value)
      return class_name if depth < 0 || !(Kernel === value)

      "#{class_name}(#{describe_contents(value, class_name, depth)})#{FROZEN_TAG if value.frozen?}"
    rescue StandardError => error
      "#{class_name}(raises #{error.class})"
    end

    def get_class_name(value) = CLASS_OF.bind_call(value).ancestors.grep(Class).find(&:name).name

    private

    def describe_contents(value, class_name, depth)
      case value
      when String, Symbol then describe_text(value.to_s)
      when Integer then value.bit_length > MAX_BITS ? "#{value.bit_length} bits, #{value % 1_000_003}" : value.to_s
      when Array, Struct then describe_elements(value.to_a, depth)
      when Set then "#{describe_elements(value.to_a, depth)}#{" by identity" if value.compare_by_identity?}"
      when Hash then describe_hash(value, depth)
      when Data then describe_elements(value.to_h.values, depth)
      when Range then describe_elements([value.begin, value.end, value.exclude_end?], depth)
      when Regexp then "#{value.source.b.inspect}, #{value.options}"
      when Encoding then value.name
      when Module then value.name.to_s.gsub(/0x\h+/, "")
      when Proc, Method, UnboundMethod then value.arity.to_s
      when Enumerator then depth == MAX_DEPTH ? describe_enumerator(value) : ""
      when StringIO then describe_elements([value.string, value.pos], depth)
      when StringScanner then describe_elements([value.string, value.pos, value.matched], depth)
      else INSPECTED_CLASSES.include?(class_name) ? value.inspect.b.byteslice(0, MAX_BYTES).inspect : ""
      end
    end

    def describe_text(text)
      bytes = text.b.byteslice(0, MAX_BYTES).gsub(/0x\h{12,16}/n, "0x").gsub(/jrun-robustness-[\h-]+/n, "")
      "#{bytes.inspect}@encoding(#{text.encoding.name})"
    end

    def describe_elements(elements, depth)
      descriptions = elements.first(MAX_ELEMENTS).map { describe(it, depth - 1) }
      descriptions << "#{elements.size} elements" if elements.size > MAX_ELEMENTS
      descriptions.join(", ")
    end

    def describe_hash(hash, depth)
      default = hash.default_proc ? "proc" : describe(hash.default, depth - 1)
      "#{describe_elements(hash.to_a.flatten(1), depth)} default #{default}#{" by identity" if hash.compare_by_identity?}"
    end

    def describe_enumerator(enumerator)
      %i[size first].map do |name|
        describe(name == :size ? enumerator.size : enumerator.first(3), MAX_DEPTH - 1)
      rescue StandardError => error
        "#{name} raises #{error.class}"
      end.join(", ")
    end
  end

  def conclusive? = !INCONCLUSIVE_EXCEPTIONS.include?(exception)

  # Returns the aspect in which `other` differs, and the two descriptions; `nil` if there is no difference.
  def find_difference(other)
    return ["exception", exception || result, other.exception || other.result] if exception != other.exception

    name = members.find { self[it] != other[it] }
    return unless name

    descriptions = [self[name], other[name]]
    return ["frozenness", *descriptions] if descriptions.uniq { it.gsub(FROZEN_TAG, "") }.one?
    return ["encoding", *descriptions] if descriptions.uniq { it.gsub(FROZEN_TAG, "").gsub(ENCODING_TAG, "") }.one?

    [name.to_s, *descriptions]
  end
end
