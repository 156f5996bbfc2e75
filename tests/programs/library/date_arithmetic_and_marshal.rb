require "date"

def report
  p yield
rescue StandardError, LoadError, NotImplementedError => error
  puts "#{error.class}: #{error.message}"
end

date_time = DateTime.new(2001, 2, 3, 4, 5, 6.7, "+09:00")
p date_time, date_time + 12.3456789, date_time - 0.1, date_time >> 1.5
p Date.new(2001, 2, 3.5).day_fraction, Date.civil(2001, 2, 3.5).day_fraction, DateTime.new(2001).day_fraction
report { Date.new(2001, 2**40) }
report { Date.new(2001).strftime("%100000z") }

# Layouts of Ruby 1.6 and of 1.8 to 1.9.2.
p Date.allocate.marshal_load([2_451_944, true]), DateTime.allocate.marshal_load([Rational(11_769_327_817, 4800), 3/8r, 2_299_161])
report { Date.allocate.marshal_load([1]) }

# A replaced Time.now does not change Date.today.
def Time.now = Time.utc(1999)
p Date.today.year > 1999, DateTime.now.year > 1999
