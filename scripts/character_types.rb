# frozen_string_literal: true

# Writes runtime/core/text/data/character_types.txt from the results of the running Ruby's Regexp and String methods.
# Run it with CRuby. runtime/core/text/src/encoding/character_types.rs describes the format.

OUTPUT_PATH = File.expand_path("../runtime/core/text/data/character_types.txt", __dir__)

POSIX_NAMES = %w[alnum alpha blank cntrl digit graph lower print punct space upper xdigit word].freeze
SCRIPT_NAMES = %w[hiragana katakana han latin greek cyrillic].freeze
MAX_CODE = 0xfffffffe
# The rows of the Japanese encodings that hold Latin, Greek and Cyrillic letters.
CASED_ROWS = [0x82, 0x83, 0x84, 0xa3, 0xa6, 0xa7].freeze
CASE_MAPPINGS = %i[upcase downcase capitalize swapcase].product([nil, :turkic]) + [%i[downcase fold]]

# The characters outside ASCII of at most two bytes, and the three-byte ones of EUC-JP.
def list_characters(encoding)
  codes = [*0x80..0xff]
  codes += [*0x8100..0xffff] unless codes.all? { it.chr.force_encoding(encoding).valid_encoding? }
  codes += [*0x8fa1a1..0x8ffefe] if "\x8f\xa1\xa1".dup.force_encoding(encoding).then { it.valid_encoding? && it.size == 1 }
  codes.map { [it.to_s(16)].pack("H*").force_encoding(encoding) }.select { it.valid_encoding? && it.size == 1 }
end

def compile_pattern(source, encoding, flags = 0)
  Regexp.new(source.dup.force_encoding(encoding), flags | Regexp::FIXEDENCODING)
end

def format_ranges(characters, pattern, includes_longer:)
  characters.chunk { it.match?(pattern) || nil }.map do |_, run|
    last = includes_longer && run.last.equal?(characters.last) && run.last.bytesize > 1 ? MAX_CODE : run.last.ord
    [run.first.ord, last].uniq.map { it.to_s(16) }.join("-")
  end
end

def describe_properties(encoding, characters)
  posix = POSIX_NAMES.to_h do |name|
    [name, format_ranges(characters, compile_pattern("[[:#{name}:]]", encoding), includes_longer: true)]
  end
  scripts = SCRIPT_NAMES.filter_map do |name|
    pattern = compile_pattern("\\p{#{name}}", encoding)
    ascii = format_ranges((0..0x7f).map(&:chr), pattern, includes_longer: false)
    [name, ascii + format_ranges(characters, pattern, includes_longer: false)]
  rescue RegexpError
    nil
  end
  posix.reject { _2.empty? }.merge(scripts.to_h)
end

def format_pair(character, text) = "#{character.unpack1("H*")}:#{text.unpack1("H*")}"

# For each character, the one text that stands for all that it matches when case is ignored.
def describe_regexp_folding(encoding, characters)
  letters = characters.select { it.bytesize == 1 || (it.bytesize == 2 && CASED_ROWS.include?(it.getbyte(0))) }
  all_letters = letters.join
  letters.filter_map do |letter|
    pattern = compile_pattern(letter, encoding, Regexp::IGNORECASE)
    folded = "ss".match?(pattern) ? "ss" : all_letters.scan(pattern).max
    format_pair(letter, folded) if folded && folded != letter
  end
end

# The single bytes that a case method maps otherwise than in ASCII.
def describe_case_mappings(encoding)
  characters = (0..0xff).map { it.chr.force_encoding(encoding) }.select(&:valid_encoding?)
  CASE_MAPPINGS.to_h do |method, option|
    pairs = characters.filter_map do |character|
      mapped = character.public_send(method, *option)
      default = option ? character.public_send(method) : character.public_send(method, :ascii)
      format_pair(character, mapped) if mapped != default
    end
    [[method, *option].join("_"), pairs]
  end
end

encodings = Encoding.list.reject { it.dummy? || it.name.match?(/\A(UTF|CESU|US-ASCII|ASCII-8BIT)/) }
sections = encodings.group_by do |encoding|
  characters = list_characters(encoding)
  mappings = { "ignorecase" => describe_regexp_folding(encoding, characters), **describe_case_mappings(encoding) }
  describe_properties(encoding, characters).merge(mappings.reject { _2.empty? })
end
text = sections.map do |lines, members|
  [members.map(&:name), *lines.map { |key, values| [key, *values] }].map { "#{it.join(" ")}\n" }.join
end
File.write(OUTPUT_PATH, text.join("\n"))
