# Each function works with some digits more than it is asked for, and rounds once at the end.

class BigDecimal
  def sqrt(precision)
    precision = Primitive.decimal_precision(precision, :sqrt, 0)
    raise FloatDomainError, "sqrt of 'NaN'(Not a Number)" if nan?
    raise FloatDomainError, "sqrt of negative value" if self < 0
    return +self if zero? || infinite?

    Primitive.decimal_sqrt(self, precision.nonzero? || Primitive.decimal_limited(n_significant_digits + BigDecimal.double_fig))
  end

  def **(exponent)
    if BigDecimal === exponent || Integer === exponent || Float === exponent || Rational === exponent
      return power(exponent)
    end
    raise TypeError, "wrong argument type NilClass" if nil == exponent

    exponent.coerce(self).inject(:**)
  end

  def power(exponent, precision = 0)
    precision = Primitive.decimal_precision(precision || 0, :power, 0)
    exponent = Primitive.decimal_operand(exponent, precision.nonzero? || n_significant_digits)
    return BigDecimal("NaN") if nan? || exponent.nan?
    return BigDecimal(1) if exponent.zero?

    whole = exponent.finite? && exponent.frac.zero?
    if sign < 0
      raise Math::DomainError, "Computation results in complex number" unless whole || zero?

      size = (-self).power(exponent, precision)
      return whole && exponent.to_i.odd? && !(zero? && exponent > 0) ? -size : size
    end
    return self if self == 1
    return BigDecimal((self < 1) == (exponent > 0) ? "0" : "Infinity") if zero? || infinite? || exponent.infinite?

    return Primitive.decimal_whole_power(self, exponent.to_i, 0) if whole && precision == 0 && BigDecimal.limit == 0

    if precision == 0
      precision = [n_significant_digits, exponent.n_significant_digits, BigDecimal.double_fig].max + BigDecimal.double_fig
      precision = Primitive.decimal_limited(precision)
    end
    Primitive.decimal_guarded(precision, exponent.exponent) do |digits|
      next Primitive.decimal_whole_power(self, exponent.to_i, digits) if whole

      digits += self.exponent.abs.to_s.length
      BigMath.exp(BigMath.log(self, digits).mult(exponent, digits), digits)
    end
  end
end

module BigMath
  module_function def log(number, precision)
    precision = Primitive.decimal_precision(precision, :log, 1)
    raise Math::DomainError, "Complex argument for BigMath.log" if Complex === number

    number = Primitive.decimal_operand(number, precision)
    return BigDecimal("NaN") if number.nan?
    raise Math::DomainError, "Negative argument for log" if number < 0
    return BigDecimal(number.zero? ? "-Infinity" : "Infinity") if number.zero? || number.infinite?

    Primitive.decimal_guarded(precision, number.exponent.abs.to_s.length) do |digits|
      Primitive.decimal_log(number, digits)
    end
  end

  module_function def exp(number, precision)
    precision = Primitive.decimal_precision(precision, :exp, 1)
    number = Primitive.decimal_operand(number, precision)
    return BigDecimal("NaN") if number.nan?
    return BigDecimal(number > 0 ? "Infinity" : "0") if number.infinite? || number.exponent > 20

    Primitive.decimal_guarded(precision, number.exponent) { |digits| Primitive.decimal_exp(number, digits) }
  end
end

# What the installed `bigdecimal/math` expects.
class << BigDecimal::Internal
  def coerce_to_bigdecimal(number, precision, _name) = Primitive.decimal_operand(number, precision)

  def coerce_validate_prec(precision, name, accept_zero: false)
    Primitive.decimal_precision(precision, name, accept_zero ? 0 : 1)
  end

  def infinity_computation_result = BigDecimal("Infinity")

  def nan_computation_result = BigDecimal("NaN")
end

class << Primitive
  def decimal_precision(precision, name, least)
    precision = to_any_integer(precision)
    raise ArgumentError, "#{least == 0 ? "Negative" : "Zero or negative"} precision for #{name}" if precision < least

    precision
  end

  def decimal_limited(precision) = BigDecimal.limit == 0 ? precision : [precision, BigDecimal.limit].min

  def decimal_operand(number, precision)
    case number
    when BigDecimal, Integer, Float then BigDecimal(number, 0)
    when Rational then BigDecimal(number, [precision, 2 * BigDecimal.double_fig].max)
    else raise ArgumentError, "#{number.inspect} can't be coerced into BigDecimal"
    end
  end

  # Yields the digits to work with, with no limit in force, and rounds the result to `precision`.
  def decimal_guarded(precision, lost)
    BigDecimal.save_limit do
      BigDecimal.limit(0)
      yield(precision + BigDecimal.double_fig + lost.clamp(0, 40)).mult(1, precision)
    end
  end

  def decimal_whole_power(base, exponent, digits)
    power = exponent.abs.digits(2).reverse.inject(BigDecimal(1)) do |partial, bit|
      partial.mult(partial, digits).mult(bit == 1 ? base : 1, digits)
    end
    exponent < 0 ? BigDecimal(1).div(power, digits) : power
  end

  # The series converges quickly for a fraction of the argument, and the result is raised back.
  def decimal_exp(number, digits)
    places = [number.exponent + 2, 0].max
    small = number._decimal_shift(-places)
    sum = term = BigDecimal(1)
    (1..).each do |index|
      term = term.mult(small, digits).div(index, digits)
      break if term.zero? || term.exponent < -digits

      sum = sum.add(term, digits)
    end
    decimal_whole_power(sum, 10**places, digits)
  end

  # Square roots bring the argument near 1, where the series of the inverse hyperbolic tangent converges quickly.
  def decimal_log(number, digits)
    factor = 2
    until number.exponent.between?(0, 1) && (number - 1).abs < 0.01
      number = decimal_sqrt(number, digits)
      factor *= 2
    end
    sum = power = (number - 1).div(number + 1, digits)
    square = power.mult(power, digits)
    3.step(by: 2) do |odd|
      power = power.mult(square, digits)
      return sum * factor if power.zero? || power.exponent < sum.exponent - digits

      sum = sum.add(power.div(odd, digits), digits)
    end
  end
end
