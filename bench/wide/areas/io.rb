require "socket"

FILE = "path = file(lines(n).join)"
# Small enough for the buffer of a pipe or socket, since one Thread writes and then reads.
MESSAGES = "a = lines(n).each_slice(64).map(&:join)"
LOOPBACK = "server = TCPServer.new('127.0.0.1', 0); port = server.addr[1]"

row "File.read", FILE, "File.read(path)"
row "File.readlines", FILE, "File.readlines(path, chomp: true)"
row "File.foreach", FILE, "t = 0; File.foreach(path) { t += it.size }; t"
row "File.write", "x = eight(n) { text(it) }", "File.write('output', x[i & 7])"
row "IO#gets", "#{FILE}; f = File.open(path)", "f.gets || (f.rewind; f.gets)"
row "IO#getc", "#{FILE}; f = File.open(path)", "f.getc || (f.rewind; f.getc)"
row "IO#read", "#{FILE}; f = File.open(path)", "f.read(24) || (f.rewind; f.read(24))"
row "IO#puts", "a = words(n); f = File.open('output', 'w')", "f.rewind; a.each { f.puts(it) }; f.pos"
row "IO#printf", "a = words(n); f = File.open(File::NULL, 'w')", "f.printf('%s %d', a[j], i); f.write(a[j])"
row "IO.pipe", "#{MESSAGES}; r, w = IO.pipe", "a.sum { w.write(it); r.readpartial(65_536).size }"
row "IO.pipe between Threads", "a = lines(n)",
    "r, w = IO.pipe; t = Thread.new { a.each { w << it }; w.close }; k = r.each_line.count; t.join; r.close; k"
row "File.exist?", "#{FILE}; a = [path, 'absent']", "File.exist?(a[i & 1])"
row "File.stat", FILE, "File.stat(path).size"
row "File.join", "a = words(n)", "File.join('usr', a[j], a[j - 1])"
row "File.basename", 'a = words(n).map { "/srv/#{it}/#{it}.txt" }', "File.basename(a[j]) + File.extname(a[j])"
row "File.expand_path", 'a = words(n).map { "../#{it}/./x" }', "File.expand_path(a[j], '/srv/app')"
row "Dir.glob", 'dir = "d#{n}"; Dir.exist?(dir) or (Dir.mkdir(dir); words(n / 4).each { File.write("#{dir}/#{it}.txt", "") })',
    'Dir.glob("#{dir}/**/*o*.txt")'
row "Pathname#+", "a = words(n).map { Pathname.new('/srv') + it }", "(a[j] + '../lib/x.rb').to_s"
row "Pathname#relative_path_from", "a = words(n).map { Pathname.new('/srv') + it }", "a[j].relative_path_from(a[j - 1]).to_s"
row "ENV.[]", "a = words(n); ENV[a[0]] = 'set'", "ENV[a[j]] || ''"
# Without NODELAY this would time the kernel's delayed acknowledgement.
row "TCPSocket#write",
    "#{MESSAGES}; #{LOOPBACK}; w = TCPSocket.new('127.0.0.1', port); w.setsockopt(:TCP, :NODELAY, 1); r = server.accept",
    "a.sum { w.write(it); r.read(it.bytesize).size }"
row "TCPServer#accept", "a = lines(n); #{LOOPBACK}",
    "w = TCPSocket.new('127.0.0.1', port); r = server.accept; w.write(a[j]); s = r.gets; r.close; w.close; s"
