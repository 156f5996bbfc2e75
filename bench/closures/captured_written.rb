# Nested blocks that assign the locals around them.
def moments(size)
  sum = 0.0
  squares = 0.0
  size.times do |row|
    size.times do |column|
      value = row * 0.5 + column
      sum += value
      squares += value * value
    end
  end
  squares / sum
end

def run = (1..100).sum { moments(10) }
