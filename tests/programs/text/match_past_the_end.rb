p //.match?("ab", 2), //.match?("ab", 3), "é".match?(//, 2), //.match("ab", 3)
