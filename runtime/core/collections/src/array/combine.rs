//! Building Arrays from the elements of several, or from choices among those of one.

use jrun_numbers::Int;
use jrun_vm::prelude::*;

use crate::enumerator;

/// The `values` as Arrays, in an Array that keeps them alive.
fn to_arrays(vm: &mut Vm, values: impl Iterator<Item = Value>) -> Result<RArray> {
    let arrays = RArray::new(vm);
    for value in values {
        let array: RArray = vm.coerce(value)?;
        arrays.push(vm, array.copy(vm));
    }
    Ok(arrays)
}

fn column(heap: &Heap, rows: RArray, position: usize) -> RArray {
    RArray::collect(heap, rows.items(heap).iter().map(|row| row.as_array().and_then(|row| row.get(position))))
}

#[method(Array, "transpose")]
fn transpose(vm: &mut Vm, this: RArray) -> Result<RArray> {
    let rows = to_arrays(vm, this.iter())?;
    let mut widths = rows.iter().filter_map(Value::as_array).map(RArray::len);
    let width = widths.next().unwrap_or(0);
    match widths.find(|&other| other != width) {
        Some(other) => Err(vm.index_error(format!("element size differs ({other} should be {width})"))),
        None => Ok(RArray::collect(vm, (0..width).map(|position| column(vm, rows, position)))),
    }
}

#[method(Array, "zip")]
fn zip(vm: &mut Vm, this: RArray, others: &[Value], block: Option<Block>) -> Result<Option<RArray>> {
    let rows = RArray::from_slice(vm, &[this.value()]);
    for &other in others {
        let row = match vm.try_array(other)? {
            Some(array) => array.value(),
            None if this.is_empty() => continue,
            None => vm.call(vm.classes().primitive.value(), sym!("take_zip_items"), &[other, this.len().into()])?,
        };
        rows.push(vm, row);
    }
    let Some(block) = block else {
        return Ok(Some(RArray::collect(vm, (0..this.len()).map(|position| column(vm, rows, position)))));
    };
    for (position, _) in this.iter().enumerate() {
        let tuple = column(vm, rows, position);
        match tuple.len() {
            1 if block.arity() > 1 => vm.call_block(block, &[tuple.at(0)])?,
            2 if block.arity() > 1 => vm.call_block(block, &[tuple.at(0), tuple.at(1)])?,
            _ => vm.call_block(block, &[tuple.value()])?,
        };
    }
    Ok(None)
}

#[method(Array, "product")]
fn product(vm: &mut Vm, this: RArray, others: &[Value], block: Option<Block>) -> Result<RArray> {
    let factors = to_arrays(vm, std::iter::once(this.value()).chain(others.iter().copied()))?;
    let lengths: Vec<_> = factors.iter().filter_map(Value::as_array).map(RArray::len).collect();
    let result = if block.is_some() { this } else { RArray::new(vm) };
    if lengths.contains(&0) {
        return Ok(result);
    } else if block.is_none() {
        let size = lengths.iter().try_fold(1i64, |size, &length| size.checked_mul(length as i64));
        RArray::check_size(vm, size.ok_or_else(|| vm.range_error("too big to product"))? as usize)?;
    }
    let mut positions = vec![0; lengths.len()];
    loop {
        let items = factors
            .items(vm)
            .iter()
            .zip(&positions)
            .map(|(factor, &at)| factor.as_array().and_then(|factor| factor.get(at)));
        let tuple = RArray::collect(vm, items);
        match block {
            Some(block) => drop(vm.call_block(block, &[tuple.value()])?),
            None => result.push(vm, tuple),
        }
        let Some(place) = (0..lengths.len()).rfind(|&place| positions[place] + 1 < lengths[place]) else {
            return Ok(result);
        };
        positions[place] += 1;
        positions[place + 1..].fill(0);
    }
}

/// A way to choose positions in an Array.
#[derive(Clone, Copy)]
struct Choice {
    is_ordered: bool,
    repeats: bool,
}

impl Choice {
    /// Yields every choice of `count` elements, in lexicographic order of their positions.
    fn each(self, vm: &mut Vm, array: RArray, count: i64, block: Block) -> Result<()> {
        let (items, length) = (array.copy(vm), array.len());
        let is_possible = |&count: &usize| count <= length || (self.repeats && length > 0);
        let Some(count) = usize::try_from(count).ok().filter(is_possible) else { return Ok(()) };
        RArray::check_size(vm, count)?;
        let (mut chosen, mut is_taken, mut candidate) = (Vec::with_capacity(count), vec![false; length], 0);
        let mut first_free = 0;
        loop {
            let reserved = if self.is_ordered || self.repeats { 0 } else { (count - chosen.len()).saturating_sub(1) };
            if chosen.len() == count {
                let tuple = RArray::collect(vm, chosen.iter().map(|&position| items.get(position)));
                vm.call_block(block, &[tuple.value()])?;
            } else if let Some(position) = (candidate..length - reserved).find(|&position| !is_taken[position]) {
                chosen.push(position);
                is_taken[position] = !self.repeats;
                first_free += is_taken[first_free..].iter().take_while(|&&is_taken| is_taken).count();
                candidate = if self.is_ordered { first_free } else { position };
                continue;
            }
            let Some(last) = chosen.pop() else { return Ok(()) };
            (is_taken[last], candidate, first_free) = (false, last + 1, first_free.min(last));
        }
    }

    fn size(self, vm: &mut Vm, length: i64, count: i64) -> Result<Int> {
        let pool = if self.repeats && count > 0 { length.saturating_add(count - 1) } else { length };
        if count < 0 || count > pool {
            return Ok(Int::ZERO);
        } else if self.is_ordered && self.repeats {
            return Int::new(vm, length).power(vm, Int::new(vm, count));
        }
        let factors = if self.is_ordered { count } else { count.min(pool - count) };
        (0..factors).try_fold(Int::ONE, |size, taken| {
            vm.poll()?;
            let size = size.multiply(vm, Int::new(vm, pool - taken));
            Ok(if self.is_ordered { size } else { size.divide(vm, Int::new(vm, taken + 1)) })
        })
    }
}

macro_rules! choices {
    ($($name:literal $size:literal $module:ident ($($count:tt)+) $ordered:literal $repeats:literal;)*) => {$(
        mod $module {
            use super::*;

            const CHOICE: Choice = Choice { is_ordered: $ordered, repeats: $repeats };

            #[method(Array, $name)]
            fn each(vm: &mut Vm, this: RArray, count: $($count)+, block: Option<Block>) -> Result {
                let count = Option::<Value>::from(count);
                let Some(block) = block else {
                    if !CHOICE.is_ordered {
                        vm.coerce::<i64>(count.into())?;
                    }
                    return enumerator::sized(vm, this.value(), sym!($name), sym!($size), count.as_slice());
                };
                let count = count.filter(|count| !count.is_nil() || $name != "permutation");
                let count = count.map_or(Ok(this.len() as i64), |count| vm.coerce(count))?;
                CHOICE.each(vm, this, count, block).map(|()| this.value())
            }

            #[method(Primitive, $size, singleton)]
            fn size(vm: &mut Vm, array: RArray, count: OrNil<i64>) -> Result<Int> {
                CHOICE.size(vm, array.len() as i64, count.0.unwrap_or(array.len() as i64))
            }
        }
    )*};
}

choices! {
    "combination" "combination_size" combination (Value) false false;
    "permutation" "permutation_size" permutation (Option<Value>) true false;
    "repeated_combination" "repeated_combination_size" repeated_combination (Value) false true;
    "repeated_permutation" "repeated_permutation_size" repeated_permutation (Value) true true;
}
