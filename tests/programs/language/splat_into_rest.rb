def all(*rest) = rest << :mine
def after(first, *rest, key: 1, &block) = [first, rest, key, block&.call]
ruby2_keywords def packed(*rest) = rest
def forward(list) = [all(*list), after(0, *list) { :block }]

plain = [1, 2, 3]
p Array.new(60) { forward(plain) }.uniq, plain
[[], nil, 7, 1..2, [{ key: 2 }], packed(1, key: 3), Array.new(40, 0), Class.new(Array)[5].freeze].each do |list|
  p Array.new(60) { forward(list) }.uniq
end
