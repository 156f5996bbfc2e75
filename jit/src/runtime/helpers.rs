//! The functions that compiled code calls with no anchor. None runs Ruby code or looks at the stack.

use jrun_vm::frame::Record;
use jrun_vm::heap::{Header, flags};
use jrun_vm::module::Body;
use jrun_vm::{Heap, RArray, RHash, RModule, RString, Value, Visibility, Vm};

use crate::Jit;

// These are called through the stub that keeps all registers.

/// Tells whether the code must exit for a full poll.
pub extern "C" fn poll(vm: &mut Vm) -> u64 {
    vm.poll_quietly().into()
}

pub extern "C" fn allocate(heap: &Heap, size: usize) -> *mut u8 {
    heap.allocate_cell(size).as_ptr()
}

pub extern "C" fn box_float(heap: &Heap, bits: u64) -> Value {
    heap.float(f64::from_bits(bits))
}

pub extern "C" fn remember(heap: &Heap, owner: &Header) {
    heap.remember(owner);
}

pub extern "C" fn remember_element(heap: &Heap, array: RArray, slot: &Value) {
    heap.slot_barrier(array.header(), array.len(), slot, *slot);
}

pub extern "C" fn make_room(heap: &Heap, array: RArray) {
    array.reserve(heap, 1);
}

// These are called directly.

pub extern "C" fn start_boxed(heap: &Heap, stub: Record) -> Record {
    stub.start_in_heap(heap)
}

pub extern "C" fn finish_record(heap: &Heap, record: Record) {
    record.finish(heap);
}

pub extern "C" fn swap_error_info(vm: &Vm, exception: Value) -> Value {
    let saved = vm.error_info();
    vm.set_error_info(exception.defined().unwrap_or(saved));
    saved
}

/// The function of the method that a call with `count` arguments finds, if it is plain Ruby and takes just those. Its
/// context is left in the mailbox. `false` otherwise.
pub extern "C" fn find_plain_method(vm: &Vm, receiver: Value, name: Value, count: Value, is_private: Value) -> Value {
    let method = name.as_symbol().and_then(|name| vm.find_method(vm.class_of(receiver), name));
    let method = method.filter(|method| is_private.is_truthy() || method.visibility == Visibility::Public);
    match method.map(|method| (method, method.loaded_body())) {
        Some((method, Body::Ruby(function))) if count == Value::from(function.plain_arity) => {
            Jit::of(vm).mailbox.result.set(method.context(vm).value().bits());
            function.value()
        }
        _ => Value::FALSE,
    }
}

pub extern "C" fn new_string(heap: &Heap, template: RString, chilled: Value) -> RString {
    template.instantiate(heap, chilled.is_truthy())
}

pub extern "C" fn new_hash(heap: &Heap) -> RHash {
    RHash::new(heap)
}

pub extern "C" fn is_empty_hash(_: &Heap, value: Value) -> Value {
    value.as_hash().is_some_and(RHash::is_empty).into()
}

pub extern "C" fn is_plain_block(heap: &Heap, value: Value) -> Value {
    heap.plain_block_from(value).is_some().into()
}

pub extern "C" fn is_a(heap: &Heap, value: Value, module: RModule) -> Value {
    heap.is_a(value, module).into()
}

pub extern "C" fn get_ractor_id(heap: &Heap) -> Value {
    Value::fixnum(heap.get_ractor_id().0.into())
}

pub extern "C" fn has_ivar(heap: &Heap, object: Value, name: Value) -> Value {
    name.as_symbol().and_then(|name| heap.ivar(object, name)).is_some().into()
}

// These give the undefined marker where the method itself must be called.

pub extern "C" fn class_variable(heap: &Heap, scope: RModule, name: Value) -> Value {
    name.as_symbol().and_then(|name| scope.class_variable(heap, name).ok()).unwrap_or(Value::UNDEFINED)
}

pub extern "C" fn set_class_variable(heap: &Heap, scope: RModule, name: Value, value: Value) -> Value {
    name.as_symbol()
        .and_then(|name| scope.set_class_variable(heap, name, value).ok())
        .map_or(Value::UNDEFINED, |()| value)
}

pub extern "C" fn splat_to_rest(heap: &Heap, splat: Value) -> Value {
    let is_keywords = |last: Value| last.as_hash().is_some_and(|hash| hash.header().has(flags::RUBY2_KEYWORDS));
    let array = splat.as_array().filter(|array| !is_keywords(array.at(-1)));
    array.map_or(Value::UNDEFINED, |array| RArray::from_slice(heap, array.items(heap)).value())
}

pub extern "C" fn strings_equal(_: &Heap, left: RString, right: Value) -> Value {
    right.as_string().map_or(Value::UNDEFINED, |right| left.equals(right).into())
}

pub extern "C" fn hash_get(heap: &Heap, hash: RHash, key: Value) -> Value {
    match hash.plain_hash(heap, key).map(|code| hash.find_plain(code, key)) {
        Some(Some(position)) => hash.entry_at(position).1,
        Some(None) if hash.default_proc().is_none() => hash.default_value(),
        _ => Value::UNDEFINED,
    }
}

pub extern "C" fn hash_has_key(heap: &Heap, hash: RHash, key: Value) -> Value {
    hash.plain_hash(heap, key).map_or(Value::UNDEFINED, |code| hash.find_plain(code, key).is_some().into())
}

pub extern "C" fn hash_set(heap: &Heap, hash: RHash, key: Value, value: Value) -> Value {
    let code = hash.plain_hash(heap, key).filter(|_| !hash.value().is_frozen());
    code.and_then(|code| hash.store(heap, code, hash.find_plain(code, key), key, value).ok())
        .map_or(Value::UNDEFINED, |()| value)
}

// Functions of Floats.

pub extern "C" fn power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

pub extern "C" fn log(number: f64) -> f64 {
    number.ln()
}

pub extern "C" fn sin(number: f64) -> f64 {
    number.sin()
}

pub extern "C" fn cos(number: f64) -> f64 {
    number.cos()
}

pub extern "C" fn exp(number: f64) -> f64 {
    number.exp()
}
