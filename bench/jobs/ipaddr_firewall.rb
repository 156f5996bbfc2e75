# frozen_string_literal: true

# Runs a day's connections through firewall rules, and reports the busiest networks.

require "ipaddr"
require "ostruct"

SCALE = Float(ARGV[0] || 1)
random = Random.new(11)

RULES = [
  %w[deny 10.13.0.0/16], %w[allow 10.0.0.0/8], %w[allow 192.168.0.0/17], %w[log 172.16.0.0/12], %w[deny 198.51.100.0/24],
  %w[allow 203.0.113.0/25], %w[deny 2001:db8:bad::/48], %w[allow 2001:db8::/32], %w[log fc00::/7]
].map { |action, network| OpenStruct.new(action: action.to_sym, network: IPAddr.new(network), hits: 0) }

def address(random)
  case random.rand(7)
  when 0, 1 then "10.#{random.rand(20)}.#{random.rand(256)}.#{random.rand(256)}"
  when 2 then "192.168.#{random.rand(256)}.#{random.rand(256)}"
  when 3 then "172.#{random.rand(12..35)}.#{random.rand(4)}.#{random.rand(300)}"
  when 4 then "::ffff:203.0.113.#{random.rand(256)}"
  else format("2001:db8:%x::%x:%x", 0xba0 + random.rand(16), random.rand(65_536), random.rand(65_536))
  end
end

networks = Hash.new(0)
malformed = unmatched = internal = names = 0
(80_000 * SCALE).to_i.times do
  source = IPAddr.new(address(random)).native
  rule = RULES.find { it.network.include?(source) }
  rule ? rule.hits += 1 : unmatched += 1
  internal += 1 if source.private?
  names += source.reverse.size if rule&.action == :log
  networks[source.mask(source.ipv4? ? 16 : 48).cidr] += 1
rescue IPAddr::InvalidAddressError
  malformed += 1
end

RULES.each { puts format("%-5s %-22s %7d", it.action, it.network.cidr, it.hits) }
networks.min_by(5) { |network, count| [-count, network] }.each { |network, count| puts "#{network}: #{count}" }
puts "#{unmatched} unmatched, #{malformed} malformed, #{internal} private, #{names} bytes of reverse names"
