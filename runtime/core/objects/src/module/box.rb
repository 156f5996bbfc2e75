# Ruby::Box as it is when the feature is disabled, which in jrun it always is.
class Ruby::Box < Module
  def self.enabled? = false
  def self.current = nil

  def initialize
    raise "Ruby Box is disabled. jrun does not support RUBY_BOX=1."
  end
end
