# What compiled code and the caches know of class variables, `defined?`, `super`, patterns and `**` must follow changes.
def warm(&block) = p(Array.new(1500) { block.call rescue $!.class }.uniq)

module Mixin; end
class Parent; end
class Child < Parent
  @@count = 1
  def read = @@count
  def write = @@count = 5
  def known = [defined?(@memo), defined?(Later), defined?(Parent::Inner)]
  def fill = @memo = nil
  def greet(*, **) = super(*, **)
end
child = Child.new
warm { child.read }
Mixin.class_variable_set(:@@count, 2)
Parent.include(Mixin)
warm { child.read }
Child.remove_class_variable(:@@count) rescue p $!.class
warm { [child.read, child.write] }
Mixin.freeze
warm { child.write }

warm { child.known }
child.fill
Mixin.const_set(:Later, 1) rescue Parent.include(Module.new { const_set(:Later, 1) })
Parent::Inner = 2
warm { child.known }
child.remove_instance_variable(:@memo)
Parent.private_constant(:Inner)
warm { child.known }

warm { child.greet(1) }
Parent.define_method(:greet) { |*values, **options| [values, options] }
warm { [child.greet(1), child.greet({ a: 1 }), child.greet(a: 1), child.greet(Hash.ruby2_keywords_hash({ b: 2 }))] }
Child.include(Module.new { def greet(first, second = 2) = [:mixed, first, second] })
warm { [child.greet(1), child.greet(1, **{}), child.greet(1, by: 3)] }

def match(subject) = case subject; in [first, *] then first; in { key: } then key; else :neither end
warm { [match([1, 2]), match({ key: 3 }), match(4)] }
class Array; def deconstruct = [:own]; end
class Hash; private :deconstruct_keys; end
warm { [match([1, 2]), match({ key: 3 })] }

module Loud
  refine(Symbol) { def other = 1 }
end
using Loud
warm { :a.send(:size) }
Loud.refinements.first.define_method(:size) { :refined }
warm { :a.send(:size) }

module Lent
  def first = [:lent] + super
  alias second first
end
class Top; def first = [:top]; end
class Bottom < Top
  def first = [:bottom]
  def hidden_known = [defined?(self.hidden), defined?(hidden)]
  private def hidden = 1
end
second = Lent.instance_method(:second)
Lent.remove_method(:first)
warm { second.bind_call(Bottom.new) }
Top.include(Lent)
warm { second.bind_call(Bottom.new) }
warm { Bottom.new.hidden_known }
