# `a + b + c` grows its first sum in place. Nothing else may ever see that.
def three(a, b, c) = a + b + c
def five(a, b) = (a + b) + a + b + a

operands = [["a", "b", "c"], ["x" * 300, "y" * 300, "z" * 900], ["", "é", ""], ["", "", "\xff".b], [[1], [2, 3], [4]],
            [Array.new(99, 1), [], Array.new(500, 2)]]
operands.each do |a, b, c|
  before = [a, b, c].map(&:dup)
  sums = Array.new(40) { three(a, b, c) }
  p [sums.uniq.size, sums.map(&:object_id).uniq.size, sums[0].size, sums[0].last(1).size] if a.is_a?(Array)
  p [sums.uniq.size, sums[0].size, sums[0].encoding, sums[0].valid_encoding?] if a.is_a?(String)
  p Array.new(40) { five(a, b).size }.uniq, before == [a, b, c]
end

# A sum that is kept is not open.
40.times do |round|
  kept = nil
  whole = (kept = "a" + "b") + "c"
  again = kept + "d" + kept
  p [kept, whole, again] if round == 39
end

# The operand runs other sums, fails, or is converted.
class Word
  def to_str = "w" + "o" + "rd"
end
def middle(a) = a + "-" + yield + "-" + a
p Array.new(40) { middle("a") { middle("b") { "c" } } }.uniq
p Array.new(40) { middle("a") { Word.new } }.uniq
p Array.new(40) { middle("é") { "\xff".b } rescue $!.class }.uniq

# Code that finds the first sum while the operand is evaluated keeps it as it was.
seen = []
40.times { |round| middle("needle#{round}") { round == 39 and seen = ObjectSpace.each_object(String).select { it.bytesize == 9 && it.b.start_with?("needle39-") && it.encoding == __ENCODING__ }; "z" } }
p seen.uniq.sort

# A redefined `+` gets a String that nobody changes later.
class String
  alias plain_plus +
end
stash = []
40.times do |round|
  middle("a") do
    if round == 39
      $VERBOSE = nil
      String.define_method(:+) { |other| stash << self; plain_plus(other) }
    end
    "b"
  end
end
p stash
