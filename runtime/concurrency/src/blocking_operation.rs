//! System calls that no descriptor can be polled for, which a Fiber scheduler may run in another Thread.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use crate::blocking::run_blocking;
use crate::fiber_scheduler::get_current_scheduler;

/// The argument of the hook `blocking_operation_wait`. It holds the call until that starts or the hook returns.
struct BlockingOperation(Option<Box<dyn FnMut() -> io::Result<()> + Send>>);

trace_fields!(BlockingOperation);

/// Like `run_blocking`, but in a non-blocking Fiber it offers `call` to the scheduler.
pub fn run_offloadable<T: Send + 'static, E: Into<io::Error>>(
    vm: &mut Vm,
    streams: &[Value],
    mut call: impl FnMut() -> std::result::Result<T, E> + Send + 'static,
) -> Result<io::Result<T>> {
    let hook = sym!("blocking_operation_wait");
    let Some(scheduler) = get_current_scheduler(vm) else { return run_blocking(vm, streams, call) };
    if !vm.responds_to(scheduler, hook)? {
        return run_blocking(vm, streams, call);
    }
    let slot = Arc::new(Mutex::new(None));
    let worker_slot = Arc::clone(&slot);
    let work = move || match call().map_err(Into::into) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
        result => {
            *worker_slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
            Ok(())
        }
    };
    let class = vm.define_class("Primitive::BlockingOperation", vm.classes().object);
    class.set_allocator(Allocator::Undefined);
    let operation = Native::new(vm, class, BlockingOperation(Some(Box::new(work))));
    let waited = vm.call(scheduler, hook, &[operation.value()]);
    let unstarted = operation.get_mut(vm).0.take();
    waited?;
    if let Some(work) = unstarted {
        run_blocking(vm, streams, work)?.ok();
    }
    let result = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
    Ok(result.unwrap_or_else(|| Err(io::Error::from_raw_os_error(libc::EINTR))))
}

#[method(Primitive::BlockingOperation, "call")]
fn call_operation(vm: &mut Vm, this: Native<BlockingOperation>) -> Result<()> {
    let work = this.get_mut(vm).0.take();
    let work = work.ok_or_else(|| vm.runtime_error("Blocking operation has already been executed!"))?;
    run_blocking(vm, &[], work).map(drop)
}
