def each_leaf(tree, &action)
  tree.is_a?(Array) ? tree.each { |branch| each_leaf(branch, &action) } : action.call(tree)
end

def count_leaves(tree)
  count = 0
  each_leaf(tree) { count += 1 }
  count
end

5_000.times { count_leaves([1, [2, [3, 4]]]) }
p count_leaves([1, [2, [3, 4]]])
