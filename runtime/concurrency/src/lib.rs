//! Thread, Fiber, their synchronisation, signals and the Fiber scheduler.
//!
//! Each Thread is a native thread, and the VM's global lock passes between them. Start at [`blocking`], through which
//! everything waits.

#![forbid(unsafe_code)]

pub mod blocking;
mod blocking_operation;
mod fiber;
pub mod fiber_scheduler;
mod fork;
mod mutex;
mod queue;
pub mod ractor;
mod shutdown;
pub mod signal;
pub mod stream_users;
pub mod thread;

pub use blocking_operation::run_offloadable;
pub use fork::fork_process;
use jrun_vm::prelude::*;
pub use mutex::{RMutex, create_internal_lock, is_locked, is_owned, with_internal_lock};
pub use shutdown::{Termination, shut_down};

/// Defines this crate's classes. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    fiber::install(vm);
    thread::install(vm);
    mutex::install(vm);
    queue::install(vm);
    ractor::install(vm);
    signal::install(vm);
}
