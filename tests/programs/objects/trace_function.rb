# The events that set_trace_func reports, from the return of its own call on.
events = []
record = proc { |event, _file, line, name, _binding, owner| events << [event, line, name, owner] }
def add_one(number) = number + 1

set_trace_func(record)
add_one(1)
set_trace_func(nil)
events.each { p it }

events.clear
Thread.new do
  Thread.current.add_trace_func(record)
  add_one(2)
end.join
add_one(3)
events.each { p it }

begin
  set_trace_func(:symbol)
rescue TypeError => error
  p error
end
