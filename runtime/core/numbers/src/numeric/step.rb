class Numeric
  def step(limit = Primitive.undefined, stride = Primitive.undefined, by: Primitive.undefined, to: Primitive.undefined)
    unless block_given?
      shown = [limit, stride].select { |argument| Primitive.given?(argument) }
      keywords = {}
      keywords[:by] = by if Primitive.given?(by)
      keywords[:to] = to if Primitive.given?(to)
      shown << Hash.ruby2_keywords_hash(keywords) unless keywords.empty?
    end
    if Primitive.given?(to)
      raise ArgumentError, "to is given twice" if Primitive.given?(limit)

      limit = to
    end
    if Primitive.given?(by)
      raise ArgumentError, "step is given twice" if Primitive.given?(stride)

      stride = by
    end
    limit = nil unless Primitive.given?(limit)
    stride = 1 unless Primitive.given?(stride)
    raise ArgumentError, "step can't be 0" if stride == 0
    return Primitive.step_enumerator(self, shown, limit, stride) unless block_given?

    if Integer === self && Integer === limit && Integer === stride
      number = self
      while stride > 0 ? number <= limit : number >= limit
        yield number
        number += stride
      end
    else
      raise TypeError, "step must be numeric" if nil == stride && !Primitive.given?(by)

      Primitive.ascends?(stride) if Complex === stride
      Primitive.each_step(self, limit, stride || 1, false) { |value| yield value }
    end
    self
  end
end

class << Primitive
  def step_enumerator(first, shown, limit, stride)
    unless (nil == limit || Numeric === limit) && (nil == stride || Numeric === stride)
      return enumerator(first, :step, :step_size, limit, stride)
    end

    arithmetic_sequence(first, :step, shown, first, limit, stride || 1, false)
  end

  # Yields the numbers from `first` up to `last`, which is `nil` if there is no end.
  def each_step(first, last, stride, exclusive)
    if Complex === stride && nil == last
      while true
        yield first
        first += stride
      end
    end
    ascending = ascends?(stride)
    if (floats = float_steps(first, last, stride, exclusive))
      start, final, unit, count = floats
      index = 0.0
      while index < count
        yield index + 1.0 < count ? index * unit + start : final
        index += 1.0
      end
    else
      number = first
      until nil != last && (ascending ? number > last : number < last)
        break if exclusive && number == last

        yield number
        number += stride
      end
    end
  end
end
