# Draws the speed-ups in the tables of docs/performance.md as a bar chart.
#
#   jrun bench/chart.rb > docs/speed.svg

require "cgi/escape"

SECTIONS = { "Compute" => "#3b78b8", "Everyday programs" => "#d9822b" }.freeze
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 440, 160, 225, 18, 56

def text(x, y, content, style = "") = %(<text x="#{x}" y="#{y}" #{style}>#{CGI.escapeHTML(content)}</text>)

# The names and speed-ups in the first table of a section, the fastest first.
def speedups(page, title)
  table = page[/^## #{title}\n.*?^(\|.*?)\n\n/m, 1]
  table.scan(/^\| (\w+) \|.*?\| ([\d.]+)x \|/).map { |name, ratio| [name, ratio.to_f] }.sort_by { -it.last }
end

def panel(title, colour, rows, scale)
  bars = rows.each_with_index.flat_map do |(name, ratio), index|
    y, width = TOP + index * ROW_HEIGHT, (ratio * scale).round(1)
    [text(LABEL_WIDTH - 6, y + 11, name, %(text-anchor="end")),
     %(<rect x="#{LABEL_WIDTH}" y="#{y}" width="#{width}" height="14" fill="#{colour}"/>),
     text((LABEL_WIDTH + width + 4).round(1), y + 11, format("%.1fx", ratio))]
  end
  peer = (LABEL_WIDTH + scale).round(1)
  [text(LABEL_WIDTH, 22, "#{title}: speed over YJIT's", %(font-size="14" font-weight="bold")), *bars,
   %(<path d="M#{peer} #{TOP - 6}v#{rows.size * ROW_HEIGHT + 6}" stroke="black" stroke-dasharray="3 2"/>),
   text(peer, TOP - 10, "YJIT", %(text-anchor="middle"))]
end

page = File.read(File.join(__dir__, "../docs/performance.md"), encoding: "UTF-8")
tables = SECTIONS.to_h { |title, _| [title, speedups(page, title)] }
scale = BAR_WIDTH / tables.values.map { it.first.last }.max
width, height = PANEL_WIDTH * tables.size + 20, TOP + tables.values.map(&:size).max * ROW_HEIGHT + 10
puts %(<svg xmlns="http://www.w3.org/2000/svg" width="#{width}" height="#{height}" font-family="sans-serif" font-size="12">)
puts %(<rect width="100%" height="100%" fill="white"/>)
tables.each_with_index do |(title, rows), index|
  puts %(<g transform="translate(#{index * PANEL_WIDTH})">), panel(title, SECTIONS[title], rows, scale), "</g>"
end
puts "</svg>"
