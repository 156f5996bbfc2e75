# Copying and moving objects through a port.
Warning[:experimental] = false

PORT = Ractor::Port.new
Point = Struct.new(:x, :y)

def copy(object) = PORT.send(object).receive
def move(object) = PORT.send(object, move: true).receive

def print_error
  yield
  puts "no error"
rescue => error
  puts "#{error.class}: #{error.message}"
end

text = +"text"
graph = [text, text, { [text] => Point.new(text, 1) }, Set[1], "frozen".freeze, (text..text)]
graph << graph
copied = copy(graph)
p copied, copied[0].equal?(text), copied[0].equal?(copied[1]), copied[4].equal?(graph[4]), copied.last.equal?(copied)
p copied[2][["text"]].x.equal?(copied[0]), copied[3].equal?(graph[3]), copied[5].begin.equal?(copied[0])
p copy([[]].freeze).then { [it.frozen?, it[0].frozen?] }
default = []
p copy(Hash.new(default))[:missing].equal?(default), copy({}.compare_by_identity).compare_by_identity?
p copy(Time.utc(2020, 1, 2)), copy(RuntimeError.new("message"))
print_error { copy(Thread.current) }
print_error { copy(proc {}) }
print_error { copy([1].each) }

object = Object.new
object.instance_variable_set(:@list, list = [+"item"])
def object.first_item = @list[0]
table = { key: object }
moved = move(table)
p moved[:key].first_item, [table, object, list].map { Ractor::MovedObject === it }
print_error { list.size }
print_error { table == 1 }
print_error { [].concat(list) rescue raise $!.class }
print_error { move(Time.now) }
p move("frozen".freeze), move("abc".match(/b/)).pre_match

reader, writer = IO.pipe
consumer = Ractor.new { Ractor.receive.read }
consumer.send(reader, move: true)
writer.write("through a moved IO")
writer.close
p consumer.value
print_error { reader.read }

def fill_and_move(index)
  items = [index]
  PORT.send(items, move: true)
  items << 1
rescue Ractor::MovedError
  PORT.receive[0]
end
p (1..300).sum { fill_and_move(it) }
GC.start
p moved[:key].first_item
