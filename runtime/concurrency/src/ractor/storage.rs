//! Ractor-local storage.

use foldhash::HashMap;
use jrun_vm::prelude::*;

use super::{RRactor, get_current_ractor};

#[derive(Default)]
pub struct Storage {
    values: HashMap<Symbol, Value>,
    /// The Mutex under which `store_if_absent` runs its block.
    mutex: Option<Value>,
}

trace_fields!(Storage: values, mutex);

#[method(Ractor, "[]", singleton)]
fn get_local(vm: &mut Vm, key: Symbol) -> Option<Value> {
    get_current_ractor(vm).get(vm).storage.values.get(&key).copied()
}

#[method(Ractor, "[]=", singleton)]
fn set_local(vm: &mut Vm, key: Symbol, value: Value) -> Value {
    get_current_ractor(vm).get_mut(vm).storage.values.insert(key, value);
    value
}

fn check_current(vm: &Vm, ractor: RRactor, verb: &str) -> Result<()> {
    if ractor == get_current_ractor(vm) {
        return Ok(());
    }
    Err(vm.runtime_error(format!("Cannot {verb} ractor local storage for non-current ractor")))
}

#[method(Ractor, "[]")]
fn get_local_of(vm: &mut Vm, this: RRactor, key: Symbol) -> Result<Option<Value>> {
    check_current(vm, this, "get").map(|()| get_local(vm, key))
}

#[method(Ractor, "[]=")]
fn set_local_of(vm: &mut Vm, this: RRactor, key: Symbol, value: Value) -> Result {
    check_current(vm, this, "set").map(|()| set_local(vm, key, value))
}

#[method(Ractor, "store_if_absent", singleton)]
fn store_if_absent(vm: &mut Vm, key: Symbol, block: Option<Block>) -> Result {
    if let Some(value) = get_local(vm, key) {
        return Ok(value);
    }
    let block = block.ok_or_else(|| vm.no_block_error())?;
    let new_mutex = vm.allocate_instance(vm.define_class("Thread::Mutex", vm.classes().object))?;
    let mutex = *get_current_ractor(vm).get_mut(vm).storage.mutex.get_or_insert(new_mutex);
    vm.call(mutex, sym!("lock"), &[])?;
    let result = match get_local(vm, key) {
        Some(value) => Ok(value),
        None => vm.call_block(block, &[Value::NIL]).map(|value| set_local(vm, key, value)),
    };
    vm.call(mutex, sym!("unlock"), &[]).and(result)
}
