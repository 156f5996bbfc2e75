//! Decimal numbers of any precision.

use std::cmp::Ordering;

use dashu_int::UBig;
use jrun_numbers::parse::Scanner;
use jrun_numbers::{Fraction, Int, ShortestDigits};
use jrun_vm::prelude::*;

use super::coefficient::Coefficient;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Finite,
    Infinite,
    NotANumber,
}

/// `digits * 10^exponent`. The digits end in no zero, and are zero with an exponent of zero for any other kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub kind: Kind,
    pub is_negative: bool,
    pub digits: Coefficient,
    pub exponent: i64,
}

trace_fields!(Decimal);

/// In the order of the constants `ROUND_UP` to `ROUND_HALF_EVEN`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Up = 1,
    Down,
    HalfUp,
    HalfDown,
    Ceiling,
    Floor,
    HalfEven,
}

/// CRuby stores the digits in groups of this size, aligned at the point.
const WORD_DIGITS: i64 = 9;
const MAX_EXPONENT: i64 = i64::MAX / 4;
/// Aligning two numbers may not make more digits than this.
const MAX_DIGITS: i64 = 1 << 30;

fn power_of_ten(heap: &Heap, exponent: i64) -> Result<UBig> {
    match exponent {
        ..=0 => Ok(UBig::ONE),
        1..=38 => Ok(10u128.pow(exponent as u32).into()),
        39..=MAX_DIGITS => Ok(UBig::from(10u8).pow(exponent as usize)),
        _ => Err(heap.no_memory_error()),
    }
}

/// Multiplies `digits` by `10^exponent`, for an `exponent` that is not negative.
#[inline]
fn scale_digits(heap: &Heap, digits: &Coefficient, exponent: i64) -> Result<Coefficient> {
    if exponent > MAX_DIGITS { Err(heap.no_memory_error()) } else { Ok(digits.shift_left(exponent as usize)) }
}

impl Decimal {
    pub const NAN: Self = Self::special(Kind::NotANumber, false);

    pub const fn special(kind: Kind, is_negative: bool) -> Self {
        Self { kind, is_negative, digits: Coefficient::ZERO, exponent: 0 }
    }

    #[inline]
    pub fn new(is_negative: bool, mut digits: Coefficient, exponent: i64) -> Self {
        let exponent = exponent.saturating_add(digits.strip_zeros() as i64);
        match exponent {
            _ if digits.is_zero() || exponent < -MAX_EXPONENT => Self::special(Kind::Finite, is_negative),
            ..=MAX_EXPONENT => Self { kind: Kind::Finite, is_negative, digits, exponent },
            _ => Self::special(Kind::Infinite, is_negative),
        }
    }

    /// Returns a number that rounds like the exact result of which `digits` is the start, if at least two digits
    /// are dropped. With `is_inexact`, a last digit of 0 or 5 is incremented so that it cannot look like a tie.
    pub fn from_truncated(is_negative: bool, digits: Coefficient, exponent: i64, is_inexact: bool) -> Self {
        if !is_inexact || !digits.get_digit(0).is_multiple_of(5) {
            return Self::new(is_negative, digits, exponent);
        }
        Self::new(is_negative, digits.add(&1.into()), exponent)
    }

    pub fn from_integer(integer: Int) -> Self {
        let digits = match integer.as_small() {
            Some(small) => small.unsigned_abs().into(),
            None => integer.big().into_owned().into_parts().1.into(),
        };
        Self::new(integer.is_negative(), digits, 0)
    }

    /// With `precision` digits, or if that is zero with the first sixteen of those that the Float prints.
    pub fn from_f64(number: f64, precision: usize) -> Self {
        if number.is_nan() {
            return Self::NAN;
        } else if number.is_infinite() {
            return Self::special(Kind::Infinite, number < 0.0);
        }
        if precision > 0 {
            let (rounded, exponent) = jrun_text::format::scientific(number.abs(), precision - 1);
            return Self::parse(&[&rounded, format!("e{exponent}").as_bytes()].concat())
                .0
                .with_sign(number.is_sign_negative());
        }
        let ShortestDigits { digits, point } = ShortestDigits::of(number);
        let digits = &digits[..digits.len().min(super::FLOAT_DIGITS)];
        Self::new(
            number.is_sign_negative(),
            Coefficient::parse(digits.as_bytes()),
            i64::from(point) - digits.len() as i64,
        )
    }

