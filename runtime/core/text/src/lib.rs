//! The core classes String, Symbol, Regexp and Encoding, with `format` and `pack`.
//!
//! Start at [`view`], which reads bytes as characters for all of them, then [`string`] or [`regexp`].

#![forbid(unsafe_code)]

pub mod encoding;
pub mod escape;
pub mod format;
mod pack;
pub mod regexp;
pub mod string;
mod symbol;
pub mod view;

use jrun_vm::prelude::*;

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    encoding::install(vm);
    regexp::install(vm);
    string::install(vm);
    if let Ok(singleton) = vm.singleton_class(vm.classes().symbol.value()) {
        singleton.undefine_builtin(vm, "new");
    }
}

/// An Enumerator of unknown size over a call of `method`.
pub fn enumerator(vm: &mut Vm, receiver: impl Into<Value>, method: Symbol, arguments: Arguments<'_>) -> Result {
    let values = RArray::collect(vm, std::iter::once(method.into()).chain(arguments.values.iter().copied()));
    let copy = values.items(vm).to_vec();
    let result = vm.call_with(receiver.into(), sym!("to_enum"), Arguments { values: &copy, block: None, ..arguments });
    // The Array keeps the arguments alive during the call.
    std::hint::black_box(values);
    result
}
