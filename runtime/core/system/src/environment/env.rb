# ENV: the environment as something like a Hash. What only reads it works on a snapshot.

ENV = Object.new

class << ENV
  Primitive.declare_shareable_class(self)

  include Enumerable

  def [](name) = Primitive.env_get(name)

  def []=(name, value)
    Primitive.env_set(name, value)
    value
  end

  def fetch(name, default = Primitive.undefined)
    warn "block supersedes default value argument", uplevel: 0 if block_given? && Primitive.given?(default)
    key = Primitive.implicit_string(name)
    value = Primitive.env_get(key)
    return value if value
    return yield key if block_given?
    return default if Primitive.given?(default)

    raise KeyError.new("key not found: \"#{key}\"", receiver: self, key: name)
  end

  def delete(name)
    key = Primitive.implicit_string(name)
    value = Primitive.env_get(key)
    Primitive.env_set(key, nil)
    value.nil? && block_given? ? yield(name) : value
  end

  def include?(name) = !Primitive.env_get(name).nil?
  def to_hash = Primitive.env_to_hash
  def to_h(&) = Primitive.env_to_hash.to_h(&)
  def to_a = Primitive.env_to_hash.to_a
  def to_s = "ENV".encode(Encoding::US_ASCII)
  def inspect = "".b << Primitive.env_to_hash.inspect
  def keys = Primitive.env_to_hash.keys
  def values = Primitive.env_to_hash.values
  def size = Primitive.env_to_hash.size
  def empty? = Primitive.env_to_hash.empty?
  def invert = Primitive.env_to_hash.invert
  def rehash = nil
  def key(value) = Primitive.env_to_hash.key(Primitive.implicit_string(value))
  def values_at(*names) = names.map { Primitive.env_get(it) }
  def slice(*names) = names.to_h { [it, Primitive.env_get(it)] }.compact
  def except(*names) = Primitive.env_to_hash.except(*names.map { Primitive.implicit_string(it) })

  def assoc(name)
    name = Primitive.implicit_string(name)
    value = Primitive.env_get(name)
    [name, value] if value
  end

  def rassoc(value)
    value = String.try_convert(value)
    Primitive.env_to_hash.rassoc(value) if value
  end

  def value?(value)
    value = String.try_convert(value)
    Primitive.env_to_hash.value?(value) if value
  end

  def each_pair(&)
    return to_enum(:each_pair) { size } unless block_given?

    Primitive.env_to_hash.each_pair(&)
    self
  end

  def each_key(&)
    return to_enum(:each_key) { size } unless block_given?

    keys.each(&)
    self
  end

  def each_value(&)
    return to_enum(:each_value) { size } unless block_given?

    values.each(&)
    self
  end

  def select(&) = block_given? ? Primitive.env_to_hash.select(&) : to_enum(:select) { size }
  def reject(&) = block_given? ? Primitive.env_to_hash.reject(&) : to_enum(:reject) { size }

  def reject!(&)
    return to_enum(:reject!) { size } unless block_given?

    self unless select(&).each_key { Primitive.env_set(it, nil) }.empty?
  end

  def select!
    return to_enum(:select!) { size } unless block_given?

    reject! { |name, value| !yield(name, value) }
  end

  def delete_if(&) = block_given? ? reject!(&) || self : to_enum(:delete_if) { size }
  def keep_if(&) = block_given? ? select!(&) || self : to_enum(:keep_if) { size }
  def clear = delete_if { true }

  def shift
    pair = Primitive.env_to_hash.first
    Primitive.env_set(pair[0], nil) if pair
    pair
  end

  def merge!(*others)
    others.each do |other|
      next if equal?(other)

      {}.merge(other).each_pair do |name, value|
        value = yield name, Primitive.env_get(name), value if block_given? && include?(name)
        Primitive.env_set(name, value)
      end
    end
    self
  end

  def replace(other)
    return self if equal?(other)

    wanted = {}.merge(other).to_h { |name, value| [Primitive.implicit_string(name), Primitive.implicit_string(value)] }
    merge!(wanted).keep_if { |name, _| wanted.key?(name) }
  end

  def freeze = raise(TypeError, "ENV cannot be frozen")
  def dup = raise(TypeError, "Cannot dup ENV, use ENV.to_h to get a copy of ENV as a hash")

  def clone(freeze: nil)
    raise ArgumentError, "unexpected value for freeze: #{freeze.class}" unless [nil, true, false].include?(freeze)
    raise TypeError, "Cannot clone ENV, use ENV.to_h to get a copy of ENV as a hash"
  end

  alias store []=
  alias member? include?
  alias key? include?
  alias has_key? include?
  alias has_value? value?
  alias length size
  alias each each_pair
  alias filter select
  alias filter! select!
  alias update merge!
end
