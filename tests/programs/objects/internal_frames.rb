eval("def hidden = Integer('x')\ndef passing = yield", binding, "<internal:library>")

p((hidden rescue $!.backtrace_locations.map { [it.label, it.lineno] }))
p(passing { caller_locations(0).map { [it.label, it.lineno] } })
