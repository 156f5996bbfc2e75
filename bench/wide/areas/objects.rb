Pair = Struct.new(:left, :right)
Point = Data.define(:x, :y)

class Account
  attr_accessor :balance

  def initialize(balance) = @balance = balance
  def add(amount) = @balance + amount
  def transfer(amount:, fee: 1) = @balance - amount - fee
  def total(*amounts) = amounts.size + amounts[0]
  def optional = block_given? ? yield(@balance) : @balance
  def method_missing(name, *arguments) = name == :ghost ? arguments[0] : super
  def respond_to_missing?(name, _private) = name == :ghost
  define_method(:doubled) { @balance * 2 }
end

ACCOUNTS = "a = ints(n).map { Account.new(it) }"
MIXED = "a = mixed(n)"

row "Kernel#is_a?", MIXED, "a[j].is_a?(Numeric)"
row "Kernel#instance_of?", MIXED, "a[j].instance_of?(String)"
row "Kernel#respond_to?", MIXED, "a[j].respond_to?(:each)"
row "Kernel#nil?", MIXED, "a[j].nil?"
row "NilClass#nil?", "a = ints(n).map { it if it % 8 == 0 }", "a[j].nil?"
row "NilClass#===", MIXED, "nil === a[j]"
row "Module#===", MIXED, "case a[j] when String then 1 when Integer then 2 when Hash then 3 else 4 end"
row "Module#name", "a = mixed(n).map(&:class)", "a[j].name"
row "BasicObject#!", MIXED, "!a[j]"
row "BasicObject#==", "#{ACCOUNTS}; b = a.sort_by(&:balance)", "a[j] == b[j]"
row "BasicObject#!=", "#{MIXED}; b = a.reverse", "a[j] != b[j]"
row "BasicObject#instance_exec", ACCOUNTS, "a[j].instance_exec(i) { |k| @balance + k }"
row "BasicObject#instance_eval", ACCOUNTS, "a[j].instance_eval { @balance }"
row "Kernel#instance_variable_get", ACCOUNTS, "a[j].instance_variable_get(:@balance)"
row "Kernel#instance_variable_set", ACCOUNTS, "a[j].instance_variable_set(:@balance, i)"
row "Kernel#block_given?", ACCOUNTS, "a[j].optional + a[j].optional { it + i }"
row "Kernel#proc", "a = Array.new(n)", "k = i; a[j] = proc { k }; a[j].call"
row "Proc#arity", "a = ints(n).map { it.odd? ? proc { |p| p } : ->(p, q) { p + q } }", "a[j].arity"
row "Proc#call", "a = ints(n).map { |k| ->(p) { p + k } }", "a[j].call(i)"
row "Method#call", ACCOUNTS, "a[j].method(:add).call(i)"
row "Kernel#public_send", "#{ACCOUNTS}; names = %i[balance doubled]", "a[j].public_send(names[i & 1])"
row "Kernel#send", ACCOUNTS, "a[j].send(:add, i)"
row "method_missing", ACCOUNTS, "a[j].ghost(i)"
row "keyword arguments", "#{ACCOUNTS}; b = ints(n).map { { amount: it } }", "a[j].transfer(**b[j], fee: i)"
row "splat", "a = Account.new(1); x = eight(n) { ints(it) }", "a.total(*x[i & 7])"
row "Kernel#dup", ACCOUNTS, "a[j].dup.balance"
row "Kernel#initialize_dup", "a = ints(n).map { Pair.new(it, 1) }", "a[j].dup.left"
row "Kernel#extend", "m = Module.new { def extra = balance + 1 }", "Account.new(i).extend(m).extra"
row "Class#new", "a = Array.new(n)", "(a[j] = Account.new(i)).balance"
row "Class.new", "", "Class.new(Account) { def extra = balance }.new(i).extra"
row "Struct#initialize", "a = Array.new(n)", "(a[j] = Pair.new(i, j)).right"
row "Struct#to_h", "a = ints(n).map { Pair.new(it, 1) }", "a[j].to_h"
row "Data.new", "a = Array.new(n)", "(a[j] = Point.new(i, j)).y"
row "Data#initialize", "a = Array.new(n)", "(a[j] = Point.new(x: i, y: j)).y"
row "Data#with", "a = ints(n).map { Point.new(it, 1) }", "a[j].with(y: i).y"
row "Data#hash", "a = ints(n).map { Point.new(it % 3, 1) }", "a[j].hash == a[j - 1].hash"
