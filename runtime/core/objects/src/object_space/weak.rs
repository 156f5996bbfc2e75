//! ObjectSpace::WeakMap and ObjectSpace::WeakKeyMap.

use std::cell::RefCell;

use indexmap::IndexMap;
use jrun_vm::heap::Liveness;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

/// It compares by identity, and holds neither keys nor values.
#[derive(Default)]
struct WeakMap(RefCell<IndexMap<Value, Value>>);

impl Trace for WeakMap {
    const HAS_WEAK_REFERENCES: bool = true;

    fn trace(&self, _: &mut Tracer<'_>) {}

    fn forget_dead(&self, liveness: &Liveness<'_>) {
        self.0.borrow_mut().retain(|&key, &mut value| liveness.is_alive(key) && liveness.is_alive(value));
    }
}

/// The entries by the hash of their keys. It holds only the values.
#[derive(Default)]
struct WeakKeyMap(RefCell<IndexMap<u64, Vec<(Value, Value)>>>);

impl Trace for WeakKeyMap {
    const HAS_WEAK_REFERENCES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.borrow().values().flatten().for_each(|entry| tracer.mark(entry.1));
    }

    fn forget_dead(&self, liveness: &Liveness<'_>) {
        self.0.borrow_mut().retain(|_, entries| {
            entries.retain(|entry| liveness.is_alive(entry.0));
            !entries.is_empty()
        });
    }
}

pub fn define_classes(vm: &Vm) {
    let class = vm.define_class("ObjectSpace::WeakMap", vm.classes().object);
    class.include_builtin(vm, vm.classes().enumerable);
    class.set_allocator(Allocator::Native(|heap, class| Gc::new(heap, class, WeakMap::default()).value()));
    let class = vm.define_class("ObjectSpace::WeakKeyMap", vm.classes().object);
    class.set_allocator(Allocator::Native(|heap, class| Gc::new(heap, class, WeakKeyMap::default()).value()));
}

#[method(ObjectSpace::WeakMap, "[]")]
fn get(this: Gc<WeakMap>, key: Value) -> Option<Value> {
    this.0.borrow().get(&key).copied()
}

#[method(ObjectSpace::WeakMap, "[]=")]
fn set(this: Gc<WeakMap>, key: Value, value: Value) -> Value {
    this.0.borrow_mut().insert(key, value);
    value
}

#[method(ObjectSpace::WeakMap, "key?", "include?", "member?")]
fn has_key(this: Gc<WeakMap>, key: Value) -> bool {
    get(this, key).is_some()
}

#[method(ObjectSpace::WeakMap, "delete")]
fn delete(vm: &mut Vm, this: Gc<WeakMap>, key: Value, block: Option<Block>) -> Result {
    let removed = this.0.borrow_mut().swap_remove(&key);
    removed.map_or_else(|| block.map_or(Ok(Value::NIL), |block| vm.call_block(block, &[key])), Ok)
}

#[method(ObjectSpace::WeakMap, "size", "length")]
fn size(this: Gc<WeakMap>) -> usize {
    this.0.borrow().len()
}

#[method(ObjectSpace::WeakMap, "keys")]
fn keys(heap: &Heap, this: Gc<WeakMap>) -> RArray {
    RArray::collect(heap, this.0.borrow().keys().copied())
}

#[method(ObjectSpace::WeakMap, "values")]
fn values(heap: &Heap, this: Gc<WeakMap>) -> RArray {
    RArray::collect(heap, this.0.borrow().values().copied())
}

fn yield_parts(
    vm: &mut Vm,
    map: Gc<WeakMap>,
    block: Option<Block>,
    parts: std::ops::Range<usize>,
) -> Result<Gc<WeakMap>> {
    let mut entries = keys(vm, map).iter().zip(values(vm, map).iter());
    entries
        .try_for_each(|(key, value)| {
            vm.call_block(block.ok_or_else(|| vm.no_block_error())?, &[key, value][parts.clone()]).map(drop)
        })
        .map(|()| map)
}

#[method(ObjectSpace::WeakMap, "each", "each_pair")]
fn each(vm: &mut Vm, this: Gc<WeakMap>, block: Option<Block>) -> Result<Gc<WeakMap>> {
    yield_parts(vm, this, block, 0..2)
}

#[method(ObjectSpace::WeakMap, "each_key")]
fn each_key(vm: &mut Vm, this: Gc<WeakMap>, block: Option<Block>) -> Result<Gc<WeakMap>> {
    yield_parts(vm, this, block, 0..1)
}

