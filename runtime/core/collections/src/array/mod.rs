//! Array. The methods that loop over a block are in `iteration.rb`.

mod combine;
mod compare;
mod edit;
mod index;
mod order;
mod random;
mod sets;
mod text;

pub(crate) use edit::flatten;
pub(crate) use index::from_start;
use jrun_vm::prelude::*;
pub(crate) use text::join;

/// A number of elements that a program has asked for.
#[inline]
pub(crate) fn count_of(heap: &Heap, count: i64, complaint: &str) -> Result<usize> {
    usize::try_from(count).map_err(|_| heap.argument_error(complaint))
}

/// Gives `this` the elements of `other`, which may be the same Array.
pub(crate) fn replace_items(heap: &Heap, this: RArray, other: RArray) {
    if this != other {
        this.truncate(0);
        this.extend(heap, other.items(heap));
    }
}

#[method(Array, "[]", singleton)]
fn from_elements(heap: &Heap, this: RModule, elements: &[Value]) -> RArray {
    let array = RArray::with_class(heap, this);
    array.extend(heap, elements);
    array
}

#[method(Array, "try_convert", singleton)]
fn try_convert(vm: &mut Vm, value: Value) -> Result<Option<RArray>> {
    vm.try_array(value)
}

#[method(Kernel, "Array", module_function)]
fn convert(vm: &mut Vm, value: Value) -> Result<RArray> {
    let converted = match vm.try_array(value)? {
        None => vm.try_convert(value, "Array", sym!("to_a"))?,
        array => array,
    };
    Ok(converted.unwrap_or_else(|| RArray::from_slice(vm, &[value])))
}

/// Empties the Array and makes room for `size` elements. Gives the size.
#[method(Primitive, "array_prepare", singleton)]
fn prepare(heap: &Heap, array: RArray, size: i64) -> Result<usize> {
    heap.check_frozen(array)?;
    let size = count_of(heap, size, "negative array size")?;
    RArray::check_size(heap, size)?;
    array.truncate(0);
    array.reserve(heap, size);
    Ok(size)
}

#[method(Primitive, "array_initialize", singleton)]
fn initialize(heap: &Heap, array: RArray, size: i64, filler: Value) -> Result<RArray> {
    array.resize(heap, prepare(heap, array, size)?, filler);
    Ok(array)
}

#[method(Primitive, "array_with_capacity", singleton)]
fn with_capacity_of(heap: &Heap, model: RArray) -> RArray {
    RArray::with_capacity(heap, model.len())
}

#[method(Primitive, "array_size", singleton, effect = reads)]
fn enumerator_size(array: RArray) -> usize {
    array.len()
}

#[method(Primitive, "try_array", singleton)]
fn try_array(vm: &mut Vm, value: Value) -> Result<Option<RArray>> {
    vm.try_array(value)
}

#[method(Array, "length", "size", effect = reads)]
fn length(this: RArray) -> usize {
    this.len()
}

#[method(Array, "empty?", effect = reads)]
fn is_empty(this: RArray) -> bool {
    this.is_empty()
}

#[method(Array, "to_a")]
fn to_a(heap: &Heap, this: RArray) -> RArray {
    if heap.real_class_of(this.value()) == heap.classes().array { this } else { this.copy(heap) }
}

#[method(Array, "to_ary", "deconstruct", effect = pure)]
fn itself(this: Value) -> Value {
    this
}

#[method(Array, "freeze")]
fn freeze(heap: &Heap, this: RArray) -> RArray {
    heap.freeze(this)
}

#[method(Array, "+")]
fn concatenate(heap: &Heap, this: RArray, other: RArray) -> Result<RArray> {
    this.sum(heap, other, false)
}

#[method(Array, "*")]
fn repeat(vm: &mut Vm, this: RArray, times: Value) -> Result {
    if !times.is_fixnum()
        && let Some(separator) = vm.try_string(times)?
    {
        return join(vm, this, Some(separator.value())).into_value(vm);
    }
    let times = vm.coerce(times)?;
    let size = count_of(vm, times, "negative argument")?.saturating_mul(this.len());
    if size > i64::MAX as usize / 8 {
        return Err(vm.argument_error("argument too big"));
    }
    RArray::check_size(vm, size)?;
    let repeated = RArray::with_capacity(vm, size);
    match this.items(vm) {
        &[only] => repeated.resize(vm, size, only),
        items => (0..size / items.len().max(1)).for_each(|_| repeated.extend(vm, items)),
    }
    Ok(repeated.value())
}
