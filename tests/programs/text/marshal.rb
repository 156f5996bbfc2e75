Point = Struct.new(:x, :y)
Size = Data.define(:width)

class Account
  attr_reader :name

  def initialize(name) = @name = name
end

class Token
  attr_reader :text

  def initialize(text) = @text = text
  def _dump(_depth) = text
  def self._load(text) = new(text)
end

shared = +"é"
values = [nil, 0, -124, 2**30, -(2**70), 1.5, 1e100, 100.0, :a, :é, "a".b, [shared, shared], { a: 1 }, Hash.new(5), 1..2, /a/i,
          Point.new(1, [2]), Size.new(3), 1r / 3, 2i, Set[1], String, Kernel, "あ".encode("EUC-JP").b]
values.each do |value|
  bytes = Marshal.dump(value)
  p [bytes, Marshal.load(bytes) == value]
end

cycle = []
cycle << cycle
copy, account, token = Marshal.load(Marshal.dump([cycle, Account.new("x"), Token.new("t")]))
p copy.first.equal?(copy), account.name, token.text, Marshal.load(Marshal.dump(["a"]), freeze: true).first.frozen?

[-> { Marshal.dump(proc {}) }, -> { Marshal.dump([[1]], 1) }, -> { Marshal.load("\x04\b[\a0") }, -> { Marshal.load("\x04\bo:\x06Z\0") }].each do |action|
  action.call
rescue ArgumentError, TypeError => e
  puts e.message
end
