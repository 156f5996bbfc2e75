# Character classes and letter cases in encodings that are not Unicode.
%w[ISO-8859-1 ISO-8859-7 ISO-8859-9 Windows-1251 Windows-1254 KOI8-R IBM437 Shift_JIS].each do |name|
  characters = (0x80..0xff).map { it.chr.force_encoding(name) }.select(&:valid_encoding?)
  text = characters.join + "Ii"
  puts name
  p %w[alpha upper print punct word].map { |posix_name| characters.grep(Regexp.new("[[:#{posix_name}:]]")).size }
  p [text.upcase, text.downcase, text.swapcase, text.capitalize, text.upcase(:turkic), text.downcase(:fold)].map { [it.bytesize, it.sum] }
  p characters.count { text.scan(Regexp.new(it, "i")).size > 1 } if name in "ISO-8859-1" | "KOI8-R" | "IBM437"
end

p "ssss".match?(Regexp.new("\\A(\xDF)\\1\\z".dup.force_encoding("ISO-8859-1"), "i"))
%w[EUC-JP Windows-31J].each do |name|
  text = "あアＡａ漢αЯ".encode(name)
  p %w[Hiragana Katakana Han Latin Greek Cyrillic Alpha Word].map { text.scan(Regexp.new("\\p{#{it}}".encode(name))).size }
  p text.scan(Regexp.new("[ａЯ]".encode(name), "i")).size
end
p "\xCF\xD1\xD3".dup.force_encoding("SJIS").tr("\xCF-\xD3".dup.force_encoding("SJIS"), "ミ-モ".encode("SJIS")).b
p "\e$B$\"\n".dup.force_encoding("ISO-2022-JP")
p ["é".encode("Big5-HKSCS"), "\x88m".dup.force_encoding("Big5-HKSCS"), "\x85\x30\x81\x30".dup.force_encoding("GB18030")].map(&:valid_encoding?)
p "\xFC\xFC".dup.force_encoding("Shift_JIS").succ.b
[[0x80, "US-ASCII"], [0x10000, "GBK"], [0x8100, "GBK"]].each do |code, name|
  code.chr(name)
rescue RangeError => error
  puts error.message
end
