class Binding
  def irb(**)
    text = +""
    first_line = 1
    loop do
      $stdout.flush
      line = $stdin.tty? ? Primitive.edit_line(text.empty? ? "jrun> " : "jrun* ") : $stdin.gets(chomp: true)
      # The line editor takes over SIGINT when it starts. Setting the trap anew gives it back to the program.
      trap("INT", trap("INT", "IGNORE")) if $stdin.tty?
      break if line.nil? || (text.empty? && line && %w[exit quit].include?(line.strip))
      next text.clear unless line
      next if Primitive.is_unfinished(text << line << "\n")

      begin
        puts "=> #{local_variable_set(:_, eval(text, "(repl)", first_line)).inspect}" unless text.strip.empty?
      rescue SystemExit
        raise
      rescue Exception => error
        $stderr.puts error.detailed_message(highlight: $stderr.tty?)
      end
      first_line += text.count("\n")
      text.clear
    end
  end
end
