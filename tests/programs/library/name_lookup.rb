require "socket"

# The other Threads run while a name is being looked up.
turns = 0
counter = Thread.new { loop { (turns += 1) && Thread.pass } }
50.times { Addrinfo.getaddrinfo("localhost", 80, :INET, :STREAM) }
p turns > 0, Addrinfo.getaddrinfo("localhost", 80, :INET, :STREAM).map(&:ip_address).uniq
counter.kill
