//! An Integer of any size, with arithmetic that leaves the immediates only when it must.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use dashu_int::ops::{BitTest, DivRem, Gcd};
use dashu_int::{IBig, Sign};
use jrun_vm::prelude::*;

use super::{long_division, long_power};

#[derive(Clone, Copy)]
pub struct Int(Value);

/// CRuby's limit on the bit length of the base times the exponent.
const MAX_BITS: u64 = 1 << 34;
/// The same limit for a power that is computed without safepoints.
const MAX_UNINTERRUPTIBLE_BITS: u64 = 1 << 32;

impl Int {
    pub const ZERO: Self = Self::small(0);
    pub const ONE: Self = Self::small(1);

    #[inline(always)]
    pub const fn small(number: i32) -> Self {
        Self(Value::fixnum(number as i64))
    }

    #[inline(always)]
    pub fn of(value: Value) -> Option<Self> {
        value.is_integer().then_some(Self(value))
    }

    #[inline(always)]
    pub fn new(heap: &Heap, number: i64) -> Self {
        Self(heap.integer(number))
    }

    #[inline]
    pub fn wide(heap: &Heap, number: i128) -> Self {
        i64::try_from(number).map_or_else(|_| Self::from_big(heap, number), |number| Self::new(heap, number))
    }

    pub fn from_big(heap: &Heap, number: impl Into<IBig>) -> Self {
        Self(heap.big_integer(number))
    }

    /// The whole part of a Float.
    #[inline]
    pub fn from_f64(heap: &Heap, number: f64) -> Result<Self> {
        if number.abs() < Value::FIXNUM_MAX as f64 {
            return Ok(Self(Value::fixnum(number as i64)));
        }
        let (mantissa, exponent) = super::float_parts::decompose(heap, number)?;
        Ok(Self::from_big(heap, IBig::from(mantissa) << exponent as usize))
    }

    #[inline(always)]
    pub fn value(self) -> Value {
        self.0
    }

    #[inline(always)]
    pub fn as_small(self) -> Option<i64> {
        self.0.as_fixnum()
    }

    #[inline(always)]
    fn both_small(self, other: Self) -> Option<(i64, i64)> {
        Some((self.as_small()?, other.as_small()?))
    }

    /// The digits stay alive while the result is on the stack.
    #[inline]
    pub fn big<'a>(self) -> Cow<'a, IBig> {
        match self.0.as_big_integer() {
            Some(big) => Cow::Borrowed(big.data()),
            None => Cow::Owned(self.as_small().unwrap_or_default().into()),
        }
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        self.as_small().map_or_else(|| self.big().to_f64().value(), |number| number as f64)
    }

    #[inline]
    pub fn sign(self) -> Ordering {
        match self.as_small() {
            Some(number) => number.cmp(&0),
            None if self.big().sign() == Sign::Negative => Ordering::Less,
            None => Ordering::Greater,
        }
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.0 == Self::ZERO.0
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.sign().is_lt()
    }

    #[inline]
    pub(crate) fn is_odd(self) -> bool {
        self.as_small().map_or_else(|| self.big().bit(0), |number| number & 1 == 1)
    }

    /// The number of bits of the absolute value.
    pub(crate) fn magnitude_bits(self) -> usize {
        self.as_small().map_or_else(|| self.big().bit_len(), |number| number.unsigned_abs().bit_width() as usize)
    }

    /// The exact order, which converting either number could get wrong.
    #[inline]
    pub fn compare_float(self, other: f64) -> Option<Ordering> {
        match self.to_f64().partial_cmp(&other)? {
            Ordering::Equal if other.is_infinite() => 0.0.partial_cmp(&other),
            Ordering::Equal if self.magnitude_bits() > f64::MANTISSA_DIGITS as usize => {
                Some((*self.big()).cmp(&IBig::try_from(other).ok()?))
            }
            order => Some(order),
        }
    }

    /// Keeps the work on long numbers out of line, so that callers can inline the rest and fold their constants.
    #[inline(never)]
    fn on_big(self, heap: &Heap, other: Self, operation: impl FnOnce(&IBig, &IBig) -> IBig) -> Self {
        Self::from_big(heap, operation(&self.big(), &other.big()))
    }

    #[inline(always)]
    pub fn add(self, heap: &Heap, other: Self) -> Self {
        match self.both_small(other) {
            Some((a, b)) => Self::new(heap, a + b),
            None => self.on_big(heap, other, |a, b| a + b),
        }
    }

    #[inline(always)]
    pub fn subtract(self, heap: &Heap, other: Self) -> Self {
        match self.both_small(other) {
            Some((a, b)) => Self::new(heap, a - b),
            None => self.on_big(heap, other, |a, b| a - b),
        }
    }

    #[inline(always)]
    pub fn multiply(self, heap: &Heap, other: Self) -> Self {
        match self.both_small(other) {
            Some((a, b)) if let Some(product) = a.checked_mul(b) => Self::new(heap, product),
            _ => self.on_big(heap, other, |a, b| if std::ptr::eq(a, b) { a.sqr().into() } else { a * b }),
        }
    }

