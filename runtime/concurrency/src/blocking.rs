//! Waiting without the global lock: for another Thread, for the clock, or in a system call.
//!
//! Every function here first delivers the interrupts that are due, and fails with the first that is an error. A Thread
//! may be woken for any reason, so whoever calls [`park`] tests its condition again.

use std::io;
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jrun_vm::Interrupt;
use jrun_vm::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::stream_users::check_streams_open;
use crate::thread::{self, RThread, Status, interrupts, registry};
use crate::{fiber_scheduler, signal};

/// What ends a [`park`], apart from another Thread.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    pub deadline: Option<Instant>,
    /// Whether something outside the process may end it, so that it is never a deadlock.
    pub is_external: bool,
}

impl Wait {
    pub fn until(deadline: Option<Instant>) -> Self {
        Self { deadline, is_external: false }
    }

    pub fn at_most(duration: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(duration), is_external: true }
    }
}

/// Runs what must not wait for the end of a blocking call. Returns whether a signal handler ran.
fn prepare_to_block(vm: &mut Vm, thread: RThread) -> Result<bool> {
    fiber_scheduler::notify_schedulers(vm)?;
    interrupts::deliver(vm, thread, true)
}

/// Runs signal handlers, and fails with what other Threads have sent, as a blocking call does.
pub fn check_interrupts(vm: &mut Vm) -> Result<()> {
    prepare_to_block(vm, thread::current(vm)).map(drop)
}

/// Sleeps until another Thread or a signal wakes the current one, or until the deadline.
pub fn park(vm: &mut Vm, wait: Wait) -> Result<()> {
    let thread = thread::current(vm);
    // Ruby code that runs here may already cause the event that the caller waits for.
    if fiber_scheduler::notify_schedulers(vm)? || interrupts::deliver(vm, thread, true)? {
        return Ok(());
    }
    let status = match wait {
        Wait { deadline: Some(_), .. } => Status::Sleeping,
        Wait { is_external: true, .. } => Status::SleepingForever,
        Wait { is_external: false, .. } => Status::WaitingForThread,
    };
    registry::set_status(vm, thread, status);
    registry::check_deadlock(vm);
    if thread.get(vm).status != Status::Runnable {
        vm.sleep_until(wait.deadline);
        registry::set_status(vm, thread, Status::Runnable);
    }
    interrupts::deliver(vm, thread, true).map(drop)
}

/// Ends the [`park`] of `thread`. Returns false if it was not parked.
pub(crate) fn unpark(heap: &Heap, thread: RThread) -> bool {
    let is_parked =
        matches!(thread.get(heap).status, Status::Sleeping | Status::SleepingForever | Status::WaitingForThread);
    if is_parked {
        registry::set_status(heap, thread, Status::Runnable);
        wake_native_thread(heap, thread);
    }
    is_parked
}

/// Makes `thread` return from its [`park`] or its system call, so that it sees its interrupts.
pub(crate) fn interrupt_wait(heap: &Heap, thread: RThread) {
    if !unpark(heap, thread) && thread.get(heap).status == Status::InSystemCall {
        wake_native_thread(heap, thread);
    }
}

fn wake_native_thread(heap: &Heap, thread: RThread) {
    if let Some(context) = thread.get(heap).context {
        heap.wake_thread(context);
    }
}

/// Makes one system call that may block, without the lock, and runs no Ruby code. The caller calls [`check_interrupts`]
/// before it, and [`check_streams_open`] after it unless `streams` is empty.
///
/// It fails with EINTR if an interrupt arrives or one of `streams` is closed. If the call succeeds all the same, the
/// interrupt is delivered at the next safepoint.
pub fn call_without_lock<T: Send, E: Into<io::Error>>(
    vm: &mut Vm,
    streams: &[Value],
    call: impl FnOnce() -> std::result::Result<T, E> + Send,
) -> io::Result<T> {
    let thread = thread::current(vm);
    let is_main = thread == thread::main(vm);
    {
        let state = &mut *thread.get_mut(vm);
        state.streams_in_use.extend(streams);
        state.status = Status::InSystemCall;
    }
    let result = vm.run_without_lock(|| is_main && signal::is_pending(), || call().map_err(Into::into));
    let state = &mut *thread.get_mut(vm);
    state.status = Status::Runnable;
    state.streams_in_use.clear();
    if state.is_stream_closed || !state.pending_interrupts.is_empty() || (is_main && signal::is_pending()) {
        vm.interrupts.request(Interrupt::Attend);
    }
    result.unwrap_or_else(|| Err(io::ErrorKind::Interrupted.into()))
}

