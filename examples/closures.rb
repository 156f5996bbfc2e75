# `total` is captured and assigned by a block, and still lives in a machine register.
def sum_of_roots(count)
  total = 0.0
  count.times { |i| total += Math.sqrt(i) }
  total
end

# `secret` is captured by nothing, and a Binding still finds it after the method has returned.
def locked
  secret = 42
  proc { :nothing_to_see }
end

puts sum_of_roots(200_000_000).round
puts locked.binding.local_variable_get(:secret)
