# The ids of dead Symbols and shapes are reused. What is still held, wherever that is, must keep its meaning.
def churn = 3.times { |round| 400.times { "garbage #{round} #{it}".to_sym }; GC.start }

def made(name) = "made #{name}".to_sym
HELD = made(:constant)
holder = Struct.new(:field).new(made(:field))
holder.instance_variable_set(:@ivar, made(:ivar))
table = { made(:key) => made(:value) }
weak = ObjectSpace::WeakMap.new
weak[HELD] = holder
id = HELD.object_id
local = made(:local)
closure = made(:captured).then { |name| -> { name } }
fiber = Fiber.new { made(:suspended).tap { Fiber.yield } }.tap(&:resume)
block = "up#{:case}".to_sym.to_proc
Kernel.define_method("answer_#{42}".to_sym) { 42 }
churn
p HELD, holder.field, holder.instance_variable_get(:@ivar), table, weak.keys, local, closure.call, fiber.resume
p table[made(:key)], made(:constant).object_id == id, local.equal?(made(:local)), eval(':"made local"') == local
p block.call("text"), send("answer_42"), Symbol.all_symbols.include?(HELD)

# One set of call sites sees class after class, each with another layout.
module Reader
  def first = @first
  def put(value) = @first = value
end
def read(object) = [object.put(object.number + 1), object.first, object.number]
wrong = 6.times.sum do |round|
  GC.start
  300.times.count do |number|
    object = Class.new { include Reader; define_method(:number) { number + round } }.new
    (number % 4).times { object.instance_variable_set(:"@padding#{it}", :padding) }
    read(object) != [number + round + 1, number + round + 1, number + round]
  end
end
p wrong

# Code goes on running after it has been replaced and its function has died.
p(eval("sum = 0; 3000.times { |turn| sum += turn; (Integer.class_eval { def unused = 1; undef unused }; GC.start) if turn % 1000 == 999 }; sum"))
counter = eval("Fiber.new { sum = 0; 5000.times { |turn| sum += turn; Fiber.yield if turn == 4000 }; sum }").tap(&:resume)
TracePoint.new(:line) {}.enable {}
2.times { GC.start; eval("5000.times { |turn| turn * 3 }") }
p counter.resume
