# Edit distances between generated words, with strings, memoisation and rescue as control flow.
class TooFar < StandardError; end

def distance(from, to, limit)
  previous = (0..to.size).to_a
  from.each_char.with_index(1) do |letter, row|
    current = [row]
    to.each_char.with_index do |other, column|
      current << [previous[column + 1] + 1, current.last + 1, previous[column] + (letter == other ? 0 : 1)].min
    end
    raise TooFar if current.min > limit

    previous = current
  end
  previous.last
end

random = Random.new(1)
words = Array.new(330) { Array.new(random.rand(5..9)) { ("a".."f").to_a.sample(random:) }.join }
counts = Hash.new(0)
words.combination(2) do |from, to|
  counts[distance(from, to, 4)] += 1
rescue TooFar
  counts[:far] += 1
end
p counts.sort_by { |key, _| key.to_s }
