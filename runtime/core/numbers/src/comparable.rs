//! Comparable, and the way in which every core method takes the answer of `<=>`.

use std::cmp::Ordering;

use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

use crate::Int;
use crate::coercion::{describe_operand, holds};

#[cold]
pub fn comparison_error(vm: &mut Vm, left: Value, right: Value) -> Error {
    match describe_operand(vm, right) {
        Ok(shown) => vm.argument_error(format!("comparison of {} with {shown} failed", vm.class_name(left))),
        Err(error) => error,
    }
}

/// The meaning of `answer`, which came from comparing `left` with `right`.
#[inline]
pub fn sign_of(vm: &mut Vm, answer: Value, left: Value, right: Value) -> Result<Ordering> {
    match Int::of(answer) {
        Some(answer) => Ok(answer.sign()),
        None if answer.is_nil() => Err(comparison_error(vm, left, right)),
        None if holds(vm, answer, sym!(">"), 0.into())? => Ok(Ordering::Greater),
        None if holds(vm, answer, sym!("<"), 0.into())? => Ok(Ordering::Less),
        None => Ok(Ordering::Equal),
    }
}

/// Compares values as `<=>` does, without calling it for small Integers, Floats, Strings and Arrays of these.
#[derive(Clone, Copy, Default)]
pub struct Comparer {
    /// The last shapes whose `<=>` was found to be built in.
    trusted: [Option<ShapeId>; 3],
}

impl Comparer {
    const MOST_NESTING: u8 = 3;

    #[inline(always)]
    fn trusts(&mut self, heap: &Heap, value: Value) -> bool {
        let shape = Some(value.shape());
        self.trusted.contains(&shape)
            || (heap.has_builtin_method(value, sym!("<=>")) && {
                self.trusted = [shape, self.trusted[0], self.trusted[1]];
                true
            })
    }

    /// The order, if it takes no Ruby code to find it.
    #[inline(always)]
    pub fn quickly(&mut self, heap: &Heap, left: Value, right: Value) -> Option<Ordering> {
        match (left.as_fixnum(), right.as_fixnum()) {
            (Some(a), Some(b)) => self.trusts(heap, left).then(|| a.cmp(&b)),
            _ => self.by_content(heap, left, right, 0),
        }
    }

    fn by_content(&mut self, heap: &Heap, left: Value, right: Value, depth: u8) -> Option<Ordering> {
        let order = match (left.shape(), right.shape()) {
            (ShapeId::FIXNUM, ShapeId::FIXNUM) => left.as_fixnum()?.cmp(&right.as_fixnum()?),
            (ShapeId::FLOAT, ShapeId::FLOAT) => left.as_float()?.partial_cmp(&right.as_float()?)?,
            (ShapeId::FIXNUM, ShapeId::FLOAT) | (ShapeId::FLOAT, ShapeId::FIXNUM) if self.trusts(heap, right) => {
                crate::arithmetic::known_order(heap, left, right)?
            }
            (ShapeId::STRING, ShapeId::STRING) => {
                let (a, b) = (left.as_string()?, right.as_string()?);
                match (a.bytes(heap), b.bytes(heap)) {
                    ([x, ..], [y, ..]) if x != y => x.cmp(y),
                    (x, y) => Some(x.cmp(y)).filter(|order| order.is_ne() || a.equals(b))?,
                }
            }
            (ShapeId::SYMBOL, ShapeId::SYMBOL) => {
                Some(heap.spelling(left)?.bytes(heap).cmp(heap.spelling(right)?.bytes(heap)))
                    .filter(|order| order.is_ne() || left == right)?
            }
            (ShapeId::ARRAY, ShapeId::ARRAY) if depth < Self::MOST_NESTING => {
                let (a, b) = (left.as_array()?.items(heap), right.as_array()?.items(heap));
                let mut orders = a.iter().zip(b).map(|(&a, &b)| self.by_content(heap, a, b, depth + 1));
                orders.find(|&order| order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))?
            }
            _ => return None,
        };
        self.trusts(heap, left).then_some(order)
    }

    /// The order; values that have none are an error.
    #[inline]
    pub fn compare(&mut self, vm: &mut Vm, left: Value, right: Value) -> Result<Ordering> {
        if let Some(order) = self.quickly(vm, left, right) {
            return Ok(order);
        }
        let answer = vm.call(left, sym!("<=>"), &[right])?;
        sign_of(vm, answer, left, right)
    }
}

