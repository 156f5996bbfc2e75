# The methods that combine several calls: opening a socket from an Addrinfo, and the server loops.

class Addrinfo
  def self.foreach(host, service, family = nil, type = nil, protocol = nil, flags = nil, timeout: nil, &block)
    Addrinfo.getaddrinfo(host, service, family, type, protocol, flags, timeout:).each(&block)
  end

  def family_addrinfo(*arguments)
    first = arguments.fetch(0) { raise ArgumentError, "no address specified" }
    count = arguments.size
    if Addrinfo === first
      raise ArgumentError, "too many arguments" if count > 1
      raise ArgumentError, "Addrinfo type mismatch" unless first.pfamily == pfamily && first.socktype == socktype

      first
    elsif ip?
      raise ArgumentError, "IP address needs host and port but #{count} arguments given" unless count == 2

      Addrinfo.getaddrinfo(*arguments, pfamily, socktype, protocol).first
    else
      raise ArgumentError, "unexpected family" unless unix?
      raise ArgumentError, "UNIX socket needs single path argument but #{count} arguments given" unless count == 1

      Addrinfo.unix(first)
    end
  end

  def connect(timeout: nil, &block) = connect_internal(nil, timeout, &block)
  def connect_from(*arguments, timeout: nil, &block) = connect_internal(family_addrinfo(*arguments), timeout, &block)
  def connect_to(*arguments, timeout: nil, &block) = family_addrinfo(*arguments).connect_internal(self, timeout, &block)

  def bind(&block)
    open_socket(block) do |socket|
      socket.setsockopt(Socket::SOL_SOCKET, Socket::SO_REUSEADDR, true)
      socket.bind(self)
    end
  end

  def listen(backlog = Socket::SOMAXCONN, &block)
    open_socket(block) do |socket|
      socket.setsockopt(Socket::SOL_SOCKET, Socket::SO_REUSEADDR, true) unless unix?
      socket.bind(self)
      socket.listen(backlog)
    end
  end

  protected def connect_internal(local_address, timeout = nil, &block)
    open_socket(block) do |socket|
      socket.bind(local_address) if local_address
      next socket.connect(self) unless timeout

      until socket.connect_nonblock(self, exception: false) == 0
        next if socket.wait_writable(timeout)

        raise Errno::ETIMEDOUT, "user specified timeout for #{ip_address}:#{ip_port}"
      end
    end
  end

  # Yields a new socket for its setup. Then passes it to `consumer` and closes it, or returns it if `consumer` is nil.
  private def open_socket(consumer)
    socket = Socket.new(pfamily, socktype, protocol)
    socket.ipv6only! if ipv6?
    yield socket
    return consumer.call(socket) if consumer

    is_returned = true
    socket
  ensure
    socket&.close unless is_returned
  end
end

class BasicSocket
  def connect_address
    address = local_address
    raise SocketError, "unbound Unix socket" if address.unix? && address.unix_path.empty?
    return address unless address.ip?
    raise SocketError, "unbound IPv#{address.ipv4? ? 4 : 6} socket" if address.ip_port == 0
    return address unless ["0.0.0.0", "::", "::ffff:0.0.0.0"].include?(address.ip_address)

    packed = Socket.sockaddr_in(address.ip_port, address.ipv4? ? "127.0.0.1" : "::1")
    Addrinfo.new(packed, address.pfamily, address.socktype, address.protocol)
  end
end

