# One file is the autoload of several constants. It fails once, and then defines one of them each time that it is loaded.
file = "/tmp/jrun-autoload-#{Process.pid}.rb"
File.write(file, "raise 'not yet' if ($loads += 1) == 1\nShelf.const_set(%i[First Second][$loads - 2], $loads)")
at_exit { File.delete(file) }
$loads = 0

module Shelf; end
%i[First Second Third].each { Shelf.autoload(it, file) }
p((Shelf::Third rescue $!.message), Shelf::First)
$LOADED_FEATURES.delete(file)
p Shelf::Second
