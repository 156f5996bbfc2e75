numbers = (1..2).lazy
p numbers.each_with_index, numbers.each_with_index.map { |value, index| [index, value] }.to_a
p(numbers.each_with_index { |value, index| p [value, index] })
