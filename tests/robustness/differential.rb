# Makes the same calls under this Ruby and under a reference Ruby, and reports the calls whose outcomes differ.
#
# The reference generates the calls, so a seed selects the same ones whatever this Ruby does. A difference counts only if it
# recurs when the call runs alone, and a second process of the reference agrees with the first. That excludes results that
# depend on addresses, hash seeds, random numbers, the clock or earlier calls.

require "rbconfig"
require_relative "worker"
require_relative "accepted_differences"

class Differential
  WORKER_PATH = File.expand_path("worker.rb", __dir__)
  # How many calls are run alone for each kind of difference in a target.
  MAX_CONFIRMATIONS = 3
  MAX_PRINTED_LENGTH = 240

  def self.open(reference_path)
    # Reports quote the results of ENV's methods, so the workers get only the variables that they need.
    environment = ENV.select { |name, _| name.match?(/\A(JRUN_|LC_|LANG\z|PATH\z|TMPDIR\z)/) }
    workers = [reference_path, reference_path, RbConfig.ruby].map do |path|
      IO.popen([environment, path, "-W0", WORKER_PATH, { unsetenv_others: true }], "r+b")
    end
    yield new(*workers)
  ensure
    workers&.each(&:close)
  end

  def initialize(reference, second_reference, subject)
    @reference = reference
    @second_reference = second_reference
    @subject = subject
  end

  # Returns one line for each kind of difference in `count` calls of `target`.
  def compare(target, seed, count)
    return [] if AcceptedDifferences.unspecified?(target.name)

    target = Sweep::MethodTarget.new(target.name, target.selector, target.receivers - Values::LARGE, target.arity)
    records, = send_request(@reference, :generate, target, seed, count)
    records.select! { |_, outcome| outcome.conclusive? }
    outcomes, fault = send_request(@subject, :replay, records.map(&:first))
    candidates = outcomes.zip(records).filter_map do |actual, (probe, expected)|
      difference = find_difference(target, probe, expected, actual)
      [[difference.first, expected.exception, actual.exception], probe] if difference
    end
    lines = candidates.group_by(&:first).values.filter_map do |group|
      probes = group.map(&:last).uniq.min_by(MAX_CONFIRMATIONS) { it.to_s.size }
      probes.lazy.filter_map { confirm_difference(target, it) }.first
    end
    [*lines, *fault]
  end

  private

  # Returns the records of the request, and the description of a crash or a hang that ended it.
  def send_request(worker, *request)
    Marshal.dump(request, worker).flush
    Marshal.load(worker)
  end

  def find_difference(target, probe, expected, actual)
    return unless expected&.conclusive? && actual&.conclusive?
    # A call that is not adjacent may have several invalid arguments, and the order of their checks is not specified.
    return if expected.exception && actual.exception && !probe.adjacent

    difference = expected.find_difference(actual)
    difference unless difference.nil? || AcceptedDifferences.include?(target.name, difference.join(" "), probe.to_s)
  end

  def confirm_difference(target, probe)
    expected, repeated, actual = [@reference, @second_reference, @subject].map { send_request(it, :replay, [probe]).first.first }
    return unless expected == repeated

    aspect, *descriptions = find_difference(target, probe, expected, actual)
    return unless aspect

    expected_text, actual_text = abbreviate(*descriptions)
    "#{aspect}: #{probe}  # expected #{expected_text}; actual #{actual_text}"
  end

  # Keeps the part of each description around the first byte that differs.
  def abbreviate(first, second)
    common_length = first.each_byte.zip(second.each_byte).take_while { |left, right| left == right }.size
    start = [common_length - MAX_PRINTED_LENGTH / 2, 0].max
    [first, second].map { "#{"..." if start > 0}#{it.byteslice(start, MAX_PRINTED_LENGTH)}".force_encoding(Encoding::UTF_8) }
  end
end
