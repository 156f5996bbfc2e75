require "bigdecimal"
require "bigdecimal/util"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

# Long runs of zeros and nines cross the boundaries of the stored groups of digits.
p (BigDecimal("1e99999") + 1).precision, (BigDecimal("1e-99999") - 1).round(2), (BigDecimal("1e9999") / 3).precision
p BigDecimal("9" * 54) + 1, BigDecimal("1e54") - 1, BigDecimal("9" * 40) * BigDecimal("9" * 37)
p BigDecimal("1e200").divmod(BigDecimal("7" * 25))

%i[up down half_even].each do |mode|
  BigDecimal.save_rounding_mode do
    BigDecimal.mode(BigDecimal::ROUND_MODE, mode)
    p [BigDecimal("1").add(BigDecimal("1e-500"), 5), BigDecimal("1").sub(BigDecimal("1e-500"), 5), BigDecimal("1").div(8, 2)]
  end
end

p BigDecimal("1e-5").round(2, :up), BigDecimal("1e-30").round(2, :up)
p BigDecimal("0.#{"12" * 20}") + 1/3r, BigDecimal("1").add(1/3r, 40), BigDecimal("42.123456789012345678")**-3
p BigDecimal(8.37, 16), BigDecimal("-0.5").to_digits, BigDecimal("-1.5").to_digits
BigDecimal.save_limit do
  BigDecimal.limit(50)
  p BigDecimal("1") / 3, BigDecimal("2").sqrt(0)
end
["1_000.0_1", "1_", "1_.5", "1e1_", "-_1"].each { |text| report { [text.to_d, BigDecimal(text)] } }
