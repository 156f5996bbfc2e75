# Etc: the entries of the user and group databases as Structs.

module Etc
  VERSION = "1.4.6"
  Passwd = Struct.new(:name, :passwd, :uid, :gid, :gecos, :dir, :shell)
  Group = Struct.new(:name, :passwd, :gid, :mem)

  class << Passwd
    include Enumerable
    def each(&) = block_given? ? Etc.passwd(&) || self : to_enum
  end

  class << Group
    include Enumerable
    def each(&) = block_given? ? Etc.group(&) || self : to_enum
  end

  class << self
    def getlogin = ENV["USER"]&.dup
    def systmpdir = "/tmp".dup
    def sysconfdir = RbConfig::CONFIG["sysconfdir"].dup
    def getpwnam(name) = user_by(Primitive.implicit_string(name))
    def getpwuid(id = Process.uid) = user_by(Primitive.implicit_integer(id))
    def getgrnam(name) = group_by(Primitive.implicit_string(name))
    def getgrgid(id = Process.gid) = group_by(Primitive.implicit_integer(id))
    def getpwent = Primitive.user_entry(nil)&.then { Passwd.new(*it) }
    def getgrent = Primitive.group_entry(nil)&.then { Group.new(*it) }
    def passwd(&) = block_given? ? each_entry(:getpwent, :endpwent, "passwd", &) : getpwent
    def group(&) = block_given? ? each_entry(:getgrent, :endgrent, "group", &) : getgrent

    private

    def user_by(key) = Passwd.new(*Primitive.user_entry(key) || raise(ArgumentError, "can't find user for #{key}"))
    def group_by(key) = Group.new(*Primitive.group_entry(key) || raise(ArgumentError, "can't find group for #{key}"))

    # The system keeps one position in each database.
    def each_entry(reader, rewinder, database)
      raise "parallel #{database} iteration" unless (@iterating ||= Set.new).add?(database)

      begin
        __send__(rewinder)
        while (entry = __send__(reader)) do yield entry end
      ensure
        __send__(rewinder)
        @iterating.delete(database)
      end
    end
  end
end
