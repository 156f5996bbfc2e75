//! Rational: powers, rounding and conversions. The four operations are in [`crate::arithmetic`].

use jrun_vm::prelude::*;

use crate::arithmetic::Operator;
use crate::coercion::coerce_and_call;
use crate::{Fraction, Int, Number, Rounding};

#[method(Rational, "numerator", effect = pure)]
fn numerator(this: Fraction) -> Int {
    this.numerator
}

#[method(Rational, "denominator", effect = pure)]
fn denominator(this: Fraction) -> Int {
    this.denominator
}

#[method(Rational, "-@")]
fn negate(heap: &Heap, this: Fraction) -> Fraction {
    this.negate(heap)
}

#[method(Rational, "abs", "magnitude")]
fn abs(heap: &Heap, this: Fraction) -> Fraction {
    this.abs(heap)
}

#[method(Rational, "positive?", effect = pure)]
fn is_positive(this: Fraction) -> bool {
    this.numerator.sign().is_gt()
}

#[method(Rational, "negative?", effect = pure)]
fn is_negative(this: Fraction) -> bool {
    this.numerator.is_negative()
}

#[method(Rational, "fdiv")]
fn fdiv(vm: &mut Vm, this: Value, other: Value) -> Result {
    let divisor = if vm.is_equal(other, 0.into())? { vm.float(0.0) } else { other };
    let quotient = Operator::Divide.run(vm, this, divisor)?;
    vm.call(quotient, sym!("to_f"), &[])
}

#[method(Rational, "**")]
fn power(vm: &mut Vm, this: Fraction, other: Value) -> Result {
    let Some(exponent) = Number::of(vm, other) else { return coerce_and_call(vm, this.value(vm), sym!("**"), other) };
    match exponent.exact() {
        Some(exponent) if exponent.is_whole() || this == Int::ONE.into() || this.numerator.is_zero() => {
            this.power(vm, exponent.numerator).into_value(vm)
        }
        _ => crate::float::power(vm, this.to_f64(), other),
    }
}

#[method(Rational, "coerce")]
fn coerce(heap: &Heap, this: Fraction, other: Value) -> Result {
    match (Number::of(heap, other).map(Number::exact), heap.complex_parts(other)) {
        (Some(Some(exact)), _) => (exact, this).into_value(heap),
        (Some(None), _) => (other, this.to_f64()).into_value(heap),
        (_, Some((real, imaginary))) => match Number::of(heap, real) {
            Some(Number::Float(real)) if imaginary == Value::fixnum(0) => {
                (Fraction::from_f64(heap, real)?, this).into_value(heap)
            }
            Some(real) if imaginary == Value::fixnum(0) => (real.exact(), this).into_value(heap),
            _ => (other, heap.complex(this.value(heap), 0.into())).into_value(heap),
        },
        _ => Err(heap.type_error(format!("{} can't be coerced into Rational", heap.class_name(other)))),
    }
}

fn round_to(heap: &Heap, this: Fraction, digits: Option<Value>, rounding: Rounding) -> Result {
    let Some(digits) = digits else { return Ok(this.round(heap, rounding).value()) };
    let digits = Int::of(digits).ok_or_else(|| heap.type_error("not an integer"))?;
    let rounded = rounding.fraction(heap, this, digits.as_small().unwrap_or(i64::MAX))?;
    Ok(if digits < Int::ONE { rounded.numerator.value() } else { rounded.value(heap) })
}

#[method(Rational, "floor")]
fn floor(heap: &Heap, this: Fraction, digits: Option<Value>) -> Result {
    round_to(heap, this, digits, Rounding::Floor)
}

#[method(Rational, "ceil")]
fn ceil(heap: &Heap, this: Fraction, digits: Option<Value>) -> Result {
    round_to(heap, this, digits, Rounding::Ceiling)
}

#[method(Rational, "truncate")]
fn truncate(heap: &Heap, this: Fraction, digits: Option<Value>) -> Result {
    round_to(heap, this, digits, Rounding::Truncate)
}

#[method(Rational, "round")]
fn round(vm: &mut Vm, this: Fraction, digits: Option<Value>, keywords: Keywords) -> Result {
    let rounding = Rounding::from_keywords(vm, keywords)?;
    round_to(vm, this, digits, rounding)
}

#[method(Rational, "to_i")]
fn to_i(heap: &Heap, this: Fraction) -> Int {
    this.round(heap, Rounding::Truncate)
}

#[method(Rational, "to_f", effect = pure)]
fn to_f(this: Fraction) -> f64 {
    this.to_f64()
}

#[method(Rational, "to_r", effect = pure)]
fn to_r(this: Value) -> Value {
    this
}

#[method(Rational, "rationalize")]
fn rationalize(vm: &mut Vm, this: Fraction, tolerance: Option<Value>) -> Result<Fraction> {
    let Some(tolerance) = tolerance else { return Ok(this) };
    let tolerance = vm.call(tolerance, sym!("abs"), &[])?;
    if let Some(tolerance) = tolerance.as_float() {
        return this.simplest_within_float(vm, tolerance);
    }
    let tolerance = vm.convert(tolerance, "Rational", sym!("to_r"))?;
    this.simplest_within(vm, tolerance)
}

#[method(Rational, "hash", effect = pure)]
fn hash(heap: &Heap, this: Fraction) -> u64 {
    let [numerator, denominator] =
        [this.numerator, this.denominator].map(|part| heap.plain_hash(part.value()).unwrap_or(0));
    heap.hash_word(numerator ^ denominator.rotate_left(32)) >> 2
}

#[method(Rational, "to_s")]
fn to_s(heap: &Heap, this: Fraction) -> RString {
    RString::ascii(heap, this.to_string())
}

#[method(Rational, "inspect")]
fn inspect(heap: &Heap, this: Fraction) -> RString {
    RString::ascii(heap, format!("({this})"))
}

#[method(Rational, "marshal_dump", private)]
fn marshal_dump(this: Fraction) -> (Int, Int) {
    (this.numerator, this.denominator)
}
