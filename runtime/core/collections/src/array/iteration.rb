class Array
  private def initialize(size = Primitive.undefined, filler = Primitive.undefined)
    unless Primitive.given?(size)
      Primitive.warn_ignored_block if block_given?
      return Primitive.array_initialize(self, 0, nil)
    end
    unless Integer === size || Primitive.given?(filler)
      source = Primitive.try_array(size)
      return Primitive.array_replace(self, source) if source
    end
    return Primitive.array_initialize(self, size, Primitive.given?(filler) ? filler : nil) unless block_given?

    size = Primitive.array_prepare(self, size)
    Primitive.warn_superseded_default if Primitive.given?(filler)
    index = 0
    while index < size
      Primitive.array_push(self, yield(index))
      index += 1
    end
    self
  end

  def each
    return Primitive.enumerator(self, :each, :array_size) unless block_given?

    index = 0
    while index < Primitive.array_length(self)
      yield Primitive.array_at(self, index)
      index += 1
    end
    self
  end

  def each_index
    return Primitive.enumerator(self, :each_index, :array_size) unless block_given?

    index = 0
    while index < Primitive.array_length(self)
      yield index
      index += 1
    end
    self
  end

  def reverse_each
    return Primitive.enumerator(self, :reverse_each, :array_size) unless block_given?

    index = Primitive.array_length(self)
    while index > 0
      index -= 1
      yield Primitive.array_at(self, index)
      index = Primitive.array_length(self) if index > Primitive.array_length(self)
    end
    self
  end

  def cycle(count = nil)
    return Primitive.enumerator(self, :cycle, :cycle_size, *([count] unless nil == count)) unless block_given?

    count = Primitive.to_long(count) unless nil == count
    while Primitive.array_length(self) > 0 && (nil == count || (count -= 1) >= 0)
      index = 0
      while index < Primitive.array_length(self)
        yield Primitive.array_at(self, index)
        index += 1
      end
    end
  end

  def map
    return Primitive.enumerator(self, :map, :array_size) unless block_given?

    result = Primitive.array_with_capacity(self)
    index = 0
    while index < Primitive.array_length(self)
      Primitive.array_push(result, yield(Primitive.array_at(self, index)))
      index += 1
    end
    result
  end
  alias collect map

  def map!
    return Primitive.enumerator(self, :map!, :array_size) unless block_given?

    Primitive.check_frozen(self)
    index = 0
    while index < Primitive.array_length(self)
      Primitive.array_store(self, index, yield(Primitive.array_at(self, index)))
      index += 1
    end
    self
  end
  alias collect! map!

  def select
    return Primitive.enumerator(self, :select, :array_size) unless block_given?

    result = []
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      Primitive.array_push(result, item) if yield item
      index += 1
    end
    result
  end
  alias filter select

  def reject
    return Primitive.enumerator(self, :reject, :array_size) unless block_given?

    result = []
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      Primitive.array_push(result, item) unless yield item
      index += 1
    end
    result
  end

  def select!
    return Primitive.enumerator(self, :select!, :array_size) unless block_given?

    self if Primitive.array_retain(self) { |item| yield item }
  end
  alias filter! select!

  def keep_if
    return Primitive.enumerator(self, :keep_if, :array_size) unless block_given?

    Primitive.array_retain(self) { |item| yield item }
    self
  end

  def reject!
    return Primitive.enumerator(self, :reject!, :array_size) unless block_given?

    self if Primitive.array_retain(self) { |item| yield(item) ? false : true }
  end

  def delete_if
    return Primitive.enumerator(self, :delete_if, :array_size) unless block_given?

    Primitive.array_retain(self) { |item| yield(item) ? false : true }
    self
  end

  def take_while
    return Primitive.enumerator(self, :take_while, nil) unless block_given?

    index = 0
    index += 1 while index < Primitive.array_length(self) && yield(Primitive.array_at(self, index))
    Primitive.array_slice(self, 0, index)
  end

  def drop_while
    return Primitive.enumerator(self, :drop_while, nil) unless block_given?

    index = 0
    index += 1 while index < Primitive.array_length(self) && yield(Primitive.array_at(self, index))
    Primitive.array_slice(self, index, Primitive.array_length(self))
  end

  def find(if_none = nil)
    return Primitive.enumerator(self, :find, nil, *([if_none] if if_none)) unless block_given?

    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      return item if yield item

      index += 1
    end
    if_none.call unless nil == if_none
  end
  alias detect find

  def rfind(if_none = nil)
    return Primitive.enumerator(self, :rfind, nil, *([if_none] if if_none)) unless block_given?

    item = nil
    Primitive.array_last_index(self) { |candidate| yield(item = candidate) } ? item : (if_none.call unless nil == if_none)
  end

  def index(value = Primitive.undefined)
    if Primitive.given?(value)
      Primitive.warn_unused_block if block_given?
      return Primitive.array_index(self, value)
    end
    return Primitive.enumerator(self, :index, nil) unless block_given?

    index = 0
    while index < Primitive.array_length(self)
      return index if yield Primitive.array_at(self, index)

      index += 1
    end
  end
  alias find_index index

  def rindex(value = Primitive.undefined)
    if Primitive.given?(value)
      Primitive.warn_unused_block if block_given?
      return Primitive.array_rindex(self, value)
    end
    return Primitive.enumerator(self, :rindex, nil) unless block_given?

    Primitive.array_last_index(self) { |item| yield item }
  end

  def bsearch
    return Primitive.enumerator(self, :bsearch, nil) unless block_given?

    index = Primitive.bisect(0, Primitive.array_length(self)) { |middle| yield Primitive.array_at(self, middle) }
    Primitive.array_at(self, index) if index
  end

  def bsearch_index
    return Primitive.enumerator(self, :bsearch_index, nil) unless block_given?

    Primitive.bisect(0, Primitive.array_length(self)) { |middle| yield Primitive.array_at(self, middle) }
  end

  def count(value = Primitive.undefined)
    if Primitive.given?(value)
      Primitive.warn_unused_block if block_given?
      return Primitive.array_count(self, value)
    end
    return Primitive.array_length(self) unless block_given?

    count = 0
    index = 0
    while index < Primitive.array_length(self)
      count += 1 if yield Primitive.array_at(self, index)
      index += 1
    end
    count
  end

  def all?(pattern = Primitive.undefined)
    Primitive.warn_unused_block if Primitive.given?(pattern) && block_given?
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      return false unless Primitive.given?(pattern) ? pattern === item : block_given? ? yield(item) : item

      index += 1
    end
    true
  end

  def any?(pattern = Primitive.undefined)
    Primitive.warn_unused_block if Primitive.given?(pattern) && block_given?
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      return true if Primitive.given?(pattern) ? pattern === item : block_given? ? yield(item) : item

      index += 1
    end
    false
  end

  def none?(pattern = Primitive.undefined)
    Primitive.warn_unused_block if Primitive.given?(pattern) && block_given?
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      return false if Primitive.given?(pattern) ? pattern === item : block_given? ? yield(item) : item

      index += 1
    end
    true
  end

  def one?(pattern = Primitive.undefined)
    Primitive.warn_unused_block if Primitive.given?(pattern) && block_given?
    found = false
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      if Primitive.given?(pattern) ? pattern === item : block_given? ? yield(item) : item
        return false if found

        found = true
      end
      index += 1
    end
    found
  end

  def sum(total = 0)
    return Primitive.array_sum(self, total) unless block_given?

    error = 0.0
    index = 0
    while index < Primitive.array_length(self)
      term = yield Primitive.array_at(self, index)
      error = Primitive.sum_error(error, total, term) if Float === term || Float === total
      total += term
      index += 1
    end
    Float === total ? total + error : total
  end

  # The pair in `[a, b].min` need not be allocated once this is inlined.
  def min(count = nil, &)
    return Primitive.array_min(self, count, &) if nil != count || block_given?

    if Primitive.array_length(self) == 2
      first = Primitive.array_at(self, 0)
      second = Primitive.array_at(self, 1)
      return second < first ? second : first if Integer === first && Integer === second
    end
    Primitive.array_min(self, nil)
  end

  def max(count = nil, &)
    return Primitive.array_max(self, count, &) if nil != count || block_given?

    if Primitive.array_length(self) == 2
      first = Primitive.array_at(self, 0)
      second = Primitive.array_at(self, 1)
      return second > first ? second : first if Integer === first && Integer === second
    end
    Primitive.array_max(self, nil)
  end

  def minmax = block_given? ? super : Primitive.array_minmax(self)

  def sort_by!
    return Primitive.enumerator(self, :sort_by!, :array_size) unless block_given?

    Primitive.check_frozen(self)
    return self if Primitive.array_length(self) <= 1

    Primitive.array_replace(self, sort_by { |item| yield item })
  end

  def to_h
    hash = {}
    index = 0
    while index < Primitive.array_length(self)
      item = Primitive.array_at(self, index)
      Primitive.hash_add_pair(hash, block_given? ? yield(item) : item, index)
      index += 1
    end
    hash
  end
