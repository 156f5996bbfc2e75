# The process in which one Ruby makes the calls of the differential sweep. Requests and responses are Marshal data on the
# standard streams. Each request runs in a forked process under a Supervisor.

require_relative "supervisor"
require_relative "sweep"
require_relative "outcome"

# A call with the source of its receiver. It is `adjacent` if it is one change away from a call that returned a result.
Probe = Struct.new(:receiver, :call, :adjacent) do
  def to_s = "r = #{receiver}; #{call}"

  # Callbacks change nothing here: what a method does when its receiver changes under it is not specified.
  def run(trial)
    outcome = Outcome.new("Supervisor::Interrupted")
    trial.call(to_s) do
      Sabotage.disable
      srand(0)
      object = Values.make(receiver)
      yielded = []
      begin
        result = call.run(object, yielded)
      rescue Exception => error
        outcome = Outcome.new(Outcome.get_class_name(error))
        next
      end
      description = result.equal?(object) && !object.frozen? ? "the receiver" : Outcome.describe(result)
      outcome = Outcome.new(nil, description, Enumerator === object ? "" : Outcome.describe(object), Outcome.describe(yielded))
    end
    outcome
  end
end

module Worker
  class << self
    def serve(input, output)
      Supervisor.open do |supervisor|
        until input.eof?
          request, *arguments = Marshal.load(input)
          fault = supervisor.watch do |trial|
            Values.make_files
            __send__(request, trial, *arguments)
          end
          Marshal.dump([supervisor.read_records, fault], output).flush
        end
      end
    end

    private

    # Makes `count` calls of `target`, and records each Probe with its Outcome.
    def generate(trial, target, seed, count)
      random = Random.new(seed)
      successes = []
      count.times do
        probe = successes.empty? || random.rand(4) == 0 ? invent_probe(target, random) : vary_probe(target, successes, random)
        next if probe.call.costly? || probe.call.large?

        outcome = probe.run(trial)
        trial.record([probe, outcome])
        successes << probe unless outcome.exception
        break if trial.interruptions >= Sweep::MOST_INTERRUPTIONS
      end
    end

    def invent_probe(target, random) = Probe.new(target.receivers.sample(random:), target.invent(random), false)

    def vary_probe(target, successes, random)
      model = successes.sample(random:)
      return Probe.new(target.receivers.sample(random:), model.call, true) if random.rand(3) == 0

      Probe.new(model.receiver, target.vary(model.call, random), true)
    end

    def replay(trial, probes) = probes.each { trial.record(it.run(trial)) }
  end
end

Worker.serve($stdin.binmode, $stdout.binmode) if $PROGRAM_NAME == __FILE__
