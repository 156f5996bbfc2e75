# Activates the gems that the program was using before RubyGems was loaded. `standard_features` are the loaded features
# of the standard library, and `directories` the entries of $LOAD_PATH that were added for installed gems.

lambda do |standard_features, directories|
  default_gems = standard_features.filter_map { Gem.find_unresolved_default_spec(it) }
  installed_gems = directories.filter_map do |directory|
    $LOAD_PATH.delete(directory)
    Gem::Specification.find_by_full_name(File.basename(File.dirname(directory)))
  end

  (default_gems + installed_gems).uniq.each do |gem|
    gem.activate unless Gem.loaded_specs.key?(gem.name)
  rescue Gem::LoadError
    # A gem with a missing dependency keeps its directory, which is added back below.
  end
  $LOAD_PATH.concat(directories - $LOAD_PATH) unless defined?(Bundler::Runtime)
end
