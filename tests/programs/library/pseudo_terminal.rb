# PTY, and io/console on the terminals that it opens.
require "pty"
require "stringio"
require "io/console"

PTY.open do |master, slave|
  slave.winsize = [24, 100]
  p master.winsize, slave.ttyname == slave.path, [slave.echo?, slave.noecho(&:echo?), slave.raw(&:echo?), slave.echo?]
  slave.console_mode = slave.console_mode.raw
  master.write("x\e[3;7R")
  p slave.getch, slave.cursor, master.read(4)
  slave.cursor_up(2).cursor_left(-3).goto(0, 4).erase_line(nil).scroll_forward(0)
  p master.read(18)
  slave.cooked!
  slave.echo = false
  master.puts "secret"
  p slave.getpass("> "), master.gets
end

output, input, pid = PTY.spawn("sh", "-c", "read word; echo got $word >/dev/tty; exit 3")
input.puts "this"
p output.gets, output.gets
begin
  sleep 0.01 until PTY.check(pid, true)
rescue PTY::ChildExited => error
  p error.status.exitstatus
end
p PTY.check(pid)

text = StringIO.new(+"ab\n")
p text.getch, text.getpass, text.string

PTY.open do |master, slave|
  master.puts "a.b"
  $/ = "."
  p slave.getpass
end
