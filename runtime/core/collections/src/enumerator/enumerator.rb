module Kernel
  module_function def loop
    return Primitive.enumerator(self, :loop, :endless_size) unless block_given?

    begin
      yield while true
    rescue StopIteration => stop
      stop.result
    end
  end
end

class Enumerator
  def self.produce(initial = Primitive.undefined, size: Float::INFINITY, &successor)
    raise ArgumentError, "no block given" unless successor

    producer = Enumerator::Producer.allocate
    Primitive.set_field(producer, 0, Primitive.given?(initial) ? [successor, initial] : [successor])
    Primitive.enumerator_fill(Enumerator, producer, :each, [], Primitive.checked_size(size), nil)
  end

  private def initialize(size = nil, &block)
    raise ArgumentError, "no block given" unless block

    Primitive.enumerator_fill(self, Enumerator::Generator.new(&block), :each, [], Primitive.checked_size(size), nil)
  end

  def with_index(offset = Primitive.undefined)
    unless block_given?
      return Primitive.enumerator(self, :with_index, :enumerable_size, *([offset] if Primitive.given?(offset)))
    end

    index = Primitive.given?(offset) && nil != offset ? Primitive.to_any_integer(offset) - 1 : -1
    Primitive.enumerator_run(self) { |packed| yield packed, index += 1 }
  end

  def each_with_index
    return Primitive.enumerator(self, :each_with_index, :enumerable_size) unless block_given?

    index = -1
    Primitive.enumerator_run(self) { |packed| yield packed, index += 1 }
  end

  def with_object(memo)
    return Primitive.enumerator(self, :with_object, :enumerable_size, memo) unless block_given?

    Primitive.enumerator_run(self) { |packed| yield packed, memo }
    memo
  end
  alias each_with_object with_object

  def next = Primitive.pack_values(Primitive.cursor_take(self))

  def next_values = Primitive.cursor_take(self)

  def peek = Primitive.pack_values(Primitive.cursor_peek(self).dup)

  def peek_values = Primitive.cursor_peek(self).dup

  def feed(value)
    cursor = Primitive.cursor_of(self)
    raise TypeError, "feed value already set" if cursor[2]

    cursor[2] = [value]
    nil
  end

  def rewind
    Primitive.check_frozen(self)
    receiver = Primitive.field(self, 0)
    receiver.rewind if Primitive.answers?(receiver, :rewind)
    Primitive.set_field(self, 5, nil)
    self
  end

  def +(other) = Primitive.chain_of([self, other])
end

class Enumerator::Generator
  private def initialize(callable = Primitive.undefined, &block)
    if Primitive.given?(callable)
      raise TypeError, "wrong argument type #{callable.class} (expected Proc)" unless Proc === callable

      Primitive.warn_unused_block if block
      block = callable
    end
    raise LocalJumpError, "no block given" unless block

    Primitive.check_frozen(self)
    Primitive.set_field(self, 0, block)
    self
  end

  def each(*arguments, **keywords, &)
    block = Primitive.field(self, 0) or raise ArgumentError, "uninitialized generator"
    block.call(Enumerator::Yielder.new(&), *arguments, **keywords)
  end
end

class Enumerator::Yielder
  private def initialize(&block)
    raise LocalJumpError, "no block given" unless block

    Primitive.set_field(self, 0, block)
    self
  end

  def yield(*values, **keywords) = Primitive.field(self, 0).call(*values, **keywords)

  def <<(value)
    Primitive.field(self, 0).call(value)
    self
  end

  def to_proc = method(:yield).to_proc
end

class Enumerator::Producer
  def each
    successor, *initial = Primitive.field(self, 0)
    value = initial.empty? ? successor.call(nil) : initial[0]
    begin
      while true
        yield value
        value = successor.call(value)
      end
    rescue StopIteration => stop
      stop.result
    end
  end
end

class << Primitive
  def checked_size(size)
    nil == size || size.respond_to?(:call) || Float::INFINITY == size ? size : to_any_integer(size)
  end

  # The state of `next`: its Fiber (0), the values looked ahead at (1), what was fed (2), and the StopIteration (3).
  def cursor_of(enumerator)
    Primitive.check_frozen(enumerator)
    Primitive.field(enumerator, 5) || Primitive.set_field(enumerator, 5, [nil, nil, nil, nil])
  end

  def cursor_peek(enumerator)
    cursor = cursor_of(enumerator)
    cursor[1] ||= cursor_advance(enumerator, cursor)
  end

  def cursor_take(enumerator)
    cursor = cursor_of(enumerator)
    values = cursor[1] or return cursor_advance(enumerator, cursor)
    cursor[1] = nil
    values
  end

  def cursor_advance(enumerator, cursor)
    raise stop_iteration(cursor[3].result), cause: cursor[3] if cursor[3]

    cursor[0] = cursor_fiber(enumerator, cursor) unless cursor[0]&.alive?
    values = cursor[0].resume
    return values unless cursor[3]

    cursor[0] = cursor[2] = nil
    raise cursor[3]
  end

  def cursor_fiber(enumerator, cursor)
    Fiber.new do
      result = enumerator.each do |*values|
        Fiber.yield(values)
        fed = cursor[2] or next
        cursor[2] = nil
        fed[0]
      end
      cursor[3] = stop_iteration(result)
    end
  end
end
