//! Math, on the C library's functions, whose results programs expect to the last bit.

use std::f64::consts::{E, LN_2, LOG10_2, PI};

use jrun_os::math as c;
use jrun_vm::prelude::*;

use crate::number::float_parts::split_exponent;
use crate::{Int, Number};

pub(crate) fn install(vm: &mut Vm) {
    let module = vm.define_module("Math");
    module.define_constant(vm, "PI", vm.float(PI));
    module.define_constant(vm, "E", vm.float(E));
    let domain_error = vm.define_class("Math::DomainError", vm.classes().standard_error);
    vm.state::<DomainError>().get_mut(vm).0 = domain_error.value();
}

#[derive(Default)]
struct DomainError(Value);

trace_fields!(DomainError: 0);

pub(crate) fn domain_error_class(heap: &Heap) -> RModule {
    RModule::exactly(heap, heap.state::<DomainError>().get(heap).0).unwrap_or(heap.classes().argument_error)
}

#[cold]
pub(crate) fn domain_error(heap: &Heap, function: &str) -> Error {
    heap.error(domain_error_class(heap), format!("Numerical argument is out of domain - {function}"))
}

#[inline(always)]
fn apply<T>(function: impl Fn(f64) -> T, number: f64) -> T {
    function(number)
}

macro_rules! functions {
    ($($name:literal $function:ident $body:expr $(, unless $outside:expr)?;)*) => {$(
        #[method(Math, $name, module_function, effect = pure)]
        fn $function(_heap: &Heap, number: f64) -> Result<f64> {
            $(if apply($outside, number) {
                return Err(domain_error(_heap, $name));
            })?
            Ok(apply($body, number))
        }
    )*};
}

functions! {
    "sin" sin f64::sin;
    "cos" cos f64::cos;
    "tan" tan f64::tan;
    "asin" asin f64::asin, unless |x: f64| x.abs() > 1.0;
    "acos" acos f64::acos, unless |x: f64| x.abs() > 1.0;
    "atan" atan f64::atan;
    "sinh" sinh f64::sinh;
    "cosh" cosh f64::cosh;
    "tanh" tanh f64::tanh;
    "asinh" asinh |x| c::asinh(x);
    "acosh" acosh |x| c::acosh(x), unless |x| x < 1.0;
    "atanh" atanh |x| c::atanh(x), unless |x: f64| x.abs() > 1.0;
    "exp" exp f64::exp;
    "expm1" expm1 f64::exp_m1;
    "log1p" log1p f64::ln_1p, unless |x| x < -1.0;
    "sqrt" sqrt |x: f64| x.sqrt() + 0.0, unless |x| x < 0.0;
    "cbrt" cbrt cube_root;
    "erf" erf |x| c::erf(x);
    "erfc" erfc |x| c::erfc(x);
    "gamma" gamma exact_gamma, unless |x: f64| x < 0.0 && x == x.floor();
}

/// One step of Newton's method corrects the last bit of the C library's result.
fn cube_root(number: f64) -> f64 {
    let root = c::cbrt(number);
    if root.is_finite() && root != 0.0 { (2.0 * root + number / root / root) / 3.0 } else { root }
}

fn exact_gamma(number: f64) -> f64 {
    let is_exact = number.fract() == 0.0 && (1.0..=23.0).contains(&number);
    if is_exact { (1..number as u32).map(f64::from).product() } else { c::tgamma(number) }
}

#[method(Math, "lgamma", module_function)]
fn lgamma(heap: &Heap, number: f64) -> Result<(f64, i32)> {
    if number == f64::NEG_INFINITY {
        return Err(domain_error(heap, "lgamma"));
    }
    let mut sign = 1;
    Ok((c::lgamma_r(number, &mut sign), sign))
}

#[method(Math, "atan2", module_function, effect = pure)]
fn atan2(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

#[method(Math, "hypot", module_function, effect = pure)]
fn hypot(x: f64, y: f64) -> f64 {
    x.hypot(y)
}

#[method(Math, "frexp", module_function)]
fn frexp(number: f64) -> (f64, i32) {
    split_exponent(number)
}

#[method(Math, "ldexp", module_function, effect = pure)]
fn ldexp(number: f64, exponent: i32) -> f64 {
    c::ldexp(number, exponent)
}

/// The argument of a logarithm: `fraction * 2^exponent`, so that it may be an Integer beyond every Float.
struct Scaled {
    fraction: f64,
    exponent: f64,
}

impl FromValue for Scaled {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        match Number::of(heap, value)? {
            Number::Integer(integer) if integer.magnitude_bits() >= f64::MAX_EXP as usize - 1 => {
                let exponent = integer.magnitude_bits() as i64 - i64::from(f64::MANTISSA_DIGITS);
                Some(Self {
                    fraction: integer.shift(heap, -exponent).map(Int::to_f64).ok()?,
                    exponent: exponent as f64,
                })
            }
            number => Some(Self { fraction: number.to_double(), exponent: 0.0 }),
        }
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        Ok(Self { fraction: vm.coerce(value)?, exponent: 0.0 })
    }
}

impl Scaled {
    #[inline]
    fn logarithm(&self, heap: &Heap, name: &str, function: fn(f64) -> f64, of_two: f64) -> Result<f64> {
        if self.fraction < 0.0 {
            Err(domain_error(heap, name))
        } else {
            Ok(function(self.fraction) + self.exponent * of_two)
        }
    }
}

#[method(Math, "log", module_function, effect = pure)]
fn log(heap: &Heap, number: Scaled, base: Option<Scaled>) -> Result<f64> {
    let Some(base) = base else { return number.logarithm(heap, "log", f64::ln, LN_2) };
    // Binary logarithms make powers of two exact. The order of the operations decides the last digit.
    let dividend = Scaled { exponent: 0.0, ..number }.logarithm(heap, "log", f64::log2, 1.0)?;
    let divisor = base.logarithm(heap, "log", f64::log2, 1.0)?;
    Ok(match (number.fraction, base.fraction) {
        (0.0, 0.0) => f64::NAN,
        (0.0, _) => f64::NEG_INFINITY,
        (_, 0.0) => -0.0,
        _ => dividend / divisor + number.exponent / divisor,
    })
}

#[method(Math, "log2", module_function, effect = pure)]
fn log2(heap: &Heap, number: Scaled) -> Result<f64> {
    number.logarithm(heap, "log2", f64::log2, 1.0)
}

#[method(Math, "log10", module_function, effect = pure)]
fn log10(heap: &Heap, number: Scaled) -> Result<f64> {
    number.logarithm(heap, "log10", f64::log10, LOG10_2)
}
