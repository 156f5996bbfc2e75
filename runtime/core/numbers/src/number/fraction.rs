//! Exact fractions.

use std::cmp::Ordering;
use std::fmt;

use jrun_vm::prelude::*;

use super::{Int, Rounding};

/// It is in lowest terms, and its denominator is positive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fraction {
    pub numerator: Int,
    pub denominator: Int,
}

trace_fields!(Fraction: numerator, denominator);

impl Fraction {
    pub fn new(heap: &Heap, numerator: Int, denominator: Int) -> Result<Self> {
        Ok(Self::reduced(heap, numerator, denominator.divisor(heap)?))
    }

    fn reduced(heap: &Heap, numerator: Int, denominator: Int) -> Self {
        let common = numerator.gcd(heap, denominator);
        let common = if denominator.is_negative() { common.negate(heap) } else { common };
        Self { numerator: numerator.divide(heap, common), denominator: denominator.divide(heap, common) }
    }

    /// The parts of a Rational.
    #[inline(always)]
    pub fn of(heap: &Heap, value: Value) -> Option<Self> {
        let (numerator, denominator) = heap.rational_parts(value)?;
        Some(Self { numerator: Int::of(numerator)?, denominator: Int::of(denominator).filter(|&it| it > Int::ZERO)? })
    }

    pub fn from_f64(heap: &Heap, number: f64) -> Result<Self> {
        let (mantissa, exponent) = super::float_parts::decompose(heap, number)?;
        let numerator = Int::new(heap, mantissa).shift(heap, exponent.max(0).into())?;
        Self::new(heap, numerator, Int::ONE.shift(heap, (-exponent).max(0).into())?)
    }

    pub fn value(self, heap: &Heap) -> Value {
        heap.reduced_rational(self.numerator.value(), self.denominator.value())
    }

    /// An Integer if it is whole, and otherwise a Rational.
    pub fn simplest_value(self, heap: &Heap) -> Value {
        if self.is_whole() { self.numerator.value() } else { self.value(heap) }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.denominator.value() == Int::ONE.value()
    }

    pub fn to_f64(self) -> f64 {
        self.numerator.ratio(self.denominator)
    }

    #[inline]
    pub fn round(self, heap: &Heap, rounding: Rounding) -> Int {
        if self.is_whole() { self.numerator } else { rounding.quotient(heap, self.numerator, self.denominator) }
    }

    #[inline(always)]
    pub fn compare(self, heap: &Heap, other: Self) -> Ordering {
        let parts = [self.numerator, self.denominator, other.numerator, other.denominator];
        if let [Some(a), Some(b), Some(c), Some(d)] = parts.map(Int::as_small) {
            return (i128::from(a) * i128::from(d)).cmp(&(i128::from(c) * i128::from(b)));
        }
        self.compare_big(heap, other)
    }

    fn compare_big(self, heap: &Heap, other: Self) -> Ordering {
        if self.denominator.value() == other.denominator.value() {
            return self.numerator.cmp(&other.numerator);
        }
        self.numerator.multiply(heap, other.denominator).cmp(&other.numerator.multiply(heap, self.denominator))
    }

    pub fn negate(self, heap: &Heap) -> Self {
        Self { numerator: self.numerator.negate(heap), ..self }
    }

    pub fn abs(self, heap: &Heap) -> Self {
        Self { numerator: self.numerator.abs(heap), ..self }
    }

    pub fn reciprocal(self, heap: &Heap) -> Result<Self> {
        let inverse = Self { numerator: self.denominator, denominator: self.numerator.divisor(heap)?.abs(heap) };
        Ok(if self.numerator.is_negative() { inverse.negate(heap) } else { inverse })
    }

    #[inline]
    pub fn add(self, heap: &Heap, other: Self) -> Self {
        if self.is_whole() && other.is_whole() {
            return self.numerator.add(heap, other.numerator).into();
        }
        if self.denominator.value() == other.denominator.value() {
            return Self::reduced(heap, self.numerator.add(heap, other.numerator), self.denominator);
        }
        self.add_in_general(heap, other)
    }

