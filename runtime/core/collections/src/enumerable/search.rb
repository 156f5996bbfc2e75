# The methods that look for elements, or count them.

module Enumerable
  def find(if_none = nil, &)
    return Primitive.enumerator(self, :find, nil, *([if_none] if if_none)) unless block_given?
    return Primitive.call_with_exact_values(self, :find, if_none, &) if Primitive.counts_values?(self, &)

    each { |packed| return packed if yield packed }
    if_none.call unless nil == if_none
  end
  alias detect find

  def find_index(value = Primitive.undefined)
    index = -1
    if Primitive.given?(value)
      Primitive.warn_unused_block if block_given?
      each do |packed|
        index += 1
        return index if Primitive.equal_values?(packed, value)
      end
    else
      return Primitive.enumerator(self, :find_index, nil) unless block_given?

      each do |*values|
        index += 1
        return index if yield(*values)
      end
    end
    nil
  end

  def first(count = Primitive.undefined)
    return Primitive.take_items(self, Primitive.to_take_count(count)) if Primitive.given?(count)

    each { |packed| return packed }
    nil
  end

  def include?(value)
    each { |packed| return true if Primitive.equal_values?(packed, value) }
    false
  end
  alias member? include?

  def count(value = Primitive.undefined)
    count = 0
    if Primitive.given?(value)
      Primitive.warn_unused_block if block_given?
      each { |packed| count += 1 if Primitive.equal_values?(packed, value) }
    elsif !block_given?
      each { count += 1; nil }
    elsif Primitive.yields_singly?(self)
      each { |item| count += 1 if yield item }
    else
      each { |*values| count += 1 if yield(*values) }
    end
    count
  end

  def all?(pattern = Primitive.undefined)
    if Primitive.given?(pattern) || !block_given?
      Primitive.warn_unused_block if block_given?
      each { |packed| return false unless Primitive.given?(pattern) ? pattern === packed : packed }
    elsif Primitive.yields_singly?(self)
      each { |item| return false unless yield item }
    else
      each { |*values| return false unless yield(*values) }
    end
    true
  end

  def any?(pattern = Primitive.undefined)
    if Primitive.given?(pattern) || !block_given?
      Primitive.warn_unused_block if block_given?
      each { |packed| return true if Primitive.given?(pattern) ? pattern === packed : packed }
    elsif Primitive.yields_singly?(self)
      each { |item| return true if yield item }
    else
      each { |*values| return true if yield(*values) }
    end
    false
  end

  def none?(pattern = Primitive.undefined)
    if Primitive.given?(pattern) || !block_given?
      Primitive.warn_unused_block if block_given?
      each { |packed| return false if Primitive.given?(pattern) ? pattern === packed : packed }
    elsif Primitive.yields_singly?(self)
      each { |item| return false if yield item }
    else
      each { |*values| return false if yield(*values) }
    end
    true
  end

  def one?(pattern = Primitive.undefined)
    count = 0
    if Primitive.given?(pattern) || !block_given?
      Primitive.warn_unused_block if block_given?
      each { |packed| return false if (Primitive.given?(pattern) ? pattern === packed : packed) && (count += 1) > 1 }
    else
      each { |*values| return false if yield(*values) && (count += 1) > 1 }
    end
    count == 1
  end

  def min(count = nil, &) = Primitive.extreme(self, count, -1, &)

  def max(count = nil, &) = Primitive.extreme(self, count, 1, &)

  def min_by(count = nil, &)
    return Primitive.enumerator(self, :min_by, :enumerable_size, *([count] unless nil == count)) unless block_given?
    return Primitive.call_with_exact_values(self, :min_by, count, &) if Primitive.counts_values?(self, &)

    Primitive.extreme_by(self, count, -1) { |item| yield item }
  end

  def max_by(count = nil, &)
    return Primitive.enumerator(self, :max_by, :enumerable_size, *([count] unless nil == count)) unless block_given?
    return Primitive.call_with_exact_values(self, :max_by, count, &) if Primitive.counts_values?(self, &)

    Primitive.extreme_by(self, count, 1) { |item| yield item }
  end

  # Elements are taken in pairs, whose lesser is compared with the least so far and whose greater with the greatest.
  def minmax
    order = ->(a, b) { block_given? ? Primitive.comparison_sign(yield(a, b), a, b) : Primitive.compare(a, b) }
    extremes = nil
    waiting = []
    offer = lambda do |low, high|
      next extremes = [low, high] unless extremes

      extremes[0] = low if order.(low, extremes[0]) < 0
      extremes[1] = high if order.(high, extremes[1]) > 0
    end
    each do |packed|
      next waiting << packed if waiting.empty?

      first = waiting.pop
      sign = order.(first, packed)
      offer.(sign > 0 ? packed : first, sign < 0 ? packed : first)
      nil
    end
    offer.(waiting[0], waiting[0]) unless waiting.empty?
    extremes || [nil, nil]
  end

  def minmax_by(&)
    return Primitive.enumerator(self, :minmax_by, :enumerable_size) unless block_given?
    return Primitive.call_with_exact_values(self, :minmax_by, &) if Primitive.counts_values?(self, &)

    keyed = []
    each { |packed| Primitive.array_push(keyed, [packed, yield(packed)]); nil }
    [keyed.min_by(&:last)&.first, keyed.max_by(&:last)&.first]
  end
end

class << Primitive
  # The least element, or the greatest if `sign` is positive; or `count` such elements.
  def extreme(source, count, sign, &)
    unless nil == count
      items = items_of(source)
      return select_extremes(items, items, count, sign, &)
    end

    best = nil
    started = false
    source.__send__(:each) do |packed|
      order = started && (block_given? ? comparison_sign(yield(packed, best), packed, best) : compare(packed, best))
      best = packed if !started || order == sign
      started = true
      nil
    end
    best
  end

  def extreme_by(source, count, sign)
    unless nil == count
      items = []
      keys = []
      return select_extremes(keys, keys, count, sign) if to_long(count) <= 0

      source.__send__(:each) do |packed|
        Primitive.array_push(keys, yield(packed))
        Primitive.array_push(items, packed)
        nil
      end
      return select_extremes(items, keys, count, sign)
    end

    best = best_key = nil
    started = false
    source.__send__(:each) do |packed|
      key = yield packed
      if !started || (Integer === key && Integer === best_key ? key <=> best_key : compare(key, best_key)) == sign
        best = packed
        best_key = key
        started = true
      end
      nil
    end
    best
  end
end
