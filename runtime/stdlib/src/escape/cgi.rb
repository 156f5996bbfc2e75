# The part of `cgi/escape` that treats only some HTML elements.

class CGI
  module Escape
    @@accept_charset = Encoding::UTF_8 unless defined?(@@accept_charset)

    TABLE_FOR_ESCAPE_HTML__ = %w[' & " < >].zip(%w[&#39; &amp; &quot; &lt; &gt;]).to_h

    prepend EscapeExt

    def escapeElement(text, *names)
      return text if names.flatten.empty?

      Primitive.keeping_last_match { text.gsub(%r{</?(?:#{names.join("|")})\b[^<>]*+>?}i) { |tag| CGI.escapeHTML(tag) } }
    end
    alias escape_element escapeElement

    def unescapeElement(text, *names)
      return text if names.flatten.empty?

      pattern = %r{&lt;/?(?:#{names.join("|")})\b(?:[^&]|&(?![lg]t;)\w+;)*+(?:&gt;)?}im
      Primitive.keeping_last_match { text.gsub(pattern) { |tag| CGI.unescapeHTML(tag) } }
    end
    alias unescape_element unescapeElement
  end

  include Escape
  extend Escape
end
