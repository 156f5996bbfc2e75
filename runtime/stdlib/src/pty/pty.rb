module PTY
  module_function def spawn(*command)
    command << (ENV["SHELL"] || (require "etc"; Etc.getpwuid.shell)) if command.empty?
    *, pid = child = Primitive.pty_spawn(*command)
    return child unless block_given?

    begin
      yield child
      nil
    ensure
      # A child that still runs is left for the caller to wait for.
      PTY.__send__(:wait_without_blocking, pid, 0)
    end
  end

  module_function def getpty(*command, &block) = PTY.spawn(*command, &block)

  def self.check(pid, raises = false)
    status = wait_without_blocking(pid, Process::WUNTRACED)
    return status unless status && raises

    state = status.stopped? ? "stopped" : "exited"
    raise Primitive.pty_child_exited(ChildExited, "pty - #{state}: #{status.pid}", status)
  end

  private def self.wait_without_blocking(pid, flags)
    Process.wait2(pid, Process::WNOHANG | flags)&.last
  rescue Errno::ECHILD
    nil
  end
end
