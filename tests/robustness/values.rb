# The awkward values of the sweep, as source. Each is made afresh for every call.
#
# Invariant: no value names anything outside the working directory. No text starts with "/", "~" or "|" or holds "..", no
# Symbol or text is the name of a method that `sweep.rb` leaves out, and no result becomes an argument.

# Spoils the receiver and the arguments of the call that is under way, and then collects what they have let go.
module Sabotage
  class << self
    # With a block, that is called in place of spoiling anything.
    def prepare(victims, kind, &meddle)
      @victims, @kind, @meddle, @left = victims, kind, meddle, 3
    end

    # Makes `strike` do nothing until the next `prepare`.
    def disable = @left = 0

    def strike
      return if (@left -= 1) < 0

      @meddle ? @meddle.call : @victims.each { |victim| spoil(victim) }
      GC.start(full_mark: false) if @left == 1
      Array.new(20) { [it.to_s * it, it] } if @left == 1
    end

    private def spoil(victim)
      case victim
      when String then [-> { victim.clear }, -> { victim << "é" * 300 }, -> { victim.force_encoding("UTF-16LE") }][@kind % 3].()
      when Array then [-> { victim.clear }, -> { victim.concat([[]] * 50) }, -> { victim.shift(2) }][@kind % 3].()
      when Hash, Set then @kind.even? ? victim.clear : victim.compare_by_identity
      when StringIO then @kind.even? ? victim.string.clear : victim.close
      when StringScanner then victim.string.clear
      when IO, Dir, Zlib::ZStream, Zlib::GzipFile, Queue then victim.close
      when Enumerator then victim.rewind
      end
      victim.freeze if @kind == 3 && !(Module === victim)
    rescue StandardError
      nil
    end
  end
end

# Passes for its value wherever Ruby converts one, and sabotages the call each time that it is asked anything.
class Saboteur
  CONVERSIONS = { Integer => %i[to_int to_i to_f to_r], String => %i[to_str to_path], Array => %i[to_ary to_a], Hash => %i[to_hash] }.freeze

  def initialize(value) = @value = value

  def respond_to_missing?(name, _private) = CONVERSIONS.fetch(@value.class, []).include?(name)

  def method_missing(name, ...) = respond_to_missing?(name, false) ? answer(@value) : super

  { "==": false, "===": true, "<=>": 1, eql?: false, hash: 1, to_s: "s", inspect: "i", to_json: "1", succ: 1, size: 3, write: 1, rand: 1 }
    .each { |name, value| define_method(name) { |*| answer(value.dup) } }

  def coerce(_other) = answer([1, @value])

  def call(*) = answer(@value)

  def read(*) = answer(@value)

  def each = 3.times { yield answer(@value) }

  private def answer(value)
    Sabotage.strike
    value
  end
end

