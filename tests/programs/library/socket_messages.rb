# sendmsg and recvmsg, control messages, and passing descriptors without leaking them.
require "socket"

def count_descriptors = Dir.children("/proc/self/fd").size

left, right = UNIXSocket.pair(:DGRAM)
reader, writer = IO.pipe
left.send_io(writer)
passed = right.recv_io
passed.syswrite("through")
p reader.readpartial(99), passed.close_on_exec?

rights = Socket::AncillaryData.unix_rights(reader, left)
left.sendmsg("a" * 10_000, 0, nil, rights)
data, _, flags, control = right.recvmsg(scm_rights: true)
p data.size, flags & Socket::MSG_TRUNC, control.cmsg_is?(:SOCKET, :RIGHTS), control.unix_rights.map(&:class)

GC.start
before = count_descriptors
left.sendmsg("abc", 0, nil, [:SOCKET, :RIGHTS, rights.data])
data, _, flags, control = right.recvmsg(2)
p data, flags & Socket::MSG_TRUNC != 0, control.unix_rights, count_descriptors <= before
p right.recvmsg_nonblock(exception: false)

right.setsockopt(:SOCKET, :PASSCRED, true)
right.setsockopt(:SOCKET, :TIMESTAMP, true)
left.sendmsg_nonblock("")
_, _, _, time, credentials = right.recvmsg
p time.timestamp.class, credentials.inspect.include?("pid=#{Process.pid} ")

info = Socket::AncillaryData.ip_pktinfo(Addrinfo.ip("127.0.0.1"), 0, Addrinfo.ip("127.0.0.2"))
p info.ip_pktinfo, Socket::AncillaryData.ipv6_pktinfo(Addrinfo.ip("::1"), 0).ipv6_pktinfo
