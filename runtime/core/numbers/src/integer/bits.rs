//! Integers as endless strings of bits in two's complement.

use std::cmp::Ordering;

use dashu_int::ops::BitTest;
use jrun_vm::prelude::*;

use super::Int;
use crate::coercion::{coerce_both, coercion_error};
use crate::comparable::try_compare;

macro_rules! bitwise {
    ($($name:literal $function:ident $method:ident $operator:tt)*) => {$(
        #[inline]
        fn $function(heap: &Heap, left: Int, right: Int) -> Int {
            match left.as_small().zip(right.as_small()) {
                Some((a, b)) => Int::new(heap, a $operator b),
                None => Int::from_big(heap, &*left.big() $operator &*right.big()),
            }
        }

        #[method(Integer, $name, shortcut = |heap, this, [other, ..]| Some($function(heap, Int::of(this)?, Int::of(other)?).value()))]
        fn $method(vm: &mut Vm, this: Int, other: Value) -> Result {
            match Int::of(other) {
                Some(other) => Ok($function(vm, this, other).value()),
                None => coerce_bitwise(vm, this, sym!($name), other),
            }
        }
    )*};
}

bitwise!("&" and and_method & "|" or or_method | "^" xor xor_method ^);

fn coerce_bitwise(vm: &mut Vm, this: Int, name: Symbol, other: Value) -> Result {
    let (left, right) = coerce_both(vm, this.value(), other)?;
    vm.try_call(left, name, &[right])?.ok_or_else(|| coercion_error(vm, this.value(), other))
}

#[method(Integer, "~", effect = pure)]
fn complement(heap: &Heap, this: Int) -> Int {
    Int::small(-1).subtract(heap, this)
}

/// A count too large for an immediate has the effect of the largest that is one.
fn shift_count(count: Int) -> i64 {
    count.as_small().unwrap_or(count.sign() as i64 * Value::FIXNUM_MAX)
}

#[method(Integer, "<<", effect = pure)]
fn shift_left(heap: &Heap, this: Int, count: Int) -> Result<Int> {
    this.shift(heap, shift_count(count))
}

#[method(Integer, ">>", effect = pure)]
fn shift_right(heap: &Heap, this: Int, count: Int) -> Result<Int> {
    this.shift(heap, -shift_count(count))
}

fn bit(this: Int, index: Int) -> u8 {
    match (this.as_small(), shift_count(index)) {
        (_, ..0) => 0,
        (Some(number), index) => (number >> index.min(63)) as u8 & 1,
        (None, index) => this.big().bit(index as usize).into(),
    }
}

fn low_bits(heap: &Heap, number: Int, count: Int) -> Result<Int> {
    if count.is_negative() || (!number.is_negative() && shift_count(count) as usize >= number.magnitude_bits()) {
        return Ok(number);
    }
    Ok(and(heap, number, shift_left(heap, Int::ONE, count)?.subtract(heap, Int::ONE)))
}

/// `length` bits from bit `index` on, or all of them if `length` is negative.
fn extract_bits(heap: &Heap, number: Int, index: Int, length: Int) -> Result<Int> {
    // The zeros below bit 0 would take memory, however few of them are extracted.
    if !length.is_negative() && index.add(heap, length) <= Int::ZERO {
        return Ok(Int::ZERO);
    }
    low_bits(heap, shift_right(heap, number, index)?, length)
}

#[method(Integer, "[]")]
fn bits_at(vm: &mut Vm, this: Int, index: Value, length: Option<Value>) -> Result {
    if let Some(length) = length {
        let (index, length) = (vm.coerce(index)?, vm.coerce(length)?);
        return extract_bits(vm, this, index, length).into_value(vm);
    }
    let Some(range) = RRange::from_value(vm, index) else { return Ok(bit(this, vm.coerce(index)?).into()) };
    let inclusion = Int::small((!range.is_exclusive()).into());
    if range.begin().is_nil() {
        let count = vm.coerce::<Int>(range.end())?.add(vm, inclusion);
        if count.is_negative() || low_bits(vm, this, count)?.is_zero() {
            return Ok(0.into());
        }
        return Err(vm.argument_error("The beginless range for Integer#[] results in infinity"));
    }
    let begin = vm.coerce(range.begin())?;
    let shifted = shift_right(vm, this, begin)?;
    if !matches!(try_compare(vm, range.begin(), range.end())?, Some(Ordering::Less | Ordering::Equal)) {
        return Ok(shifted.value());
    }
    let count = vm.coerce::<Int>(range.end())?.subtract(vm, begin).add(vm, inclusion);
    low_bits(vm, shifted, count).into_value(vm)
}

#[method(Integer, "allbits?", effect = pure)]
fn has_all_bits(heap: &Heap, this: Int, mask: Int) -> bool {
    and(heap, this, mask) == mask
}

#[method(Integer, "anybits?", effect = pure)]
fn has_any_bits(heap: &Heap, this: Int, mask: Int) -> bool {
    !and(heap, this, mask).is_zero()
}

#[method(Integer, "nobits?", effect = pure)]
fn has_no_bits(heap: &Heap, this: Int, mask: Int) -> bool {
    and(heap, this, mask).is_zero()
}

#[method(Integer, "bit_length", effect = pure)]
fn bit_length(heap: &Heap, this: Int) -> usize {
    if this.is_negative() { complement(heap, this) } else { this }.magnitude_bits()
}

#[method(Integer, "size", effect = pure)]
fn size(this: Int) -> usize {
    this.magnitude_bits().div_ceil(8).max(8)
}
