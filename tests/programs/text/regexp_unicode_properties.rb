# Unicode properties have the names and the members that they have in CRuby.
SAMPLE = [*0..0x2ff, *(0x300..0xd7ff).step(29), *0x1f100..0x1f1ff, *0x1fa80..0x1faff, *(0xe000..0x10ffff).step(997)].pack("U*")

["Age=6.0", "age = 17.0", "Extended_Pictographic", "Grapheme_Cluster_Break=Extend", "In Basic-Latin", "In_No_Block", "XPosixPunct",
 "Punct", "Word", "Assigned", "Unknown", "Han", "Lu", "Any", "Age=18.0"].each do |name|
  puts "#{name}: #{SAMPLE.scan(Regexp.new("\\p{#{name}}")).size}"
rescue RegexpError => error
  puts error.message
end
