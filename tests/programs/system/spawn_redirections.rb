# Redirections take effect at once, and stay in effect after a failed exec.
$stdout.sync = true

first_reader, first_writer = IO.pipe
second_reader, second_writer = IO.pipe
script = "echo one > /dev/fd/#{first_writer.fileno}; echo two > /dev/fd/#{second_writer.fileno}"
system("/bin/sh", "-c", script, first_writer => second_writer, second_writer => first_writer)
[first_writer, second_writer].each(&:close)
p first_reader.read, second_reader.read

p IO.popen(["/bin/sh", "-c", "echo error >&2", { err: [:child, 7], 7 => [:child, :out] }], &:read)
[{ 3 => [:child, 4], 4 => [:child, 3] }, { out: [:child, 9] }, { [1, :out] => 2 }].each do |options|
  system("/bin/true", options)
rescue ArgumentError => error
  puts error.message.sub(/ from \d+/, "")
end

saved_error = $stderr.dup
begin
  exec("/nonexistent/command", err: File::NULL, chdir: "/")
rescue Errno::ENOENT => error
  puts error.message
end
p Dir.pwd, File.identical?($stderr, File::NULL)
$stderr.reopen(saved_error)
p system("/nonexistent/command"), $?.exitstatus
p Marshal.load(Marshal.dump($?)).exitstatus
