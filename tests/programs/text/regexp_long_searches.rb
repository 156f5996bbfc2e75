# Without the memo, none of these would end.
size = 3000
{
  /^(a*)*$/ => "a", /(a|a)*b$/ => "a", /^(\w+\s?)*$/ => "ab ", /^(?:(?=a*)a|a)*$/ => "a", /^(?:(?>a*)c|a|a)*$/ => "a",
  /(?=(?:a|a)*b$)/ => "a", /(?>(?:a|a)*b$)/ => "a", /^(é+)+$/i => "éÉ", /(?:a\K|a)*b$/ => "a", /^(?:a{1,5})*$/ => "a"
}.each { |pattern, unit| p pattern.match?("#{unit * size}b!") }
%w[EUC-JP Shift_JIS UTF-16LE].each { p Regexp.new("^(日+)+$".encode(it)).match?("#{"日" * size}!".encode(it)) }
p "#{"a" * size}!\naa".match(/^(a*)*(\b)$/).then { [it.offset(0), it.captures] }

# A back reference rules the memo out, so this one has to be stopped.
ENDLESS = /^(a*)*\1$/
SUBJECT = "#{"a" * 60}!"
begin
  Regexp.new(ENDLESS.source, timeout: 0.01).match?(SUBJECT)
rescue Regexp::TimeoutError => error
  puts error.message
end
