[[], [1], [2, 1], [3, 1, 2], [1, 1.0, 5, 4, 5.0], [4, 2, 8, 6, 1, 9]].each do |items|
  compared = []
  p items.minmax { |a, b| (compared << [a, b]) && a <=> b }, compared, items.each.minmax
end
