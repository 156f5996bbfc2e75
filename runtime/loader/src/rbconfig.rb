# Makes RbConfig name jrun as the Ruby executable, so that a program which starts another Ruby starts jrun.

directory, name = File.split(Primitive.executable_path)
[RbConfig::CONFIG, RbConfig::MAKEFILE_CONFIG].each do |config|
  config.update("bindir" => directory.dup, "ruby_install_name" => name.dup, "RUBY_INSTALL_NAME" => name.dup)
end
