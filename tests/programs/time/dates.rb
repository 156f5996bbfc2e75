# The standard library's Date and DateTime.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

require "date"

date = Date.new(2024, 1, 31)
p date >> 1, date - Date.new(1582, 10, 4), Date.new(1582, 10, 4) + 1, Date.commercial(2020, 53, -1), Date.ordinal(2023, -1), date.cweek
p DateTime.new(2001, 2, 3, 4, 5, 6.5r, "+09:00").new_offset(0).iso8601(2), date.strftime("%A %-d %B %Q %+"), date.jisx0301, date.httpdate
p date.step(date + 20, 7).map(&:to_s), Date.valid_date?(1900, 2, 29), Date.strptime("2001 04 6", "%Y %U %w"), Date.new(2001, -1, -1)
["Sat Aug 28 21:45:09 JST 1999", "H11.05.23", "1999-05-23T21:34:56.5+09:00", "19990523T235500Z", "23.5.1999", "3rd Feb '01",
 "10:20 pm EST", "2001-W05-6", "2001-034", "Feb 3, 2001", "22", "23-May-1999", "990523", "12:00 GMT+9", "May 2001", "2001/2/3",
 "BC 1999-02-03", "Mon, 5 Jun 2023 10:00:00 -0700", "20230605101112"].each { |text| p Date._parse(text).sort }
p DateTime.iso8601("2001-W05-6T04:05:06+07:00"), Date.rfc2822("Sat, 3 Feb 2001 00:00:00 +0000"), DateTime.strptime("-1", "%s")
show { Date.new(2023, 2, 29) }
show { Date.parse("nothing") }
show { date + "1" }
