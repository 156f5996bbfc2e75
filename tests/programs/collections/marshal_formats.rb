def attempt
  p yield
rescue StandardError => error
  puts "#{error.class}: #{error.message}"
end

module Prepended; end
object = Object.new
object.singleton_class.prepend(Prepended)
p dump = Marshal.dump(object)
p Marshal.load(dump).singleton_class.ancestors.first(2).map(&:name)

class Endless
  def marshal_dump = dup
end
attempt { Marshal.dump(Endless.new) }
attempt { Marshal.dump(Time.at(0).tap { it.instance_variable_set(:@itself, it) }) }
attempt { Marshal.dump($stdout) }

class Tagged
  def marshal_dump = [].tap { it.instance_variable_set(:@tag, 7) }
  def marshal_load(_state) = nil
end
p Marshal.load(Marshal.dump(Tagged.new)).instance_variable_get(:@tag)

# The formats of Ruby 1.8.
attempt { Marshal.load("\x04\bo:\rRational\a:\x0F@numeratori\b:\x11@denominatori\t") }
attempt { Marshal.load("\x04\bo:\fComplex\a:\n@reali\b:\v@imagei\t") }
attempt { Marshal.load("\x04\b/\v\\h\\d\\y\x00") }

attempt { Marshal.load("\x04\bIc\vString\x06:\a@ai\x06") }
attempt { Marshal.load("\x04\bI:\x06\xFF\x06:\x06ET") }
attempt { Marshal.load("\x04\bl?\x06\x01\x00") }

# Reading ahead never passes the end of an object.
values = [Array.new(3000) { [it, { it => "a" * (it % 3) }] }, [], [nil], { 1 => nil }, "z" * 9000, [[["x"]], 2**70], nil]
IO.pipe do |reader, writer|
  producer = Thread.new { values.each { Marshal.dump(it, writer) } && writer.write("rest") && writer.close }
  p values.map { Marshal.load(reader) == it }, reader.read
  producer.join
end
