# Opens one TCP connection to a host that may have several addresses, for `Socket.tcp` and `TCPSocket.new`.

class Socket::TCPConnector
  # Connects the TCPSocket `target`. `faults` is its `test_mode_settings:`, which delays or fails the lookups.
  def self.connect_tcp_socket(target, host, port, local_host, local_port, *timeouts, faults)
    connector = new(host, port, local_host, local_port, *timeouts, faults)
    Primitive.socket_move(connector.connect_concurrently(!faults), target)
  rescue SystemCallError => error
    raise error.class, "bind(2) for #{local_host.inspect} port #{local_port}", cause: nil if error.message["bind(2)"]
    raise unless error.message["connect(2)"]

    error_class = Errno::ETIMEDOUT === error ? IO::TimeoutError : error.class
    raise error_class, "connect(2) for #{host.inspect} port #{port}", cause: nil
  end

  def initialize(host, port, local_host, local_port, resolve_timeout, connect_timeout, open_timeout, faults = nil)
    @host = host
    @port = port
    @faults = faults
    @connect_timeout = connect_timeout
    @lookup_timeout = open_timeout || resolve_timeout
    @open_deadline = compute_deadline(open_timeout)
    return unless local_host || local_port

    @local_addresses = Addrinfo.getaddrinfo(local_host, local_port, nil, Socket::SOCK_STREAM, timeout: @lookup_timeout)
  end

  def connect_serially
    Addrinfo.getaddrinfo(@host, @port, nil, Socket::SOCK_STREAM, timeout: @lookup_timeout).each do |address|
      timeout = compute_timeout(@open_deadline) || @connect_timeout
      return address.connect(timeout:) unless @local_addresses

      local_address = find_local_address(address.afamily)
      return address.connect_from(local_address, timeout:) if local_address
    rescue SystemCallError => @connect_error
      next
    end
    raise_failure
  end

  # Happy Eyeballs version 2 (RFC 8305): both families are resolved at once, and the connection attempts overlap.
  # Unless `uses_native_threads`, the lookups call `Addrinfo.getaddrinfo`, which programs may replace.
  def connect_concurrently(uses_native_threads = false)
    @attempts = {}
    @candidates = []
    @next_attempt_time = 0
    start_lookups(uses_native_threads)
    until (socket = start_attempts || wait_for_progress)
      raise_failure if @candidates.empty? && @attempts.empty? && @pending_families.empty?
      raise IO::TimeoutError, "user specified timeout for #{@host}:#{@port}" if read_clock >= find_final_deadline
    end
    socket
  ensure
    @lookup_threads&.each(&:kill)
    @attempts.each_key(&:close)
    @wakeup_pipe&.each(&:close)
  end

  private def read_clock = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  private def compute_deadline(timeout) = timeout ? read_clock + timeout : Float::INFINITY
  private def compute_timeout(deadline) = deadline.finite? ? [deadline - read_clock, 0].max : nil
  private def find_local_address(family) = @local_addresses.find { |address| address.afamily == family }
  private def raise_failure = raise(@connect_error || @lookup_error || SocketError.new("no appropriate local address"))

  # The RFC's Resolution Delay and Connection Attempt Delay, in seconds.
  private def resolution_delay = 0.05
  private def attempt_delay = 0.25

  private def start_lookups(uses_native_threads)
    @pending_families = [Socket::AF_INET6, Socket::AF_INET]
    @pending_families.select! { |family| find_local_address(family) } if @local_addresses
    @lookup_deadline = compute_deadline(@lookup_timeout)
    @lookup_results = Thread::Queue.new
    @wakeup_pipe = IO.pipe
    if uses_native_threads
      @native_lookups = @pending_families.map do |family|
        [family, Primitive.socket_start_lookup(@host, @port, family, @wakeup_pipe.last)]
      end
    else
      @lookup_threads = @pending_families.map { |family| start_lookup_thread(family) }
    end
  end

  private def start_lookup_thread(family)
    Thread.new do
      @lookup_results << [family, resolve_family(family)]
      @wakeup_pipe.last.write_nonblock(".")
    rescue IOError, Errno::EPIPE
      # The connection no longer needs this family.
    end
  end

  # Returns the addresses, or the exception.
  private def resolve_family(family)
    if @faults
      key = family == Socket::AF_INET6 ? :ipv6 : :ipv4
      sleep((@faults.dig(:delay, key) || 0) / 1000.0)
      error_code = @faults.dig(:error, key)
      return Primitive.socket_resolution_error(error_code) if error_code
    end
    Addrinfo.getaddrinfo(@host, @port, family, Socket::SOCK_STREAM)
  rescue Exception => error
    error
  end

  private def collect_lookup_results
    @wakeup_pipe.first.read_nonblock(2, exception: false)
    @native_lookups&.each do |family, lookup|
      result = Primitive.socket_take_lookup_result(lookup)
      @lookup_results << [family, result] if result
    end
    until @lookup_results.empty?
      family, result = @lookup_results.pop
      @pending_families.delete(family)
      if Exception === result
        # That the host has no address of one family says less than the other family's error.
        is_absence = Socket::ResolutionError === result && result.error_code == Socket::EAI_ADDRFAMILY
        @lookup_error = result unless is_absence && @lookup_error
      else
        @candidates.concat(result)
      end
      next if @attempts.any?

      @next_attempt_time = @pending_families.include?(Socket::AF_INET6) ? read_clock + resolution_delay : 0
    end
  end

  # Starts attempts until one is in progress, alternating between the families. Returns a socket that connects at once.
  private def start_attempts
    while @candidates.any? && read_clock >= @next_attempt_time
      preferred_family = @last_family == Socket::AF_INET6 ? Socket::AF_INET : Socket::AF_INET6
      address = @candidates.delete_at(@candidates.index { |candidate| candidate.afamily == preferred_family } || 0)
      @last_family = address.afamily
      socket = start_attempt(address)
      return socket if socket
    end
  end

  private def start_attempt(address)
    socket = Socket.new(address.pfamily, address.socktype, address.protocol)
    @attempts[socket] = address
    socket.bind(find_local_address(address.afamily)) if @local_addresses
    return @attempts.delete(socket) && socket if socket.connect_nonblock(address, exception: false) == 0

    @next_attempt_time = read_clock + attempt_delay
    @connect_deadline = compute_deadline(@connect_timeout)
    nil
  rescue SystemCallError => error
    record_failure(socket, error)
  end

  private def record_failure(socket, error)
    socket.close if @attempts.delete(socket)
    @connect_error = error
    @next_attempt_time = 0
    nil
  end

  # Returns the time at which every lookup and every attempt will have timed out.
  private def find_final_deadline
    return @open_deadline if @candidates.any?

    deadlines = [(@lookup_deadline if @pending_families.any?), (@connect_deadline if @attempts.any?)]
    [@open_deadline, deadlines.compact.max || 0].min
  end

  # Waits for a lookup, an attempt or a deadline. Returns a socket that has connected.
  private def wait_for_progress
    deadline = @candidates.any? ? [@next_attempt_time, @open_deadline].min : find_final_deadline
    readable, writable = IO.select([@wakeup_pipe.first], @attempts.keys, nil, compute_timeout(deadline))
    writable&.each do |socket|
      number = socket.getsockopt(Socket::SOL_SOCKET, Socket::SO_ERROR).int
      return @attempts.delete(socket) && socket if number == 0

      record_failure(socket, SystemCallError.new("connect(2) for #{@attempts[socket].inspect_sockaddr}", number))
    end
    collect_lookup_results if readable&.any?
    nil
  end
end
