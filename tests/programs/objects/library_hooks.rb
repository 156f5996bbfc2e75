# What libraries rely on when they extend or inspect the core classes.

class Watched < StandardError
  attr_reader :depth

  def set_backtrace(lines)
    @depth = lines.size
    super
  end
end

begin
  raise Watched
rescue Watched => error
  p error.depth, error.backtrace_locations.size
end

class Wrapper < StandardError
  def backtrace = ["elsewhere"]
end
p Marshal.load(Marshal.dump(Wrapper.new("text"))) == Wrapper.new("text")

p Kernel.instance_method(:warn).parameters, Kernel.method(:Integer).parameters, Queue.instance_method(:pop).parameters
p Ractor.method_defined?(:value)

def Warning.warn(message, **) = message.scan(/method redefined.*/) { puts it }
$VERBOSE = true
class Redefined
  def quiet = 1
  alias quiet quiet
  def quiet = 2
  def loud = 1
  def loud = 2
end
module Kernel
  def pp(*) = nil
end
