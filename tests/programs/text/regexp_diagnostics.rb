# The errors and the warnings of patterns.
$VERBOSE = true
def Warning.warn(message, **) = puts(message.sub(/\A.*?warning: /, "warning: "))

def print_result
  p yield
rescue RegexpError, ArgumentError, IndexError => error
  puts "#{error.class}: #{error.message.b.inspect}"
end

<<~'PATTERNS'.each_line(chomp: true) { |source| print_result { Regexp.new(source) } }
  (a
  a)
  (?i
  (?z)
  (?i)*
  a{2,1}
  a{100001}
  []
  [a
  [b-a]
  [a-\d]
  [\d-a]
  [[:alfa:]]
  [[:alpha:
  a](
  \p{Alfa}
  (?<>a)
  (?<1a>a)
  (?<a
  (?<@a>.)\g<@a>\k<@a>
  \k<a>(?<a>.)
  (?<a>.)\1
  (?<a>.)(?<a>.)\g<a>
  (.)\2
  \g<-1>
  (.)\g<+1>(.)
  \g<2>
  (a\g<1>)
  (a|\g<1>b)
  (a|b\g<1>)
  (?<=a*)
  (a)(?(1)b|c|d)
  a]
  []a]
  [a-c-e]
  [\w_]
  [éé]
  \y\p
  \k_\g_
  (?:a*)+
  (?:a+)?
  (?:a*)??
  (a*)+
  (?i:a*)+
PATTERNS

print_result { "fooAAAbar".match(Regexp.new("foo(A{0,1}+)Abar")).to_a }
print_result { /#{"\\".dup}w/ }
print_result { /#{"\\xC3".dup}#{"\\xA9".dup}/ }
print_result { /é#{"あ".encode("EUC-JP")}/ }
print_result { /#{"é".dup}/n }
print_result { [/#{"a".dup}/e.encoding, /(?#é)/.encoding] }
print_result { Regexp.union(%r{/}, "a").source }
print_result { "a".match(Regexp.new("(?<あ>.)".encode("EUC-JP")))["\xA4\xA2".dup.force_encoding("SJIS")] }
