class Integer
  def to_d = BigDecimal(self)
end

class Float
  def to_d(precision = 0) = BigDecimal(self, precision)
end

class String
  def to_d = BigDecimal.interpret_loosely(self)
end

class Rational
  def to_d(precision = 0) = BigDecimal(self, precision)
end

class Complex
  def to_d(precision = 0) = BigDecimal(self, precision)
end

class NilClass
  def to_d = BigDecimal(0)
end

class BigDecimal
  def to_d = self

  # As in CRuby, the sign comes from the integer part, so a number between -1 and 0 has none.
  def to_digits = (finite? && !zero? && exponent <= 0 ? abs : self).to_s("F")
end
