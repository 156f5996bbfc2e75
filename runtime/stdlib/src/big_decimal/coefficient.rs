//! Unsigned integers in a decimal base, for which parsing, formatting, scaling by powers of ten and rounding are linear.

use std::cmp::Ordering;
use std::fmt::NumBuffer;

use dashu_int::UBig;
use dashu_int::ops::{DivRem, DivRemAssign};
use smallvec::SmallVec;

const LIMB_DIGITS: usize = 18;
const BASE: u64 = 10u64.pow(LIMB_DIGITS as u32);
/// How many products of two limbs can be added, with a carry, without overflowing a `u128`.
const MAX_PRODUCTS_PER_SUM: usize = 256;
/// From this length of the shorter factor, converting to binary for a subquadratic multiplication is faster.
const BINARY_MULTIPLICATION_LIMBS: usize = 4000;
/// From this length, dashu's subquadratic radix conversion is faster than converting limb by limb.
const SUBQUADRATIC_CONVERSION_LIMBS: usize = 200;
/// Long division converts at least this many limbs of the dividend to binary at a time.
const MIN_DIVISION_BLOCK_LIMBS: usize = 8;

const POWERS_OF_TEN: [u64; LIMB_DIGITS + 1] = {
    let mut powers = [1; LIMB_DIGITS + 1];
    let mut index = 1;
    while index <= LIMB_DIGITS {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

type Limbs = SmallVec<u64, 2>;

/// The limbs are less than `BASE`, least significant first. The last is not zero.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Coefficient(Limbs);

/// Returns the quotient and the remainder, avoiding a 128-bit division where `dividend` is short.
#[inline]
fn divide_wide(dividend: u128, divisor: u64) -> (u128, u64) {
    if let Ok(dividend) = u64::try_from(dividend) {
        return ((dividend / divisor).into(), dividend % divisor);
    }
    let quotient = dividend / u128::from(divisor);
    (quotient, (dividend - quotient * u128::from(divisor)) as u64)
}

fn convert_to_binary(limbs: &[u64]) -> UBig {
    if limbs.len() < SUBQUADRATIC_CONVERSION_LIMBS {
        return limbs.iter().rev().fold(UBig::ZERO, |number, &limb| number * BASE + limb);
    }
    Coefficient::from_limbs(limbs.into()).format_digits().parse().unwrap_or_default()
}

impl From<u64> for Coefficient {
    #[inline]
    fn from(number: u64) -> Self {
        Self::from_limbs([number % BASE, number / BASE].into())
    }
}

impl From<UBig> for Coefficient {
    fn from(mut number: UBig) -> Self {
        if number.as_words().len() >= SUBQUADRATIC_CONVERSION_LIMBS {
            return Self::parse(number.to_string().as_bytes());
        }
        let mut limbs = Limbs::new();
        while !number.is_zero() {
            limbs.push(number.div_rem_assign(BASE));
        }
        Self(limbs)
    }
}

impl Ord for Coefficient {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.len().cmp(&other.0.len()).then_with(|| self.0.iter().rev().cmp(other.0.iter().rev()))
    }
}

impl PartialOrd for Coefficient {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Coefficient {
    pub const ZERO: Self = Self(Limbs::new());

    #[inline]
    fn from_limbs(mut limbs: Limbs) -> Self {
        while limbs.last() == Some(&0) {
            limbs.pop();
        }
        Self(limbs)
    }

    /// `digits` must consist of ASCII digits.
    pub fn parse(digits: &[u8]) -> Self {
        let parse_limb = |digits: &[u8]| digits.iter().fold(0, |limb, digit| limb * 10 + u64::from(digit - b'0'));
        Self::from_limbs(digits.rchunks(LIMB_DIGITS).map(parse_limb).collect())
    }

    pub fn format_digits(&self) -> String {
        let mut text = String::with_capacity(self.count_digits() as usize);
        let (leading, others) = self.0.split_last().unwrap_or((&0, &[]));
        let mut buffer = NumBuffer::new();
        text.push_str(leading.format_into(&mut buffer));
        for limb in others.iter().rev() {
            text.push_str(&(limb + BASE).format_into(&mut buffer)[1..]);
        }
        text
    }

    pub fn to_binary(&self) -> UBig {
        convert_to_binary(&self.0)
    }

    /// Returns the value if it has at most 18 digits.
    #[inline]
    pub fn as_small(&self) -> Option<u64> {
        match *self.0 {
            [] => Some(0),
            [limb] => Some(limb),
            _ => None,
        }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_odd(&self) -> bool {
        self.0.first().is_some_and(|limb| limb % 2 == 1)
    }

    pub fn get_byte_size(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// Zero has no digits.
    #[inline]
    pub fn count_digits(&self) -> i64 {
        self.0.last().map_or(0, |limb| ((self.0.len() - 1) * LIMB_DIGITS) as i64 + i64::from(limb.ilog10()) + 1)
    }

    /// Divides by the largest power of ten that leaves no remainder, and returns its exponent.
    #[inline]
    pub fn strip_zeros(&mut self) -> usize {
        let Some(index) = self.0.iter().position(|&limb| limb != 0) else { return 0 };
        let mut limb = self.0[index];
        let mut zero_count = index * LIMB_DIGITS;
        while limb.is_multiple_of(10) {
            limb /= 10;
            zero_count += 1;
        }
        if self.0.len() == 1 {
            self.0[0] = limb;
        } else if zero_count > 0 {
            *self = self.shift_right(zero_count);
        }
        zero_count
    }

    /// Multiplies by `10^digit_count`.
    #[inline]
    pub fn shift_left(&self, digit_count: usize) -> Self {
        if digit_count == 0 || self.is_zero() {
            return self.clone();
        }
        if let Some(product) = POWERS_OF_TEN.get(digit_count).and_then(|&scale| self.as_small()?.checked_mul(scale)) {
            return product.into();
        }
        let scale = POWERS_OF_TEN[digit_count % LIMB_DIGITS];
        let divisor = BASE / scale;
        let mut limbs = Limbs::with_capacity(digit_count / LIMB_DIGITS + self.0.len() + 1);
        limbs.resize(digit_count / LIMB_DIGITS, 0);
        let mut carry = 0;
        for limb in &self.0 {
            limbs.push(limb % divisor * scale + carry);
            carry = limb / divisor;
        }
        limbs.push(carry);
        Self::from_limbs(limbs)
    }

    /// Divides by `10^digit_count`, rounding down.
    pub fn shift_right(&self, digit_count: usize) -> Self {
        let divisor = POWERS_OF_TEN[digit_count % LIMB_DIGITS];
        let scale = POWERS_OF_TEN[LIMB_DIGITS - digit_count % LIMB_DIGITS];
        let mut limbs = Limbs::from(self.0.get(digit_count / LIMB_DIGITS..).unwrap_or_default());
        let mut carry = 0;
        for limb in limbs.iter_mut().rev() {
            (*limb, carry) = (*limb / divisor + carry * scale, *limb % divisor);
        }
        Self::from_limbs(limbs)
    }

    /// Returns the digit with the weight `10^index`.
    pub fn get_digit(&self, index: usize) -> u64 {
        self.0.get(index / LIMB_DIGITS).map_or(0, |limb| limb / POWERS_OF_TEN[index % LIMB_DIGITS] % 10)
    }

    #[inline]
    pub fn add(mut self, other: &Self) -> Self {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        let mut carry = 0;
        for (index, limb) in self.0.iter_mut().enumerate() {
            if index >= other.0.len() && carry == 0 {
                break;
            }
            *limb += other.0.get(index).unwrap_or(&0) + carry;
            carry = u64::from(*limb >= BASE);
            *limb -= carry * BASE;
        }
        if carry > 0 {
            self.0.push(carry);
        }
        self
    }

    /// `other` must not be greater than `self`.
    #[inline]
    pub fn subtract(mut self, other: &Self) -> Self {
        let mut borrow = 0;
        for (index, limb) in self.0.iter_mut().enumerate() {
            let subtrahend = other.0.get(index).unwrap_or(&0) + borrow;
            borrow = u64::from(*limb < subtrahend);
            *limb = *limb + borrow * BASE - subtrahend;
        }
        Self::from_limbs(self.0)
    }

    pub fn multiply(&self, other: &Self) -> Self {
        if let Some(product) = self.as_small().and_then(|factor| factor.checked_mul(other.as_small()?)) {
            return product.into();
        }
        if self.is_zero() || other.is_zero() {
            return Self::ZERO;
        }
        let (left, right) = (&*self.0, &*other.0);
        if left.len().min(right.len()) >= BINARY_MULTIPLICATION_LIMBS {
            return (self.to_binary() * other.to_binary()).into();
        }
        let mut limbs = Limbs::with_capacity(left.len() + right.len());
        let mut carry = 0;
        for column in 0..left.len() + right.len() - 1 {
            let start = column.saturating_sub(right.len() - 1);
            let end = column.min(left.len() - 1);
            let left_chunks = left[start..=end].chunks(MAX_PRODUCTS_PER_SUM);
            let right_chunks = right[column - end..=column - start].rchunks(MAX_PRODUCTS_PER_SUM);
            let mut sum = std::mem::take(&mut carry);
            for (left_chunk, right_chunk) in left_chunks.zip(right_chunks) {
                for (&left_limb, &right_limb) in left_chunk.iter().zip(right_chunk.iter().rev()) {
                    sum += u128::from(left_limb) * u128::from(right_limb);
                }
                let (quotient, remainder) = divide_wide(sum, BASE);
                carry += quotient;
                sum = remainder.into();
            }
            limbs.push(sum as u64);
        }
        limbs.push(carry as u64);
        Self::from_limbs(limbs)
    }

    /// Returns the quotient and the remainder. `divisor` must not be zero.
    ///
    /// A long divisor is applied in binary, to one block of the dividend at a time. That keeps the cost linear in the
    /// length of the dividend.
    pub fn divide(mut self, divisor: &Self) -> (Self, Self) {
        if let Some(divisor) = divisor.as_small() {
            let mut remainder = 0;
            for limb in self.0.iter_mut().rev() {
                let quotient;
                (quotient, remainder) =
                    divide_wide(u128::from(remainder) * u128::from(BASE) + u128::from(*limb), divisor);
                *limb = quotient as u64;
            }
            return (Self::from_limbs(self.0), remainder.into());
        }
        let block_length = (2 * divisor.0.len() + 2).max(MIN_DIVISION_BLOCK_LIMBS);
        let has_several_blocks = self.0.len() > block_length;
        let block_scale = if has_several_blocks { UBig::from(BASE).pow(block_length) } else { UBig::ONE };
        let divisor = divisor.to_binary();
        let mut remainder = UBig::ZERO;
        for block in self.0.chunks_mut(block_length).rev() {
            let quotient;
            (quotient, remainder) = (remainder * &block_scale + convert_to_binary(block)).div_rem(&divisor);
            let quotient = Self::from(quotient).0;
            block.fill(0);
            block[..quotient.len()].copy_from_slice(&quotient);
        }
        (Self::from_limbs(self.0), remainder.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns numbers of many lengths, including those whose limbs are all at their minimum or maximum.
    fn generate_samples() -> Vec<UBig> {
        let lengths = [0, 1, 17, 18, 19, 36, 37, 200, 5000];
        let get_power = |base: u8, exponent| UBig::from(base).pow(exponent);
        lengths
            .into_iter()
            .flat_map(|length| [get_power(10, length), get_power(10, length) - 1u8, get_power(7, length)])
            .collect()
    }

    #[test]
    fn arithmetic_agrees_with_binary_integers() {
        for left in generate_samples() {
            let decimal = Coefficient::from(left.clone());
            assert_eq!(decimal.format_digits(), left.to_string());
            for digit_count in [0, 1, 18, 23] {
                let scale = UBig::from(10u8).pow(digit_count);
                assert_eq!(decimal.shift_left(digit_count).to_binary(), &left * &scale);
                assert_eq!(decimal.shift_right(digit_count).to_binary(), &left / &scale);
            }
            for right in generate_samples() {
                let other = Coefficient::from(right.clone());
                assert_eq!(decimal.cmp(&other), left.cmp(&right));
                assert_eq!(decimal.clone().add(&other).to_binary(), &left + &right);
                assert_eq!(decimal.multiply(&other).to_binary(), &left * &right);
                if left >= right {
                    assert_eq!(decimal.clone().subtract(&other).to_binary(), &left - &right);
                }
                if !right.is_zero() {
                    let (quotient, remainder) = decimal.clone().divide(&other);
                    assert_eq!((quotient.to_binary(), remainder.to_binary()), (&left).div_rem(&right));
                }
            }
        }
    }
}
