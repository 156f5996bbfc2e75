# RbConfig names jrun's directory as `bindir`, but the commands of gems belong in the installation's. A distribution may
# have chosen another directory already.

if Gem.default_bindir == RbConfig::CONFIG["bindir"] && Primitive.installation_directory("bindir")
  Gem.singleton_class.prepend(Module.new { def default_bindir = Primitive.installation_directory("bindir") })
end
