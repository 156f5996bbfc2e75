# Indexes out of range, and Arrays that contain themselves or change under a block.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

array = [1, 2, 3, 4, 5]
p [array[5, 1], array[6, 1], array[-6..], array[3..1], array[..-2], array[(0..).step(2)], array[(-1..0) % -2], array.values_at(3..6, -9)]
show { array[(-9..).step(2)] }
show { array.dup.tap { it[-6] = 0 } }
show { array.dup.tap { it[7..8] = it } }
show { array.dup.insert(-2, :a, :b).fill(6, 3) { it * it } }
show { array.dup.then { [it.slice!(1..2), it.shift(2), it.pop(5), it] } }
show { array.fetch(9) }
show { Array.new(-1) }
show { array.first(2**64) }
show { array.frozen? || array.dup.freeze.push(1) }
cyclic = [1]
cyclic << cyclic
p cyclic, cyclic == [1, cyclic], cyclic.hash == [1, cyclic].hash, cyclic <=> [1, cyclic], cyclic.flatten(1)
show { cyclic.flatten }
show { cyclic.join }
shrinking = (1..9).to_a
p shrinking.map { shrinking.pop }, shrinking
partial = (1..6).to_a
show { partial.reject! { it == 4 ? raise("stop") : it.odd? } }
p partial, array.combination(2).size, array.first(3).permutation.to_a, [1, 2].repeated_combination(3).to_a, array.combination(4).to_a
p [1, 2].product([3], [4, 5]), array.zip(1.., [0]), [[1, 2], [3, 4]].transpose, array - [2.0, 3], array & [5, 1], [1, 1.0] | [1]
p array.bsearch { it >= 3 }, array.rotate(-1), [1, [2, [nil]], :a].join("-"), array.collect, array.each_slice(2).size
