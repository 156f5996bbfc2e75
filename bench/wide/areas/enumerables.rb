ARRAYS = "x = eight(n) { ints(it) }"
WORDS = "x = eight(n) { words(it) }"

class Bag
  include Enumerable

  def initialize(items) = @items = items
  def each(&) = @items.each(&)
end

row "Enumerable#inject", ARRAYS, "x[i & 7].inject(i) { |t, k| t ^ k }"
row "Enumerable#inject symbol", ARRAYS, "x[i & 7].inject(:+)"
row "Enumerable#map", "x = eight(n) { Bag.new(ints(it)) }", "x[i & 7].map { it + i }"
row "Enumerable#each_with_index", ARRAYS, "t = 0; x[i & 7].each_with_index { |e, k| t += e ^ k }; t"
row "Enumerable#each_slice", ARRAYS, "t = 0; x[i & 7].each_slice(3) { t += it[0] }; t"
row "Enumerable#each_cons", ARRAYS, "x[i & 7].each_cons(2).count { |p, q| p < q }"
row "Enumerable#group_by", ARRAYS, "x[i & 7].group_by { it % 16 }"
row "Enumerable#sort_by", WORDS, "x[i & 7].sort_by(&:downcase)[j]"
row "Enumerable#min_by", ARRAYS, "x[i & 7].min_by { it ^ i }"
row "Enumerable#flat_map", ARRAYS, "x[i & 7].flat_map { [it, i] }"
row "Enumerable#tally", "x = eight(n) { |m| words(m).map { it[0, 4] } }", "x[i & 7].tally"
row "Enumerable#to_set", ARRAYS, "x[i & 7].to_set"
row "Enumerable#to_h", WORDS, "x[i & 7].to_h { [it, i] }"
row "Enumerator#with_index", ARRAYS, "x[i & 7].map.with_index { |e, k| e + k }"
row "Enumerator#next", "e = ints(n).cycle", "e.next"
row "Enumerator::Lazy", "", "(i..).lazy.map { it * 3 }.select(&:even?).first(n)"
row "Range#each", "", "t = 0; (i..i + n).each { t ^= it }; t"
row "Range#step", "", "t = 0; (i..i + n * 2).step(2) { t ^= it }; t"
row "Range#to_a", "", "(i..i + n).to_a"
row "Range#===", "a = ints(n)", "(1000..500_000) === a[j]"
row "Set#include?", "a = words(n); s = a.first(n / 2).to_set", "s.include?(a[j])"
row "Set#add", "a = ints(n)", "s = Set.new; a.each { s << it + i }; s"
row "Set#|", "x = eight(n) { ints(it).to_set }", "x[i & 7] | x[(i + 1) & 7]"
row "Set#&", "x = eight(n) { ints(it).to_set }", "x[i & 7] & x[(i + 1) & 7]"
