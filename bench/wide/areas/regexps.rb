TEXTS = "x = eight(n) { text(it) }"
ENDS_IN_NUMBER = "x = eight(n) { \"\#{text(it)} id=\#{it}\" }"

row "String#match?", ENDS_IN_NUMBER, 'x[i & 7].match?(/\d[13579]\z/)'
row "String#=~", ENDS_IN_NUMBER, 'x[i & 7] =~ /id=\d+/'
row "Regexp#match?", "a = words(n)", '/\A[A-Z][a-z]+[A-Z]/.match?(a[j])'
row "Regexp#match", ENDS_IN_NUMBER, '/(\w+)=(\d+)/.match(x[i & 7]).begin(2)'
row "Regexp#===", "a = words(n)", 'case a[j] when /\Aan/ then 1 when /or\z/ then 2 when /[A-Z]{2}/ then 3 else 4 end'
row "Regexp.new", "a = words(n)", 'Regexp.new("#{a[j]}-\\\\d{#{i % 500}}").match?(a[j])'
row "MatchData#[]", 'a = lines(n).map { it.match(/(?<who>\w+) (?<id>\d+)/) }', "a[j][1].size + a[j][:id].size"
row "String#gsub", TEXTS, "x[i & 7].gsub(/[A-Z]/) { it.downcase }"
row "String#gsub string", TEXTS, "x[i & 7].gsub(' ', '%20')"
row "String#gsub!", TEXTS, 's = x[i & 7].dup; s.gsub!(/o(\w)/, "\\\\1o"); s'
row "String#sub", ENDS_IN_NUMBER, 'x[i & 7].sub(/\d+/, "none")'
row "String#sub!", TEXTS, 's = x[i & 7].dup; s.sub!(/\A\w+ /, ""); s'
row "String#scan", TEXTS, 'x[i & 7].scan(/[A-Z][a-z]+/)'
row "String#split regexp", TEXTS, 'x[i & 7].split(/\s+/)'
