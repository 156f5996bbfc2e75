//! Numeric: what every number can do in terms of its own operators.

mod step;

use std::cmp::Ordering;

use jrun_vm::prelude::*;
pub use step::{FloatSteps, count_steps};

use crate::arithmetic::{Operator, multiply, subtract};
use crate::coercion::{coerce_both, describe_class, holds};
use crate::comparable::comparison_error;
use crate::kernel::to_float;
use crate::{Fraction, Int, Number, is_numeric};

#[inline]
fn compares_with_zero(vm: &mut Vm, number: Value, name: Symbol, order: Ordering) -> Result<bool> {
    if let Some(number) = Number::of(vm, number).filter(|_| !vm.assumptions.operators_redefined.get()) {
        return Ok(number.compare(vm, Number::Integer(Int::ZERO)) == Some(order));
    }
    let answer = vm.try_call(number, name, &[0.into()])?;
    answer.map(Value::is_truthy).ok_or_else(|| comparison_error(vm, number, 0.into()))
}

#[method(Numeric, "positive?")]
pub fn is_positive(vm: &mut Vm, this: Value) -> Result<bool> {
    compares_with_zero(vm, this, sym!(">"), Ordering::Greater)
}

#[method(Numeric, "negative?")]
pub fn is_negative(vm: &mut Vm, this: Value) -> Result<bool> {
    compares_with_zero(vm, this, sym!("<"), Ordering::Less)
}

#[method(Numeric, "zero?")]
pub fn is_zero(vm: &mut Vm, this: Value) -> Result<bool> {
    vm.is_equal(this, 0.into())
}

#[method(Numeric, "nonzero?")]
fn nonzero(vm: &mut Vm, this: Value) -> Result {
    Ok(if vm.call(this, sym!("zero?"), &[])?.is_truthy() { Value::NIL } else { this })
}

#[method(Numeric, "coerce")]
pub(crate) fn coerce(vm: &mut Vm, this: Value, other: Value) -> Result {
    if vm.class_of(this) == vm.class_of(other) {
        return (other, this).into_value(vm);
    }
    let own = to_float(vm, this)?;
    (to_float(vm, other)?, own).into_value(vm)
}

#[method(Numeric, "+@", "dup", "real", "conj", "conjugate", effect = pure)]
fn itself(this: Value) -> Value {
    this
}

#[method(Numeric, "clone")]
fn clone(vm: &mut Vm, this: Value, keywords: Keywords) -> Result {
    match keywords.take(vm, [sym!("freeze")])? {
        [None | Some(Value::NIL | Value::TRUE)] => Ok(this),
        [Some(Value::FALSE)] => {
            let class_name = describe_class(vm, this)?;
            Err(vm.argument_error(format!("can't unfreeze {class_name}")))
        }
        [Some(other)] => Err(vm.argument_error(format!("unexpected value for freeze: {}", vm.class_name(other)))),
    }
}

#[method(Numeric, "singleton_method_added")]
fn singleton_method_added(vm: &mut Vm, this: Value, name: Symbol) -> Result {
    vm.call(vm.singleton_class(this)?.value(), sym!("remove_method"), &[name.into()])?;
    Err(vm.type_error(format!("can't define singleton method \"{}\" for {}", name.text(), vm.class_name(this))))
}

#[method(Numeric, "-@")]
fn negate(vm: &mut Vm, this: Value) -> Result {
    let (zero, number) = coerce_both(vm, 0.into(), this)?;
    subtract(vm, zero, number)
}

#[method(Numeric, "<=>")]
fn compare(vm: &mut Vm, this: Value, other: Value) -> Result<Option<i32>> {
    Ok(vm.is_equal(this, other)?.then_some(0))
}

#[method(Numeric, "eql?")]
fn is_eql(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    Ok(vm.real_class_of(this) == vm.real_class_of(other) && vm.is_equal(this, other)?)
}

#[method(Numeric, "integer?", effect = pure)]
fn is_integer() -> bool {
    false
}

#[method(Numeric, "real?", "finite?", effect = pure)]
fn is_ordinary() -> bool {
    true
}

#[method(Numeric, "infinite?", effect = pure)]
fn infinity_sign() {}

#[method(Numeric, "imaginary", "imag", effect = pure)]
fn imaginary() -> i32 {
    0
}

#[method(Numeric, "abs", "magnitude")]
fn abs(vm: &mut Vm, this: Value) -> Result {
    if is_negative(vm, this)? { vm.call(this, sym!("-@"), &[]) } else { Ok(this) }
}

