# A library's own matching leaves the caller's `$~` alone.
require "cgi/escape"
require "date"
require "stringio"
require "zlib"

"mine" =~ /m(.)/
p Date.parse("3rd Feb '01").to_s, $1
p DateTime.parse("20010203T040506.5[9:JST]").to_s, $1
p Date.iso8601("2001-W05-6").to_s, Date._httpdate("Saturday, 03-Feb-01 04:05:06 GMT").sort, $1
p CGI.escapeElement("<a><b>", "a"), $1
p Zlib::GzipReader.new(StringIO.new(Zlib.gzip("a\n\n\n\nb"))).gets(""), $1
