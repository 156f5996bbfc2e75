# The deepest handlers have no stack left. If each overflowed again, its backtrace would take megabytes.
COUNTS = Hash.new(0)

def note(event) = COUNTS[event] += [1].sum { it.to_s.size }

module Nothing
  def self.===(_error) = !note(:handled)
end

def rescuing(left)
  COUNTS[:entered] += 1
  rescuing(left - 1) unless left == 0
rescue Nothing
  nil
end

def ensuring(left)
  COUNTS[:entered] += 1
  ensuring(left - 1) unless left == 0
ensure
  note(:handled)
end

def nearly_all_handlers_run?
  COUNTS.clear
  yield
rescue SystemStackError
  COUNTS[:entered] - COUNTS[:handled] < 10
end

300.times { rescuing(100) || ensuring(100) }
p Fiber.new { nearly_all_handlers_run? { rescuing(-1) } }.resume
p Fiber.new { nearly_all_handlers_run? { ensuring(-1) } }.resume

# A handler that itself recurses without end still overflows.
begin
  Fiber.new do
    rescuing(-1)
  rescue SystemStackError
    rescuing(-1)
  end.resume
rescue SystemStackError => error
  p error.cause
end
