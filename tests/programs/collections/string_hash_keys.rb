# A key whose `hash` and `eql?` are those of a plain key finds that key's entry.
class Wrapper
  def initialize(value) = @value = value
  def hash = @value.hash
  def eql?(other) = @value.eql?(other)
end

strings = Array.new(30) { "key#{it}" }
key_lists = {
  ascii: strings, utf8: strings.map { "é#{it}" }, binary: strings.map { "\xff#{it}".b }, utf16: strings.map { it.encode("UTF-16LE") },
  symbols: strings.map(&:to_sym), integers: Array.new(30) { (-7)**it }, floats: Array.new(30) { (-1e9)**it }, special: [nil, true, false],
}
key_lists.each do |name, keys|
  table = keys.to_h { [it, true] }
  puts "#{name}: #{keys.count { table.key?(Wrapper.new(it)) }} of #{keys.size}"
end

table = strings.to_h { [it, true] }
subclass = Class.new(String)
p strings.count { table.key?(subclass.new(it)) }
p strings.count { table.key?(it.dup.tap { |key| key.instance_variable_set(:@tag, 1) }) }
p strings.count { table.key?(it.b) }
p (2**70).hash == (2**69 * 2).hash
p "é".hash == "é".b.hash

# A cycle through a program's own `hash` ends.
Node = Struct.new(:link) { def hash = [link, 0].hash }
first = Node.new
first.link = Node.new(first)
p({ first => :found }[first.link])
