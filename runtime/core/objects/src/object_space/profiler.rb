# GC::Profiler: the collections, and the time in them, while it is enabled.

module GC::Profiler
  @count = @nanoseconds = 0
  @start = nil

  class << self
    def enabled? = !@start.nil?
    def total_time = totals[1] / 1e9
    def result = totals[0].zero? ? +"" : "GC #{totals[0]} invokes.\n"
    def report(output = $stdout) = (output << result; nil)

    def enable
      @start ||= [GC.count, GC.total_time]
      nil
    end

    def disable
      @count, @nanoseconds = totals
      @start = nil
    end

    def clear
      @count = @nanoseconds = 0
      @start &&= [GC.count, GC.total_time]
      nil
    end

    private

    def totals
      @start ? [@count + GC.count - @start[0], @nanoseconds + GC.total_time - @start[1]] : [@count, @nanoseconds]
    end
  end
end
