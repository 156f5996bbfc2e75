# A stage of a lazy chain waits to call `Primitive.lazy_run` with a worker, the stage before it and an operand.
#
# A worker is a `lazy_` method of Primitive. It yields each element, and whether that is an Array of several yielded values,
# which the blocks of some later stages receive as separate arguments.

module Enumerable
  def lazy = Primitive.enumerator_fill(Enumerator::Lazy, self, :each, [], :enumerable_size, [self])
end

class Enumerator::Lazy
  private def initialize(source, size = nil, &block)
    raise ArgumentError, "tried to call lazy new without a block" unless block

    Primitive.enumerator_fill(self, Primitive, :lazy_generate, [source, block], Primitive.lazy_size(size), [source, :each, []])
  end

  def lazy = self

  def eager = Primitive.enumerator_fill(Enumerator, self, :each, [], :enumerable_size, nil)

  def force(...) = to_a(...)

  def to_enum(name = :each, *arguments, **keywords, &size)
    name = Primitive.to_symbol(name)
    enumerator = eager.to_enum(name, *arguments, **keywords)
    receiver = Enumerable.method_defined?(name) || :with_index == name ? eager : self
    Primitive.enumerator_fill(Enumerator::Lazy, receiver, name, Primitive.field(enumerator, 2), size, [self, name, arguments])
  end
  alias enum_for to_enum

  def map(&block) = Primitive.lazy_stage(self, :map, [], :lazy_map, Primitive.lazy_block(:map, block)) { size }
  alias collect map

  def flat_map(&block)
    Primitive.lazy_stage(self, :flat_map, [], :lazy_flat_map, Primitive.lazy_block(:flat_map, block))
  end
  alias collect_concat flat_map

  def select(&block) = Primitive.lazy_stage(self, :select, [], :lazy_select, Primitive.lazy_block(:select, block))
  alias filter select
  alias find_all select

  def reject(&block) = Primitive.lazy_stage(self, :reject, [], :lazy_reject, Primitive.lazy_block(:reject, block))

  def filter_map(&block)
    Primitive.lazy_stage(self, :filter_map, [], :lazy_filter_map, Primitive.lazy_block(:filter_map, block))
  end

  def grep(pattern, &block) = Primitive.lazy_stage(self, :grep, [pattern], :lazy_grep, [pattern, true, block])

  def grep_v(pattern, &block) = Primitive.lazy_stage(self, :grep_v, [pattern], :lazy_grep, [pattern, false, block])

  def compact = Primitive.lazy_stage(self, :compact, [], :lazy_reject, proc { |item| nil == item })

  def uniq(&block) = Primitive.lazy_stage(self, :uniq, [], :lazy_uniq, block)

  def take_while(&block)
    Primitive.lazy_stage(self, :take_while, [], :lazy_take_while, Primitive.lazy_block(:take_while, block))
  end

  def drop_while(&block)
    Primitive.lazy_stage(self, :drop_while, [], :lazy_drop_while, Primitive.lazy_block(:drop_while, block))
  end

  def take(count)
    limit = Primitive.to_long(count)
    raise ArgumentError, "attempt to take negative size" if limit < 0

    Primitive.lazy_stage(self, :take, [count], :lazy_take, limit) { (total = size) && (total < limit ? total : limit) }
  end

  def drop(count)
    skipped = Primitive.to_long(count)
    raise ArgumentError, "attempt to drop negative size" if skipped < 0

    Primitive.lazy_stage(self, :drop, [count], :lazy_drop, skipped) do
      (total = size) && (total < skipped ? 0 : total - skipped)
    end
  end

  def zip(*others)
    block_given? ? super : Primitive.lazy_stage(self, :zip, others, :lazy_zip, Primitive.zip_sources(others)) { size }
  end

  def with_index(offset = 0, &block)
    Primitive.lazy_stage(self, :with_index, [offset], :lazy_with_index, [nil == offset ? 0 : offset, block]) { size }
  end

  def each_with_index
    return Primitive.lazy_stage(self, :each_with_index, [], :lazy_with_index, [0, nil]) { size } unless block_given?

    super
  end

  def chunk(*) = super.lazy

  def chunk_while(*) = super.lazy

  def slice_before(*) = super.lazy

  def slice_after(*) = super.lazy

  def slice_when(*) = super.lazy
