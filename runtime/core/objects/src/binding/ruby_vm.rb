# RubyVM. jrun has no CRuby bytecode, so the methods that expose it are undefined.

class RubyVM
  class << self
    undef_method :new
  end

  class InstructionSequence
    # A program could observe CRuby's optimisations only by tracing, and jrun traces every call regardless.
    @compile_option = {
      inline_const_cache: true, peephole_optimization: true, tailcall_optimization: false, specialized_instruction: true,
      operands_unification: true, instructions_unification: false, debug_frozen_string_literal: false,
      coverage_enabled: true, debug_level: 0
    }

    class << self
      def compile(source, file = nil, path = nil, line = nil, options = nil) = new(source, file, path, line, options)
      alias compile_prism compile

      def compile_file(file, options = nil)
        file = File.path(file)
        new(File.read(file, mode: "rb:UTF-8"), file, File.realpath(file), 1, options)
      end
      alias compile_file_prism compile_file

      def compile_option = { **@compile_option, frozen_string_literal: Primitive.frozen_string_literal }

      def compile_option=(options)
        @compile_option = merge_options(options)
        Primitive.set_frozen_string_literal(@compile_option[:frozen_string_literal])
      end

      private

      def merge_options(options)
        return compile_option if [nil, true, false].include?(options)
        raise TypeError, "wrong compile option type #{options.inspect}" unless Hash === options
        raise NotImplementedError, "the compile option tailcall_optimization is not supported" if options[:tailcall_optimization]

        compile_option.then { it.merge(options.slice(*it.keys)) }
      end
    end

    attr_reader :path, :absolute_path, :first_lineno

    def initialize(source, file = nil, path = nil, line = nil, options = nil)
      file ||= source.path if File === source
      source = source.read if File === source
      @path = file || "<compiled>"
      @absolute_path = path || @path
      @first_lineno = line || 1
      is_frozen = InstructionSequence.__send__(:merge_options, options)[:frozen_string_literal]
      @program = Primitive.compile_program(source, @path, path, @first_lineno, is_frozen)
    end

    def eval = Primitive.run_program(@program)
    def inspect = "<RubyVM::InstructionSequence:<compiled>@#{@path}:#{@first_lineno}>"
  end
end
