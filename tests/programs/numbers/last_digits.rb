# Results whose last digit, or whose type, depends on the order in which CRuby reckons.
require "bigdecimal"

p [[1000, 10], [0.5, 10], [10**30, 10], [2**2000, 10], [243, 3], [5, 1], [0, 0.5], [2, 0], [0, 0]].map { Math.log(*it) }
p [-220.125, -148_313, 27].map { Math.cbrt(it) }
p 68.364.ceil(12), -82.219.ceil(8), -70.073.truncate(4), 70.073.truncate(4), -70.073.floor(4), 0.1.ceil(1)
p 9_593_720_275_695_910_734.fdiv(3_290_362_851_366_225_247), Rational(1_000_000_007, 3_290_362_851_366_225_247).to_f
p Rational(5_601_361_546_979_956_762, 352_656).rationalize(0.001), -0.3r.rationalize(0.05), 0.3r.rationalize(0.0)
p 5 * Complex(0.5, 2), 0**Complex(1, 2), Complex(0, 0)**2, Complex(0.0, 0)**2, Complex(0, 0)**1.5
p((Complex(0, 0)**-1 rescue $!.class))
p BigDecimal(0.42307208109272176), BigDecimal(-0.42307208109272176, 16), BigDecimal(2.675, 3), BigDecimal(0.125, 2)
