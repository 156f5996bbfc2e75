require "json"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

['"a\"b\u12"', '"x\ud83dabcdefgh"', '"\ud83d\u0041"', '"\q" ', "\"\\q\t\"", '"a\\', "-Inf", "ab#{"é" * 20}"].each do |text|
  report { JSON.parse(text) }
end

report { JSON.generate({ name: 1, "name" => 2 }, allow_duplicate_key: false) }
report { JSON.generate([1r], strict: true) }
report { JSON.generate([1], indent: 2) }
begin
  JSON.generate("\xFF".b)
rescue JSON::GeneratorError => error
  p error.cause.class
end

coder = JSON::Coder.new { |value| value.is_a?(String) ? value.bytes : value.to_s }
report { coder.dump(["\xFF", Float::NAN, { 1 => 2 }]) }
report { coder.dump({ "\xFF" => 1 }) }

class Wrapper
  def to_json(state) = [state.indent, state.depth].to_json
end
puts JSON.generate([Wrapper.new], indent: "\t", depth: 2)
p JSON::State.new(allow_duplicate_key: 1).to_h[:allow_duplicate_key]

def Warning.warn(message, category: nil) = puts("#{category}: #{message[/warning: (.*)/, 1]}")
Warning[:deprecated] = true
JSON.generate({ name: 1, "name" => 2 })
JSON.fast_generate([])
JSON.dump_default_options
JSON::State.new[:depth]

module ReversingParser
  def self.parse(source, _options) = source.reverse
end
JSON.parser = ReversingParser
p JSON.parse("[1]")
