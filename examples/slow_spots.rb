# A program for `--profile` and `--explain-boxing` to look at.

def weight(n) = n * n % 7 + n % 11

def total(limit)
  sum = 0
  limit.times { |n| sum += weight(n) }
  sum
end

def double(amount) = amount + amount

def label(count)
  unit = "items"
  send(:eval, "[count, unit].join(' ')")
end

def title(text) = binding.local_variable_get(:text).capitalize

puts total(60_000_000)
300_000.times { double(it) }
puts double(0.5)
puts title(label(3))
