# Causes, backtraces and reports.
class Refusal < StandardError
  def initialize(what = "it") = super("refused #{what}")
end

def inner = raise(Refusal, "entry")

def outer
  inner
rescue Refusal
  raise KeyError.new("no key", receiver: [1], key: :k)
end

begin
  outer
rescue KeyError => error
  p error, error.key, error.receiver, error.cause, error.cause.backtrace_locations.map { [it.lineno, it.label] }
  puts error.full_message(highlight: false).gsub(__FILE__, "here")
end

p Errno::ENOENT.new("x"), SystemCallError.new(nil, 2).class, Errno::EAGAIN == Errno::EWOULDBLOCK
p catch(:done) { 5.times { throw :done, it if it == 3 } }
p((throw :nowhere, 1 rescue [$!.message, $!.tag, $!.value]))
p((raise "a", cause: nil rescue $!.cause), (raise Class rescue $!), RuntimeError.new("two\nlines").detailed_message)
