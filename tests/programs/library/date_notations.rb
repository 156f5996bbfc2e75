# Each notation of the date parsers gives CRuby's fields, in CRuby's order.
require "date"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

[
  "3rd February BC 44 22h 45m 59s JST", "Feb 3rd, 2001 10:20 p.m. Cen. Australia Daylight Time", "'01-Feb-3", "Feb-3-2001",
  "2001年2月3日", "02/03/2001 4pm MET DST", "2001.2.3 04:05:06 GMT+9.51234", "H13.02.03", "2001-W05-6", "-W-6", "--02-03",
  "--0203", "2001-034", "x-034", "'99", "september", "21st 10:00", "3 10:00", "19990523235500.123[-9:JST]", "235500,5Z",
  "990523 2355 -0900", "1999143", "10:00 +2430", "10:00 +09:99", "Tuesday", "b.c. 3 Feb 5", "no date"
].each { |text| report { Date._parse(text) } }

{
  iso8601: ["2001-02-03T04:05:06,5+09", "---03T04:05", "01034T0405Z", "2001W056", "-W-6", "2001--03", "04:05Z", "040506-0900"],
  rfc3339: ["2001-02-03 04:05:06.25z", "2001-02-03T04:05:06"],
  xmlschema: ["2001-02-09:00", "--02-03Z", "04:05:06.5", "12345"],
  rfc2822: ["Sat, 3 Feb 49 04:05 EST", "3 Feb 2001 04:05:06 JST"],
  httpdate: ["Saturday, 03-Feb-01 04:05:06 GMT", "Sat Feb  3 04:05:06 2001"],
  jisx0301: ["R01.05.01T04:05:06.+09:00", "13.02.03", "2001-02-03"]
}.each { |notation, texts| texts.each { |text| report { Date.public_send(:"_#{notation}", text) } } }

[
  ["2024-03-05 rest", "%F"], ["20 1 4", "%C %y %u"], ["2024 09 1", "%Y %U %w"], ["2024 53", "%Y %W"], ["-1500", "%Q"],
  ["86399 E. Africa Standard Time", "%s %Z"], ["2024-03-05 12 a.m.", "%F %I %p"], ["2024-03-05 23:59:60", "%F %T"], ["2024", "%Y%n"]
].each do |text, format|
  report { Date._strptime(text, format) }
  report { DateTime.strptime(text, format) }
end

report { Date.parse("2001-02-03".rjust(129)) }
report { Date.parse("2001-02-03".rjust(129), limit: nil) }
report { Date.parse("2001-99999999999-03") }
"unrelated" =~ /related/
Date.parse("3 Feb 2001")
p $~[0]
