//! Which names are valid for each kind of variable.

use jrun_vm::bytecode::is_identifier;
use jrun_vm::bytecode::unicode::is_later_character;
use jrun_vm::prelude::*;

pub fn is_constant(bytes: &[u8]) -> bool {
    let is_capital = |first: char| {
        !is_later_character(first)
            && (first.is_uppercase() || (first.to_lowercase().ne([first]) && !first.is_lowercase()))
    };
    is_identifier(bytes) && (bytes[0].is_ascii_uppercase() || String::from_utf8_lossy(bytes).starts_with(is_capital))
}

/// Returns whether `name` can name a constant.
pub fn is_constant_name(name: Symbol) -> bool {
    is_constant(name.bytes())
}

pub fn is_local(bytes: &[u8]) -> bool {
    is_identifier(bytes) && !is_constant(bytes)
}

pub fn constant(vm: &mut Vm, owner: RModule, name: Value) -> Result<Symbol> {
    let symbol: Symbol = vm.coerce(name)?;
    if is_constant_name(symbol) {
        return Ok(symbol);
    }
    Err(vm.name_error(format!("wrong constant name {symbol}"), owner, name))
}

fn prefixed(vm: &mut Vm, owner: Value, name: Value, sigils: u8, kind: &str) -> Result<Symbol> {
    let symbol: Symbol = vm.coerce(name)?;
    if symbol.is_identifier_with_sigils(sigils) {
        return Ok(symbol);
    }
    Err(vm.name_error(format!("'{symbol}' is not allowed as {kind} variable name"), owner, name))
}

#[inline]
pub fn is_instance_variable(name: Symbol) -> bool {
    name.is_identifier_with_sigils(1)
}

pub fn instance_variable(vm: &mut Vm, owner: Value, name: Value) -> Result<Symbol> {
    prefixed(vm, owner, name, 1, "an instance")
}

pub fn class_variable(vm: &mut Vm, owner: RModule, name: Value) -> Result<Symbol> {
    prefixed(vm, owner.value(), name, 2, "a class")
}
