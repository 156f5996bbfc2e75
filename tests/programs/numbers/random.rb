# A seed gives the same sequence as in CRuby.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

[0, 42, -7, 2**32, 2**32 + 5, 2**33, 3**100].each do |seed|
  random = Random.new(seed)
  p [random.rand, random.rand(10), random.rand(2**40), random.rand(10**30), random.rand(2.5), random.rand(3..9)]
  p [random.rand(1.0..2.0), random.rand(1.0...2.0), random.bytes(5), random.rand(1), random.seed]
  p (1..9).to_a.shuffle(random:), [1, 2, 3, 7, 12].map { |count| (1..40).to_a.sample(count, random:) }
end
srand(9)
p [rand, rand(100), rand(1..6), rand(-5), [1, 2, 3].sample, Random.rand(5), Random.random_number(0), Array.new(700) { rand(9) }.sum]
show { Random.new(1).rand(0) }
show { Random.new(1).rand(2..1) }
show { rand(1..) }
