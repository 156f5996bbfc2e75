# Compressing and decompressing streams, with their buffers.

module Zlib
  VERSION = "3.2.3"

  BINARY, TEXT, UNKNOWN = 0, 1, 2
  ASCII = TEXT
  DEFAULT_COMPRESSION, NO_COMPRESSION, BEST_SPEED, BEST_COMPRESSION = -1, 0, 1, 9
  DEFAULT_STRATEGY, FILTERED, HUFFMAN_ONLY, RLE, FIXED = 0, 1, 2, 3, 4
  MAX_WBITS, DEF_MEM_LEVEL, MAX_MEM_LEVEL = 15, 8, 9
  NO_FLUSH, SYNC_FLUSH, FULL_FLUSH, FINISH = 0, 2, 3, 4
  OS_MSDOS, OS_AMIGA, OS_VMS, OS_UNIX, OS_VMCMS, OS_ATARI, OS_OS2 = 0, 1, 2, 3, 4, 5, 6
  OS_MACOS, OS_ZSYSTEM, OS_CPM, OS_TOPS20, OS_WIN32, OS_QDOS, OS_RISCOS, OS_UNKNOWN = 7, 8, 9, 10, 11, 12, 13, 255
  OS_CODE = OS_UNIX

  class InProgressError < Error; end

  module_function

  def zlib_version = ZLIB_VERSION.dup

  def deflate(data, level = nil, &) = Deflate.deflate(data, level, &)

  def inflate(data, &) = Inflate.inflate(data, &)

  class ZStream
    # A block gets the output in pieces of this size.
    CHUNK = 16_384
    private_constant :CHUNK

    def initialize(*settings)
      @stream = Primitive.zlib_open(*settings)
      @mutex = Mutex.new
      @avail_out = 0
      clear
    end

    def initialize_copy(_other)
      @stream = nil
      @mutex = Mutex.new
      @input = @input.dup
      @output = @output.dup
    end

    attr_accessor :avail_out

    def avail_in = stream && @input.bytesize

    def total_in = Primitive.zlib_counters(stream)[0]

    def total_out = Primitive.zlib_counters(stream)[1]

    def adler = Primitive.zlib_counters(stream)[2]

    def data_type = Primitive.zlib_counters(stream)[3]

    def finished? = stream && @finished
    alias stream_end? finished?

    def closed? = !@stream
    alias ended? closed?

    def close = @stream = Primitive.zlib_close(stream)
    alias end close

    def reset
      Primitive.zlib_reset(stream)
      clear
    end

    def finish(&)
      run("", FINISH, &) unless finished?
      flush_next_out(&)
    end

    def flush_next_in = @input.slice!(0..)

    def flush_next_out
      return if block_given? && !@finished

      output, @output = @output, String.new
      return output unless block_given?

      yield output
      nil
    end

    private

    def stream = @stream || raise(Error, "stream is not ready")

    def clear
      @input = String.new
      @output = String.new
      @finished = false
      nil
    end

    def run(data, flush, &)
      bytes = Primitive.zlib_bytes(data)
      raise InProgressError, "zlib stream is in progress" if @is_running

      begin
        @is_running = true
        @input = @input.empty? ? bytes : @input << bytes
        process_input(flush, &)
      ensure
        @is_running = false
      end
    end

    def process_input(flush)
      while true
        case Primitive.zlib_run(stream, @input, @output, flush, block_given? ? CHUNK : nil)
        when :full then yield @output.slice!(0..)
        when :needs_dictionary
          Primitive.zlib_dictionary(stream, @dictionaries[adler] || raise(NeedDict, "need dictionary"))
        when :finished then break @finished = true
        else break
        end
      end
    end
  end

  class Deflate < ZStream
    def self.deflate(data, level = nil, &)
      deflater = new(level)
      deflater.deflate(Primitive.zlib_bytes(data), FINISH, &)
    ensure
      deflater&.close
    end

    def initialize(level = nil, window_bits = nil, memory = nil, strategy = nil)
      level ||= DEFAULT_COMPRESSION
      super(window_bits || MAX_WBITS, level, memory || DEF_MEM_LEVEL, strategy || DEFAULT_STRATEGY)
    end

    def initialize_copy(other)
      copy = Primitive.zlib_copy(other.__send__(:stream))
      super
      @stream = copy
    end

    def <<(data) = tap { run(data || "", data ? NO_FLUSH : FINISH) }

    def deflate(data, flush = nil, &)
      @mutex.synchronize do
        run(data || "", data ? flush || NO_FLUSH : FINISH, &)
        flush_next_out(&)
      end
    end

    def flush(mode = nil, &) = mode == NO_FLUSH ? stream && flush_next_out(&) : deflate("", mode || SYNC_FLUSH, &)

    def params(level, strategy)
      @output << Primitive.zlib_parameters(stream, level || DEFAULT_COMPRESSION, strategy || DEFAULT_STRATEGY)
      nil
    end

    def set_dictionary(dictionary) = dictionary.tap { Primitive.zlib_dictionary(stream, dictionary) }
  end

  class Inflate < ZStream
    def self.inflate(data, &)
      inflater = new
      inflater.__send__(:run, data, SYNC_FLUSH, &)
      inflater.finish(&)
    ensure
      inflater&.close
    end

    def initialize(window_bits = nil)
      @dictionaries = {}
      super(window_bits || MAX_WBITS)
    end

    # What follows the end of the compressed data passes through to the output.
    def <<(data)
      if finished?
        @output << Primitive.zlib_bytes(data) if data
      else
        run(data || "", data ? SYNC_FLUSH : FINISH)
        @output << flush_next_in if @finished
      end
      self
    end

    def inflate(data, buffer: nil, &block)
      return @mutex.synchronize { inflate_data(data, &block) } unless buffer

      buffer = Primitive.implicit_string(buffer)
      fill_and_yield = proc { |chunk| yield fill_buffer(buffer, chunk) } if block
      output = @mutex.synchronize { inflate_data(data, &fill_and_yield) }
      output && fill_buffer(buffer, output)
    end

    def add_dictionary(dictionary)
      @dictionaries[Zlib.adler32(dictionary)] = dictionary
      self
    end

    def set_dictionary(dictionary)
      Primitive.zlib_dictionary(stream, dictionary)
      dictionary
    end

    def sync(data) = Primitive.zlib_synchronise(stream, @input << Primitive.zlib_bytes(data))

    def sync_point? = Primitive.zlib_sync_point?(stream)

    private

    def inflate_data(data, &)
      if finished?
        output = data ? String.new : flush_next_out(&)
        @output << Primitive.zlib_bytes(data) if data
      else
        run(data || "", data ? SYNC_FLUSH : FINISH, &)
        output = flush_next_out(&)
        @output << flush_next_in if @finished
      end
      output
    end

    def fill_buffer(buffer, data) = buffer.replace(data.force_encoding(buffer.encoding))
  end
end
