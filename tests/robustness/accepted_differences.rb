# The differences from CRuby that the differential sweep does not report, each with its reason.
module AcceptedDifferences
  # Regexp of the target's name => reason. No call of these targets is compared.
  UNSPECIFIED_TARGETS = {
    /\A(GC|ObjectSpace)(::Profiler)?[.#]/ => "describes the collector",
    /\A(RubyVM|RbConfig|Ractor)\b/ => "describes the implementation",
    /[.#](hash|object_id|__id__)\z/ => "the value is arbitrary",
    /[.#](\w*methods|constants|global_variables|all_symbols|subclasses|ancestors|included_modules)\z/ =>
      "lists the implementation's own names, in an unspecified order",
    /[.#](source_location|parameters|caller|caller_locations|backtrace|backtrace_locations|each_caller_location)\z/ =>
      "describes the source of built-in methods",
    /[.#](fileno|for_fd|sysopen|fchdir)\z|\A(IO|File)(\.(new|open)|#(initialize|to_i))\z/ =>
      "descriptor numbers depend on what the runtime has opened",
    /\A(Benchmark\.|Process\.|Time\.now|Date\.today|DateTime\.now|Kernel\.sleep)/ => "reads the clock or the process table",
  }.freeze

  # The regexps of the target's name, of the difference (`ASPECT EXPECTED ACTUAL`) and of the source of the call, and the reason.
  Entry = Data.define(:target, :difference, :call, :reason)

  ENTRIES = [
    [//, //, /::\S+\.allocate/, "the methods of an object that was never initialized only have to be memory-safe"],
    [/#(initialize|initialize_copy)\z/, /exception|receiver/, //, "initializing an object again only has to be memory-safe"],
    [/\A(Array|Enumerable|Enumerator|Range)\b/, /ArgumentError/, /\(\(2\*\*6[23]-1\)/,
     "CRuby allocates the result first, so it rejects a count that the receiver could never reach"],
    [/#(find|detect|rfind|permutation|cycle)\z|\ADir\.(each_child|foreach)\z/, /Enumerator/, //,
     "invalid arguments raise when the Enumerator is created, or when it is used"],
    [/\AEnumera/, /TypeError/, /\Ar = (\[1\]\.each \+|Enumerator\.product)/,
     "CRuby's Chain and Product inherit methods that cannot handle them"],
    [/\AEnumera\w+#(each_)?with_(index|object)\z/, /size raises ArgumentError/, /step\(by:/,
     "CRuby takes the keywords of `step` for its limit"],
    [/#each_cons\z/, /\Areceiver/, /StringIO|File/, "CRuby takes the size in bytes for the number of lines, and reads nothing"],
    [/\AEnumera\w+#(each_)?with_(index|object)\z/, /Infinity/, /\.\.\)\.step/, "CRuby has no size for the steps of an endless Range"],
    [/\AEnumerator(::Lazy)?#with_index\z/, //, /lazy.*2\*\*(6[34]|200)/, "CRuby's index overflows"],
    [/\AEnumerator\.produce\z/, /ArgumentError/, /\{|to_h/, "CRuby takes a last Hash for keywords"],
    [/\A(Integer|Numeric)#round\z/, /ArgumentError/, /r\.round\(\w+:/, "without digits, CRuby ignores unknown keywords"],
    [/\A(Integer|Float|Numeric)#(ceil|floor|truncate)\z/, /ArgumentError/, /-2\*\*31/, "CRuby computes a power of ten that the result does not need"],
    [/\AFloat#(ceil|floor|truncate)\z/, /FloatDomainError/, /NAN|INFINITY/, "with 15 digits or more, CRuby converts to a Rational first"],
    [/\AInteger#(\[\]|pow)\z/, /RangeError|ZeroDivisionError/, /2\*\*(64|200)|\Ar = 0;/, "CRuby skips or adds a step that does not affect the result"],
    [/\A(Integer|Numeric)#digits\z/, /DomainError/, /\Ar = -/, "the receiver and the radix are both invalid"],
    [/\ARange#last\z|\AHash#slice\z|\AENV\.except\z/, /\Aexception/, //, "CRuby does not check an argument that the result does not need"],
    [/\ARange#(step|%)\z/, /\Aexception|raises/, /\Ar = (\(\.\.|"a")/, "a step that cannot be taken raises"],
    [/\A(Float|Numeric)#step\z/, //, /NAN/, "steps to or from NaN are empty, where CRuby's size and elements disagree"],
    [/\A(Range#overlap\?|Float#<=>|(Random|Kernel)\S*[.#]rand\w*)\z/, //, /Saboteur/, "a Saboteur's `<=>` is inconsistent"],
    [/#coerce\z|\AKernel\.Float\z/, /TypeError ArgumentError/, /Saboteur\.new\(\+"o"\)/, "an object with `to_str` is parsed like a String"],
    [/\ASet#(select!|filter!|keep_if)\z/, //, /it << it/, "the hash of a Set that contains itself changes during the call"],
    [/\AStruct\.new\z/, /NameError/, /:\+/, "an operator may name a member"],
    [/\AData#with\z/, //, /\) \{/, "CRuby passes the block on to `to_h`"],
    [/\AStruct#/, /RangeError/, /2\*\*/, "an index beyond 32 bits raises IndexError like any other"],
    [/\A(Struct|Data|Kernel|Enumerator::Lazy)[.#]/, /EncodingError/, /force_encoding|\\xff/, "a name with invalid bytes raises at once"],
    [/\AComplex#eql\?\z/, //, /NAN/, "NaN is immediate, so the identity of two NaNs cannot decide"],
    [/\AFile(::Stat)?[.#](birthtime|lchmod)\z/, /NotImplementedError/, //, "depends on the C library that CRuby was built with"],
    [/\AFile#flock\z/, /EINVAL/, /255/, "Linux ignores a request with the obsolete bit LOCK_MAND"],
    [/\A(Etc\.sysconfdir|ARGF\.class#to_i)\z/, //, //, "depends on the installation or on the open descriptors"],
  ].map { Entry.new(*it) }.freeze

  def self.unspecified?(target_name) = UNSPECIFIED_TARGETS.each_key.any? { it.match?(target_name) }

  def self.include?(target_name, difference, call_source)
    ENTRIES.any? { it.target.match?(target_name) && it.difference.match?(difference) && it.call.match?(call_source) }
  end
end
