require "stringio"
require "strscan"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

wide = StringIO.new(+"", "w:utf-16le")
wide << "ab"
p wide.string.encoding
text = +"é"
io = StringIO.new(text)
text.force_encoding(Encoding::BINARY)
p io.external_encoding, StringIO.new.reopen(StringIO.new("a\nb\n").tap(&:gets)).gets, StringIO.new("\n\nab").gets("", 3)
report { StringIO.new("a".b).gets("é") }
report { StringIO.new.tap { it.pos = StringIO::MAX_LENGTH }.write("ab") }
begin
  StringIO.new.freeze.write("a")
rescue FrozenError => error
  p error.class
end

scanner = StringScanner.new("é日b")
scanner.scan(/(?<letter>.)/)
p scanner.named_captures, scanner.reset.named_captures
# Inside a character, each remaining byte is one character.
[/./, /[^\x00-\x7f]+/, /.*./, /\w/, //].each do |pattern|
  scanner.pos = 3
  p scanner.scan(pattern)
end
