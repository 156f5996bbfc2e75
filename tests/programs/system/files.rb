# Reading, writing and finding files.
folder = Pathname(ENV.fetch("TMPDIR", "/tmp")) + "jrun-files-#{$$}"
(folder + "a/.b").mkpath
Dir.chdir(folder) do
  File.write("a/one.txt", "\uFEFFfirst\r\nsecond\n\n\nthird")
  File.open("a/.b/two.txt", "w:utf-16le") { it.puts "é" }
  p File.readlines("a/one.txt", chomp: true, mode: "r:bom|utf-8"), File.binread("a/.b/two.txt")
  p File.read("a/.b/two.txt", encoding: "utf-16le:utf-8"), File.foreach("a/one.txt", "").count

  File.open("a/one.txt", "r+") do |file|
    p file.getc, file.gets(3), file.pos
    file.write("ST")
    file.rewind
    p file.read(9), file.eof?, file.size
  end

  p Dir["**/*"], Dir.glob("**/*.{txt,md}", File::FNM_DOTMATCH), Dir.children("a").sort
  p((File.read("missing") rescue $!), (Dir.rmdir("a") rescue $!.class))
  File.delete("a/one.txt", "a/.b/two.txt")
  %w[a/.b a].each { Dir.rmdir(it) }
end
folder.rmdir
p File.basename("/x/y.tar.gz", ".*"), File.extname(".rc"), File.join("a/", "/b", ["c"]), File.expand_path("../b", "/x/y")
p Pathname("/a/b/../c").cleanpath, Pathname("a/b") + "../../../c", Pathname("/a/b").relative_path_from(Pathname("/a/c/d"))
