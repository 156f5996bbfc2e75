p(/é/, %r{é/}, Regexp.new("日\t"), Regexp.new("é/").to_s)
