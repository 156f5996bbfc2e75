# How the sweep makes up calls, spells them and runs them.

require_relative "values"

module Sweep
  # Private methods that `new`, `dup` and Marshal call, so that any program can reach them.
  HOOKS = %i[initialize initialize_copy marshal_load].freeze

  MOST_INTERRUPTIONS = 8

  # All its parts are source. The receiver is called `r`, and may be an argument too.
  Call = Struct.new(:selector, :arguments, :keyword, :block)

  class Call
    BLOCKS = ["", "", "", " { |*values| values.first }", " { 1 }", " { |*values| Sabotage.strike; values }", " { Sabotage.strike; -1 }"].freeze
    POOLS = [Values::INTEGERS, Values::INTEGERS, Values::STRINGS, Values::NAMES, Values::SABOTEURS, Values::OTHERS].freeze
    MOST_YIELDS = 40
    MOST_BITS_SHOWN = 100_000
    # As an exponent it asks for a number that fits in memory, and whose one multiplication takes minutes in any Ruby.
    COSTLY_EXPONENT = "-2**31"

    # Using a value shows whether a call has left it broken.
    def self.examine(value)
      return unless Kernel === value
      return if (Integer === value || Rational === value) && (value.numerator * value.denominator).bit_length > MOST_BITS_SHOWN

      value.inspect
      value.size && value.first(2) if Enumerator === value
    rescue StandardError, SystemStackError
      nil
    end

    def to_s = spell(sources.map { "(#{it})" }) + block

    def costly? = %i[** pow].include?(selector) && arguments.include?(COSTLY_EXPONENT)

    def large? = sources.intersect?(Values::LARGE)

    # Yields the values before it uses them, for the sabotage to be prepared. Appends the arguments of each call of the
    # block to `yielded`.
    def run(receiver, yielded = [])
      names = Array.new(sources.size) { "v#{it}" }
      site = Values.make("->(#{["r", *names].join(", ")}, &block) { #{spell(names, *("&block" unless block.empty?))} }")
      values = sources.map { it == "r" ? receiver : Values.make(it) }
      yield [receiver, *values] if block_given?
      result = site.call(receiver, *values, &create_limited_block(yielded))
      raise IndexError, "too slow to examine or to vary" if large?

      result
    end

    private

    def sources = [*arguments, *keyword&.last]

    # A plain call where the syntax allows one, since only those reach the shortcuts of the interpreter and the compiler.
    def spell(texts, *block_argument)
      texts = [*texts[...-1], "#{keyword.first}: #{texts.last}"] if keyword
      is_plain = !HOOKS.include?(selector) && !selector.match?(/\w=\z/)
      "r.#{is_plain ? selector : "__send__"}(#{[*(selector.inspect unless is_plain), *texts, *block_argument].join(", ")})"
    end

    def create_limited_block(yielded)
      return if block.empty?

      body = Values.make("proc#{block}")
      proc { |*values| (yielded << values).size > MOST_YIELDS ? raise(IndexError) : body.call(*values) }
    end
  end

  # One method, called on fresh receivers.
  MethodTarget = Struct.new(:name, :selector, :receivers, :arity) do
    def run(trial, random, count)
      Values.make_files
      count.times do
        source, call, sabotage = pick(receivers, random), propose(random), random.rand(4)
        gave_result = trial.call("r = #{source}; #{call} # sabotage #{sabotage}") do
          Sabotage.prepare([], 0)
          receiver = Values.make(source)
          result = call.run(receiver) { Sabotage.prepare(it, sabotage) }
          [result, receiver].each { Call.examine(it) } unless Values::LARGE.include?(source)
        end
        accepted << call if gave_result
        break if trial.interruptions >= MOST_INTERRUPTIONS
      end
    end

    def accepted = @accepted ||= []

    # Few random calls get past the checks of types, so most calls are small changes to one that did.
    def propose(random)
      call = accepted.empty? || random.rand(3) == 0 ? invent(random) : vary(accepted.sample(random:), random)
      call.costly? ? propose(random) : call
    end

    def invent(random)
      count = arity < 0 ? ~arity + random.rand(arity == -1 ? 4 : 3) : arity
      Call.new(selector, Array.new(count) { value(random) }, nil, Call::BLOCKS.sample(random:))
    end

    def vary(model, random)
      call = Call.new(selector, model.arguments.dup, nil, model.block)
      case random.rand(10)
      when 0, 1 then nil
      when 2 then call.block = Call::BLOCKS.sample(random:)
      when 3 then call.keyword = [Values::KEYWORDS.sample(random:), value(random)]
      when 4 then call.arguments << value(random)
      else call.arguments[random.rand([call.arguments.size, 1].max)] = value(random) unless arity == 0
      end
      call
    end

    private

    # Large values are slow, so most draws of one are made again.
    def pick(list, random) = list.sample(random:).then { Values::LARGE.include?(it) && random.rand(3) > 0 ? list.sample(random:) : it }

    def value(random)
      case random.rand(64)
      when 0 then Values::LARGE.sample(random:) || "r"
      when 1..4 then "r"
      else pick([*Call::POOLS, receivers].sample(random:), random)
      end
    end
  end

  # One class: each receiver gets several of its methods in a row, and more from inside their blocks and callbacks.
  SequenceTarget = Struct.new(:name, :receivers, :steps) do
    def run(trial, random, count)
      Values.make_files
      (count * 2).times do
        source, pairs = receivers.sample(random:), Array.new(10) { steps.sample(random:).then { [it, it.propose(random)] } }
        trial.call("r = #{source}; #{pairs.map(&:last).join("; ")} # callbacks make the next call early") do
          Sabotage.prepare([], 0)
          receiver = Values.make(source)
          advance(receiver, pairs) until pairs.empty?
        end
        break if trial.interruptions >= MOST_INTERRUPTIONS * 4
      end
    end

    private def advance(receiver, pairs)
      step, call = pairs.shift || return
      result = call.run(receiver) { Sabotage.prepare([], 0) { advance(receiver, pairs) } }
      step.accepted << call
      Call.examine(result)
    rescue StandardError, NoMemoryError, SystemStackError, NotImplementedError
      nil
    end
  end
end
