# The standard library's BigDecimal.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

require "bigdecimal"
require "bigdecimal/util"

numbers = %w[0 -0 1 -2.5 0.001 12345678901234567890.123 7e-20 Infinity NaN].map { BigDecimal(it) }
%i[+ - * / % remainder div <=>].each do |operator|
  numbers.each do |left|
    results = numbers.map do |right|
      left.public_send(operator, right)
    rescue StandardError => error
      error.class
    end
    puts "#{left} #{operator} #{results}"
  end
end
p %i[up down half_up half_down half_even ceiling floor].map { |mode| %w[2.5 -2.5 2.51].map { it.to_d.round(0, mode).to_i } }
p BigDecimal("1234567.891").then { [it.to_s("3F"), it.round(2), it.floor, it.frac, it.to_r, it.to_f, it.precision, it.split, it._dump] }
p BigDecimal(2).sqrt(30), BigDecimal("1.1")**20, BigDecimal(3)**-2, BigDecimal(2)**0.5, BigMath.log(1000, 25), BigMath.exp(-12.5, 25)
p 0.1.to_d, (0.1 + 0.2).to_d, (1r / 3).to_d(5), "1.5x".to_d, 1 + BigDecimal("0.5"), BigDecimal(1) + 1r / 3, BigDecimal(2).div(3, 4)
show { BigDecimal("1e") }
show { BigDecimal(nil) }
