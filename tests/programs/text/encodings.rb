def attempt
  p yield
rescue EncodingError => e
  puts "#{e.class}: #{e.message}"
end

%w[UTF-16LE UTF-32BE UTF-16 Shift_JIS EUC-JP ISO-2022-JP Windows-1251 KOI8-R].each do |name|
  encoded = "aДя".encode(name)
  p [encoded.bytes, encoded.size, encoded.encode("UTF-8")]
end
p "é€".encode("ISO-8859-1", undef: :replace).bytes, "<é>".encode("US-ASCII", xml: :attr), "a\r\nb".encode(universal_newline: true)
p "é".encode("US-ASCII", fallback: { "é" => "e" }), "\x82".dup.force_encoding("IBM437").encode("UTF-8")
p "\x82\xa0a".dup.force_encoding("Shift_JIS").chars.map(&:ord), "\xa4".dup.force_encoding("EUC-JP").valid_encoding?
p Encoding.compatible?("a".b, "é"), Encoding.find("binary"), Encoding::Converter.search_convpath("ISO-8859-1", "EUC-JP")

attempt { "€".encode("ISO-8859-1") }
attempt { "あ".encode("Windows-1252") }
attempt { "\xe9".b.encode("UTF-8") }
attempt { "a\xe3\x81b".encode("UTF-16BE") }
attempt { "a\xe3".encode("UTF-16BE") }
attempt { "é".encode("no-such") }

converter = Encoding::Converter.new("UTF-8", "UTF-16BE")
p converter.convert("\xe3\x81").bytes, converter.convert("\x82").bytes, converter.finish.bytes
