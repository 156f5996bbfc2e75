module Asking
  def direct = block_given?
  def sent(name) = send(name)
  def nested(name) = [1].map { [2].map { [block_given?, send(name)] } }.flatten
  def later(name) = -> { [block_given?, send(name)] }
  def evaluated = eval("block_given?")
end

objects = Array.new(12) { Class.new { include Asking }.new }
answers = Array.new(30) do
  objects.map do |object|
    [object.direct, object.direct {}, object.sent(:block_given?), object.sent(:block_given?, &:x), object.sent(:block_given?) {},
     object.nested(:block_given?), object.nested(:block_given?) {}, object.later(:block_given?).call,
     object.later(:block_given?) {}.call, object.evaluated, object.evaluated {}]
  end
end
p answers.flatten(1).uniq
