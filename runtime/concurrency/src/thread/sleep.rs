//! `sleep`, `Thread.stop`, `Thread#wakeup`, and the conversion of time intervals.

use std::time::{Duration, Instant};

use jrun_vm::prelude::*;

use super::{RThread, Status, create_thread_error, current};
use crate::blocking::{self, Wait};
use crate::fiber_scheduler::get_current_scheduler;

/// Converts a time interval as `sleep` takes it.
pub fn convert_interval(vm: &mut Vm, value: Value) -> Result<Duration> {
    let seconds = if value.is_integer() || value.as_float().is_some() {
        vm.coerce::<f64>(value)?
    } else {
        let parts = vm.try_call(value, sym!("divmod"), &[Value::fixnum(1)])?.and_then(Value::as_array);
        let parts =
            parts.ok_or_else(|| vm.type_error(format!("can't convert {} into time interval", vm.class_name(value))))?;
        vm.coerce::<f64>(parts.at(0))? + vm.coerce::<f64>(parts.at(1))?
    };
    if seconds < 0.0 {
        return Err(vm.argument_error("time interval must not be negative"));
    }
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| vm.range_error(format!("{seconds} out of Time range").replace("inf", "Inf")))
}

/// Returns the instant `seconds` from now, or `None` if there is no limit.
pub fn compute_deadline(seconds: Option<f64>) -> Option<Instant> {
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds?.max(0.0)).ok()?)
}

pub fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| deadline <= Instant::now())
}

/// Sleeps until the deadline or `Thread#wakeup`. Returns whether it was woken.
pub fn sleep_until_woken(vm: &mut Vm, wait: Wait) -> Result<bool> {
    let thread = current(vm);
    thread.get_mut(vm).is_woken = false;
    loop {
        blocking::park(vm, wait)?;
        if thread.get(vm).is_woken || has_passed(wait.deadline) {
            return Ok(thread.get(vm).is_woken);
        }
    }
}

#[method(Kernel, "sleep", module_function)]
fn sleep(vm: &mut Vm, duration: Option<Value>) -> Result<i64> {
    let start = Instant::now();
    if let Some(scheduler) = get_current_scheduler(vm) {
        vm.call(scheduler, sym!("kernel_sleep"), duration.as_slice())?;
    } else {
        let duration = duration.and_then(Value::non_nil).map_or(Ok(Duration::MAX), |it| convert_interval(vm, it))?;
        sleep_until_woken(vm, Wait::at_most(duration))?;
    }
    Ok(start.elapsed().as_secs_f64().round() as i64)
}

#[method(Thread, "stop", singleton)]
fn stop(vm: &mut Vm) -> Result<()> {
    if vm.is_single_threaded() {
        return Err(create_thread_error(vm, "stopping only thread\n\tnote: use sleep to stop forever"));
    }
    sleep_until_woken(vm, Wait::default()).map(drop)
}

#[method(Thread, "wakeup")]
fn wake_up(heap: &Heap, this: RThread) -> Result<RThread> {
    if this.get(heap).status == Status::Dead {
        return Err(create_thread_error(heap, "killed thread"));
    }
    this.get_mut(heap).is_woken = true;
    blocking::unpark(heap, this);
    Ok(this)
}

#[method(Thread, "run")]
fn wake_up_and_yield(vm: &mut Vm, this: RThread) -> Result<RThread> {
    wake_up(vm, this)?;
    blocking::yield_to_other_threads(vm).map(|()| this)
}
