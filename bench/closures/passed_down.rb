# A block that is handed down a recursion, and never kept.
def visit(depth, &action)
  return action.call(depth) if depth.zero?

  visit(depth - 1, &action)
  visit(depth - 1, &action)
end

def run
  leaves = 0
  visit(12) { leaves += 1 }
  leaves
end
