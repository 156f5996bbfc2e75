# The fields of a Range are its beginning (0), its end (1), and whether the end is excluded (2).

class Range
  def each
    return Primitive.enumerator(self, :each, :range_size) unless block_given?

    number = Primitive.field(self, 0)
    last = Primitive.field(self, 1)
    if Integer === number && Integer === last
      last -= 1 if Primitive.field(self, 2)
      while number <= last
        yield number
        number += 1
      end
    else
      Primitive.range_walk(number, last, Primitive.field(self, 2)) { |item| yield item }
    end
    self
  end

  def reverse_each
    return Primitive.enumerator(self, :reverse_each, :range_reverse_size) unless block_given?

    first = Primitive.field(self, 0)
    number = Primitive.field(self, 1)
    raise TypeError, "can't iterate from NilClass" if nil == number
    return super unless Integer === number && (Integer === first || nil == first)

    number -= 1 if Primitive.field(self, 2)
    while nil == first || number >= first
      yield number
      number -= 1
    end
    self
  end

  def step(stride = Primitive.undefined)
    number = Primitive.field(self, 0)
    last = Primitive.field(self, 1)
    unless block_given? && Integer === number && Integer === last && Integer === stride && stride > 0
      shown = Primitive.given?(stride) ? [stride] : []
      return Primitive.range_step(self, :step, shown) unless block_given?

      return Primitive.range_step(self, :step, shown) { |item| yield item }
    end

    last -= 1 if Primitive.field(self, 2)
    while number <= last
      yield number
      number += stride
    end
    self
  end

  def %(stride, &) = Primitive.range_step(self, :%, [stride], &)

  def to_a
    raise RangeError, "cannot convert endless range to an array" if nil == Primitive.field(self, 1)

    Primitive.range_integers(self) || super
  end
  alias entries to_a

  def to_set(...)
    raise RangeError, "cannot convert endless range to a set" if nil == Primitive.field(self, 1)

    super
  end

  def first(count = Primitive.undefined)
    raise RangeError, "cannot get the first element of beginless range" if nil == Primitive.field(self, 0)
    return Primitive.field(self, 0) unless Primitive.given?(count)

    count = Primitive.to_long(count)
    raise ArgumentError, "negative array size (or size too big)" if count < 0

    items = []
    each do |item|
      Primitive.array_push(items, item) if count > 0
      break if Primitive.array_length(items) >= count
    end
    items
  end

  def last(count = Primitive.undefined)
    first = Primitive.field(self, 0)
    last = Primitive.field(self, 1)
    raise RangeError, "cannot get the last element of endless range" if nil == last
    return last unless Primitive.given?(count)
    return to_a.last(count) unless (Integer === first || nil == first) && Integer === last && Primitive.builtin_each?(self)

    count = Primitive.to_long(count)
    raise ArgumentError, "negative array size" if count < 0

    last += 1 unless Primitive.field(self, 2)
    ([first || last - count, last - count].max...last).to_a
  end

  def min(count = Primitive.undefined)
    raise RangeError, "cannot get the minimum of beginless range" if nil == Primitive.field(self, 0)
    return Primitive.given?(count) ? first(count) : Primitive.range_min(self) unless block_given?
    if nil == Primitive.field(self, 1)
      raise RangeError, "cannot get the minimum of endless range with custom comparison method"
    end

    super(Primitive.given?(count) ? count : nil)
  end

  def max(count = Primitive.undefined)
    last = Primitive.field(self, 1)
    raise RangeError, "cannot get the maximum of endless range" if nil == last
    unless block_given? || Primitive.given?(count) || (Primitive.field(self, 2) && !(Numeric === last))
      return Primitive.range_max(self)
    end

    first = Primitive.field(self, 0)
    if !block_given? && Primitive.given?(count) && (!Primitive.field(self, 2) || Numeric === last)
      return reverse_each.first(count)
    end
    raise RangeError, "cannot get the maximum of beginless range with custom comparison method" if nil == first

    super(Primitive.given?(count) ? count : nil)
  end

  def minmax = block_given? ? super : [min, max]

  def count(*item)
    return super if block_given? || Primitive.array_length(item) > 0
    return Float::INFINITY if nil == Primitive.field(self, 0) || nil == Primitive.field(self, 1)

    (Integer === Primitive.field(self, 0) && Primitive.range_size(self)) || super
  end

  def include?(value)
    first = Primitive.field(self, 0)
    last = Primitive.field(self, 1)
    if Integer === first && Integer === last && Integer === value
      return first <= value && (Primitive.field(self, 2) ? value < last : value <= last)
    end
    return Primitive.range_covers?(self, value) if Primitive.range_linear?(self)
    return true if nil == first && nil == last && (Numeric === value || Time === value)
    raise TypeError, "cannot determine inclusion in beginless/endless ranges" if nil == first || nil == last
    return super unless String === first && String === last
    return false unless (value = String.try_convert(value))
    return value.bytesize == 1 && Primitive.range_covers?(self, value) if first.bytesize == 1 && last.bytesize == 1

    first.upto(last, Primitive.field(self, 2)) { |item| return true if item == value }
    false
  end
  alias member? include?

  def bsearch
    low = Primitive.field(self, 0)
    high = Primitive.field(self, 1)
    unless Float === low || Float === high || (Integer === (low || high) && Integer === (high || low))
      raise TypeError, "can't do binary search for #{low.class}"
    end
    return Primitive.enumerator(self, :bsearch, nil) unless block_given?

    extra = Primitive.field(self, 2) ? 0 : 1
    if Float === low || Float === high
      low = Primitive.float_ordinal(nil == low ? -Float::INFINITY : Float(low))
      high = Primitive.float_ordinal(nil == high ? Float::INFINITY : Float(high))
      found = Primitive.bisect(low, high + extra, 1, true) { |middle| yield Primitive.ordinal_float(middle) }
      return found && Primitive.ordinal_float(found)
    end
    # An open end is found by steps that double. The step that passes the target is inside the bisected interval.
    distance = 1
    if Integer === low && nil == high
      while (direction = Primitive.get_search_direction(yield(low + distance))) > 0
        low += distance
        distance *= 2
      end
      return low + distance if direction == 0

      high = low + distance + 1 - extra
    elsif Integer === high && nil == low
      while (direction = Primitive.get_search_direction(yield(high - distance))) < 0
        high -= distance
        distance *= 2
        extra = 1
      end
      return high - distance if direction == 0

      low = high - distance
    end
    Primitive.bisect(low, high + extra, 1, low.bit_length < 63 && high.bit_length < 63) { |middle| yield middle }
  end
