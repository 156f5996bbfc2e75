# In a zone with leap seconds, the seconds since the epoch include them, whatever the offset of the Time.
path = "#{ENV.fetch("TMPDIR", "/tmp")}/leap_zone_#{Process.pid}"
leap_records = [78_796_800, 1, 94_694_401, 2]
File.binwrite(path, ["TZif", 0, 0, 2, 0, 1, 4, 3600, 0, 0, "TST", *leap_records].pack("a20N6NCCa4N4"))
ENV["TZ"] = path

(94_694_400..94_694_402).each { |seconds| p [Time.at(seconds), Time.at(seconds).utc, Time.at(seconds).sec] }
p Time.utc(1972, 6, 30, 23, 59, 60).to_i, Time.utc(1972, 7, 1).to_i, Time.local(1973, 1, 1, 0, 59, 60).to_i
p Time.utc(1980, 1, 1, 0, 0, 60), Time.utc(1973) - Time.utc(1972, 12, 31, 23, 59, 59)
p Marshal.load(Marshal.dump(Time.utc(1972, 12, 31, 23, 59, 60)))

ENV["TZ"] = "UTC"
p Time.utc(1972, 12, 31, 23, 59, 60)
File.delete(path)
