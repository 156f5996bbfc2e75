//! The operators of BigDecimal, and rounding.

use std::borrow::Cow;
use std::cmp::Ordering;

use jrun_numbers::coercion::{coerce_and_call, coerce_and_compare};
use jrun_numbers::comparable::comparison_error;
use jrun_numbers::{Int, Number};
use jrun_vm::prelude::*;

use super::convert::{from_fraction, to_i};
use super::{Decimal, FLOAT_DIGITS, Kind, Mode, RAISES_ON_ZERO_DIVISOR, RDecimal, Settings};

/// The precision of a result that `BigDecimal.limit` does not apply to.
const UNLIMITED: i64 = i64::MAX;
const LEAST_QUOTIENT_DIGITS: i64 = 2 * FLOAT_DIGITS as i64;

/// A built-in number as the other operand of `this`.
pub fn operand<'a>(heap: &Heap, this: &Decimal, value: Value) -> Result<Option<Cow<'a, Decimal>>> {
    convert_operand(heap, this, value, 0)
}

/// Like `operand`, but a Rational gets `precision` digits unless that is zero.
#[inline]
fn convert_operand<'a>(heap: &Heap, this: &Decimal, value: Value, precision: i64) -> Result<Option<Cow<'a, Decimal>>> {
    Ok(match Number::of(heap, value) {
        None => value.as_gc::<Decimal>().map(|decimal| Cow::Borrowed(decimal.data())),
        Some(Number::Integer(integer)) => Some(Cow::Owned(Decimal::from_integer(integer))),
        Some(Number::Float(float)) => Some(Cow::Owned(Decimal::from_f64(float, 0))),
        Some(Number::Rational(fraction)) => {
            let precision = if matches!(precision, 0 | UNLIMITED) { this.count_stored_digits() } else { precision };
            Some(Cow::Owned(from_fraction(heap, fraction, precision)?))
        }
    })
}

/// A number of significant digits, where zero means no limit of its own.
pub struct Precision(pub i64);

impl FromValue for Precision {
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_fixnum().filter(|&digits| digits >= 0).map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let digits: i32 = vm.coerce(value)?;
        Self::exactly(vm, digits.into()).ok_or_else(|| vm.argument_error("negative precision"))
    }
}

/// Runs an operation whose result is rounded to `precision` digits, or to the limit if that is zero.
#[inline]
fn operate(
    vm: &mut Vm,
    (this, name, other): (RDecimal, Symbol, Value),
    precision: i64,
    operation: impl FnOnce(&Heap, &Decimal, i64, Mode) -> Result<Decimal>,
) -> Result {
    let Some(operand) = convert_operand(vm, &this, other, precision)? else {
        return coerce_and_call(vm, this.value(), name, other);
    };
    let Settings { mode, limit, .. } = Settings::current(vm);
    let precision = if precision == 0 { limit } else { precision };
    operation(vm, &operand, precision, mode)?.keep_digits(precision, mode).into_value(vm)
}

#[method(BigDecimal, "add")]
fn add(vm: &mut Vm, this: RDecimal, other: Value, precision: Precision) -> Result {
    operate(vm, (this, sym!("+"), other), precision.0, |heap, other, precision, _| {
        this.add_for_precision(heap, other, precision)
    })
}

#[method(BigDecimal, "sub")]
fn subtract(vm: &mut Vm, this: RDecimal, other: Value, precision: Precision) -> Result {
    operate(vm, (this, sym!("-"), other), precision.0, |heap, other, precision, _| {
        this.add_for_precision(heap, &other.with_sign(!other.is_negative), precision)
    })
}

#[method(BigDecimal, "mult")]
fn multiply(vm: &mut Vm, this: RDecimal, other: Value, precision: Precision) -> Result {
    operate(vm, (this, sym!("*"), other), precision.0, |_, other, _, _| Ok(this.multiply(other)))
}

