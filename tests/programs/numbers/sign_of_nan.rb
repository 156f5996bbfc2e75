def sign(number) = [number].pack("G").unpack1("B")
def quotient(left, right) = left / right

pairs = [[0.0, 0.0], [-0.0, 0.0], [0.0, -0.0], [0, 0.0], [0.0, 0], [Float::NAN, 0.0], [-Float::NAN, 0.0], [-1.0, 0.0]]
p Array.new(60) { pairs.map { sign(quotient(*it)) }.join + sign(0.0 / 0.0) + sign(0.fdiv(0)) + sign(0.0.fdiv(0)) }.uniq
