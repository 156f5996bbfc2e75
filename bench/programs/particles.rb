# Particles in a box, with immutable vectors and keyword arguments.
class Vector
  attr_reader :x, :y

  def initialize(x, y)
    @x = x
    @y = y
  end

  def +(other) = Vector.new(x + other.x, y + other.y)
  def -(other) = Vector.new(x - other.x, y - other.y)
  def *(factor) = Vector.new(x * factor, y * factor)
  def length = Math.sqrt(x * x + y * y)
end

Particle = Struct.new(:position, :velocity)

def pull(from:, towards:, softening: 0.1)
  offset = towards - from
  offset * (1.0 / (offset.length + softening)**3)
end

random = Random.new(9)
particles = Array.new(60) { Particle.new(Vector.new(random.rand, random.rand), Vector.new(0.0, 0.0)) }
600.times do
  particles.each do |particle|
    force = particles.inject(Vector.new(0.0, 0.0)) { |sum, other| sum + pull(from: particle.position, towards: other.position) }
    particle.velocity += force * 1e-6
  end
  particles.each { |particle| particle.position += particle.velocity }
end
puts particles.sum { |particle| particle.position.length }.round(6)
