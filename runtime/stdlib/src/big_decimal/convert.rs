//! Making a BigDecimal, asking about its parts, and turning it into other things.

use std::cell::OnceCell;
use std::fmt::NumBuffer;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use jrun_numbers::kernel::convert_or_nil;
use jrun_numbers::{Fraction, Int, Number};
use jrun_vm::prelude::*;

use super::arithmetic::{Precision, operand};
use super::{Decimal, FLOAT_DIGITS, Kind, Mode, RAISES_ON_INFINITY, RAISES_ON_UNDERFLOW, RDecimal, Settings};

/// With at least the digits of two Floats.
pub fn from_fraction(heap: &Heap, fraction: Fraction, precision: i64) -> Result<Decimal> {
    divided(heap, fraction, precision.max(2 * FLOAT_DIGITS as i64))
}

fn divided(heap: &Heap, fraction: Fraction, precision: i64) -> Result<Decimal> {
    let [numerator, denominator] = [fraction.numerator, fraction.denominator].map(Decimal::from_integer);
    let natural =
        (numerator.precision().max(denominator.precision()) + FLOAT_DIGITS as i64).max(2 * FLOAT_DIGITS as i64);
    numerator.divide(heap, &denominator, if precision == 0 { natural } else { precision }, Settings::current(heap).mode)
}

fn convert(vm: &mut Vm, value: Value, precision: Option<i64>) -> Result {
    match (Number::of(vm, value), precision) {
        (Some(Number::Integer(integer)), _) => Decimal::from_integer(integer).into_value(vm),
        (Some(Number::Float(float)), Some(digits)) if digits as usize > FLOAT_DIGITS && float.is_normal() => {
            Err(vm.argument_error("precision too large."))
        }
        (Some(Number::Float(float)), _) => Decimal::from_f64(float, precision.unwrap_or(0) as usize).into_value(vm),
        (Some(Number::Rational(_)), None) => Err(vm.argument_error("can't omit precision for a Rational.")),
        (Some(Number::Rational(fraction)), Some(digits)) => divided(vm, fraction, digits).into_value(vm),
        (None, _) if value.as_gc::<Decimal>().is_some() => Ok(value),
        (None, _) if let Some((real, imaginary)) = vm.complex_parts(value) => match vm.is_equal(imaginary, 0.into())? {
            true => convert(vm, real, precision),
            false => Err(vm.argument_error("Unable to make a BigDecimal from non-zero imaginary part")),
        },
        (None, _) => {
            let text = vm
                .try_string(value)?
                .ok_or_else(|| vm.type_error(format!("can't convert {} into BigDecimal", vm.type_name(value))))?;
            match Decimal::parse(text.bytes(vm)) {
                (decimal, true) => decimal.into_value(vm),
                _ if text.bytes(vm).contains(&0) => Err(vm.argument_error("string contains null byte")),
                _ => Err(vm.argument_error([b"invalid value for BigDecimal(): \"", text.bytes(vm), b"\""].concat())),
            }
        }
    }
}

#[method(Kernel, "BigDecimal", module_function, feature = "bigdecimal")]
fn create(vm: &mut Vm, value: Value, precision: OrNil<Precision>, keywords: Keywords) -> Result {
    convert_or_nil(vm, keywords, |vm| convert(vm, value, precision.0.map(|precision| precision.0)))
}

#[method(BigDecimal, "interpret_loosely", singleton)]
fn interpret_loosely(heap: &Heap, text: RString) -> Decimal {
    Decimal::parse(text.bytes(heap)).0
}

#[method(BigDecimal, "_load", singleton)]
fn load(heap: &Heap, dump: RString) -> Result<Decimal> {
    let text = dump.text(heap);
    let parts = text.split_once(':').filter(|(size, _)| size.bytes().all(|byte| byte.is_ascii_digit()));
    parts
        .map(|(_, number)| Decimal::parse(number.as_bytes()).0)
        .ok_or_else(|| heap.type_error("load failed: invalid character in the marshaled string"))
}

#[method(BigDecimal, "_dump")]
fn dump(heap: &Heap, this: RDecimal, _depth: Option<Value>) -> RString {
    RString::binary(heap, format!("{}:{}", this.count_stored_digits(), spell(&this, "")))
}

#[method(BigDecimal, "coerce")]
fn coerce(heap: &Heap, this: RDecimal, other: Value) -> Result<(Decimal, RDecimal)> {
    let error = || heap.type_error(format!("{} can't be coerced into BigDecimal", heap.type_name(other)));
    Ok((operand(heap, &this, other)?.ok_or_else(error)?.into_owned(), this))
}

pub fn to_i(heap: &Heap, number: &Decimal) -> Result<Int> {
    if !number.is_finite() {
        return Err(number.domain_error(heap));
    }
    number.round(0, Mode::Down).numerator(heap)
}

#[method(BigDecimal, "to_i", "to_int")]
fn to_integer(heap: &Heap, this: RDecimal) -> Result<Int> {
    to_i(heap, &this)
}

#[method(BigDecimal, "to_r")]
fn to_r(heap: &Heap, this: RDecimal) -> Result<Fraction> {
    if this.is_finite() { this.to_fraction(heap) } else { Err(this.domain_error(heap)) }
}

