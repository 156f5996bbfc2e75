def show(pattern, *subjects)
  puts "#{pattern.inspect} #{subjects.map { |subject| pattern.match(subject)&.then { [it.begin(0), *it.to_a] } }.inspect}"
end

show(/straße/i, "STRASSE", "die Straẞe", "straßé")
show(/s{2}a|[k]/i, "ßa", "\u212a")
show(/[\w]+é/i, "\u212aaÉ")
show(/[^é]σ+/i, "ÉΣ aςΣ")
show(/(?<pair>\((?:[^()]*|\g<pair>)*\))/, "a(b(c)(d(e)))f", "((")
show(/(?<octet>\d{1,3})(?:\.\g<octet>){3}/, "at 10.20.30.40")
show(/(?<n>a)|(?<n>b)\k<n>/, "bb")
show(/(é)\1\k<-1>/i, "éÉé")
show(/(<)?\w+(?(1)>|;)/, "<a>", "<a;", "a>")
show(/a\Kb|\R\X/, "ab", "\r\ne\u0301x")
show(%r{/\*(?~\*/)\*/}, "/* a */ b */")
show(/(?~a+b|c)/, "xaabc", "c")
show(/(?~$)/, "a", "a\nb")
show(/(|a){2,}b|(^|c){3}d/, "aab", "ccd")
show(/(?a)\b\w+(?u)\s\w+/, "éa\u2003é")
show(/\d[13579]\z/, "#{"11 " * 20}23", "#{"11 " * 20}24", "23\n")
show(/\s+\Z/, "#{"a " * 20} \n")
show(/[\w.]+@\w+/, "#{"no mail " * 5}@ a.b@c")

%w[EUC-JP Shift_JIS UTF-16LE].each do |encoding|
  p "表\\アa表".encode(encoding).scan(Regexp.new("(?<=表)\\\\|[ア-ン]+.|A".encode(encoding))).map { it.encode("UTF-8") }
end

["a{2,1}", "(?<=a+)", "(?<!(a))", "(?<=(?i:a|bc))", "(?(a)b)", "\\c", "(\\g<1>)"].each do |source|
  Regexp.new(source)
rescue RegexpError => error
  puts error.message
end
p [/(a|b)*(?=c)/, /(a)\1/, /(?=(a))/, /(?~a)/].map { Regexp.linear_time?(it) }
