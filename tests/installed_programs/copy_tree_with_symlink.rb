# FileUtils copies the permissions of a symbolic link with `File.lchmod`.
require "fileutils"
require "tmpdir"

Dir.mktmpdir do |directory|
  Dir.chdir(directory) do
    Dir.mkdir("source")
    File.write("source/file", "text", perm: 0o640)
    File.symlink("file", "source/link")
    FileUtils.cp_r("source", "copy", preserve: true)
    p File.readlink("copy/link"), File.read("copy/link"), File.stat("copy/file").mode.to_s(8)
  end
end
