# An `each` may go on yielding, on another Fiber, after the Set method that called it has returned.
source = Object.new
def source.each
  $fiber = Fiber.new { [1, 2].each { yield it } }
  $fiber.resume
end

set = Set.new(source) { Fiber.yield; it * 10 }
p set.size
Array.new(50) { it.to_s }.sort_by(&:size)
GC.start
2.times { $fiber.resume }
p Set[1, 2].intersect?((2..).each), Set[1, 2] & (2..3).each
