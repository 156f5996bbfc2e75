# Evaluates random expression trees twice: by polymorphic calls, and as composed lambdas.
Constant = Struct.new(:value) do
  def evaluate(_x) = value
  def compile = ->(_x) { value }
end

class Variable
  def evaluate(x) = x
  def compile = ->(x) { x }
end

class Operation
  def initialize(operator, left, right)
    @operator = operator
    @left = left
    @right = right
  end

  def evaluate(x) = apply(@left.evaluate(x), @right.evaluate(x))

  def compile
    left = @left.compile
    right = @right.compile
    ->(x) { apply(left.call(x), right.call(x)) }
  end

  private

  def apply(a, b)
    case @operator
    when :add then a + b
    when :multiply then a * b % 10_007
    when :larger then [a, b].max
    else a ^ b
    end
  end
end

def grow(random, depth)
  return random.rand(2).zero? ? Variable.new : Constant.new(random.rand(100)) if depth.zero?

  Operation.new(%i[add multiply larger xor].sample(random:), grow(random, depth - 1), grow(random, depth - 1))
end

tree = grow(Random.new(2), 8)
function = tree.compile
p (1..20_000).sum { |x| tree.evaluate(x) }, (1..20_000).sum { |x| function.call(x) }
