# Hash, Set, Struct and Data.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

hash = { a: 1, "b c": 2, "d" => [3], 4 => nil, :+ => 5, ok?: 6, "x=": 7 }
p hash, hash.compact.size, hash.select { |_, value| value }.keys, hash.merge({ a: 5 }) { |_, old, new| old + new }[:a]
p hash.transform_keys({ a: :z }, &:to_s).keys, hash.dup.transform_keys!(&:to_s).keys, hash.min_by { |key, _| key.to_s }
p hash.map(&->(key, _) { key }), hash.dig("d", 0), hash.slice(:a).invert, hash.to_h { |key, value| [value, key] }.size
show { hash.each { hash[:new] = 1 } }
show { hash.fetch("missing") }
show { hash.each(&->(_key, _value) {}) }
counts = Hash.new { |own, key| own[key] = key.sum }
p counts[[1, 2]], counts[[1, 2]], counts, { 1 => 2 }.hash == { 1 => 2 }.hash, { 1.0 => 1 }[1], { 0.0 => 1 }[-0.0]
set = Set[3, 1, 2]
p set, set & [2, 3], set | (4..5), set ^ [1, 9], set <=> Set[1], Set[set, Set[7]].flatten, set.classify(&:odd?), { set => 1 }[Set[1, 2, 3]]
p Set[1, 2, 4, 5].divide { |a, b| (a - b).abs == 1 }, set.dup.map! { it / 2 }, set.disjoint?([9])
Point = Struct.new(:x, :y) { def norm = x + y }
point = Point.new(1, 2)
point[:x] += 1
p point, point.norm, Point.new(y: 1), point.to_h, point == Point[2, 2], point.each_pair.to_a, Struct.new(:a, keyword_init: true).new(a: 1)
show { Point.new(1, 2, 3) }
show { point[2] }
show { point.freeze.x = 1 }
Size = Data.define(:width, :height) { def initialize(width:, height: 1) = super }
p Size.new(2), Size.new(2, 3).with(width: 0), Size[1].frozen?, Size.members, (Size.new(4, 5) in { height: 5 })
show { Size.new(1, 2, 3) }
show { Data.define(:a, :b).new(1) }
show { Data.define(:a).new(a: 1, b: 2) }
