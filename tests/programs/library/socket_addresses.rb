# Addrinfo, packed addresses and Socket::Option, including malformed ones.
require "socket"

def report
  p yield
rescue SocketError, ArgumentError, TypeError => error
  puts "#{error.class}: #{error.message}"
end

addresses = [Addrinfo.tcp("1.2.3.4", 80), Addrinfo.udp("::ffff:1.2.3.4", 53), Addrinfo.ip("ff02::1"), Addrinfo.unix("/a"),
             Addrinfo.unix("a b", :DGRAM), Addrinfo.new(["AF_INET", 80, "name", "10.0.0.1"]), Addrinfo.tcp("<broadcast>", 1)]
addresses.each do |address|
  predicates = Addrinfo.instance_methods(false).grep(/\?\z/).sort.select { |name| address.public_send(name) }
  p [address, predicates, address.ipv6_to_ipv4, Marshal.load(Marshal.dump(address))]
end
["", "\1", "\2\0\0\x50\1", "\n\0", "\1\0", "\xff\0"].each { |packed| p Addrinfo.new(packed) }
p Addrinfo.getaddrinfo("127.0.0.1", 7), Socket.getaddrinfo("::1", "7", :INET6, :STREAM)
p Socket.unpack_sockaddr_in(Socket.sockaddr_in(8, "")), Socket.sockaddr_un("\0a"), Socket.getnameinfo(["AF_INET", 7, "1.2.3.4"], 3)
report { Addrinfo.unix("a" * 109) }
report { Addrinfo.unix("a").ip_port }
report { Addrinfo.ip("a\0") }
report { Addrinfo.getaddrinfo("name", 1, :NOPE) }
report { Socket.unpack_sockaddr_un(Socket.sockaddr_in(1, "1.2.3.4")) }
begin
  Addrinfo.getaddrinfo("name", 1, nil, nil, nil, Socket::AI_NUMERICHOST)
rescue Socket::ResolutionError => error
  p error.error_code == Socket::EAI_NONAME
end

socket = Socket.new(:INET, :STREAM)
socket.setsockopt(Socket::Option.linger(true, 3))
socket.setsockopt("IPPROTO_TCP", :NODELAY, true)
%i[LINGER TYPE ERROR RCVTIMEO].each { |name| p socket.getsockopt(:SOCKET, name) }
p socket.getsockopt(:TCP, :NODELAY).bool, Socket::Option.ipv4_multicast_ttl(9).dup
report { socket.getsockopt(:TCP, :NOPE) }
report { Socket::Option.byte(:INET, :IP, :TTL, 3).int }