#[method(BigDecimal, "quo")]
fn divide(vm: &mut Vm, this: RDecimal, other: Value, precision: Option<Precision>) -> Result {
    let requested_precision = precision.map_or(0, |precision| precision.0);
    operate(vm, (this, sym!("/"), other), requested_precision, |heap, other, limit, mode| {
        if other.is_zero() && !this.digits.is_zero() && Settings::current(heap).exceptions & RAISES_ON_ZERO_DIVISOR != 0
        {
            return Err(heap.error(heap.classes().float_domain_error, "Divide by zero"));
        }
        let natural = || (this.precision().max(other.precision()) + FLOAT_DIGITS as i64).max(LEAST_QUOTIENT_DIGITS);
        let precision = match (requested_precision, limit) {
            (0, 0) => natural(),
            (0, _) => natural().min(limit),
            _ => requested_precision,
        };
        this.divide(heap, other, precision, mode)
    })
}

macro_rules! operators {
    ($($name:literal $function:ident $general:ident $precision:expr;)*) => {$(
        #[method(BigDecimal, $name)]
        fn $function(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
            $general(vm, this, other, $precision)
        }
    )*};
}

operators! {
    "+" plus add Precision(0);
    "-" minus subtract Precision(0);
    "*" times multiply Precision(0);
    "/" over divide None;
}

/// The quotient rounded down, and the remainder with the sign of the divisor.
fn floored(heap: &Heap, this: &Decimal, other: &Decimal) -> Result<(Decimal, Decimal)> {
    let (quotient, rest) = match (this.kind, other.kind) {
        (Kind::NotANumber, _) | (_, Kind::NotANumber) | (Kind::Infinite, Kind::Infinite) => {
            return Ok((Decimal::NAN, Decimal::NAN));
        }
        _ if other.is_zero() => return Err(heap.zero_division_error()),
        (Kind::Infinite, _) => return Ok((this.with_sign(this.is_negative != other.is_negative), Decimal::NAN)),
        (_, Kind::Infinite) => (Decimal::special(Kind::Finite, false), this.clone()),
        _ => this.divide_whole(heap, other)?,
    };
    if rest.is_zero() || rest.is_negative == other.is_negative {
        return Ok((quotient, rest));
    }
    Ok((quotient.add(heap, &Decimal::from_integer(Int::small(-1)))?, rest.add(heap, other)?))
}

#[method(BigDecimal, "%", "modulo")]
fn modulo(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
    operate(vm, (this, sym!("%"), other), UNLIMITED, |heap, other, _, _| Ok(floored(heap, &this, other)?.1))
}

#[method(BigDecimal, "remainder")]
fn remainder(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
    operate(vm, (this, sym!("remainder"), other), UNLIMITED, |heap, other, _, _| match (this.kind, other.kind) {
        (Kind::Finite, Kind::Finite) if !other.is_zero() => Ok(this.divide_whole(heap, other)?.1),
        (Kind::Finite, Kind::Infinite) => Ok((*this).clone()),
        _ => Ok(floored(heap, &this, other)?.1),
    })
}

#[method(BigDecimal, "divmod")]
fn divmod(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
    let Some(divisor) = operand(vm, &this, other)? else {
        return coerce_and_call(vm, this.value(), sym!("divmod"), other);
    };
    let (quotient, rest) = floored(vm, &this, &divisor)?;
    (to_i(vm, &quotient)?, rest).into_value(vm)
}

#[method(BigDecimal, "div")]
fn div(vm: &mut Vm, this: RDecimal, other: Value, precision: OrNil<Precision>) -> Result {
    match operand(vm, &this, other)? {
        _ if precision.0.is_some() => divide(vm, this, other, precision.0),
        Some(divisor) => to_i(vm, &floored(vm, &this, &divisor)?.0).into_value(vm),
        None => coerce_and_call(vm, this.value(), sym!("div"), other),
    }
}

#[method(BigDecimal, "-@")]
fn negate(this: RDecimal) -> Decimal {
    this.with_sign(!this.is_negative)
}

#[method(BigDecimal, "abs")]
fn abs(this: RDecimal) -> Decimal {
    this.with_sign(false)
}

#[method(BigDecimal, "_decimal_shift")]
fn shift(this: RDecimal, places: i64) -> Decimal {
    if this.is_finite() {
        Decimal::new(this.is_negative, this.digits.clone(), this.exponent.saturating_add(places))
    } else {
        (*this).clone()
    }
}

