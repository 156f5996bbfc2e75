def counter
  count = 0
  [-> { count += 1 }, -> { count }]
end

5_000.times { counter.first.call }
increment, current = counter
3.times { increment.call }
p current.call
