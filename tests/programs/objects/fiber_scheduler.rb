# Non-blocking Fibers wait through the scheduler: for the clock, for a Queue, for a Mutex and for a pipe.
class Scheduler
  def initialize = (@ready, @sleeping, @reading = [], {}, {})
  def fiber(&) = Fiber.new(&).tap(&:resume)
  def block(_blocker, _timeout) = Fiber.yield
  def unblock(_blocker, fiber) = @ready << fiber
  def kernel_sleep(seconds) = (@sleeping[Fiber.current] = seconds; Fiber.yield)
  def io_wait(io, events, _timeout) = (@reading[io] = Fiber.current; Fiber.yield; events)
  def fiber_interrupt(fiber, error) = fiber.raise(error)

  def close
    while (fiber = @ready.shift || readable || earliest) do fiber.resume end
  end

  private

  def readable = IO.select(@reading.keys, nil, nil, 0)&.then { |ready,| @reading.delete(ready[0]) }
  def earliest = @sleeping.min_by(&:last)&.first&.tap { @sleeping.delete(it) }
end

queue, lock, (reader, writer), log = Queue.new, Mutex.new, IO.pipe, []
Thread.new do
  Fiber.set_scheduler(Scheduler.new)
  Fiber.schedule { log << queue.pop }
  Fiber.schedule { log << reader.gets }
  Fiber.schedule { lock.synchronize { sleep 200; writer.puts "piped" } }
  Fiber.schedule { lock.synchronize { log << :locked } }
  Fiber.schedule { sleep 100; queue << :queued }
  log << :scheduled
end.join
p log
