# The first change to a literal, or to the result of Symbol#to_s, is reported if deprecation warnings are on.
WARNING_COUNTS = Hash.new(0)
def Warning.warn(message, category: nil) = WARNING_COUNTS[[message[/\d+: warning: .*/], category]] += 1

"quiet" << "!"
Warning[:deprecated] = true
300.times do
  text = "a"
  text << "b" << "c"
  "a".upcase!
  "a".setbyte(0, 98)
  "a".clone.replace("b")
  "a".dup.clear
  (+"a").concat("b")
  "a".instance_variable_set(:@mark, 1)
  "a".scrub!
  :name.to_s.sub!("n", "g")
  (+:name.to_s).chop!
end
WARNING_COUNTS.each { p it }
name = :name.to_s
p name.equal?(+name), name.frozen?
