# IO::Buffer shares real memory with other processes, and a String that it exposes is locked.
Warning[:experimental] = false

shared = IO::Buffer.new(32, IO::Buffer::MAPPED | IO::Buffer::SHARED)
Process.wait(fork { shared.set_values(%i[U16 s128], 0, [513, -2**100]) && exit!(0) })
p shared.get_values(%i[u16 s128], 0)

text = +"abcd"
IO::Buffer.for(text) do |buffer|
  buffer.xor!(IO::Buffer.for(" "))
  text << "e"
rescue RuntimeError => error
  puts error.message
end
p text << "e"

owner = IO::Buffer.new(8192).clear(7)
slice = owner.slice(4000, 8)
owner.resize(10).resize(5000)
p owner.values(:U8, 8, 4)
owner.free
p slice.valid?, (slice.get_string rescue $!.class)

reader, writer = IO.pipe
p IO::Buffer.for("message").write(writer, 4, 3)
target = IO::Buffer.new(8)
p target.read(reader, 1, 2), target.get_string
