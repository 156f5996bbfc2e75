# Pathname: a file name as an object. Most methods only pass it to File or Dir.

class Pathname
  VERSION = "0.4.0"
  SEPARATOR_PAT = %r{/}

  def self.getwd = new(Dir.getwd)
  def self.pwd = getwd

  def self.glob(*arguments, **options, &block)
    found = Dir.glob(*arguments, **options).map { new(it) }
    block ? found.each(&block) && nil : found
  end

  def initialize(path)
    @path = File.path(path).dup
  rescue TypeError => error
    raise error.class, "Pathname.new requires a String, #to_path or #to_str", cause: nil
  end

  def freeze = (@path.freeze; super)
  def to_s = @path.dup
  def inspect = "#<#{self.class}:#{@path}>"
  def hash = @path.hash
  def ==(other) = Pathname === other && other.path == @path
  def <=>(other) = Pathname === other ? @path.tr("/", "\0") <=> other.path.tr("/", "\0") : nil

  alias to_path to_s
  alias === ==
  alias eql? ==

  def absolute? = @path.start_with?("/")
  def relative? = !absolute?
  def root? = absolute? && parts.empty?
  def parent = self + ".."

  def sub(*arguments)
    return self.class.new(@path.sub(*arguments)) unless block_given?

    self.class.new(@path.sub(*arguments) { yield it })
  end

  def sub_ext(replacement)
    extension = File.extname(@path)
    self.class.new(@path[0, @path.rindex(extension)] + replacement)
  end

  def each_filename(&block)
    return to_enum(:each_filename) unless block

    parts.each(&block)
    nil
  end

  def ascend
    return to_enum(:ascend) unless block_given?

    yield self
    rest = @path
    while (slash = del_trailing_separator(rest).rindex("/")) && !rest.delete("/").empty?
      rest = del_trailing_separator(rest[0..slash])
      yield self.class.new(rest)
    end
  end

  def descend(&block)
    return to_enum(:descend) unless block

    ascend.reverse_each(&block)
    nil
  end

  # A `..` cancels the name before it, unless that name could be a link.
  def cleanpath(consider_symlink = false)
    names = (parts - ["."]).each_with_object([]) do |name, kept|
      if name != ".." then kept << name
      elsif kept.empty? && absolute? then next
      elsif consider_symlink || kept.empty? || kept.last == ".." then kept << name
      else kept.pop
      end
    end
    if consider_symlink && !names.empty? && names.last != ".."
      names << "." if parts.last == "."
      names << "" if has_trailing_separator?(@path) && names.last != "."
    end
    self.class.new(absolute? ? "/#{names.join("/")}" : names.empty? ? "." : names.join("/"))
  end

  # The `..` at the start of the other path cancel the last names of this one.
  def +(other)
    other = Pathname.new(other) unless Pathname === other
    return Pathname.new(other.path) if other.absolute?

    base, rest = @path, other.path
    while true
      rest = after_first(rest) while rest == "." || rest.start_with?("./")
      break unless (trimmed = del_trailing_separator(base)) != "" && trimmed != "/"

      directory, slash, name = trimmed.rpartition("/")
      if name != "."
        break base = trimmed if name == ".." || !starts_with_parent?(rest)

        rest = after_first(rest)
      end
      base = directory + slash
    end
    rest = after_first(rest) while trimmed == "/" && starts_with_parent?(rest)
    return Pathname.new(base.empty? ? "." : base) if rest.empty?

    Pathname.new(base.empty? ? rest : File.join(base, rest))
  end

  alias / +

  def join(*others)
    return self if others.empty?

    tail = nil
    others.reverse_each do |other|
      other = Pathname.new(other) unless Pathname === other
      tail = tail ? other + tail : other
      return tail if tail.absolute?
    end
    self + tail
  end

  def relative_path_from(base)
    base = (base.is_a?(Pathname) ? base : Pathname.new(base)).cleanpath
    target = cleanpath
    if target.absolute? != base.absolute?
      raise ArgumentError, "different prefix: #{(absolute? ? "/" : "").inspect} and #{base.path.inspect}"
    end

    to, from = target.each_filename.to_a - ["."], base.each_filename.to_a - ["."]
    shared = to.zip(from).take_while { |mine, theirs| mine == theirs }.size
    raise ArgumentError, "base_directory has ..: #{base.path.inspect}" if from.drop(shared).include?("..")

    names = [".."] * (from.size - shared) + to.drop(shared)
    Pathname.new(names.empty? ? "." : names.join("/"))
  end

  def mountpoint?
    own, above = lstat, parent.lstat
    own.dev != above.dev || own.ino == above.ino
  rescue Errno::ENOENT
    false
  end

  def children(with_directory = true)
    Dir.children(@path).map { self.class.new(with_directory && @path != "." ? File.join(@path, it) : it) }
  end

  def each_child(with_directory = true, &) = children(with_directory).each(&)
  def entries = Dir.entries(@path).map { self.class.new(it) }
  def each_entry(&) = block_given? ? entries.each(&) && nil : to_enum(:each_entry)

  def glob(*arguments, **options, &block)
    found = Dir.glob(*arguments, **options, base: @path).map { self + it }
    block ? found.each(&block) && nil : found
  end

  def mkpath(mode: nil)
    descend do |directory|
      next if File.directory?(directory.path)

      Dir.mkdir(directory.path, mode || 0o777)
      File.chmod(mode, directory.path) if mode
    rescue SystemCallError
      raise unless File.directory?(directory.path)
    end
    self
  end

  def mkdir(...) = Dir.mkdir(@path, ...)
  def rmdir = Dir.rmdir(@path)
  def opendir(&) = Dir.open(@path, &)
  def empty? = directory? ? Dir.empty?(@path) : File.empty?(@path)
  def each_line(...) = File.foreach(@path, ...)
  def make_link(old) = File.link(old, @path)
  def make_symlink(old) = File.symlink(old, @path)
  def fnmatch(pattern, ...) = File.fnmatch(pattern, @path, ...)
  def fnmatch?(pattern, ...) = File.fnmatch?(pattern, @path, ...)
  def truncate(length) = File.truncate(@path, length)
  def rename(to) = File.rename(@path, to)
  def chmod(mode) = File.chmod(mode, @path)
  def lchmod(mode) = File.lchmod(mode, @path)
  def chown(owner, group) = File.chown(owner, group, @path)
  def lchown(owner, group) = File.lchown(owner, group, @path)
  def utime(atime, mtime) = File.utime(atime, mtime, @path)
  def lutime(atime, mtime) = File.lutime(atime, mtime, @path)
  def dirname = self.class.new(File.dirname(@path))
  def readlink = self.class.new(File.readlink(@path))

  def split
    names = File.split(@path)
    raise TypeError, "wrong argument type #{names.nil? ? "nil" : names.class} (expected Array)" unless Array === names

    names.map { self.class.new(it) }
  end

  def unlink
    Dir.unlink(@path)
  rescue Errno::ENOTDIR
    File.unlink(@path)
  end

  alias delete unlink

  %i[read binread readlines write binwrite open sysopen].each do |name|
    define_method(name) { |*arguments, **options, &block| File.public_send(name, @path, *arguments, **options, &block) }
  end

  %i[atime birthtime ctime mtime ftype stat lstat extname world_readable? world_writable?].each do |name|
    define_method(name) { File.public_send(name, @path) }
  end

  %i[
    blockdev? chardev? directory? executable? executable_real? exist? file? grpowned? owned? pipe? readable?
    readable_real? setgid? setuid? size size? socket? sticky? symlink? writable? writable_real? zero?
  ].each do |name|
    define_method(name) { FileTest.public_send(name, @path) }
  end

  %i[basename expand_path realpath realdirpath].each do |name|
    define_method(name) { |*arguments| self.class.new(File.public_send(name, @path, *arguments)) }
  end

  protected

  attr_reader :path

  private

  def parts = @path.split("/").reject(&:empty?)

  def after_first(text)
    text = text.partition("/").last
    text = text.delete_prefix("/") while text.start_with?("/")
    text
  end

  def starts_with_parent?(text) = text == ".." || text.start_with?("../")

  def has_trailing_separator?(text) = text.end_with?("/") && del_trailing_separator(text) != "/"

  def del_trailing_separator(text)
    text = text.chop while text.end_with?("/") && text.size > 1
    text
  end
end
