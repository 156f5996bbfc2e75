# The only field of a Set is the Hash whose keys are its members.

class Set
  def each
    return Primitive.enumerator(self, :each, :enumerable_size) unless block_given?

    members = Primitive.field(self, 0)
    Primitive.hash_each(members) { |position| yield Primitive.hash_key(members, position) }
    self
  end

  def keep_if
    return Primitive.enumerator(self, :keep_if, :enumerable_size) unless block_given?

    Primitive.check_frozen(self)
    Primitive.hash_retain(Primitive.field(self, 0)) { |member, _| yield member }
    self
  end

  def delete_if
    return Primitive.enumerator(self, :delete_if, :enumerable_size) unless block_given?

    keep_if { |member| yield(member) ? false : true }
  end

  def select!(&)
    return Primitive.enumerator(self, :select!, :enumerable_size) unless block_given?

    self unless size == keep_if(&).size
  end
  alias filter! select!

  def reject!(&)
    return Primitive.enumerator(self, :reject!, :enumerable_size) unless block_given?

    self unless size == delete_if(&).size
  end

  def map!
    return Primitive.enumerator(self, :map!, :enumerable_size) unless block_given?

    Primitive.check_frozen(self)
    mapped = self.class.allocate
    each { |member| mapped << yield(member) }
    replace(mapped)
  end
  alias collect! map!

  def classify
    return Primitive.enumerator(self, :classify, :enumerable_size) unless block_given?

    classes = {}
    each { |member| (classes[yield member] ||= self.class.allocate) << member }
    classes
  end

  def divide(&block)
    return Primitive.enumerator(self, :divide, :enumerable_size) unless block_given?

    return Set.new(classify(&block).values) unless block.arity == 2

    groups = to_h { |member| [member, [member]] }
    to_a.combination(2) do |first, second|
      next unless yield(first, second) && yield(second, first) && !groups[first].equal?(groups[second])

      joined = groups[first].concat(groups[second])
      groups[second].each { |member| groups[member] = joined }
    end
    Set.new(groups.values.uniq(&:__id__)) { |group| self.class.new(group) }
  end

  def to_set(*arguments) = arguments.empty? && !block_given? && instance_of?(Set) ? self : super
end
