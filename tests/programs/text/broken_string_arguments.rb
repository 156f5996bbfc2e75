# Strings with invalid bytes or in other encodings, as receivers and as arguments.
def print_result
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

def tag(text, encoding) = text.dup.force_encoding(encoding)

print_result { ["a\xE3\x81".chop, tag("a\x81\x30\x81", "GB18030").chop, "a\x82".end_with?("\x82")] }
print_result { "안녕".byteslice(0, 4).grapheme_clusters }
print_result { "a\xFF".gsub("\xFF", "") }
print_result { "aあ".sub("a", "é".encode("ISO-8859-1")) }
print_result { tag("\x95\x5C", "Shift_JIS").delete_prefix("\x95") }
print_result { "é".dup.insert(5, "\xFF".b) }
print_result { tag("a\x80", "US-ASCII").split }
print_result { tag("\xA4", "EUC-JP").upcase(:ascii) }
print_result { "aあ".encode("UTF-16LE").split(//).map(&:bytes) }
print_result { tag("\xFF", "UTF8-MAC").scrub.bytes }
print_result { (text = +"a\xFF").scrub { text << "b" and "?" } }
print_result { (text = +"a b").split { text << "c" } }
print_result { "08".upto("11").map { [it, it.encoding] } }
print_result { (text = "unique #{:text}".freeze).equal?(-text) }
print_result { '"\u0041".x'.undump }
print_result { +"" << 0x110000 }
print_result { format("%<a>{b}", a: 1) }
print_result { format("%*s", -2**31, "") }
print_result { format("%1$", 1) }
print_result { [1].pack("C".encode("UTF-16LE")) }
print_result { ["a".unpack1("M").encoding, "\"\n".unpack("u")] }
print_result { "a".match(/a/).inspect.encoding }
