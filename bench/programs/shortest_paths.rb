# Dijkstra's algorithm with a binary heap, hashes and early exits.
class Heap
  def initialize = @items = []
  def empty? = @items.empty?

  def push(priority, value)
    @items << [priority, value]
    child = @items.size - 1
    until child.zero?
      parent = (child - 1) / 2
      break if @items[parent].first <= priority

      @items[parent], @items[child] = @items[child], @items[parent]
      child = parent
    end
  end

  def pop
    top = @items.first
    last = @items.pop
    return top if empty?

    @items[0] = last
    parent = 0
    loop do
      child = [parent * 2 + 1, parent * 2 + 2].select { |index| index < @items.size }.min_by { |index| @items[index].first }
      return top if child.nil? || @items[parent].first <= @items[child].first

      @items[parent], @items[child] = @items[child], @items[parent]
      parent = child
    end
  end
end

def distances(edges, source)
  best = { source => 0 }
  queue = Heap.new
  queue.push(0, source)
  until queue.empty?
    distance, node = queue.pop
    next if distance > best[node]

    edges[node].each do |other, weight|
      next if best.key?(other) && best[other] <= distance + weight

      queue.push(best[other] = distance + weight, other)
    end
  end
  best
end

random = Random.new(5)
edges = Array.new(5_000) { Array.new(6) { [random.rand(5_000), random.rand(1..50)] }.to_h }
p (0...25).sum { |source| distances(edges, source).values.max }