module Values
  Pair = Struct.new(:left, :right)
  Point = Data.define(:x, :y)

  # Sizes are either small or beyond any memory: between the two, taking gigabytes is the right answer.
  INTEGERS = %w[0 1 2 3 -1 -2 -5 7 16 36 64 255 1000 0xd800 0x110000 -2**31 2**40 -2**40 2**62-1 -2**62 2**63-1 -2**63 2**64 -2**200].freeze

  STRINGS = <<~'RUBY'.lines(chomp: true)
    +""
    +"a"
    +"12"
    +"\n"
    +"a-z^\\1\\k<x>%s%*d"
    +"héllo wörld ☕\r\n"
    "one two,three\n" * 30
    "frozen".freeze
    +"a\0b"
    +"\xff\xe2\x82 a\xe2"
    "\xff\x00\x80".b
    "añ𝒳".encode("UTF-16LE")
    "a\0\0".dup.force_encoding("UTF-16BE")
    "a\0\0\0\xff\xff\xff\xff\1".dup.force_encoding("UTF-32LE")
    "\x82\xa0\x83\x5c\x82".dup.force_encoding("Shift_JIS")
    "\xa4\xa2\x8f".dup.force_encoding("EUC-JP")
    "\xe9t\xe9".dup.force_encoding("ISO-8859-1")
    "\xfe\xff\0a".dup.force_encoding("UTF-16")
    "a\e$B".dup.force_encoding("ISO-2022-JP")
  RUBY

  # What some methods need in order to get anywhere.
  NAMES = <<~'RUBY'.lines(chomp: true)
    +"file"
    +"folder"
    +"link"
    +"r+"
    +"UTF-16LE"
    +"EUC-JP"
    +"C*a2U"
    +"[1]"
    Zlib.gzip("a").tap { it[4, 4] = "\0" * 4 }
    Zlib.deflate("a" * 99)
    Encoding::UTF_8
    Encoding::BINARY
    Encoding::UTF_16LE
    Encoding::UTF_7
    :a
    :size
    :+
    :@a
    :@@a
    :A
    :U8
    :replace
    nil
    true
    false
    /(?<x>o)|(é)?\b/
    1..3
    Class.new { def a = 1 }
  RUBY

  SABOTEURS = <<~'RUBY'.lines(chomp: true)
    Saboteur.new(2)
    Saboteur.new(20)
    Saboteur.new(-1)
    Saboteur.new(+"o")
    Saboteur.new([+"x", 1])
    Saboteur.new({ a: +"x" })
    Array.new(12) { it.odd? ? Saboteur.new(it) : "x" * it }
    Array.new(12) { [Saboteur.new([it, it]), Saboteur.new(+"x")] }
    Array.new(12) { [Saboteur.new(it), Saboteur.new(it)] }.to_h
    Array.new(12) { Saboteur.new(it) }.to_set
    Saboteur.new(1)..Saboteur.new(9)
    Pair.new(Saboteur.new(1), Saboteur.new(2))
  RUBY

  # They show work that is quadratic, and loops that never let the collector or a signal in. Under
  # JRUN_GC_STRESS, making one would take minutes.
  LARGE = ENV.key?("JRUN_GC_STRESS") ? [] : <<~'RUBY'.lines(chomp: true)
    30_000.times.inject([]) { |inner, _| [inner] }
    Array.new(150_000, 0)
    Array.new(150_000) { it }
    Array.new(50_000, 1 << 400_000)
    Array.new(50_000, "a" * 50)
    Array.new(50_000) { [it, 0] }.to_h
    (1 << 1_000_000) - 3
    Rational((1 << 100_000) - 3, 3**60_000)
    "9" * 500_000
    "é a/" * 200_000
    "\xff" * 500_000
    ("\x82\xa0" * 300_000).force_encoding("Shift_JIS")
    StringIO.new("é" * 300_000)
    StringScanner.new("é" * 300_000)
  RUBY

  OTHERS = <<~'RUBY'.lines(chomp: true)
    Object.new
    BasicObject.new
    :""
    "é\xff".b.to_sym
    "é".encode("UTF-16LE").to_sym
    0.5
    -0.0
    -1e300
    5e-324
    Float::NAN
    Float::INFINITY
    -7r / 3
    Rational(1, 2**70)
    Complex(1, -2)
    Complex(Float::NAN, 1e300)
    Class.new(Numeric).new
    []
    [3, 1, 2]
    [nil, 1.5, :a, +"s", [2**64]].freeze
    Array.new(40) { "item #{it}" }
    [[1, 2], [3, 4], [5]]
    [1].tap { it << it }
    {}
    { a: 1, "b" => 2 }.freeze
    Array.new(20) { ["key #{it}", it] }.to_h
    {}.tap { it[:a] = it }
    Hash.new { |hash, key| hash[key] = Sabotage.strike }.compare_by_identity
    Set[1, +"a", [2]]
    Set.new.tap { it << it }
    -2...-9
    (2..)
    (..-1)
    nil..nil
    -2**63..2**63 - 1
    0..2**62
    2**64..2**65
    0.5..Float::INFINITY
    "a".."zz"
    1.step(by: -2)
    (0..2**62).step(2**61)
    (-5..).step(0.5)
    //
    /\xff/n
    Regexp.new("a".encode("UTF-16LE"))
    "héllo".match(/(?<x>l+)(z)?/)
    Encoding::Converter.new("UTF-8", "UTF-16BE")
    Encoding::Converter.new("EUC-JP", "ISO-8859-1", universal_newline: true)
    Class.new(String)
    Module.new { const_set(:A, 1) && class_variable_set(:@@a, 1) }
    Module.new.freeze
    Object.new.singleton_class
    Module.new { refine(String) { def a = 1 } }.refinements.first
    proc { |*values| Sabotage.strike || values.first }
    ->(a, b = 1, c:) { a }
    :size.to_proc
    1.method(:+)
    [].method(:push).unbind
    Object.new.instance_eval { a = 1; binding }
    Pair.new(1, +"a")
    Pair.new.tap { it.left = it }
    Point.new(1, [2])
    [1, 2, 3].each
    (1..).lazy.map { it }
    Enumerator.new { |out| out << 1 << Sabotage.strike }
    Enumerator.produce(1, &:succ)
    [1].each + [2]
    Enumerator.product([1, 2], 1..)
    Enumerator::Yielder.new { it }
    Fiber.new { Fiber.yield(it) }
    Fiber.new { Fiber.yield }.tap(&:resume)
    Fiber.new {}.tap(&:resume)
    Thread.new {}.join
    Thread.new { sleep 0.001 }
    Mutex.new.lock
    Queue.new([1])
    SizedQueue.new(1)
    Monitor.new
    RuntimeError.new("a")
    (1.a rescue $!)
    ("\xff".encode("UTF-16LE") rescue $!)
    Errno::ENOENT.new("a")
    caller_locations(0, 1).first
    Random.new(1)
    Time.at(1.5, in: "+09:00")
    Time.utc(-2**70)
    Time.at(2**33)
    Date.new(1582, 10, 4)
    Date.jd(2**70)
    DateTime.new(2001, 2, 3, 4, 5, 6.5r, "-03:00")
    BigDecimal("-1.25")
    BigDecimal("1e-999999999999")
    BigDecimal("9e999999999999")
    BigDecimal("NaN")
    File.open("file", "w+").tap { it << "é1\n\n2\xff" }.tap(&:rewind)
    File.open("file", "w+b:UTF-16LE:UTF-8").tap { it << "é1\n" }.tap(&:rewind)
    File.open("file", "w").tap(&:close)
    IO.pipe.then { |from, to| (to << "a\nb").close || from }
    File.stat("output")
    Dir.new(".")
    ARGF.class.new(+"file", +"link")
    IO::Buffer.new(24)
    IO::Buffer.for("héllo wörld").slice(1, 9)
    Pathname.new("folder")
    Pathname.new("file")
    Pathname.new("a/\xff")
    StringIO.new(+"é1\n\n2\xff")
    StringIO.new(+"abc").tap { it.pos = 2**40 }
    StringIO.new("añ".encode("UTF-16LE").freeze)
    StringScanner.new(+"héllo 12").tap { it.scan(/(?<x>h)(z)?/) }
    StringScanner.new(+"héllo").tap { it.pos = 2 }
    StringScanner.new("abc" * 20).tap { it.scan_until(/c(a)/) && it.string.clear }
    Benchmark::Tms.new(1.0)
    Digest::SHA2.new
    Digest::MD5.new
    JSON::State.new(indent: " ")
    JSON::Coder.new { it }
    Zlib::Deflate.new
    Zlib::Inflate.new
    Zlib::GzipWriter.new(StringIO.new)
    Zlib::GzipReader.new(StringIO.new(Zlib.gzip("é1\n\n2")))
    UNIXSocket.pair.then { |near, far| (far << "a\nb").close || near }
    Addrinfo.new([Socket::AF_INET, 0, 127, 0, 0, 1].pack("SnC4x8"))
    ObjectSpace::WeakMap.new.tap { it[it] = 1 }
    ObjectSpace::WeakKeyMap.new.tap { it[it] = 1 }
    ENV
  RUBY

  KEYWORDS = %w[
    base buffer by capacity cause chomp encoding exception fallback flags freeze half highlight in invalid limit max_nesting
    mode offset order precision random replace size storage symbolize_names timeout to undef uplevel xml
  ].freeze

  MAKERS = Hash.new { |makers, source| makers[source] = module_eval("-> { #{source} }") }

  def self.make_files
    File.write("file", "é1\n\n2")
    File.symlink("file", "link")
    Dir.mkdir("folder")
  end

  def self.make(source) = MAKERS[source].call
end
