# Two Threads pass a number back and forth through two Queues.
requests = Queue.new
responses = Queue.new
worker = Thread.new { while (number = requests.pop) do responses << number + 1 end }
total = 0
100_000.times do
  requests << total
  total = responses.pop
end
requests.close
worker.join
puts total
