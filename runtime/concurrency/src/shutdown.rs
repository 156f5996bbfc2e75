//! The end of a program.

use jrun_objects::exception;
use jrun_vm::prelude::*;

use crate::{fiber_scheduler, signal, thread};

fn get_termination(vm: &mut Vm, exception: RObject) -> Termination {
    let attribute = |name| vm.ivar(exception, name).and_then(Value::as_fixnum).map(|number| number as i32);
    if vm.is_a(exception, vm.classes().system_exit) {
        return Termination::Status(attribute(sym!("status")).unwrap_or(0));
    }
    attribute(sym!("signo")).map_or(Termination::Status(1), Termination::Signal)
}

/// How the process is to end.
pub enum Termination {
    Status(i32),
    Signal(i32),
}

/// `earlier` is the exception that `$!` held before, which has a report of its own.
fn report_uncaught(vm: &mut Vm, exception: RObject, earlier: Option<RObject>) {
    // A plain signal, or a broken pipe on standard output, ends the process in silence.
    let is_plain_signal = vm.real_class_of(exception.value()) == vm.classes().signal_exception
        || (vm.is_a(exception, vm.classes().system_call_error) && vm.ivar(exception, sym!("signo")).is_some());
    if !is_plain_signal && !vm.is_a(exception, vm.classes().system_exit) {
        exception::write_error_report_until(vm, exception.value(), earlier.into());
    }
}

/// Ends the program that has returned `result`: runs exit handlers and finalizers, stops the other Threads, and reports
/// an exception that nothing has rescued.
pub fn shut_down(vm: &mut Vm, result: Result) -> Termination {
    let mut uncaught = fiber_scheduler::close_scheduler_after(vm, result).err().and_then(Error::exception);
    if let Some(handler) = signal::take_exit_trap(vm) {
        vm.set_error_info(uncaught.into());
        uncaught = vm.call(handler, sym!("call"), &[Value::fixnum(0)]).err().and_then(Error::exception).or(uncaught);
    }
    let mut last = uncaught;
    while let Some(handler) = jrun_objects::next_exit_handler(vm) {
        vm.set_error_info(last.into());
        if let Some(exception) = vm.call(handler.value(), sym!("call"), &[]).err().and_then(Error::exception) {
            report_uncaught(vm, exception, last);
            last = Some(exception);
        }
    }
    vm.set_error_info(last.into());
    thread::terminate_other_threads(vm);
    if let Some(exception) = uncaught {
        report_uncaught(vm, exception, None);
    }
    jrun_objects::run_all_finalizers(vm);
    last.map_or(Termination::Status(0), |exception| get_termination(vm, exception))
}
