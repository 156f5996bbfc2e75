//! The living Threads, and the detection of a deadlock among them.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jrun_vm::frame::BacktraceEntry;
use jrun_vm::module::Module;
use jrun_vm::prelude::*;

use super::{RThread, Status, get_settings, interrupts};
use crate::ractor;

#[derive(Default)]
pub struct Registry {
    /// In the order of their creation. The first is the main Thread.
    threads: IndexSet<RThread, RandomState>,
    /// How many have the status [`Status::WaitingForThread`].
    waiting_count: usize,
    fatal_class: Option<RModule>,
}

impl Trace for Registry {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.threads.iter().for_each(|thread| thread.trace(tracer));
        self.fatal_class.trace(tracer);
    }
}

/// Returns the registry, in which the main Thread is then sure to be.
fn get_registry(vm: &Vm) -> Native<Registry> {
    super::current(vm);
    vm.state()
}

pub fn add_thread(heap: &Heap, thread: RThread) {
    heap.state::<Registry>().get_mut(heap).threads.insert(thread);
    ractor::add_thread(heap, thread);
}

pub fn remove_thread(heap: &Heap, thread: RThread) {
    heap.state::<Registry>().get_mut(heap).threads.shift_remove(&thread);
    ractor::remove_thread(heap, thread);
}

pub fn list_threads(vm: &Vm) -> Vec<RThread> {
    get_registry(vm).get(vm).threads.iter().copied().collect()
}

/// Returns the main Thread.
pub fn main(vm: &Vm) -> RThread {
    get_registry(vm).get(vm).threads[0]
}

pub fn set_status(heap: &Heap, thread: RThread, status: Status) {
    let previous = std::mem::replace(&mut thread.get_mut(heap).status, status);
    let [was_waiting, is_waiting] = [previous, status].map(|status| status == Status::WaitingForThread);
    if was_waiting != is_waiting {
        let registry = &mut *heap.state::<Registry>().get_mut(heap);
        registry.waiting_count = registry.waiting_count + usize::from(is_waiting) - usize::from(was_waiting);
    }
}

/// Returns whether `error` is the one that reports a deadlock.
pub fn is_deadlock_error(heap: &Heap, error: Error) -> bool {
    heap.state::<Registry>().get(heap).fatal_class.is_some_and(|class| error.is_a(heap, class))
}

fn create_deadlock_error(vm: &Vm, threads: &[RThread]) -> Error {
    let fatal_class = *vm.state::<Registry>().get_mut(vm).fatal_class.get_or_insert_with(|| {
        let class = Module::allocate_class(vm, vm.classes().exception);
        class.set_name(Some(sym!("fatal")), true);
        class
    });
    let mut message = format!("No live threads left. Deadlock?\n{0} threads, {0} sleeps\n", threads.len()).into_bytes();
    for &thread in threads {
        message.extend(format!("* {}\n", super::attributes::inspect(vm, thread)).as_bytes());
        let Some(coroutine) = thread.get(vm).fiber.and_then(|fiber| fiber.get(vm).coroutine) else { continue };
        for entry in BacktraceEntry::all(vm, vm.capture_backtrace_of(coroutine, 0, usize::MAX)) {
            message.extend([b"   ", &*entry.describe(), b"\n"].concat());
        }
    }
    vm.error(fatal_class, message)
}

/// Raises `fatal` in the main Thread of the current Ractor if each of its Threads is waiting for another.
pub fn check_deadlock(vm: &Vm) {
    let registry = vm.state::<Registry>();
    let is_deadlocked = match super::current(vm).get(vm).ractor {
        Some(ractor) => ractor::is_deadlocked(vm, ractor),
        None => registry.get(vm).waiting_count == registry.get(vm).threads.len(),
    };
    if is_deadlocked && !get_settings(vm).get(vm).ignores_deadlock {
        let threads = ractor::list_threads(vm);
        interrupts::send(vm, threads[0], create_deadlock_error(vm, &threads));
    }
}
