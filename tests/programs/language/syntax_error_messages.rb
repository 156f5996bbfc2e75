# The layout of a SyntaxError's message: context lines, dividers, truncation and underlines.
[
  "def (",
  "1 +\n",
  "class a; end\n\nclass b; end\n1\n2\n3\n4\n5\n6\nclass c; end",
  "text = 'é' * 3 + #{"a" * 50} + ) + #{"b" * 60}",
  "\"unterminated\n string",
  "# coding: unknown\n1"
].product([1, 98]) do |source, first_line|
  eval(source, nil, "sample.rb", first_line)
rescue SyntaxError, ArgumentError => error
  puts error.class, error.message
end