end

class << Primitive
  def lazy_block(name, block) = block || raise(ArgumentError, "tried to call lazy #{name} without a block")

  def lazy_size(size) = size.respond_to?(:call) ? proc { size.call } : size

  def lazy_stage(source, name, shown, worker, operand, &size)
    enumerator_fill(Enumerator::Lazy, self, :lazy_run, [worker, source, operand], size, [source, called_name(name), shown])
  end

  def lazy_generate(source, block, *arguments, &)
    yielder = Enumerator::Yielder.new(&)
    source.each(*arguments) { |*values| block.call(yielder, *values) }
  end

  def lazy_run(worker, source, operand, *)
    lazy_dispatch(worker, source, operand) { |item, _| yield item; nil }
    nil
  end

  # Each worker has a call site of its own, so that the compiler can inline it.
  def lazy_dispatch(worker, source, operand, &)
    case worker
    when :lazy_map then lazy_map(source, operand, &)
    when :lazy_select then lazy_select(source, operand, &)
    else __send__(worker, source, operand, &)
    end
  end

  # Yields the elements of `source` as a worker does.
  def lazy_pull(source, &)
    if lazy_stage?(source)
      worker, previous_source, operand = Primitive.field(source, 2)
      lazy_dispatch(worker, previous_source, operand, &)
    elsif yields_singly?(source)
      source.each { |item| yield item, false; nil }
    else
      source.each { |*values| yield pack_values(values), Primitive.array_length(values) > 1; nil }
    end
  end

  def lazy_call(block, item, is_packed) = is_packed ? block.call(*item) : block.call(item)

  def lazy_map(source, block) = lazy_pull(source) { |item, is_packed| yield lazy_call(block, item, is_packed), false }

  def lazy_select(source, block) = lazy_pull(source) { |item, is_packed| yield item, is_packed if block.call(item) }

  def lazy_reject(source, block) = lazy_pull(source) { |item, is_packed| yield item, is_packed unless block.call(item) }

  def lazy_filter_map(source, block)
    lazy_pull(source) { |item, is_packed| yield item, false if (item = lazy_call(block, item, is_packed)) }
  end

  def lazy_flat_map(source, block)
    lazy_pull(source) do |item, is_packed|
      result = lazy_call(block, item, is_packed)
      if !(Array === result) && answers?(result, :force) && answers?(result, :each)
        result.each { |*values| yield pack_values(values), Primitive.array_length(values) > 1 }
      elsif (items = try_array(result))
        items.each { |element| yield element, false }
      else
        yield result, false
      end
    end
  end

  def lazy_grep(source, (pattern, expected, block))
    lazy_pull(source) do |item, is_packed|
      if block
        yield block.call(item), false if matches_for_block?(pattern, item, &block) == expected
      elsif pattern === item ? expected : !expected
        yield item, is_packed
      end
    end
  end

  def lazy_uniq(source, block)
    seen = {}
    lazy_pull(source) do |item, is_packed|
      key = block ? block.call(item) : item
      next if seen.key?(key)

      seen[key] = true
      yield item, is_packed
    end
  end

  def lazy_take_while(source, block)
    lazy_pull(source) { |item, is_packed| lazy_call(block, item, is_packed) ? yield(item, is_packed) : break }
  end

  def lazy_drop_while(source, block)
    dropping = true
    lazy_pull(source) { |item, is_packed| yield item, is_packed unless dropping &&= lazy_call(block, item, is_packed) }
  end

  def lazy_take(source, count)
    return if count == 0

    lazy_pull(source) do |item, is_packed|
      yield item, is_packed
      break if (count -= 1) == 0
    end
  end

  def lazy_drop(source, count) = lazy_pull(source) { |item, is_packed| yield item, is_packed if (count -= 1) < 0 }

  def lazy_zip(source, others)
    cursors = create_cursors(others)
    index = -1
    lazy_pull(source) { |item, is_packed| yield create_tuple(item, others, cursors, index += 1), is_packed }
  end

  def lazy_with_index(source, (index, block))
    lazy_pull(source) do |item, _|
      current_index = index
      block&.call(item, current_index)
      index = to_any_integer(index) + 1
      block ? yield(item, false) : yield([item, current_index], true)
    end
  end
end