#[method(ObjectSpace::WeakMap, "each_value")]
fn each_value(vm: &mut Vm, this: Gc<WeakMap>, block: Option<Block>) -> Result<Gc<WeakMap>> {
    yield_parts(vm, this, block, 1..2)
}

#[method(ObjectSpace::WeakMap, "inspect")]
fn inspect(vm: &mut Vm, this: Gc<WeakMap>) -> Result<String> {
    let mut text = vm.default_to_s(this.value()).trim_end_matches('>').to_owned();
    for (index, (key, value)) in keys(vm, this).iter().zip(values(vm, this).iter()).enumerate() {
        let mut show =
            |value: Value| if value.is_pointer() { Ok(vm.default_to_s(value)) } else { vm.inspect_text(value) };
        text += &format!("{} {} => {}", if index == 0 { ":" } else { "," }, show(key)?, show(value)?);
    }
    Ok(text + ">")
}

/// The hash of `key`, and the entry whose key is `eql?` to it.
fn find(vm: &mut Vm, map: Gc<WeakKeyMap>, key: Value) -> Result<(u64, Option<(Value, Value)>)> {
    let hash = vm.hash_of(key)?;
    let entry_at = |index: usize| map.0.borrow().get(&hash)?.get(index).copied();
    for entry in (0..).map_while(entry_at) {
        if vm.is_eql(key, entry.0)? {
            return Ok((hash, Some(entry)));
        }
    }
    Ok((hash, None))
}

#[method(ObjectSpace::WeakKeyMap, "[]")]
fn get_by_equal_key(vm: &mut Vm, this: Gc<WeakKeyMap>, key: Value) -> Result<Option<Value>> {
    Ok(find(vm, this, key)?.1.map(|entry| entry.1))
}

#[method(ObjectSpace::WeakKeyMap, "getkey")]
fn equal_key(vm: &mut Vm, this: Gc<WeakKeyMap>, key: Value) -> Result<Option<Value>> {
    Ok(find(vm, this, key)?.1.map(|entry| entry.0))
}

#[method(ObjectSpace::WeakKeyMap, "key?")]
fn has_equal_key(vm: &mut Vm, this: Gc<WeakKeyMap>, key: Value) -> Result<bool> {
    Ok(find(vm, this, key)?.1.is_some())
}

/// Removes the entry whose key is `eql?` to `key`, and gives it with the hash.
fn take(vm: &mut Vm, map: Gc<WeakKeyMap>, key: Value) -> Result<(u64, Option<(Value, Value)>)> {
    let (hash, found) = find(vm, map, key)?;
    map.0.borrow_mut().get_mut(&hash).into_iter().for_each(|entries| entries.retain(|&entry| Some(entry) != found));
    Ok((hash, found))
}

#[method(ObjectSpace::WeakKeyMap, "[]=")]
fn set_by_equal_key(vm: &mut Vm, this: Gc<WeakKeyMap>, key: Value, value: Value) -> Result {
    if !key.is_pointer() || key.is_integer() || key.as_float().is_some() {
        return Err(vm.argument_error("WeakKeyMap keys must be garbage collectable"));
    }
    let (hash, found) = take(vm, this, key)?;
    this.write(vm).0.borrow_mut().entry(hash).or_default().push((found.map_or(key, |entry| entry.0), value));
    Ok(value)
}

#[method(ObjectSpace::WeakKeyMap, "delete")]
fn delete_by_equal_key(vm: &mut Vm, this: Gc<WeakKeyMap>, key: Value, block: Option<Block>) -> Result {
    match (take(vm, this, key)?.1, block) {
        (None, Some(block)) => vm.call_block(block, &[key]),
        (found, _) => Ok(found.map(|entry| entry.1).into()),
    }
}

#[method(ObjectSpace::WeakKeyMap, "clear")]
fn clear(this: Gc<WeakKeyMap>) -> Gc<WeakKeyMap> {
    this.0.take();
    this
}

#[method(ObjectSpace::WeakKeyMap, "inspect")]
fn inspect_key_map(heap: &Heap, this: Gc<WeakKeyMap>) -> String {
    format!(
        "{} size={}>",
        heap.default_to_s(this.value()).trim_end_matches('>'),
        this.0.borrow().values().flatten().count()
    )
}
