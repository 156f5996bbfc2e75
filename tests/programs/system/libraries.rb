# The small libraries that are built in beside IO and Process.
require "etc"
require "fcntl"
require "monitor"
require "stringio"

p Etc.getpwuid(0).uid, Etc.nprocessors.positive?, (Etc.getpwnam("no such user") rescue $!)
IO.pipe { |reader, _| p reader.fcntl(Fcntl::F_GETFD) & Fcntl::FD_CLOEXEC }

monitor = Monitor.new
p monitor.synchronize { monitor.synchronize { monitor.mon_owned? } }, monitor.mon_locked?

output = StringIO.new(String.new(encoding: "US-ASCII"))
output << "é"
p output.string.encoding

Warning[:experimental] = false
buffer = IO::Buffer.new(8)
buffer.set_values(%i[U16 s32], 0, [258, -2])
p buffer.get_string, buffer.slice(2, 4).get_value(:s32, 0)
