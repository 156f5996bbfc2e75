# Under -w, a block that the callee cannot use is reported, unless another method of that name uses one.
def Warning.warn(message, **) = print(message)

class Ignoring
  def plain = nil
  def asking = block_given?
  def shared_name = nil
  def yielding = [1].each { yield }
  def declaring(&) = nil
  def forwarding(...) = nil
  def to_s = super
  def testing = defined?(yield)
  def self.single = nil
end

class Using
  def shared_name = yield
end

object = Ignoring.new
$VERBOSE = true
3.times { object.plain {} }
object.asking {}
object.shared_name {}
object.yielding {}
object.declaring {}
object.forwarding {}
object.to_s {}
object.testing {}
Ignoring.single(&:itself)

class Strict
  def shared_name = nil
end
$VERBOSE = false
Warning[:strict_unused_block] = true
Strict.new.shared_name {}