#[method(BigDecimal, "<=>")]
fn compare(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
    match operand(vm, &this, other)? {
        Some(other) => this.compare(vm, &other).into_value(vm),
        None => coerce_and_compare(vm, this.value(), sym!("<=>"), other),
    }
}

#[method(BigDecimal, "==", "===", "eql?")]
fn is_equal(vm: &mut Vm, this: RDecimal, other: Value) -> Result<bool> {
    match operand(vm, &this, other)? {
        Some(other) => Ok(this.compare(vm, &other) == Some(Ordering::Equal)),
        None => Ok(coerce_and_compare(vm, this.value(), sym!("=="), other)?.is_truthy()),
    }
}

macro_rules! relations {
    ($($name:literal $test:ident)*) => {$(
        #[method(BigDecimal, $name)]
        fn $test(vm: &mut Vm, this: RDecimal, other: Value) -> Result {
            match operand(vm, &this, other)? {
                Some(other) => Ok(this.compare(vm, &other).is_some_and(Ordering::$test).into()),
                None => coerce_and_compare(vm, this.value(), sym!($name), other)?
                    .non_nil()
                    .ok_or_else(|| comparison_error(vm, this.value(), other)),
            }
        }
    )*};
}

relations!("<" is_lt "<=" is_le ">" is_gt ">=" is_ge);

/// An Integer, unless there are `decimals`.
fn round_to(heap: &Heap, this: RDecimal, decimals: Option<i32>, mode: Mode) -> Result {
    let rounded = this.round(decimals.unwrap_or(0).into(), mode);
    if decimals.is_some() { rounded.into_value(heap) } else { to_i(heap, &rounded).into_value(heap) }
}

#[method(BigDecimal, "round")]
fn round(vm: &mut Vm, this: RDecimal, decimals: Option<Value>, mode: Option<Mode>) -> Result {
    let (decimals, mode) = match decimals {
        Some(options) if options.as_hash().is_some() => (0, Some(vm.coerce(options)?)),
        _ => (decimals.map_or(Ok(0), |decimals| vm.coerce::<i32>(decimals))?, mode),
    };
    let rounded = this.round(decimals.into(), mode.unwrap_or(Settings::current(vm).mode));
    if decimals > 0 || mode.is_some() { rounded.into_value(vm) } else { to_i(vm, &rounded).into_value(vm) }
}

#[method(BigDecimal, "floor")]
fn floor(heap: &Heap, this: RDecimal, decimals: Option<i32>) -> Result {
    round_to(heap, this, decimals, Mode::Floor)
}

#[method(BigDecimal, "ceil")]
fn ceil(heap: &Heap, this: RDecimal, decimals: Option<i32>) -> Result {
    round_to(heap, this, decimals, Mode::Ceiling)
}

#[method(BigDecimal, "truncate")]
fn truncate(heap: &Heap, this: RDecimal, decimals: Option<i32>) -> Result {
    round_to(heap, this, decimals, Mode::Down)
}

#[method(BigDecimal, "fix")]
fn whole_part(this: RDecimal) -> Decimal {
    this.round(0, Mode::Down)
}

#[method(BigDecimal, "frac")]
fn fractional_part(heap: &Heap, this: RDecimal) -> Result<Decimal> {
    match this.exponent {
        _ if this.digits.is_zero() => Ok((*this).clone()),
        0.. => Ok(Decimal::special(Kind::Finite, this.is_negative)),
        _ => this.add(heap, &whole_part(this).with_sign(!this.is_negative)),
    }
}

/// The square root to `precision` digits, of a finite number that is not negative.
#[method(Primitive, "decimal_sqrt", singleton)]
fn square_root(heap: &Heap, number: RDecimal, precision: i32) -> Result<Decimal> {
    use dashu_int::ops::SquareRootRem;
    let shift = 2 * (i64::from(precision) + 2) + number.exponent.rem_euclid(2);
    let scale = Int::power_of_ten(heap, shift as u64)?.big().into_owned().into_parts().1;
    let (root, rest) = (number.digits.to_binary() * scale).sqrt_rem();
    let root = Decimal::from_truncated(false, root.into(), (number.exponent - shift) / 2, !rest.is_zero());
    Ok(root.keep_digits(precision.into(), Settings::current(heap).mode))
}
