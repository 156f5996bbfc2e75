# `break` and `return` run the ensure bodies of inlined frames, also when one of those deoptimises or jumps itself.
def around(log, extra)
  yield
ensure
  log[0] += extra
  return :overridden if extra == :never || extra == 7
end

def by_break(log, extra) = around(log, extra) { around(log, 1) { break :inner }; break :outer }

def by_return(log, extra)
  around(log, extra) { around(log, 1) { return :early } }
  :late
ensure
  log[1] += 1
end

def first_large(table)
  table.each { |key, value| return key if value > 1 }
  nil
end

log = [0, 0]
table = { a: 1, b: 2, c: 3 }
20_000.times { by_break(log, 1); by_return(log, 1); first_large(table) }
[1, 0.5, 2**70, 7].each { |extra| p [by_break(log, extra), by_return(log, extra), log] }
table[:d] = 4
p first_large(table), table
