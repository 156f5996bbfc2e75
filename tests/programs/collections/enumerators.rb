# How Enumerable takes several values at once, and Enumerators of each kind.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

source = Class.new do
  include Enumerable

  def each
    yield
    yield 1
    yield 2, 3
    yield [4, 5]
    :done
  end
end.new
p source.to_a, source.map { |a| a }, source.select { |a| a }, source.each_with_index.to_a, source.first(3), source.zip(source)
p source.take_while { |a| a != 2 }, source.flat_map { |*all| all }, source.each_cons(3).to_a, source.lazy.map { |a| a }.to_a
cursor = source.to_enum
p [cursor.next_values, cursor.peek, cursor.next, cursor.next, cursor.next], loop { cursor.next }, cursor.rewind.next
numbers = Enumerator.produce(1) { it * 2 }
p numbers.lazy.map { it + 1 }.select(&:odd?).with_index.first(3), (1..3).lazy.map { it }.take(2), (1..9).lazy.drop(2).size
p Enumerator.new { |out| out << 1 << 2 }.with_index(1).to_a, ([1].each + [2]).to_a, Enumerator.product(1..2, %i[a b]).to_a
p (1..9).chunk { it / 4 }.to_a, [1, 2, 4, 5].slice_when { |a, b| b > a + 1 }.to_a, (1..4).inject(:*), %w[a b a].tally
p ("a".."e").step(2).to_a, (:a..:c).to_a, (1..).first(2), (1...5).max, (1..5).cover?(2...6), (0.0..9).bsearch { it >= 2.5 }
p (1..5).reverse_each.first(2), (1..3).overlap?(3..), ("a".."z").include?("bb"), (1..3).each_entry.with_index.size, (..1).inspect
show { (1.0..2).each {} }
show { (1..).last }
show { [].each.next }
