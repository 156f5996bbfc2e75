# A Time keeps its fields, and the local zone its periods. Both must follow every change.
ENV["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
change = 1_710_054_000
p [1, -1, 0, 20_000_000, -20_000_000, 21_000_000].map { Time.at(change + it).then { |time| [time.hour, time.zone] } }

time = Time.at(change)
p [time.hour, time.utc.hour, time.localtime("+09:00").hour, (time + 3600).hour, (time - 0.5).round.sec]
ENV["TZ"] = "UTC"
p Time.at(change).hour, [Time.utc(40_000, 2, 29), Time.utc(-40_000)].map { [it.year, it.year, it.yday, it.tuesday?] }

p((time.strftime("%Y%-") rescue $!))
