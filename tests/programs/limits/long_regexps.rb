def outcome(source, subject, flags = 0)
  Regexp.new(source, flags).match(subject)&.[](0)
rescue RegexpError => error
  error.class
end

words = Array.new(5000) { "w#{it}x" }.join("|")
p outcome("(?<list>\\((?:#{words}|\\g<list>)*\\))", "a (w7x(w4999x)) b")
p outcome("#{"(?:" * 1500}a#{")" * 1500}", "ba")
p outcome("#{"(" * 5000}a#{")" * 5000}", "a")
p outcome("é a/" * 150_000, "A", Regexp::IGNORECASE)
