# Runs a library's replacement of `Kernel#require` in the main Ractor, whose state it uses.

wrapper = Module.new do
  def require(feature) = Primitive.run_in_main_ractor { super(feature) }

  private :require
end
wrapper.set_temporary_name("<RactorRequire>")
Kernel.prepend(wrapper)
