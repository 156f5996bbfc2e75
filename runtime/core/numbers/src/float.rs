//! Float: division, powers, rounding and conversions. The four operations are in [`crate::arithmetic`].

use std::f64::consts::PI;

use jrun_vm::prelude::*;

use crate::coercion::coerce_and_call;
use crate::number::float_parts::decompose;
use crate::number::float_text::to_text;
use crate::{Fraction, Int, Number, Rounding};

pub(crate) fn install(vm: &mut Vm) {
    let class = vm.classes().float;
    let floats = [
        ("INFINITY", f64::INFINITY),
        ("NAN", f64::NAN),
        ("EPSILON", f64::EPSILON),
        ("MAX", f64::MAX),
        ("MIN", f64::MIN_POSITIVE),
    ];
    floats.into_iter().for_each(|(name, number)| class.define_constant(vm, name, vm.float(number)));
    for (name, number) in [
        ("RADIX", f64::RADIX as i32),
        ("MANT_DIG", f64::MANTISSA_DIGITS as i32),
        ("DIG", f64::DIGITS as i32),
        ("MIN_EXP", f64::MIN_EXP),
        ("MAX_EXP", f64::MAX_EXP),
        ("MIN_10_EXP", f64::MIN_10_EXP),
        ("MAX_10_EXP", f64::MAX_10_EXP),
    ] {
        class.define_constant(vm, name, Value::from(number));
    }
}

/// The remainder with the sign of the divisor.
#[inline]
pub fn modulo(dividend: f64, divisor: f64) -> f64 {
    let rest = dividend % divisor;
    if rest * divisor < 0.0 { rest + divisor } else { rest }
}

pub(crate) fn checked_divmod(heap: &Heap, dividend: f64, divisor: f64) -> Result<(f64, f64)> {
    if divisor == 0.0 {
        return Err(heap.zero_division_error());
    }
    let rest = dividend % divisor;
    let quotient =
        if dividend.is_infinite() && divisor.is_finite() { dividend } else { ((dividend - rest) / divisor).round() };
    Ok(if rest * divisor < 0.0 { (quotient - 1.0, rest + divisor) } else { (quotient, rest) })
}

#[method(Float, "%", "modulo", shortcut = |heap, this, [other, ..]| {
    Some(heap.float(modulo(this.as_float()?, f64::exactly(heap, other).filter(|&divisor| divisor != 0.0)?)))
})]
fn modulo_method(vm: &mut Vm, this: f64, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(divisor) => Ok(vm.float(checked_divmod(vm, this, divisor.to_f64())?.1)),
        None => coerce_and_call(vm, vm.float(this), sym!("%"), other),
    }
}

#[method(Float, "divmod")]
pub(crate) fn divmod(vm: &mut Vm, this: f64, other: Value) -> Result {
    let Some(divisor) = Number::of(vm, other) else {
        return coerce_and_call(vm, vm.float(this), sym!("divmod"), other);
    };
    let (quotient, rest) = checked_divmod(vm, this, divisor.to_f64())?;
    (Int::from_f64(vm, quotient)?, rest).into_value(vm)
}

#[method(Float, "quo", "fdiv")]
fn quotient(vm: &mut Vm, this: Value, other: Value) -> Result {
    if vm.has_builtin_method(this, sym!("/")) {
        return crate::arithmetic::Operator::Divide.run(vm, this, other);
    }
    // `/` may be an alias of this method.
    if let Some(quotient) = vm.guard_recursion(sym!("quo"), this, other, |vm| vm.call(this, sym!("/"), &[other]))? {
        return Ok(quotient);
    }
    let message = format!("{}/{}", vm.inspect_text(this)?, vm.inspect_text(other)?);
    Err(vm.name_error(message, this, sym!("/")))
}

#[method(Float, "**", shortcut = |heap, this, [other, ..]| {
    let base = this.as_float().filter(|&base| base >= 0.0 || other.is_fixnum())?;
    Some(heap.float(if other == Value::fixnum(2) { base * base } else { base.powf(f64::exactly(heap, other)?) }))
})]
pub(crate) fn power(vm: &mut Vm, this: f64, other: Value) -> Result {
    if other == Value::fixnum(2) {
        return Ok(vm.float(this * this));
    }
    let Some(exponent) = Number::of(vm, other).map(Number::to_f64) else {
        return coerce_and_call(vm, vm.float(this), sym!("**"), other);
    };
    if this < 0.0 && exponent != exponent.round() {
        return Ok(from_half_turns(vm, (-this).powf(exponent), exponent));
    }
    Ok(vm.float(this.powf(exponent)))
}

/// The number with this magnitude at the angle `half_turns * PI`.
fn from_half_turns(heap: &Heap, magnitude: f64, half_turns: f64) -> Value {
    let (real, imaginary) = match half_turns.rem_euclid(2.0) {
        0.5 => (0.0, magnitude),
        1.5 => (0.0, -magnitude),
        _ => (magnitude * (half_turns * PI).cos(), magnitude * (half_turns * PI).sin()),
    };
    heap.complex(heap.float(real), heap.float(imaginary))
}

