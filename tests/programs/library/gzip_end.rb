require "stringio"
require "zlib"
reader = Zlib::GzipReader.new(StringIO.new(Zlib.gzip("text")))
p reader.read.encoding, reader.read.encoding

# A receiver that raises at each write has still been given the whole stream.
class Leaving
  def received = @received ||= String.new

  def write(data) = (received << data) && raise(IOError)
end
writer = Zlib::GzipWriter.new(leaving = Leaving.new)
p((writer.write("text") rescue $!.class), (writer.finish rescue $!.class), Zlib.gunzip(leaving.received))
