def answers(number) = [nil === number, true === number, number.positive?, number.negative?]

p Array.new(60) { answers(-1) }.uniq
$VERBOSE = nil
class Integer
  alias greater >
  def >(other) = equal?(-1) || greater(other)
end
p Array.new(60) { answers(-1) }.uniq

class NilClass
  def ==(other) = other.equal?(-1)
end

class TrueClass
  def ==(other) = other.equal?(-1)
end

p Array.new(60) { answers(-1) }.uniq
