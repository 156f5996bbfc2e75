# Exceptions that are raised and rescued all the time take every ensure on the way, and leave `$!` as it was.
class Odd < StandardError; end

def check(n)
  raise Odd, "odd" if n.odd?
  raise KeyError, "late" if n == 29_998

  n
end

def guarded(log, n)
  weight = n * 0.5
  [n].each { |value| weight += 1; check(value) }
ensure
  log[0] += weight
end

def attempt(log, n)
  guarded(log, n)
  :fine
rescue ArgumentError
  :wrong
rescue Odd => e
  begin
    check(n)
  rescue Odd => inner
    log[1] += 1 if inner.cause.equal?(e) && $!.equal?(inner)
  end
  raise if n % 1_001 == 0
  $!.equal?(e) ? :odd : :lost
end

log = [0.0, 0]
counts = Hash.new(0)
30_000.times do |n|
  counts[attempt(log, n)] += 1
rescue Odd, KeyError => e
  counts[e.class] += 1
end
p counts.sort_by { |key, _| key.to_s }, log, $!
