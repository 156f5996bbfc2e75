//! The native helpers of Enumerable, whose methods are all in Ruby.
//!
//! There, a block parameter named `packed` receives several yielded values as one Array, and none as `nil`. A
//! block `|*forwarded|` reports the arity of the method's own block.

mod sum;

use jrun_numbers::arithmetic::{Operator, multiply};
use jrun_numbers::{Int, Number};
use jrun_vm::prelude::*;

#[method(Primitive, "to_long", singleton, effect = pure)]
fn to_long(number: i64) -> i64 {
    number
}

#[method(Primitive, "check_frozen", singleton)]
fn check_frozen(heap: &Heap, object: Value) -> Result<()> {
    heap.check_frozen(object)
}

#[method(Primitive, "equal_values?", singleton)]
fn are_equal(vm: &mut Vm, left: Value, right: Value) -> Result<bool> {
    vm.is_equal(left, right)
}

#[method(Primitive, "warn_unused_block", singleton)]
fn warn_unused_block(vm: &mut Vm) -> Result<()> {
    vm.warn("given block not used")
}

#[method(Primitive, "warn_ignored_block", singleton)]
fn warn_ignored_block(vm: &mut Vm) -> Result<()> {
    vm.warn_verbose("given block not used")
}

#[method(Primitive, "warn_superseded_default", singleton)]
fn warn_superseded_default(vm: &mut Vm) -> Result<()> {
    vm.warn("block supersedes default value argument")
}

#[method(Primitive, "builtin_each?", singleton, effect = reads)]
fn has_builtin_each(heap: &Heap, source: Value) -> bool {
    heap.has_builtin_method(source, sym!("each"))
}

/// Returns whether `source` is an Array, a Hash, a Range or a Set with the built-in `each`.
#[method(Primitive, "builtin_collection?", singleton, effect = reads)]
pub(crate) fn is_builtin_collection(heap: &Heap, source: Value) -> bool {
    let is_collection = source.as_array().is_some()
        || source.as_hash().is_some()
        || RRange::from_value(heap, source).is_some()
        || crate::set::members(heap, source).is_some();
    is_collection && has_builtin_each(heap, source)
}

/// Whether `each` is known to yield exactly one value at a time.
#[method(Primitive, "yields_singly?", singleton, effect = reads)]
fn yields_singly(heap: &Heap, source: Value) -> bool {
    is_builtin_collection(heap, source)
        || (crate::enumerator::value_count(heap, source) == Some(1) && has_builtin_each(heap, source))
}

/// Whether `each` is known to yield exactly two values at a time.
#[method(Primitive, "yields_pairs?", singleton, effect = reads)]
fn yields_pairs(heap: &Heap, source: Value) -> bool {
    crate::enumerator::value_count(heap, source) == Some(2) && has_builtin_each(heap, source)
}

/// Several yielded values as one.
#[method(Primitive, "pack_values", singleton, effect = reads)]
fn pack(values: RArray) -> Value {
    if values.len() > 1 { values.value() } else { values.at(0) }
}

/// Returns whether `block` can tell the values that `source` yields from the same values packed into one: it is a
/// lambda, or its number of parameters varies. A `source` of `nil` may yield any number of values.
#[method(Primitive, "counts_values?", singleton)]
fn counts_values(heap: &Heap, source: Value, block: Block) -> bool {
    let Some(target) = block.target() else { return false };
    let parameters = &target.function.chunk.parameters;
    (target.function.is_lambda || parameters.rest || parameters.optional > 0) && !yields_singly(heap, source)
}

/// Yields `values` packed into one, except that none stay none, and that a lambda spreads them as a proc would.
#[method(Primitive, "yield_exact_values", singleton)]
fn yield_exact_values(vm: &mut Vm, values: RArray, block: Block) -> Result {
    if values.is_empty() {
        return vm.call_block(block, &[]);
    }
    let lambda = block.target().map(|target| target.function).filter(|function| function.is_lambda && values.len() > 1);
    let Some(lambda) = lambda else { return vm.call_block(block, &[pack(values)]) };
    let parameters = &lambda.chunk.parameters;
    let min_count = usize::from(parameters.required + parameters.post);
    let max_count = if parameters.rest { usize::MAX } else { min_count + usize::from(parameters.optional) };
    let mut arguments = if parameters.spreads { values.items(vm).to_vec() } else { vec![values.value()] };
    arguments.resize(arguments.len().clamp(min_count, max_count), Value::NIL);
    let result = vm.call_block(block, &arguments);
    std::hint::black_box(values);
    result
}

