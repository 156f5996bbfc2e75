# frozen_string_literal: true

# Orders the packages of several projects for building, finds their cycles, and pretty-prints each plan.

require "delegate"
require "pp"
require "tsort"

SCALE = Float(ARGV[0] || 1)
Package = Struct.new(:name, :version, :needs, :settings)
Step = Data.define(:packages, :wave, :minutes)

class Timed < SimpleDelegator
  def minutes = 1 + needs.size * 2 + settings[:flags].size
  def label = "#{name}-#{version.join(".")}"
end

class Project
  include TSort

  def initialize(packages) = @packages = packages.to_h { [it.name, Timed.new(it)] }
  def tsort_each_node(&) = @packages.each_key(&)
  def tsort_each_child(name, &) = @packages.fetch(name).needs.each(&)

  def plan
    waves = {}
    strongly_connected_components.map do |names|
      packages = @packages.values_at(*names)
      wave = 1 + (packages.flat_map(&:needs).filter_map { waves[it] }.max || 0)
      names.each { waves[it] = wave }
      Step.new(packages.to_h { [it.label, it.__getobj__] }, wave, packages.sum(&:minutes))
    end
  end
end

def packages(count, random)
  Array.new(count) do |index|
    needs = Array.new(index.zero? ? 0 : random.rand(4)) { random.rand(30).zero? ? random.rand(count) : random.rand(index) }
    flags = %w[--static --with-ssl --no-docs --jobs=4].select { random.rand(2).zero? }
    settings = { flags:, "prefix" => "/opt/lib#{index}", tests: random.rand(3).zero? ? nil : 1..random.rand(2..90) }
    Package.new("lib#{index}", Array.new(3) { random.rand(12) }, needs.uniq.map { "lib#{it}" }, settings)
  end
end

random = Random.new(5)
lines = cycles = deepest = checksum = 0
last = nil
(80 * SCALE).ceil.times do |round|
  plan = Project.new(packages(120, random)).plan
  text = PP.pp(plan.group_by(&:wave), +"", 60 + round % 4 * 20)
  lines += text.count("\n")
  checksum = (checksum * 31 + text.sum(32)) % 1_000_000_007
  cycles += plan.count { it.packages.size > 1 }
  deepest = [deepest, *plan.map(&:wave)].max
  last = plan.last
end

PP.pp(last, $stdout, 72)
puts "#{lines} lines, #{cycles} cycles, #{deepest} waves at most, checksum #{checksum}"
