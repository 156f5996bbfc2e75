//! The numbers that need a cell, and the constructors that choose between a cell and an immediate.
//!
//! Invariant: a number that fits an immediate is always one.

use dashu_int::IBig;

use super::ShapeId;
use crate::heap::{Header, Kind, flags};
use crate::{Gc, Heap, RObject, Value};

#[repr(C)]
pub struct FloatCell {
    header: Header,
    pub number: f64,
}

pub type RBigInteger = Gc<IBig>;

/// `Float#/`. The processor's NaN for zero over zero is negative, and Ruby's is not.
#[inline(always)]
pub fn divide_floats(dividend: f64, divisor: f64) -> f64 {
    if divisor == 0.0 && dividend == 0.0 { f64::NAN } else { dividend / divisor }
}

/// A Rational as CRuby converts it to a C `double`: the quotient of its parts as Floats. `None` if one overflows.
pub fn divide_rounded_parts(numerator: Value, denominator: Value) -> Option<f64> {
    let convert = |part: Value| match part.as_fixnum() {
        Some(number) => Some(number as f64),
        None => Some(part.as_big_integer()?.to_f64().value()).filter(|number| number.is_finite()),
    };
    Some(convert(numerator)? / convert(denominator)?)
}

impl Heap {
    #[inline(always)]
    pub fn integer(&self, number: i64) -> Value {
        Value::try_fixnum(number).unwrap_or_else(|| self.big_integer(number))
    }

    /// An Integer of any size.
    #[inline(never)]
    pub fn big_integer(&self, number: impl Into<IBig>) -> Value {
        let number = number.into();
        i64::try_from(&number).ok().and_then(Value::try_fixnum).unwrap_or_else(|| {
            self.add_pressure(size_of_val(number.as_sign_words().1));
            Gc::with_header(self, Header::new(ShapeId::BIG_INTEGER, Kind::BigInteger, flags::FROZEN, 0), number).value()
        })
    }

    #[inline(always)]
    pub fn float(&self, number: f64) -> Value {
        Value::try_flonum(number).unwrap_or_else(|| self.heap_float(number))
    }

    #[cold]
    fn heap_float(&self, number: f64) -> Value {
        let header = Header::new(ShapeId::FLOAT, Kind::Float, flags::FROZEN, 0);
        // SAFETY: the cell has just been allocated.
        unsafe { Value::from_bits(self.allocate(0, |_, _| FloatCell { header, number }).as_ptr() as u64) }
    }

    /// The Rational of two Integers that are in lowest terms, with the denominator positive.
    pub fn reduced_rational(&self, numerator: Value, denominator: Value) -> Value {
        self.freeze(RObject::with_fields(self, self.classes().rational, &[numerator, denominator])).value()
    }

    pub fn complex(&self, real: Value, imaginary: Value) -> Value {
        self.freeze(RObject::with_fields(self, self.classes().complex, &[real, imaginary])).value()
    }

    /// The numerator and the denominator, if `value` is a Rational.
    #[inline(always)]
    pub fn rational_parts(&self, value: Value) -> Option<(Value, Value)> {
        let rational = self.classes().rational;
        let object = value.as_object().filter(|_| self.class_of(value) == rational || self.is_a(value, rational))?;
        Some((object.field(0), object.field(1)))
    }

    /// The real and the imaginary part, if `value` is a Complex.
    pub fn complex_parts(&self, value: Value) -> Option<(Value, Value)> {
        let object = value.as_object().filter(|_| self.is_a(value, self.classes().complex))?;
        Some((object.field(0), object.field(1)))
    }
}

impl Value {
    /// The number, if this is a Float.
    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        // SAFETY: the kind says what the cell is.
        self.as_flonum()
            .or_else(|| self.is_kind(Kind::Float).then(|| unsafe { (*(self.bits() as *const FloatCell)).number }))
    }

    /// The number, if this is an Integer too large for an immediate.
    #[inline]
    pub fn as_big_integer(self) -> Option<RBigInteger> {
        // SAFETY: the kind says what the cell is.
        self.is_kind(Kind::BigInteger).then(|| unsafe { Gc::from_value(self) })
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self.is_fixnum() || self.is_kind(Kind::BigInteger)
    }

    /// The number, if this is an Integer of any size.
    pub fn to_big(self) -> Option<IBig> {
        self.as_fixnum().map(IBig::from).or_else(|| self.as_big_integer().map(|big| (*big).clone()))
    }
}
