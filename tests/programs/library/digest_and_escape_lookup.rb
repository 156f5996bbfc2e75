require "cgi/escape"
require "digest"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

report { Digest::Missing }
report { Digest(:Missing) }
report { Digest::Base.new }
report { Digest::MD5.new.__send__(:initialize_copy, Digest::SHA1.new) }

p CGI.method(:escape_html).owner, CGI.unescapeHTML("&#xD800;&#x10FFFF;&#233;"), CGI.unescape("a+%+")
p CGI.unescapeElement("&lt;A x=&quot;1&quot;&gt;&lt;B&gt;", "A")
