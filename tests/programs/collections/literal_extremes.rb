# `min` and `max` call `<=>` on the later element of an Array literal, and on the earlier element of any other Array.
class Always
  def initialize(name) = @name = name
  def <=>(_other) = 1
  def inspect = @name
end

def find_extremes(first, second)
  array = [first, second]
  [[first, second].max, [first, second].min, array.max, array.min]
end

p Array.new(300) { find_extremes(Always.new("first"), Always.new("second")) }.uniq
p [1, Always.new("unbounded")].max
p find_extremes(1, 1.0), find_extremes(2**53 + 1, 2.0**53)
