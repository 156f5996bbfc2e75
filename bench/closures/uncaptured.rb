# A hot loop beside a block that captures nothing.
def step(n)
  a = n
  1.times {}
  a += 2
  a
end

def run
  total = 0
  i = 0
  while i < 10_000
    total += step(i)
    i += 1
  end
  total
end
