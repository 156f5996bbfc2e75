# Calls every public method of the core classes and the built-in libraries, found by reflection, with awkward values.

%w[
  benchmark bigdecimal bigdecimal/util cgi/escape date digest digest/bubblebabble erb/escape etc io/console json monitor
  socket stringio strscan zlib
].each { require it }
require_relative "calls"
begin
  require "psych"
  Values::OTHERS.push("Psych::Parser.new", "Psych::Emitter.new(StringIO.new).start_stream(1).start_document([], [], true)")
rescue LoadError
  # Psych's Ruby half comes from an installed Ruby.
end

module Sweep
  # What could reach outside the process and its directory, by "Class#instance" and "Class.singleton" name.
  LEFT_OUT = Regexp.union(
    # Other processes, and the rights of this one.
    /\AKernel[.#](`|exec|exit!|fork|spawn|syscall|system)\z/,
    /\AProcess(::\w+)?\.(?!clock_|(pid|times|argv0|last_status|getrlimit)\z)/,
    /\AIO\.popen\z/,
    # Other directories, the terminal, and raw requests to the kernel.
    /\ADir[.#](chdir|fchdir|chroot|home)\z/,
    /\A(IO|StringIO)[.#](console|fcntl|ioctl)\z/,
    # Whatever takes or looks up a host, a service or an account.
    /\A(Addrinfo|\w*Socket|\w+Server)(\.(?!pair\z)|#(initialize|send|connect\w*|bind|listen|getnameinfo|ipv6_to_ipv4)\z)/,
    /\AEtc(::\w+)?\.(?!nprocessors|sysconf|uname)/,
    # What would end or trace the sweep itself, or load code from an installed Ruby.
    /\A(Thread\.exit|Kernel\.set_trace_func|TracePoint\.trace)\z/,
    /\A(Kernel[.#](gem|pp)|Binding#irb)\z/,
    /\A(Psych(?!::(Parser|Emitter)#)|Gem\b)/,
    /\A(Sweep|Values|Sabot|Supervisor|Parsers)/
  )

  class << self
    def targets
      # Loads the constants that are built on first use.
      [Object, Process, GC, IO, Thread].each { |owner| owner.constants.each { owner.const_get(it) unless owner.autoload?(it) rescue nil } }
      modules = ObjectSpace.each_object(Module).select { it.name&.match?(/\A[A-Z]/) }.sort_by(&:name)
      samples = samples(modules)
      methods = modules.flat_map { |owner| instance_targets(owner, samples) + singleton_targets(owner.name, owner) }
      methods = (methods + singleton_targets("ENV", ENV)).reject { it.name.match?(LEFT_OUT) }
      methods + sequence_targets(methods, samples)
    end

    private

    # The source of each value with its class. Any class also gives an instance that was never initialised.
    def samples(modules)
      blank = modules.grep(Class).reject { it < SystemCallError || it.name.match?(/\A(Sweep|Values|Sabot|Supervisor|Parsers)/) }
      blank = blank.reject { it.name.match?(/\A(Psych|Gem)\b/) }.flat_map { ["::#{it.name}.allocate", "::#{it.name}.new"].first(it < Exception || it == ConditionVariable ? 2 : 1) }
      reader, writer = IO.pipe
      # The list is larger than a pipe's capacity.
      lines = Thread.new { reader.readlines(chomp: true) }
      Supervisor.open do |supervisor|
        fault = supervisor.watch { classify(blank, writer) }
        abort "making the values: #{fault}" if fault
      end
      writer.close
      lines.value.to_h { it.split("\t").then { |source, *ancestors| [source, ancestors] } }
    end

    def classify(blank, output)
      Sabotage.prepare([], 0)
      Values.make_files
      (Values::INTEGERS + Values::STRINGS + Values::NAMES + Values::SABOTEURS + Values::OTHERS + Values::LARGE + blank).each do |source|
        type = Kernel.instance_method(:class).bind_call(Values.make(source))
        output.puts [source, *type.ancestors.filter_map(&:name)].join("\t")
      rescue TypeError, NameError, ArgumentError
        raise unless blank.include?(source)
      end
      output.flush
    end

    def instance_targets(owner, samples)
      receivers = samples.select { |_, ancestors| ancestors.include?(owner.name) }.keys
      receivers = ["Object.new.extend(::#{owner.name})"] if receivers.empty? && !(Class === owner)
      return [] if receivers.empty?

      selectors = owner.public_instance_methods(false) + (owner.private_instance_methods(false) & HOOKS)
      selectors.sort.map { target("#{owner.name}##{it}", owner.instance_method(it), it, receivers) }
    end

    def singleton_targets(name, object)
      return [] unless (Object.const_get(name) rescue nil).equal?(object)

      object.singleton_methods(false).sort.map { target("#{name}.#{it}", object.method(it), it, ["::#{name}"]) }
    end

    def target(name, method, selector, receivers) = MethodTarget.new(name, selector, receivers, method.arity)

    # An IO that is initialised again could take over a descriptor from outside, so no later call may follow that.
    def sequence_targets(methods, samples)
      own = methods.reject { it.name.match?(/\A(Kernel|Object|BasicObject)#|\A(IO|File|Dir)#initialize\z/) }
      by_owner = own.select { it.name.include?("#") }.group_by { it.name[/[^#]*/] }
      samples.reject { |source, _| source.start_with?("::") || Values::LARGE.include?(source) }.group_by { |_, names| names.first }.filter_map do |name, group|
        steps = group.first.last.flat_map { |owner| by_owner.fetch(owner, []) * (owner == "Enumerable" ? 1 : 4) }
        SequenceTarget.new("#{name} sequences", group.map(&:first), steps) unless steps.empty?
      end
    end
  end
end
