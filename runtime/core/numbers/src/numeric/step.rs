//! Counting the steps from one number to another.

use jrun_vm::prelude::*;

use crate::Int;
use crate::arithmetic::{add, multiply, subtract};
use crate::coercion::holds;
use crate::comparable::compare;

/// Steps of which at least one bound is a Float. Each is computed afresh, so that errors do not add up.
#[derive(Clone, Copy)]
pub struct FloatSteps {
    pub first: f64,
    pub last: f64,
    pub stride: f64,
    pub exclusive: bool,
}

impl FloatSteps {
    /// `None` if no bound is a Float. A `last` of `nil` is infinitely far.
    pub fn new(vm: &mut Vm, first: Value, last: Value, stride: Value, exclusive: bool) -> Result<Option<Self>> {
        if [first, last, stride].iter().all(|bound| bound.as_float().is_none()) {
            return Ok(None);
        }
        let (stride, first): (f64, f64) = (vm.coerce(stride)?, vm.coerce(first)?);
        let last = if last.is_nil() { f64::INFINITY.copysign(stride) } else { vm.coerce(last)? };
        Ok(Some(Self { first, last, stride, exclusive }))
    }

    pub fn count(self) -> f64 {
        let Self { first, last, stride, exclusive } = self;
        if stride == 0.0 {
            return f64::INFINITY;
        } else if stride.is_infinite() {
            return f64::from(if stride > 0.0 { first <= last } else { first >= last });
        }
        let span = (last - first) / stride;
        let error = ((first.abs() + last.abs() + (last - first).abs()) / stride.abs() * f64::EPSILON).min(0.5);
        if span.is_nan() || span < 0.0 || (exclusive && span == 0.0) {
            return 0.0;
        } else if !exclusive {
            return (span + error).floor() + 1.0;
        }
        let sure = if span < 1.0 { 1.0 } else { (span - error).floor() + 1.0 };
        let next = sure * stride + first;
        sure + f64::from(if first < last { next < last } else { next > last })
    }

    pub fn at(self, index: f64) -> f64 {
        let number = if self.stride.is_infinite() { self.first } else { index * self.stride + self.first };
        let overshoots = if self.stride >= 0.0 { self.last < number } else { number < self.last };
        if overshoots && !self.exclusive && self.stride != 0.0 { self.last } else { number }
    }
}

/// How many numbers there are from `first` to `last`: an Integer, or infinity.
pub fn count_steps(vm: &mut Vm, first: Value, last: Value, stride: Value, exclusive: bool) -> Result {
    if let (Some(first), Some(last), Some(stride)) = (Int::of(first), Int::of(last), Int::of(stride))
        && !stride.is_zero()
    {
        let (steps, rest) = last.subtract(vm, first).divmod(vm, stride);
        return Ok(steps.add(vm, Int::small((!exclusive || !rest.is_zero()).into())).max(Int::ZERO).value());
    }
    if let Some(steps) = FloatSteps::new(vm, first, last, stride, exclusive)? {
        let count = steps.count();
        return if count.is_infinite() { Ok(vm.float(count)) } else { Int::from_f64(vm, count).map(Int::value) };
    }
    let (beyond, before) = match compare(vm, stride, 0.into())? {
        std::cmp::Ordering::Equal => return Ok(vm.float(f64::INFINITY)),
        std::cmp::Ordering::Less => (sym!("<"), sym!(">")),
        std::cmp::Ordering::Greater => (sym!(">"), sym!("<")),
    };
    if holds(vm, first, beyond, last)? {
        return Ok(0.into());
    }
    let span = subtract(vm, last, first)?;
    let steps = vm.call(span, sym!("div"), &[stride])?;
    let covered = multiply(vm, steps, stride)?;
    let reached = add(vm, first, covered)?;
    if !exclusive || holds(vm, reached, before, last)? { add(vm, steps, 1.into()) } else { Ok(steps) }
}

/// The first and the last number and the stride as Floats, and the count; `nil` if no bound is a Float.
#[method(Primitive, "float_steps", singleton)]
fn float_steps(vm: &mut Vm, first: Value, last: Value, stride: Value, exclusive: bool) -> Result<Option<Vec<f64>>> {
    Ok(FloatSteps::new(vm, first, last, stride, exclusive)?.map(|steps| {
        let count = steps.count();
        vec![steps.first, steps.at(count - 1.0), steps.stride, count]
    }))
}

#[method(Primitive, "step_size", singleton)]
fn step_size(vm: &mut Vm, first: Value, last: Value, stride: Value, exclusive: Option<bool>) -> Result {
    super::is_positive(vm, stride)?;
    if last.is_nil() {
        Ok(vm.float(f64::INFINITY))
    } else if first.is_nil() {
        Err(crate::coercion::coercion_error(vm, last, first))
    } else {
        count_steps(vm, first, last, stride, exclusive == Some(true))
    }
}

#[method(Primitive, "ascends?", singleton)]
fn ascends(vm: &mut Vm, stride: Value) -> Result<bool> {
    super::is_positive(vm, stride)
}