/// Repeats a system call that may block until it is not interrupted. Closing one of `streams` meanwhile raises IOError.
pub fn run_blocking<T: Send, E: Into<io::Error>>(
    vm: &mut Vm,
    streams: &[Value],
    mut call: impl FnMut() -> std::result::Result<T, E> + Send,
) -> Result<io::Result<T>> {
    loop {
        check_interrupts(vm)?;
        let result = call_without_lock(vm, streams, &mut call);
        check_streams_open(vm)?;
        if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
            return Ok(result);
        }
    }
}

/// Calls `poll`, with one entry for each distinct descriptor. Returns the events of each of `descriptors`.
fn poll_once(descriptors: &[(RawFd, PollFlags)], timeout: Option<Duration>) -> rustix::io::Result<Vec<PollFlags>> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let create_entry = |descriptor, events| PollFd::from_borrowed_fd(jrun_os::descriptor::borrow(descriptor), events);
    if let [(descriptor, events)] = *descriptors {
        let mut entries = [create_entry(descriptor, events)];
        return rustix::event::poll(&mut entries, timeout.as_ref()).map(|_| vec![entries[0].revents()]);
    }
    let mut merged = indexmap::IndexMap::<RawFd, PollFlags, foldhash::fast::RandomState>::default();
    for &(descriptor, events) in descriptors {
        *merged.entry(descriptor).or_insert(PollFlags::empty()) |= events;
    }
    let mut entries: Vec<_> = merged.iter().map(|(&descriptor, &events)| create_entry(descriptor, events)).collect();
    rustix::event::poll(&mut entries, timeout.as_ref())?;
    let results: HashMap<_, _> = merged.keys().zip(entries.iter().map(PollFd::revents)).collect();
    let unmaskable = PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL;
    Ok(descriptors.iter().map(|(descriptor, events)| results[descriptor] & (*events | unmaskable)).collect())
}

/// Waits until one of `descriptors`, which belong to `streams`, has one of its events, or until `deadline`.
/// Returns the events of each.
pub fn wait_for_descriptors(
    vm: &mut Vm,
    streams: &[Value],
    descriptors: &[(RawFd, PollFlags)],
    deadline: Option<Instant>,
) -> Result<Vec<PollFlags>> {
    let get_timeout = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    run_blocking(vm, streams, || poll_once(descriptors, get_timeout()))?
        .map_err(|error| jrun_objects::system_error(vm, error.raw_os_error().unwrap_or(libc::EINVAL), "", "poll"))
}

/// Runs a call that no signal interrupts, such as `getaddrinfo`, on a native thread of its own. If this Thread is
/// interrupted, the call continues and its result is dropped.
pub fn run_detached<T: Send + 'static>(vm: &mut Vm, call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let slot = Arc::new(Mutex::new(None));
    let (worker_slot, handle) = (slot.clone(), vm.get_thread_context().handle.clone());
    let worker = move || {
        let result = call();
        *worker_slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
        handle.notify();
    };
    std::thread::Builder::new()
        .spawn(worker)
        .map_err(|error| jrun_objects::system_error(vm, error.raw_os_error().unwrap_or(libc::EAGAIN), "", ""))?;
    loop {
        if let Some(result) = slot.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Ok(result);
        }
        park(vm, Wait::at_most(Duration::MAX))?;
    }
}

/// Runs `open`, which creates descriptors. If the process or the system has none left, collects the unreachable streams
/// and runs it once more.
pub fn retry_after_collection<T>(
    vm: &mut Vm,
    mut open: impl FnMut(&mut Vm) -> Result<io::Result<T>>,
) -> Result<io::Result<T>> {
    match open(vm)? {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)) => {
            vm.collect(jrun_vm::heap::Collection::Major);
            open(vm)
        }
        result => Ok(result),
    }
}

/// Lets the Threads that are waiting for the lock run first.
#[method(Thread, "pass", singleton)]
pub fn yield_to_other_threads(vm: &mut Vm) -> Result<()> {
    vm.yield_lock();
    interrupts::deliver(vm, thread::current(vm), false).map(drop)
}

/// Runs at a safepoint after `Interrupt::Attend` was requested.
pub(crate) fn handle_interrupts(vm: &mut Vm) -> Result<()> {
    jrun_objects::run_due_finalizers(vm);
    fiber_scheduler::notify_schedulers(vm)?;
    let thread = thread::current(vm);
    if vm.is_time_slice_over() || (signal::is_pending() && thread != thread::main(vm)) {
        return yield_to_other_threads(vm);
    }
    interrupts::deliver(vm, thread, false).map(drop)
}
