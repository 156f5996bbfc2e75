# Ripper is the prism library's translation to it, which takes only Strings and leaves the spaces out of the tokens.

return if defined?(Ripper)

require "prism"

Ripper = Prism::Translation::Ripper

def Primitive.ripper_text(source)
  text = source.respond_to?(:gets) ? Enumerator.produce { source.gets }.take_while(&:itself).join : String.try_convert(source)
  text or raise TypeError, "wrong argument; expected String or IO, but got #{source.class}"
end

Ripper.prepend(Module.new do
  def initialize(source, *) = super(Primitive.ripper_text(source), *)
end)

Ripper.singleton_class.prepend(Module.new do
  def lex(text, path = "-", first_line = 1, **)
    text = Primitive.ripper_text(text)
    starts = text.each_line.with_object([0]) { |line, offsets| offsets << offsets.last + line.bytesize }
    reached = text.b.start_with?("\xEF\xBB\xBF".b) ? 3 : 0
    state = Ripper::Lexer::State.new(Ripper::EXPR_BEG)
    spaces_before = lambda do |stop|
      spaces_in(text, reached...stop, starts).map { |row, at, space| [[row + first_line, at], :on_sp, space, state] }
    end
    tokens = super(text, path, first_line).flat_map do |token|
      (line, column), _, spelling, following = token
      start = starts[line - first_line] + column
      spaces = spaces_before.(start)
      reached = [reached, start + spelling.bytesize].max
      state = following
      spaces << token.to_a
    end
    text.byteslice(reached..)&.b&.match?(/\A[ \t]+\z/) ? tokens + spaces_before.(text.bytesize) : tokens
  end

  def tokenize(...) = lex(...).map { it[2] }

  private

  # The row, the column and the text of each piece of a gap. A backslash that continues a line is a piece of its own.
  def spaces_in(text, gap, starts)
    offset = gap.begin
    (gap.size.zero? ? "" : text.byteslice(gap)).scan(/\\\r?\n|[^\\]+/).map do |space|
      row = (starts.bsearch_index { it > offset } || starts.size) - 1
      [row, offset - starts[row], space].tap { offset += space.bytesize }
    end
  end
end)

Ripper::Lexer.class_eval do
  const_set(:Elem, Struct.new(:pos, :event, :tok, :state, :message) do
    def initialize(pos, event, tok, state, message = nil)
      super(pos, event, tok, Ripper::Lexer::State.new(state.to_int), message)
    end

    def to_a = super.compact
  end)

  attr_reader :filename

  def initialize(source, filename = "-", first_line = 1)
    @text, @filename, @first_line = Primitive.ripper_text(source), filename, first_line
  end

  def lex(**) = Ripper.lex(@text, @filename, @first_line)
  def tokenize(**) = lex.map { it[2] }
  def parse(**) = lex.map { Ripper::Lexer::Elem.new(*it) }

  alias_method :scan, :parse
end

Ripper.autoload(:Filter, "ripper/filter")
