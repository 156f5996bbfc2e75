# Shareable objects, Procs and constants, in a program that starts no Ractor.

def print_error
  yield
  puts "no error"
rescue Exception => error
  puts "#{error.class}: #{error.message.sub(/#<.*>/, "#<>")}"
end

p [1, :symbol, 2**80, 1.5, String, "text".freeze, [1].freeze, /a/, 1..2, Ractor.current, ENV].map { Ractor.shareable?(it) }.uniq
p [+"text", [], [[]].freeze, Object.new, proc {}.freeze, Mutex.new.freeze, Set[[]].freeze].map { Ractor.shareable?(it) }.uniq

class Cache
  attr_reader :entries

  def freeze
    @entries = [+"added by freeze"]
    super
  end
end

graph = { cache: Cache.new, set: Set[[1]], time: Time.now }
graph[:self] = graph
p Ractor.make_shareable(graph).equal?(graph), Ractor.shareable?(graph), graph[:cache].entries[0].frozen?, graph[:set].first.frozen?
original = [[1]]
p Ractor.shareable?(Ractor.make_shareable(original, copy: true)), original[0].frozen?
print_error { Ractor.make_shareable(Mutex.new) }
print_error { Ractor.make_shareable(proc {}) }
print_error { Ractor.make_shareable(Object.new.method(:itself)) }
print_error { Ractor.make_shareable(Object.new.tap { def it.freeze = self }) }

width = rand(1) == 0 ? 3 : 4
formatter = Ractor.shareable_lambda { |number| [number].map { format("%0#{width}d", it) } }
p formatter.call(7), formatter.lambda?, Ractor.shareable?(formatter)
p Ractor.shareable_proc(self: :receiver) { self }.call
print_error { formatter.binding }
print_error { Ractor.shareable_proc(self: []) {} }

list = []
reassigned = 1
reassigned += 1
print_error { Ractor.shareable_proc { list } }
print_error { Ractor.shareable_proc { reassigned } }
print_error { Ractor.shareable_proc { reassigned = 3 } }

snapshots = []
until snapshots.size == 3
  index = snapshots.size
  snapshots << Ractor.make_shareable(nil.instance_exec { proc { index } })
end
p snapshots.map(&:call)

module Constants
  # shareable_constant_value: literal
  LITERAL = { "key" => ["text", "#{1}"], nested: { list: [String] } }
  print_error { eval("# shareable_constant_value: literal\nConstants::COMPUTED = [[1] + [2]]") }

  # shareable_constant_value: experimental_everything
  EVERYTHING = [[1] + [2]]
  DEFAULTED ||= Array.new(1) { +"" }

  # shareable_constant_value: experimental_copy
  source = [[1]]
  COPY = source
  p source.frozen?

  # shareable_constant_value: none
  NONE = []
  p LITERAL, [LITERAL, EVERYTHING, DEFAULTED, COPY, NONE].map { Ractor.shareable?(it) }
end
