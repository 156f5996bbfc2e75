# Conway's Life on a torus, written with nested iterators and small arrays.
SIZE = 48
NEIGHBOURS = [-1, 0, 1].product([-1, 0, 1]).reject { |dx, dy| dx.zero? && dy.zero? }.freeze

def advance(grid)
  grid.each_with_index.map do |row, y|
    row.each_with_index.map do |alive, x|
      around = NEIGHBOURS.count { |dx, dy| grid[(y + dy) % SIZE][(x + dx) % SIZE] }
      around == 3 || (alive && around == 2)
    end
  end
end

random = Random.new(4)
grid = Array.new(SIZE) { Array.new(SIZE) { random.rand < 0.35 } }
500.times { grid = advance(grid) }
p grid.sum { |row| row.count(true) }
