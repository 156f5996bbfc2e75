require "socket"

server = TCPServer.new("127.0.0.1", 0)
port = server.addr[1]
p server.accept_nonblock(exception: false)
echo = Thread.new do
  3.times do
    client = server.accept
    client.write(client.read.upcase)
    client.close
  end
end
exchange = lambda do |socket|
  socket.write("ping " * 50_000)
  socket.close_write
  socket.read.then { [it.size, it[0, 9]] }
end
p TCPSocket.open("127.0.0.1", port, &exchange)
p Socket.tcp("127.0.0.1", port, &exchange)
p Addrinfo.tcp("127.0.0.1", port).connect(&exchange)
echo.join
p server.addr(:numeric).values_at(0, 2, 3), server.inspect.gsub(/\b\d+(?=[,>])/, "N")
server.close
begin
  TCPSocket.new("127.0.0.1", port)
rescue SystemCallError => error
  p error.class
end

Socket.do_not_reverse_lookup = false
Socket.tcp_server_sockets("127.0.0.1", 0) { |sockets| p sockets.map(&:do_not_reverse_lookup), TCPSocket.do_not_reverse_lookup }
p Addrinfo.tcp("127.0.0.1", 80).getnameinfo(Socket::NI_NUMERICHOST | Socket::NI_NUMERICSERV)
p Socket.ip_address_list.any?(&:ipv4_loopback?)
p %w[10.1.2.3 172.32.0.1 192.168.0.1].map { Addrinfo.ip(it).ipv4_private? }
