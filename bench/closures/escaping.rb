# Closures that outlive their frames.
def counter(start)
  count = start
  -> { count += 1 }
end

def run
  (1..2_500).sum do |start|
    next_number = counter(start)
    next_number.call + next_number.call + next_number.call
  end
end
