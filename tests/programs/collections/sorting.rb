# Sorting and selecting leave ties where CRuby does, whatever the comparison says.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

random = Random.new(3)
[5, 16, 17, 60, 300].each do |size|
  pairs = Array.new(size) { |index| [random.rand(6), index] }
  digest = ->(sorted) { sorted.each_with_index.sum { |(_, index), position| index * position * position } }
  p [pairs.sort_by(&:first), pairs.sort_by { it[0] * 0.5 }, pairs.sort_by { it[0].to_s }, pairs.sort_by { [it[0]] }].map(&digest)
  p [pairs.sort { |a, b| a[0] <=> b[0] }, pairs.min_by(4, &:first), pairs.max_by(4, &:first)].map(&digest)
  p [pairs.max(3) { |a, b| a[0] <=> b[0] }, pairs.minmax_by(&:first), pairs.each.minmax { |a, b| a[0] <=> b[0] }]
end
p (1..50).to_a.sort { random.rand(3) - 1 }.sum
p [3, 1.5, 2r, -1].sort, %w[b ab a é B].sort, [0.0, -0.0, -1.0].sort, [[2, "a"], [1, "b"], [1, "a"]].max
p [0.1] * 10 == Array.new(10, 0.1), ([0.1] * 10).sum, [1, 2r, 0.5].sum, (1..4).sum { it * 0.1 }, [2**62 - 1, 1].sum
show { [1, "a"].sort }
show { [1, nil].itself.max }
show { [3, "a"].each.min }
show { [1.0, Float::NAN].sort }
