# The methods that gather or combine all the elements.

module Enumerable
  def to_a(*arguments, **keywords)
    items = []
    each(*arguments, **keywords) do |packed|
      Primitive.array_push(items, packed)
      nil
    end
    items
  end
  alias entries to_a

  def to_h(*arguments)
    hash = {}
    if block_given?
      each(*arguments) { |*values| Primitive.hash_add_pair(hash, yield(*values)) }
    else
      each(*arguments) { |packed| Primitive.hash_add_pair(hash, packed) }
    end
    hash
  end

  def to_set(type = Primitive.undefined, *arguments, &block)
    return Set.new(self, &block) unless Primitive.given?(type)

    Primitive.warn_to_set_arguments
    type.new(self, *arguments, &block)
  end

  def map(&)
    return Primitive.enumerator(self, :map, :enumerable_size) unless block_given?
    return Primitive.items_of(self).map { |key, value| yield key, value } if Hash === self && Primitive.demands_pair?(&)

    result = []
    if Primitive.yields_singly?(self)
      each { |item| Primitive.array_push(result, yield(item)); nil }
    elsif Primitive.yields_pairs?(self)
      each { |item, index| Primitive.array_push(result, yield(item, index)); nil }
    else
      each { |*forwarded| Primitive.array_push(result, yield(*forwarded)); nil }
    end
    result
  end
  alias collect map

  def flat_map
    return Primitive.enumerator(self, :flat_map, :enumerable_size) unless block_given?

    result = []
    if Primitive.yields_singly?(self)
      each { |item| Primitive.array_add_flat(result, yield(item)) }
    else
      each { |*values| Primitive.array_add_flat(result, yield(*values)) }
    end
    result
  end
  alias collect_concat flat_map

  def filter_map
    return Primitive.enumerator(self, :filter_map, :enumerable_size) unless block_given?

    result = []
    if Primitive.yields_singly?(self)
      each { |item| Primitive.array_push(result, item) if (item = yield item); nil }
    else
      each { |*values| Primitive.array_push(result, values) if (values = yield(*values)); nil }
    end
    result
  end

  def select(&)
    return Primitive.enumerator(self, :select, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :select, &) if Primitive.counts_values?(self, &)

    result = []
    each { |packed| Primitive.array_push(result, packed) if yield packed; nil }
    result
  end
  alias filter select
  alias find_all select

  def reject(&)
    return Primitive.enumerator(self, :reject, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :reject, &) if Primitive.counts_values?(self, &)

    result = []
    each { |packed| Primitive.array_push(result, packed) unless yield packed; nil }
    result
  end

  def grep(pattern, &) = Primitive.grep(self, pattern, true, &)

  def grep_v(pattern, &) = Primitive.grep(self, pattern, false, &)

  def compact
    result = []
    each { |packed| Primitive.array_push(result, packed) unless nil == packed; nil }
    result
  end

  def uniq
    seen = {}
    each do |*values|
      item = Primitive.pack_values(values)
      key = block_given? ? yield(*values) : item
      seen[key] = item unless seen.key?(key)
      nil
    end
    seen.values
  end

  def take(count)
    Primitive.take_items(self, Primitive.to_take_count(count))
  end

  def take_while
    return Primitive.enumerator(self, :take_while, nil) unless block_given?

    result = []
    each do |*values|
      break unless yield(*values)

      Primitive.array_push(result, Primitive.pack_values(values))
      nil
    end
    result
  end

  def drop(count)
    count = Primitive.to_long(count)
    raise ArgumentError, "attempt to drop negative size" if count < 0

    result = []
    each { |packed| Primitive.array_push(result, packed) if (count -= 1) < 0; nil }
    result
  end

  def drop_while(&)
    return Primitive.enumerator(self, :drop_while, nil) unless block_given?
    return Primitive.call_with_exact_values(self, :drop_while, &) if Primitive.counts_values?(self, &)

    result = []
    each { |packed| Primitive.array_push(result, packed) unless Primitive.array_length(result) == 0 && yield(packed); nil }
    result
  end

  def each_with_index(*arguments)
    return Primitive.enumerator(self, :each_with_index, :enumerable_size, *arguments) unless block_given?

    index = -1
    if Primitive.array_length(arguments) == 0
      each { |packed| yield packed, index += 1 }
    else
      each(*arguments) { |packed| yield packed, index += 1 }
    end
    self
  end

  def each_with_object(memo)
    return Primitive.enumerator(self, :each_with_object, :enumerable_size, memo) unless block_given?

    each { |packed| yield packed, memo }
    memo
  end

  def each_entry(*arguments, &)
    return Primitive.enumerator(self, :each_entry, :enumerable_size, *arguments) unless block_given?

    if Primitive.counts_values?(self, &)
      each(*arguments) { |*values| Primitive.yield_exact_values(values, &); nil }
    else
      each(*arguments) { |packed| yield packed; nil }
    end
    self
  end

  def reverse_each(*arguments)
    return Primitive.enumerator(self, :reverse_each, :enumerable_size, *arguments) unless block_given?

    items = []
    each(*arguments) { |packed| Primitive.array_push(items, packed); nil }
    items.reverse_each { |item| yield item }
    self
  end

  def cycle(count = nil, &)
    return Primitive.enumerator(self, :cycle, :cycle_size, *([count] unless nil == count)) unless block_given?
    return if nil != count && (count = Primitive.to_long(count)) <= 0

    items = []
    if Primitive.counts_values?(self, &)
      each { |*values| Primitive.array_push(items, values); Primitive.yield_exact_values(values, &); nil }
      items.cycle(count && count - 1) { |values| Primitive.yield_exact_values(values, &) }
    else
      each { |packed| Primitive.array_push(items, packed); yield packed; nil }
      items.cycle(count && count - 1) { |item| yield item }
    end
  end

  def inject(memo = Primitive.undefined, operator = Primitive.undefined)
    started = Primitive.given?(memo)
    if Primitive.given?(operator)
      Primitive.warn_ignored_block if block_given?
      return Primitive.inject_operator(self, true, memo, Primitive.to_symbol(operator))
    end
    unless block_given?
      raise ArgumentError, "wrong number of arguments (given 0, expected 1..2)" unless started

      return Primitive.inject_operator(self, false, nil, Primitive.to_symbol(memo))
    end

    result = started ? memo : nil
    each do |packed|
      result = started ? yield(result, packed) : packed
      started = true
      nil
    end
    result
  end
  alias reduce inject

  def sum(total = 0)
    if Range === self && !block_given? && Integer === total &&
       Integer === Primitive.field(self, 0) && Integer === Primitive.field(self, 1)
      count = Primitive.range_size(self)
      return total + count * (2 * Primitive.field(self, 0) + count - 1) / 2
    end

    error = 0.0
    each do |packed|
      term = block_given? ? yield(packed) : packed
      error = Primitive.sum_error(error, total, term) if Float === term || Float === total
      total += term
      nil
    end
    Float === total ? total + error : total
  end

  def tally(counts = Primitive.undefined)
    counts = Primitive.given?(counts) ? Primitive.to_hash(counts) : {}
    Primitive.check_frozen(counts)
    each { |packed| Primitive.tally_add(counts, packed) }
    counts
  end

  def sort(&) = Primitive.items_of(self).sort!(&)

  def sort_by(&)
    return Primitive.enumerator(self, :sort_by, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :sort_by, &) if Primitive.counts_values?(self, &)

    items = []
    keys = []
    each do |packed|
      Primitive.array_push(keys, yield(packed))
      Primitive.array_push(items, packed)
      nil
    end
    Primitive.sort_by_keys(items, keys)
  end

  def zip(*others, &)
    result = [] unless block_given?
    others = Primitive.zip_sources(others)
    cursors = Primitive.create_cursors(others)
    counts_values = block_given? && Primitive.counts_values?(nil, &)
    index = -1
    each do |packed|
      tuple = Primitive.create_tuple(packed, others, cursors, index += 1)
      if result
        Primitive.array_push(result, tuple)
      else
        counts_values ? Primitive.yield_exact_values(tuple, &) : yield(Primitive.pack_values(tuple))
      end
      nil
    end
    result
  end

  def chain(*others) = Primitive.chain_of([self, *others])
