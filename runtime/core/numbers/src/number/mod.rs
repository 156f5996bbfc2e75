//! The built-in real numbers as Rust values, with their arithmetic. The classes' Ruby methods are built on these.

pub mod float_parts;
pub mod float_text;
mod fraction;
mod int;
pub mod long_division;
pub mod long_power;
mod rounding;

use std::cmp::Ordering;

use jrun_vm::object::divide_rounded_parts;
use jrun_vm::prelude::*;

pub use self::fraction::Fraction;
pub use self::int::Int;
pub use self::rounding::Rounding;

/// A real number whose arithmetic runs no Ruby code.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(Int),
    Float(f64),
    Rational(Fraction),
}

impl Number {
    #[inline(always)]
    pub fn of(heap: &Heap, value: Value) -> Option<Self> {
        if let Some(integer) = Int::of(value) {
            Some(Self::Integer(integer))
        } else if let Some(float) = value.as_float() {
            Some(Self::Float(float))
        } else {
            Fraction::of(heap, value).map(Self::Rational)
        }
    }

    #[inline(always)]
    pub fn both(heap: &Heap, left: Value, right: Value) -> Option<(Self, Self)> {
        Some((Self::of(heap, left)?, Self::of(heap, right)?))
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer.to_f64(),
            Self::Float(float) => float,
            Self::Rational(fraction) => fraction.to_f64(),
        }
    }

    /// The conversion that `Float()` and Math use. For a Rational it can differ from [`Self::to_f64`] in the last bit.
    #[inline]
    pub fn to_double(self) -> f64 {
        let Self::Rational(fraction) = self else { return self.to_f64() };
        divide_rounded_parts(fraction.numerator.value(), fraction.denominator.value())
            .unwrap_or_else(|| fraction.to_f64())
    }

    /// The number as a fraction, unless it is a Float.
    #[inline]
    pub fn exact(self) -> Option<Fraction> {
        match self {
            Self::Integer(integer) => Some(integer.into()),
            Self::Float(_) => None,
            Self::Rational(fraction) => Some(fraction),
        }
    }

    /// `self <=> other`
    #[inline(always)]
    pub fn compare(self, heap: &Heap, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => Some(left.cmp(&right)),
            (Self::Integer(left), Self::Float(right)) => left.compare_float(right),
            (Self::Float(left), Self::Integer(right)) => right.compare_float(left).map(Ordering::reverse),
            (Self::Float(_), _) | (_, Self::Float(_)) => self.to_f64().partial_cmp(&other.to_f64()),
            _ => Some(self.exact()?.compare(heap, other.exact()?)),
        }
    }
}

impl FromValue for Number {
    #[inline(always)]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Self::of(heap, value)
    }
}

#[inline]
pub fn is_numeric(heap: &Heap, value: Value) -> bool {
    value.is_fixnum() || value.is_flonum() || heap.is_a(value, heap.classes().numeric)
}
