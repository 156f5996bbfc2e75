# A Binding shares the variables of its frame, and keeps those that eval adds to itself.
def scope(seed, &block)
  doubled = seed * 2
  [binding, -> { doubled }]
end

first, reader = scope(4) { :given }
copy = first.dup
first.eval("doubled += 1; extra = doubled * 10")
first.local_variable_set(:late, :set)
p reader.call, first.eval("[extra, late, block.call, yield]"), first.local_variables, copy.local_variables
p reader.binding.local_variable_get(:seed), first.local_variable_defined?(:missing), first.receiver

outer = 1
eval("outer += 1; inner = 5")
p outer, defined?(inner), TOPLEVEL_BINDING.local_variable_get(:outer)
p 7.instance_eval("self + outer"), Class.new.tap { it.class_eval("def a = __LINE__", "x.rb", 40) }.new.a
at_exit { p TOPLEVEL_BINDING.eval("outer") }
