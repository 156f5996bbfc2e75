//! The running program: its name, its arguments, `DATA`, and its end.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jrun_concurrency::Termination;
use jrun_objects::globals;
use jrun_vm::prelude::*;

use crate::{external_string, io};

#[derive(Default)]
struct ProgramArguments(Option<RArray>);

trace_fields!(ProgramArguments: 0);

/// `ARGV`
pub fn arguments(heap: &Heap) -> RArray {
    *heap.state::<ProgramArguments>().get_mut(heap).0.get_or_insert_with(|| RArray::new(heap))
}

/// Sets `$0` and `ARGV`.
pub fn set_script(vm: &mut Vm, script_name: &[u8], given: &[OsString]) {
    let name = vm.freeze(external_string(vm, script_name));
    globals::store(vm, sym!("$0"), name);
    vm.force_ivar(vm.define_module("Process"), sym!("argv0"), name);
    given.iter().for_each(|argument| arguments(vm).push(vm, external_string(vm, argument.as_bytes())));
}

/// Defines `DATA` as the part of a file from `offset` on.
pub fn set_data(vm: &mut Vm, path: &Path, offset: usize) {
    let values = [external_string(vm, path.as_os_str().as_bytes()).value()];
    if let Ok(file) = vm.new_instance(vm.classes().file, Arguments::new(&values))
        && vm.call(file, sym!("seek"), &[offset.into()]).is_ok()
    {
        vm.classes().object.define_constant(vm, "DATA", file);
    }
}

/// Ends the program that has given `result`, flushes all output, and gives the exit status.
pub fn finish(vm: &mut Vm, result: Result) -> i32 {
    let termination = jrun_concurrency::shut_down(vm, result);
    io::flush_at_exit(vm, matches!(termination, Termination::Status(_)));
    vm.hooks.before_exit.take().into_iter().for_each(|hook| hook(vm));
    match termination {
        Termination::Status(status) => status,
        Termination::Signal(number) => {
            jrun_concurrency::signal::die_of(number);
            1
        }
    }
}