class Socket
  def ipv6only! = setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, true)

  def self.tcp(host, port, local_host = nil, local_port = nil, connect_timeout: nil, resolv_timeout: nil,
               open_timeout: nil, fast_fallback: tcp_fast_fallback)
    if open_timeout && (connect_timeout || resolv_timeout)
      raise ArgumentError, "Cannot specify open_timeout along with connect_timeout or resolv_timeout"
    end

    connector = TCPConnector.new(host, port, local_host, local_port, resolv_timeout, connect_timeout, open_timeout)
    is_concurrent = fast_fallback && Primitive.socket_host_name?(host)
    socket = is_concurrent ? connector.connect_concurrently : connector.connect_serially
    return socket unless block_given?

    begin
      yield socket
    ensure
      socket.close
    end
  end

  def self.unix(path, &block) = Addrinfo.unix(path).connect(&block)

  def self.tcp_server_sockets(host = nil, port, &block)
    addresses = Addrinfo.getaddrinfo(host, port, nil, SOCK_STREAM, nil, AI_PASSIVE)
    lend_sockets(open_servers(addresses) { |address| address.listen }, &block)
  end

  def self.udp_server_sockets(host = nil, port, &block)
    # A reply must come from the address that received the request. For IPv4 that takes a socket for each address.
    addresses = Addrinfo.getaddrinfo(host, port, nil, SOCK_DGRAM, nil, AI_PASSIVE).flat_map do |address|
      next address unless address.ip_address == "0.0.0.0"

      ip_address_list.select(&:ipv4?).map { |local| Addrinfo.udp(local.ip_address, address.ip_port) }
    end
    sockets = open_servers(addresses.uniq(&:to_sockaddr)) do |address, is_ephemeral|
      # With SO_REUSEADDR, UDP sockets could share an ephemeral port with another process.
      socket = is_ephemeral ? address.__send__(:open_socket, nil) { |fresh| fresh.bind(address) } : address.bind
      socket.setsockopt(IPPROTO_IPV6, IPV6_RECVPKTINFO, true) if address.ipv6_unspecified?
      socket
    end
    lend_sockets(sockets, &block)
  end

  def self.unix_server_socket(path)
    is_file = !(path.empty? || path.start_with?("\0"))
    File.unlink(path) if is_file && File.socket?(path) && !File.symlink?(path) && File.owned?(path)
    socket = Addrinfo.unix(path).listen
    return socket unless block_given?

    begin
      yield socket
    ensure
      socket.close
      File.unlink(path) if is_file
    end
  end

  def self.accept_loop(*servers)
    servers = servers.flatten(1)
    raise ArgumentError, "no sockets" if servers.empty?

    loop do
      IO.select(servers).first.each do |server|
        socket, address = server.accept_nonblock(exception: false)
        yield socket, address unless socket == :wait_readable
      end
    end
  end

  def self.udp_server_recv(sockets)
    sockets.each do |socket|
      data, sender, _flags, *controls = socket.recvmsg_nonblock(exception: false)
      next if data == :wait_readable

      receiver = socket.local_address
      packet_info = controls.find { |control| control.cmsg_is?(IPPROTO_IPV6, IPV6_PKTINFO) }
      receiver = Addrinfo.udp(packet_info.ipv6_pktinfo_addr.ip_address, receiver.ip_port) if packet_info
      yield data, UDPSource.new(sender, receiver) { |reply| socket.sendmsg(reply, 0, sender, *packet_info) }
    end
  end

  def self.udp_server_loop_on(sockets, &block) = loop { udp_server_recv(IO.select(sockets).first, &block) }

  def self.udp_server_loop(host = nil, port, &block)
    udp_server_sockets(host, port) { |sockets| udp_server_loop_on(sockets, &block) }
  end

  def self.tcp_server_loop(host = nil, port, &block)
    tcp_server_sockets(host, port) { |servers| accept_loop(servers, &block) }
  end

  def self.unix_server_loop(path, &block) = unix_server_socket(path) { |server| accept_loop(server, &block) }

  # Returns the sockets that the block opens, one for each usable address. They share an ephemeral port.
  private def self.open_servers(addresses, &open_server)
    sockets = []
    last_error = SocketError.new("no appropriate local address")
    addresses.each do |address|
      is_ephemeral = address.ip_port == 0
      shared_port = sockets.first&.local_address&.ip_port if is_ephemeral
      address = address.family_addrinfo(address.ip_address, shared_port) if shared_port
      sockets << open_server.call(address, is_ephemeral)
    rescue SystemCallError => last_error
      return open_servers(addresses, &open_server) if Errno::EADDRINUSE === last_error && shared_port
    end
    raise last_error if sockets.empty?

    is_returned = true
    sockets
  ensure
    sockets.each(&:close) unless is_returned
  end

  private def self.lend_sockets(sockets)
    block_given? ? yield(sockets) : sockets
  ensure
    sockets.each(&:close) if block_given?
  end
end

class Socket::UDPSource
  def initialize(remote_address, local_address, &send_reply)
    @remote_address = remote_address
    @local_address = local_address
    @send_reply = send_reply
  end

  def remote_address = @remote_address
  def local_address = @local_address
  def reply(data) = @send_reply.call(data)
  def inspect = "#<#{self.class}: #{remote_address.inspect_sockaddr} to #{local_address.inspect_sockaddr}>"
end
