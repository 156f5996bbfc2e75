# What the block of an Enumerable method receives when `each` yields no value, one value or several.
class Source
  include Enumerable

  attr_reader :block_arity

  def each(&block)
    @block_arity = block.arity
    yield
    yield [1, 2]
    yield 3, 4
    yield 5, 6, 7
  end
end

calls = []
blocks = {
  rest: proc { |*values| calls << values; 1 },
  optional: proc { |value = :none| calls << value; 1 },
  optional_lambda: ->(first = :none, second = :none) { calls << [first, second]; 1 },
}
[[:select], [:reject], [:find], [:partition], [:group_by], [:sort_by], [:min_by], [:max_by, 2], [:minmax_by], [:drop_while],
 [:each_entry], [:cycle, 2], [:grep, Object], [:grep_v, 0], [:zip, [8]], [:map]].each do |name, *arguments|
  blocks.each do |kind, block|
    calls.clear
    Source.new.__send__(name, *arguments, &block) rescue calls << $!.class
    puts "#{name} #{kind}: #{calls}"
  end
end

source = Source.new
source.map { |first, second| }
p source.block_arity
source.map { |first, *others| }
p source.block_arity
source.select { |first, second| }
p source.block_arity

# The filters of a lazy chain keep several values apart for the next `map`.
p source.lazy.select { true }.drop(1).take(3).map { |*values| values }.to_a
p source.lazy.map { |*values| values }.map { |*values| values }.first(3)
p %w[a b].lazy.with_index(1).reject { false }.map(&->(text, count) { text * count }).to_a
p %w[a b].lazy.flat_map { |text| [1, 2].lazy.zip([text]) }.to_a
p (1..).lazy.to_enum("with_index").first(2)

# The block that `each` gets returns nil.
results = []
recorder = Enumerator.new { |yielder| results << yielder.yield(1) }
%i[map select reject filter_map partition sort_by drop_while take_while].each { |name| recorder.__send__(name) { 1 } }
p results

# A Regexp pattern leaves the `$~` of `each` alone.
class Words
  include Enumerable

  def each
    "outer" =~ /out/
    yield "inner"
    p $&
  end
end
p Words.new.grep(/in+/) { $& }
p Thread.new { Words.new.grep(/er/) { $` } }.value
