# Each loop has run for a whole time slice when it is stopped, so it is in compiled code wherever there is any.
class Stop < Exception; end

def fibonacci(n) = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2)

def count(limit)
  turn = 0
  turn += 1 while turn < limit
end

def twice = (yield; yield)

300.times { count(3) }
{
  entered_by_call: -> { count(1 << 61) },
  entered_in_loop: -> { x = 0.5; x = x * 0.99 + 1 until false },
  iterator: -> { (1 << 61).times {} },
  inlined: -> { twice { (1..).each { twice {} } } },
  recursion: -> { fibonacci(90) },
  block_recursion: -> { (tree = ->(n) { twice { tree.(n - 1) } if n > 0 }).(90) },
  match: -> { /^(a*)*\1$/.match?("#{"a" * 60}!") },
  general_match: -> { /^(?<n>a*)*\k<n+0>$/.match?("#{"a" * 60}!") }
}.each do |name, work|
  started, log = Queue.new, [name]
  worker = Thread.new do
    started << true
    work.call
  rescue Stop
    log << :stopped
  ensure
    log << :ensured
  end
  started.pop
  worker.raise(Stop)
  worker.join
  p log
end
