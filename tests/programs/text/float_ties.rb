# CRuby rounds to even what is almost a tie, as long as at most 14 digits are asked for.
puts [2.675, 5.015, 5.025, 1.005, 0.015, 0.005, 8.345, 1234.565, 9.995, -0.075, 2.6749999].map { "%.2f" % it }.join(" ")
puts [81.35, 99.95, 0.0001235, 1.255e-30, 4.565e40, 1.235e300].map { format("%.3g %.2e", it, it) }.join(" ")
puts format("%.14g %.14f %.13f", 5.856272216936349e-22, 1.000000000000015, 1.00000000000015)
p (1..3000).sum { ("%.2f" % ((it * 10 + 5) / 1000.0)).delete(".").to_i * it }
