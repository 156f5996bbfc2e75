[2430, 2431, 2432, 2433, 4096, 4863, 4864, 9727, 20_000].each do |digits|
  power = 10**digits
  p [power.to_s == "1#{"0" * digits}", (power - 1).to_s == "9" * digits, (-power - 1).to_s == "-1#{"0" * (digits - 1)}1"]
  number = 7**digits - 2**digits
  p [number.to_s.sum, number.to_s.to_i == number, (number * -power).to_s == "-#{number}#{"0" * digits}", number * number % 1_000_003]
end

# Divisors of all ones or with a lone top bit, and remainders at either end, are where an estimated quotient is off.
[7100, 7168, 7169, 11_000, 40_000].product([3500, 3584, 3585, 7168, 30_000, 100_000]) do |divisor_bits, quotient_bits|
  shapes = ->(bits) { [2**bits - 1, 2**bits, 2**bits + 2**(bits / 3) - 1, 3**(bits * 0.631).to_i] }
  wrong = shapes.(divisor_bits).product(shapes.(quotient_bits)).count do |divisor, quotient|
    [0, 1, divisor / 2, divisor - 1].any? do |rest|
      number = divisor * quotient + rest
      [number.divmod(divisor), number / divisor, -number / -divisor, (-number).remainder(divisor), number % -divisor] !=
        [[quotient, rest], quotient, quotient, -rest, rest == 0 ? 0 : rest - divisor]
    end
  end
  print wrong
end
puts
p [2, 3, 2**31 - 1, 2**31, 2**32 - 1, -1_000_003].map { |modulus| [0, 1, 2, 65_537].map { (modulus - 2).pow(it, modulus) } }

# Each length takes another way to multiply. Every digit of the repeated number is as large as a transform ever sees.
[100, 160, 700, 4095, 4096, 9000, 33_000].each do |words|
  repeated = 0x8000 * (2**(64 * words) - 1) / 0xffff
  mixed = (-7)**(words * 22 + 1)
  results = [repeated * repeated, repeated * mixed, mixed * 11**4000, repeated**3 / mixed, 12**(words * 35)]
  p results.map { it % 1_000_000_007 } << mixed.to_s.sum
end
