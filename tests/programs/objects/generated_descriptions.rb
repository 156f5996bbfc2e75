# The encodings of generated descriptions, and small facts about Procs, Structs, exceptions and Ruby::Box.
texts = [Object.new.to_s, Object.new.inspect, Class.new.to_s, 1.method(:+).inspect, KeyError.new.message]
p texts.map(&:encoding)
p ["plain", "é", "é".encode("ISO-8859-1")].map { KeyError.new(it).inspect }.map { [it.b, it.encoding] }

def capture(&block) = block
p capture(&:itself).equal?(:itself.to_proc), capture(&:itself).equal?(capture(&:class))
p Struct.new(:member).instance_method(:member=).parameters
p Class.new { attr_writer :member }.instance_method(:member=).parameters

[-> { StandardError.new("one", "two") }, -> { SystemExit.new(1, "one", "two") }].each do |creation|
  creation.call
rescue ArgumentError => error
  p error
end

p Ruby::Box.enabled?, Ruby::Box.current, Ruby::Box.superclass
p((Ruby::Box.new rescue $!.class))

Module.new do
  refine(String) do
    undef_method :upcase
    undef_method :nothing
  rescue NameError => error
    puts error.name
  end
end
