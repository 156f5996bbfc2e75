# Prints the licences of the crates that are linked into jrun, which a binary must carry with it.

require "json"

def cargo(*arguments) = IO.popen(["cargo", *arguments, "--locked"], external_encoding: "UTF-8", &:read).tap { $?.success? or abort }

linked = cargo("tree", "-p", "jrun", "-e", "normal,no-proc-macro", "--prefix", "none").lines.map { it.split.first(2) }
host = `rustc --print host-tuple`.chomp
packages = JSON.parse(cargo("metadata", "--format-version", "1", "--filter-platform", host)).fetch("packages")
packages.select { it["source"] && linked.include?([it["name"], "v#{it["version"]}"]) }.each do |package|
  puts "==== #{package["name"]} #{package["version"]}: #{package["license"]} #{package["repository"]}", ""
  folder = File.dirname(package["manifest_path"])
  Dir.glob("**/{LICENSE,LICENCE,COPYING,NOTICE}*", base: folder).each do |name|
    path = File.join(folder, name)
    puts "---- #{name}", File.binread(path), "" if File.file?(path)
  end
end
