require "json"

Money = Struct.new(:cents) do
  def to_json(*arguments) = { "cents" => cents }.to_json(*arguments)
end

data = { name: "a\"é\n\u0001", 1 => [1.0, 1e20, 1.5e-7, 0.1 + 0.2, 5e-324, 2**70, nil, true], empty: [{}, []], money: Money.new(5), kind: :b }
puts JSON.generate(data), JSON.pretty_generate(data), JSON.generate(["é😀</"], ascii_only: true, script_safe: true)
p JSON.parse(JSON.generate(data)), JSON.parse('{"a": [-0.5, 12e2, "\ud83d\ude00\/"] /* note */}', symbolize_names: true)
Bag = Class.new(Array)
p JSON.parse(%([{"a":[1]}]), array_class: Bag, object_class: Hash)[0]["a"].class, JSON.restore("[1]")
p JSON.load(""), JSON.dump([Float::NAN]), JSON.parse("[1,]", allow_trailing_comma: true), JSON.parse("1.5", decimal_class: Rational)

seed = 1
floats = Array.new(3000) { [seed = ((seed * 6_364_136_223_846_793_005) + 1) % (2**64)].pack("Q").unpack1("D") }.select(&:finite?)
floats += Array.new(3000) { |index| index * 1.37 / 7 } + Array.new(300) { |index| 10.0**(index - 150) }
text = JSON.generate(floats)
p text.size, text.sum(32), JSON.parse(text) == floats

["", "[1 2]", '{"a":1,}', "nul", "01", '"\u12"', "[" * 101 + "1"].each do |source|
  JSON.parse(source)
rescue JSON::ParserError => e
  puts e.message
end
[Float::NAN, "\xff"].each do |value|
  JSON.generate([value])
rescue JSON::GeneratorError => e
  puts e.message
end
