require "benchmark"

p Benchmark.realtime { sleep 0.01 } >= 0.01
measured = Benchmark.measure("work") { 1000.times.sum }
p measured.class, measured.label, measured.total >= 0

times = Benchmark::Tms.new(1.5, 0.25, 0.0, 0.0, 2.0, "fixed")
puts times, times + times, times / 2, times.format("%n %.1u %.2y %.1r")
p times.to_a
puts Benchmark::CAPTION
