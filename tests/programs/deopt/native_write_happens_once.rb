# A native method that changes its receiver is not run again when the code around it is left.
def take(queue) = queue.shift

queue = (1..5_000).to_a
2_000.times { take(queue) }
p queue.size, queue.first
