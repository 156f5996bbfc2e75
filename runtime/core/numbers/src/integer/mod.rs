//! Integer: division, powers, rounding and conversions. The four operations are in [`crate::arithmetic`].

mod bits;
mod decimal;
mod text;

use dashu_int::ops::{SquareRoot, UnsignedAbs};
use jrun_vm::prelude::*;

use crate::arithmetic::subtract;
use crate::coercion::coerce_and_call;
use crate::number::float_parts::decompose;
use crate::number::long_power;
use crate::{Fraction, Int, Number, Rounding, float, numeric};

/// An argument that must be an Integer already.
struct Strict(Int);

impl FromValue for Strict {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        Int::of(value).map(Self)
    }

    fn coerce(vm: &mut Vm, _: Value) -> Result<Self> {
        Err(vm.type_error("not an integer"))
    }
}

#[method(Integer, "-@")]
fn negate(heap: &Heap, this: Int) -> Int {
    this.negate(heap)
}

#[method(Integer, "abs", "magnitude", effect = pure)]
fn abs(heap: &Heap, this: Int) -> Int {
    this.abs(heap)
}

#[method(Integer, "succ", "next", effect = pure)]
fn successor(heap: &Heap, this: Int) -> Int {
    this.add(heap, Int::ONE)
}

#[method(Integer, "pred", effect = pure)]
fn predecessor(heap: &Heap, this: Int) -> Int {
    this.subtract(heap, Int::ONE)
}

#[method(Integer, "zero?", effect = pure)]
fn is_zero(this: Int) -> bool {
    this.is_zero()
}

#[method(Integer, "odd?", effect = pure)]
fn is_odd(this: Int) -> bool {
    this.is_odd()
}

#[method(Integer, "even?", effect = pure)]
fn is_even(this: Int) -> bool {
    !this.is_odd()
}

#[method(Integer, "integer?", effect = pure)]
fn is_integer() -> bool {
    true
}

#[method(Integer, "to_i", "to_int", "ord", "numerator", effect = pure)]
fn itself(this: Value) -> Value {
    this
}

#[method(Integer, "denominator", effect = pure)]
fn denominator() -> i32 {
    1
}

#[method(Integer, "to_f", shortcut = |heap, this, _| {
    Some(heap.float(Some(Int::of(this)?.to_f64()).filter(|number| number.is_finite())?))
})]
pub(crate) fn to_f(vm: &mut Vm, this: Int) -> Result<f64> {
    let number = this.to_f64();
    if number.is_infinite() {
        vm.warn_verbose("Integer out of Float range")?;
    }
    Ok(number)
}

#[method(Integer, "hash", effect = pure)]
fn hash(heap: &Heap, this: Int) -> Option<u64> {
    heap.plain_hash(this.value())
}

#[method(Integer, "to_r")]
fn to_r(this: Int) -> Fraction {
    this.into()
}

#[method(Integer, "rationalize")]
fn rationalize(this: Int, _tolerance: Option<Value>) -> Fraction {
    this.into()
}

#[method(Integer, "coerce")]
fn coerce(vm: &mut Vm, this: Int, other: Value) -> Result {
    if other.is_integer() { (other, this).into_value(vm) } else { numeric::coerce(vm, this.value(), other) }
}

#[inline(always)]
fn by_divisor<T: IntoValue>(heap: &Heap, this: Value, other: Value, divide: fn(Int, &Heap, Int) -> T) -> Option<Value> {
    let dividend = Int::of(this)?;
    let divisor = Int::of(other).filter(|&divisor| !divisor.is_zero() && !dividend.is_long_division(divisor))?;
    divide(dividend, heap, divisor).into_value(heap).ok()
}

#[method(Integer, "%", "modulo", shortcut = |heap, this, [other, ..]| by_divisor(heap, this, other, Int::modulo))]
fn modulo(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(Number::Integer(divisor)) if this.is_long_division(divisor) => {
            Ok(this.divmod_interruptibly(vm, divisor)?.1.value())
        }
        Some(Number::Integer(divisor)) => Ok(this.modulo(vm, divisor.divisor(vm)?).value()),
        Some(Number::Float(divisor)) => Ok(vm.float(float::checked_divmod(vm, this.to_f64(), divisor)?.1)),
        _ => coerce_and_call(vm, this.value(), sym!("%"), other),
    }
}

#[method(Integer, "div", shortcut = |heap, this, [other, ..]| by_divisor(heap, this, other, Int::divide))]
fn div(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(Number::Integer(divisor)) if this.is_long_division(divisor) => {
            Ok(this.divmod_interruptibly(vm, divisor)?.0.value())
        }
        Some(Number::Integer(divisor)) => Ok(this.divide(vm, divisor.divisor(vm)?).value()),
        Some(Number::Float(0.0)) => Err(vm.zero_division_error()),
        Some(Number::Float(divisor)) => Int::from_f64(vm, (this.to_f64() / divisor).floor()).into_value(vm),
        _ => coerce_and_call(vm, this.value(), sym!("div"), other),
    }
}

