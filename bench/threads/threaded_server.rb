# A server with one Thread for each of 500 loopback connections. A forked client keeps a request open on all of them.
require "socket"

CONNECTION_COUNT = 500
ROUND_COUNT = 100

Process.setrlimit(:NOFILE, Process.getrlimit(:NOFILE).last)
server = TCPServer.new("127.0.0.1", 0)
pid = fork do
  sockets = Array.new(CONNECTION_COUNT) { TCPSocket.new("127.0.0.1", server.addr[1]) }
  ROUND_COUNT.times do |round|
    sockets.each { it.write("GET /items/#{round}\n") }
    sockets.each(&:gets)
  end
end
handlers = Array.new(CONNECTION_COUNT) do
  Thread.new(server.accept) do |socket|
    socket.each_line.count { |request| socket.write("200 #{request.split.last.upcase}\n") }
  end
end
puts handlers.sum(&:value)
Process.wait(pid)
