# A loop in a frame that eval forces to be boxed.
def run
  total = 0
  10_000.times { |i| total += i }
  eval("total += 1")
  total
end
