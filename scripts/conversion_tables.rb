# frozen_string_literal: true

# Writes runtime/core/text/data/conversions.{tsv,bin} from the results of the running Ruby's Encoding::Converter.
# Run it with CRuby. runtime/core/text/src/encoding/table.rs describes the format.

require "zlib"

DATA_DIRECTORY = File.expand_path("../runtime/core/text/data", __dir__)

# Conversions from or to these encodings have state or follow a formula, so they are written in Rust.
ALGORITHMIC_ENCODINGS = /\A(UTF-(16|32).*|CESU-8|ISO-2022-JP.*|CP5022.)\z/

# A trie is a Hash from a byte to an entry. An entry is a trie, an output String or one of these Symbols.
LEAF_TAGS = { invalid: 0, undefined: 1, copy: 2, gb18030: 3 }.freeze
CHILD_TAG = 4
LONG_OUTPUT_TAG = 5
SHORT_OUTPUT_TAG = 8
MAX_SHORT_OUTPUT = 6

# Builds the trie of one stateless conversion by passing it each byte sequence that it can read.
class TrieBuilder
  CONTINUATION_BYTES = (0x80..0xbf)
  UTF8_BLOCKS = {}

  # The names of the two encodings as the converter reports them in errors.
  attr_reader :names

  def initialize(source, destination)
    @source = source
    @destination = destination
    @names = [source.name, destination.name]
    @reads_utf8 = source.name.match?(/\AUTF-?8/)
  end

  def build_trie(prefix = "".b)
    if @reads_utf8 && (trie = build_uniform_trie(prefix))
      return trie
    end

    list_next_bytes(prefix).to_h { |byte| [byte, build_entry(prefix + byte.chr.b)] }.reject { _2 == :invalid }
  end

  private

  def list_next_bytes(prefix)
    return CONTINUATION_BYTES if @reads_utf8 && !prefix.dup.force_encoding("UTF-8").valid_encoding?
    return 0x30..0x39 if @source == Encoding::GB18030 && prefix.size == 3

    0..0xff
  end

  def build_entry(input)
    converter = Encoding::Converter.new(@source, @destination)
    output = String.new
    status = converter.primitive_convert(input.dup, output, nil, nil, partial_input: true)
    output.force_encoding("BINARY")
    if status != :source_buffer_empty
      @names = converter.primitive_errinfo[1, 2]
      status == :undefined_conversion ? :undefined : :invalid
    elsif output.empty? then build_trie(input)
    elsif output == input then :copy
    elsif gb18030_supplementary?(input, output) then :gb18030
    else output
    end
  end

  def gb18030_supplementary?(input, output)
    input.size == 4 && output.size == 4 && [@source, @destination].include?(Encoding::GB18030)
  end

  # Returns the trie below the UTF-8 `prefix` if all of its characters are undefined or all are copied.
  def build_uniform_trie(prefix)
    return if prefix.size < 2 || prefix.getbyte(0) < 0xe0

    depth = (prefix.getbyte(0) < 0xf0 ? 3 : 4) - prefix.size
    return if depth <= 0

    block = UTF8_BLOCKS[prefix] ||= begin
      first = (prefix + "\x80".b * depth).unpack1("U")
      [*first...first + 64**depth].pack("U*").b
    end
    output = block.encode(@destination, @source, undef: :replace, replace: "").b
    leaf = { "" => :undefined, block => :copy }[output]
    depth.times.reduce(leaf) { |entry, _| CONTINUATION_BYTES.to_h { [it, entry] } } if leaf
  rescue Encoding::InvalidByteSequenceError
    nil
  end
end

# Serializes a trie, with equal nodes stored once.
class TrieWriter
  def self.serialize(trie) = new.tap { it.write_node(trie) }.bytes

  attr_reader :bytes

  def initialize
    @bytes = "".b
    @node_indices = {}
    @indices_by_identity = {}.compare_by_identity
    @previous_output = 0
  end

  # Writes `trie` after its children, and returns its index.
  def write_node(trie)
    @indices_by_identity[trie] ||= begin
      entries = trie.transform_values { it.is_a?(Hash) ? write_node(it) : it }
      @node_indices[entries] ||= begin
        first, last = entries.empty? ? [0, 0] : entries.keys.minmax
        @bytes << first << last
        first.upto(last) { write_entry(entries.fetch(it, :invalid)) }
        @node_indices.size
      end
    end
  end

  private

  def write_entry(entry)
    case entry
    in Symbol then @bytes << LEAF_TAGS.fetch(entry)
    in Integer then @bytes << CHILD_TAG << [@node_indices.size - entry].pack("w")
    in String if entry.size > MAX_SHORT_OUTPUT then @bytes << LONG_OUTPUT_TAG << entry.size << entry
    in String
      output = entry.unpack1("H*").hex
      delta = output - @previous_output
      @previous_output = output
      @bytes << SHORT_OUTPUT_TAG + entry.size << [delta < 0 ? ~(delta * 2) : delta * 2].pack("w")
    end
  end
end

def build_trie_from_pairs(pairs)
  pairs.each_with_object({}) do |(input, output), trie|
    *path, last = input.bytes
    path.reduce(trie) { |node, byte| node[byte] ||= {} }[last] = output.b
  end
end

# The pairs of characters that the conversion from UTF8-MAC composes, each with the composed character.
def list_mac_compositions
  characters = [*0x21..0xd7ff, *0xe000..0xffff].pack("U*").chars
  decompositions = characters.to_h { [it, it.encode("UTF8-MAC").force_encoding("UTF-8").chars] }.reject { _2 == [_1] }
  bases = decompositions.keys | decompositions.values.flatten
  marks = decompositions.values.flat_map { it.drop(1) }.uniq
  marks.flat_map do |mark|
    inputs = bases.map { it + mark }
    inputs.zip(inputs.join("\n").encode("UTF-8", "UTF8-MAC").split("\n")).select { _2.size == 1 }
  end
end

# Each half-width katakana of CP51932, with the JIS X 0208 code that CP50220 writes for it.
def list_full_width_katakana
  (0xa1..0xdf).map { |byte| [byte.chr, [0x8e, byte].pack("C*").encode("CP50220", "CP51932").b[3, 2]] }
end

def direct_conversion?(source, destination)
  Encoding::Converter.search_convpath(source, destination).size == 1
rescue Encoding::ConverterNotFoundError
  false
end

tables = Encoding.list.grep_v(proc { it.name.match?(ALGORITHMIC_ENCODINGS) }).permutation(2).filter_map do |source, destination|
  next if source == Encoding::UTF8_MAC || !direct_conversion?(source, destination)

  builder = TrieBuilder.new(source, destination)
  trie = builder.build_trie
  [*builder.names, TrieWriter.serialize(trie)]
end
tables << ["", "mac_composition", TrieWriter.serialize(build_trie_from_pairs(list_mac_compositions))]
tables << ["", "full_width_katakana", TrieWriter.serialize(build_trie_from_pairs(list_full_width_katakana))]

archive = "".b
offsets = {}
index = tables.map do |source_name, destination_name, bytes|
  offsets[bytes] ||= archive.size.tap { archive << Zlib.deflate(bytes, Zlib::BEST_COMPRESSION) }
  "#{source_name}\t#{destination_name}\t#{offsets[bytes]}\t#{bytes.size}\n"
end
File.binwrite("#{DATA_DIRECTORY}/conversions.bin", archive)
File.write("#{DATA_DIRECTORY}/conversions.tsv", index.join)
