# What every digest can do, given `update`, `finish`, `reset` and `block_length`.

module Digest
  VERSION = "3.2.1"
  REQUIRE_MUTEX = Mutex.new

  define_singleton_method(:const_missing) do |name|
    library = %i[SHA256 SHA384 SHA512].include?(name) ? "digest/sha2" : "digest/#{name.downcase}"
    begin
      require library
    rescue LoadError
      raise LoadError, "library not found for class Digest::#{name} -- #{library}"
    end
    const_defined?(name, false) ? const_get(name) : super(name)
  end

  module Instance
    def update(_data) = raise("#{self.class} does not implement update()")
    alias << update

    def reset = raise("#{self.class} does not implement reset()")

    def block_length = raise("#{self.class} does not implement block_length()")

    def digest_length = digest.bytesize

    def length = digest_length
    alias size length

    def new = dup.reset

    def digest(data = Primitive.undefined)
      return dup.__send__(:finish) unless Primitive.given?(data)

      reset
      update(data)
      digest!
    end

    def digest! = finish.tap { reset }

    def hexdigest(*data) = Digest.hexencode(digest(*data))

    def hexdigest! = Digest.hexencode(digest!)

    def base64digest(data = nil) = [data ? digest(data) : digest].pack("m0")

    def base64digest! = [digest!].pack("m0")

    def to_s = hexdigest

    def inspect = "#<#{self.class}: #{hexdigest}>"

    def ==(other) = Instance === other ? digest == other.digest : to_s == String.try_convert(other)

    def file(path)
      File.open(path, "rb") do |file|
        chunk = String.new
        update(chunk) while file.read(65_536, chunk)
      end
      self
    end

    private def finish = raise("#{self.class} does not implement finish()")
  end

  class Class
    include Instance

    def self.digest(data = raise(ArgumentError, "no data given"), *rest)
      new(*rest).digest(Primitive.digest_input(data))
    end

    def self.hexdigest(*arguments) = Digest.hexencode(digest(*arguments))

    def self.base64digest(data, *rest) = [digest(data, *rest)].pack("m0")

    def self.file(path, *rest) = new(*rest).file(path)
  end

  # Any of the SHA-2 family, chosen by its number of bits.
  class SHA2 < Class
    def initialize(bits = 256)
      algorithm = { 256 => SHA256, 384 => SHA384, 512 => SHA512 }[bits]
      raise ArgumentError, "unsupported bit length: #{bits.inspect}" unless algorithm

      @inner = algorithm.new
    end

    def initialize_copy(_other) = @inner = @inner.dup

    def update(data) = tap { @inner << data }
    alias << update

    def reset = tap { @inner.reset }

    def block_length = @inner.block_length

    def digest_length = @inner.digest_length

    def inspect = "#<#{self.class}:#{digest_length * 8} #{hexdigest}>"

    private def finish = @inner.digest!
  end
end

# Unlike a constant reference, this waits for a thread that is still loading the class.
private def Digest(name)
  Digest::REQUIRE_MUTEX.synchronize { Digest.const_missing(name.to_sym) }
rescue LoadError
  Digest.const_defined?(name, false) ? Digest.const_get(name, false) : raise
end
