def show(pattern, subject) = puts("#{pattern.inspect} #{pattern.match(subject).inspect}")

show(/(?<year>\d{4})-(?<month>\d\d)(x)?/, "on 2024-01-15")
show(/\b\w+\b/, "é café au")
show(/[[:alpha:]&&[^a-f]]+/, "abcéxyz")
show(/(?<=\$)\d+(?!\.)/, "$1.5 $22")
show(/(a|ab)(c|bcd)(d*)/, "abcd")
show(/<.+?>/m, "<a\n>b>")
show(/(?>a+)ab|a++c/, "aaab aac")
show(/(\w)\1/i, "abBa")
show(/(a*)*b/, "aab")
show(/(?:^|-)*x/, "--x")
show(/(?<=([^a]))+b/, "xb")
show(/^$/, "a\n")
show(/a b # comment
      [ ]c/x, "ab c")
show(/(?<p>\((?:[^()]|\g<p>)*\))/, "f(a(b)c)")
show(/straße/i, "STRASSE")
show(/\p{Lu}\p{^Lu}/, "éÉé")
show(/a\Kb/, "ab")
p Regexp.new("あ+".encode("EUC-JP")).match("aああ".encode("EUC-JP")).byteoffset(0)

# These take for ever if every way of splitting the subject is tried.
p(/^(a*)*$/.match?("#{"a" * 200}!"), /^(\w+\s?)+$/.match?("#{"word " * 60}!"))

"key = välue; rest" =~ /(\w+) = (\S+);/
p $~.offset(2), $~.byteoffset(2), $`, $', $+, $~.values_at(1, -1), Regexp.last_match(1)
p "a-b-c".gsub(/(\w)-/, '<\1\\\\\0>'), "abc".gsub("", "."), "abc".gsub(/[ab]/, "a" => 1), "ab".gsub(/./) { $&.upcase * 2 }
p "a1b22".scan(/([a-z])(\d+)/), "blablabla".rindex(/.{3}/, 5), "aXb".index(/\GX/, 1), "abc".start_with?(/b/)
p(/a/i.to_s, /#{/b/mx}|c/, Regexp.union("a.b", /c/i), Regexp.escape("1 + 1\n"), Regexp.new("/"), /é/.encoding, /a/.encoding)

["(", "b[", "\\xff", "(?<=a+)b\\u{110000}"].each do |source|
  Regexp.new(source)
rescue RegexpError => e
  puts e.message
end
p "foo".scan(/(?~foo)/), "/* a * b */ c */"[%r{/\*(?~\*/)\*/}]
