# `return` and `break` in blocks that native methods call, once all of it is compiled.
$log = []
TABLE = { 1 => :one }

def found(key) = TABLE.fetch(key) { return :absent }.to_s

def broken(key) = [TABLE.fetch(key) { break 7 }, :after]

def counted(key)
  count = 0
  begin
    TABLE.fetch(key) { count += 1; return count }
  ensure
    $log << (count += 10)
  end
end

def nested(key) = "ab".gsub(/./) { |letter| TABLE.fetch(key) { return letter } }

def lent(key, &block) = TABLE.fetch(key, &block)

def through(key) = [lent(key) { break :out }, lent(key) { return :gone if key == 2; 3 }]

# Each jump belongs to the activation that wrote its block, not to the nearest one.
def recursive(depth, &outer) = depth == 0 ? TABLE.fetch(0, &outer) : [TABLE.fetch(0) { recursive(depth - 1, &(outer || proc { return depth })) }]

class Built
  attr_reader :state

  def initialize(key)
    @state = :early
    TABLE.fetch(key) { return }
    @state = :late
    yield
  end
end

def escaping(key) = TABLE.fetch(key) { $kept = proc { return :late }; return :now }

def rescued(key)
  TABLE.fetch(key) { key == 0 ? raise(IOError) : (return :jumped) }
rescue IOError
  :raised
end

seen = Hash.new(0)
3000.times do |turn|
  key = turn % 3
  made = Built.new(key) { break :broke }
  stop = ->(value) { TABLE.fetch(value) { return :lambda }; :hit }
  seen[[found(key), broken(key), counted(key), nested(key), through(key), recursive(key + 1), made == :broke || made.state, stop.(key), rescued(key)]] += 1
  escaping(turn < 2900 ? 1 : key)
end
seen.each { p it }
p $log.tally
p(($kept.call rescue $!.class))

total = 0
turn = 0
total += TABLE.fetch((turn += 1) & 3) { break 2 }.size while turn < 5000
p total
