# A constant that is being autoloaded is hidden from other Threads until its file has ended.
folder = File.join(ENV.fetch("TMPDIR", "/tmp"), "jrun-autoload-#{$$}")
Dir.mkdir(folder)
File.write("#{folder}/slow.rb", "class Slow; sleep 0.01; def self.ready? = true; end")
File.write("#{folder}/idle.rb", "puts 'idle loaded'")
$LOAD_PATH.unshift(folder)

autoload :Slow, "slow"
autoload :Idle, "idle"
p autoload?(:Slow), Array.new(3) { Thread.new { Slow.ready? } }.map(&:value), autoload?(:Slow), require("slow")
p((Idle rescue $!.message), Object.const_defined?(:Idle))

File.delete(*Dir["#{folder}/*"])
Dir.rmdir(folder)
