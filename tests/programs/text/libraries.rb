require "cgi/escape"
require "digest"
require "stringio"
require "strscan"
require "zlib"

io = StringIO.new
io.puts "one", [2, [3]]
io.printf("%03d", 4)
io.rewind
p io.gets(chomp: true), io.getc, io.read(3), io.ungetc("é"), io.readlines, io.eof?, io.read(1)
io.pos = 16
io << "!"
p io.string

scanner = StringScanner.new("x = -12 # größe")
p scanner.scan(/(?<name>\w+)\s*/), scanner[:name], scanner.skip("= "), scanner.scan_integer, scanner.check(/\d/)
p scanner.scan_until(/ö/), scanner.pre_match, scanner.charpos, scanner.getch, scanner.unscan, scanner.rest

p Digest::MD5.hexdigest("a"), Digest::SHA1.base64digest("a"), (Digest::SHA256.new << "a" << "b").to_s, Digest::SHA2.new(384).digest_length
p CGI.escapeHTML("<a href='x'>&</a>"), CGI.unescapeHTML("&lt;&#233;&#x41;&bogus;"), CGI.escape("a b&é*"), CGI.unescape("a+b%C3%A9%")

text = Array.new(5000) { |index| "line #{index * index}\n" }.join
p Zlib.crc32(text), Zlib.adler32(text), Zlib.crc32(Zlib.deflate(text)), Zlib.inflate(Zlib.deflate(text, 9)) == text
reader = Zlib::GzipReader.new(StringIO.new(Zlib.gzip(text)))
p reader.gets, reader.read(7), reader.each_line.count, reader.eof?

[-> { Zlib.inflate("nonsense") }, -> { Zlib.gunzip("nonsense here") }, -> { Zlib.inflate(Zlib.deflate(text)[0, 50]) }].each do |action|
  action.call
rescue Zlib::Error => e
  puts "#{e.class}: #{e.message}"
end