end

class << Primitive
  # Keeps the elements that the block accepts, and tells whether any other was there.
  def array_retain(array)
    Primitive.check_frozen(array)
    kept = index = 0
    begin
      while index < Primitive.array_length(array)
        item = Primitive.array_at(array, index)
        if yield item
          Primitive.array_store(array, kept, item) if kept < index
          kept += 1
        end
        index += 1
      end
    ensure
      Primitive.array_close_gap(array, kept, index)
    end
    kept < index
  end

  def array_last_index(array)
    index = Primitive.array_length(array)
    while index > 0
      index -= 1
      return index if yield Primitive.array_at(array, index)

      index = Primitive.array_length(array) if index > Primitive.array_length(array)
    end
  end

  # The Integer in `low...high` that the answers of the block point to, as `bsearch` reads them.
  # Of two middles it takes the upper, or with a `bias` of 1 the lower. With `rounds_to_zero` that becomes
  # the one nearer to zero where the interval reaches zero, as in CRuby's search of small Integers and Floats.
  def bisect(low, high, bias = 0, rounds_to_zero = false)
    found = nil
    while low < high
      middle = low + (high - low - bias) / 2
      middle += 1 if rounds_to_zero && high >= 0 && low + high <= 0 && (low + high).even?
      answer = yield middle
      if true == answer
        found = high = middle
      elsif answer
        direction = Primitive.bisect_direction(answer)
        return middle if direction == 0

        direction < 0 ? high = middle : low = middle + 1
      else
        low = middle + 1
      end
    end
    found
  end

  # The first `count` elements of something to `zip` with.
  def take_zip_items(source, count)
    raise TypeError, "wrong argument type #{source.class} (must respond to :each)" unless source.respond_to?(:each)

    take_items(source, count)
  end

  def take_items(source, count)
    items = []
    source.__send__(:each) { |packed| break if Primitive.array_length(items << packed) == count } if count > 0
    items
  end
end