/// The argument of `take` and `first`.
#[method(Primitive, "to_take_count", singleton)]
fn to_take_count(heap: &Heap, count: i64) -> Result<i64> {
    match count {
        ..0 => Err(heap.argument_error("attempt to take negative size")),
        _ if count > i64::MAX / 8 => Err(heap.argument_error("array size too big")),
        _ => Ok(count),
    }
}

#[method(Primitive, "enumerable_size", singleton)]
fn size(vm: &mut Vm, source: Value, _arguments: Arguments<'_>) -> Result<Option<Value>> {
    vm.try_call(source, sym!("size"), &[])
}

/// What `resize` makes of the size of `source`, if that is a finite number.
fn derived_size(vm: &mut Vm, source: Value, resize: impl FnOnce(&Heap, Int) -> Int) -> Result {
    let size = size(vm, source, Arguments::default())?.unwrap_or(Value::NIL);
    Ok(Int::of(size).map_or(size, |size| resize(vm, size).value()))
}

#[method(Primitive, "each_slice_size", singleton)]
fn slices_size(vm: &mut Vm, source: Value, length: Int) -> Result {
    derived_size(vm, source, |heap, size| size.negate(heap).divide(heap, length.max(Int::ONE)).negate(heap))
}

#[method(Primitive, "each_cons_size", singleton)]
fn windows_size(vm: &mut Vm, source: Value, length: Int) -> Result {
    derived_size(vm, source, |heap, size| size.subtract(heap, length).add(heap, Int::ONE).max(Int::ZERO))
}

#[method(Primitive, "cycle_size", singleton)]
fn cycle_size(vm: &mut Vm, source: Value, times: OrNil<i64>) -> Result {
    match (size(vm, source, Arguments::default())?.unwrap_or(Value::NIL), times.0) {
        (size, _) if size.is_nil() || size == 0.into() => Ok(size),
        (_, None) => Ok(vm.float(f64::INFINITY)),
        (_, Some(..=0)) => Ok(0.into()),
        (size, Some(times)) => multiply(vm, size, vm.integer(times)),
    }
}

#[method(Primitive, "to_symbol", singleton, effect = pure)]
fn to_symbol(name: Symbol) -> Symbol {
    name
}

/// One step of `inject(name)`.
#[method(Primitive, "apply_operator", singleton, shortcut = |heap, _, [left, name, right]| {
    let operator = arithmetic_operator(heap, left, name.as_symbol()?)?;
    operator.on_numbers(heap, Number::of(heap, left)?, Number::of(heap, right)?).ok()
})]
fn apply_operator(vm: &mut Vm, left: Value, name: Symbol, right: Value) -> Result {
    vm.call_public(left, name, Arguments::new(&[right]))
}

/// The operator that `name` stands for, if it is the built-in one of `left`.
#[inline(always)]
fn arithmetic_operator(heap: &Heap, left: Value, name: Symbol) -> Option<Operator> {
    [Operator::Add, Operator::Multiply]
        .into_iter()
        .find(|operator| operator.name() == name && has_public_builtin(heap, left, name))
}

#[inline(always)]
fn has_public_builtin(heap: &Heap, receiver: Value, name: Symbol) -> bool {
    heap.find_method(heap.class_of(receiver), name).is_some_and(|method| {
        method.is_builtin() && method.original_name == name && method.visibility == jrun_vm::Visibility::Public
    })
}

/// What `inject(:+)` gives for a plain Array of small Integers; `nil` for anything else.
#[method(Primitive, "add_integers", singleton)]
fn add_integers(heap: &Heap, source: Value, start: Value) -> Option<Int> {
    let array = source.as_array().filter(|array| !array.is_empty() && has_builtin_each(heap, source))?;
    let start = start.as_fixnum().filter(|_| has_public_builtin(heap, start, sym!("+")))?;
    let sum =
        array.items(heap).iter().try_fold(i128::from(start), |sum, item| Some(sum + i128::from(item.as_fixnum()?)))?;
    Some(Int::wide(heap, sum))
}

