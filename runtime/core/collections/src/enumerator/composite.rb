# Chains, products and arithmetic sequences. The parts of the first two are in field 2, and those of a sequence in field 4.

class Enumerator
  def self.product(*factors, **keywords, &)
    raise ArgumentError, "unknown keywords: #{keywords.keys.map(&:inspect).join(", ")}" unless keywords.empty?

    product = Enumerator::Product.new(*factors)
    return product unless block_given?

    product.each(&)
    nil
  end
end

class Enumerator::Chain
  private def initialize(*sources)
    Primitive.enumerator_fill(self, Primitive, :chain_each, [sources, []], nil, [sources])
  end

  def each(*arguments, &)
    return Primitive.enumerator(self, :each, (:enumerable_size if arguments.empty?), *arguments) unless block_given?

    Primitive.enumerator_run(self, *arguments, &)
    self
  end

  def size
    Primitive.field(self, 2)[0].sum do |source|
      size = Primitive.enumerable_size(source)
      Integer === size ? size : (return (size if Float::INFINITY == size))
    end
  end

  def rewind
    begun = Primitive.field(self, 2)[1]
    while (source = begun.pop)
      source.rewind if Primitive.answers?(source, :rewind)
    end
    self
  end
end

class Enumerator::Product
  private def initialize(*factors, **keywords)
    raise ArgumentError, "unknown keywords: #{keywords.keys.map(&:inspect).join(", ")}" unless keywords.empty?

    Primitive.enumerator_fill(self, Primitive, :product_each, [factors, []], nil, [factors])
  end

  private def initialize_copy(source)
    return self if equal?(source)

    Primitive.check_frozen(self)
    raise TypeError, "initialize_copy should take same class object" unless source.class == self.class
    raise ArgumentError, "uninitialized product" unless Primitive.field(source, 1)

    super
  end

  def each(&)
    return Primitive.enumerator(self, :each, :enumerable_size) unless block_given?

    Primitive.enumerator_run(self, &)
    self
  end

  def size
    sizes = Primitive.field(self, 2)[0].map do |factor|
      size = Primitive.enumerable_size(factor)
      0 == size ? (return 0) : size
    end
    sizes.inject(1) { |product, size| Integer === size ? product * size : (return (size if Float::INFINITY == size)) }
  end

  def rewind
    Primitive.field(self, 2)[0].each { |factor| factor.rewind if Primitive.answers?(factor, :rewind) }
    self
  end
end

class Enumerator::ArithmeticSequence
  def begin = Primitive.field(self, 4)[0]

  def end = Primitive.field(self, 4)[1]

  def step = Primitive.field(self, 4)[2]

  def exclude_end? = Primitive.field(self, 4)[3]

  def each
    first, last, stride, exclusive = Primitive.field(self, 4)
    return self unless block_given?
    raise TypeError, "can't iterate from NilClass" if nil == first

    Primitive.each_step(first, last, stride, exclusive) { |number| yield number }
    self
  end

  def size = Primitive.step_size(*Primitive.field(self, 4))

  def first(count = Primitive.undefined)
    return super(count) if Primitive.given?(count)

    first, last, stride = Primitive.field(self, 4)
    first unless nil == first || (nil != last && (Primitive.ascends?(stride) ? first > last : first < last))
  end

  def last(count = Primitive.undefined)
    first, last, stride, exclusive = Primitive.field(self, 4)
    raise RangeError, "cannot get the last element of endless arithmetic sequence" if nil == last

    steps = (last - first).div(stride)
    steps -= 1 if exclusive && first + stride * steps == last
    return steps < 0 ? nil : first + stride * steps unless Primitive.given?(count)

    count = Primitive.to_any_integer(count)
    raise ArgumentError, "negative array size" if count < 0

    ([steps - count + 1, 0].max..steps).map { |index| first + stride * index }
  end

  def ==(other) = Enumerator::ArithmeticSequence === other && Primitive.field(self, 4) == Primitive.field(other, 4)
  alias === ==
  alias eql? ==

  def hash = Primitive.field(self, 4).hash

  def inspect
    receiver = Primitive.field(self, 0)
    call = "(#{Range === receiver ? "(#{receiver.inspect})" : receiver}.#{Primitive.field(self, 1)}"
    Primitive.append_arguments(call.b, Primitive.field(self, 2)) << ")"
  end
end

class << Primitive
  def arithmetic_sequence(receiver, name, arguments, *parts)
    enumerator_fill(Enumerator::ArithmeticSequence, receiver, name, arguments, nil, parts)
  end

  def chain_of(sources)
    chain = Enumerator::Chain.new(*sources)
    sources.any?(Enumerator::Lazy) ? chain.lazy : chain
  end

  # `begun` collects the sources that `rewind` has to reach.
  def chain_each(sources, begun, *, &)
    begun.clear
    sources.each do |source|
      begun << source
      source.each(*, &)
    end
  end

  def product_each(factors, chosen, &block)
    return yield chosen if chosen.length == factors.length

    factors[chosen.length].each_entry { |packed| product_each(factors, [*chosen, packed], &block) }
  end
end
