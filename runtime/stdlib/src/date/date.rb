class Date
  def self._load(dump) = allocate.marshal_load(Marshal.load(dump))

  def italy = new_start(ITALY)

  def england = new_start(ENGLAND)

  def julian = new_start(JULIAN)

  def gregorian = new_start(GREGORIAN)

  def infinite? = false

  def step(limit, stride = 1)
    return Primitive.enumerator(self, :step, nil, limit, stride) unless block_given?

    direction = stride <=> 0
    raise ArgumentError, "comparison of #{stride.class} with 0 failed" if nil == direction

    direction = direction > 0 ? 1 : direction < 0 ? -1 : 0
    date = self
    while direction == 0 || Primitive.to_long(date <=> limit) * direction <= 0
      yield date
      date = Primitive.date_add(date, stride)
    end
    self
  end

  def upto(limit, &)
    return Primitive.enumerator(self, :upto, nil, limit) unless block_given?

    step(limit, 1, &)
  end

  def downto(limit, &)
    return Primitive.enumerator(self, :downto, nil, limit) unless block_given?

    step(limit, -1, &)
  end

  def to_date = self

  def to_datetime = Primitive.date_at_midnight(DateTime, self)

  def to_time
    date = gregorian
    Time.local(date.year, date.month, date.day)
  end

  def strftime(format = Primitive.undefined)
    Primitive.given?(format) ? Primitive.date_format(self, format) : Primitive.date_text(self, "%F")
  end

  def to_s = Primitive.date_text(self, "%F")

  def iso8601 = Primitive.date_text(self, "%F")
  alias xmlschema iso8601

  def rfc3339 = Primitive.date_text(self, "%FT%T%:z")

  def rfc2822 = Primitive.date_text(self, "%a, %-d %b %Y %T %z")
  alias rfc822 rfc2822

  def httpdate = Primitive.date_text(self, "%a, %d %b %Y %T GMT", true)

  def ctime = Primitive.date_text(self, "%c")
  alias asctime ctime

  def jisx0301
    letter, _, base = Primitive.date_eras.find { |_, first_day, _| jd >= first_day }
    Primitive.date_text(self, letter ? format("%s%02d.%%m.%%d", letter, year - base) : "%F")
  end

  def deconstruct_keys(keys) = Primitive.date_select(self, keys, %i[year month day yday wday])
end

class DateTime
  def to_date = Primitive.date_at_midnight(Date, self)

  def to_datetime = self

  def to_time
    date = gregorian
    Time.new(date.year, date.month, date.day, hour, min, sec + sec_fraction, (offset * 86_400).to_i)
  end

  def strftime(format = Primitive.undefined)
    Primitive.given?(format) ? Primitive.date_format(self, format) : Primitive.date_text(self, "%FT%T%:z")
  end

  def to_s = Primitive.date_text(self, "%FT%T%:z")

  def iso8601(digits = 0) = Primitive.date_text(self, "%F#{Primitive.date_clock_format(digits)}")
  alias xmlschema iso8601
  alias rfc3339 iso8601

  def jisx0301(digits = 0) = super() << Primitive.date_text(self, Primitive.date_clock_format(digits))

  def deconstruct_keys(keys)
    Primitive.date_select(self, keys, %i[year month day yday wday hour min sec sec_fraction zone])
  end
end

class Time
  def to_time = self

  def to_date = Primitive.date_from_time(Date, self)

  def to_datetime = Primitive.date_time_from_time(DateTime, self)
end

class Date::Infinity
  private def initialize(direction = 1) = (@d = direction <=> 0)

  protected def d = @d

  def zero? = false

  def finite? = false

  def infinite? = @d.nonzero?

  def nan? = @d.zero?

  def abs = self.class.new

  def -@ = self.class.new(-@d)

  def +@ = self.class.new(@d)

  def to_f = @d.zero? ? 0 : @d * Float::INFINITY

  def coerce(other) = Numeric === other ? [-@d, @d] : super

  def <=>(other)
    return @d <=> other.d if Date::Infinity === other
    return @d <=> other.infinite? if Float === other && other.infinite?
    return @d if Numeric === other

    other.coerce(self).inject(:<=>) if other.respond_to?(:coerce)
  end
end

class << Primitive
  # The Japanese eras, the latest first: a letter, the number of the first day, and the year before the first.
  def date_eras
    [["R", 2_458_605, 2018], ["H", 2_447_535, 1988], ["S", 2_424_875, 1925], ["T", 2_419_614, 1911], ["M", 2_405_160, 1867]]
  end

  def date_clock_format(digits) = to_long(digits) > 0 ? "T%T.%#{to_long(digits)}N%:z" : "T%T%:z"

  def date_select(date, keys, known)
    raise TypeError, "wrong argument type #{keys.class} (expected Array or nil)" unless nil == keys || Array === keys

    (keys || known).each_with_object({}) do |key, selected|
      selected[key] = date.__send__(key) if known.include?(key)
    end
  end
end
