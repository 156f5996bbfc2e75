# The data that rows work on. It varies from item to item, and is the same in every Ruby.
module Inputs
  SYLLABLES = %w[an Bel cor du El fim go Hu ix jo Kap lu mor Ne os pra].freeze

  def ints(n) = Array.new(n) { |k| (k + 1) * 2_654_435_761 % 1_000_003 + 1 }
  def floats(n) = ints(n).map { it / 37.0 }
  def words(n) = ints(n).map { |k| k.digits(16).map { SYLLABLES[it] }.join }
  def symbols(n) = words(n).map(&:to_sym)
  def text(n) = words(n).join(" ")
  def lines(n) = words(n).zip(ints(n)).map { |word, k| "#{word} #{k} GET /#{word.downcase}/#{k % 97} #{200 + k % 5}\n" }
  def mixed(n) = ints(n).map { |k| [k, k.to_s, nil, k / 3.0, [k], :"s#{k % 9}", { k => k }][k % 7] }
  def index(keys) = keys.each_with_index.to_h

  # Eight inputs of about the size `n`, for rows that consume a whole one at a time as `x[i & 7]`.
  def eight(n) = Array.new(8) { |k| yield n + k % 3 }

  def records(n)
    words(n).zip(ints(n)).map do |word, k|
      { "id" => k, "name" => word, "score" => k / 64.0, "tags" => [word[0, 2], "t#{k % 7}"], "active" => k.odd?, "note" => nil }
    end
  end

  # A file in the current directory, which the runner makes for the run and then removes.
  def file(content) = "input-#{content.bytesize}".tap { File.write(it, content) }
end
