def attempt
  p yield
rescue StandardError => error
  p error.class
end

attempt { 1.step(5, 2).with_index {} }
attempt { (1..5).step(2).each_with_index {} }
attempt { (1..9).%(4).with_index.to_a }
attempt { 1.step(by: 2, to: 5).with_object([]) { |number, list| list << number } }
attempt { [(-5..).step(0.5).first, 1.step(0).first, (1..).step(1i).take(2)] }
attempt { (..3).step(2).to_a }
attempt { (1..5).step(2).last(2**64) }
puts(([1, 2][(-9..) % 2] rescue $!.message))

attempt { [(..5).last(2), (...5).last(2), (1..2.5).count] }
probes = []
p (2..).bsearch { probes << it; it >= 11 }, (..40).bsearch { probes << it; 30 <=> it }, probes
Interval = Struct.new(:begin, :end) { def exclude_end? = true }
attempt { %w[a b c d][Interval.new(1, 3)] }

chain = [1].each + [2]
attempt { [chain.respond_to?(:next), chain.each.next, chain.with_index.to_a] }
attempt { [Enumerator.product(1.., "a".."b").size, Enumerator.product([1], [2]).each.next] }
attempt { Enumerator.produce { |*values| values }.first(2) }

finished = [].each
errors = Array.new(2) { finished.next rescue $! }
p errors[0].cause, errors[1].cause.equal?(errors[0])

attempt { [1, 2].min(false) }
attempt { [1].combination(:a) }
attempt { Struct.new(:a=) }
puts((Data.define(:a).new(b: 1) rescue $!.message))
attempt { { a: 1 }.then { |hash| hash.update(a: 2) { hash[:b] = 3 } } }
p [[1, "a"], ["a", 1], { a: "b" }, Set[1], Struct.new(:a).new("b"), [1].each, (..1)].map { it.inspect.encoding }
p [1, [+""]].join.encoding, [[+""]].join.encoding
p (-9..4).bsearch { (-4..-1).cover?(it) ? 0 : -2 <=> it }, [].zip(:not_enumerable), File.path("a").frozen?
