//! The strict conversions `Integer()`, `Float()` and `Rational()`.

use jrun_vm::prelude::*;

use crate::arithmetic::Operator;
use crate::parse::{check_radix, scan};
use crate::{Fraction, Int, Number, is_numeric};

/// Runs a conversion, and turns its exception into `nil` if the keyword `exception:` is false.
#[inline]
pub fn convert_or_nil(vm: &mut Vm, keywords: Keywords, convert: impl FnOnce(&mut Vm) -> Result) -> Result {
    match keywords.take(vm, [sym!("exception")])? {
        [None | Some(Value::TRUE)] => convert(vm),
        [Some(Value::FALSE)] => convert(vm).or_else(|error| match error.is_a(vm, vm.classes().standard_error) {
            true => Ok(Value::NIL),
            false => Err(error),
        }),
        [Some(other)] => {
            let shown = vm.inspect_text(other)?;
            Err(vm.argument_error(format!("expected true or false as exception: {shown}")))
        }
    }
}

#[cold]
pub(crate) fn invalid_text(vm: &mut Vm, function: &str, string: RString) -> Error {
    match vm.inspect_text(string.value()) {
        Ok(shown) => vm.argument_error(format!("invalid value for {function}(): {shown}")),
        Err(error) => error,
    }
}

pub fn parse_integer(vm: &mut Vm, string: RString, radix: i32) -> Result<Int> {
    let mut scanner = scan(vm, string)?;
    match scanner.integer(vm, check_radix(vm, radix)?).filter(|_| scanner.is_finished()) {
        Some(integer) => Ok(integer),

        None => Err(invalid_text(vm, "Integer", string)),
    }
}

/// What `to_int` gives, if that is an Integer. Its exceptions are dropped.
fn quiet_to_int(vm: &mut Vm, value: Value) -> Result<Option<Int>> {
    match vm.try_call(value, sym!("to_int"), &[]) {
        Err(error) if error.exception().is_some() => Ok(None),
        result => Ok(result?.and_then(Int::of)),
    }
}

/// `Integer(value)`
pub fn to_integer(vm: &mut Vm, value: Value) -> Result<Int> {
    if let Some(integer) = Int::of(value) {
        return Ok(integer);
    } else if let Some(float) = value.as_float() {
        return Int::from_f64(vm, float);
    } else if let Some(string) = value.as_string() {
        return parse_integer(vm, string, 0);
    } else if value.is_nil() {
        return Err(vm.type_error("can't convert nil into Integer"));
    } else if let Some(integer) = quiet_to_int(vm, value)? {
        return Ok(integer);
    }
    match vm.try_string(value)? {
        Some(string) => parse_integer(vm, string, 0),
        None => vm.convert(value, "Integer", sym!("to_i")),
    }
}

/// `Integer(value)` for an Integer, or for a few decimal digits alone.
fn plain_integer(heap: &Heap, _: Value, [value, radix, _]: [Value; 3]) -> Option<Value> {
    let value = radix.is_undefined().then_some(value)?;
    let Some(text) = value.as_string() else { return value.is_integer().then_some(value) };
    let digits @ [b'1'..=b'9', ..] = text.bytes(heap) else { return None };
    let add = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    (digits.len() <= 18 && text.is_ascii()).then(|| digits.iter().try_fold(0, add))?.map(Value::fixnum)
}

#[method(Kernel, "Integer", module_function, shortcut = plain_integer)]
fn integer(vm: &mut Vm, value: Value, radix: OrNil<i32>, keywords: Keywords) -> Result {
    convert_or_nil(vm, keywords, |vm| match radix.0.filter(|&radix| radix != 0) {
        None => to_integer(vm, value).map(Int::value),
        Some(radix) => match vm.try_string(value)? {
            Some(string) => parse_integer(vm, string, radix).map(Int::value),
            None => Err(vm.argument_error("base specified for non string value")),
        },
    })
}

/// `Float(value)`
pub(crate) fn to_float(vm: &mut Vm, value: Value) -> Result<f64> {
    if let Some(number) = Number::of(vm, value) {
        return Ok(number.to_double());
    } else if matches!(value, Value::NIL | Value::TRUE | Value::FALSE) {
        return Err(vm.missing_conversion(value, "Float", sym!("to_f")));
    }
    let Some(string) = vm.try_string(value)? else {
        let result = vm
            .try_call(value, sym!("to_f"), &[])?
            .ok_or_else(|| vm.missing_conversion(value, "Float", sym!("to_f")))?;
        return result.as_float().ok_or_else(|| vm.bad_conversion(value, "Float", sym!("to_f"), result));
    };
    let mut scanner = scan(vm, string)?;
    match scanner.float(vm, true).filter(|_| scanner.is_finished()) {
        Some(float) => Ok(float),
        None if string.bytes(vm).contains(&0) => Err(vm.argument_error("string for Float contains null byte")),
        None => Err(invalid_text(vm, "Float", string)),
    }
}

#[method(Kernel, "Float", module_function)]
fn float(vm: &mut Vm, value: Value, keywords: Keywords) -> Result {
    convert_or_nil(vm, keywords, |vm| to_float(vm, value).into_value(vm))
}

fn parse_rational(vm: &mut Vm, string: RString) -> Result {
    let mut scanner = scan(vm, string)?;
    match scanner.rational(vm).filter(|_| scanner.is_finished()) {
        Some(fraction) => fraction.into_value(vm),

        None => Err(invalid_text(vm, "convert", string)),
    }
}

/// An argument of `Rational()` as an Integer or a Rational, where that takes no `to_r`.
fn rational_operand(vm: &mut Vm, value: Value) -> Result {
    let value = vm.complex_parts(value).filter(|parts| parts.1 == Value::fixnum(0)).map_or(value, |parts| parts.0);
    if let Some(float) = value.as_float() {
        Fraction::from_f64(vm, float).into_value(vm)
    } else if value.is_nil() {
        Err(vm.type_error("can't convert nil into Rational"))
    } else if is_numeric(vm, value) {
        Ok(value)
    } else if value.as_string().is_none()
        && let Some(integer) = quiet_to_int(vm, value)?
    {
        Ok(integer.value())
    } else {
        vm.try_string(value)?.map_or(Ok(value), |string| parse_rational(vm, string))
    }
}

#[method(Kernel, "Rational", module_function)]
fn rational(vm: &mut Vm, numerator: Value, denominator: Option<Value>, keywords: Keywords) -> Result {
    let to_rational = |vm: &mut Vm, value| vm.convert::<Fraction>(value, "Rational", sym!("to_r")).into_value(vm);
    convert_or_nil(vm, keywords, |vm| {
        if let (Some(numerator), Some(denominator)) = (Int::of(numerator), denominator.map_or(Some(Int::ONE), Int::of))
        {
            return Fraction::new(vm, numerator, denominator).into_value(vm);
        }
        let numerator = rational_operand(vm, numerator)?;
        let Some(denominator) = denominator else { return to_rational(vm, numerator) };
        let denominator = rational_operand(vm, denominator)?;
        let numerator = match to_rational(vm, numerator) {
            Err(error) if error.exception().is_some() && is_numeric(vm, numerator) => numerator,
            converted => converted?,
        };
        let denominator = if is_numeric(vm, denominator) { denominator } else { to_rational(vm, denominator)? };
        Operator::Divide.call(vm, numerator, denominator)
    })
}
