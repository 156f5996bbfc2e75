# Streaming conversions: where they stop, what they have consumed by then, and what they report.
def trace_conversion(source_name, destination_name, chunks, capacity: nil, **options)
  converter = Encoding::Converter.new(source_name, destination_name, **options)
  output = "".b
  chunks.each_with_index do |chunk, index|
    input = chunk.b
    loop do
      status = converter.primitive_convert(input, output, nil, capacity, partial_input: index + 1 < chunks.size)
      puts "#{converter.primitive_errinfo.compact} #{input.dump} #{output.b.dump}"
      break if status in :finished | :source_buffer_empty
    end
  end
  puts
end

def print_result
  p yield
rescue EncodingError, ArgumentError, TypeError => error
  puts "#{error.class}: #{error.message}"
end

trace_conversion("EUC-JP", "ISO-8859-1", ["a\xA4", "\xA2b\xA4c\xA4"])
trace_conversion("UTF-16BE", "UTF-8", ["\xD8\x00\x00@\xDC", "\x00\xD8"])
trace_conversion("UTF-8", "ISO-2022-JP", ["あ😀い\n"], undef: :replace, crlf_newline: true)
trace_conversion("UTF-8", "UTF-16LE", ["a😀"], capacity: 3)
trace_conversion("UTF-8", "US-ASCII", ["<é\r", "\n'"], xml: :attr)
trace_conversion("", "", ["a\r", "\nb\r"], universal_newline: true)
trace_conversion("", "", ["abcde"], capacity: 2)

converter = Encoding::Converter.new("UTF-8", "UTF-16BE")
input = +"ab"
p converter.primitive_convert(input, +"", nil, nil, after_output: true), input
converter = Encoding::Converter.new("EUC-JP", "UTF-8")
p converter.primitive_convert(+"\xA4d", +""), converter.putback, converter.putback

print_result { Encoding::Converter.search_convpath("SJIS-KDDI", "ISO-2022-JP-KDDI", newline: :crlf) }
print_result { Encoding::Converter.new(["amp_escape", ["Shift_JIS", "EUC-JP"]]).convert("a&b") }
print_result { Encoding::Converter.new("UTF-8", "EUC-JP", xml: :text, newline: :cr) }
print_result { Encoding::Converter.new("UTF-8", "EUC-JP", cr_newline: true, crlf_newline: true) }
print_result { Encoding::Converter.new("UTF-8", "EUC-JP").send(:initialize, "UTF-8", "EUC-JP") }
print_result { %w[CP50220 IBM037 CESU-8 UTF-7].map { Encoding::Converter.asciicompat_encoding(it) } }
print_result { "é".encode("US-ASCII", replace: "x") }
print_result { "é".encode("US-ASCII", invalid: :replace, replace: "x") }
print_result { "あ".encode("Windows-1252") }
print_result { "\x81".encode("UTF-16LE", "Windows-1252") }
print_result { "a\n".encode("UTF-16LE").encode("UTF-16LE", crlf_newline: true).b }
print_result { Class.new(String).new("é").encode("UTF-16LE").instance_of?(String) }
print_result { Encoding::UTF_8.clone }
print_result { Encoding.find("UTF-8".dup.force_encoding("UTF-16BE")) }
