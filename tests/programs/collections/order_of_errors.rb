def outcome = Array.new(60) { yield rescue $!.class }.uniq

p outcome { [Float::NAN, 1.0].max }, outcome { [1.0, 2.0, Float::NAN].min }, outcome { [Float::NAN].max.nan? }
p outcome { [1].freeze[-2] = 0 }, outcome { [1].freeze[-1] = 0 }, outcome { [1].freeze[-2, 1] = 0 }
