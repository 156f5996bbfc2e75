# `respond_to?` sees the refinements of its caller, however hot it is.
using(Module.new { refine(Integer) { def tripled = self * 3 } })

def responds?(number) = number + 1 > 0 && number.respond_to?(:tripled)
p Array.new(30_000) { responds?(it) }.tally
