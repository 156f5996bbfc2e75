# Fibers, Threads and what they wait on.
counter = Fiber.new { |start| 3.times { start = Fiber.yield(start + it) } && :done }
p [10, 20, 30, 40].map { counter.resume(it) }, counter.alive?, (counter.resume rescue $!.class)

queue, results = SizedQueue.new(2), Queue.new
workers = Array.new(3) { Thread.new { while (job = queue.pop) do results << job * job end } }
1.upto(20) { queue << it }
queue.close
workers.each(&:join)
p Array.new(results.size) { results.pop }.sum, results.pop(timeout: 0.01)

lock, changed, ready = Mutex.new, ConditionVariable.new, false
waiter = Thread.new { lock.synchronize { changed.wait(lock) until ready; :woken } }
Thread.pass until waiter.stop?
lock.synchronize { ready = true; changed.signal }
p waiter.value

log = []
spinner = Thread.new { begin; loop { }; ensure; log << :ensured; end }
sleep 0.01
p spinner.kill.join.status, log

failing = Thread.new { Thread.current.report_on_exception = false; sleep }
Thread.pass until failing.stop?
failing.raise(IOError, "stop")
p((failing.join rescue $!), failing.status)

"outer" =~ /o/
p Thread.new { "inner" =~ /n/; $~[0] }.value, $~[0]
