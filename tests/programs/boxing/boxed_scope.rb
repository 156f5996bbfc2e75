def inspect_caller(turn, &block)
  block.binding.local_variable_set(:step, 10) if turn == 90_000
end

def walk
  position = 0
  step = 1
  100_000.times do |turn|
    inspect_caller(turn) {}
    position += step
  end
  position
end

p walk
