[["a//b/c", "../d//e"], ["//a/b", "c"], ["//", "../../a"], ["a/./", "."], ["..", "../a"], ["a/", ""], ["a", ".."]].each do |base, other|
  p Pathname(base) + other
end
p Pathname("a.b/c.d/").sub_ext(".e"), Pathname("a").join(nil, "/b", "c"), Class.new(Pathname) { def self.to_s = "Path" }.new("a")
