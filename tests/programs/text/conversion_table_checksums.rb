# A sample of every direct conversion, reduced to a checksum.
def compute_checksum(text) = text.b.unpack("N*").reduce(text.bytesize) { |sum, word| (sum * 31 + word) % 1_000_000_007 }

UNICODE_SAMPLE = [*0..0x17f, *(0x180..0xd7ff).step(67), *(0xe000..0x10ffff).step(523)].pack("U*")
BYTE_SAMPLE = [*(0..0xff).map { [it, 10].pack("C*") }, *(0x8140..0xfefe).step(53).map { [it, 10].pack("nC") }].join
HUBS = %w[UTF-8 UTF8-DoCoMo UTF8-KDDI UTF8-SoftBank EUC-JP ISO-8859-1 CP51932].map { Encoding.find(it) }

def direct?(source, destination)
  Encoding::Converter.search_convpath(source, destination).size == 1
rescue Encoding::ConverterNotFoundError
  false
end

def convert_sample(source, destination)
  sample = source.name.match?(/\AUTF-?8/) ? UNICODE_SAMPLE : BYTE_SAMPLE
  compute_checksum(sample.encode(destination, source, invalid: :replace, undef: :replace))
end

HUBS.product(Encoding.list.sort_by(&:name)) do |hub, other|
  puts "#{hub} #{other} #{convert_sample(hub, other)} #{convert_sample(other, hub)}" if direct?(hub, other)
end

p "\u{10000}\u{10FFFF}\u20AC\u0080".encode("GB18030").b
p "\x90\x30\x81\x30\xE3\x32\x9A\x35".encode("UTF-8", "GB18030").dump
p "か\u309A".encode("EUC-JIS-2004", undef: :replace).b, "\x8F\xA1\xA1".encode("UTF-8", "EUC-JIS-2004", undef: :replace).dump
p "ｶﾞﾊﾟﾊｱa".encode("CP50220").b, "ｶﾞ漢a".encode("CP50221").b, "\e(I6^\e$B4A\e(B".encode("UTF-8", "CP50221").dump
p "Hello".encode("IBM037").b, "☀".encode("SJIS-KDDI").b, "\uE63E".encode("UTF8-SoftBank", "UTF8-DoCoMo").b
p "한ệ\u212B".encode("UTF8-MAC").b, "e\u0323\u0302\u1112\u1161".encode("UTF-8", "UTF8-MAC").dump
p "😀".encode("CESU-8").b, "\xED\xA0\xBD\xED\xB8\x80".encode("UTF-16", "CESU-8").b
