class Hash
  def each
    return Primitive.enumerator(self, :each, :hash_size) unless block_given?

    Primitive.hash_iterating(self, true)
    begin
      position = -1
      while (position = Primitive.hash_next(self, position + 1)) >= 0
        yield [Primitive.hash_key(self, position), Primitive.hash_value(self, position)]
      end
    ensure
      Primitive.hash_iterating(self, false)
    end
    self
  end
  alias each_pair each

  def each_key
    return Primitive.enumerator(self, :each_key, :hash_size) unless block_given?

    Primitive.hash_each(self) { |position| yield Primitive.hash_key(self, position) }
  end

  def each_value
    return Primitive.enumerator(self, :each_value, :hash_size) unless block_given?

    Primitive.hash_each(self) { |position| yield Primitive.hash_value(self, position) }
  end

  def any?(pattern = Primitive.undefined, &)
    return Primitive.hash_size(self) > 0 unless Primitive.given?(pattern) || block_given?

    return to_a.any? { |key, value| yield key, value } if !Primitive.given?(pattern) && Primitive.demands_pair?(&)

    Primitive.warn_unused_block if Primitive.given?(pattern) && block_given?
    Primitive.hash_each(self) do |position|
      entry = [Primitive.hash_key(self, position), Primitive.hash_value(self, position)]
      return true if Primitive.given?(pattern) ? pattern === entry : yield(entry)
    end
    false
  end

  def select
    return Primitive.enumerator(self, :select, :hash_size) unless block_given?

    Primitive.hash_retain(Primitive.hash_copy(self)) { |key, value| yield key, value }
  end
  alias filter select

  def reject
    return Primitive.enumerator(self, :reject, :hash_size) unless block_given?

    Primitive.hash_retain(Primitive.hash_copy(self)) { |key, value| yield(key, value) ? false : true }
  end

  def keep_if
    return Primitive.enumerator(self, :keep_if, :hash_size) unless block_given?

    Primitive.hash_retain(self) { |key, value| yield key, value }
  end

  def delete_if
    return Primitive.enumerator(self, :delete_if, :hash_size) unless block_given?

    Primitive.hash_retain(self) { |key, value| yield(key, value) ? false : true }
  end

  def select!
    return Primitive.enumerator(self, :select!, :hash_size) unless block_given?

    size = Primitive.hash_size(self)
    self unless size == Primitive.hash_size(Primitive.hash_retain(self) { |key, value| yield key, value })
  end
  alias filter! select!

  def reject!
    return Primitive.enumerator(self, :reject!, :hash_size) unless block_given?

    size = Primitive.hash_size(self)
    self unless size == Primitive.hash_size(Primitive.hash_retain(self) { |key, value| yield(key, value) ? false : true })
  end

  def transform_values
    return Primitive.enumerator(self, :transform_values, :hash_size) unless block_given?

    result = Primitive.hash_copy(self)
    Primitive.hash_each(result) do |position|
      Primitive.hash_set_value(result, position, yield(Primitive.hash_value(result, position)))
    end
  end

  def transform_values!
    return Primitive.enumerator(self, :transform_values!, :hash_size) unless block_given?

    Primitive.check_frozen(self)
    Primitive.hash_each(self) do |position|
      Primitive.hash_set_value(self, position, yield(Primitive.hash_value(self, position)))
    end
  end

  def transform_keys(names = Primitive.undefined)
    return Primitive.enumerator(self, :transform_keys, :hash_size) unless block_given? || Primitive.given?(names)

    names = Primitive.given?(names) && Primitive.to_hash(names)
    result = {}
    Primitive.hash_each(self) do |position|
      key = Primitive.hash_key(self, position)
      value = Primitive.hash_value(self, position)
      name = names ? Primitive.hash_fetch(names, key, result) : result
      name = block_given? ? yield(key) : key if result.equal?(name)
      Primitive.hash_store(result, name, value)
    end
    result
  end

  def transform_keys!(names = Primitive.undefined)
    return Primitive.enumerator(self, :transform_keys!, :hash_size) unless block_given? || Primitive.given?(names)

    names = Primitive.given?(names) && Primitive.to_hash(names)
    Primitive.check_frozen(self)
    renamed = Primitive.hash_like(self)
    Primitive.hash_copy(self).each do |key, value|
      name = names ? Primitive.hash_fetch(names, key, renamed) : renamed
      name = block_given? ? yield(key) : key if renamed.equal?(name)
      Primitive.hash_delete(self, key) unless renamed.key?(key)
      Primitive.hash_store(self, name, value)
      renamed[name] = true
    end
    self
  end

  def to_h
    return Primitive.hash_to_h(self) unless block_given?

    result = {}
    Primitive.hash_each(self) do |position|
      Primitive.hash_add_pair(result, yield(Primitive.hash_key(self, position), Primitive.hash_value(self, position)))
    end
    result
  end

  def to_proc
    hash = self
    ->(key) { Primitive.hash_element(hash, key) }
  end
end

class << Primitive
  # Yields the position of each entry.
  def hash_each(hash)
    Primitive.hash_iterating(hash, true)
    begin
      position = -1
      yield position while (position = Primitive.hash_next(hash, position + 1)) >= 0
    ensure
      Primitive.hash_iterating(hash, false)
    end
    hash
  end

  def hash_retain(hash)
    Primitive.check_frozen(hash)
    Primitive.hash_each(hash) do |position|
      unless yield Primitive.hash_key(hash, position), Primitive.hash_value(hash, position)
        Primitive.hash_remove(hash, position)
      end
    end
  end
end
