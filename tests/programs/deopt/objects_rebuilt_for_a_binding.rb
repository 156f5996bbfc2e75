# Objects that were optimised away come back once, with their identity, when a Binding asks in mid-call.
Point = Struct.new(:x, :y)

def peek(turn) = turn == 25_000 ? yield_binding : nil

def yield_binding
  trace = TracePoint.new(:line) do |point|
    next unless point.method_id == :measure

    trace.disable
    scope = point.binding
    p scope.local_variable_get(:pair).first.equal?(scope.local_variable_get(:point)), scope.local_variable_get(:span)
    scope.local_variable_get(:point).x = 100
  end
  trace.enable
end

def measure(turn)
  point = Point.new(turn, 0.5)
  pair = [point, point]
  span = (1..turn)
  peek(turn)
  pair.last.x + point.y + span.end
end

total = 0.0
30_000.times { |turn| total += measure(turn) }
p total
