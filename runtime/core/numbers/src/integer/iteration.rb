class Integer
  def times
    return Primitive.enumerator(self, :times, :times_size) unless block_given?

    index = 0
    while index < self
      yield index
      index += 1
    end
    self
  end

  def upto(limit)
    return Primitive.enumerator(self, :upto, :upto_size, limit) unless block_given?

    number = self
    until number > limit
      yield number
      number += 1
    end
    self
  end

  def downto(limit)
    return Primitive.enumerator(self, :downto, :downto_size, limit) unless block_given?

    number = self
    until number < limit
      yield number
      number -= 1
    end
    self
  end
end
