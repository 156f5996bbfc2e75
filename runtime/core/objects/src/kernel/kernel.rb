# The methods of Kernel that only call their block.

module Kernel
  def tap
    yield self
    self
  end

  def then
    return to_enum(:then) { 1 } unless block_given?

    yield self
  end

  alias yield_self then
end
