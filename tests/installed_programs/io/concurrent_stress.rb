# Threads, Fibers and forked children write to one stream while signals, Timeout and Thread#raise interrupt them.
# Every byte must arrive exactly once, and a stuck process must end on SIGTERM. The arguments are the seeds to run.
require "io/nonblock"
require "socket"
require "timeout"

class SelectScheduler
  def initialize
    @waiting_writers = {}
    @ready_fibers = Queue.new
    @blocked_count = 0
  end

  def fiber(&) = Fiber.new(&).tap(&:resume)
  def kernel_sleep(_duration = nil) = true
  def unblock(_blocker, fiber) = @ready_fibers << fiber
  def fiber_interrupt(fiber, exception) = fiber.raise(exception)

  def io_wait(io, events, _timeout)
    @waiting_writers[Fiber.current] = io
    Fiber.yield
    events
  end

  def block(_blocker, _timeout = nil)
    @blocked_count += 1
    Fiber.yield
    @blocked_count -= 1
  end

  def close
    until @waiting_writers.empty? && @blocked_count.zero?
      writable = IO.select(nil, @waiting_writers.values, nil, 0.001)&.at(1) || []
      @waiting_writers.select { |_, io| writable.include?(io) }.each_key { @waiting_writers.delete(it) && it.resume }
      @ready_fibers.pop.resume until @ready_fibers.empty?
    end
  end
end

class Interruption < StandardError; end

# It writes only its own letter, so the reader can count its bytes however they are interleaved.
class Writer
  attr_reader :letter

  def initialize(letter, random)
    @letter = letter
    @sizes = Array.new(20) { random.rand([10, 5_000, 150_000].sample(random:)) + 1 }
    @reported_count = @interrupted_count = 0
  end

  def total_size = @sizes.sum
  def expected_counts = @reported_count..@reported_count + @interrupted_count
  def record_child_exit = @reported_count = total_size
  def write_all(io) = @sizes.each { @reported_count += io.write(letter * it) }

  # An interrupted call may have written any part of its bytes.
  def write_with_interruptions(io)
    @sizes.each do |size|
      @reported_count += yield -> { io.write(letter * size) }
    rescue Interruption, Timeout::Error
      @interrupted_count += size
    end
  end
end

def create_channel(random)
  reader, writer = random.rand(2).zero? ? IO.pipe : UNIXSocket.pair
  writer.sync = random.rand(2).zero?
  writer.nonblock = random.rand(2).zero?
  [reader, writer]
end

def start_reader(io, random)
  Thread.new do
    text = "".b
    loop do
      text << (random.rand(2).zero? ? io.readpartial(random.rand(70_000) + 1) : io.read(random.rand(9_000) + 1) || break)
      sleep 0.001 if random.rand(10).zero?
    rescue EOFError
      break
    end
    text
  end
end

def start_interrupted_writer(writer, io)
  thread = Thread.handle_interrupt(Interruption => :never) do
    Thread.new do
      writer.write_with_interruptions(io) { |write| Thread.handle_interrupt(Interruption => :immediate) { write.call } }
    end
  end
  Thread.new { thread.raise(Interruption) until thread.join(0.002) }
end

def start_scheduled_writers(writers, io)
  Thread.new do
    Fiber.set_scheduler(SelectScheduler.new)
    writers.each { |writer| Fiber.schedule { writer.write_all(io) } }
  end
end

def fork_writer(writer, io)
  # The child's own IO has an empty buffer: bytes that the parent has buffered are the parent's to write.
  fork do
    writer.write_all(IO.for_fd(io.fileno, "w").tap { it.sync = true })
    exit!(0)
  end
end

def check_byte_counts(seed)
  random = Random.new(seed)
  input, output = create_channel(random)
  writers = ("a".."h").map { Writer.new(it, random) }
  main_writer, plain_writer, timed_writer, interrupted_writer, child_writer, second_writer, *fiber_writers = writers
  reader = start_reader(input, Random.new(seed))
  threads = [plain_writer, second_writer].map { |writer| Thread.new { writer.write_all(output) } }
  threads << Thread.new { timed_writer.write_with_interruptions(output) { |write| Timeout.timeout(0.001) { write.call } } }
  threads << start_interrupted_writer(interrupted_writer, output) << start_scheduled_writers(fiber_writers, output)
  threads << Thread.new { 20.times { Process.kill(:USR1, Process.pid) && sleep(0.001) } }
  pid = fork_writer(child_writer, output)
  main_writer.write_all(output)
  threads.each(&:join)
  child_writer.record_child_exit if Process.wait2(pid).last.success?
  output.close
  text = reader.value
  input.close
  writers.filter_map do |writer|
    count = text.count(writer.letter)
    "seed #{seed}: #{count} of #{writer.letter}, expected #{writer.expected_counts}" unless writer.expected_counts.cover?(count)
  end
end

def check_line_order(seed)
  random = Random.new(seed)
  input, output = create_channel(random)
  lines = Array.new(4) { |writer| Array.new(60) { "#{writer} #{it} #{"x" * random.rand([50, 20_000].sample(random:))}\n" } }
  reader = Thread.new { input.readlines }
  lines.map { |own_lines| Thread.new { own_lines.each { output.write(it) } } }.each(&:join)
  output.close
  received = reader.value.group_by(&:to_i).sort.map(&:last)
  input.close
  received == lines ? [] : ["seed #{seed}: lines are torn or out of order"]
end

STUCK_STATES = [
  ->(output, _) { output.write("x" * 1_000_000) },
  ->(output, _) { Array.new(3) { Thread.new { loop { output.puts "x" * 100 } } }.each(&:join) },
  ->(output, _) { Fiber.new { loop { output.write("x" * 5_000) } }.resume },
  ->(_, input) { Thread.new { input.read }.join },
  ->(_, _) { Thread.new { loop {} }.join },
].freeze

def check_termination(seed)
  random = Random.new(seed)
  input, output = create_channel(random)
  output.sync = true
  ready_reader, ready_writer = IO.pipe
  pid = fork do
    ready_writer.puts
    STUCK_STATES[seed % STUCK_STATES.size].call(output, input)
  end
  ready_reader.gets
  sleep random.rand(0.03)
  Process.kill(:TERM, pid)
  waiter = Process.detach(pid)
  Process.kill(:KILL, pid) unless waiter.join(60)
  [input, output, ready_reader, ready_writer].each(&:close)
  waiter.value.termsig == Signal.list["TERM"] ? [] : ["seed #{seed}: #{waiter.value.inspect} after SIGTERM"]
end

signal_count = 0
trap(:USR1) { signal_count += 1 }
seeds = ARGV.empty? ? 1..10 : ARGV.map { Integer(it) }
p byte_count_errors: seeds.flat_map { check_byte_counts(it) }
p line_order_errors: seeds.flat_map { check_line_order(it) }
p termination_errors: seeds.flat_map { check_termination(it) }
p has_handled_signals: signal_count.positive?
