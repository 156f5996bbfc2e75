# A Regexp literal is checked when its file is compiled, whether or not it ever runs.
def Warning.warn(message, **) = print(message)

[
  "puts :ran\ndef never = /(?<1>a)/",
  "proc { proc { /\\p{nothing}/ } }",
  "proc { /[/ }",
  "proc { /(?<=a*)b/ }",
  "\n2.times { /a]/.match?('a') }",
].each do |source|
  eval(source, nil, "source.rb")
  puts "accepted"
rescue SyntaxError => error
  puts error.message
end
