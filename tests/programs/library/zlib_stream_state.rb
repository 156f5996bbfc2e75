require "stringio"
require "zlib"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

original = Zlib::Deflate.new
prefix = original.deflate("shared ")
copy = original.dup
p [[original, "first"], [copy, "second"]].map { |deflater, text| Zlib.inflate(prefix + deflater.deflate(text, Zlib::FINISH)) }

deflater = Zlib::Deflate.new
deflater.set_dictionary("word")
inflater = Zlib::Inflate.new
report { inflater.inflate(deflater.deflate("wordword", Zlib::FINISH)) }
inflater.set_dictionary("word")
p inflater.inflate(""), inflater.sync_point?

buffer = String.new
Zlib::Inflate.new.inflate(Zlib.deflate("0" * 20_000), buffer:) { |chunk| p [chunk.equal?(buffer), chunk.size] }

compressed = Zlib.gzip("\n\nfirst\r\n\r\nline\n\n\nsecond\n")
reader = Zlib::GzipReader.new(StringIO.new(compressed))
p reader.gets(""), reader.pos, reader.level, reader.read, reader.close.class, reader.close

# The checksum is verified at the end of the data, not before the last bytes are returned.
reader = Zlib::GzipReader.new(StringIO.new(compressed[0...-8] + "\0" * 8))
p reader.read.size
report { reader.close }

[compressed[0, 5], compressed[0...-3], compressed[0...-8], compressed.sub("\b", "\a")].each { |data| report { Zlib.gunzip(data) } }
begin
  Zlib::GzipReader.new(StringIO.new("plain"))
rescue Zlib::GzipFile::Error => error
  p error
end
