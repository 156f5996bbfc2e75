# Nothing here ends by itself. Threads are switched every 50 ms, so most of them are stopped by a signal, which is quicker.
class Stop < Exception; end

def fibonacci(n) = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2)

def retrying
  Integer("x")
rescue ArgumentError
  retry
end

ENDLESS = {
  while: -> { nil while true },
  float: -> { x = 0.5; x = x * 0.99 + 1 until false },
  loop: -> { loop {} },
  times: -> { (1 << 61).times {} },
  inlined: -> { loop { [1, 2].map { it + 1 }.each {} } },
  recursion: -> { fibonacci(90) },
  retry: -> { retrying },
  redo: -> { 1.times { redo } },
  range: -> { (1..).each {} },
  cycle: -> { [1].cycle(&:itself) },
  inject: -> { (1..).inject(:^) },
  permutation: -> { [*1..30].permutation {} },
  sort: -> { numbers = [*1..999].shuffle; loop { numbers.sort { |a, b| a <=> b } } },
  flatten: -> { 60.times.inject([]) { |nest, _| [nest, nest] }.flatten },
  fiber: -> { Fiber.new { nil while true }.resume },
  line: -> { File.open("/dev/zero", &:gets) },
  power: -> { 7**300_000_000 },
  modular_power: -> { (7**9000).then { 3.pow(it << 10_000_000, it + 2) } },
  match: -> { /^(a*)*\1$/.match?("#{"a" * 60}!") },
  general_match: -> { /^(?<n>a*)*\k<n+0>$/.match?("#{"a" * 60}!") },
  gsub: -> { ("a" * 30_000).gsub(/(?=(a*))/, "") while true }
}

def attempt
  yield
rescue Stop
  :stopped
end

trap(:USR1) { raise Stop }
commands, asker = IO.pipe
signaller = fork do
  asker.close
  while commands.getc
    sleep 0.008
    Process.kill(:USR1, Process.ppid)
  end
end
ENDLESS.each { |name, work| p [name, attempt { asker.syswrite(".").then { work.call } }] }
asker.close
Process.wait(signaller)

%i[inlined match].each do |name|
  worker = Thread.new { attempt(&ENDLESS[name]) }
  Thread.pass
  worker.raise(Stop)
  p [name, worker.value]
end

p (12**1_000_003).then { [it.bit_length, it % 1_000_000_007] }, (-3)**700_001 % 1_000_003
p (3**2500).then { 5.pow(it**3, it + 2) % 1_000_000_007 }