    /// Only the common factor of the denominators can divide the sum, which keeps the second gcd small.
    fn add_in_general(self, heap: &Heap, other: Self) -> Self {
        let common = self.denominator.gcd(heap, other.denominator);
        let (own_part, other_part) = (self.denominator.divide(heap, common), other.denominator.divide(heap, common));
        let sum = self.numerator.multiply(heap, other_part).add(heap, other.numerator.multiply(heap, own_part));
        let excess = sum.gcd(heap, common);
        Self {
            numerator: sum.divide(heap, excess),
            denominator: own_part.multiply(heap, other.denominator.divide(heap, excess)),
        }
    }

    #[inline]
    pub fn subtract(self, heap: &Heap, other: Self) -> Self {
        self.add(heap, other.negate(heap))
    }

    #[inline]
    pub fn multiply(self, heap: &Heap, other: Self) -> Self {
        if self.is_whole() && other.is_whole() {
            return self.numerator.multiply(heap, other.numerator).into();
        }
        self.multiply_in_general(heap, other)
    }

    fn multiply_in_general(self, heap: &Heap, other: Self) -> Self {
        let (first, second) =
            (self.numerator.gcd(heap, other.denominator), other.numerator.gcd(heap, self.denominator));
        Self {
            numerator: self.numerator.divide(heap, first).multiply(heap, other.numerator.divide(heap, second)),
            denominator: self.denominator.divide(heap, second).multiply(heap, other.denominator.divide(heap, first)),
        }
    }

    pub fn power(self, heap: &Heap, exponent: Int) -> Result<Self> {
        let (base, exponent) = (if exponent.is_negative() { self.reciprocal(heap)? } else { self }, exponent.abs(heap));
        Ok(Self {
            numerator: base.numerator.power(heap, exponent)?,
            denominator: base.denominator.power(heap, exponent)?,
        })
    }

    /// The fraction with the smallest denominator that differs from this one by at most `tolerance`.
    pub fn simplest_within(self, heap: &Heap, tolerance: Self) -> Result<Self> {
        let size = Self::simplest_between(
            heap,
            self.abs(heap).subtract(heap, tolerance),
            self.abs(heap).add(heap, tolerance),
        )?;
        Ok(if self.numerator.is_negative() { size.negate(heap) } else { size })
    }

    /// The same for a Float, in which case CRuby reckons in Floats throughout.
    pub fn simplest_within_float(self, heap: &Heap, tolerance: f64) -> Result<Self> {
        let size = self.abs(heap).to_f64();
        let [low, high] = [size - tolerance, size + tolerance].map(|bound| Self::from_f64(heap, bound));
        let (low, high) = (low?, high?);
        if low == high {
            return Ok(self);
        }
        let size =
            Self::expand(heap, low, high, |bound, term| Self::from_f64(heap, 1.0 / (bound.to_f64() - term.to_f64())))?;
        Ok(if self.numerator.is_negative() { size.negate(heap) } else { size })
    }

    pub fn simplest_between(heap: &Heap, low: Self, high: Self) -> Result<Self> {
        if low == high {
            return Ok(low);
        }
        Self::expand(heap, low, high, |bound, term| bound.subtract(heap, term.into()).reciprocal(heap))
    }

    /// Expands the continued fractions of both bounds until they part. `rest` is the reciprocal of a bound less a term.
    fn expand(heap: &Heap, mut low: Self, mut high: Self, rest: impl Fn(Self, Int) -> Result<Self>) -> Result<Self> {
        let (mut older, mut newer) = ((Int::ZERO, Int::ONE), (Int::ONE, Int::ZERO));
        loop {
            let ceiling = low.round(heap, Rounding::Ceiling);
            let is_last = Self::from(ceiling).compare(heap, high).is_lt();
            let term = if is_last { ceiling } else { ceiling.subtract(heap, Int::ONE) };
            let next =
                (term.multiply(heap, newer.0).add(heap, older.0), term.multiply(heap, newer.1).add(heap, older.1));
            if is_last {
                return Self::new(heap, next.0, next.1);
            }
            (low, high) = (rest(high, term)?, rest(low, term)?);
            (older, newer) = (newer, next);
        }
    }
}

impl From<Int> for Fraction {
    #[inline]
    fn from(numerator: Int) -> Self {
        Self { numerator, denominator: Int::ONE }
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.numerator, self.denominator)
    }
}

impl FromValue for Fraction {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Self::of(heap, value)
    }
}

impl IntoValue for Fraction {
    fn into_value(self, heap: &Heap) -> Result {
        Ok(self.value(heap))
    }
}
