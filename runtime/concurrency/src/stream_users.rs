//! Closing an IO while other Threads or Fibers wait for it.

use std::time::Duration;

use foldhash::HashMap;
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use crate::blocking::{self, Wait};
use crate::fiber::{self, RFiber};
use crate::fiber_scheduler::{self, get_current_scheduler};
use crate::mutex::Waiters;
use crate::thread::{self, RThread, interrupts, registry};

#[derive(Default)]
struct StreamUsers {
    /// The Fibers that are inside a hook of their scheduler, for each IO.
    scheduled_fibers: HashMap<Value, Vec<RFiber>>,
    /// The Fibers that wait for the users of an IO to return.
    closers: Waiters,
}

trace_fields!(StreamUsers: scheduled_fibers, closers);

fn create_closed_error(heap: &Heap) -> Error {
    heap.io_error("stream closed in another thread")
}

/// Fails if another Thread has closed a stream during the last `call_without_lock`, and lets that Thread continue.
#[inline]
pub fn check_streams_open(vm: &Vm) -> Result<()> {
    if !std::mem::take(&mut thread::current(vm).get_mut(vm).is_stream_closed) {
        return Ok(());
    }
    vm.state::<StreamUsers>().get(vm).closers.wake_all(vm);
    Err(create_closed_error(vm))
}

/// Runs a `hook` of the Fiber scheduler that uses `stream`. Closing `stream` meanwhile interrupts the current Fiber.
pub fn run_hook_on_stream<T>(vm: &mut Vm, stream: Value, hook: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    let (users, fiber) = (vm.state::<StreamUsers>(), fiber::current(vm));
    users.get_mut(vm).scheduled_fibers.entry(stream).or_default().push(fiber);
    let result = hook(vm);
    let users = &mut *users.get_mut(vm);
    if let Some(fibers) = users.scheduled_fibers.get_mut(&stream) {
        fibers.retain(|&other| other != fiber);
        if fibers.is_empty() {
            users.scheduled_fibers.remove(&stream);
        }
    }
    users.closers.wake_all(vm);
    result
}

fn list_blocked_threads(vm: &Vm, stream: Value) -> Vec<RThread> {
    let mut threads = registry::list_threads(vm);
    threads.retain(|thread| thread.get(vm).streams_in_use.contains(&stream));
    threads
}

/// Lists the Fibers other than the current one that wait for `stream` in a scheduler which can still resume them.
fn list_scheduled_fibers(vm: &Vm, stream: Value) -> SmallVec<RFiber, 4> {
    let has_scheduler = |fiber: RFiber| fiber.get(vm).thread.is_some_and(|thread| thread.get(vm).scheduler.is_some());
    let users = vm.state::<StreamUsers>().get(vm);
    let fibers = users.scheduled_fibers.get(&stream).into_iter().flatten().copied();
    fibers.filter(|&fiber| fiber != fiber::current(vm) && has_scheduler(fiber)).collect()
}

/// Makes the scheduler of `fiber` raise IOError in it. Returns whether the current Fiber can wait for that.
fn interrupt_fiber(vm: &mut Vm, fiber: RFiber) -> Result<bool> {
    let Some(thread) = fiber.get(vm).thread else { return Ok(false) };
    let (scheduler, error) = (thread.get(vm).scheduler.unwrap_or_default(), create_closed_error(vm));
    if vm.try_call(scheduler, sym!("fiber_interrupt"), &[fiber.value(), error.value()])?.is_none() {
        interrupts::send(vm, thread, error);
        return Ok(false);
    }
    Ok(thread != thread::current(vm) || get_current_scheduler(vm).is_some())
}

/// Raises IOError in the other Threads and Fibers that wait for `stream`, and waits until they have stopped using it. After
/// that, the number of its descriptor can be reused safely.
pub fn interrupt_stream_users(vm: &mut Vm, stream: Value) -> Result<()> {
    let users = vm.state::<StreamUsers>();
    if vm.is_single_threaded() && users.get(vm).scheduled_fibers.is_empty() {
        return Ok(());
    }
    let mut waits_for_fibers = true;
    for fiber in RArray::collect(vm, list_scheduled_fibers(vm, stream)).iter().filter_map(Value::as_native) {
        if list_scheduled_fibers(vm, stream).contains(&fiber) {
            waits_for_fibers &= interrupt_fiber(vm, fiber)?;
        }
    }
    loop {
        let threads = list_blocked_threads(vm, stream);
        if threads.is_empty() && (!waits_for_fibers || list_scheduled_fibers(vm, stream).is_empty()) {
            return Ok(());
        }
        for thread in threads {
            thread.get_mut(vm).is_stream_closed = true;
            blocking::interrupt_wait(vm, thread);
        }
        let fiber = fiber::current(vm);
        users.get_mut(vm).closers.0.push_back(fiber);
        let result = match get_current_scheduler(vm) {
            Some(_) => fiber_scheduler::block(vm, stream, None),
            None => blocking::park(vm, Wait::at_most(Duration::MAX)),
        };
        users.get_mut(vm).closers.0.retain(|&other| other != fiber);
        result?;
    }
}
