# frozen_string_literal: true

# Reads suppliers' XML catalogues, reprices them, and writes each one out again with a summary.

require "rexml/document"

SCALE = Float(ARGV[0] || 1)
SHELVES = ["Tools", "Garden & patio", "Kitchen", "Lighting", "Crème <de luxe>"].freeze
WORDS = %w[steel oak compact folding cordless heavy bright round spare classic].freeze

def catalogue(number, random)
  items = Array.new(60) do |index|
    name = Array.new(3) { WORDS[random.rand(WORDS.size)] }.join(" ")
    <<~XML
      <item sku="S#{number}-#{index}" shelf=#{SHELVES[random.rand(SHELVES.size)].encode(xml: :attr)}>
        <name>#{name}</name>
        <price currency="EUR">#{random.rand(100..20_000)}</price>
        <stock>#{random.rand(40)}</stock>#{"<!-- checked -->" if index % 7 == 0}
        <note><![CDATA[fits <#{random.rand(9)}> slots]]></note>
      </item>
    XML
  end
  %(<?xml version="1.0" encoding="UTF-8"?>\n<catalogue supplier="#{number}">#{items.join}</catalogue>)
end

random = Random.new(7)
value = Hash.new(0)
written = checksum = sold_out = 0
(56 * SCALE).ceil.times do |number|
  document = REXML::Document.new(catalogue(number, random))
  REXML::XPath.match(document, "//item[stock < 3]").each do |item|
    item.remove
    sold_out += 1
  end
  document.root.each_element("item") do |item|
    price = item.elements["price"]
    price.text = (price.text.to_i * 107 / 100).to_s
    value[item.attributes["shelf"]] += price.text.to_i * item.elements["stock"].text.to_i
    item.add_attribute("words", item.elements["name"].text.split.uniq.size.to_s)
  end
  document.root.add_element("summary", "items" => document.root.elements.size.to_s).add_text("prices include tax & duty")
  output = +""
  REXML::Formatters::Pretty.new(2).tap { it.compact = true }.write(document, output)
  written += output.bytesize
  checksum = (checksum * 31 + output.sum(32)) % 1_000_000_007
end

value.sort.each { |shelf, cents| puts format("%-18s %14.2f", shelf, cents / 100.0) }
puts "#{sold_out} sold out, #{written} bytes, checksum #{checksum}"
