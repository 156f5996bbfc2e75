# Runs each program that follows, and prints one line for it. Built-in methods that it redefined are then put back.
$VERBOSE = nil
$stdout.sync = true
LOG = []
ORIGINALS = []

def redefine(owner, name, &body)
  ORIGINALS.unshift([owner, name, owner.instance_method(name)])
  owner.define_method(name, &body)
end

# Compiling costs far more than running. Calls that return at once make `run` hot before its blocks and helpers are, so
# it is compiled once, with them inlined. Calling it through a Method keeps it from being inlined here as well.
def drive(program, heated_turns, odd_turn, odd_input)
  run = program.method(:run)
  36.times do |turn|
    110.times { run.call(nil, nil) } if heated_turns.include?(turn)
    LOG << run.call(turn, turn == odd_turn ? odd_input : turn % 11 + -3) { |value| turn == 27 ? 0.5 : value }
  rescue StandardError => error
    LOG << error.class
  end
  ORIGINALS.each { |owner, name, original| owner.define_method(name, original) }.clear
  puts LOG.inspect
  LOG.clear
end