#[method(Integer, "divmod", shortcut = |heap, this, [other, ..]| by_divisor(heap, this, other, Int::divmod))]
fn divmod(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(Number::Integer(divisor)) if this.is_long_division(divisor) => {
            this.divmod_interruptibly(vm, divisor).into_value(vm)
        }
        Some(Number::Integer(divisor)) => this.divmod(vm, divisor.divisor(vm)?).into_value(vm),
        Some(Number::Float(_)) => float::divmod(vm, this.to_f64(), other),
        _ => coerce_and_call(vm, this.value(), sym!("divmod"), other),
    }
}

#[method(Integer, "fdiv")]
fn fdiv(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(Number::Integer(divisor))
            if this.magnitude_bits().max(divisor.magnitude_bits()) > f64::MANTISSA_DIGITS as usize
                && !this.is_zero()
                && !divisor.is_zero() =>
        {
            let reduced = Fraction::new(vm, this, divisor)?;
            Ok(vm.float(reduced.numerator.ratio(reduced.denominator)))
        }
        Some(Number::Integer(divisor)) => Ok(vm.float(this.ratio(divisor))),
        Some(Number::Float(divisor)) if this.to_f64().is_infinite() && divisor.is_normal() => {
            let (mantissa, exponent) = decompose(vm, divisor)?;
            Ok(vm.float(this.divide_scaled(&mantissa.into(), exponent.into())))
        }
        Some(Number::Float(divisor)) => Ok(vm.float(jrun_vm::object::divide_floats(this.to_f64(), divisor))),
        _ => {
            let quotient = coerce_and_call(vm, this.value(), sym!("fdiv"), other)?;
            vm.coerce::<f64>(quotient).into_value(vm)
        }
    }
}

fn divide_upward(dividend: Int, heap: &Heap, divisor: Int) -> Int {
    dividend.divide(heap, divisor.negate(heap)).negate(heap)
}

#[method(Integer, "ceildiv", shortcut = |heap, this, [other, ..]| by_divisor(heap, this, other, divide_upward))]
fn ceildiv(vm: &mut Vm, this: Int, other: Value) -> Result {
    let negated = subtract(vm, 0.into(), other)?;
    let quotient = div(vm, this, negated)?;
    vm.call(quotient, sym!("-@"), &[])
}

#[method(Integer, "remainder", shortcut = |heap, this, [other, ..]| by_divisor(heap, this, other, Int::remainder))]
fn remainder(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Int::of(other) {
        Some(divisor) => Ok(this.remainder(vm, divisor.divisor(vm)?).value()),
        None if this.as_small().is_none() => coerce_and_call(vm, this.value(), sym!("remainder"), other),
        None => numeric::remainder(vm, this.value(), other),
    }
}

fn whole_power(heap: &Heap, this: Value, [exponent, modulus, _]: [Value; 3]) -> Option<Value> {
    let (base, exponent) = (Int::of(this)?, Int::of(exponent).filter(|exponent| !exponent.is_negative())?);
    if modulus.is_undefined() {
        base.long_exponent(exponent).is_none().then_some(())?;
        return base.power(heap, exponent).ok().map(Int::value);
    }
    let modulus = modulus.as_fixnum().filter(|&modulus| modulus > 1)?;
    let residue =
        small_modular_power(base.as_small()?.rem_euclid(modulus) as u64, exponent.as_small()?, modulus as u64);
    Some(Value::fixnum(residue as i64))
}

