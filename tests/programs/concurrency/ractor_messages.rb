# Starting and ending Ractors, ports, select, monitors and local storage.
Warning[:experimental] = false

def print_error
  yield
  puts "no error"
rescue Exception => error
  puts "#{error.class}: #{error.message}"
end

p Ractor.current, Ractor.count, Ractor.main?
worker = Ractor.new(1, [2], name: "worker") { |number, list| [number, list, name, Ractor.main?, self == Ractor.current] }
p worker.value, worker.name.frozen?
print_error { Ractor.new }
print_error { Ractor.new(name: 1) {} }
print_error { Ractor.allocate }

results = Ractor::Port.new
squarer = Ractor.new(results) do |output|
  while (number = Ractor.receive)
    output << number**2
  end
  :finished
end
[1, 2, 3, nil].each { squarer << it }
p Array.new(3) { results.receive }, squarer.value
print_error { Ractor.new(results) { |port| port.receive rescue $! }.value.then { raise it } }
print_error { Ractor.new(results) { |port| port.close rescue $! }.value.then { raise it } }

results << :queued
results.close
p results.closed?, results.receive
print_error { results.receive }
print_error { results << 1 }

idle, busy = Ractor::Port.new, Ractor::Port.new
Ractor.new(busy) { |port| port << :ready }
source, message = Ractor.select(idle, busy)
p source == busy, message
finished = Ractor.new { :result }
p Ractor.select(idle, finished) == [finished, :result]
print_error { Ractor.select }
print_error { Ractor.select(1) }

failing = Ractor.new do
  Thread.current.report_on_exception = false
  Ractor.receive
  raise IOError, "failure"
end
monitor = Ractor::Port.new
p failing.monitor(monitor)
failing << :start
p monitor.receive, failing.monitor(monitor), monitor.receive
begin
  failing.join
rescue Ractor::RemoteError => error
  p error.message, error.cause, error.ractor == failing
end
print_error { Ractor.new(finished) { |other| other.value rescue $! }.value.then { raise it } }

Ractor[:key] = :main
p Ractor.new { [Ractor[:key], Ractor.store_if_absent(:key) { 1 }, Ractor.store_if_absent(:key) { 2 }] }.value, Ractor[:key]

p(Ractor.new do
  child = Thread.new { Thread.stop }
  [Thread.main == Thread.current, Thread.list == [Thread.current, child]]
end.value)
p Thread.list.size

Ractor.new do
  started = Queue.new
  Thread.new do
    started << true
    sleep
  ensure
    Ractor.main << :killed_with_its_ractor
  end
  started.pop
end
p Ractor.receive

$VERBOSE = false
p Ractor.new { $VERBOSE = true; $stdout = $stderr; [$VERBOSE, $stdout.fileno] }.value, $VERBOSE, $stdout.fileno

waiting = Ractor.new { Ractor.receive }
$stdout.flush
Process.wait(fork { p [Ractor.count, waiting.value] })
Ractor.new { sleep }
puts "exits with running Ractors"
