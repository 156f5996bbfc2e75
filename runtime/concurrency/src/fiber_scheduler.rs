//! Fiber schedulers. Where a non-blocking Fiber would wait, its Thread's scheduler is asked to do the waiting.

use std::collections::VecDeque;
use std::time::Instant;

use jrun_vm::Interrupt;
use jrun_vm::prelude::*;

use crate::blocking::{self, Wait};
use crate::fiber::{self, RFiber};
use crate::thread::current;

/// A call of `scheduler.unblock(blocker, fiber)`.
struct Notification {
    scheduler: Value,
    blocker: Value,
    fiber: RFiber,
}

trace_fields!(Notification: scheduler, blocker, fiber);

/// The calls that are made at the next safepoint, since whoever unblocks a Fiber may be unable to run Ruby code.
#[derive(Default)]
struct Notifications(VecDeque<Notification>);

trace_fields!(Notifications: 0);

#[method(Fiber, "scheduler", singleton)]
fn get_thread_scheduler(vm: &mut Vm) -> Option<Value> {
    current(vm).get(vm).scheduler
}

/// Returns the scheduler that waits on behalf of the current Fiber, unless that is a blocking one.
#[method(Fiber, "current_scheduler", singleton)]
pub fn get_current_scheduler(vm: &mut Vm) -> Option<Value> {
    let fiber = fiber::current(vm);
    if fiber.get(vm).is_blocking { None } else { get_thread_scheduler(vm) }
}

/// Calls the optional hook `name` of the current Fiber's scheduler. Returns `None` if there is no such hook.
pub fn call_hook(vm: &mut Vm, name: Symbol, arguments: &[Value]) -> Result<Option<Value>> {
    match get_current_scheduler(vm) {
        Some(scheduler) => vm.try_call(scheduler, name, arguments),
        None => Ok(None),
    }
}

#[method(Fiber, "set_scheduler", singleton)]
fn set_scheduler(vm: &mut Vm, scheduler: Value) -> Result {
    if !scheduler.is_nil() {
        for name in ["block", "unblock", "io_wait", "kernel_sleep"] {
            if !vm.responds_to(scheduler, Symbol::new(name))? {
                return Err(vm.argument_error(format!("Scheduler must implement #{name}")));
            }
        }
        if !vm.responds_to(scheduler, sym!("fiber_interrupt"))? {
            vm.warn("Scheduler should implement #fiber_interrupt")?;
        }
    }
    close_scheduler(vm)?;
    current(vm).get_mut(vm).scheduler = scheduler.non_nil();
    Ok(scheduler)
}

/// Lets the current Thread's scheduler run its Fibers to their ends, and removes it.
fn close_scheduler(vm: &mut Vm) -> Result<()> {
    let Some(scheduler) = get_thread_scheduler(vm) else { return Ok(()) };
    let result = match vm.try_call(scheduler, sym!("scheduler_close"), &[]) {
        Ok(None) => vm.try_call(scheduler, sym!("close"), &[]),
        result => result,
    };
    current(vm).get_mut(vm).scheduler = None;
    result.map(drop)
}

/// Closes the scheduler of a Thread whose code has ended with `result`. It sees any exception in `$!`.
pub(crate) fn close_scheduler_after(vm: &mut Vm, result: Result) -> Result {
    let result = result.map_err(|error| vm.finish_raising(error));
    let previous = vm.error_info();
    if let Some(exception) = result.err().and_then(Error::exception) {
        vm.set_error_info(exception.value());
    }
    let closed = close_scheduler(vm);
    vm.set_error_info(previous);
    closed.and(result)
}

#[method(Fiber, "schedule", singleton)]
fn schedule(vm: &mut Vm, arguments: Arguments) -> Result {
    let scheduler = get_thread_scheduler(vm).ok_or_else(|| vm.runtime_error("No scheduler is available!"))?;
    vm.call_with(scheduler, sym!("fiber"), arguments)
}

/// Waits for `blocker` until [`unblock`] or `deadline`. It may end early for any reason.
pub(crate) fn block(vm: &mut Vm, blocker: Value, deadline: Option<Instant>) -> Result<()> {
    let Some(scheduler) = get_current_scheduler(vm) else { return blocking::park(vm, Wait::until(deadline)) };
    let seconds = deadline.map(|deadline| vm.float(deadline.saturating_duration_since(Instant::now()).as_secs_f64()));
    wait_in_scheduler(vm, blocker, |vm| vm.call(scheduler, sym!("block"), &[blocker, seconds.into()])).map(drop)
}

/// Runs a hook of the scheduler that [`unblock`] can end.
pub(crate) fn wait_in_scheduler(vm: &mut Vm, blocker: Value, hook: impl FnOnce(&mut Vm) -> Result) -> Result {
    notify_schedulers(vm)?;
    let fiber = fiber::current(vm);
    fiber.get_mut(vm).blocker = Some(blocker);
    let result = hook(vm);
    fiber.get_mut(vm).blocker = None;
    result
}

/// Lets a waiting Fiber continue. Returns false if it is about to anyway.
pub(crate) fn unblock(heap: &Heap, fiber: RFiber) -> bool {
    let Some(thread) = fiber.get(heap).thread else { return false };
    let scheduler = thread.get(heap).scheduler;
    let blocker = fiber.get(heap).blocker;
    let Some((scheduler, blocker)) = scheduler.zip(blocker) else {
        let is_current_fiber = thread.get(heap).fiber == Some(fiber);
        return is_current_fiber && blocking::unpark(heap, thread);
    };
    fiber.get_mut(heap).blocker = None;
    heap.state::<Notifications>().get_mut(heap).0.push_back(Notification { scheduler, blocker, fiber });
    heap.interrupts.request(Interrupt::Attend);
    true
}

/// Calls `unblock` for each Fiber that [`unblock`] has released. Returns whether there was one.
pub(crate) fn notify_schedulers(vm: &mut Vm) -> Result<bool> {
    let notifications = vm.state::<Notifications>();
    let has_notifications = !notifications.get(vm).0.is_empty();
    while !notifications.get(vm).0.is_empty() {
        let Some(next) = notifications.get_mut(vm).0.pop_front() else { break };
        vm.call(next.scheduler, sym!("unblock"), &[next.blocker, next.fiber.value()])?;
    }
    Ok(has_notifications)
}

pub(crate) fn discard_notifications(heap: &Heap) {
    heap.state::<Notifications>().get_mut(heap).0.clear();
}
