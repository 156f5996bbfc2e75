//! Making a Complex from parts or from text.

use jrun_vm::prelude::*;

use super::{Complex, from_polar, is_exact_zero, is_real};
use crate::arithmetic::{add, multiply};
use crate::is_numeric;
use crate::kernel::{convert_or_nil, invalid_text};
use crate::numeric::is_zero;
use crate::parse::{Scanner, scan};

fn real_part(vm: &mut Vm, value: Value) -> Result {
    match Complex::exactly(vm, value) {
        Some(complex) if is_zero(vm, complex.imaginary)? => Ok(complex.real),
        None if is_real(vm, value)? => Ok(value),
        _ => Err(vm.type_error("not a real")),
    }
}

#[method(Complex, "rectangular", "rect", singleton)]
fn rectangular(vm: &mut Vm, real: Value, imaginary: Option<Value>) -> Result<Complex> {
    Complex { real, imaginary: imaginary.unwrap_or(0.into()) }.map(vm, real_part)
}

#[method(Complex, "polar", singleton)]
fn polar(vm: &mut Vm, radius: Value, angle: Option<Value>) -> Result<Complex> {
    let parts = rectangular(vm, radius, angle)?;
    from_polar(vm, parts.real, parts.imaginary)
}

/// A number or a bare sign, followed by the imaginary unit.
fn imaginary_term(heap: &Heap, scanner: &mut Scanner<'_>) -> Option<Result> {
    scanner.attempt(|scanner| {
        let size = scanner.real(heap).unwrap_or_else(|| Ok(if scanner.sign() { -1 } else { 1 }.into()));
        scanner.take(b"ijIJ").map(|_| size)
    })
}

/// The Complex that the text starts with, and whether that is all of it.
fn parse(vm: &mut Vm, string: RString) -> Result<(Complex, bool)> {
    let mut scanner = scan(vm, string)?;
    if let Some(imaginary) = imaginary_term(vm, scanner.skip_spaces()) {
        return Ok((Complex { real: 0.into(), imaginary: imaginary? }, scanner.is_finished()));
    }
    let Some(real) = scanner.real(vm).transpose()? else { return Ok((Complex::of_real(0.into()), false)) };
    if let Some(angle) = scanner.attempt(|scanner| scanner.take(b"@").and_then(|_| scanner.real(vm))) {
        let is_finished = scanner.is_finished();
        return Ok((from_polar(vm, real, angle?)?, is_finished));
    }
    let imaginary = if matches!(scanner.0, [b'+' | b'-', ..]) { imaginary_term(vm, &mut scanner) } else { None };
    Ok((Complex { real, imaginary: imaginary.unwrap_or(Ok(0.into()))? }, scanner.is_finished()))
}

#[method(String, "to_c")]
fn to_c(vm: &mut Vm, this: RString) -> Result<Complex> {
    Ok(parse(vm, this)?.0)
}

fn operand(vm: &mut Vm, value: Value) -> Result {
    match value.as_string() {
        _ if value.is_nil() => Err(vm.type_error("can't convert nil into Complex")),
        None => Ok(value),
        Some(string) => match parse(vm, string)? {
            (complex, true) => complex.into_value(vm),
            _ if string.bytes(vm).contains(&0) => Err(vm.argument_error("string contains null byte")),
            _ => Err(invalid_text(vm, "convert", string)),
        },
    }
}

fn without_exact_zero(vm: &mut Vm, value: Value) -> Result {
    match Complex::exactly(vm, value) {
        Some(complex) if is_exact_zero(vm, complex.imaginary)? => Ok(complex.real),
        _ => Ok(value),
    }
}

#[method(Kernel, "Complex", module_function)]
fn convert(vm: &mut Vm, real: Value, imaginary: Option<Value>, keywords: Keywords) -> Result {
    // These two are errors even where exceptions are not wanted.
    real.as_string().map(|text| scan(vm, text)).transpose()?;
    if !is_numeric(vm, real)
        && real.as_string().is_none()
        && !real.is_nil()
        && imaginary.is_some_and(|part| is_numeric(vm, part))
    {
        return Err(vm.type_error("not a real"));
    }
    convert_or_nil(vm, keywords, |vm| {
        let real = operand(vm, real)?;
        let Some(imaginary) = imaginary else {
            return match is_numeric(vm, real) {
                false => match vm.try_call(real, sym!("to_c"), &[])? {
                    Some(converted) if Complex::exactly(vm, converted).is_some() => Ok(converted),
                    Some(converted) => Err(vm.bad_conversion(real, "Complex", sym!("to_c"), converted)),
                    None => Err(vm.missing_conversion(real, "Complex", sym!("to_c"))),
                },
                true if is_real(vm, real)? => Ok(vm.complex(real, 0.into())),
                true => Ok(real),
            };
        };
        let Complex { real, imaginary } =
            Complex { real, imaginary: operand(vm, imaginary)? }.map(vm, without_exact_zero)?;
        if Complex::exactly(vm, real).is_some() && is_exact_zero(vm, imaginary)? {
            return Ok(real);
        } else if is_numeric(vm, real) && is_numeric(vm, imaginary) && !(is_real(vm, real)? && is_real(vm, imaginary)?)
        {
            let turned = multiply(vm, imaginary, vm.complex(0.into(), 1.into()))?;
            return add(vm, real, turned);
        }
        rectangular(vm, real, Some(imaginary)).into_value(vm)
    })
}
