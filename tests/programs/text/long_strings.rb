text = "the quick,  Brown café ǅ ΣΑΣ <ß>\r\n" * 20
def digest(value) = value.inspect.sum(32)

p [text.swapcase, text.capitalize, "é#{text}".capitalize, text.downcase(:fold), text.upcase].map { digest(it) }
p [text.squeeze, text.delete("a-fé"), text.count("^a-m"), text.b.tr("^a-z", "_"), text.tr_s("a-y", "b")].map { digest(it) }
p [Regexp.escape(text), Regexp.escape((0..127).map(&:chr).join), *%w[H* h5 B* b11].map { text.unpack1(it) }].map { digest(it) }
p [text.encode(xml: :attr), text.encode("ISO-8859-1", undef: :replace, universal_newline: true)].map { digest(it) }
p ["qu", "the", "\nthe", "zq", "  B", text, "#{text}x"].map { text.rindex(it) }, ("a" * 500).rindex("ab"), "ab#{"a" * 500}".rindex("ab")
p text.casecmp(text.upcase(:ascii)), text.casecmp("#{text.chop}z"), text.casecmp?(text.upcase)

# A part of a valid String is valid only if it is cut between characters, and may be plain ASCII.
padded = "é#{"a" * 600}é"
padded.valid_encoding?
p [0..600, 1..600, 2..601, 2..602, 2..603].map { padded.byteslice(it) }.map { [it.valid_encoding?, it.ascii_only?, it.size] }

p [1.5e10, 999.9999, 1000.0, 0.00099999, 9.5, 0.125, 1e22, 0.0].map { format("%e %.2e %.0e %g", it, it, it, it) }
