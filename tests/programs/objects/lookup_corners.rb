# Constants under a String's instance_eval, a Symbol's block under refinements, and what a NameError knows.
class Base
  INHERITED = :base
  ONLY_INHERITED = :base
end

class Receiver < Base
  OWN = :receiver
end

module Caller
  OWN = INHERITED = :caller
  @@variable = :caller
  p Receiver.new.instance_eval("[OWN, INHERITED, ONLY_INHERITED, [1].map { OWN }, eval('OWN'), @@variable]")
end

def yield_unrefined = yield(1)
def pass_succ(name) = send(name, &:succ)

using(Module.new { refine(Integer) { def succ = :refined } })
def yield_refined = yield(1)
p Array.new(40) { [pass_succ(:yield_unrefined), pass_succ(:yield_refined)] }.uniq

def misspell(first)
  second = first
  [1].each { |third| secnod }
rescue NameError => error
  error.local_variables
end
p Array.new(40) { misspell(1) }.uniq

p %i[Float Integer].map { method(it).arity }, Dir.method(:glob).arity, Time.method(:at).arity
p %i[exist? chmod dirname].map { Pathname.instance_method(it).arity }, Pathname("a").respond_to?(:parts)
