//! Adding, removing and rearranging elements.

use jrun_vm::prelude::*;

use super::index::{Index, from_start, span, splice};
use super::{count_of, replace_items};
use crate::nested::is_leaf;
use crate::range::Bounds;

#[method(Array, "<<")]
fn append(heap: &Heap, this: RArray, value: Value) -> Result<RArray> {
    heap.check_frozen(this)?;
    this.push(heap, value);
    Ok(this)
}

/// Runs a method that takes any number of values on the few of a direct call.
#[inline(always)]
fn with_few(
    heap: &Heap,
    this: Value,
    values: [Value; 3],
    run: fn(&Heap, RArray, &[Value]) -> Result<RArray>,
) -> Option<Value> {
    let count = values.iter().take_while(|value| !value.is_undefined()).count();
    run(heap, this.as_array()?, &values[..count]).ok().map(RArray::value)
}

#[method(Array, "push", "append", shortcut = |heap, this, values| with_few(heap, this, values, push))]
fn push(heap: &Heap, this: RArray, values: &[Value]) -> Result<RArray> {
    heap.check_frozen(this)?;
    values.iter().for_each(|&value| this.push(heap, value));
    Ok(this)
}

#[method(Array, "unshift", "prepend", shortcut = |heap, this, values| with_few(heap, this, values, unshift))]
fn unshift(heap: &Heap, this: RArray, values: &[Value]) -> Result<RArray> {
    heap.check_frozen(this)?;
    values.iter().rev().for_each(|&value| this.unshift(heap, value));
    Ok(this)
}

#[method(Array, "pop")]
fn pop(heap: &Heap, this: RArray, count: Option<i64>) -> Result {
    heap.check_frozen(this)?;
    let Some(count) = count else { return Ok(this.pop().into()) };
    let start = this.len().saturating_sub(count_of(heap, count, "negative array size")?);
    Ok(remove(heap, this, start..this.len()).value())
}

#[method(Array, "shift")]
fn shift(heap: &Heap, this: RArray, count: Option<i64>) -> Result {
    heap.check_frozen(this)?;
    let Some(count) = count else { return Ok(this.shift().into()) };
    Ok(remove(heap, this, 0..count_of(heap, count, "negative array size")?.min(this.len())).value())
}

fn remove(heap: &Heap, this: RArray, positions: std::ops::Range<usize>) -> RArray {
    let removed = RArray::from_slice(heap, &this.items(heap)[positions.clone()]);
    this.splice(heap, positions, &[]);
    removed
}

#[method(Array, "insert")]
fn insert(heap: &Heap, this: RArray, index: i64, values: &[Value]) -> Result<RArray> {
    heap.check_frozen(this)?;
    if !values.is_empty() {
        let least = this.len() + 1;
        let too_small = || heap.index_error(format!("index {index} too small for array; minimum: -{least}"));
        splice(heap, this, from_start(index, least).ok_or_else(too_small)?, 0, values)?;
    }
    Ok(this)
}

#[method(Array, "concat")]
fn concat(vm: &mut Vm, this: RArray, others: &[Value]) -> Result<RArray> {
    vm.check_frozen(this)?;
    let added = match others {
        &[other] => vm.coerce(other)?,
        _ => {
            let all = RArray::new(vm);
            others.iter().try_for_each(|other| concat(vm, all, &[*other]).map(drop))?;
            all
        }
    };
    RArray::check_size(vm, this.len() + added.len())?;
    this.extend(vm, added.items(vm));
    Ok(this)
}

#[method(Array, "replace", "initialize_copy")]
fn replace(vm: &mut Vm, this: RArray, other: Value) -> Result<RArray> {
    vm.check_frozen(this)?;
    let other = vm.coerce(other)?;
    if !this.share(vm, other) {
        replace_items(vm, this, other);
    }
    Ok(this)
}

