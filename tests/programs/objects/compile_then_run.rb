# RubyVM::InstructionSequence compiles text now and runs it later, at the top level.
local = 1
code = RubyVM::InstructionSequence.compile("puts 'ran'; [__FILE__, __LINE__, self, defined?(local)]", "later.rb", nil, 7)
puts "compiled"
p code.eval, code.path, code.first_lineno, local
begin
  RubyVM::InstructionSequence.compile("def (")
rescue SyntaxError => error
  p error.class
end
p [true, false].map { RubyVM::InstructionSequence.compile("'text'.frozen?", nil, nil, 1, frozen_string_literal: it).eval }
p defined?(RubyVM), Object.const_defined?(:RubyVM), RUBY_ENGINE
