# The lines and values with which methods and blocks end, and the events of methods made by define_method.
def trace(*names, **options, &block)
  events = []
  TracePoint.new(*names) do |point|
    value = point.return_value if point.event.end_with?("return")
    events << [point.event, point.method_id, point.lineno, value]
  end.enable(target_thread: Thread.current, **options) do
    block.call
  rescue RuntimeError, NameError
    nil
  end
  events
end

def implicit
  :last
end

def explicit(early)
  return :early if early
  :late
end

def failing
  raise "failed"
  :unreachable
end

def yielding = yield

p trace(:return) { implicit; explicit(true); explicit(false); failing }
p trace(:b_return) { yielding { break :broken } }.first

body = proc do
  :body
end
object = Object.new
object.define_singleton_method(:first, &body)
object.define_singleton_method(:second, &body)
p trace(:call, :return, :b_call, :b_return) { object.first }.select { it[1] == :first }
p trace(:call, :return, target: object.method(:second)) { object.first; object.second }

def classify(number)
  if number < 0
    :negative
  elsif number == 0
    :zero
  else
    :positive
  end
end
p trace(:line, target: method(:classify)) { classify(1) }.map { it[2] }

p trace(:c_call) { MissingConstant }.map { it[1] }.grep(/missing/)
p trace(:c_call) { 1.missing }.map { it[1] }.grep(:method_missing)
p TracePoint.stat.class
