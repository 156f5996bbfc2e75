# Child processes, pipes and signals.
p `echo one; exit 3`, $?.exitstatus, system("jrun-has-no-such-program"), system({ "WORD" => "two" }, "echo $WORD")
p IO.popen(%w[tr a-z A-Z], "r+") { |pipe| pipe << "three"; pipe.close_write; pipe.read }

reader, writer = IO.pipe
child = fork do
  at_exit { writer.puts "from the child" }
  exit 7
end
writer.close
collector = Thread.new { reader.read }
p Process.wait2(child)[1].exitstatus, collector.value

caught = nil
trap("USR1") { caught = Signal.signame(it) }
Process.kill("USR1", $$)
sleep 0.001 until caught
p caught

sleeper = spawn("sleep", "10")
Process.kill(:TERM, sleeper)
p Process.wait2(sleeper)[1].termsig
