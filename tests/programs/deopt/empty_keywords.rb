# After an empty `**`, only a block with plain parameters spreads a lone Array.
def give(value, **options) = yield(value, **options)
def pass(*values, **options, &block) = block.call(*values, **options)

results = Array.new(1200) do
  [give([1, 2]) { |a, b| [a, b] }, give([1, 2]) { |a, b = 9| [a, b] }, give([1, 2]) { |a, *b| [a, b] },
   pass([1, 2]) { |a, b| [a, b] }, pass([1, 2]) { |a, *b| [a, b] }, pass([1, 2]) { |a, b, **c| [a, b, c] },
   pass([1, 2], 3) { |a, *b| [a, b] }, pass([1, 2], &->(a, b = 9) { [a, b] }), give([1, 2]) { |a,| a }]
end
p(*results.uniq)
