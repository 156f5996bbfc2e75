# The collector has no settings, so `config` only names it.

class << GC
  def config(settings = nil)
    settings ||= {}
    raise ArgumentError, "GC.config expects a Hash of settings" unless Hash === settings
    raise ArgumentError, 'Attempting to set read-only key "Implementation"' if settings.key?(:implementation)

    { implementation: "jrun".dup }
  end
end
