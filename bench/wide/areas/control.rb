require "monitor"
require "timeout"

class Refusal < StandardError; end

def descend(depth, &) = depth == 0 ? yield : descend(depth - 1, &) + 1

# Rows that go down the stack go a sixteenth of their size deep.
row "raise and rescue", "", "begin; descend(n / 16) { raise Refusal, 'no' }; rescue Refusal => e; e.message; end"
row "raise from a core method", "a = words(n)", "begin; Integer(a[j]); rescue ArgumentError => e; e.message; end"
row "Exception#initialize", "a = words(n)", "Refusal.new(a[j]).message"
row "Exception#backtrace", "", "begin; descend(n / 16) { raise Refusal }; rescue Refusal => e; e.backtrace[0][/in .*/]; end"
row "Kernel#caller", "", "descend(n / 16) { caller(1, 1).size }"
row "Kernel#catch", "", "catch(:done) { descend(n / 16) { throw :done, i } }"
row "Kernel#catch unused", "a = ints(n)", "catch(:done) { a[j] }"
row "eval", "a = ints(n / 4).map { \"t += \#{it} * k\\n\" }.join", 'eval("t = 0; k = #{i}\n#{a}t")'
row "Module#class_eval", "c = Class.new; a = ints(n / 4).join(' + ')", 'c.class_eval("def m#{i} = #{a}"); c.new.send(:"m#{i}")'
row "Binding#local_variable_get", "a = ints(n).map { |k| binding }", "a[j].local_variable_get(:k)"
row "Fiber.new", "", "f = Fiber.new { |k| descend(n / 16) { Fiber.yield(k) } }; f.resume(i) + f.resume(j)"
row "Fiber#resume", "a = ints(n / 8).map { |k| Fiber.new { |p| loop { p = Fiber.yield(p + k) } } }", "a[j / 8].resume(i)"
row "Fiber.yield", "f = Fiber.new { descend(n / 16) { ints(n).cycle { Fiber.yield(it) } } }", "f.resume"
row "Fiber.current", "a = [Fiber.current, nil]", "Fiber.current.equal?(a[i & 1])"
row "Thread.new", "a = ints(n)", "Thread.new(i) { |k| a.sum + k }.value"
row "Thread#[]", "a = symbols(n); a.each { Thread.current[it] = it.size }", "Thread.current[a[j]]"
row "Thread::Queue", "a = ints(n)",
    "q = SizedQueue.new(64); t = Thread.new { s = 0; n.times { s += q.pop }; s }; a.each { q << it }; t.value"
row "Mutex#synchronize", "a = ints(n); m = Mutex.new", "m.synchronize { a[j] }"
row "Monitor#synchronize", "a = ints(n); m = Monitor.new", "m.synchronize { m.synchronize { a[j] } }"
row "Timeout.timeout", "a = ints(n)", "Timeout.timeout(5) { a[j] }"
row "ObjectSpace::WeakMap", "a = words(n); m = ObjectSpace::WeakMap.new", "m[a[j]] = a[j - 1]; m[a[j]]"
