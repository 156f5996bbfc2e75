def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

class LoggingZone
  def utc_to_local(time) = log(time) + 3600

  def local_to_utc(time) = log(time) - 3600

  def dst?(time) = log(time) && false

  private def log(time) = time.tap { p [time.class, time, time.respond_to?(:strftime), time.to_time.class] }
end
p Time.at(0.5, in: LoggingZone.new), Time.new(2000, 1, 1, in: LoggingZone.new)

ENV["TZ"] = "AAA-1BBB,M3.5.0,M10.5.0/3"
p (Time.local(2024, 3, 31, 1, 59, 59) + 0.75).round
loaded = Marshal.load(Marshal.dump(Time.local(2024, 7, 1)))
p (loaded + 1).zone, Marshal.load(Marshal.dump(Time.utc(10**400))).year == 10**400

["2020-12-25 00:56:64 +0900", "2020-17-25 00:00:00", "2020-12-25  00:00:00", "-021-01-01"].each { |text| report { Time.new(text) } }
report { Time.utc(2000, 1, 1, 0, 0, 2**40) }
p %w[%4^p %^4p %_-z %10N %3_d].map { |format| Time.utc(2000, 1, 2, 3, 4, 5.25).strftime(format) }
