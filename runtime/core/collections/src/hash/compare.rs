//! Comparing and hashing Hashes.

use jrun_vm::prelude::*;

use crate::nested::{Equality, guard_hash, hash_element, mix};

/// Whether every entry of `part` is in `whole`.
fn is_within(vm: &mut Vm, part: RHash, whole: RHash, equality: Equality) -> Result<bool> {
    let outcome = vm.guard_recursion(equality.name(), part, whole.value(), |vm| {
        for (key, value) in part.iter() {
            match whole.get(vm, key)? {
                Some(other) if equality.test(vm, value, other)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    })?;
    Ok(outcome.unwrap_or(true))
}

fn has_same_entries(vm: &mut Vm, this: RHash, other: Value, equality: Equality) -> Result<bool> {
    let Some(other) = other.as_hash() else {
        return Ok(vm.responds_to(other, sym!("to_hash"))? && equality.test(vm, other, this.value())?);
    };
    let is_comparable =
        this.len() == other.len() && (this.is_empty() || this.compares_by_identity() == other.compares_by_identity());
    Ok(this == other || (is_comparable && is_within(vm, this, other, equality)?))
}

#[method(Hash, "==")]
fn is_equal(vm: &mut Vm, this: RHash, other: Value) -> Result<bool> {
    has_same_entries(vm, this, other, Equality::Loose)
}

#[method(Hash, "eql?")]
fn is_eql(vm: &mut Vm, this: RHash, other: Value) -> Result<bool> {
    has_same_entries(vm, this, other, Equality::Strict)
}

#[method(Hash, "hash")]
fn hash(vm: &mut Vm, this: RHash) -> Result<u64> {
    guard_hash(vm, this.value(), |vm| {
        let sum = this.iter().try_fold(0u64, |sum, (key, value)| {
            let (key, value) = (hash_element(vm, key)?, hash_element(vm, value)?);
            Ok::<_, Error>(sum.wrapping_add(mix(vm, key, value)))
        })?;
        Ok(mix(vm, sum, this.len() as u64))
    })
}

#[method(Hash, "<=")]
fn is_subset(vm: &mut Vm, this: RHash, other: RHash) -> Result<bool> {
    Ok(this.len() <= other.len() && is_within(vm, this, other, Equality::Loose)?)
}

#[method(Hash, "<")]
fn is_proper_subset(vm: &mut Vm, this: RHash, other: RHash) -> Result<bool> {
    Ok(this.len() < other.len() && is_subset(vm, this, other)?)
}

#[method(Hash, ">=")]
fn is_superset(vm: &mut Vm, this: RHash, other: RHash) -> Result<bool> {
    is_subset(vm, other, this)
}

#[method(Hash, ">")]
fn is_proper_superset(vm: &mut Vm, this: RHash, other: RHash) -> Result<bool> {
    is_proper_subset(vm, other, this)
}