#[method(Numeric, "abs2")]
fn abs2(vm: &mut Vm, this: Value) -> Result {
    multiply(vm, this, this)
}

#[method(Numeric, "arg", "angle", "phase")]
fn angle(vm: &mut Vm, this: Value) -> Result {
    Ok(if is_negative(vm, this)? { vm.float(std::f64::consts::PI) } else { 0.into() })
}

#[method(Numeric, "polar")]
fn polar(vm: &mut Vm, this: Value) -> Result<(Value, Value)> {
    Ok((vm.call(this, sym!("abs"), &[])?, vm.call(this, sym!("arg"), &[])?))
}

#[method(Numeric, "rectangular", "rect")]
fn rectangular(this: Value) -> (Value, i32) {
    (this, 0)
}

#[method(Numeric, "to_c")]
fn to_c(heap: &Heap, this: Value) -> Value {
    heap.complex(this, 0.into())
}

#[method(Numeric, "i")]
fn to_imaginary(heap: &Heap, this: Value) -> Value {
    heap.complex(0.into(), this)
}

#[method(Numeric, "to_int")]
fn to_int(vm: &mut Vm, this: Value) -> Result {
    vm.call(this, sym!("to_i"), &[])
}

#[method(Numeric, "div")]
fn div(vm: &mut Vm, this: Value, other: Value) -> Result {
    if vm.is_equal(0.into(), other)? {
        return Err(vm.zero_division_error());
    }
    let quotient = Operator::Divide.call(vm, this, other)?;
    vm.call(quotient, sym!("floor"), &[])
}

#[method(Numeric, "fdiv")]
fn fdiv(vm: &mut Vm, this: Value, other: Value) -> Result {
    let dividend = to_float(vm, this)?;
    Operator::Divide.call(vm, vm.float(dividend), other)
}

#[method(Numeric, "quo")]
fn quo(vm: &mut Vm, this: Value, other: Value) -> Result {
    if other.as_float().is_some() {
        return vm.call(this, sym!("fdiv"), &[other]);
    }
    let dividend: Fraction = vm.convert(this, "Rational", sym!("to_r"))?;
    Operator::Divide.run(vm, dividend.value(vm), other)
}

#[method(Numeric, "%", "modulo")]
fn modulo(vm: &mut Vm, this: Value, other: Value) -> Result {
    let quotient = vm.call(this, sym!("div"), &[other])?;
    let product = multiply(vm, other, quotient)?;
    subtract(vm, this, product)
}

#[method(Numeric, "divmod")]
fn divmod(vm: &mut Vm, this: Value, other: Value) -> Result<(Value, Value)> {
    Ok((div(vm, this, other)?, modulo(vm, this, other)?))
}

#[method(Numeric, "remainder")]
pub(crate) fn remainder(vm: &mut Vm, this: Value, other: Value) -> Result {
    let (dividend, divisor) = if is_numeric(vm, other) { (this, other) } else { coerce_both(vm, this, other)? };
    let rest = vm.call(dividend, sym!("%"), &[divisor])?;
    let signs_differ = !holds(vm, rest, sym!("=="), 0.into())?
        && ((is_negative(vm, dividend)? && is_positive(vm, divisor)?)
            || (is_positive(vm, dividend)? && is_negative(vm, divisor)?));
    match signs_differ {
        true if divisor.as_float().is_some_and(f64::is_infinite) => Ok(dividend),
        true => subtract(vm, rest, divisor),
        false => Ok(rest),
    }
}

macro_rules! as_float {
    ($($name:literal $function:ident)*) => {$(
        #[method(Numeric, $name)]
        fn $function(vm: &mut Vm, this: Value, arguments: Arguments<'_>) -> Result {
            let float = to_float(vm, this)?;
            vm.call_with(vm.float(float), sym!($name), arguments)
        }
    )*};
}

as_float!("floor" floor "ceil" ceil "round" round "truncate" truncate);

#[method(Numeric, "numerator")]
fn numerator(vm: &mut Vm, this: Value) -> Result {
    let rational = vm.call(this, sym!("to_r"), &[])?;
    vm.call(rational, sym!("numerator"), &[])
}

#[method(Numeric, "denominator")]
fn denominator(vm: &mut Vm, this: Value) -> Result {
    let rational = vm.call(this, sym!("to_r"), &[])?;
    vm.call(rational, sym!("denominator"), &[])
}
