# The sizes and the limits of C's types on the 64-bit systems that jrun runs on.

module RbConfig
  SIZEOF = {
    "char" => 1, "short" => 2, "int" => 4, "long" => 8, "long long" => 8, "float" => 4, "double" => 8, "void*" => 8,
    "size_t" => 8, "ssize_t" => 8, "ptrdiff_t" => 8, "off_t" => 8, "time_t" => 8, "intptr_t" => 8, "uintptr_t" => 8
  }
  [8, 16, 32, 64].each { |bits| SIZEOF["int#{bits}_t"] = SIZEOF["uint#{bits}_t"] = bits / 8 }
  SIZEOF.freeze

  LIMITS = { "FIXNUM_MAX" => 2**62 - 1, "FIXNUM_MIN" => -(2**62), "SIZE_MAX" => 2**64 - 1, "SSIZE_MAX" => 2**63 - 1 }
  { "CHAR" => 8, "SHRT" => 16, "INT" => 32, "LONG" => 64, "LLONG" => 64, "INTPTR" => 64,
    "INT8" => 8, "INT16" => 16, "INT32" => 32, "INT64" => 64 }.each do |name, bits|
    LIMITS.update("#{name}_MAX" => 2**(bits - 1) - 1, "#{name}_MIN" => -(2**(bits - 1)), "U#{name}_MAX" => 2**bits - 1)
  end
  LIMITS.freeze
end