end

class << Primitive
  # Calls the Enumerable method `name` on the elements of `source`, for a block of which `counts_values?` is true.
  def call_with_exact_values(source, name, *arguments, &)
    current_values = nil
    elements = Enumerator.new do |yielder|
      source.__send__(:each) { |*values| yielder << pack_values(current_values = values); nil }
    end
    elements.__send__(name, *arguments) { yield_exact_values(current_values, &) }
  end

  # Selects the elements for which the truthiness of `pattern ===` is `expected`.
  def grep(source, pattern, expected, &)
    result = []
    if !block_given?
      source.__send__(:each) { |packed| Primitive.array_push(result, packed) if matches_quietly?(pattern, packed) == expected; nil }
    elsif builtin_collection?(source)
      source.each { |item| Primitive.array_push(result, yield(item)) if pattern === item ? expected : !expected; nil }
    else
      source.__send__(:each) do |*values|
        Primitive.array_push(result, yield_exact_values(values, &)) if matches_for_block?(pattern, pack_values(values), &) == expected
        nil
      end
    end
    result
  end

  def items_of(source)
    items = []
    source.__send__(:each) { |packed| Primitive.array_push(items, packed); nil }
    items
  end

  def inject_operator(source, started, result, operator)
    sum = :+ == operator && add_integers(source, started ? result : 0)
    return sum if sum

    source.__send__(:each) do |packed|
      result = started ? Primitive.apply_operator(result, operator, packed) : packed
      started = true
      nil
    end
    result
  end

  # `others`, converted to Arrays up to the first that cannot be.
  def zip_sources(others)
    sources = others.dup
    sources.map! { |other| try_array(other) || break } || sources.each do |other|
      raise TypeError, "wrong argument type #{other.class} (must respond to :each)" unless other.respond_to?(:each)
    end
  end

  # An Enumerator for each of `others`; `nil` if they are all Arrays.
  def create_cursors(others) = (others.map { |other| other.to_enum(:each) } unless others.all?(Array))

  # `item`, followed by the element at `index` of each of `others`.
  def create_tuple(item, others, cursors, index)
    tuple = [item]
    others.each_with_index { |other, side| tuple << (cursors ? next_or_nil(cursors, side) : other[index]) }
    tuple
  end

  def next_or_nil(cursors, side)
    cursors[side]&.next
  rescue StopIteration
    cursors[side] = nil
  end
end
