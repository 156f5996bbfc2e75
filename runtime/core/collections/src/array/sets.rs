//! Arrays as sets.

use jrun_vm::prelude::*;

use super::replace_items;

/// Values to look others up in with `eql?`. A few are searched in turn, and then need no `hash`.
#[derive(Clone, Copy)]
enum Members {
    Few(RArray),
    Many(RHash),
}

impl Members {
    const MOST_SEARCHED: usize = 16;

    fn of(vm: &mut Vm, array: RArray, is_small: bool) -> Result<Self> {
        if is_small {
            return Ok(Self::Few(array));
        }
        let hash = RHash::with_capacity(vm, array.len());
        array.iter().try_for_each(|item| Self::Many(hash).add(vm, item).map(drop))?;
        Ok(Self::Many(hash))
    }

    fn contains(self, vm: &mut Vm, value: Value) -> Result<bool> {
        match self {
            Self::Few(array) => Ok(array
                .iter()
                .map(|item| vm.is_eql(value, item))
                .find(|found| *found != Ok(false))
                .transpose()?
                .is_some()),
            Self::Many(hash) => Ok(hash.get(vm, value)?.is_some()),
        }
    }

    /// Whether the value was new.
    fn add(self, vm: &mut Vm, value: Value) -> Result<bool> {
        match self {
            Self::Few(_) if self.contains(vm, value)? => return Ok(false),
            Self::Few(array) => array.push(vm, value),
            Self::Many(hash) => match hash.find(vm, value)? {
                (code, None) => hash.append_as_is(vm, code, value, Value::TRUE),
                _ => return Ok(false),
            },
        }
        Ok(true)
    }
}

fn filtered(vm: &mut Vm, array: RArray, mut keeps: impl FnMut(&mut Vm, Value) -> Result<bool>) -> Result<RArray> {
    let kept = RArray::new(vm);
    for item in array.iter() {
        if keeps(vm, item)? {
            kept.push(vm, item);
        }
    }
    Ok(kept)
}

fn fold(
    vm: &mut Vm,
    this: RArray,
    others: &[Value],
    combine: fn(&mut Vm, RArray, RArray) -> Result<RArray>,
) -> Result<RArray> {
    others.iter().try_fold(this.copy(vm), |result, &other| {
        let other = vm.coerce(other)?;
        combine(vm, result, other)
    })
}

#[method(Array, "-")]
fn subtract(vm: &mut Vm, this: RArray, other: RArray) -> Result<RArray> {
    let removed = Members::of(vm, other, this.len().min(other.len()) <= Members::MOST_SEARCHED)?;
    filtered(vm, this, |vm, item| Ok(!removed.contains(vm, item)?))
}

#[method(Array, "difference")]
fn difference(vm: &mut Vm, this: RArray, others: &[Value]) -> Result<RArray> {
    fold(vm, this, others, subtract)
}

#[method(Array, "&")]
fn intersect(vm: &mut Vm, this: RArray, other: RArray) -> Result<RArray> {
    match Members::of(vm, other, this.len().max(other.len()) <= Members::MOST_SEARCHED)? {
        Members::Many(wanted) => filtered(vm, this, |vm, item| Ok(wanted.remove(vm, item)?.is_some())),
        wanted => {
            let seen = Members::Few(RArray::new(vm));
            filtered(vm, this, |vm, item| Ok(wanted.contains(vm, item)? && seen.add(vm, item)?))
        }
    }
}

#[method(Array, "intersection")]
fn intersection(vm: &mut Vm, this: RArray, others: &[Value]) -> Result<RArray> {
    fold(vm, this, others, intersect)
}

#[method(Array, "intersect?")]
fn intersects(vm: &mut Vm, this: RArray, other: RArray) -> Result<bool> {
    let is_small = this.len().max(other.len()) <= Members::MOST_SEARCHED;
    let (probes, members) = if is_small || other.len() < this.len() { (this, other) } else { (other, this) };
    let members = Members::of(vm, members, is_small)?;
    probes.iter().map(|item| members.contains(vm, item)).find(|found| *found != Ok(false)).unwrap_or(Ok(false))
}

#[method(Array, "|")]
fn unite(vm: &mut Vm, this: RArray, other: RArray) -> Result<RArray> {
    union(vm, this, &[other.value()])
}

#[method(Array, "union")]
fn union(vm: &mut Vm, this: RArray, others: &[Value]) -> Result<RArray> {
    let all = fold(vm, this, others, |vm, first, second| super::concatenate(vm, first, second))?;
    let seen = Members::of(vm, RArray::new(vm), all.len() <= Members::MOST_SEARCHED)?;
    filtered(vm, all, |vm, item| seen.add(vm, item))
}

#[method(Array, "uniq")]
fn unique(vm: &mut Vm, this: RArray, block: Option<Block>) -> Result<RArray> {
    if this.len() <= 1 {
        return Ok(this.copy(vm));
    }
    let seen = Members::Many(RHash::with_capacity(vm, this.len().min(1 << 15)));
    filtered(vm, this, |vm, item| {
        let key = block.map_or(Ok(item), |block| vm.call_block(block, &[item]))?;
        seen.add(vm, key)
    })
}

#[method(Array, "uniq!")]
fn unique_in_place(vm: &mut Vm, this: RArray, block: Option<Block>) -> Result<Option<RArray>> {
    vm.check_frozen(this)?;
    let kept = unique(vm, this, block)?;
    vm.check_frozen(this)?;
    Ok((kept.len() != this.len()).then_some(this).inspect(|_| replace_items(vm, this, kept)))
}
