# A report of every error would take tens of gigabytes.
begin
  eval("é a/" * 200_000, binding, "long.rb")
rescue SyntaxError => error
  p error.message.start_with?("long.rb:1: "), error.message.size < 1000
end
