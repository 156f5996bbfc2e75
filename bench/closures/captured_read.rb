# Blocks that only read the locals around them.
PRICES = (1..10).to_a.freeze

def affordable(budget, discount) = PRICES.count { |price| price - discount <= budget }

def run = (1..1_000).sum { |i| affordable(i % 10, i % 3) }
