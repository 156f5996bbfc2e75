//! The Mersenne Twister MT19937 of Matsumoto and Nishimura, whose sequences seeded programs rely on.

pub const WORDS: usize = 624;
const MIDDLE: usize = 397;

#[derive(Clone, PartialEq, Eq)]
pub struct Twister {
    pub state: [u32; WORDS],
    /// How many words of the state have been given out.
    pub used: usize,
}

fn scramble(word: u32, factor: u32) -> u32 {
    (word ^ (word >> 30)).wrapping_mul(factor)
}

/// The 53 highest bits that two words give, as a fraction.
#[inline]
pub fn to_real(high: u32, low: u32) -> f64 {
    (u64::from(high >> 5) << 26 | u64::from(low >> 6)) as f64 / (1u64 << 53) as f64
}

impl Twister {
    /// `key` is the seed in words of 32 bits, the least significant first.
    pub fn new(key: &[u32]) -> Self {
        let mut state = [if key.len() > 1 { 19_650_218 } else { key.first().copied().unwrap_or(0) }; WORDS];
        (1..WORDS).for_each(|at| state[at] = scramble(state[at - 1], 1_812_433_253).wrapping_add(at as u32));
        if key.len() > 1 {
            // A highest word of 1 only keeps the zeros below it from being dropped.
            let key = key.strip_suffix(&[1]).unwrap_or(key);
            let rounds = WORDS.max(key.len());
            for (round, at) in (1..WORDS).cycle().enumerate().take(rounds + WORDS - 1) {
                let (factor, addend) = match round % key.len() {
                    index if round < rounds => (1_664_525, key[index].wrapping_add(index as u32)),
                    _ => (1_566_083_941, (at as u32).wrapping_neg()),
                };
                state[at] = (state[at] ^ scramble(state[at - 1], factor)).wrapping_add(addend);
                state[0] = if at == WORDS - 1 { state[at] } else { state[0] };
            }
            state[0] = 1 << 31;
        }
        Self { state, used: WORDS }
    }

    #[inline(never)]
    fn twist(&mut self) {
        let state = &mut self.state;
        let mut renew = |at: usize, next: usize, far: usize| {
            let joined = (state[at] & 1 << 31) | (state[next] & u32::MAX >> 1);
            state[at] = state[far] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        };
        (0..WORDS - MIDDLE).for_each(|at| renew(at, at + 1, at + MIDDLE));
        (WORDS - MIDDLE..WORDS - 1).for_each(|at| renew(at, at + 1, at + MIDDLE - WORDS));
        renew(WORDS - 1, 0, MIDDLE - 1);
        self.used = 0;
    }

    #[inline]
    pub fn up_to(&mut self, limit: u32) -> u32 {
        let mask = u32::MAX.unbounded_shr(limit.leading_zeros());
        loop {
            let drawn = if limit == 0 { 0 } else { self.word() & mask };
            if drawn <= limit {
                return drawn;
            }
        }
    }

    /// A Float from 0 up to but not including 1.
    #[inline]
    pub fn real(&mut self) -> f64 {
        to_real(self.word(), self.word())
    }

    #[inline]
    pub fn word(&mut self) -> u32 {
        if self.used >= WORDS {
            self.twist();
        }
        let mut word = self.state[self.used];
        self.used += 1;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }
}
