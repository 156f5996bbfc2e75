# An inlined callee leaves compiled code, and returns to a call that the interpreter has never run.
module Keeper
  def self.keep(label, &block) = [label, [block, block].uniq(&:object_id).size, block.call]
end

def one(x) = Keeper.keep(:one) { x }
def two(x) = Keeper.keep(:two) { x }
def three(x) = Keeper.keep(:three) { x }
def four(x) = Keeper.keep(:four) { x + 1 }

p one(1), two(2), three(3), four(4)
