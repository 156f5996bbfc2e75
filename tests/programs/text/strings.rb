def attempt
  p yield
rescue StandardError => e
  puts "#{e.class}: #{e.message}"
end

word = "größe €5 naïve"
p word.size, word[2], word[-5, 3], word[3..-4], word[20], word[14], word[14, 1], word.index("€"), word.rindex("e")
p word.upcase, word.capitalize, word.swapcase, word.reverse, word.center(20, "·-"), word.byteslice(0, 3)
p ("é" * 100 + "x")[100], "straße".casecmp?("STRASSE"), "İI".downcase(:turkic), "ǆ".capitalize
p " a  b\tc ".split, "a,b,,c,,".split(","), "a,b,,c,,".split(",", -1), "a1b22c".split(/(\d)/, 3), "abc".split("")
p "one\r\ntwo\n\n\nthree".lines(chomp: true), "one\n\n\ntwo".lines(""), "abc\r\n".chomp, "\0 a \0".strip
p "hello".tr("a-y", "b-z"), "hello".tr("^l", "*"), "aabbcc".tr_s("ab", "x"), "hello".delete("l-o", "^o"), "aaéé".squeeze
p %w[az Zz a9 1.9 -9 zz99 a-9 *].map(&:succ), "a8".upto("b1").to_a, "08".upto("11").to_a
p "a\e\#{b}\u0001\xff".inspect, "é\n\u{1f600}".dump, "é\n".dump.undump, :"a b", :a=, :[]=, :"9a", :é
p "a\xe3\x81b\xff".scrub, "a\xffb".scrub { |bad| bad.unpack1("H*") }, "e\u0301🇩🇪".grapheme_clusters.size
p "e\u0301".unicode_normalize.bytes, "abc".partition("b"), "abc".rpartition(/x/), "abc".sum

text = +"hello"
text[1..2] = "ÉÉÉ"
text.insert(-2, "_") << 0x263a << text
p text, text.slice!(/É+/), text.prepend(">"), text.bytesplice(0, 1, "<<")

literal = "shared"
p (+literal).equal?(literal)
literal << "!"
p (+literal).equal?(literal)

attempt { "é" + "\xff".b }
attempt { "abc".dup.insert(5, "x") }
attempt { "a" * -1 }
attempt { "abc".tr("z-a", "x") }
attempt { "é".byteindex("", 1) }
attempt { "\xff".upcase }
p "a\\b".delete("\\b"), "a\\".count("a\\")
