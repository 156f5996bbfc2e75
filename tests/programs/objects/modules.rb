# Visibility, hooks, copies and refinements of modules.
module Loud
  def self.included(host) = puts("included in #{host}")
  def self.method_added(name) = puts("added #{name}")
  def greet = super.upcase
end

class Person
  attr_accessor :name
  def greet = "hello #{name}"
  private
  attr_reader :secret
  define_method(:whisper) { |text = "psst"| text }
end

class Crier < Person
  include Loud
  public :whisper
end

crier = Crier.new.tap { it.name = "ada" }
p crier.greet, crier.whisper, Crier.ancestors.first(3), Person.private_instance_methods(false).sort
p crier.method(:greet).owner, crier.method(:greet).super_method.call, Person.instance_method(:whisper).parameters

def crier.extra = 1
p crier.clone.extra, crier.dup.respond_to?(:extra), crier.freeze.clone(freeze: false).frozen?

Twin = Person.dup
Twin.const_set(:LIMIT, 3)
p Twin.name, Twin.const_get("Twin::LIMIT"), Person.const_defined?(:LIMIT), Twin <=> Person, Crier < Loud

module Doubling
  refine(Integer) { def twice = self * 2 }
end
p 2.respond_to?(:twice)
using Doubling
p 2.twice, [1, 2].map(&:twice), Module.used_modules

[-> { Person.const_get(:lower) }, -> { crier.name = "x" }, -> { Person.remove_method(:nope) }].each do |attempt|
  attempt.call
rescue NameError, FrozenError => error
  p error.class, error.message[0, 30]
end

blank = Class.allocate
p blank.send(:initialize_copy, blank).equal?(blank)
