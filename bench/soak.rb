# Keeps making classes, code, Procs, Fibers and Symbols, and prints the resident memory, which must stay flat.
#
#   jrun bench/soak.rb [SECONDS [KIND]]

class Plugin
  def initialize(seed) = @seed = seed
  def describe = "#{self.class}: #{@seed}"
end

def use(object, turns) = turns.times.sum { object.value(it) }

WORK = {
  classes: lambda do |turn|
    mixin = Module.new { define_method(:extra) { turn } }
    kind = Class.new(Plugin) do
      include mixin
      def value(offset) = @seed + (@last = offset) + extra
    end
    use(kind.new(turn).extend(Comparable), turn % 200 == 0 ? 5_000 : 3) + Struct.new(:a, :b).new(1, 2).sum
  end,
  named_classes: lambda do |turn|
    eval("class Reloaded < Plugin; LIMIT = #{turn}; def value(offset) = LIMIT + offset; end", TOPLEVEL_BINDING)
    use(Reloaded.new(turn), 3).tap { Object.send(:remove_const, :Reloaded) }
  end,
  evals: lambda do |turn|
    turns = turn % 200 == 1 ? 200_000 : 2
    eval("total = 0; #{turns}.times { |step| total += step ^ #{turn} }; total + 'text #{turn}'[/t #{turn}/].size")
  end,
  procs: ->(turn) { Array.new(4) { |index| -> { turn + index } }.sum(&:call) + proc { binding }.call.eval("turn") },
  fibers: lambda do |turn|
    Fiber.new { |first| Fiber.yield(first) + 1 }.then { it.resume(turn) + it.resume(1) }
    Fiber.new { |first| loop { Fiber.yield(first) } }.resume(turn) + [turn, 2].each.next
  end,
  symbols: ->(turn) { { "key_#{turn}".to_sym => 1, "other_#{turn}": 2 }.keys.sum { it.to_s.size } },
  threads: ->(turn) { turn % 50 == 0 ? Thread.new { turn }.value : 0 },
  errors: ->(turn) { raise Class.new(StandardError), turn.to_s rescue $!.backtrace.size },
}.freeze

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
def resident_megabytes = File.read("/proc/self/status")[/VmRSS:\s*(\d+)/, 1].to_i / 1024.0

seconds = Float(ARGV.fetch(0, 600))
work = ARGV[1] ? WORK.slice(ARGV[1].to_sym) : WORK
started = now
turn = 0
1.upto(10) do |tenth|
  peak = 0
  while now - started < seconds * tenth / 10
    100.times { work.each_value { it.call(turn) }.then { turn += 1 } }
    peak = [peak, resident_megabytes].max
  end
  puts format("%5.0f s %10d turns %7.1f MB", now - started, turn, peak)
end
