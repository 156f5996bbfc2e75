# Each of these takes minutes, or gigabytes, if its work grows with the square of its input.
%w[Shift_JIS EUC-JP].each do |name|
  letter, text = "亜".encode(name), ("亜" * 200_000).encode(name)
  straddling = letter.b.reverse.force_encoding(name)
  p text.succ.bytes.last(2), text.rstrip(letter).size, text.index(straddling), text.rindex(straddling)
  p text.gsub(letter, "a").size, text.split(letter, -1).size
end
mixed = "aa亜唖ソ\\表aソ".encode("Shift_JIS")
p mixed.index("\\"), mixed.rindex("\\"), mixed.rindex("\\", 4), mixed.rstrip("aソ表".encode("Shift_JIS")).size

nines = "9" * 200_000
p nines.tr_s(nines, "#{nines.chop}1"), ("é" * 200_000).tr(nines, "a").size, ("日" * 200_000).count(nines)
from = "一-鿿#{[*"ぁ".."ゖ"].join}丁-七万一"
text = "一丁丂七丄万丈あん鿿a" * 100
p text.tr(from, "#{[*"A".."z"].join.delete("\\\\^")}㐀-䶿가-힣")[-22..], text.count(from), text.delete("^#{from}").size

number = (1 << 500_000) - 3
p number.digits(2**64).then { [it.size, it.first, it.last] }, (1000**400).digits(1000).tally, number.digits(number + 1).size, number.digits(number)
p Array.new(30_000, number).sum.bit_length
p Array.new(100_000) { it }.permutation { break it.last(2) }, [1, 2, 3].permutation.to_a, Array.new(3000).permutation.size.bit_length
p Dir.glob("no such folder/" * 100_000)
