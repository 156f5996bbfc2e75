# Line limits, stateful converters and newline modes on streams.
def create_reader(bytes, *encodings, **options)
  reader, writer = IO.pipe
  writer.write(bytes.b)
  writer.close
  reader.binmode unless options.any?
  reader.set_encoding(*encodings, **options)
end

def capture_written(*encodings, **options)
  reader, writer = IO.pipe
  yield writer.set_encoding(*encodings, **options)
  writer.close
  reader.binmode.read
end

%w[UTF-8 UTF-16BE UTF-32BE GB18030].each do |encoding|
  bytes = "a表é😀\nz".encode(encoding)
  p encoding, (1..5).map { |limit| create_reader(bytes, encoding).each_line(limit).map(&:bytesize) }
end
p create_reader("表示ソ".encode("Shift_JIS"), "Shift_JIS").each_line(1).map(&:bytesize)
p create_reader("表\\示".encode("Shift_JIS"), "Shift_JIS").each_line("\\").map(&:bytesize)
p create_reader("\xE3\x81" * 20, "UTF-8").gets(1).bytesize

stateful = create_reader("あい\nう".encode("ISO-2022-JP"), "ISO-2022-JP", "UTF-8")
p [stateful.getc, stateful.gets, stateful.read]
mixed = create_reader("é\n".encode("UTF-16LE") + "raw".b.force_encoding("UTF-16LE"), "UTF-16LE", "UTF-8")
p [mixed.gets, mixed.read(3)]
p create_reader("a\r\n\r\n\r\nb\rc", "UTF-8", universal_newline: true).readlines("")

p(capture_written("ISO-2022-JP") { it << "あ" << "い" })
p(capture_written("US-ASCII", xml: :attr) { it << "<é" << "\">" })
p(capture_written("UTF-8", newline: :crlf) { it.puts "a", "b" })
