# Times in UTC, at fixed offsets, and across the changes of a zone's rules.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

ENV["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
p Time.local(2024, 3, 10, 2, 30), Time.local(2024, 11, 3, 1, 30), Time.local(2024, 11, 3, 1, 30) - 3600, Time.local(12_024, 7).zone
time = Time.new(2021, 1, 3, 4, 5, 6.25r, "-03:30")
p time, time.getutc, time + 0.1, time.round, time - Time.utc(2021), time.to_a, time.xmlschema(3), Time.at(-1.5, in: "Z"), Time.utc(-5, 2, 30)
puts time.strftime("%a %^b %-d %e %j %G-%V %U %W %y %C %I%P %l %L %12N %s %z %:z %::z %_10z %010A %#p %% %Q %c %v %10D")
p Time.new("2024-12-25 01:02:03.5 +09:00"), Time.utc(2000, "feb", 29, 24), Time.at(1, 500, :millisecond).utc.subsec
show { Time.utc(2000, 13) }
show { Time.new(2000, 1, 1, 0, 0, 0, "+25:00") }
show { Time.new("2024-12-25") }
show { time + time }
