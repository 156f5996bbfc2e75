//! Leaving: `raise`, `exit` and `at_exit`.

use jrun_vm::prelude::*;

use crate::exception::{exception_from, exit_error, exit_status, raise_from_caller, write_error_report};

#[method(Kernel, "raise", "fail", module_function)]
fn raise(vm: &mut Vm, arguments: Arguments) -> Result {
    let exception = exception_from(vm, arguments)?;
    Err(raise_from_caller(vm, exception))
}

#[method(Kernel, "exit", module_function)]
#[method(Process, "exit", singleton)]
fn exit(vm: &mut Vm, status: Option<Value>) -> Result {
    let status = status.map_or(Ok(0), |status| exit_status(vm, status))?;
    Err(exit_error(vm, status, RString::utf8(vm, "exit")))
}

#[method(Kernel, "abort", module_function)]
#[method(Process, "abort", singleton)]
fn abort(vm: &mut Vm, message: Option<RString>) -> Result {
    if let Some(message) = message {
        let stream = vm.global(sym!("$stderr"))?;
        vm.call(stream, sym!("puts"), &[message.value()])?;
    } else if let Some(exception) = vm.error_info().non_nil() {
        write_error_report(vm, exception);
    }
    Err(exit_error(vm, 1, message.unwrap_or_else(|| RString::utf8(vm, "exit"))))
}

#[derive(Default)]
struct ExitHandlers(Vec<RProc>);

trace_fields!(ExitHandlers: 0);

pub fn register_exit_handler(vm: &mut Vm, handler: RProc) {
    crate::binding::main_scope::remember_main_scope(vm, handler);
    vm.state::<ExitHandlers>().get_mut(vm).0.push(handler);
}

/// Takes the handler that is to run next.
pub fn next_exit_handler(heap: &Heap) -> Option<RProc> {
    heap.state::<ExitHandlers>().get_mut(heap).0.pop()
}

#[method(Kernel, "at_exit", module_function)]
fn at_exit(vm: &mut Vm, block: Option<Block>) -> Result<RProc> {
    let handler = block.ok_or_else(|| vm.argument_error("called without a block"))?.to_proc(vm);
    register_exit_handler(vm, handler);
    Ok(handler)
}
