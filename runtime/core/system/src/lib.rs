//! The core classes IO, File, Dir, Process and Pathname, with ENV and ARGF.
//!
//! Start at [`io::stream`], which is under every IO. `sys` turns a failed system call into an exception.

#![forbid(unsafe_code)]

mod argf;
mod dir;
mod environment;
mod etc;
mod file;
pub mod io;
pub mod process;
mod program;
mod ractor;
mod sys;

pub use argf::define_line_editing;
use jrun_vm::prelude::*;
pub use program::{finish, set_data, set_script};

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    io::install(vm);
    file::install(vm);
    process::install(vm);
    dir::install(vm);
    environment::install(vm);
    argf::install(vm);
    etc::install(vm);
    ractor::install();
    vm.classes().object.define_constant(vm, "ARGV", program::arguments(vm));
    vm.define_global("$*", |vm, _| Ok(program::arguments(vm).value()), None);
    vm.hooks.end_process = Some(|vm, result| std::process::exit(finish(vm, result)));
}

/// An option that must be `true`, `false` or `nil`.
fn flag(vm: &mut Vm, name: Symbol, value: Value) -> Result<bool> {
    if matches!(value, Value::TRUE | Value::FALSE | Value::NIL) {
        return Ok(value.is_truthy());
    }
    let shown = vm.inspect_text(value)?;
    Err(vm.argument_error(format!("expected true or false as {name}: {shown}")))
}

/// A String of bytes that came from the system.
fn external_string(heap: &Heap, bytes: impl AsRef<[u8]>) -> RString {
    match jrun_text::encoding::default_external(heap) {
        Encoding::US_ASCII if !bytes.as_ref().is_ascii() => RString::binary(heap, bytes),
        encoding => RString::new(heap, bytes.as_ref(), encoding),
    }
}

/// Constants of the C library, each with its name.
macro_rules! named {
    ($($(#[$condition:meta])* $name:ident)*) => { &[$($(#[$condition])* (stringify!($name), libc::$name as i32)),*] };
}

use named;