#[method(Primitive, "array_replace", singleton)]
fn replace_quietly(heap: &Heap, array: RArray, other: RArray) -> Result<RArray> {
    heap.check_frozen(array)?;
    replace_items(heap, array, other);
    Ok(array)
}

#[method(Array, "clear")]
fn clear(heap: &Heap, this: RArray) -> Result<RArray> {
    heap.check_frozen(this)?;
    this.truncate(0);
    Ok(this)
}

/// Ends a filtering in place: what lies between the elements that were `kept` and those not yet `seen` goes.
#[method(Primitive, "array_close_gap", singleton)]
fn close_gap(heap: &Heap, array: RArray, kept: i64, seen: i64) -> Result<()> {
    if let Some(gap) = span(kept, seen - kept, array.len()).filter(|gap| !gap.is_empty()) {
        heap.check_frozen(array)?;
        array.splice(heap, gap, &[]);
    }
    Ok(())
}

#[method(Array, "delete")]
fn delete(vm: &mut Vm, this: RArray, value: Value, block: Option<Block>) -> Result {
    let (mut kept, mut deleted) = (0, None);
    for item in this.iter() {
        if vm.is_equal(item, value)? {
            vm.check_frozen(this)?;
            deleted = Some(item);
            continue;
        } else if deleted.is_some() {
            this.set(vm, kept, item);
        }
        kept += 1;
    }
    this.truncate(kept);
    match (deleted, block) {
        (None, Some(block)) => vm.call_block(block, &[value]),
        _ => Ok(deleted.into()),
    }
}

#[method(Array, "delete_at")]
fn delete_at(heap: &Heap, this: RArray, index: i64) -> Result {
    let Some(position) = from_start(index, this.len()).filter(|&position| position < this.len()) else {
        return Ok(Value::NIL);
    };
    heap.check_frozen(this)?;
    let deleted = this.at(index);
    this.splice(heap, position..position + 1, &[]);
    Ok(deleted)
}

#[method(Array, "slice!")]
fn cut(heap: &Heap, this: RArray, index: Index, count: Option<i64>) -> Result {
    heap.check_frozen(this)?;
    let positions = match (index, count) {
        (Index::Within(bounds), None) => bounds.within(this.len()),
        (index, None) => return delete_at(heap, this, index.position(heap)?),
        (index, Some(count)) => span(index.position(heap)?, count, this.len()),
    };
    Ok(positions.map(|positions| remove(heap, this, positions)).into())
}

#[method(Array, "fill")]
fn fill(vm: &mut Vm, this: RArray, arguments: &[Value], block: Option<Block>) -> Result<RArray> {
    let fillers = usize::from(block.is_none());
    vm.check_arity(arguments.len(), fillers, fillers + 2)?;
    let [start, count] = [0, 1].map(|index| arguments.get(fillers + index).and_then(|value| value.non_nil()));
    let positions = match start {
        Some(range) if count.is_none() && RRange::from_value(vm, range).is_some() => {
            vm.coerce::<Bounds>(range)?.demand(vm, this.len())?
        }
        _ => {
            let start = start.map_or(Ok(0), |start| vm.coerce(start))?;
            let start = from_start(start, this.len()).unwrap_or(0);
            let count = count.map_or(Ok(this.len() as i64 - start as i64), |count| vm.coerce(count))?;
            start..start + count.max(0) as usize
        }
    };
    vm.check_frozen(this)?;
    if positions.is_empty() {
        return Ok(this);
    } else if positions.end > i64::MAX as usize / 8 {
        return Err(vm.argument_error("argument too big"));
    }
    RArray::check_size(vm, positions.end)?;
    this.resize(vm, positions.end.max(this.len()), Value::NIL);
    let Some(block) = block else {
        this.with_items_mut(vm, |items| items[positions].fill(arguments[0]));
        return Ok(this);
    };
    for position in positions {
        let value = vm.call_block(block, &[position.into()])?;
        if position >= this.len() {
            break;
        }
        vm.check_frozen(this)?;
        this.set(vm, position, value);
    }
    Ok(this)
}

