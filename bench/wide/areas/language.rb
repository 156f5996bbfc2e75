# The constructs of the language that are not method calls, and calls of unusual forms.

class Counter
  @@total = 0
  @@settings = { step: 1 }
  LIMIT = 7

  class << self
    attr_accessor :level
  end
  self.level = 3

  def step = @@settings[:step]
  def add(amount) = @@total = (@@total & 0xffff) + amount
  def limit = self.class::LIMIT
  def memo = @memo ||= 5
  def known = defined?(@memo) ? 1 : 0
  def scale(value, by: 2, **rest) = value * by + rest.size
  def sum(first, second = 2, *rest) = first + second + rest.size
  def forward(...) = sum(...)
  def pass(*values, **options, &block) = scale(*values, **options, &block)
  def each_of(values, &block) = values.each(&block)
  def find_in(table, key) = table.fetch(key) { return 0 }
  def first_over(values, limit) = values.each_slice(2) { |pair| return pair[0] if pair[0] >= limit }
  def guarded(value) = begin value + 1 ensure @last = value end
  def deconstruct_keys(_keys) = { step: 1, name: "counter" }
  define_method(:defined_by_block) { |value| value + 1 }
end

class Subcounter < Counter
  def sum(first, second = 3, *rest) = super + 1
  def scale(value, **) = super(value + 1, **)
end

module Doubling
  refine(Integer) { def doubled = self * 2 }
end

module Refined
  using Doubling

  def self.double(value) = value.doubled
end

$weight = 3
COUNTER = "c = Subcounter.new"
SHAPES = "x = [1, 'two', :three, 4.0, nil, [5], { six: 6 }, 7..8]"

row "class variable", COUNTER, "c.step + i"
row "class variable assignment", COUNTER, "c.add(1) > 0"
row "variable of a class", COUNTER, "Counter.level + i"
row "global variable", "", "$weight = ($weight + 1) & 7; $weight >= 0"
row "constant of self.class", COUNTER, "c.limit + i"
row "Module#const_get", "", "Counter.const_get(:LIMIT) + i"
row "defined?", COUNTER, "c.known + (defined?(Counter::LIMIT) ? 1 : 0) + (defined?(c.step) ? 1 : 0)"
row "memoisation", COUNTER, "c.memo + i"
row "super", COUNTER, "c.sum(i) + c.scale(i)"
row "forwarding", COUNTER, "c.forward(i, 1, 2)"
row "passing everything on", COUNTER, "c.pass(i, by: 3)"
row "double splat", "#{COUNTER}; o = { by: 3, other: 1 }", "c.scale(i, **o)"
row "send with a splat", "#{COUNTER}; a = [1, 2]; m = %i[sum forward]", "c.send(m[i & 1], i, *a)"
row "define_method", COUNTER, "c.defined_by_block(i)"
row "refinement", "", "Refined.double(i)"
row "block parameter", "#{COUNTER}; a = Array.new(n) { it }", "t = 0; c.each_of(a) { t += it }; t"
row "return from a native's block", "#{COUNTER}; h = { 1 => 2 }", "c.find_in(h, i & 1)"
row "return from an iterator", "#{COUNTER}; a = Array.new(n) { it }", "c.first_over(a, j & ~1)"
row "break", "a = Array.new(n) { it }", "a.each_with_index { |e, k| break k if e == j }"
row "ensure", COUNTER, "c.guarded(i)"
row "retry", "", "k = 0; begin; raise IOError if (k += 1) < 2; k; rescue IOError; retry; end"
row "case on classes", SHAPES, "case x[i & 7] when Integer, Float then 1 when String, Symbol then 2 when Array then 3 else 4 end"
row "case on Strings", "x = %w[get put post head]", "case x[i & 3] when 'get' then 1 when 'put', 'post' then 2 else 3 end"
row "case on Ranges", "", "case i & 63 when 0..9 then 1 when 10...40 then 2 else 3 end"
row "case with a splat", "a = [1, 3, 5]", "case i & 7 when *a then 1 else 2 end"
row "array pattern", "x = [[1, [2, 3]], [4], [5, 6, 7]]", "case x[i % 3]; in [a, [b, c]] then a + b + c; in [a] then a; in [a, *b] then b.size end"
row "hash pattern", "x = [{ step: 2, name: 'x' }, Counter.new]", "x[i & 1] => { step: Integer => s, name: String }; s"
row "find pattern", "a = Array.new(n) { it }", "a in [*, ^j, *]"
row "multiple assignment", "x = [[1, 2, 3, 4], [5, [6, 7]]]", "a, (b, *), *c = x[i & 1]; a + b + c.size"
row "safe navigation", "x = [nil, 'text']", "x[i & 1]&.size || 0"
row "operator assignment", "h = Hash.new(0); a = [nil] * 8", "h[i & 7] += 1; a[i & 7] ||= i; h.size"
row "hash literal", "o = { c: 3 }", "{ a: i, 'b' => j, **o }"
row "array literal with a splat", "a = Array.new(n) { it }", "[i, *a, j]"
row "interpolated Symbol", "", ":\"key\#{i & 7}\""
row "interpolated Regexp", "w = %w[one two]", "/\\A\#{w[i & 1]}/.match?('two')"
row "lambda", "", "f = ->(v) { v + i }; f.(1) + f.(2)"
row "Proc composition", "f = :succ.to_proc >> ->(v) { v * 2 }; g = ->(a, b) { a + b }.curry", "f.(i) + g[1][i]"
row "for", "", "t = 0; for k in 0...n do t += k end; t"
row "singleton method", "", "o = Object.new; def o.value = 1; o.value"
