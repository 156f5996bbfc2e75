//! The decimal digits of a big Integer.

use std::fmt::NumBuffer;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, UBig};
use num_modular::Normalized2by1Divisor;

/// The most digits that always fit a word.
const GROUP_DIGITS: usize = 19;
const GROUP: u64 = 10u64.pow(GROUP_DIGITS as u32);
const DIVISOR: Normalized2by1Divisor<u64> = Normalized2by1Divisor::<u64>::new(GROUP);
/// A number with more groups is halved.
const MOST_GROUPS: usize = 128;

/// `WEIGHTS[group][word]` is that group of the digits of 2^(64 word). The lowest group is first.
static WEIGHTS: [[u64; MOST_GROUPS]; MOST_GROUPS] = {
    let mut weights = [[0; MOST_GROUPS]; MOST_GROUPS];
    weights[0][0] = 1;
    let mut word = 1;
    while word < MOST_GROUPS {
        let (mut group, mut carry) = (0, 0);
        while group < MOST_GROUPS {
            let shifted = ((weights[group][word - 1] as u128) << 64) + carry;
            (weights[group][word], carry) = ((shifted % GROUP as u128) as u64, shifted / GROUP as u128);
            group += 1;
        }
        word += 1;
    }
    weights
};

pub fn decimal(number: &IBig) -> Vec<u8> {
    // It is never less than the true count.
    let digits = number.bit_len() * 30_103 / 100_000 + 1;
    let levels = (digits / (MOST_GROUPS * GROUP_DIGITS)).bit_width() as usize;
    let unsplit = digits.div_ceil(1 << levels);
    let mut fives: Vec<(usize, UBig)> = Vec::with_capacity(levels);
    for _ in 0..levels {
        fives.push(match fives.last() {
            Some((count, power)) => (count * 2, power.sqr()),
            None => (unsplit, UBig::from(5u8).pow(unsplit)),
        });
    }
    let mut text = vec![b'0'; 1 + digits];
    write_halves(&mut text[1..], number.unsigned_abs(), &fives);
    let start = text.iter().position(|&digit| digit != b'0').unwrap_or(digits);
    text[start - 1] = b'-';
    text.drain(..start - usize::from(*number < IBig::ZERO));
    text
}

/// Dividing by a power of ten is a shift and a division by a power of five, which is a third shorter. `fives` holds
/// exponents with their powers, each twice the one before.
fn write_halves(zeros: &mut [u8], number: UBig, fives: &[(usize, UBig)]) {
    let Some(((count, power), smaller)) = fives.split_last() else { return write_groups(zeros, number.as_words()) };
    let (low_bits, rest) = number.split_bits(*count);
    let (high, remainder) = rest.div_rem(power);
    let (before, after) = zeros.split_at_mut(zeros.len().saturating_sub(*count));
    write_halves(before, high, smaller);
    write_halves(after, (remainder << *count) | low_bits, smaller);
}

/// A group is the sum of each word times that word's weight in the group, so only the carries need dividing.
fn write_groups(zeros: &mut [u8], words: &[u64]) {
    let mut carry = 0u128;
    for (index, (group, weights)) in zeros.rchunks_mut(GROUP_DIGITS).zip(&WEIGHTS).enumerate() {
        // A group is worth more than 63 bits, so the words before this one have no weight in it.
        let first = (index * 63 / 64).min(words.len());
        let (mut sum, mut overflows) = (0u128, 0u64);
        let mut add = |term: u128| {
            let (total, overflowed) = sum.overflowing_add(term);
            (sum, overflows) = (total, overflows + u64::from(overflowed));
        };
        for (&word, &weight) in words[first..].iter().zip(&weights[first..]) {
            add(u128::from(word) * u128::from(weight));
        }
        add(carry);
        let (high, rest) = DIVISOR.div_rem_2by1(u128::from(overflows) << 64 | sum >> 64);
        let (low, rest) = DIVISOR.div_rem_2by1(u128::from(rest) << 64 | u128::from(sum as u64));
        carry = u128::from(high) << 64 | u128::from(low);

        let mut buffer = NumBuffer::new();
        let digits = rest.format_into(&mut buffer).as_bytes();
        let start = group.len() - digits.len();
        group[start..].copy_from_slice(digits);
    }
}
