# The methods that divide the elements into groups.

module Enumerable
  def group_by(&)
    return Primitive.enumerator(self, :group_by, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :group_by, &) if Primitive.counts_values?(self, &)

    groups = {}
    each { |packed| Primitive.group_add(groups, yield(packed), packed) }
    groups
  end

  def partition(&)
    return Primitive.enumerator(self, :partition, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :partition, &) if Primitive.counts_values?(self, &)

    accepted = []
    rejected = []
    each { |packed| Primitive.array_push(yield(packed) ? accepted : rejected, packed); nil }
    [accepted, rejected]
  end

  def each_slice(length)
    size = Primitive.to_long(length)
    raise ArgumentError, "invalid slice size" if size <= 0

    return Primitive.enumerator(self, :each_slice, :each_slice_size, length) unless block_given?

    slice = []
    each do |packed|
      Primitive.array_push(slice, packed)
      if Primitive.array_length(slice) == size
        full = slice
        slice = []
        yield full
      end
    end
    yield slice if Primitive.array_length(slice) > 0
    self
  end

  def each_cons(length)
    size = Primitive.to_long(length)
    raise ArgumentError, "invalid size" if size <= 0

    return Primitive.enumerator(self, :each_cons, :each_cons_size, length) unless block_given?

    window = []
    each do |packed|
      window.shift if Primitive.array_length(window) == size
      Primitive.array_push(window, packed)
      yield Primitive.array_slice(window, 0, size) if Primitive.array_length(window) == size
    end
    self
  end

  def chunk(&categorize)
    return Primitive.enumerator(self, :chunk, :enumerable_size) unless block_given?

    Enumerator.new do |yielder|
      category = items = nil
      each do |packed|
        key = categorize.call(packed)
        if Symbol === key && :_alone != key && :_separator != key && key.start_with?("_")
          raise "symbols beginning with an underscore are reserved"
        end
        next items << packed if items && :_alone != key && Primitive.equal_values?(category, key)

        yielder << [category, items] if items
        category = key
        items = nil == key || :_separator == key ? nil : [packed]
      end
      yielder << [category, items] if items
      nil
    end
  end

  def slice_when(&separates)
    raise ArgumentError, "tried to create Proc object without a block" unless separates

    Primitive.slices(self) { |slice, item| slice && separates.call(slice.last, item) }
  end

  def chunk_while(&joins)
    raise ArgumentError, "tried to create Proc object without a block" unless joins

    Primitive.slices(self) { |slice, item| slice && !joins.call(slice.last, item) }
  end

  def slice_before(pattern = Primitive.undefined, &starts)
    raise ArgumentError, "wrong number of arguments (given 1, expected 0)" if starts && Primitive.given?(pattern)

    test = Primitive.slice_test(Primitive.given?(pattern) ? [pattern] : [], starts)
    Primitive.slices(self) { |_, item| test.call(item) }
  end

  def slice_after(pattern = Primitive.undefined, &ends)
    test = Primitive.slice_test(Primitive.given?(pattern) ? [pattern] : [], ends)
    Enumerator.new do |yielder|
      slice = nil
      each do |packed|
        (slice ||= []) << packed
        next unless test.call(packed)

        yielder << slice
        slice = nil
      end
      yielder << slice if slice
      nil
    end
  end
end

class << Primitive
  def slice_test(patterns, block)
    raise ArgumentError, "both pattern and block are given" if block && !patterns.empty?
    raise ArgumentError, "wrong number of arguments (given 0, expected 1)" if !block && patterns.empty?

    block || ->(item) { patterns[0] === item }
  end

  # An Enumerator of slices. The block tells from the slice so far, if any, whether an element starts a new one.
  def slices(source, &starts)
    Enumerator.new do |yielder|
      slice = nil
      source.__send__(:each) do |packed|
        if starts.call(slice, packed) && slice
          yielder << slice
          slice = nil
        end
        (slice ||= []) << packed
      end
      yielder << slice if slice
      nil
    end
  end
end
