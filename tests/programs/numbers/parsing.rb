# Numbers from text, strictly and leniently.

def show
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

texts = ["12", " -1_000 ", "1__0", "_1", "0x1f", "0b11", "0o17", "017", "0_8", "0x_1", "1e3", "1.5e-2x", "1.", ".5", "1.e2"]
texts += ["3/4", "1.5/2", "3/0", "1/3.5", "2i", "1+2i", "1.5-i", "1@2", "", "1\0", "0x1.8p1", "1e", "+ 1", "9" * 30]
texts.each do |text|
  strict = %i[Integer Float Rational Complex].map do |function|
    send(function, text)
  rescue StandardError => error
    error.message
  end
  lenient = [[:to_i], [:to_i, 16], [:to_i, 0], [:oct], [:to_f], [:to_r], [:to_c]].map do |call|
    text.send(*call)
  rescue ZeroDivisionError
    :zero
  end
  p [text, strict, lenient]
end
p Integer("z", 36), Integer("x", exception: false), Rational(0.5, "1/4"), Complex(1, 2)**3, Complex(1, 2) / Complex(3, 4)
p Complex(1.5, 2)**0.5, Complex.polar(2, Math::PI), Complex(1, 1)**-2, Rational(-7, 2).round(half: :even), (22r / 7).floor(2)
show { Integer(nil) }
show { Float(:a) }
show { Complex(1, 2).to_i }