end

class << Primitive
  # Positive if the result of a `bsearch` block points upwards, negative if downwards, and zero for a match.
  def get_search_direction(result) = true == result ? -1 : result ? bisect_direction(result) : 1

  # Yields the successors of `item` up to `last`.
  def range_walk(item, last, exclusive)
    if Symbol === item && (Symbol === last || nil == last)
      range_walk(item.to_s, last&.to_s, exclusive) { |name| yield name.to_sym }
    elsif nil == last
      item = String.try_convert(item) || item
      range_check_discrete(item)
      while true
        following = item.succ if String === item
        yield following ? item.dup : item
        item = following || item.succ
      end
    elsif (string = String.try_convert(item))
      string.upto(last, exclusive) { |each| yield each }
    else
      range_check_discrete(item)
      while (order = try_compare(item, last)) && order <= 0
        yield item unless order == 0 && exclusive
        break if order == 0

        item = item.succ
      end
    end
  end

  # All that `step` and `%` do. `arguments` holds the stride if one was given.
  def range_step(range, name, arguments)
    first = Primitive.field(range, 0)
    last = Primitive.field(range, 1)
    exclusive = Primitive.field(range, 2)
    textual = Symbol === first || String.try_convert(first)
    if arguments.empty? && !(Numeric === first || textual || (nil == first && Numeric === last))
      raise ArgumentError, "step is required for non-numeric ranges"
    end

    stride = arguments.fetch(0, 1)
    raise ArgumentError, "step can't be 0" if Numeric === first && equal_values?(stride, 0)

    numeric = Numeric === stride && (Numeric === first ? Numeric === last || nil == last : nil == first && Numeric === last)
    unless block_given?
      return arithmetic_sequence(range, name, arguments, first, last, stride, exclusive) if numeric
      raise ArgumentError, "#step for non-numeric beginless ranges is meaningless" if nil == first

      return enumerator(range, name, nil, *arguments)
    end
    raise ArgumentError, "#step iteration for beginless ranges is meaningless" if nil == first

    if numeric
      each_step(first, last, stride, exclusive) { |number| yield number }
    elsif textual && Integer === stride
      raise ArgumentError, stride == 0 ? "step can't be 0" : "step can't be negative" if stride <= 0

      index = -1
      range_walk(first, last, exclusive) { |item| yield item if (index += 1) % stride == 0 }
    else
      range_add_up(first, last, stride, exclusive) { |item| yield item }
    end
    range
  end

  def range_add_up(item, last, stride, exclusive)
    if nil == last
      while true
        yield item
        item += stride
      end
    end
    direction = try_compare(item, last)
    return unless direction == 0 || (direction && direction == try_compare(item, item + stride))

    while (order = direction == 0 ? 0 : try_compare(item, last)) == direction || order == 0
      yield item unless order == 0 && exclusive
      break if order == 0

      item += stride
    end
  end
end
