require "yaml"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

# The second value is the text of an escape sequence, which must stay text.
document = { "emoji" => "a 😀 é", "escape" => "\\uFFFFAfYA \\U0001F600", "😀" => ["😀\nline"] }
puts document.to_yaml
p YAML.load(document.to_yaml) == document

["\uFEFFa: 1\n", "\uFEFFa: 1\nb: 2\n", "a: é\r\n".encode("UTF-16LE"), "a: é".encode("ISO-8859-1"), "a: é".b].each do |text|
  report { YAML.load(text) }
end
