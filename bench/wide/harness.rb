# Runs the rows of one file in `areas`, and prints "name TAB size TAB batches TAB operations TAB seconds TAB checksum"
# for each. The `wide` command starts it as: harness.rb AREA_FILE FILTER SIZES RUBY_COMMAND...
#
# The first Ruby runs each row for a fixed time. The others read its output on their standard input and run the same
# batches, so all do the same work and must reach the same checksum.

require_relative "inputs"

# One measurement. Its code is given as text, so that every row has a loop and call sites of its own.
class Row
  WARM_UP_SIZE = 8
  WARM_UP_CALLS = 40 # YJIT compiles a method at its 30th call.
  WARM_UP_SECONDS = 0.005..0.05
  SECONDS = 0.015

  # How each kind of result becomes an Integer. The kind of a row's first result decides.
  FOLDS = {
    Integer => "v",
    Float => "v.to_i",
    String => "v.bytesize + (v.getbyte(-1) || 0)",
    Symbol => "v.size",
    Array => "v.size",
    Hash => "v.size",
    Set => "v.size",
    BasicObject => "v ? 1 : 0",
  }.freeze

  def initialize(name, setup, operation)
    @code = Module.new.extend(Inputs)
    @code.instance_eval("def setup(n)\n#{setup}\nbinding\nend", name)
    @locals = @code.setup(WARM_UP_SIZE).local_variables
    parameters = @locals.join(", ")
    @code.instance_eval("def once(i, j, #{parameters})\n#{operation}\nend", name)
    first = @code.once(0, 0, *inputs(WARM_UP_SIZE))
    @code.instance_eval(<<~RUBY, name)
      def batch(i, last, sum, #{parameters})
        while i < last
          j = i % n
          v = (#{operation})
          sum = (sum + (#{FOLDS.find { |kind, _| kind === first }.last})) & 0xffff_ffff_ffff
          i += 1
        end
        sum
      end
    RUBY
  end

  def warm_up
    values = inputs(WARM_UP_SIZE)
    started = now
    calls = 0
    until now - started > (calls < WARM_UP_CALLS ? WARM_UP_SECONDS.end : WARM_UP_SECONDS.begin)
      @code.batch(calls, calls + 1 + calls / WARM_UP_CALLS, 0, *values)
      calls += 1
    end
  end

  # Runs batches that grow by an eighth: `limit` of them, or without one, as many as fill the time.
  def measure(size, limit)
    values = inputs(size)
    batches = done = sum = 0
    started = now
    while limit ? batches < limit : now - started < SECONDS
      last = done + 1 + done / 8
      sum = @code.batch(done, last, sum, *values)
      done = last
      batches += 1
    end
    [batches, done, now - started, sum]
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def inputs(size)
    scope = @code.setup(size)
    @locals.map { scope.local_variable_get(it) }
  end
end

AREA, FILTER, SIZES, *RUBY_COMMAND = ARGV
BATCHES = $stdin.each_line.to_h { |line| line.split("\t").then { |name, size, batches| [[name, size.to_i], batches.to_i] } }

# `setup` makes locals from the size `n`. `operation` sees them, its own number `i`, and `j`, which is `i % n`.
def row(name, setup, operation)
  return unless "#{File.basename(AREA, ".rb")}/#{name}".match?(FILTER)

  row = Row.new(name, setup, operation)
  row.warm_up
  SIZES.split(",").map(&:to_i).each { |size| puts [name, size, *row.measure(size, BATCHES[[name, size]])].join("\t") }
end

load AREA
