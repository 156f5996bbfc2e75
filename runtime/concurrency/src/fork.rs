//! `fork`: only the calling Thread and its current Fiber continue in the child.

use std::io;

use jrun_vm::prelude::*;

use crate::thread::{self, Status, registry};
use crate::{fiber, signal};

/// Returns the child's id in the parent, and 0 in the child.
pub fn fork_process(vm: &Vm) -> io::Result<i32> {
    // The child must discard the signals that arrived before the fork, and none of those that arrive after it.
    jrun_os::signal::block_all_during(|| {
        let mut result = Ok(0);
        vm.fork_with(|| {
            result = jrun_os::process::fork();
            matches!(result, Ok(0))
        });
        if matches!(result, Ok(0)) {
            signal::discard_pending_signals();
            keep_only_current_thread(vm);
        }
        result
    })
}

fn keep_only_current_thread(vm: &Vm) {
    let survivor = thread::current(vm);
    let mut others = registry::list_threads(vm);
    others.retain(|&thread| thread != survivor);
    // None of them may be woken by what the death of another releases.
    for &thread in &others {
        registry::set_status(vm, thread, Status::Dead);
        thread.get_mut(vm).scheduler = None;
    }
    survivor.get_mut(vm).scheduler = None;
    others.into_iter().for_each(|thread| thread::mark_dead(vm, thread));
    crate::fiber_scheduler::discard_notifications(vm);
    fiber::make_root(vm, fiber::current(vm));
}
