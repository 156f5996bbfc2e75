# ARGF: the files that ARGV names as one stream, or standard input if it names none.

argf_class = Class.new do
  include Enumerable

  attr_reader :argv, :lineno

  def initialize(*argv)
    @argv = argv
    @lineno = 0
    @file = @path = @inplace_mode = @encodings = @replacement = nil
    @binmode = @started = @exhausted = false
    self
  end

  def initialize_copy(_source)
    @argv = @argv.dup
    self
  end

  def to_s = "ARGF".b
  def binmode? = @binmode
  def file = (advance; @file)
  def filename = (advance; @path)
  def to_io = file.to_io
  def closed? = file.closed?
  def fileno = current("no stream").fileno
  def pos = current("no stream to tell").pos
  def seek(*) = current("no stream to seek").seek(*)
  def external_encoding = @file ? @file.external_encoding : Encoding.default_external
  def internal_encoding = @file ? @file.internal_encoding : Encoding.default_external
  def inplace_mode = @inplace_mode&.dup

  def pos=(position)
    current("no stream to set position").__send__(:pos=, position)
  end

  def lineno=(number)
    update_lineno(Primitive.to_long(number))
    number
  end

  def inplace_mode=(extension)
    extension = extension ? Primitive.implicit_string(extension).dup : nil
    raise ArgumentError, "string contains null byte" if extension&.each_char&.any? { it.bytes.all?(0) }

    @inplace_mode = extension
    self
  end

  def binmode
    @binmode = true
    self
  end

  def set_encoding(...)
    stream = current("no stream to set encoding").set_encoding(...)
    @encodings = [stream.external_encoding, stream.internal_encoding]
    self
  end

  def rewind
    stream = current("no stream to rewind")
    @lineno -= stream.lineno
    stream.rewind
  end

  def eof?
    raise IOError, "closed stream" unless advance

    @file.eof?
  end

  def skip
    finish_file if @started && !@exhausted
    self
  end

  def close
    finish_file if advance
    @lineno = 0 if @argv.empty?
    self
  end

  def gets(...)
    line = from_any { it.gets(...) }
    update_lineno(@lineno + 1) if line
    $_ = line
  end

  def getc = from_any(&:getc)
  def getbyte = from_any(&:getbyte)
  def readline(...) = gets(...) || end_of_file
  def readchar = getc || end_of_file
  def readbyte = getbyte || end_of_file

  def each_line(*arguments, **options)
    return to_enum(:each_line, *arguments, **options) unless block_given?

    raise ArgumentError, "invalid limit: 0 for each_line" if 0 == arguments.last

    last_line = $_
    while (line = gets(*arguments, **options))
      $_ = last_line
      yield line
    end
    $_ = last_line
    self
  end

  def readlines(*, **) = each_line(*, **).to_a

  def each_byte
    return to_enum(:each_byte) unless block_given?

    while (byte = getbyte) do yield byte end
    self
  end

  def each_char
    return to_enum(:each_char) unless block_given?

    while (character = getc) do yield character end
    self
  end

  def each_codepoint = block_given? ? each_char { yield it.ord } : to_enum(:each_codepoint)

  def read(length = nil, buffer = nil)
    length = Primitive.to_long(length) unless nil == length
    text = Primitive.implicit_string(buffer).clear unless nil == buffer
    while advance
      piece = @file.read(length)
      text = text ? text << piece : piece if piece
      break if length && piece && (length -= piece.bytesize).zero?

      finish_file
      break if @file.equal?($stdin)
    end
    text
  end

  def readpartial(length, buffer = nil) = read_once(buffer, true) { |file, string| file.readpartial(length, string) }

  def read_nonblock(length, buffer = nil, exception: true)
    raise ArgumentError, "expected true or false as exception: #{exception.inspect}" unless [true, false].include?(exception)

    read_once(buffer, exception) { |file, string| file.read_nonblock(length, string, exception:) }
  end

  def to_write_io = @replacement || raise(IOError, "not opened for writing")
  def write(*) = to_write_io.write(*)
  def print(*) = to_write_io.print(*)
  def puts(*) = to_write_io.puts(*)
  def printf(*) = to_write_io.printf(*)
  def putc(character) = to_write_io.putc(character)
  def <<(text) = (write(text); self)

  alias inspect to_s
  alias path filename
  alias to_i fileno
  alias tell pos
  alias eof eof?
  alias each each_line
  alias to_a readlines

  private

  def _dump(_depth) = raise(TypeError, "no _dump_data is defined for class ARGF.class")
  def end_of_file = raise(EOFError, "end of file reached")
  def current(complaint) = advance ? @file : raise(ArgumentError, complaint)

  # Only the global ARGF keeps `$.` equal to its own line number.
  def update_lineno(number)
    @lineno = number
    $. = number if equal?(ARGF)
  end

  # Opens the next file if the last is finished, and tells whether there is one to read.
  def advance
    if @argv.empty? && (!@started || @path == "-")
      @file, @path, @exhausted = $stdin, "-", false
      if @inplace_mode
        Primitive.warn("Can't do inplace edit for stdio")
        $stdout = STDOUT
      end
    elsif !@argv.empty? && (!@started || @exhausted)
      @started = @exhausted = true
      open_file(File.path(@argv.shift)) while @exhausted && !@argv.empty?
    end
    @started = true
    @file.binmode if @binmode && !@exhausted
    !@exhausted
  end

  # Leaves the stream exhausted if the file must be skipped.
  def open_file(path)
    @path = path
    return Primitive.warn("Can't do inplace edit for stdio; skipping") if path == "-" && @inplace_mode

    file = path == "-" ? $stdin : File.open(path)
    return file.close if @inplace_mode && !replace_file(file, path)

    @file = file
    @file.set_encoding(*@encodings) if @encodings
    @exhausted = false
  end

  # Moves `file` to its backup, and sends standard output to a new file at `path`. Returns `nil` if it cannot be moved.
  def replace_file(file, path)
    backup_path = path + (@inplace_mode.encoding.ascii_compatible? ? @inplace_mode : @inplace_mode.encode(path.encoding))
    begin
      @inplace_mode.empty? ? File.unlink(path) : File.rename(path, backup_path)
    rescue SystemCallError => error
      action = @inplace_mode.empty? ? "remove #{path}" : "rename #{path} to #{backup_path}"
      return Primitive.warn("Can't #{action}: #{error.class.new.message}, skipping file")
    end
    $stdout.close if File === $stdout && !$stdout.equal?(STDOUT)
    $stdout = @replacement = File.open(path, "w", file.stat.mode)
    copy_permissions(file.stat, @replacement)
    @replacement
  end

  def copy_permissions(stat, file)
    file.chmod(stat.mode)
    file.chown(stat.uid, stat.gid)
  rescue Errno::EPERM
    # Only a privileged process may give a file to another owner.
  end

  def finish_file
    @file.close unless @path == "-"
    @exhausted = true
    @replacement&.flush unless @replacement&.closed?
    @replacement = nil
  end

  # What the block reads from the first file that is not at its end.
  def from_any
    while advance
      result = yield @file
      return result if result

      finish_file
      break if @path == "-" && @argv.empty?
    end
  end

  def read_once(buffer, raises)
    buffer &&= Primitive.implicit_string(buffer).clear
    if advance
      begin
        result = yield @file, buffer
        return result if result
      rescue EOFError
        # The end of one file is the end of the stream only if it is the last.
      end
      finish_file
      return buffer || +"" unless @argv.empty?
    end
    end_of_file if raises
  end
end

Primitive.name_argf_class(argf_class)
ARGF = argf_class.new
ARGF.instance_variable_set(:@argv, ARGV)
