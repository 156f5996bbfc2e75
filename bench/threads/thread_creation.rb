# Creates and joins Threads, one at a time and in groups.
total = 10_000.times.sum { |index| Thread.new { index }.value }
total += 100.times.sum { Array.new(100) { |index| Thread.new { index } }.sum(&:value) }
puts total
