# Benchmark: times blocks, and prints the times in columns.

module Benchmark
  VERSION = "0.5.0"
  CAPTION = "      user     system      total        real\n"
  FORMAT = "%10.6u %10.6y %10.6t %10.6r\n"

  # The times of one measurement, in seconds.
  class Tms
    CAPTION = Benchmark::CAPTION
    FORMAT = Benchmark::FORMAT
    TIMES = %i[utime stime cutime cstime real].freeze
    DIRECTIVES = { "u" => :utime, "y" => :stime, "U" => :cutime, "Y" => :cstime, "t" => :total, "r" => :real }.freeze
    private_constant :TIMES, :DIRECTIVES

    attr_reader :label, *TIMES

    def initialize(utime = 0.0, stime = 0.0, cutime = 0.0, cstime = 0.0, real = 0.0, label = nil)
      @utime, @stime, @cutime, @cstime, @real, @label = utime, stime, cutime, cstime, real, label.to_s
    end

    def total = utime + stime + cutime + cstime
    def add(&) = self + Benchmark.measure(&)
    def to_a = [label, *TIMES.map { |time| public_send(time) }]
    def to_h = [:label, *TIMES].zip(to_a).to_h
    def to_s = format

    def add!(&)
      @utime, @stime, @cutime, @cstime, @real = add(&).to_a.drop(1)
      self
    end

    %i[+ - * /].each do |operator|
      define_method(operator) do |other|
        Tms.new(*TIMES.map { |time| public_send(time).public_send(operator, Tms === other ? other.public_send(time) : other) })
      end
    end

    def format(template = nil, *arguments)
      text = Primitive.keeping_last_match do
        (template || FORMAT).gsub(/%[-+.\d]*[nuyUYtr]/) do |directive|
          flags, letter = directive.chop, directive[-1]
          next "#{flags}s" % label if letter == "n"

          time = "#{flags}f" % public_send(DIRECTIVES[letter])
          letter == "r" ? "(#{time})" : time
        end
      end
      template ? text % arguments : text
    end
  end

  # What the block of `bm` or `bmbm` is given: it collects labelled blocks.
  class Job
    attr_reader :list, :width

    def initialize(width)
      @width = width
      @list = []
    end

    def item(label = "", &block)
      raise ArgumentError, "no block" unless block

      @width = [@width, label.to_s.size].max
      @list << [label.to_s, block]
      self
    end
    alias report item
  end

  # It runs each block at once, and keeps its times.
  class Report
    attr_reader :list, :width, :format

    def initialize(width = 0, format = nil)
      @width, @format, @list = width, format, []
    end

    def item(label = "", *, &)
      @width = [@width, label.to_s.size].max
      Benchmark.measure(label, &).tap { |times| @list << times }
    end
    alias report item
  end

  module_function

  def realtime
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    yield
    Process.clock_gettime(Process::CLOCK_MONOTONIC) - started
  end

  def ms(&) = Benchmark.realtime(&) * 1000

  def measure(label = "", &)
    before = Process.times.to_a
    real = Benchmark.realtime(&)
    Tms.new(*Process.times.to_a.zip(before).map { |after, earlier| after - earlier }, real, label)
  end

  def benchmark(caption = "", label_width = nil, format = nil, *labels)
    report = Report.new((label_width || 0) + 1, format || FORMAT)
    extras = yield(report)
    print " " * report.width, caption unless caption.empty?
    report.list.each { |times| print times.label.ljust(report.width), times.format(report.format) }
    extras.grep(Tms).each { |times| print (labels.shift || times.label).ljust(report.width), times.format(report.format) } if Array === extras
    report.list
  end

  def bm(label_width = 0, *labels, &) = Benchmark.benchmark(CAPTION, label_width, FORMAT, *labels, &)

  def bmbm(width = 0)
    yield job = Job.new(width)
    width = job.width + 1
    run = ->(label, block) { Benchmark.measure(label, &block).tap { |times| print label.ljust(width), times.format } }
    puts "Rehearsal ".ljust(width + CAPTION.size, "-")
    total = job.list.sum(Tms.new) { |label, block| run.(label, block) }.format("total: %tsec")
    print " #{total}\n\n".rjust(width + CAPTION.size + 2, "-"), " " * width, CAPTION
    job.list.map { |label, block| GC.start || run.(label, block) }
  end
end
