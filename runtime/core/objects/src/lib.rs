//! The core classes Kernel, Module, Proc, Binding, Exception and TracePoint.
//!
//! Each module is a class or a family of them. Start at `kernel`.

#![forbid(unsafe_code)]

mod binding;
pub mod block;
mod callable;
pub mod exception;
pub mod globals;
mod kernel;
mod literals;
mod module;
mod names;
mod object_space;
pub mod path;
pub mod tracepoint;
mod warning;

pub use binding::main_scope::{MainVariables, await_main_scope};
pub use callable::isolation::{detach_proc, is_isolated, isolate_proc};
pub use callable::method::MethodObject;
pub use callable::procs::function_of as get_proc_function;
pub use exception::errno::{error_class, system_error};
pub use exception::location::BacktraceLimit;
pub use exception::{DetailedMessageHook, exit_status};
use jrun_vm::prelude::*;
pub use kernel::control::next_exit_handler;
pub use kernel::copy::{clone as clone_object, copy_singleton_class};
pub use module::LoadWrapper;
pub use names::is_constant_name;
pub use object_space::{is_running_finalizer, run_all_finalizers, run_due_finalizers};
pub use path::FilePath;
pub use warning::{each_line_piece, is_enabled as is_warning_enabled, write_to_stderr};

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    kernel::install(vm);
    literals::install(vm);
    module::install(vm);
    callable::method::install(vm);
    binding::install(vm);
    exception::install(vm);
    warning::install(vm);
    globals::install(vm);
    object_space::install(vm);
    tracepoint::install(vm);
}
