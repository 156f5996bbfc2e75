# Looks for any outcome but a result or a Ruby exception, and exits with 1 if it finds one.
#
#   jrun tests/robustness/run.rb [--seed=N] [--calls=N] [--share=N] [--ruby=PATH] [FILTER]
#
# `sweep.rb` calls every method with awkward values, and `parsers.rb` feeds the parsers with mutated text. Each method, each
# class and each parser is a *target*, which gets --calls calls (a parser gets a hundred times as many) in a process of its own.
# --share=N takes one in N of the sweep's targets, and FILTER is a regexp for the names of targets.
#
# With --ruby, `differential.rb` makes the calls of each method under that Ruby too, and any other outcome is a fault.

require_relative "supervisor"
require_relative "sweep"
require_relative "parsers"

flags, filters = ARGV.partition { it.start_with?("--") }
reference_path = flags.grep(/\A--ruby=/).last&.then { flags.delete(it).delete_prefix("--ruby=") }
settings = { "seed" => 0, "calls" => 500, "share" => 1 }
flags.each do |flag|
  name, number = flag.delete_prefix("--").split("=", 2)
  abort "run.rb: unknown option #{flag}" unless settings.key?(name) && number&.match?(/\A\d+\z/)
  settings[name] = number.to_i
end
seed, calls, share = settings.values
ARGV.clear

methods = Sweep.targets.select { (it.name.sum + seed) % share.clamp(1..) == 0 }
targets = (methods + Parsers.targets).select { it.name.match?(filters.first || "") }
targets = targets.grep(Sweep::MethodTarget) if reference_path
abort "run.rb: no target matches" if targets.empty?

# Prints the faults that the block returns for each target and its seed. Returns the number of targets that have one.
count_faults = lambda do |&find_faults|
  targets.count do |target|
    faults = find_faults.call(target, seed * 1_000_003 + target.name.sum(32))
    faults.each { puts "#{target.name}: #{it}" }
    $stdout.flush
    faults.any?
  end
end

fault_count =
  if reference_path
    require_relative "differential"
    Differential.open(reference_path) do |differential|
      count_faults.call { |target, target_seed| differential.compare(target, target_seed, calls) }
    end
  else
    Supervisor.open do |supervisor|
      count_faults.call { |target, target_seed| [*supervisor.watch { target.run(it, Random.new(target_seed), calls) }] }
    end
  end
puts "#{fault_count} of #{targets.size} targets have a fault"
exit fault_count == 0
