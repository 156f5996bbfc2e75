# The last bit of a quotient of large Integers is CRuby's, which is not always the nearest Float.
random = Random.new(5)
[[60, 60], [62, 20], [90, 64], [140, 70], [200, 190], [1100, 40], [1100, 1000]].each do |dividend_bits, divisor_bits|
  checksum = Array.new(1500) do
    dividend = random.rand(2**dividend_bits) - 2**(dividend_bits - 1)
    divisor = random.rand(2**divisor_bits) + 1
    [dividend.fdiv(divisor), Rational(dividend, divisor).to_f, dividend.fdiv(divisor / 3.0)].pack("G*").sum(32)
  end.sum
  puts "#{dividend_bits}/#{divisor_bits}: #{checksum}"
end

p (2**100)[-2**62, 5], (-2**200).remainder(Float::INFINITY), Float("0x.8"), Rational("1e-99999999999999999999")
p 1r.coerce(Complex(0.5, 0))
$VERBOSE = true
def Warning.warn(message) = print(message[/warning.*/m])
p (2**1024).to_f, 2**1024 * 0.5

# `Float()` and Math round the two parts of a Rational first.
fraction = Rational(38, 17_167_380_044_224_611)
p fraction.to_f, Float(fraction), Math.sin(fraction)
p [2_564_527_743_593_118, -36.867, 0].sum(-36.827), [-86r / 11, 9, -1_959_238_459_358_581].sum(-1100.875), [1, 2].sum(0.5)
p 0.5 / Complex(0.0, -3), 2**70 * Complex(1r / 2, 3)