/// `base` is less than `modulus`, which is more than one.
#[inline]
fn small_modular_power(base: u64, exponent: i64, modulus: u64) -> u64 {
    fn by_squaring(mut square: u64, mut bits: i64, times: impl Fn(u64, u64) -> u64) -> u64 {
        let mut power = 1;
        while bits > 1 {
            power = if bits & 1 == 1 { times(power, square) } else { power };
            (square, bits) = (times(square, square), bits >> 1);
        }
        if bits == 1 { times(power, square) } else { power }
    }

    if modulus >= 1 << 31 {
        return by_squaring(base, exponent, |a, b| (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64);
    }
    // Barrett's reduction leaves less than twice the modulus, and the product of two such remainders still fits a word.
    let reciprocal = u128::from(u64::MAX / modulus);
    let power = by_squaring(base, exponent, |a, b| a * b - ((u128::from(a * b) * reciprocal) >> 64) as u64 * modulus);
    power.min(power.wrapping_sub(modulus))
}

#[method(Integer, "**", shortcut = whole_power)]
pub fn power(vm: &mut Vm, this: Int, other: Value) -> Result {
    match Number::of(vm, other) {
        Some(Number::Integer(exponent)) if exponent.is_negative() && this.magnitude_bits() != 1 => {
            Fraction::from(this).power(vm, exponent).into_value(vm)
        }
        Some(Number::Integer(exponent)) => match this.long_exponent(exponent) {
            Some(exponent) => {
                vm.check_allocation(this.magnitude_bits() * exponent as usize / 16)?;
                long_power::power(&this.big(), exponent, || vm.poll()).map(|power| Int::from_big(vm, power).value())
            }
            None => this.power(vm, exponent.abs(vm)).into_value(vm),
        },
        Some(Number::Float(_)) => float::power(vm, this.to_f64(), other),
        _ => coerce_and_call(vm, this.value(), sym!("**"), other),
    }
}

#[method(Integer, "pow", shortcut = whole_power)]
fn pow(vm: &mut Vm, this: Int, exponent: Value, modulus: Option<Value>) -> Result {
    let Some(modulus) = modulus else { return power(vm, this, exponent) };
    let Some(exponent) = Int::of(exponent) else {
        return Err(vm.type_error("Integer#pow() 2nd argument not allowed unless a 1st argument is integer"));
    };
    if exponent.is_negative() {
        return Err(vm.range_error("Integer#pow() 1st argument cannot be negative when 2nd argument specified"));
    }
    let Some(modulus) = Int::of(modulus) else {
        return Err(vm.type_error("Integer#pow() 2nd argument not allowed unless all arguments are integers"));
    };
    if modulus.divisor(vm)?.magnitude_bits() == 1 {
        return Ok(0.into());
    }
    if let (Some(exponent), Some(size)) = (exponent.as_small(), modulus.abs(vm).as_small()) {
        let base = this.modulo(vm, modulus.abs(vm)).as_small().unwrap_or(0);
        let residue = small_modular_power(base as u64, exponent, size as u64);
        return Ok(Int::new(vm, residue as i64).modulo(vm, modulus).value());
    }
    let [exponent, size] = [exponent, modulus].map(|number| (&*number.big()).unsigned_abs());
    let residue = long_power::modular_power(vm, this.big().into_owned(), exponent, size)?;
    Ok(Int::from_big(vm, residue).modulo(vm, modulus).value())
}

#[method(Integer, "gcd", effect = pure)]
fn gcd(heap: &Heap, this: Int, other: Strict) -> Int {
    this.gcd(heap, other.0)
}

#[method(Integer, "lcm", effect = pure)]
fn lcm(heap: &Heap, this: Int, other: Strict) -> Int {
    this.lcm(heap, other.0)
}

#[method(Integer, "gcdlcm")]
fn gcdlcm(heap: &Heap, this: Int, other: Strict) -> (Int, Int) {
    (this.gcd(heap, other.0), this.lcm(heap, other.0))
}

#[method(Integer, "floor")]
fn floor(heap: &Heap, this: Int, digits: Option<i32>) -> Result<Int> {
    Rounding::Floor.integer(heap, this, digits.unwrap_or(0))
}

#[method(Integer, "ceil")]
fn ceil(heap: &Heap, this: Int, digits: Option<i32>) -> Result<Int> {
    Rounding::Ceiling.integer(heap, this, digits.unwrap_or(0))
}

#[method(Integer, "truncate")]
fn truncate(heap: &Heap, this: Int, digits: Option<i32>) -> Result<Int> {
    Rounding::Truncate.integer(heap, this, digits.unwrap_or(0))
}

fn round_half_up(heap: &Heap, this: Value, [digits, ..]: [Value; 3]) -> Option<Int> {
    let digits = if digits.is_undefined() { 0 } else { digits.as_fixnum()?.try_into().ok()? };
    Rounding::HalfUp.integer(heap, Int::of(this)?, digits).ok()
}

#[method(Integer, "round", shortcut = round_half_up)]
fn round(vm: &mut Vm, this: Int, digits: Option<i32>, keywords: Keywords) -> Result<Int> {
    Rounding::from_keywords(vm, keywords)?.integer(vm, this, digits.unwrap_or(0))
}

#[method(Integer, "sqrt", singleton)]
fn square_root(heap: &Heap, number: Int) -> Result<Int> {
    match number.as_small() {
        _ if number.is_negative() => Err(crate::math::domain_error(heap, "\"isqrt\"")),
        Some(number) => Ok(Int::new(heap, number.isqrt())),
        None => Ok(Int::from_big(heap, number.big().sqrt())),
    }
}

#[method(Integer, "try_convert", singleton)]
fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<Int>> {
    vm.try_convert(value, "Integer", sym!("to_int"))
}

#[method(Primitive, "times_size", singleton)]
fn times_size(count: Int) -> Int {
    count.max(Int::ZERO)
}

#[method(Primitive, "upto_size", singleton)]
fn upto_size(vm: &mut Vm, from: Value, limit: Value) -> Result {
    numeric::count_steps(vm, from, limit, 1.into(), false)
}

#[method(Primitive, "downto_size", singleton)]
fn downto_size(vm: &mut Vm, from: Value, limit: Value) -> Result {
    numeric::count_steps(vm, from, limit, (-1).into(), false)
}
