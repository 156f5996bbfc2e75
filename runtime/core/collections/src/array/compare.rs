//! Comparing Arrays, and searching them for a value.

use jrun_numbers::comparable::Comparer;
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

use crate::nested::{Equality, hash_parts};

fn has_same_elements(vm: &mut Vm, this: RArray, other: RArray, equality: Equality) -> Result<bool> {
    let (own, others) = (this.items(vm), other.items(vm));
    Ok(std::ptr::eq(own, others)
        || own == others
        || (this.len() == other.len()
            && equality.test_parts(vm, this.value(), other.value(), this.iter().zip(other.iter()))?
            && this.len() == other.len()))
}

#[method(Array, "==")]
fn is_equal(vm: &mut Vm, this: RArray, other: Value) -> Result<bool> {
    match other.as_array() {
        Some(other) => has_same_elements(vm, this, other, Equality::Loose),
        None => Ok(vm.responds_to(other, sym!("to_ary"))? && vm.is_equal(other, this.value())?),
    }
}

#[method(Array, "eql?")]
fn is_eql(vm: &mut Vm, this: RArray, other: Value) -> Result<bool> {
    other.as_array().map_or(Ok(false), |other| has_same_elements(vm, this, other, Equality::Strict))
}

#[method(Array, "hash")]
fn hash(vm: &mut Vm, this: RArray) -> Result<u64> {
    hash_parts(vm, this.value(), this.len() as u64, || this.iter())
}

#[method(Array, "<=>")]
fn compare(vm: &mut Vm, this: RArray, other: Value) -> Result {
    let Some(other) = vm.try_array(other)? else { return Ok(Value::NIL) };
    if this == other {
        return Ok(0.into());
    } else if this.value().shape() == ShapeId::ARRAY
        && let Some(order) = Comparer::default().quickly(vm, this.value(), other.value())
    {
        return order.into_value(vm);
    }
    let difference = vm.guard_recursion(sym!("<=>"), this, other.value(), |vm| {
        let mut answers = this.iter().zip(other.iter()).map(|(a, b)| vm.call(a, sym!("<=>"), &[b]));
        answers.find(|answer| *answer != Ok(0.into())).transpose()
    })?;
    difference.flatten().map_or_else(|| this.len().cmp(&other.len()).into_value(vm), Ok)
}

/// The first position from `start` on whose element is `== value`.
#[inline]
pub(super) fn position_of(vm: &mut Vm, array: RArray, value: Value, start: usize) -> Result<Option<usize>> {
    let mut position = start;
    // Two different small Integers, or Symbols, are never equal, so a run of them is skipped in a tight loop.
    let tag_mask = if value.is_fixnum() { 1 } else { 0xff };
    let skips = (value.is_fixnum() || value.is_symbol()) && !vm.assumptions.operators_redefined.get();
    loop {
        if skips {
            let rest = array.items(vm).get(position..).unwrap_or_default();
            position +=
                rest.iter().take_while(|&&item| item != value && (item.bits() ^ value.bits()) & tag_mask == 0).count();
        }
        match array.get(position) {
            Some(item) if vm.is_equal(item, value)? => return Ok(Some(position)),
            Some(_) => position += 1,
            None => return Ok(None),
        }
    }
}

#[method(Array, "include?")]
fn includes(vm: &mut Vm, this: RArray, value: Value) -> Result<bool> {
    Ok(position_of(vm, this, value, 0)?.is_some())
}

#[method(Primitive, "array_index", singleton)]
fn index(vm: &mut Vm, array: RArray, value: Value) -> Result<Option<usize>> {
    position_of(vm, array, value, 0)
}

#[method(Primitive, "array_rindex", singleton)]
fn last_index(vm: &mut Vm, array: RArray, value: Value) -> Result<Option<usize>> {
    let mut end = array.len();
    while let Some(position) = end.min(array.len()).checked_sub(1) {
        if vm.is_equal(array.at(position as i64), value)? {
            return Ok(Some(position));
        }
        end = position;
    }
    Ok(None)
}

#[method(Primitive, "array_count", singleton)]
fn count(vm: &mut Vm, array: RArray, value: Value) -> Result<usize> {
    array.iter().try_fold(0, |count, item| Ok(count + usize::from(vm.is_equal(item, value)?)))
}

fn find_pair(vm: &mut Vm, this: RArray, side: usize, wanted: Value) -> Result<Option<RArray>> {
    for item in this.iter() {
        if let Some(pair) = vm.try_array(item)?
            && let Some(candidate) = pair.get(side)
            && vm.is_equal(candidate, wanted)?
        {
            return Ok(Some(pair));
        }
    }
    Ok(None)
}

#[method(Array, "assoc")]
fn assoc(vm: &mut Vm, this: RArray, key: Value) -> Result<Option<RArray>> {
    find_pair(vm, this, 0, key)
}

#[method(Array, "rassoc")]
fn rassoc(vm: &mut Vm, this: RArray, value: Value) -> Result<Option<RArray>> {
    find_pair(vm, this, 1, value)
}
