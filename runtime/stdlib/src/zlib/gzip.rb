# The gzip format (RFC 1952): a header, raw deflated data, and a footer with their checksum and size.

module Zlib
  module_function

  def gzip(data, level: nil, strategy: nil)
    writer = GzipWriter.new(StringIO.new(String.new), level, strategy)
    writer.write(Primitive.zlib_bytes(data))
    writer.finish.string
  end

  def gunzip(data)
    bytes = Primitive.zlib_bytes(data)
    raise GzipFile::Error, "unexpected end of string" if bytes.bytesize < 10

    GzipReader.wrap(StringIO.new(bytes), encoding: Encoding::BINARY, &:read)
  rescue GzipFile::NoFooter => error
    raise error.input ? GzipFile::Error.new("unexpected end of string") : error, cause: nil
  end

  class GzipFile
    class Error < Zlib::Error
      attr_reader :input

      def inspect = @input ? "#{super.chop}, input=#{@input.inspect}>" : super
    end

    class NoFooter < Error; end
    class CRCError < Error; end
    class LengthError < Error; end

    IS_MULTIPART, HAS_EXTRA, HAS_NAME, HAS_COMMENT, IS_ENCRYPTED, RESERVED_FLAGS = 2, 4, 8, 16, 32, 0xc0
    private_constant :IS_MULTIPART, :HAS_EXTRA, :HAS_NAME, :HAS_COMMENT, :IS_ENCRYPTED, :RESERVED_FLAGS

    def self.wrap(*arguments, **options, &) = yield_and_close(new(*arguments, **options), &)

    private_class_method def self.open_file(path, mode, arguments, options, &)
      io = File.open(path, mode)
      begin
        file = new(io, *arguments, **options)
      ensure
        io.close unless file
      end
      yield_and_close(file, &)
    end

    private_class_method def self.yield_and_close(file)
      return file unless block_given?

      begin
        yield file
      ensure
        file.close unless file.closed?
      end
    end

    def initialize(io, stream, options)
      @io = io
      @stream = stream
      @crc = 0
      @sync = false
      names = options[:external_encoding] || options[:encoding]
      external, @internal = names&.to_s&.split(":")
      @external = external ? Encoding.find(external) : Encoding.default_external
      @internal ||= options[:internal_encoding]
      @conversion_options = options.except(:encoding, :external_encoding, :internal_encoding)
      define_path_reader if io.respond_to?(:path)
    end

    def to_io = stream && @io

    def crc = stream && @crc

    def level = stream && @level

    def os_code = stream && @os_code

    def mtime = stream && Time.at(@mtime || 0)

    def orig_name = stream && @name&.dup

    def comment = stream && @comment&.dup

    def sync = stream && @sync

    def sync=(flag)
      @sync = stream && !!flag
    end

    def external_encoding = @internal ? Encoding.find(@internal) : @external

    def total_in = stream.total_in

    def total_out = stream.total_out

    def closed? = !@stream

    def finish
      conclude(stream)
      @io
    ensure
      @stream = @stream&.close
    end

    def close
      return if closed?

      finish.tap { |io| io.close if io.respond_to?(:close) }
    end

    private

    def stream = @stream || raise(Error, "closed gzip stream")

    def define_path_reader
      path = @io.path
      define_singleton_method(:path) { path }
    rescue IOError
      nil
    end

    # Text that cannot be converted is returned unchanged.
    def transcode(text, encoding)
      text.encode(encoding, **@conversion_options)
    rescue EncodingError
      text
    end
  end

  # What is written waits in a StringIO, since the compressor takes one long piece much faster than many short ones.
  class GzipWriter < GzipFile
    MOST_PENDING = 8192
    private_constant :MOST_PENDING

    def self.open(path, *settings, **options, &) = open_file(path, "wb", settings, options, &)

    def initialize(io, level = nil, strategy = nil, **options)
      super(io, Deflate.new(level, -MAX_WBITS, nil, strategy), options)
      @level = level || DEFAULT_COMPRESSION
      @os_code = OS_CODE
      @pending = StringIO.new(String.new)
    end

    def mtime=(time)
      @mtime = Integer(header_field(time))
    end

    def orig_name=(name)
      @name = header_field(name.to_str.partition("\0").first)
    end

    def comment=(comment)
      @comment = header_field(comment.to_str.partition("\0").first)
    end

    def total_in = super + @pending.size

    def total_out = (@pending.size == 0 || compress) && super

    def crc = Zlib.crc32(@pending.string, super)

    def pos = total_in
    alias tell pos

    def write(*values)
      values.sum do |value|
        data = String === value ? value : value.to_s
        data = transcode(data, @external) if @internal && @external != Encoding::BINARY
        gather { @pending.write(data) }
      end
    end

    def <<(value) = tap { write(value) }

    def puts(*values) = print_with { |io| io.puts(*values) }

    def print(*values) = print_with { |io| io.print(*values) }

    def printf(*values) = print_with { |io| io.printf(*values) }

    def putc(value)
      gather { @pending.putc(String === value && !value.empty? ? value.getbyte(0) : value) }
      value
    end

    def flush(mode = nil)
      compress(mode || SYNC_FLUSH)
      @io.flush if @io.respond_to?(:flush)
      self
    end

    private

    def gather
      result = stream && yield
      emit("") unless @has_header
      compress(@sync ? SYNC_FLUSH : NO_FLUSH) if @sync || @pending.size >= MOST_PENDING
      result
    end

    def print_with
      return gather { yield @pending } unless @internal

      text = StringIO.new
      yield(text).tap { write(text.string) }
    end

    def compress(flush = NO_FLUSH)
      emit(deflate_pending(flush))
      true
    end

    def deflate_pending(flush)
      data = stream && @pending.string
      @pending.string = String.new
      @crc = Zlib.crc32(data, @crc)
      @stream.deflate(data, flush)
    end

    def header_field(value) = stream && @has_header ? raise(GzipFile::Error, "header is already written") : value

    def header
      @has_header = true
      flags = (@name ? HAS_NAME : 0) | (@comment ? HAS_COMMENT : 0)
      speed = @level == BEST_COMPRESSION ? 2 : @level == BEST_SPEED ? 4 : 0
      fixed = [0x1f, 0x8b, 8, flags, @mtime ||= Time.now.to_i, speed, @os_code].pack("C4VC2")
      [@name, @comment].each { |text| [text].pack("Z*", buffer: fixed) if text }
      fixed
    end

    def emit(data)
      data = header + data unless @has_header
      return if data.empty?

      @io.write(data)
      @io.flush if @sync && @io.respond_to?(:flush)
    end

    # The rest and the footer go in one write, so that they are whole even if that raises.
    def conclude(stream)
      rest = stream.finished? ? String.new : deflate_pending(FINISH)
      emit([@crc, stream.total_in].pack("VV", buffer: rest))
    end
  end

  # Decompressed data waits in a StringIO, which does the reading once there is enough in it.
  class GzipReader < GzipFile
    include Enumerable

    def self.open(path, **options, &) = open_file(path, "rb", [], options, &)

    def self.zcat(io, **options, &)
      all = String.new unless block_given?
      loop do
        reader = new(io, **options)
        block_given? ? reader.each(&) : all << reader.read.force_encoding(Encoding::BINARY)
        reader.read
        io.pos -= reader.unused&.bytesize || 0
        break all if reader.finish.eof?
      end
    end

    def initialize(io, **options)
      super(io, Inflate.new(-MAX_WBITS), options)
      @input = String.new
      @data = StringIO.new(String.new(encoding: @external))
      start
    end

    def lineno = stream && @data.lineno

    def lineno=(number)
      @data.lineno = number
    end

    def total_in = super + (@is_verified ? 8 : 0)

    def total_out = super - waiting
    alias pos total_out
    alias tell total_out

    def eof?
      nil while waiting.zero? && refill
      waiting.zero?
    end
    alias eof eof?

    def unused
      verify if stream.finished? && waiting.zero?
      @input.dup if @is_verified && !@input.empty?
    end

    def rewind
      @io.seek(-@taken, IO::SEEK_CUR)
      stream.reset
      @input.clear
      @data.string = String.new(encoding: @external)
      start
      0
    end

    def read(length = nil, buffer = nil)
      raise ArgumentError, "negative length #{length} given" if length&.negative?

      data = supply(length || Float::INFINITY).read(length, buffer)
      return data if length

      data.empty? ? data.force_encoding(Encoding::BINARY) : convert(data)
    end

    def readpartial(length, buffer = nil) = supply(1).read(length, buffer) || end_of_file

    def getbyte = supply(1).getbyte

    def getc = convert(supply(4).getc)

    def readbyte = getbyte || end_of_file

    def readchar = getc || end_of_file

    def ungetbyte(byte) = stream && @data.ungetbyte(Integer(byte))

    def ungetc(character) = stream && (Integer === character ? ungetbyte(character) : @data.ungetbyte(character.to_str))

    def gets(*arguments, chomp: false) = Primitive.zlib_remember_line(next_line(arguments, chomp))

    def readline(...) = gets(...) || end_of_file

    def readlines(...) = each(...).to_a

    def each(*arguments, chomp: false)
      return to_enum(:each, *arguments, chomp:) unless block_given?

      while (line = next_line(arguments, chomp))
        yield line
      end
      self
    end
    alias each_line each

    def each_byte
      return to_enum(:each_byte) unless block_given?

      while (byte = getbyte)
        yield byte
      end
    end

    def each_char
      return to_enum(:each_char) unless block_given?

      while (character = getc)
        yield character
      end
    end

    private

    def next_line(arguments, chomp)
      return String.new if arguments.last == 0

      separator = arguments.empty? || Integer === arguments.first ? $/ : arguments.first
      return next_paragraph(arguments[1], chomp) if separator == ""

      searched = 0
      until separator && Primitive.zlib_contains?(@data.string, separator, @data.pos + searched)
        searched = [waiting - (separator&.bytesize || 0), 0].max
        break unless refill
      end
      line = arguments.empty? && !chomp ? @data.gets : @data.gets(*arguments, chomp:)
      verify if !line && stream.finished?
      convert(line)
    end

    def next_paragraph(limit, chomp)
      skip_newlines
      next_line(["\n\n", limit], chomp).tap { skip_newlines }
    end

    def skip_newlines
      @data.pos += 1 while !eof? && @data.string.getbyte(@data.pos) == 10
    end

    def end_of_file = raise(EOFError, "end of file reached")

    def convert(text) = @internal && text ? transcode(text, @internal) : text

    def waiting = @data.size - @data.pos

    def fetch
      chunk = @io.respond_to?(:readpartial) ? @io.readpartial(2048) : @io.read(2048)
      @taken += chunk.bytesize if chunk
      chunk && (@input << chunk.b)
    rescue EOFError
      nil
    end

    # Reads until the input buffer has `length` bytes, and returns whether it does.
    def fill_input(length)
      (fetch or return false) while @input.bytesize < length
      true
    end

    def raise_with_input(error_class, message)
      error = error_class.new(message)
      error.instance_variable_set(:@input, @input.dup) unless @input.empty?
      raise error
    end

    def take_bytes(length)
      fill_input(length) ? @input.slice!(0, length) : raise(GzipFile::Error, "unexpected end of file")
    end

    def take_footer = fill_input(8) ? take_bytes(8) : raise_with_input(NoFooter, "footer is not found")

    def take_text
      (fetch or raise GzipFile::Error, "unexpected end of file") until (length = @input.index("\0"))
      take_bytes(length + 1).chop
    end

    def start
      @taken = @crc = 0
      @is_verified = false
      raise_with_input(GzipFile::Error, "not in gzip format") unless fill_input(10) && @input.unpack1("n") == 0x1f8b

      method, flags, @mtime, speed, @os_code = take_bytes(10).unpack("x2CCVCC")
      raise GzipFile::Error, "unsupported compression method #{method}" unless method == 8
      raise GzipFile::Error, "multi-part gzip file is not supported" if flags.anybits?(IS_MULTIPART)
      raise GzipFile::Error, "encrypted gzip file is not supported" if flags.anybits?(IS_ENCRYPTED)
      raise GzipFile::Error, format("unknown flags 0x%02x", flags) if flags.anybits?(RESERVED_FLAGS)

      @level = speed.anybits?(4) ? BEST_SPEED : speed.anybits?(2) ? BEST_COMPRESSION : DEFAULT_COMPRESSION
      take_bytes(take_bytes(2).unpack1("v")) if flags.anybits?(HAS_EXTRA)
      @name = take_text if flags.anybits?(HAS_NAME)
      @comment = take_text if flags.anybits?(HAS_COMMENT)
      refill unless @input.empty?
    end

    # Decompresses some more, unless the end has been reached.
    def refill
      return false if stream.finished?

      fetch or raise GzipFile::Error, "unexpected end of file" if @input.empty?
      data = @stream.inflate(@input.slice!(0..))
      @input << @stream.flush_next_out
      @crc = Zlib.crc32(data, @crc)
      @data.string.force_encoding(Encoding::BINARY).slice!(0, @data.pos)
      @data.string.concat(data).force_encoding(@external)
      @data.pos = 0
    end

    def supply(length)
      nil while waiting < length && refill
      verify if stream.finished? && waiting.zero?
      @data
    end

    def verify
      return if @is_verified

      @is_verified = true
      crc, size = take_footer.unpack("VV")
      raise CRCError, "invalid compressed data -- crc error" unless crc == @crc
      raise LengthError, "invalid compressed data -- length error" unless size == @stream.total_out & 0xffff_ffff
    end

    def conclude(stream) = (verify if stream.finished? && waiting.zero?)
  end
end
