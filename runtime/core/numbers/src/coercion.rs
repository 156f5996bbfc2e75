//! The `coerce` protocol, by which a number meets an operand of a class that it does not know.

use jrun_vm::prelude::*;

/// Whether `left.name(right)` is true.
pub fn holds(vm: &mut Vm, left: Value, name: Symbol, right: Value) -> Result<bool> {
    Ok(vm.call(left, name, &[right])?.is_truthy())
}

/// A value as messages about numbers name it: an immediate or a Float by itself, and any other by its class.
pub(crate) fn describe_operand(vm: &mut Vm, value: Value) -> Result<String> {
    if !value.is_pointer() || value.as_float().is_some() { vm.inspect_text(value) } else { describe_class(vm, value) }
}

/// The `to_s` of the class of `value`.
pub(crate) fn describe_class(vm: &mut Vm, value: Value) -> Result<String> {
    Ok(vm.stringify(vm.real_class_of(value).value())?.text(vm).into_owned())
}

#[cold]
pub(crate) fn coercion_error(vm: &mut Vm, this: Value, other: Value) -> Error {
    match describe_operand(vm, other) {
        Ok(shown) => vm.type_error(format!("{shown} can't be coerced into {}", vm.class_name(this))),
        Err(error) => error,
    }
}

/// What `other.coerce(this)` gives. Unless it is `required`, a missing method or a `nil` gives `None`.
fn coerce_pair(vm: &mut Vm, this: Value, other: Value, required: bool) -> Result<Option<(Value, Value)>> {
    let Some(pair) = vm.try_call(other, sym!("coerce"), &[this])? else {
        return if required { Err(coercion_error(vm, this, other)) } else { Ok(None) };
    };
    match pair.as_array().filter(|pair| pair.len() == 2) {
        Some(pair) => Ok(Some((pair.at(0), pair.at(1)))),
        None if pair.is_nil() && !required => Ok(None),
        None => Err(vm.type_error("coerce must return [x, y]")),
    }
}

pub(crate) fn coerce_both(vm: &mut Vm, this: Value, other: Value) -> Result<(Value, Value)> {
    Ok(coerce_pair(vm, this, other, true)?.unwrap_or_default())
}

#[inline(never)]
pub fn coerce_and_call(vm: &mut Vm, this: Value, name: Symbol, other: Value) -> Result {
    let (left, right) = coerce_both(vm, this, other)?;
    vm.call(left, name, &[right])
}

/// The same, giving `nil` if `other` cannot be coerced.
pub fn coerce_and_compare(vm: &mut Vm, this: Value, name: Symbol, other: Value) -> Result {
    match coerce_pair(vm, this, other, false)? {
        Some((left, right)) => vm.call(left, name, &[right]),
        None => Ok(Value::NIL),
    }
}
