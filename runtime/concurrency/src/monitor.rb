# The parts of the monitor library that only pass calls on to a Monitor.

module MonitorMixin
  class ConditionVariable
    def initialize(monitor)
      @monitor = monitor
      @cond = Thread::ConditionVariable.new
    end

    def wait(timeout = nil)
      @monitor.mon_check_owner
      @monitor.wait_for_cond(@cond, timeout)
    end

    def wait_while
      wait while yield
    end

    def wait_until
      wait until yield
    end

    def signal
      @monitor.mon_check_owner
      @cond.signal
    end

    def broadcast
      @monitor.mon_check_owner
      @cond.broadcast
    end
  end

  def self.extend_object(object)
    super
    object.__send__(:mon_initialize)
  end

  def mon_try_enter = @mon_data.try_enter
  def mon_enter = @mon_data.enter
  def mon_exit = @mon_data.exit
  def mon_locked? = @mon_data.mon_locked?
  def mon_owned? = @mon_data.mon_owned?
  def mon_synchronize(&) = @mon_data.synchronize(&)
  def new_cond = ConditionVariable.new(@mon_data ||= Monitor.new)

  alias try_mon_enter mon_try_enter
  alias synchronize mon_synchronize

  private

  def initialize(...)
    super
    mon_initialize
  end

  # A copy of an object shares the original's Monitor until this is called for it.
  def mon_initialize
    raise ThreadError, "already initialized" if @mon_data_owner_object_id == __id__

    @mon_data = Monitor.new if @mon_data.nil? || @mon_data_owner_object_id
    @mon_data_owner_object_id = __id__
  end

  def mon_check_owner = @mon_data.mon_check_owner
end

class Monitor
  def new_cond = MonitorMixin::ConditionVariable.new(self)
end
