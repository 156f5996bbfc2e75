require "socket"

receiver = UDPSocket.new
receiver.bind("127.0.0.1", 0)
p receiver.recvfrom_nonblock(10, exception: false)
sender = UDPSocket.new
p sender.send("datagram", 0, "127.0.0.1", receiver.addr[1])
data, from = receiver.recvfrom(4)
p data, from.values_at(0, 3), from[1] == sender.addr[1]

left, right = UNIXSocket.pair
left.puts "line"
p right.recv(2, Socket::MSG_PEEK), right.gets
left.close
p right.recv(1), right.read

path = "/tmp/unix-socket-#{Process.pid}"
Socket.unix_server_socket(path) do |server|
  client = Thread.new { UNIXSocket.open(path) { |socket| socket.gets } }
  Socket.accept_loop(server) do |socket, address|
    socket.puts address.unix?
    socket.close
    break
  end
  p client.value
end
p File.exist?(path)
