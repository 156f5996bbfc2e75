# Stream and datagram sockets on the loopback interface, in both modes, with timeouts and reverse lookups.
require "socket"
require "io/nonblock"

def report
  p yield
rescue SystemCallError, IOError, SocketError, ArgumentError => error
  puts "#{error.class}: #{error.message.gsub(/\d{4,5}/, "PORT")}"
end

server = TCPServer.new("127.0.0.1", 0)
port = server.addr[1]
report { server.accept_nonblock(exception: false) }
[-> { TCPSocket.new("127.0.0.1", port) }, -> { TCPSocket.new("localhost", port, "127.0.0.1", 0) },
 -> { Socket.tcp("localhost", port, open_timeout: 5) }, -> { Socket.tcp("localhost", port, fast_fallback: false) },
 -> { server.connect_address.connect_from("127.0.0.1", 0, timeout: 5) }].each do |connect|
  client = connect.call
  peer = server.accept
  client.send("ping", 0)
  client.close_write
  p [client.class, peer.recv(2, Socket::MSG_PEEK), peer.recvfrom(9), peer.recv(9), peer.peeraddr[1] == client.local_address.ip_port]
  [client, peer].each(&:close)
end

server.timeout = 0.01
report { server.accept }
server.timeout = nil
server.nonblock = false
acceptor = Thread.new { report { server.accept } }
Thread.pass until acceptor.stop?
server.close
acceptor.join
report { TCPSocket.new("127.0.0.1", port) }
report { TCPSocket.new("localhost", port) }
report { Socket.tcp("127.0.0.1", port) }
report { TCPSocket.new("127.0.0.1", port, open_timeout: 1, connect_timeout: 1) }

UNIXSocket.pair do |left, right|
  left.nonblock = right.nonblock = false
  report { right.recv_nonblock(1) }
  reader = Thread.new { right.recv(3_000_000, Socket::MSG_WAITALL).bytesize }
  p [left.send("x" * 3_000_000, 0), reader.value]
  left.write("a\nb")
  right.gets
  report { right.recv(1) }
end

name = "\0jrun-socket-test-#{Process.pid}"
Socket.unix_server_socket(name) do |listener|
  Socket.unix(name) { |client| p client.remote_address.unix_path == name, listener.accept.last }
end

Socket.udp_server_sockets("127.0.0.1", 0) do |sockets|
  client = UDPSocket.new
  client.send("", 0, "127.0.0.1", sockets.first.local_address.ip_port)
  IO.select(sockets)
  Socket.udp_server_recv(sockets) { |data, source| source.reply("got #{data.inspect}") }
  buffer = +"old"
  data, sender = client.recvfrom(99, 0, buffer)
  p data.equal?(buffer), data, sender.values_at(0, 2, 3)
  client.close
end

TCPServer.open("127.0.0.1", 0) { |busy| report { TCPSocket.new("localhost", port, "127.0.0.1", busy.addr[1]) } }
Socket.tcp_server_sockets("localhost", 0) { |servers| p servers.map { |socket| socket.local_address.ip_port }.uniq.size }
