# Feeds the parsers with mutations of valid input, and uses what they accept.

require "bigdecimal"
require "date"
require "json"
require "zlib"
require_relative "values"

module Parsers
  NUMBERS = %w[0 -1 9 61 255 1000 99999 1099511627776 9223372036854775807 9223372036854775808 -9223372036854775808 1e400].freeze
  BYTES = ["\0", "\xff", "\x80", "\x7f", "\x04", "\xfc", "\x04\xff\xff\xff\x3f", "é", "\n"].freeze
  ENCODINGS = [*[Encoding::UTF_8] * 8, Encoding::BINARY, Encoding::BINARY, Encoding::Shift_JIS, Encoding::UTF_16LE].freeze
  # A size of seven to twelve digits is a fair request for gigabytes.
  COSTLY_SIZE = /(?<!\d)0*[1-9]\d{6,11}(?!\d)/n

  # `examples` has a list for each text that `source` takes as `a` and `b`. It may also use the number `n`.
  Target = Struct.new(:name, :source, :examples) do
    def run(trial, random, count)
      parse = Values.module_eval("->(n, a, b = nil) { #{source} }")
      accepted = examples.map(&:dup)
      (count * 100).times do
        # Texts at the same position belong together.
        position = random.rand(accepted.first.size)
        texts = accepted.map { it[position % it.size].dup }
        changed = random.rand(texts.size)
        texts[changed] = mutate(texts[changed].b, examples[changed], random).force_encoding(ENCODINGS.sample(random:))
        next if texts[changed].b.then { it.match?(COSTLY_SIZE) || it.delete("_").match?(COSTLY_SIZE) }

        number = random.rand(1000)
        shown = texts.map { "#{it.b.inspect}.b.force_encoding(#{it.encoding.name.inspect})" }.join(", ")
        next unless trial.call("n, a, b = #{number}, #{shown}; #{source}") { parse.call(number, *texts).inspect }

        accepted.zip(texts) { |list, text| list << text } if texts[changed].bytesize < 300 && random.rand(20) == 0
      end
    end

    private def mutate(text, others, random)
      random.rand(1..3).times do
        at, length = random.rand(text.size + 1), random.rand(4)
        text[at, length] =
          case random.rand(7)
          when 0 then ""
          when 1 then random.bytes(length)
          when 2 then NUMBERS.sample(random:)
          when 3 then BYTES.sample(random:).b
          when 4 then text[at, length] * [2, 3, 100].sample(random:)
          else others.sample(random:).b.then { it[random.rand(it.size + 1), random.rand(1..8)] }
          end
      end
      text
    end
  end

  # Writes well-formed dumps in which any class stands in any role, which mutation alone would almost never do.
  Forger = Struct.new(:name) do
    def run(trial, random, count)
      @random = random
      @names = ObjectSpace.each_object(Module).filter_map(&:name).grep_v(/\A(Errno|Sweep|Supervisor|Gem|Psych)|\./).sort
      (count * 100).times do
        dump = "\x04\x08".b + value(3)
        trial.call("Marshal.load(#{dump.inspect})") do
          loaded = Marshal.load(dump)
          [-> { loaded.inspect }, -> { loaded.hash }, -> { loaded == loaded.dup }, -> { Marshal.dump(loaded) }].each { it.call rescue nil }
        end
      end
    end

    private

    def pick(list) = list.sample(random: @random)

    def text(bytes) = Marshal.dump(bytes.bytesize)[3..] + bytes.b

    def class_name = pick([pick(@names), pick(%w[Range Rational Complex Time Date Set Random Regexp Hash Values::Pair Values::Point KeyError])])

    def listed(&) = @random.rand(7).then { |count| Marshal.dump(count)[3..] + Array.new(count, &).join }

    def variables(depth)
      names = %w[E K @a @hash begin end excl left right x y mesg bt cause offset zone year nano_num nano_den submicro encoding numerator real]
      listed { ":#{text(pick(names))}#{value(depth - 1)}" }
    end

    def value(depth)
      return pick(["@\0", "@\6", ";\0", *[nil, true, 0, 1, -7, 2**40, 2**70, 0.5, Float::NAN, "\x80\xff".b * 4].map { Marshal.dump(it)[2..] }]) if depth <= 0

      case @random.rand(10)
      when 0 then "[#{listed { value(depth - 2) }}"
      when 1 then "{#{listed { value(depth - 2) + value(0) }}"
      when 2 then "I#{value(depth - 1)}#{variables(1)}"
      when 3, 4 then "#{pick(%w[o o S])}:#{text(class_name)}#{variables(depth - 1)}"
      when 5 then "#{pick(%w[C e d])}:#{text(class_name)}#{value(depth - 1)}"
      when 6 then "U:#{text(class_name)}[#{listed { value(0) }}"
      when 7 then "Iu:#{text(class_name)}#{text(@random.bytes(8))}#{variables(1)}"
      when 8 then pick(%w[c m M / f "]) + text(class_name)
      else value(0)
      end.b
    end
  end

  class Custom
    def _dump(_depth) = "é"
    def self._load(text) = new
  end

  class << self
    def targets
      [
        ["JSON.parse", "JSON.pretty_generate(JSON.parse(a, allow_nan: true, symbolize_names: n.odd?, freeze: n % 3 == 0, " \
                       "allow_trailing_comma: n % 5 == 0, decimal_class: (BigDecimal if n % 7 == 0)), ascii_only: n.odd?)", json],
        ["Marshal.load", "Marshal.load(a, freeze: n % 4 == 0).then { [it.hash, it == it.dup, Marshal.dump(it), it] }", dumps],
        ["pack", "[[1, -2**64, 0x10ffff, 1.5], ['añb', '1010', 'ff', 7], [2**70, 'x' * 70, nil]][n % 3].rotate(n / 3).pack(a)", templates],
        ["unpack", "b.unpack(a, offset: n % 3)", templates, ["\xc3\xa9\x81\x82\x03abc\0\0\xff\xff\xff\xff", "#86)C\n", "YWJj\nYQ==", "a=3D=\nb"]],
        ["format", "n % 4 == 0 ? format(a, a: 1.5, b: 'é') : format(a, *[5, -2**70, 1e-9, 'é', -7r / 3, 0.0 / 0, -3, nil].rotate(n))", formats],
        ["numbers", "[a.to_i(n % 37), a.to_f, a.to_r, a.to_c, Integer(a, exception: false), Float(a, exception: false), BigDecimal(a)]", numbers],
        ["strftime", "[Time.at(1.5, in: '-03:30'), Time.utc(-2**70), Date.jd(-9), DateTime.jd(2**70, 1)][n % 4].strftime(a)", time_formats],
        ["strptime", "[Date._strptime(b, a), DateTime.strptime(b, a)]", time_formats, formatted_times],
        ["Date.parse", "[Date._parse(a), DateTime.parse(a)]", dates],
        ["date standards", "%i[iso8601 rfc3339 xmlschema rfc2822 httpdate jisx0301].map { DateTime.send(it, a) rescue $! }", dates],
        ["Time.new", "n.odd? ? Time.new(a, precision: n % 12) : Time.at(0, in: a)", dates + %w[+09:00 -0330 Z]],
        ["Regexp.new", "Regexp.new(a, n % 8 | n & 32).then { [it.match(b, n % 3), b.scan(it), b.rindex(it), it.names, it.to_s] }", patterns, subjects],
        ["gzip", "Zlib.gunzip(a)", [Zlib.gzip("é" * 40), Zlib.gzip("")]],
      ].map { |name, source, *examples| Target.new("parser #{name}", source, examples) }.push(Forger.new("parser Marshal.load, forged"))
    end

    private

    def json
      ['{"a":[1,-2.5e+3,true,null],"a longer key than fifteen":{"":"\u00e9\ud83d\ude9a\n"}}', "[NaN,-Infinity,123456789012345678901,0.1,]",
       "/* c */ [[[{}]]] // d\n", '"é\\\\\/"']
    end

    def dumps
      shared = +"é"
      [
        [1, -300, 2**70, 1.5, nil, :é, :é, shared, shared, "a".encode("UTF-16LE")], Hash.new(1).update(a: { 1 => 2 }.compare_by_identity),
        [1..2, ("a"...), /é/i, 1r / 3, Complex(1, 2)], [Values::Pair.new(1, 2), Values::Point.new(1, 2), Set[1]], [Custom.new, String, Kernel],
        Time.at(1.5r / 7, in: "+09:00"), Time.utc(2**40), [Date.new(2001, 2, 3), DateTime.jd(1, 2)], BigDecimal("1.5e9"),
        [KeyError.new("a"), Errno::ENOENT.new], Object.new.extend(Comparable).tap { it.instance_variable_set(:@a, [it]) },
      ].map { Marshal.dump(it) }
    end

    def templates = ["C2 s>l!<q_", "nNvV jJ", "U*", "w2", "a3A*Z2", "b9B*h3H*", "m0", "m7M3u*", "eEgGfd", "x2X@5 # c\nC", "a*X9@", "pP2"]

    def formats = ["%-+08.3f %s", "%#x %#b %#o % d", "%*.*e", "%2$s %1$*3$d", "%<a>10.4g %{b}", "%c%c%%", "%.20a %#G", "%-5.1p %.9B"]

    def patterns
      ['\A(?<x>a|é+?)\k<x>{1,3}+\g<x>?\z', '[^a-z&&[[:alpha:]\d]\p{Greek}-]\P{^L}', '(?i-mx:ß|\u{61 e9})(?#c) \x41\101\C-a\M-b',
       '(?<=a|bc)(?<!\b)(?=(.))(?!\1\1)(?>\w*)\K', '(a)?(?(1)\R|\X)(?~ab)\G\h{,2}$', "(?'n'\\((?:[^()]|\\g'n')*\\))\\k<n+0>", '(?a)(\s|)*\B\k<-1>\g<0>??\Z']
    end

    def subjects = ["aaéé", "Ωb1", "SS A\x01", "bca b", "a\r\ne\u0301ff", "((a)b)((a)b)", " \n"]

    def numbers = ["-1_000.5e-3", "0x1.8p3", "0b1_01", "1/3", "1.5@2", "3-4/5i", " +0o17\n", "1d5", "Infinity"]

    def time_formats = ["%FT%T.%N%:z", "%a %b %e %l%P %Z %C%y", "%G-W%V-%u %s", "%j %U %w %Q", "%-10c %^B %_5d %#p %::z %3L %Ey", "%D %r %+ %v"]

    def formatted_times = time_formats.map { DateTime.new(2001, 2, 3, 4, 5, 6.5r, "+09:00").strftime(it) }

    def dates
      ["2001-02-03T04:05:06.7+09:00", "2001-02-03 04:05:06 UTC", "Sat, 03 Feb 2001 04:05:06 GMT", "3rd February '01 B.C. 4:05 p.m. EST",
       "H13.02.03T04:05", "2001-W05-6", "--02-03", "20010203040506.5[-9.5:Pacific Daylight Time]", "2001-034", "1/2/3 4h5m GMT+1,5"]
    end
  end
end
