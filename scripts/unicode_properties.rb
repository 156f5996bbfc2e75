# frozen_string_literal: true

# Writes runtime/core/text/data/unicode_properties.{tsv,bin} from what the running Ruby's `\p{name}` matches.
# Run it with CRuby. It keeps the names that the index already has, and adds those that are given as arguments.
# runtime/core/text/src/regexp/engine/unicode.rs describes the format.

DATA_PATH = File.expand_path("../runtime/core/text/data/unicode_properties", __dir__)

SURROGATES = (0xd800..0xdfff)
SEGMENTS = [0...SURROGATES.begin, SURROGATES.end + 1..0x10ffff].map { it.to_a.pack("U*") }

# The first code point of each range and the one after its last.
def list_bounds(name)
  pattern = /\p{#{name}}++/u
  SEGMENTS.flat_map { |segment| segment.scan(pattern).flat_map { [it.ord, it[-1].ord + 1] } }
end

names = File.readlines("#{DATA_PATH}.tsv").map { it.split("\t").first } | ARGV.map { it.downcase.delete(" _-") }
archive = "".b
locations = {}
index = names.sort.map do |name|
  bytes = [0, *list_bounds(name)].each_cons(2).map { _2 - _1 }.pack("w*")
  locations[bytes] ||= [archive.size, bytes.size].tap { archive << bytes }
  "#{[name, *locations[bytes]].join("\t")}\n"
end
File.binwrite("#{DATA_PATH}.bin", archive)
File.write("#{DATA_PATH}.tsv", index.join)
