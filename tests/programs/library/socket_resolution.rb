# Host names that a Fiber scheduler or a replaced Addrinfo.getaddrinfo resolves, always to the loopback interface.
require "socket"

class Scheduler
  def address_resolve(host) = { "known.test" => ["127.0.0.1"] }[host]
  def io_wait(io, events, timeout) = Fiber.blocking { io.wait(events, timeout) }
  def fiber(&) = Fiber.new(&).tap(&:resume)
  def block(*) = raise(NotImplementedError)
  def unblock(*) = raise(NotImplementedError)
  def kernel_sleep(*) = raise(NotImplementedError)
  def fiber_interrupt(*) = raise(NotImplementedError)
end

server = TCPServer.new("127.0.0.1", 0)
port = server.addr[1]

Thread.new do
  Fiber.set_scheduler(Scheduler.new)
  Fiber.schedule do
    p Addrinfo.tcp("known.test", 80), IPSocket.getaddress("known.test"), Socket.getaddrinfo("known.test", 7, nil, :DGRAM)
    TCPSocket.open("known.test", port, fast_fallback: false) { |socket| p socket.peeraddr[3] }
    Addrinfo.ip("unknown.test")
  rescue Socket::ResolutionError => error
    p error.error_code == Socket::EAI_NONAME
  end
end.join

def connect_with(port, ipv6:, ipv4:, **options)
  Addrinfo.singleton_class.remove_method(:getaddrinfo)
  Addrinfo.define_singleton_method(:getaddrinfo) { |_, _, family, *| (family == Socket::AF_INET6 ? ipv6 : ipv4).call }
  Socket.tcp("mock.test", port, **options) { |socket| p socket.remote_address.ip_address }
rescue SocketError, SystemCallError, IO::TimeoutError => error
  p error.class
end

reachable = -> { [Addrinfo.tcp("127.0.0.1", port)] }
refused = -> { [Addrinfo.tcp("127.0.0.2", port)] }
failing = -> { raise SocketError }
stalled = -> { sleep }
connect_with(port, ipv6: stalled, ipv4: reachable)
connect_with(port, ipv6: failing, ipv4: -> { refused.call + reachable.call })
connect_with(port, ipv6: failing, ipv4: refused)
connect_with(port, ipv6: failing, ipv4: failing)
connect_with(port, ipv6: stalled, ipv4: stalled, resolv_timeout: 0.01)
connect_with(port, ipv6: stalled, ipv4: refused, open_timeout: 0.1)
