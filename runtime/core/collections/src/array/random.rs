//! Shuffling and sampling, which draw their numbers in CRuby's order.

use std::collections::BTreeMap;

use jrun_numbers::random::Source;
use jrun_vm::prelude::*;

fn source(vm: &mut Vm, keywords: Keywords) -> Result<Source> {
    match keywords.take(vm, [sym!("random")])? {
        [Some(object)] => Source::of(vm, object),
        [None] => Source::default(vm),
    }
}

#[method(Array, "shuffle")]
fn shuffle(vm: &mut Vm, this: RArray, keywords: Keywords) -> Result<RArray> {
    shuffle_in_place(vm, RArray::from_slice(vm, this.items(vm)), keywords)
}

#[method(Array, "shuffle!")]
fn shuffle_in_place(vm: &mut Vm, this: RArray, keywords: Keywords) -> Result<RArray> {
    let (source, length) = (source(vm, keywords)?, this.len());
    vm.check_frozen(this)?;
    for last in (1..length).rev() {
        let other = source.index(vm, last + 1)?;
        if this.len() != length {
            return Err(vm.runtime_error("modified during shuffle"));
        }
        this.with_items_mut(vm, |items| items.swap(last, other));
    }
    Ok(this)
}

fn sample_one(heap: &Heap, this: Value, [count, ..]: [Value; 3]) -> Option<Value> {
    let this = this.as_array().filter(|this| count.is_undefined() && this.len() > 1)?;
    this.get(Source::default(heap).ok()?.builtin_index(heap, this.len())?)
}

#[method(Array, "sample", shortcut = sample_one)]
fn sample(vm: &mut Vm, this: RArray, count: Option<i64>, keywords: Keywords) -> Result {
    /// Up to this many are numbered among the elements that remain, in their order; more are drawn as by a shuffle.
    const MOST_IN_ORDER: usize = 10;
    let (source, length) = (source(vm, keywords)?, this.len());
    let Some(count) = count else { return Ok(this.get(if length < 2 { 0 } else { source.index(vm, length)? }).into()) };
    let count = super::count_of(vm, count, "negative sample number")?.min(length);
    let (sample, mut taken, mut moved) = (RArray::with_capacity(vm, count), [0; MOST_IN_ORDER], BTreeMap::new());
    for turn in 0..count {
        let drawn = source.index(vm, length - turn)?;
        let position = if count <= MOST_IN_ORDER {
            let position = taken[..turn].iter().fold(drawn, |position, &gone| position + usize::from(gone <= position));
            taken[turn] = position;
            taken[position - drawn..=turn].rotate_right(1);
            position
        } else {
            moved.insert(drawn + turn, moved.get(&turn).copied().unwrap_or(turn)).unwrap_or(drawn + turn)
        };
        this.get(position).into_iter().for_each(|item| sample.push(vm, item));
    }
    Ok(sample.value())
}
