//! What other Threads and signals send to a Thread, and `Thread.handle_interrupt`, which defers it.

use jrun_vm::prelude::*;

use super::{RThread, current};
use crate::{blocking, signal};

/// Queues `error` for `thread`, and ends its wait. An error that is not an exception kills the Thread.
pub fn send(heap: &Heap, thread: RThread, error: Error) {
    thread.get_mut(heap).pending_interrupts.push_back(error);
    blocking::interrupt_wait(heap, thread);
}

/// Returns whether `masks` let `error` through now. A kill counts as an Integer, as it does in CRuby.
fn is_unmasked(heap: &Heap, masks: &[RHash], error: Error, is_blocking: bool) -> bool {
    let class = error.exception().map_or(heap.classes().integer, |exception| heap.class_of(exception.value()));
    let find_timing =
        |mask: &RHash| class.find_ancestor(|module| mask.iter().find(|entry| entry.0 == module.value())?.1.as_symbol());
    match masks.iter().rev().find_map(find_timing).map(Symbol::bytes) {
        Some(b"never") => false,
        Some(b"on_blocking") => is_blocking,
        _ => true,
    }
}

/// Fails with the first interrupt that is due for the current `thread`. Returns whether a signal handler ran.
pub fn deliver(vm: &mut Vm, thread: RThread, is_blocking: bool) -> Result<bool> {
    let has_run_handler = signal::is_pending() && thread == super::main(vm) && signal::run_handlers(vm)?;
    // A finalizer's errors are discarded, so an interrupt that it received would be lost.
    if thread.get(vm).pending_interrupts.is_empty() || jrun_objects::is_running_finalizer(vm) {
        return Ok(has_run_handler);
    }
    let state = &mut *thread.get_mut(vm);
    let is_due = |&error: &Error| is_unmasked(vm, &state.interrupt_masks, error, is_blocking);
    let index = state.pending_interrupts.iter().position(is_due);
    let Some(error) = index.and_then(|index| state.pending_interrupts.remove(index)) else {
        return Ok(has_run_handler);
    };
    if error.exception().is_none() {
        state.is_aborting = true;
        state.pending_interrupts.clear();
    }
    if !state.pending_interrupts.is_empty() {
        vm.interrupts.request(jrun_vm::Interrupt::Attend);
    }
    Err(error)
}

#[method(Thread, "handle_interrupt", singleton)]
fn handle_interrupt(vm: &mut Vm, mask: RHash, block: Option<Block>) -> Result {
    let block = block.ok_or_else(|| vm.argument_error("block is needed."))?;
    let timings = [sym!("immediate"), sym!("on_blocking"), sym!("never")].map(Value::from);
    if !mask.iter().all(|entry| timings.contains(&entry.1)) {
        return Err(vm.argument_error("unknown mask signature"));
    }
    let thread = current(vm);
    thread.get_mut(vm).interrupt_masks.push(mask.copy(vm));
    let result = deliver(vm, thread, false).and_then(|_| vm.call_block(block, &[Value::NIL]));
    thread.get_mut(vm).interrupt_masks.pop();
    deliver(vm, thread, false).and(result)
}

#[method(Thread, "pending_interrupt?")]
fn has_pending_interrupt(heap: &Heap, this: RThread, class: Option<Value>) -> Result<bool> {
    let class = class
        .map(|class| class.as_module().ok_or_else(|| heap.type_error("class or module required for rescue clause")))
        .transpose()?;
    Ok(this.get(heap).pending_interrupts.iter().any(|error| class.is_none_or(|class| error.is_a(heap, class))))
}

#[method(Thread, "pending_interrupt?", singleton)]
fn current_has_pending_interrupt(vm: &mut Vm, class: Option<Value>) -> Result<bool> {
    has_pending_interrupt(vm, current(vm), class)
}
