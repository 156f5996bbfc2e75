# Every operator on Integers around the limits of the immediates, and with Floats and Rationals.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

numbers = [0, 1, -1, 7, -7, 2**62 - 1, -2**62, 2**62, 2**64 + 3, -(10**25), 2.5, -0.0, 7r / 3]
%i[+ - * / % div divmod remainder fdiv quo <=> == < ceildiv].each do |operator|
  numbers.each do |left|
    next unless left.respond_to?(operator)

    results = numbers.map do |right|
      left.public_send(operator, right)
    rescue StandardError => error
      error.class
    end
    puts "#{left} #{operator} #{results}"
  end
end
integers = numbers.grep(Integer)
%i[& | ^ gcd lcm allbits?].each { |operator| p integers.product(integers).map { |a, b| a.public_send(operator, b) } }
integers.each do |number|
  p [number << 3, number >> 3, number << 70, number >> 70, ~number, number[1], number[64], number[2, 5], number[1..3]]
  p [number.bit_length, number.size, number.to_s(36), number.round(-1), number.floor(-2), number.ceil(-30), number**3]
  p [number.pow(5, 97), number.pow(3, -5), number.to_f, number.abs.digits(1000), Integer.sqrt(number.abs)]
end
p [25, 35, -25].product(%i[up even down]).map { |number, half| number.round(-1, half:) }
p [2**-2, 4**0.5, (-8)**(1.0 / 3), 8**(1r / 3), 0**0, (-1)**(10**30 + 1), 10**400 > Float::MAX, 2**53 + 1 == 2.0**53]
show { 0**-1 }
show { 2**(2**64) }
show { 1 + nil }
show { 1 < "2" }
show { 1 & 1.5 }
show { 10.to_s(37) }
show { -1.digits }
