# Whole processes, on sixteen lines of input for each unit of size.
LOG = "path = file(lines(n * 16).join)"

def ruby(*arguments) = IO.popen([*RUBY_COMMAND, *arguments], &:read)

row "-n grep", LOG, %q(ruby("-ne", 'print if /GET \S+7 20[12]/', path))
row "-p gsub", LOG, %q(ruby("-pe", '$_.gsub!(/\d+/) { it.reverse }', path))
row "-a sum", LOG, %q(ruby("-ane", 'BEGIN { t = 0 }; t += $F[1].to_i; END { p t }', path))
row "-l upcase", LOG, %q(ruby("-lpe", '$_ = "#{$.} #{$_.upcase}"', path))
