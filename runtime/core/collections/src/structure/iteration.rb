class Struct
  def each
    return Primitive.enumerator(self, :each, :record_size) unless block_given?

    Primitive.record_size(self).times { |index| yield Primitive.field(self, index) }
    self
  end

  def each_pair
    return Primitive.enumerator(self, :each_pair, :record_size) unless block_given?

    Primitive.record_size(self).times do |index|
      yield [Primitive.record_member(self, index), Primitive.field(self, index)]
    end
    self
  end

  def select
    return Primitive.enumerator(self, :select, :record_size) unless block_given?

    result = []
    Primitive.record_size(self).times do |index|
      result << Primitive.field(self, index) if yield Primitive.field(self, index)
    end
    result
  end
  alias filter select
end
