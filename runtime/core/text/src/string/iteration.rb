# The loops over a String's bytes and characters.

class String
  def each_byte
    return to_enum(:each_byte) { bytesize } unless block_given?

    index = 0
    while (byte = Primitive.string_byte(self, index))
      yield byte
      index += 1
    end
    self
  end

  def each_char
    return to_enum(:each_char) { length } unless block_given?

    source = Primitive.string_snapshot(self)
    offset = 0
    while (following = Primitive.string_character_end(source, offset))
      yield Primitive.string_part(source, offset, following)
      offset = following
    end
    self
  end

  def each_codepoint
    return to_enum(:each_codepoint) { length } unless block_given?

    source = Primitive.string_snapshot(self)
    offset = 0
    while (following = Primitive.string_character_end(source, offset))
      yield Primitive.string_code_point(source, offset)
      offset = following
    end
    self
  end

  def each_grapheme_cluster(&block)
    return to_enum(:each_grapheme_cluster) { grapheme_clusters.size } unless block

    grapheme_clusters(&block)
  end
end
