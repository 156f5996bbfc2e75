# What a Ractor may not access, also after the accesses have been cached and compiled.
Warning[:experimental] = false

MUTABLE = [1]
SHAREABLE = Ractor.make_shareable([+"text"])
$counter = 1

class Settings
  @list = []
  @limit = 10
  @@shared = 1

  class << self
    attr_accessor :list, :limit

    def read_list = @list
    def read_limit = @limit
    def write_limit = @limit = 10
    def read_class_variable = @@shared
    def write_class_variable = @@shared = 1
    def read_mutable_constant = MUTABLE
    def read_scoped_constant = Object::MUTABLE
    def read_shareable_constant = SHAREABLE
    def read_global = $counter
    def write_global = $counter = 1
    def call_reader = list
    def call_writer = self.limit = 10
    def reflect_list = instance_variable_get(:@list)
    def call_closure = closure
    def call_shareable_closure = shareable_closure

    define_method(:closure) { 1 }
    define_method(:shareable_closure, Ractor.shareable_lambda { 2 })
  end
end

ACCESSES = %i[
  read_list read_limit write_limit read_class_variable write_class_variable read_mutable_constant read_scoped_constant
  read_shareable_constant read_global write_global call_reader call_writer reflect_list call_closure
  call_shareable_closure
].freeze

def try_accesses(count)
  ACCESSES.map do |name|
    outcomes = Array.new(count) do
      Settings.public_send(name)
    rescue RuntimeError => error
      "#{error.class}: #{error.message.downcase}"
    end
    "#{name}: #{outcomes.uniq}"
  end
end

expected = try_accesses(300)
isolated = Ractor.new { try_accesses(30) }.value
puts isolated
p try_accesses(300) == expected
p Ractor.new { try_accesses(30) }.value == isolated

def run_isolated(&block)
  puts Ractor.new(Ractor.shareable_proc(&block)) { |body|
    begin
      body.call.inspect
    rescue Exception => error
      error.class.name
    end
  }.value
end

run_isolated { Settings.const_set(:NEW_LIST, []) }
run_isolated { Settings.const_set(:NEW_NUMBER, 1) }
run_isolated { Settings.remove_instance_variable(:@limit) }
run_isolated { Ractor.main.instance_variable_get(:@any) }
run_isolated { ENV.fetch("JRUN_UNSET_VARIABLE", "default") }
run_isolated { "a-b" =~ /-/ && [$`, $', $/] }
run_isolated { Class.new { define_method(:own) { :own } }.new.own }
run_isolated { require "stringio"; StringIO.new("a\nb").gets }

outer = 1
begin
  Ractor.new { [1].each { outer } }
rescue ArgumentError => error
  puts error.message
end

def start_yielding_ractor = Ractor.new { yield }
begin
  start_yielding_ractor {}
rescue ArgumentError => error
  puts error.message
end
p Ractor.new { begin; eval("outer"); rescue SyntaxError => problem; problem.class; end }.value
