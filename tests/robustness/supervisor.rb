# Runs calls in a forked process, inside a temporary directory, and tells how that process went wrong.
class Supervisor
  MOST_BYTES = 1 << 30
  # A call that takes longer is interrupted by a signal, as by Ctrl-C. It may be waiting, or counting to 2**62.
  PATIENCE = 0.01
  # After how many such waits it is signalled. A steady stream would starve a deep recursion, whose backtraces are slow.
  SIGNALLED_AFTER = [1, 10, 100].freeze
  # A call hangs if it has not heeded that signal after this long.
  DEADLINE = ENV.key?("JRUN_GC_STRESS") ? 60 : 4
  # Above the numbers that calls are given, so that none of them closes these descriptors.
  FIRST_DESCRIPTOR = 300
  F_DUPFD = 0

  class Interrupted < Exception; end

  # The forked process's side.
  class Trial
    # How often a call has been interrupted.
    attr_reader :interruptions

    def initialize(journal, records)
      @journal = journal
      @records = records
      @interruptions = @count = 0
      trap(:USR1) { raise Interrupted if @is_calling }
    end

    # Saves `object` for `Supervisor#read_records`.
    def record(object) = @records.syswrite(Marshal.dump(object))

    # Notes the source of a call, and makes it. Tells whether it gave a result.
    def call(source)
      @journal.pwrite("#{@count += 1} #{source}\n", 0)
      begin
        @is_calling = true
        yield
      ensure
        @is_calling = false
      end
      true
    rescue Exception => e
      @is_calling = false
      @interruptions += 1 if Interrupted === e
      false
    end
  end

  def self.open
    root = File.expand_path("jrun-robustness-#{Process.pid}-#{Random.urandom(6).unpack1("H*")}", ENV.fetch("TMPDIR", "/tmp"))
    Dir.mkdir(root, 0o700)
    begin
      yield new(root)
    ensure
      remove(root)
    end
  end

  # Follows no link.
  def self.remove(path)
    return File.unlink(path) unless File.lstat(path).directory?

    File.chmod(0o700, path)
    Dir.each_child(path) { remove(File.join(path.b, it.b)) }
    Dir.rmdir(path)
  end

  def initialize(root)
    @folder, @log = File.join(root, "work"), File.join(root, "log")
    @journal = File.open(File.join(root, "journal"), "w+b") { moved_up(it) }
    @records_path = File.join(root, "records")
  end

  # Yields a Trial in a new process. Gives a description of its fault, or `nil`.
  def watch(&)
    Dir.mkdir(@folder)
    @journal.truncate(0)
    ending, living = IO.pipe { |ends| ends.map { moved_up(it) } }
    child = fork { work(&) }
    living.close
    fault = wait(child, ending)
    log = File.binread(@log)
    fault = "panic: #{log[/panicked at .*\n.*/].tr("\n", " ")}" if log.include?("panicked at")
    "#{fault}#{" (#{log.lines.last.strip[0, 200]})" if fault.start_with?("pid") && !log.empty?}\n    #{current_call}" if fault
  ensure
    ending&.close
    Supervisor.remove(@folder)
  end

  # Returns the objects that the last Trial recorded, also if its process crashed afterwards.
  def read_records
    File.open(@records_path, "rb") do |file|
      records = []
      records << Marshal.load(file) until file.eof?
      records
    end
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def moved_up(io) = io.class.for_fd(io.fcntl(F_DUPFD, FIRST_DESCRIPTOR))

  def current_call = @journal.stat.zero? ? "" : @journal.pread(4096, 0)[/.*/].force_encoding(Encoding::UTF_8)

  def work
    Dir.chdir(@folder)
    ENV["HOME"] = ENV["TMPDIR"] = @folder
    close_inherited_descriptors
    $stderr.reopen(@log, "w")
    $stdout.reopen("output", "w")
    $stdin.reopen("input".tap { File.write(it, "one\ntwo\n") })
    yield Trial.new(@journal, File.open(@records_path, "wb") { moved_up(it) })
    exit!(0)
  end

  # A call may take any small number for a descriptor. Those that jrun opens itself are closed on exec, and stay.
  def close_inherited_descriptors
    Dir.children("/proc/self/fd").map(&:to_i).grep(3...FIRST_DESCRIPTOR).each do |descriptor|
      io = IO.for_fd(descriptor, autoclose: false)
      IO.for_fd(descriptor).close unless io.close_on_exec?
    rescue Errno::EBADF, ArgumentError
      next
    end
  end

  # The system's own limits count the address space that the heap reserves, so memory is watched from here.
  def resident_bytes(process) = File.read("/proc/#{process}/status")[/VmRSS:\s*(\d+)/, 1].to_i * 1024

  def wait(child, ending)
    call = since = waits = fault = nil
    until fault || ending.wait_readable(PATIENCE)
      previous, call = call, current_call
      since, waits = call == previous ? [since, waits + 1] : [now, 0]
      fault = "runaway memory" if resident_bytes(child) > MOST_BYTES
      fault = "hang" if now - since > DEADLINE
      Process.kill(:USR1, child) if SIGNALLED_AFTER.include?(waits) && !call.empty?
    end
    fault || (Process.wait(child) && (child = nil; $?.success? ? nil : $?.to_s))
  ensure
    Process.kill(:KILL, child) && Process.wait(child) if child
  end
end
