# What a generated program may name. It gets its own copy of each paragraph whose first line, a comment, lists a word that
# it or a later paragraph uses. So no profile and no redefinition passes from one program to the next.

# STEP
STEP = 2

# KEPT call_kept
KEPT = []

# Oops
class Oops < StandardError; end

# Doubled
module Doubled
  def sum = super * 2
end

# Box
class Box
  attr_accessor :a, :b
  def initialize(a, b) = (@a = a; @b = b)
  def sum = @a + @b
  def each = (yield @a; yield @b; self)
  def deconstruct_keys(_) = { a:, b: }
  def inspect = [@a, @b].map { Numeric === it ? it : it.class }.inspect
end

# Wide
class Wide < Box
  def initialize(a, b) = (@pad = 1; super)
  def sum = super + @pad
end

# Pair
Pair = Struct.new(:a, :b) { def sum = a + b }

# Point
Point = Data.define(:a, :b)

# triple extra pred
using(Module.new do
  refine(Numeric) { def triple = self * 3 }
  refine(Integer) { def pred = self - 2 }
  refine(Box) { def extra = 4; def sum = super + 1; def to_s = "" }
end)

# shift
class Program
  def shift = 1
end

# both
class Program
  def both(x) = [x, x + 1]
end

# twice
class Program
  def twice = (yield 1; yield 2)
end

# pass_on
class Program
  def pass_on(&block) = twice(&block)
end

# lend
class Program
  def lend(key, &block) = [{ 2 => 1 }.fetch(key, &block), LOG << :lent]
end

# yield_pair
class Program
  def yield_pair(x) = (yield x, 1; yield [2, x])
end

# recurse
class Program
  def recurse(depth, &block) = depth.zero? ? block.call(depth) : recurse(depth + -1, &block) + yield(depth)
end

# keep
class Program
  def keep(turn, &block) = turn % 11 == 10 ? (KEPT[0] = block).call : yield
end

# call_kept
class Program
  def call_kept
    return if @is_calling

    begin
      @is_calling = true
      KEPT.map { it&.call }
    ensure
      @is_calling = false
    end
  end
end

# guarded
class Program
  def guarded
    yield
  ensure
    LOG << :ensured
  end
end

# fail_if
class Program
  def fail_if(condition) = condition ? raise(Oops) : 0
end

# when_true
class Program
  def when_true(condition) = (yield if condition; 0)
end

# poke
class Program
  def poke(condition, name, value, &block) = condition ? block.binding.local_variable_set(name, value) : 0
end

# peek
class Program
  def peek(condition, name, &block) = condition ? block.binding.local_variable_get(name) : 0
end

# hidden_eval
class Program
  alias hidden_eval eval
end

# named
class Program
  def named(x = 1, by: 3, plus: x) = x * by + plus
end

# spread
class Program
  def spread(x, y = 4, *rest) = x + y + rest.size
end

# forward
class Program
  def forward(...) = named(...)
end

# options
class Program
  def options(a:, **others) = a + others.fetch(:b)
end

# ghost
class Program
  def method_missing(name, x = 0) = name == :ghost ? x + 1 : super
end

# made
class Program
  calls = 0
  define_method(:made) { |x| x + (calls += 1) }
end

# spread_block
class Program
  def spread_block(&block) = (block.call(1); block.yield(3, 4))
end

# block_sum
class Program
  def block_sum = yield(1) + yield(-2)
end

# matches
class Program
  def matches?(text) = text =~ /(a)/ && $1
end