/// `pattern === value`, where a Regexp need not leave its match behind.
#[method(Primitive, "matches_quietly?", singleton)]
fn matches_quietly(vm: &mut Vm, pattern: Value, value: Value) -> Result<bool> {
    if !vm.is_a(pattern, vm.classes().regexp) || !vm.has_builtin_method(pattern, sym!("===")) {
        return Ok(vm.call(pattern, sym!("==="), &[value])?.is_truthy());
    }
    let text = if value.is_symbol() { value } else { vm.try_string(value)?.into() };
    Ok(vm.call(pattern, sym!("match?"), &[text])?.is_truthy())
}

/// `pattern === value`, where a Regexp sets the `$~` of `block`, not that of the `each` that is running.
#[method(Primitive, "matches_for_block?", singleton)]
fn matches_for_block(vm: &mut Vm, pattern: Value, value: Value, block: Block) -> Result<bool> {
    let Some(target) = block.target().filter(|_| vm.is_a(pattern, vm.classes().regexp)) else {
        return Ok(vm.call(pattern, sym!("==="), &[value])?.is_truthy());
    };
    // Finding the frame of `each` costs more than a search, so a miss avoids it.
    if vm.has_builtin_method(pattern, sym!("===")) && !matches_quietly(vm, pattern, value)? {
        vm.set_last_match_in(target.parent, Value::NIL);
        return Ok(false);
    }
    let previous_match = vm.last_match();
    let is_match = vm.call(pattern, sym!("==="), &[value])?.is_truthy();
    let last_match = vm.last_match();
    vm.set_last_match(previous_match);
    vm.set_last_match_in(target.parent, last_match);
    Ok(is_match)
}

#[method(Primitive, "tally_add", singleton)]
fn tally_add(vm: &mut Vm, counts: RHash, item: Value) -> Result<()> {
    let (hash, position) = counts.find(vm, item)?;
    let count = position.map_or(0.into(), |position| counts.entry_at(position).1);
    let count = Int::of(count).ok_or_else(|| vm.wrong_type_error(count, "Integer"))?;
    let count = count.add(vm, Int::ONE).value();
    // Unlike `Hash#[]=`, it does not copy a String that becomes a key.
    if position.is_none() && !counts.is_iterating() {
        counts.append_as_is(vm, hash, item, count);
        return Ok(());
    }
    counts.store(vm, hash, position, item, count)
}

#[method(Primitive, "group_add", singleton)]
fn group_add(vm: &mut Vm, groups: RHash, key: Value, item: Value) -> Result<()> {
    let (hash, position) = groups.find(vm, key)?;
    let group = position.and_then(|position| groups.entry_at(position).1.as_array()).unwrap_or_else(|| RArray::new(vm));
    group.push(vm, item);
    if position.is_none() { groups.store(vm, hash, None, key, group.value()) } else { Ok(()) }
}

/// Adds what the block of `flat_map` gave.
#[method(Primitive, "array_add_flat", singleton)]
fn add_flat(vm: &mut Vm, array: RArray, value: Value) -> Result<()> {
    match vm.try_array(value)? {
        Some(items) => array.extend(vm, items.items(vm)),
        None => array.push(vm, value),
    }
    Ok(())
}

#[method(Primitive, "to_any_integer", singleton, effect = pure)]
fn to_any_integer(number: Int) -> Int {
    number
}

#[method(Primitive, "answers?", singleton)]
fn answers(vm: &mut Vm, object: Value, name: Symbol) -> Result<bool> {
    vm.responds_to(object, name)
}

#[method(Primitive, "warn_to_set_arguments", singleton)]
fn warn_to_set_arguments(vm: &mut Vm) -> Result<()> {
    vm.warn_deprecated("passing arguments to Enumerable#to_set is deprecated")
}

/// Whether the block is a lambda that takes the key and the value of an entry apart.
#[method(Primitive, "demands_pair?", singleton)]
fn demands_pair(block: Block) -> bool {
    block.is_lambda() && block.arity() > 1
}
