# Printing, rounding and stepping through Floats.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

p [1e15, 1e16, 123_456_789_012_345_680.0, 1e-4, 1e-5, 5e-324, Float::MAX, -0.0, 0.1 + 0.2, 1.0e15 + 0.5, 100.0]
random = Random.new(5)
samples = [2.5, 0.285, 1.005, 2.675, 291.39999999999998, -0.5, 5.015, 1e-20, 12_345.678e10, -1e-7]
samples += Array.new(25) { random.rand(-2000..2000) / 10.0**random.rand(5) }
samples.each do |number|
  p [-2, 0, 1, 2, 3, 15].flat_map { |digits| %i[round floor ceil truncate].map { |way| number.send(way, digits) } }
  p [0, 1, 2].product(%i[even down]).map { |digits, half| number.round(digits, half:) } << number.rationalize << number.to_r
end
p 1.0.step(2.0, 0.1).to_a, (1.0...2.0).step(0.25).to_a, 1.step(10, 3).to_a, 10.step(by: -2.5, to: 0).to_a
p 1.step(by: 2), (1..10) % 3, 1.0.step(2.0, 0.1).size, (1..).step(5).first(3), (1...10).step(3).last(2)
p 3.14.rationalize(0.01), 7.5.divmod(-2), -7.5 % 2, 1.0 / 0 <=> 10**400
p [Math.sqrt(10**40), Math.log(10**400), Math.log(8, 2), Math.cbrt(27), Math.gamma(6), Math.lgamma(-0.5), Math.hypot(3, 4)]
show { 1.0 % 0 }
show { Float::NAN.round }
show { Math.sqrt(-1) }
show { Math.sqrt("4") }
show { 1.5.round(half: :odd) }
