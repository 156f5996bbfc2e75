# Class variables and constants in the text of `instance_eval`, visibility in a wrapped scope, and blocks of curried Procs.
class Counter
  @@total = 13
  def read_through(receiver) = receiver.instance_eval("@@total")
end
p [Object.new, 7, :name, nil].map { Counter.new.read_through(it) }
p((7.instance_eval("LIMIT = 1") rescue $!.message))

add = ->(left, right, &block) { block.call(left + right) }
p add.curry[1].call(2) { it * 10 }

trace_var(:$doubled) { $doubled *= 2 }
$doubled = 5
p $doubled

p((undefined_function(1) rescue $!.private_call?), (1.undefined_method rescue $!.private_call?))

module Loud
  def greet = [:loud, super]
end
class Base
  def greet = :base
end
class Middle < Base; end
class Leaf < Middle
  include Module.new { def greet = :leaf_mixin }
  include Loud
end
class Middle
  include Loud
  alias greet_from_middle greet
end
p Leaf.new.greet, Leaf.new.greet_from_middle
