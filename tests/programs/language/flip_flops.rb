# Each flip-flop has its own state, even if two evals have the same text.
first, second = Array.new(2) { "proc { |i| print i if (i == 2)..(i == 9) }" }.then { |a, b| [eval(a), eval(b)] }
4.times(&first)
4.times(&second)
puts
