# frozen_string_literal: true

# Fits a demand curve for each shop, and works out exactly where its customers end up in the long run.

require "matrix"

SCALE = Float(ARGV[0] || 1)
WEEKS = 52
random = Random.new(3)

def features(week, price) = [1.0, week / 52.0, Math.sin(week * Math::PI / 26), Math.cos(week * Math::PI / 26), price]

def steady_state(moves)
  size = moves.row_count
  equations = (moves.transpose - Matrix.identity(size)).to_a
  equations[-1] = [1] * size
  Matrix.rows(equations).lup.solve(Vector.basis(size:, index: size - 1))
end

error = spread = 0.0
slopes = Vector.zero(5)
loyal = []
shops = (2400 * SCALE).ceil
shops.times do
  design = Matrix.rows(Array.new(WEEKS) { features(it, 4 + random.rand(200) / 100.0) })
  sales = design * Vector[900, 120, 60, -35, -70] + Vector.elements(Array.new(WEEKS) { random.rand(-25..25) })
  normal = design.transpose * design
  fit = normal.inverse * (design.transpose * sales)
  slopes += fit
  error += (sales - design * fit).norm
  spread += normal.eigen.eigenvalues.max

  counts = Matrix.build(4, 4) { |from, to| random.rand(1..9) + (from == to ? 20 : 0) }
  moves = Matrix.rows(counts.row_vectors.map { |row| row.map { Rational(it, row.sum) }.to_a })
  loyal << [steady_state(moves)[0], (moves**4).trace]
end

puts "coefficients: #{(slopes / shops).round(3).to_a.join(", ")}"
puts format("residual %.3f, largest eigenvalue %.3f", error / shops, spread / shops)
puts "most loyal share #{loyal.map(&:first).max}, mean trace #{(loyal.sum { it.last.to_f } / shops).round(6)}"