/// The order of two values; values that have none are an error.
#[inline]
pub fn compare(vm: &mut Vm, left: Value, right: Value) -> Result<Ordering> {
    Comparer::default().compare(vm, left, right)
}

/// The order of two values, if they have one.
#[inline]
pub fn try_compare(vm: &mut Vm, left: Value, right: Value) -> Result<Option<Ordering>> {
    if let Some(order) = Comparer::default().quickly(vm, left, right) {
        return Ok(Some(order));
    }
    vm.call(left, sym!("<=>"), &[right])?.non_nil().map(|answer| sign_of(vm, answer, left, right)).transpose()
}

#[method(Primitive, "compare", singleton, shortcut = |heap, _, [left, right, _]| {
    Comparer::default().quickly(heap, left, right)
})]
fn compare_values(vm: &mut Vm, left: Value, right: Value) -> Result<Ordering> {
    compare(vm, left, right)
}

#[method(Primitive, "try_compare", singleton)]
fn try_compare_values(vm: &mut Vm, left: Value, right: Value) -> Result<Option<Ordering>> {
    try_compare(vm, left, right)
}

#[method(Primitive, "comparison_sign", singleton)]
fn comparison_sign(vm: &mut Vm, answer: Value, left: Value, right: Value) -> Result<Ordering> {
    sign_of(vm, answer, left, right)
}

#[method(Comparable, "==")]
fn is_equal(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    if this == other {
        return Ok(true);
    }
    Ok(vm.guard_recursion(sym!("<=>"), this, other, |vm| try_compare(vm, this, other))? == Some(Some(Ordering::Equal)))
}

macro_rules! relations {
    ($($name:literal $test:ident)*) => {$(
        #[method(Comparable, $name)]
        fn $test(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
            Ok(compare(vm, this, other)?.$test())
        }
    )*};
}

relations!("<" is_lt "<=" is_le ">" is_gt ">=" is_ge);

/// How `this` compares with two bounds that are in order.
#[inline(always)]
fn quick_orders(heap: &Heap, this: Value, least: Value, most: Value) -> Option<(Ordering, Ordering)> {
    let mut comparer = Comparer::default();
    comparer.quickly(heap, least, most.defined()?).filter(|order| order.is_le())?;
    Some((comparer.quickly(heap, this, least)?, comparer.quickly(heap, this, most)?))
}

#[method(Comparable, "between?", shortcut = |heap, this, [least, most, _]| {
    quick_orders(heap, this, least, most).map(|(lower, upper)| lower.is_ge() && upper.is_le())
})]
fn is_between(vm: &mut Vm, this: Value, least: Value, most: Value) -> Result<bool> {
    let mut comparer = Comparer::default();
    Ok(comparer.compare(vm, this, least)?.is_ge() && comparer.compare(vm, this, most)?.is_le())
}

#[method(Comparable, "clamp", shortcut = |heap, this, [least, most, _]| {
    quick_orders(heap, this, least, most).map(|(lower, upper)| if lower.is_lt() { least } else if upper.is_gt() { most } else { this })
})]
fn clamp(vm: &mut Vm, this: Value, first: Value, second: Option<Value>) -> Result {
    let (least, most) = match second {
        Some(most) => (first, most),
        None => match vm.coerce::<RRange>(first)? {
            range if range.is_exclusive() && !range.end().is_nil() => {
                return Err(vm.argument_error("cannot clamp with an exclusive range"));
            }
            range => (range.begin(), range.end()),
        },
    };
    let mut comparer = Comparer::default();
    if !least.is_nil() && !most.is_nil() && comparer.compare(vm, least, most)?.is_gt() {
        return Err(vm.argument_error("min argument must be less than or equal to max argument"));
    }
    if !least.is_nil() {
        match comparer.compare(vm, this, least)? {
            Ordering::Less => return Ok(least),
            Ordering::Equal => return Ok(this),
            Ordering::Greater => {}
        }
    }
    Ok(if !most.is_nil() && comparer.compare(vm, this, most)?.is_gt() { most } else { this })
}