    #[inline]
    pub fn negate(self, heap: &Heap) -> Self {
        Self::ZERO.subtract(heap, self)
    }

    #[inline]
    pub fn abs(self, heap: &Heap) -> Self {
        if self.is_negative() { self.negate(heap) } else { self }
    }

    /// Itself, unless it is zero. Every divisor must have passed this, or be known not to be zero.
    #[inline]
    pub fn divisor(self, heap: &Heap) -> Result<Self> {
        if self.is_zero() { Err(heap.zero_division_error()) } else { Ok(self) }
    }

    /// The quotient rounded down, and the remainder with the sign of the divisor.
    #[inline(always)]
    pub fn divmod(self, heap: &Heap, divisor: Self) -> (Self, Self) {
        if let Some((a, b)) = self.both_small(divisor) {
            let (quotient, rest) = (a / b, a % b);
            let adjust = i64::from(rest != 0 && (rest < 0) != (b < 0));
            return (Self::new(heap, quotient - adjust), Self::new(heap, rest + adjust * b));
        }
        self.big_divmod(heap, divisor)
    }

    #[inline(never)]
    fn big_divmod(self, heap: &Heap, divisor: Self) -> (Self, Self) {
        self.floor_quotient(heap, divisor, (&*self.big()).div_rem(&*divisor.big()))
    }

    /// Returns whether dividing by `divisor` takes long enough to need [`Self::divmod_interruptibly`].
    #[inline(always)]
    pub(crate) fn is_long_division(self, divisor: Self) -> bool {
        divisor.as_small().is_none() && long_division::is_long(self.magnitude_bits(), divisor.magnitude_bits())
    }

    /// [`Self::divmod`] with safepoints, for a `divisor` that is not zero.
    pub(crate) fn divmod_interruptibly(self, vm: &mut Vm, divisor: Self) -> Result<(Self, Self)> {
        let truncated = long_division::divide(&self.big(), &divisor.big(), &mut || vm.poll())?;
        Ok(self.floor_quotient(vm, divisor, truncated))
    }

    /// Converts the result of a division that rounded towards zero.
    fn floor_quotient(self, heap: &Heap, divisor: Self, (mut quotient, mut rest): (IBig, IBig)) -> (Self, Self) {
        if !rest.is_zero() && self.is_negative() != divisor.is_negative() {
            quotient -= IBig::ONE;
            rest += &*divisor.big();
        }
        (Self::from_big(heap, quotient), Self::from_big(heap, rest))
    }

    #[inline(always)]
    pub fn divide(self, heap: &Heap, divisor: Self) -> Self {
        match self.both_small(divisor) {
            _ if divisor.0 == Self::ONE.0 => self,
            Some(_) => self.divmod(heap, divisor).0,
            None if self.is_negative() != divisor.is_negative() => self.big_divmod(heap, divisor).0,
            None => self.on_big(heap, divisor, |a, b| a / b),
        }
    }

    #[inline(always)]
    pub fn modulo(self, heap: &Heap, divisor: Self) -> Self {
        let rest = self.remainder(heap, divisor);
        if !rest.is_zero() && rest.is_negative() != divisor.is_negative() { rest.add(heap, divisor) } else { rest }
    }

    /// The remainder with the sign of the dividend.
    #[inline(always)]
    pub fn remainder(self, heap: &Heap, divisor: Self) -> Self {
        match self.both_small(divisor) {
            Some((a, b)) => Self::new(heap, a % b),
            None => self.on_big(heap, divisor, |a, b| a % b),
        }
    }

    #[inline]
    pub fn gcd(self, heap: &Heap, other: Self) -> Self {
        match self.both_small(other) {
            Some((1, _) | (_, 1)) => Self::ONE,
            Some((a, b)) => Self::new(heap, small_gcd(a.unsigned_abs(), b.unsigned_abs()) as i64),
            None => Self::from_big(heap, (&*self.big()).gcd(&*other.big())),
        }
    }

    pub(crate) fn lcm(self, heap: &Heap, other: Self) -> Self {
        if self.is_zero() || other.is_zero() {
            return Self::ZERO;
        }
        self.divide(heap, self.gcd(heap, other)).multiply(heap, other).abs(heap)
    }

    /// The exponent, if the power is possible but takes long.
    #[inline]
    pub(crate) fn long_exponent(self, exponent: Self) -> Option<u64> {
        let (bits, exponent) = (self.magnitude_bits() as u64, u64::try_from(exponent.as_small()?).ok()?);
        (bits > 1 && (long_power::BRIEF_BITS..=MAX_BITS).contains(&bits.saturating_mul(exponent))).then_some(exponent)
    }