#[method(BigDecimal, "to_f")]
fn to_f(heap: &Heap, this: RDecimal) -> Result<f64> {
    let float = this.to_f64();
    let flag = if float.is_infinite() { RAISES_ON_INFINITY } else { RAISES_ON_UNDERFLOW };
    if !this.digits.is_zero() && (float.is_infinite() || float == 0.0) && Settings::current(heap).exceptions & flag != 0
    {
        return Err(heap.error(heap.classes().float_domain_error, "BigDecimal to Float conversion"));
    }
    Ok(float)
}

/// `format` may hold a sign for positive numbers, the size of groups of digits, and `F` for no exponent.
pub fn spell(number: &Decimal, format: &str) -> String {
    let sign =
        if number.is_negative { "-" } else { format.get(..1).filter(|first| "+ ".contains(first)).unwrap_or("") };
    let digit = |size: usize, digit: u8| size.saturating_mul(10).saturating_add((digit - b'0').into());
    let group =
        Some(format.bytes().filter(u8::is_ascii_digit).fold(0, digit)).filter(|&size| size > 0).unwrap_or(usize::MAX);
    let (mut buffer, long_digits, point) = (NumBuffer::new(), OnceCell::new(), number.point());
    let digits = match number.digits.as_small() {
        Some(short) => short.format_into(&mut buffer),
        None => long_digits.get_or_init(|| number.digits.format_digits()),
    };
    let mut text = String::with_capacity(digits.len() + 24);
    // Writes the places from one position of `digits` to another, which may lie outside it. Groups count from the point.
    let write = |text: &mut String, places: Range<i64>, point: i64| {
        for place in places.clone() {
            if group != usize::MAX && place != places.start && (place.abs_diff(point) as usize).is_multiple_of(group) {
                text.push(' ');
            }
            text.push(digits.as_bytes().get(place as usize).map_or('0', |&digit| digit.into()));
        }
    };
    text.push_str(if number.kind == Kind::NotANumber { "" } else { sign });
    match number.kind {
        Kind::NotANumber => text.push_str("NaN"),
        Kind::Infinite => text.push_str("Infinity"),
        _ if number.is_zero() => text.push_str("0.0"),
        _ if format.contains(['F', 'f']) => {
            write(&mut text, (point - 1).min(0)..point, point);
            text.push('.');
            write(&mut text, point..(point + 1).max(digits.len() as i64), point);
        }
        _ => {
            text.push_str("0.");
            write(&mut text, 0..digits.len() as i64, 0);
            text.extend(["e", point.format_into(&mut NumBuffer::new())]);
        }
    }
    text
}

#[method(BigDecimal, "to_s")]
fn to_s(vm: &mut Vm, this: RDecimal, format: OrNil<Value>) -> Result<RString> {
    let format = match format.0.map(|format| (format, format.as_string())) {
        None => String::new(),
        Some((_, Some(format))) => format.text(vm).into_owned(),
        Some((group, None)) => match vm.coerce::<i32>(group)? {
            ..=0 => return Err(vm.argument_error("argument must be positive")),
            group => group.to_string(),
        },
    };
    vm.check_allocation(if format.contains(['F', 'f']) { this.precision() as usize } else { 0 })?;
    Ok(RString::ascii(vm, spell(&this, &format)))
}

#[method(BigDecimal, "inspect")]
fn inspect(heap: &Heap, this: RDecimal) -> RString {
    RString::ascii(heap, spell(&this, ""))
}

#[method(BigDecimal, "split")]
fn split(heap: &Heap, this: RDecimal) -> Vec<Value> {
    let digits = if this.is_finite() { this.digits.format_digits() } else { spell(&this.with_sign(false), "") };
    vec![sign(this).signum().into(), RString::ascii(heap, digits).value(), 10.into(), heap.integer(this.point())]
}

#[method(BigDecimal, "sign")]
fn sign(this: RDecimal) -> i32 {
    let size = match this.kind {
        Kind::NotANumber => 0,
        Kind::Finite => 2 - i32::from(this.is_zero()),
        Kind::Infinite => 3,
    };
    if this.is_negative { -size } else { size }
}

macro_rules! properties {
    (|$this:ident| $($($name:literal),+ $function:ident -> $type:ty $body:block)*) => {$(
        #[method(BigDecimal, $($name),+)]
        fn $function($this: RDecimal) -> $type $body
    )*};
}

properties! { |this|
    "+@", "dup", "clone" itself -> RDecimal { this }
    "zero?" is_zero -> bool { this.is_zero() }
    "nonzero?" nonzero -> Option<RDecimal> { (!this.is_zero()).then_some(this) }
    "nan?" is_nan -> bool { this.kind == Kind::NotANumber }
    "finite?" is_finite -> bool { this.is_finite() }
    "infinite?" infinity_sign -> Option<i32> { (this.kind == Kind::Infinite).then(|| sign(this).signum()) }
    "exponent" exponent -> i64 { this.point() }
    "precision" precision -> i64 { this.precision() }
    "scale" scale -> i64 { (-this.exponent).max(0) }
    "precision_scale" precision_and_scale -> (i64, i64) { (precision(this), scale(this)) }
    "n_significant_digits" significant_digits -> i64 { this.digit_count() }
    "hash" hash -> u64 { BuildHasherDefault::<DefaultHasher>::new().hash_one(&*this) >> 2 }
}
