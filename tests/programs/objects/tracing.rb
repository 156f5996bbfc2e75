def count(limit)
  total = 0; step = 1
  total += step if limit
  if total then total += 1 else total -= 1 end
  return total
end

lines = []
TracePoint.new(:line) { lines << it.lineno }.enable { count(3) }
p lines

events = []
Thread.new do
  Thread.current.add_trace_func(proc { |event, _, line, name, _, owner| events << [event, line, owner] if name == :count })
  count(0)
  Thread.current.set_trace_func(nil)
end.join
p events

Point = Struct.new(:x) { attr_accessor :name }
point, list, seen = Point.new(1), [1], []
trace = TracePoint.new(:c_call, :c_return) { seen << [it.event, it.callee_id, it.self.class, caller_locations(1, 1)[0].label] }
trace.enable { point.name = "a".upcase; point.name; point.x; list.sum { it }; list.map { it } }
seen.each { p it }