#[method(Array, "compact")]
fn compact(heap: &Heap, this: RArray) -> RArray {
    let kept = RArray::with_capacity(heap, this.len());
    this.iter().filter_map(Value::non_nil).for_each(|item| kept.push(heap, item));
    kept
}

#[method(Array, "compact!")]
fn compact_in_place(heap: &Heap, this: RArray) -> Result<Option<RArray>> {
    heap.check_frozen(this)?;
    this.items(heap).contains(&Value::NIL).then(|| replace_quietly(heap, this, compact(heap, this))).transpose()
}

#[method(Array, "reverse")]
fn reverse(heap: &Heap, this: RArray) -> Result<RArray> {
    reverse_in_place(heap, RArray::from_slice(heap, this.items(heap)))
}

#[method(Array, "reverse!")]
fn reverse_in_place(heap: &Heap, this: RArray) -> Result<RArray> {
    heap.check_frozen(this)?;
    this.with_items_mut(heap, <[Value]>::reverse);
    Ok(this)
}

#[method(Array, "rotate")]
fn rotate(heap: &Heap, this: RArray, count: Option<i64>) -> Result<RArray> {
    rotate_in_place(heap, RArray::from_slice(heap, this.items(heap)), count)
}

#[method(Array, "rotate!")]
fn rotate_in_place(heap: &Heap, this: RArray, count: Option<i64>) -> Result<RArray> {
    heap.check_frozen(this)?;
    let count = count.unwrap_or(1).rem_euclid(this.len().max(1) as i64);
    this.with_items_mut(heap, |items| items.rotate_left(count as usize));
    Ok(this)
}

/// The flattened elements, and whether any was an Array. A negative `depth` has no limit.
fn flattened(vm: &mut Vm, this: RArray, depth: i32) -> Result<(RArray, bool)> {
    /// A cycle shows in the end, so shallow nests need not be searched for one.
    const CHECKED_EVERY: usize = 64;
    let (flat, outer) = (RArray::with_capacity(vm, this.len()), RArray::hidden(vm, 8));
    let (mut array, mut position, mut was_nested) = (this, 0, false);
    let mut plain_shape = None;
    loop {
        let Some(item) = array.get(position) else {
            let Some((resumed, parent)) =
                outer.pop().and_then(Value::as_fixnum).zip(outer.pop().and_then(Value::as_array))
            else {
                return Ok((flat, was_nested));
            };
            (array, position) = (parent, resumed as usize);
            continue;
        };
        position += 1;
        let level = outer.len() / 2;
        let stays = level == depth as usize || plain_shape == Some(item.shape());
        let Some(inner) = (if stays { None } else { vm.try_array(item)? }) else {
            plain_shape = if !stays && is_leaf(item) { Some(item.shape()) } else { plain_shape };
            flat.push(vm, item);
            continue;
        };
        outer.extend(vm, &[array.value(), position.into()]);
        if depth < 0 && level >= CHECKED_EVERY && level.is_power_of_two() && outer.items(vm).contains(&inner.value()) {
            return Err(vm.argument_error("tried to flatten recursive array"));
        }
        (array, position, was_nested) = (inner, 0, true);
        vm.poll()?;
    }
}

#[method(Array, "flatten")]
pub(crate) fn flatten(vm: &mut Vm, this: RArray, depth: OrNil<i32>) -> Result<RArray> {
    Ok(flattened(vm, this, depth.0.unwrap_or(-1))?.0)
}

#[method(Array, "flatten!")]
fn flatten_in_place(vm: &mut Vm, this: RArray, depth: OrNil<Value>) -> Result<Option<RArray>> {
    vm.check_frozen(this)?;
    let depth = depth.0.map_or(Ok(-1), |depth| vm.coerce(depth))?;
    let (flat, was_nested) = flattened(vm, this, depth)?;
    was_nested.then(|| replace_quietly(vm, this, flat)).transpose()
}
