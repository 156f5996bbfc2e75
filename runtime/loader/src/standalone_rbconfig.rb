# RbConfig when there is no Ruby installation: the platform, and the default layout under jrun's own prefix.

module RbConfig
  TOPDIR = File.dirname(Primitive.executable_path, 2)
  DESTDIR = ""

  major, minor, teeny = RUBY_VERSION.split(".")
  cpu, system = RUBY_PLATFORM.split("-", 2)
  version = "#{major}.#{minor}.0"
  libraries = "#{TOPDIR}/lib/ruby"

  CONFIG = {
    "MAJOR" => major, "MINOR" => minor, "TEENY" => teeny, "PATCHLEVEL" => RUBY_PATCHLEVEL.to_s,
    "RUBY_PROGRAM_VERSION" => RUBY_VERSION, "RUBY_API_VERSION" => "#{major}.#{minor}", "ruby_version" => version,
    "RUBY_BASE_NAME" => "ruby", "RUBY_SO_NAME" => "jrun",
    "prefix" => TOPDIR, "exec_prefix" => TOPDIR, "DESTDIR" => DESTDIR,
    "libdir" => "#{TOPDIR}/lib", "libdirname" => "libdir", "datadir" => "#{TOPDIR}/share",
    "datarootdir" => "#{TOPDIR}/share", "mandir" => "#{TOPDIR}/share/man", "ridir" => "#{TOPDIR}/share/ri",
    "sysconfdir" => "/etc", "localstatedir" => "/var", "rubylibprefix" => libraries,
    "rubylibdir" => "#{libraries}/#{version}",
    "sitedir" => "#{libraries}/site_ruby", "sitelibdir" => "#{libraries}/site_ruby/#{version}",
    "vendordir" => "#{libraries}/vendor_ruby", "vendorlibdir" => "#{libraries}/vendor_ruby/#{version}",
    "arch" => RUBY_PLATFORM, "sitearch" => RUBY_PLATFORM,
    "EXEEXT" => "", "EXECUTABLE_EXTS" => "", "OBJEXT" => "o", "LIBEXT" => "a", "DLEXT" => "so", "SOEXT" => "so",
    "LIBRUBY" => "libruby-static.a", "LIBRUBY_SO" => "libruby.so",
    "ENABLE_SHARED" => "no", "CROSS_COMPILING" => "no", "PATH_SEPARATOR" => ":", "NULLCMD" => ":",
    "SHELL" => "/bin/sh", "configure_args" => "", "program_transform_name" => "s,x,x,",
    "UNICODE_VERSION" => "17.0.0", "UNICODE_EMOJI_VERSION" => "17.0"
  }
  { "archdir" => "rubylibdir", "rubyarchdir" => "rubylibdir", "topdir" => "rubylibdir",
    "sitearchdir" => "sitelibdir", "vendorarchdir" => "vendorlibdir" }.each do |name, parent|
    CONFIG[name] = "#{CONFIG[parent]}/#{RUBY_PLATFORM}"
  end
  %w[build host target].each do |role|
    CONFIG.update(role => "#{cpu}-pc-#{system}", "#{role}_cpu" => cpu, "#{role}_vendor" => "pc", "#{role}_os" => system)
  end
  CONFIG.transform_values!(&:dup)
  MAKEFILE_CONFIG = CONFIG.transform_values(&:dup)

  def self.ruby = File.join(CONFIG["bindir"], CONFIG["ruby_install_name"])

  def self.expand(text, config = CONFIG)
    config.each { |name, value| ["$(#{name})", "${#{name}}"].each { |mark| text[mark] = value while text.include?(mark) } }
    text
  end
end

CROSS_COMPILING = nil
