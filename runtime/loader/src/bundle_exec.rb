# `bundle exec` leaves most commands to the system, which would give those written in Ruby to CRuby.

Bundler::CLI::Exec.prepend(Module.new do
  private

  def kernel_exec(command, *arguments)
    return super(RbConfig.ruby, *arguments) if cmd == "ruby"

    file = cmd.include?("/") ? cmd : Primitive.find_command(cmd)
    return super unless file && File.file?(file) && File.executable?(file) && File.readable?(file)

    # In an installation that can be moved, a command starts as a shell script that hands itself to Ruby.
    is_ruby = File.binread(file, 1024)&.match?(%r{\A(?:#!/bin/sh\n# -\*- ruby -\*-|#!(?:.*[/ ])?ruby[\d.]*\s)})
    is_ruby ? super(RbConfig.ruby, file, *arguments) : super
  end
end)
