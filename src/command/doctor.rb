# `jrun --doctor`: which Ruby is used, and which gems of the bundle at hand need a C extension. Gives the exit status.

puts RUBY_DESCRIPTION
error = Primitive.installation_error
puts "Ruby 4.0: #{error || Primitive.installation_directory("prefix")}"
exit 1 if error

require "bundler"
lock = begin
  Bundler.default_lockfile
rescue Bundler::GemfileNotFound
  nil
end
unless lock&.file?
  puts "Gemfile.lock: none here or above."
  exit
end

puts "Gemfile.lock: #{lock}"
# These gems work without their C extension.
optional_extensions = %w[cgi erb pathname racc]
folders = [Bundler.bundle_path.to_s, *Gem.path].map { |folder| File.join(folder, "specifications") }
problems = Bundler::LockfileParser.new(lock.read).specs.group_by(&:name).except(*optional_extensions).filter_map do |name, variants|
  next if variants.first.source.is_a?(Bundler::Source::Path) || Primitive.builtin_gem?(variants.first.full_name)

  files = variants.product([*folders, Gem.default_specifications_dir]).map { |gem, folder| File.join(folder, "#{gem.full_name}.gemspec") }
  installed = files.find { |file| File.file?(file) }&.then { |file| Gem::Specification.load(file) }
  if installed&.extensions&.any? || variants.any? { |gem| gem.platform != Gem::Platform::RUBY }
    "#{name} #{variants.first.version} needs a C extension, which jrun cannot load"
  elsif !installed
    "#{name} #{variants.first.version} is not installed, so it could not be checked"
  end
end
puts(problems.empty? ? "Every gem can be loaded." : problems.map { |problem| "  #{problem}" })
exit problems.empty?
