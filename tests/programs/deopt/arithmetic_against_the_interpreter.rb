# Division by constants, shifts and comparisons give the same near every edge once they are compiled.
EDGES = [0, 1, 2, 6, 7, 8, 255, 2**31, 2**53 + 1, 2**61, 2**62 - 1].flat_map { |n| [n, -n, -n - 1] }

def constants(n) = [n / 3, n % 3, n / 7, n % 7, n / 10_007, n % 1_000_000_007, n / 8, n % 8, n >> 3, n & 0xff, ~n, n[5]]
def mixed(n, m) = [n <=> m, [n, m].max, [n, m].min, n < m * 1.0, m > 0 ? n / m : 0, m > 0 ? n % m : 0, n.even?]
def rounding(x) = [x.floor, x.ceil, x.to_i, x.abs, -x, x**2, Math.sqrt(x.abs)]

3_000.times { |n| constants(n); mixed(n, n % 5); rounding(n * 0.25) }
p EDGES.sum { |n| constants(n).each_with_index.sum { |value, index| value * (index + 1) } }
p EDGES.product(EDGES).map { |n, m| mixed(n, m) }.flatten.map(&:to_s).join.sum(32)
p [-0.0, 0.5, -0.5, -2.5, 4.6e18, -4.7e18, 1e-300].map { |x| rounding(x) }
