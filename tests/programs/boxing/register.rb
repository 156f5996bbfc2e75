def total_of(prices)
  total = 0.0
  prices.each { |price| total += price }
  total
end

5_000.times { total_of([1.5, 2.5]) }
p total_of([1.5, 2.5])