#[method(Float, "coerce")]
fn coerce(vm: &mut Vm, this: Value, other: Value) -> Result<(f64, Value)> {
    Ok((crate::kernel::to_float(vm, other)?, this))
}

#[method(Float, "eql?", effect = pure)]
fn is_eql(this: f64, other: Value) -> bool {
    other.as_float() == Some(this)
}

#[method(Float, "hash", effect = pure)]
fn hash(heap: &Heap, this: f64) -> Option<u64> {
    heap.plain_hash(heap.float(this))
}

macro_rules! unary {
    ($($($name:literal),+ $function:ident |$this:ident| -> $type:ty $body:block)*) => {$(
        #[method(Float, $($name),+, effect = pure)]
        fn $function($this: f64) -> $type $body
    )*};
}

unary! {
    "-@" negate |this| -> f64 { -this }
    "abs", "magnitude" abs |this| -> f64 { this.abs() }
    "next_float" next_float |this| -> f64 { this.next_up() }
    "prev_float" previous_float |this| -> f64 { this.next_down() }
    "zero?" is_zero |this| -> bool { this == 0.0 }
    "positive?" is_positive |this| -> bool { this > 0.0 }
    "negative?" is_negative |this| -> bool { this < 0.0 }
    "nan?" is_nan |this| -> bool { this.is_nan() }
    "finite?" is_finite |this| -> bool { this.is_finite() }
    "infinite?" infinity_sign |this| -> Option<i32> { this.is_infinite().then_some(this.signum() as i32) }
}

#[method(Float, "to_f", effect = pure)]
fn to_f(this: Value) -> Value {
    this
}

#[method(Float, "to_i", "to_int", effect = pure)]
fn to_i(heap: &Heap, this: f64) -> Result<Int> {
    Int::from_f64(heap, this)
}

#[method(Float, "to_s", "inspect")]
fn to_s(heap: &Heap, this: f64) -> RString {
    RString::ascii(heap, to_text(this))
}

#[method(Float, "arg", "angle", "phase")]
fn angle(heap: &Heap, this: Value) -> Value {
    match this.as_float() {
        Some(number) if number.is_nan() => this,
        Some(number) if number.is_sign_negative() => heap.float(PI),
        _ => 0.into(),
    }
}

#[method(Float, "floor", effect = pure)]
fn floor(heap: &Heap, this: f64, digits: Option<i32>) -> Result {
    Rounding::Floor.float(heap, this, digits.unwrap_or(0))
}

#[method(Float, "ceil", effect = pure)]
fn ceil(heap: &Heap, this: f64, digits: Option<i32>) -> Result {
    Rounding::Ceiling.float(heap, this, digits.unwrap_or(0))
}

#[method(Float, "truncate", effect = pure)]
fn truncate(heap: &Heap, this: f64, digits: Option<i32>) -> Result {
    Rounding::Truncate.float(heap, this, digits.unwrap_or(0))
}

#[method(Float, "round", shortcut = |heap, this, [digits, ..]| {
    Rounding::HalfUp.float(heap, this.as_float()?, digits.defined().map_or(Some(0), |digits| i32::exactly(heap, digits))?).ok()
})]
fn round(vm: &mut Vm, this: f64, digits: Option<i32>, keywords: Keywords) -> Result {
    Rounding::from_keywords(vm, keywords)?.float(vm, this, digits.unwrap_or(0))
}

#[method(Float, "to_r")]
fn to_r(heap: &Heap, this: f64) -> Result<Fraction> {
    Fraction::from_f64(heap, this)
}

#[method(Float, "numerator")]
fn numerator(heap: &Heap, this: f64) -> Result {
    if this.is_finite() { Ok(to_r(heap, this)?.numerator.value()) } else { Ok(heap.float(this)) }
}

#[method(Float, "denominator")]
fn denominator(heap: &Heap, this: f64) -> Result<Int> {
    if this.is_finite() { Ok(to_r(heap, this)?.denominator) } else { Ok(Int::ONE) }
}

#[method(Float, "rationalize")]
fn rationalize(vm: &mut Vm, this: f64, tolerance: Option<Value>) -> Result<Fraction> {
    let (exact, exponent) = (to_r(vm, this)?, decompose(vm, this)?.1);
    match tolerance {
        Some(tolerance) => {
            let tolerance = vm.call(tolerance, sym!("abs"), &[]).and_then(|size| vm.coerce::<f64>(size))?;
            let [low, high] = [-tolerance, tolerance].map(|shift| Fraction::from_f64(vm, this.abs() + shift));
            let size = Fraction::simplest_between(vm, low?, high?)?;
            Ok(if this < 0.0 { size.negate(vm) } else { size })
        }
        None if this == 0.0 || exponent >= 0 => Ok(exact),
        None => exact.simplest_within(vm, Fraction::new(vm, Int::ONE, Int::ONE.shift(vm, (1 - exponent).into())?)?),
    }
}