    /// The exponent is not negative.
    pub fn power(self, heap: &Heap, exponent: Self) -> Result<Self> {
        match (self.as_small(), exponent.as_small()) {
            (_, Some(0)) => return Ok(Self::ONE),
            (Some(0 | 1), _) => return Ok(self),
            (Some(-1), _) => return Ok(if exponent.is_odd() { self } else { Self::ONE }),
            (Some(base), Some(exponent @ 1..64)) => {
                if let Some(power) = base.checked_pow(exponent as u32) {
                    return Ok(Self::new(heap, power));
                }
            }
            _ => {}
        }
        let fits = |&exponent: &i64| {
            (self.magnitude_bits() as u64).saturating_mul(exponent as u64) <= MAX_UNINTERRUPTIBLE_BITS
        };
        let exponent = exponent.as_small().filter(fits).ok_or_else(|| heap.argument_error("exponent is too large"))?;
        heap.check_allocation(self.magnitude_bits() * exponent as usize / 16)?;
        long_power::power(&self.big(), exponent as u64, || Ok(())).map(|power| Self::from_big(heap, power))
    }

    pub fn power_of_ten(heap: &Heap, exponent: u64) -> Result<Self> {
        Self::small(10).power(heap, Self::wide(heap, exponent.into()))
    }

    /// Shifts to the left, or to the right if `count` is negative.
    #[inline]
    pub fn shift(self, heap: &Heap, count: i64) -> Result<Self> {
        Ok(match (self.as_small(), count) {
            (Some(number), 0..64) => Self::wide(heap, i128::from(number) << count),
            (Some(number), ..0) => Self::new(heap, number >> count.unsigned_abs().min(63)),
            (Some(0), _) => self,
            (_, ..0) => Self::from_big(heap, &*self.big() >> count.unsigned_abs() as usize),
            _ if count >= Value::FIXNUM_MAX => return Err(heap.range_error("shift width too big")),
            _ => {
                heap.check_allocation(count as usize / 8)?;
                Self::from_big(heap, &*self.big() << count as usize)
            }
        })
    }

    /// `self / divisor` as a Float, also where the two are too large to be Floats themselves.
    ///
    /// The last bit is that of CRuby's `Integer#fdiv`, which is not always rounded correctly. That reduces the fraction first.
    pub fn ratio(self, divisor: Self) -> f64 {
        /// CRuby scales the divisor to this many bits.
        const DIVISOR_BITS: i64 = 64;
        let divides_floats = match divisor.as_small() {
            Some(divisor) if self.as_small().is_some() => divisor.unsigned_abs() < 1 << f64::MANTISSA_DIGITS,
            Some(_) => self.to_f64().is_finite(),
            None => false,
        };
        if divides_floats || self.is_zero() || divisor.is_zero() {
            return jrun_vm::object::divide_floats(self.to_f64(), divisor.to_f64());
        }
        let exponent = divisor.magnitude_bits() as i64 - DIVISOR_BITS;
        self.divide_scaled(&shift_right(&divisor.big(), exponent), exponent)
    }

    /// `self / (mantissa * 2^exponent)` by the algorithm of CRuby's `big_fdiv`, which truncates a scaled quotient.
    pub(crate) fn divide_scaled(self, mantissa: &IBig, exponent: i64) -> f64 {
        const DIVIDEND_BITS: i64 = 128;
        const DIGIT_BITS: i64 = 32;
        let excess_bits = self.magnitude_bits() as i64 - DIVIDEND_BITS;
        let shift = if excess_bits > 0 { (excess_bits - DIGIT_BITS).max(0) } else { excess_bits };
        let quotient = shift_right(&self.big(), shift) / mantissa;
        super::float_parts::scale_by_power_of_two(quotient.to_f64().value(), shift - exponent)
    }
}

/// Shifts to the left if `count` is negative.
fn shift_right(number: &IBig, count: i64) -> IBig {
    if count < 0 { number << count.unsigned_abs() as usize } else { number >> count as usize }
}

/// One division brings the larger number down to the size of the smaller, and Stein's algorithm does the rest.
#[inline]
fn small_gcd(a: u64, b: u64) -> u64 {
    let (mut a, larger) = (a.min(b), a.max(b));
    let mut b = match larger.checked_rem(a) {
        None => return larger,
        Some(0) => return a,
        Some(rest) => rest,
    };
    let twos = (a | b).trailing_zeros();
    a >>= a.trailing_zeros();
    while b != 0 {
        b >>= b.trailing_zeros();
        (a, b) = (a.min(b), a.abs_diff(b));
    }
    a << twos
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        #[inline(never)]
        fn big_order(left: Int, right: Int) -> Ordering {
            left.big().cmp(&right.big())
        }
        self.both_small(*other).map_or_else(|| big_order(*self, *other), |(a, b)| a.cmp(&b))
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Int {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Int {}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_small() {
            Some(number) => number.fmt(f),
            None => self.big().fmt(f),
        }
    }
}

impl From<Int> for Value {
    #[inline(always)]
    fn from(integer: Int) -> Self {
        integer.0
    }
}

impl Trace for Int {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(self.0);
    }
}

impl FromValue for Int {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        Self::of(value)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        vm.to_integer(value).map(Self)
    }
}

impl IntoValue for Int {
    #[inline(always)]
    fn into_value(self, _: &Heap) -> Result {
        Ok(self.0)
    }
}
