//! Sorting an Array, and finding its extremes.

use std::cmp::Ordering;

use jrun_numbers::comparable::Comparer;
use jrun_vm::bytecode::Instruction;
use jrun_vm::prelude::*;

use super::replace_items;
use crate::sort::{Order, Selection, sorted};

#[method(Array, "sort")]
fn sort(vm: &mut Vm, this: RArray, block: Option<Block>) -> Result<RArray> {
    sorted(vm, this, block)
}

#[method(Array, "sort!")]
fn sort_in_place(vm: &mut Vm, this: RArray, block: Option<Block>) -> Result<RArray> {
    vm.check_frozen(this)?;
    let sorted = sorted(vm, this, block)?;
    vm.check_frozen(this)?;
    replace_items(vm, this, sorted);
    Ok(this)
}

#[inline(always)]
fn extreme(vm: &mut Vm, this: RArray, count: Option<i64>, wanted: Ordering, block: Option<Block>) -> Result {
    if let Some(count) = count {
        // Equal small Integers cannot be told apart, so any way to sort them will do.
        if count >= 0
            && block.is_none()
            && this.get(0).is_some_and(|first| vm.has_builtin_method(first, sym!("<=>")))
            && let Some(mut numbers) = this.iter().map(Value::as_fixnum).collect::<Option<Vec<_>>>()
        {
            let order = |a: &i64, b: &i64| if wanted.is_lt() { a.cmp(b) } else { b.cmp(a) };
            if (count as usize) < numbers.len() {
                numbers.select_nth_unstable_by(count as usize, order);
                numbers.truncate(count as usize);
            }
            numbers.sort_unstable_by(order);
            return Ok(RArray::collect(vm, numbers.into_iter().map(Value::fixnum)).value());
        }
        let mut selection = Selection::new(vm, count, wanted, block)?;
        this.iter().try_for_each(|item| selection.offer(vm, item, item))?;
        return selection.finish(vm).into_value(vm);
    }
    let mut rest = this.iter();
    let Some(first) = rest.next() else { return Ok(Value::NIL) };
    if block.is_some() {
        let mut order = Order::new(block);
        return rest
            .try_fold(first, |best, item| Ok(if order.compare(vm, item, best)? == wanted { item } else { best }));
    }
    if let Some(number) = extreme_number(vm, this, wanted) {
        return Ok(number);
    }
    let mut comparer = Comparer::default();
    let mut is_literal = None;
    rest.try_fold(first, |best, item| {
        let is_better = match comparer.quickly(vm, item, best) {
            Some(order) => order == wanted,
            None if item.as_array().is_none()
                && item.shape() == best.shape()
                && vm.has_builtin_method(item, sym!("<=>")) =>
            {
                comparer.compare(vm, item, best)? == wanted
            }
            None if *is_literal.get_or_insert_with(|| is_called_on_literal(vm)) => {
                comparer.compare(vm, item, best)? == wanted
            }
            None => comparer.compare(vm, best, item)? == wanted.reverse(),
        };
        Ok(if is_better { item } else { best })
    })
}

/// Returns whether the running call is `[a, b].min` or `max`. There CRuby calls `<=>` on the later element, and for any other
/// Array on the earlier one.
fn is_called_on_literal(vm: &Vm) -> bool {
    let Some(caller) = vm.caller() else { return false };
    let (Some(function), Some(Instruction::Call(call))) = (caller.function, caller.instruction()) else { return false };
    let previous = (caller.pc as usize).checked_sub(1).map(|pc| &function.chunk.code[pc]);
    [sym!("min"), sym!("max")].contains(&call.name)
        && function.chunk.local(call.receiver).is_none()
        && matches!(previous, Some(Instruction::NewArray { dst, .. }) if *dst == call.receiver)
}

/// The extreme of elements that are all small Integers, or all Floats that have an order.
#[inline(always)]
fn extreme_number(heap: &Heap, array: RArray, wanted: Ordering) -> Option<Value> {
    let (&first, rest) =
        array.items(heap).split_first().filter(|(first, _)| heap.has_builtin_method(**first, sym!("<=>")))?;
    if first.is_fixnum() {
        let better = |best: Value, item: Value| {
            if (item.bits() as i64).cmp(&(best.bits() as i64)) == wanted { item } else { best }
        };
        return rest.iter().try_fold(first, |best, &item| item.is_fixnum().then(|| better(best, item)));
    }
    let best = rest.iter().try_fold((first, first.as_float()?), |best, &item| {
        let number = item.as_float()?;
        Some(if number.partial_cmp(&best.1)? == wanted { (item, number) } else { best })
    });
    best.map(|best| best.0)
}

#[method(Primitive, "array_min", singleton, shortcut = |heap, _, [array, count, _]| {
    extreme_number(heap, array.as_array().filter(|_| count.is_nil())?, Ordering::Less)
})]
fn min(vm: &mut Vm, array: RArray, count: OrNil<i64>, block: Option<Block>) -> Result {
    extreme(vm, array, count.0, Ordering::Less, block)
}

#[method(Primitive, "array_max", singleton, shortcut = |heap, _, [array, count, _]| {
    extreme_number(heap, array.as_array().filter(|_| count.is_nil())?, Ordering::Greater)
})]
fn max(vm: &mut Vm, array: RArray, count: OrNil<i64>, block: Option<Block>) -> Result {
    extreme(vm, array, count.0, Ordering::Greater, block)
}

#[method(Primitive, "array_minmax", singleton)]
fn minmax(vm: &mut Vm, array: RArray) -> Result<(Value, Value)> {
    Ok((extreme(vm, array, None, Ordering::Less, None)?, extreme(vm, array, None, Ordering::Greater, None)?))
}

/// The `count` values with the least keys, or with the greatest if `sign` is positive.
#[method(Primitive, "select_extremes", singleton)]
fn select_extremes(
    vm: &mut Vm,
    values: RArray,
    keys: RArray,
    count: i64,
    sign: i32,
    block: Option<Block>,
) -> Result<RArray> {
    let mut selection = Selection::new(vm, count, sign.cmp(&0), block)?;
    keys.iter().zip(values.iter()).try_for_each(|(key, value)| selection.offer(vm, key, value))?;
    selection.finish(vm)
}