    /// The number that the text starts with, and whether that is all of it.
    pub fn parse(text: &[u8]) -> (Self, bool) {
        let mut scanner = Scanner(text.trim_ascii());
        let is_negative = scanner.sign();
        match scanner.0 {
            b"NaN" if text.trim_ascii().len() == 3 => return (Self::NAN, true),
            b"Infinity" => return (Self::special(Kind::Infinite, is_negative), true),
            _ => {}
        }
        if scanner.0.starts_with(b"_") {
            return (Self::special(Kind::Finite, false), false);
        }
        let mut digits = String::new();
        let read_digits = |scanner: &mut Scanner<'_>, digits: &mut String| {
            let start = digits.len();
            while let Some(digit) = scanner.take(b"0123456789") {
                digits.push(digit.into());
                if let [b'_', b'0'..=b'9', ..] = scanner.0 {
                    scanner.take(b"_");
                }
            }
            digits.len() - start
        };
        read_digits(&mut scanner, &mut digits);
        if scanner.0 == b"_" {
            scanner.take(b"_");
        }
        let decimals = scanner.take(b".").map_or(0, |_| read_digits(&mut scanner, &mut digits));
        let exponent = scanner.attempt(|scanner| {
            let (is_negative, mut size) = (scanner.take(b"eEdD").map(|_| scanner.sign())?, String::new());
            (read_digits(scanner, &mut size) > 0)
                .then(|| size.parse().unwrap_or(i64::MAX) * if is_negative { -1 } else { 1 })
        });
        let exponent = exponent.unwrap_or(0).saturating_sub(decimals as i64);
        (
            Self::new(is_negative, Coefficient::parse(digits.as_bytes()), exponent),
            !digits.is_empty() && scanner.0.is_empty(),
        )
    }

    pub fn is_finite(&self) -> bool {
        self.kind == Kind::Finite
    }

    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.digits.is_zero()
    }

    pub fn with_sign(&self, is_negative: bool) -> Self {
        Self { is_negative: is_negative && self.kind != Kind::NotANumber, ..self.clone() }
    }

    pub fn digit_count(&self) -> i64 {
        self.digits.count_digits()
    }

    /// The number is `0.digits * 10^point`.
    pub fn point(&self) -> i64 {
        self.digit_count() + self.exponent
    }

    /// Returns the index, counted from the point, of the boundary above the first group of `WORD_DIGITS` digits.
    fn get_leading_word(&self) -> i64 {
        (self.point() + WORD_DIGITS - 1).div_euclid(WORD_DIGITS)
    }

    /// Returns the number of digits that CRuby stores, which determines some precisions.
    pub fn count_stored_digits(&self) -> i64 {
        (self.get_leading_word() - self.exponent.div_euclid(WORD_DIGITS)).max(1) * WORD_DIGITS
    }

    /// The digits that it takes to write the number without an exponent.
    pub fn precision(&self) -> i64 {
        self.point().max(0) + (-self.exponent).max(0)
    }

    /// The number with its point moved right, if need be, until it is whole.
    pub fn numerator(&self, heap: &Heap) -> Result<Int> {
        let digits = self.digits.to_binary() * power_of_ten(heap, self.exponent)?;
        let size = Int::from_big(heap, digits);
        Ok(if self.is_negative { size.negate(heap) } else { size })
    }

    pub fn to_fraction(&self, heap: &Heap) -> Result<Fraction> {
        Fraction::new(heap, self.numerator(heap)?, Int::from_big(heap, power_of_ten(heap, -self.exponent)?))
    }

    pub fn to_f64(&self) -> f64 {
        let size = match self.kind {
            Kind::Finite => format!("{}e{}", self.digits.format_digits(), self.exponent).parse().unwrap_or(f64::NAN),
            Kind::Infinite => f64::INFINITY,
            Kind::NotANumber => f64::NAN,
        };
        if self.is_negative { -size } else { size }
    }

    /// The digits of both at the lower of their exponents, and that exponent.
    fn aligned(&self, heap: &Heap, other: &Self) -> Result<(Coefficient, Coefficient, i64)> {
        let exponent = self.exponent.min(other.exponent);
        let scaled = |number: &Self| scale_digits(heap, &number.digits, number.exponent - exponent);
        Ok((scaled(self)?, scaled(other)?, exponent))
    }

    pub fn compare(&self, heap: &Heap, other: &Self) -> Option<Ordering> {
        if self.kind == Kind::NotANumber || other.kind == Kind::NotANumber {
            return None;
        }
        let rank = |number: &Self| {
            let size = if number.is_finite() { i32::from(!number.is_zero()) } else { 2 };
            if number.is_negative { -size } else { size }
        };
        let by_size = || {
            self.point()
                .cmp(&other.point())
                .then_with(|| self.aligned(heap, other).map_or(Ordering::Equal, |(a, b, _)| a.cmp(&b)))
        };
        Some(rank(self).cmp(&rank(other)).then_with(|| if self.is_negative { by_size().reverse() } else { by_size() }))
    }

    pub fn add(&self, heap: &Heap, other: &Self) -> Result<Self> {
        Ok(match (self.kind, other.kind) {
            (Kind::Finite, Kind::Finite) if other.is_zero() => {
                self.with_sign(self.is_negative && (other.is_negative || !self.is_zero()))
            }
            (Kind::Finite, Kind::Finite) if self.is_zero() => other.clone(),
            (Kind::Finite, Kind::Finite) => match self.aligned(heap, other)? {
                (a, b, exponent) if self.is_negative == other.is_negative => {
                    Self::new(self.is_negative, a.add(&b), exponent)
                }
                (a, b, exponent) if a >= b => Self::new(self.is_negative && a != b, a.subtract(&b), exponent),
                (a, b, exponent) => Self::new(other.is_negative, b.subtract(&a), exponent),
            },
            (Kind::Finite, Kind::Infinite) => other.clone(),
            (Kind::Infinite, _) if other.is_finite() || self == other => self.clone(),
            _ => Self::NAN,
        })
    }

    /// Returns a sum that rounds like the exact one to `precision` digits, at a cost that does not depend on the
    /// distance between the operands. A `precision` of zero requests the exact sum.
    pub fn add_for_precision(&self, heap: &Heap, other: &Self, precision: i64) -> Result<Self> {
        if precision == 0 || self.digits.is_zero() || other.digits.is_zero() {
            return self.add(heap, other);
        }
        let (larger, smaller) = if self.point() >= other.point() { (self, other) } else { (other, self) };
        let exponent = larger.exponent.min(larger.point().saturating_sub(precision)).saturating_sub(3);
        if smaller.point() > exponent {
            return self.add(heap, other);
        }
        larger.add(heap, &Self::new(smaller.is_negative, 1.into(), exponent))
    }

    pub fn multiply(&self, other: &Self) -> Self {
        let is_negative = self.is_negative != other.is_negative;
        match (self.kind, other.kind) {
            (Kind::Finite, Kind::Finite) => {
                Self::new(is_negative, self.digits.multiply(&other.digits), self.exponent + other.exponent)
            }
            (Kind::NotANumber, _) | (_, Kind::NotANumber) => Self::NAN,
            _ if self.is_zero() || other.is_zero() => Self::NAN,
            _ => Self::special(Kind::Infinite, is_negative),
        }
    }

    /// The quotient to `precision` digits.
    pub fn divide(&self, heap: &Heap, other: &Self, precision: i64, mode: Mode) -> Result<Self> {
        let is_negative = self.is_negative != other.is_negative;
        match (self.kind, other.kind) {
            (Kind::Finite, Kind::Finite) if !other.is_zero() => {
                let shift = (precision.saturating_add(2) + other.digit_count() - self.digit_count()).max(0);
                let (quotient, rest) = scale_digits(heap, &self.digits, shift)?.divide(&other.digits);
                let exponent = self.exponent - other.exponent - shift;
                Ok(Self::from_truncated(is_negative, quotient, exponent, !rest.is_zero()).keep_digits(precision, mode))
            }
            (Kind::Finite, Kind::Infinite) => Ok(Self::special(Kind::Finite, is_negative)),
            (Kind::Finite | Kind::Infinite, Kind::Finite) if !self.is_zero() => {
                Ok(Self::special(Kind::Infinite, is_negative))
            }
            _ => Ok(Self::NAN),
        }
    }

    /// The quotient cut to a whole number, and the remainder. Both are finite, and `other` is not zero.
    pub fn divide_whole(&self, heap: &Heap, other: &Self) -> Result<(Self, Self)> {
        if self.is_zero() || self.point() < other.point() {
            return Ok((Self::special(Kind::Finite, false), self.clone()));
        }
        let (dividend, divisor, exponent) = self.aligned(heap, other)?;
        let (quotient, rest) = dividend.divide(&divisor);
        Ok((
            Self::new(self.is_negative != other.is_negative, quotient, 0),
            Self::new(self.is_negative && !rest.is_zero(), rest, exponent),
        ))
    }

    /// Rounded to `decimals` places after the point.
    pub fn round(&self, decimals: i64, mode: Mode) -> Self {
        let dropped = (-decimals).saturating_sub(self.exponent);
        if dropped <= 0 || self.digits.is_zero() {
            return self.clone();
        }
        // CRuby stores nine digits in a word, and `ROUND_UP` does not carry a number out of its leading word.
        if mode == Mode::Up && decimals.saturating_add(self.get_leading_word() * WORD_DIGITS) < 0 {
            return Self::special(Kind::Finite, self.is_negative);
        }
        let kept = self.digits.shift_right(dropped as usize);
        // The digits end in no zero, so there is more after the first dropped digit unless it is the last.
        let half = self.digits.get_digit(dropped as usize - 1).cmp(&5).then(dropped.cmp(&1));
        let grows = match (mode, half) {
            (Mode::Up, _) | (Mode::HalfUp, Ordering::Equal) => true,
            (Mode::Down, _) => false,
            (Mode::Ceiling | Mode::Floor, _) => self.is_negative == (mode == Mode::Floor),
            (Mode::HalfEven, Ordering::Equal) => kept.is_odd(),
            (_, half) => half.is_gt(),
        };
        Self::new(self.is_negative, if grows { kept.add(&1.into()) } else { kept }, -decimals)
    }

    /// Rounded to `precision` significant digits, unless that is zero.
    pub fn keep_digits(self, precision: i64, mode: Mode) -> Self {
        if precision == 0 || precision >= self.digit_count() {
            self
        } else {
            self.round(precision.saturating_sub(self.point()), mode)
        }
    }
}
