class IO
  def self.console(*message, **options, &block)
    name = message.fetch(0, :none)
    raise TypeError, "wrong argument type #{name.class} (expected Symbol)" unless Symbol === name

    Primitive.console = nil if Primitive.console&.closed?
    return Primitive.console&.close if message == [:close]

    begin
      Primitive.console ||= File.new("/dev/tty", File::RDWR).tap { |terminal| terminal.sync = true }
    rescue SystemCallError
      return
    end
    message.empty? ? Primitive.console : Primitive.console.__send__(*message, **options, &block)
  end

  def getpass(prompt = nil)
    output = equal?($stdin) ? $stderr : self
    output.write(prompt) if prompt
    output.flush
    begin
      noecho { gets("\n") }&.chomp("\n")
    ensure
      output.write("\n")
    end
  end

  def cursor
    raw do
      write("\e[6n")
      flush
      next unless getbyte == 0x1b && getbyte == 0x5b

      report = "".b
      while (byte = getbyte) && (byte == 0x3b || byte.between?(0x30, 0x39))
        report << byte
      end
      position = report.split(";", -1).map { |number| number.to_i - 1 }
      position if byte == 0x52 && position.size == 2
    end
  end

  def cursor=(position)
    pair = Array.try_convert(position) or raise TypeError, "no implicit conversion of #{position.class} into Array"
    raise ArgumentError, "expected 2D coordinate" unless pair.size == 2

    goto(*pair)
  end

  def beep = tap { syswrite("\a") }
  def goto(row, column) = self << "\e[#{Primitive.console_integer(row) + 1};#{Primitive.console_integer(column) + 1}H"
  def goto_column(column) = self << "\e[#{Primitive.console_integer(column) + 1}G"
  def cursor_up(count) = Primitive.console_move(self, count, "A", "B").flush
  def cursor_down(count) = Primitive.console_move(self, count, "B", "A").flush
  def cursor_right(count) = Primitive.console_move(self, count, "C", "D").flush
  def cursor_left(count) = Primitive.console_move(self, count, "D", "C").flush
  def scroll_forward(count) = Primitive.console_move(self, count, "S", "T")
  def scroll_backward(count) = Primitive.console_move(self, count, "T", "S")
  def erase_line(mode) = self << "\e[#{Primitive.console_erase_mode(mode, 2, "line")}K"
  def erase_screen(mode) = self << "\e[#{Primitive.console_erase_mode(mode, 3, "screen")}J"
  def clear_screen = erase_screen(2).goto(0, 0)
end

module IO::GenericReadable
  def getch(*) = getc

  def getpass(prompt = nil)
    write(prompt) if prompt
    flush
    begin
      gets("\n")&.chomp("\n")
    ensure
      write("\n")
    end
  end
end
