# Characters that came after Unicode 17 have no case and no properties, and no older letter maps to them.
later = ["\u{a7dd}", "\u{ab6c}", "\u{1df41}", "\u{558}"]
p later, later.map { [it.downcase, it.upcase, it.swapcase, it.downcase(:fold)].uniq.size }
p "\u{277}\u{ab4b}".upcase, "\u{277}".capitalize, "\u{277}".casecmp?("\u{a7dd}")
p [/\p{L}/, /[[:alpha:]]/, /\b/, /\p{Cn}/, /\p{In_Armenian}/, /\u{277}/i, /[\u{277}x]/i].map { later.grep(it).size }
p((Object.const_defined?("\u{a7dd}") rescue $!.class))
p "\u1f88\u1fbc\u1ffc\u1f80\u1ffb".swapcase.codepoints, "\u1cbb".capitalize.ord
