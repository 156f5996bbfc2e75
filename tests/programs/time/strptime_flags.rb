require "date"
p [%w[3 %-d], %w[%-d %-d], %w[03 %Od], %w[03 %Ed], %w[2020 %EY], %w[+01:00 %:z], %w[+01 %:::z], %w[3 %:d]].map { Date._strptime(*it) }
