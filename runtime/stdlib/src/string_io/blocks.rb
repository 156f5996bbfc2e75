# The loops over a StringIO's bytes and characters.

class StringIO
  def each_byte
    return to_enum(:each_byte) unless block_given?

    while (byte = Primitive.string_io_byte(self))
      yield byte
    end
    self
  end

  def each_char
    return to_enum(:each_char) unless block_given?

    while (character = Primitive.string_io_character(self))
      yield character
    end
    self
  end

  def each_codepoint
    return to_enum(:each_codepoint) unless block_given?

    while (character = Primitive.string_io_character(self))
      yield character.ord
    end
    self
  end
end
