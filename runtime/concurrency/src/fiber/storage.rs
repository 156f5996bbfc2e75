//! Fiber storage, which a new Fiber or Thread inherits.

use jrun_vm::prelude::*;

use super::{RFiber, current};

pub fn checked_storage(heap: &Heap, storage: Value) -> Result<Option<RHash>> {
    let Some(storage) = storage.non_nil() else { return Ok(None) };
    let hash = storage.as_hash().ok_or_else(|| heap.type_error("storage must be a hash"))?;
    if storage.is_frozen() {
        return Err(heap.error(heap.classes().frozen_error, "storage must not be frozen"));
    }
    match hash.iter().find(|entry| !entry.0.is_symbol()) {
        Some((key, _)) => Err(heap.wrong_type_error(key, "Symbol")),
        None => Ok(Some(RHash::new(heap)).inspect(|copy| {
            hash.iter().filter(|entry| !entry.1.is_nil()).for_each(|(key, value)| copy.insert_plain(heap, key, value))
        })),
    }
}

fn check_own(vm: &Vm, fiber: RFiber) -> Result<()> {
    let create_error = || vm.argument_error("Fiber storage can only be accessed from the Fiber it belongs to");
    if fiber == current(vm) { Ok(()) } else { Err(create_error()) }
}

#[method(Fiber, "storage")]
fn storage(vm: &mut Vm, this: RFiber) -> Result<RHash> {
    check_own(vm, this)?;
    Ok(this.get(vm).storage.map_or_else(|| RHash::new(vm), |storage| storage.copy(vm)))
}

#[method(Fiber, "storage=")]
fn set_storage(vm: &mut Vm, this: RFiber, storage: Value) -> Result {
    check_own(vm, this)?;
    this.get_mut(vm).storage = checked_storage(vm, storage)?;
    Ok(storage)
}

#[method(Fiber, "[]", singleton)]
fn stored(vm: &mut Vm, key: Symbol) -> Option<Value> {
    current(vm).get(vm).storage?.get_plain(vm, key)
}

#[method(Fiber, "[]=", singleton)]
fn store(vm: &mut Vm, key: Symbol, value: Value) -> Result {
    let storage = *current(vm).get_mut(vm).storage.get_or_insert_with(|| RHash::new(vm));
    store_or_remove(vm, storage, key, value)
}

/// Sets an entry of a table in which `nil` means absence.
pub fn store_or_remove(vm: &mut Vm, table: RHash, key: Symbol, value: Value) -> Result {
    match value.non_nil() {
        Some(value) => table.insert_plain(vm, key, value),
        None => drop(table.remove(vm, key.into())?),
    }
    Ok(value)
}
