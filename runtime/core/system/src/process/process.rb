# The classes and modules inside Process that are only other views of its methods.

module Process
  Tms = Struct.new(:utime, :stime, :cutime, :cstime)

  class Waiter < Thread
    class << self
      undef_method :new

      private def watch(pid)
        waiter = start { Status.wait(pid) }
        waiter[:pid] = pid
        waiter
      end
    end

    def pid = self[:pid]
  end

  { UID: "uid", GID: "gid" }.each do |name, kind|
    is_group = name == :GID
    const_set(name, Module.new).module_eval do
      define_method(:rid) { Process.__send__(kind) }
      define_method(:eid) { Process.__send__("e#{kind}") }
      define_method(:from_name) { |account| Primitive.account_id(account, is_group) }
      define_method(:change_privilege) { |id| Sys.__send__("setres#{kind}", id, id, id) || id }
      define_method(:re_exchange) { eid.tap { Sys.__send__("setres#{kind}", it, rid, rid) } && eid }
      define_method(:re_exchangeable?) { true }
      define_method(:sid_available?) { true }

      define_method(:grant_privilege) do |id|
        Sys.__send__("setres#{kind}", -1, id, from_name(id) == rid ? -1 : id) || id
      end

      module_function :rid, :eid, :from_name, :change_privilege, :re_exchange, :re_exchangeable?, :sid_available?, :grant_privilege
      singleton_class.alias_method :eid=, :grant_privilege
    end
  end

  module Sys
    module_function

    def getuid = Process.uid
    def geteuid = Process.euid
    def getgid = Process.gid
    def getegid = Process.egid
    def seteuid(id) = setresuid(-1, id, -1)
    def setegid(id) = setresgid(-1, id, -1)
  end
end
