[0, 7, -255, 2**70, -(2**64)].each do |number|
  puts ["%d", "%+5d", "%-5d|", "%05d", "%.3d", "%x", "%#x", "% x", "%#o", "%#010b", "%.12X"].map { format(it, number) }.join(" ")
end
[0.0, 0.5, 2.5, -1234.5678, 1e-7, 1e21, 0.125, Float::INFINITY].each do |number|
  puts ["%f", "%.0f", "%.2f", "%010.3f", "%e", "%.0E", "%g", "%#g", "%.3G", "%a", "%.1a"].map { format(it, number) }.join(" ")
end
puts format("%<a>5.1f %{b} %%", a: 1r / 3, b: :x), format("%2$s %1$p", "a", nil), format("%*d|%-4s|%.2s|%c", -4, 1, "é", "été", 0x263a)

["%", "%y", "%d %d", "%1$s %s", "%{x}"].each do |template|
  format(template, { y: 1 }.freeze)
rescue ArgumentError, KeyError, TypeError => e
  puts e.message
end

packed = [1, -2, 3, 2**40, 1.5, "hi", "abc", 300, 0x20ac].pack("C s> N q< G A4 Z* w U")
p packed, packed.unpack("C s> N q< G A4 Z* w U"), "\x01".unpack("C3"), "abc".unpack1("C", offset: 2)
p ["a" * 50].pack("m"), ["ab"].pack("m0"), "YW\nJj!ZA==".unpack1("m"), ["é =\n"].pack("M"), ["abcd"].pack("u")
p ["10110", "a1f"].pack("B*h*"), "\xa5".unpack("b*"), "\xa5".unpack("H*")
