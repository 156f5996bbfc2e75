def attempt
  p yield
rescue StandardError => error
  p error.class
end

# The second byte of these Shift_JIS characters is a backslash and an underscore.
backslash_character = "\x95\\".dup.force_encoding("Windows-31J")
underscore_name = "a\x93_b".dup.force_encoding("Windows-31J")
p File.fnmatch?("?", backslash_character), File.fnmatch?(backslash_character, backslash_character), File.fnmatch?("?", "é".b)
p File.basename(underscore_name, "_b") == underscore_name, File.basename("a_b_c", "_*")
p File.fnmatch?("{*,é}".encode("ISO-8859-1"), "ü", File::FNM_EXTGLOB), File.fnmatch?("é*".encode("ISO-8859-1"), "é")
attempt { File.fnmatch?("a\0", "a") }
attempt { File.basename("a", "\0") }
p File.expand_path("a".encode("US-ASCII"), "/é".encode("ISO-8859-1")).encoding
p((File.stat("/missing/é".encode("ISO-8859-1")) rescue $!.message.encoding))

directory = File.join(ENV.fetch("TMPDIR", "/tmp"), "file-name-encodings-#{Process.pid}")
Dir.mkdir(directory)
Dir.chdir(directory) do
  %w[a b é].each { File.write(it, "#{it}1\n#{it}2\n") }
  File.symlink("a", "link")
  p Dir.glob("[a/b]")
  File.chmod(0o600, "a")
  # The error depends on the C library that CRuby was built with. FileUtils rescues these two.
  begin
    File.lchmod(0o644, "link")
  rescue NotImplementedError, Errno::EOPNOTSUPP
    p File.stat("a").mode.to_s(8)
  end
  p File.realpath("link/..") == Dir.pwd
  attempt { File.delete("a", 1) }
  p File.exist?("a")

  stream = ARGF.class.new("a", "b")
  copy = stream.dup
  p stream.gets, copy.gets, stream.readlines { raise }
  attempt { copy.readlines(0) }
  copy.close

  editor = ARGF.class.new("a")
  editor.inplace_mode = ".old"
  editor.each_line { print it.upcase }
  $stdout.close
  $stdout = STDOUT
  p File.read("a"), File.read("a.old"), File.stat("a").mode.to_s(8)

  $VERBOSE = nil
  Encoding.default_external = "UTF-8"
  Encoding.default_internal = "ISO-8859-1"
  p Dir.children(".").all? { File.exist?(it) }
ensure
  File.delete(*Dir.children("."))
end
Dir.rmdir(directory)
