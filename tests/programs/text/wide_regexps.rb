%w[UTF-16LE UTF-16BE UTF-32LE UTF-32BE].each do |encoding|
  subject = "d,é😀 x9".encode(encoding)
  found = ["[,;]", "[^a-z,]+", "\\w\\d", "(q)?(😀)\\s", "(?i)É", "[0-8]"].map do |source|
    match = Regexp.new(source.encode(encoding)).match(subject)
    match && [match.begin(0), *match.to_a.map { it&.encode("UTF-8") }]
  end
  p found
  letter = Regexp.new("[a-z]".encode(encoding))
  p subject.gsub(letter, "_".encode(encoding)).encode("UTF-8"), subject.rindex(letter), subject.index(letter, 1)
end
