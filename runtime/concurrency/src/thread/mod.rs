//! Thread: how one starts, is joined and ends.

mod attributes;
pub(crate) mod interrupts;
mod ractor_main;
pub(crate) mod registry;
pub(crate) mod sleep;

use std::collections::VecDeque;

use jrun_objects::{exception, tracepoint};
use jrun_vm::JumpKind;
use jrun_vm::fiber::StackKind;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use jrun_vm::thread::ThreadContext;
pub(crate) use ractor_main::start_ractor_thread;
pub use registry::main;
pub use sleep::convert_interval;
use sleep::{compute_deadline, has_passed};
use smallvec::SmallVec;

use crate::fiber::{self, RFiber};
use crate::{blocking, fiber_scheduler, mutex, ractor};

#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) enum Status {
    /// It holds the global lock, or is waiting for it.
    #[default]
    Runnable,
    /// It is parked until a deadline.
    Sleeping,
    /// It is parked until a signal or another event outside the process.
    SleepingForever,
    /// It is parked until another Thread wakes it.
    WaitingForThread,
    InSystemCall,
    Dead,
}

#[derive(Default)]
pub struct Thread {
    pub(crate) status: Status,
    /// Its native thread, until it has ended.
    pub(crate) context: Option<Gc<ThreadContext>>,
    /// The Fiber that it started in, and the one that it is in.
    pub(crate) root: Option<RFiber>,
    pub(crate) fiber: Option<RFiber>,
    /// None until the program starts a Ractor.
    pub(crate) ractor: Option<ractor::RRactor>,
    value: Value,
    failure: Option<RObject>,
    /// The exceptions and the request to end that it has been sent.
    pub(crate) pending_interrupts: VecDeque<Error>,
    /// The arguments of the running calls of `Thread.handle_interrupt`, outermost first.
    interrupt_masks: Vec<RHash>,
    /// The IO objects of the system call that it is making.
    pub(crate) streams_in_use: SmallVec<Value, 2>,
    /// Whether another Thread has closed one of them during that call.
    pub(crate) is_stream_closed: bool,
    is_aborting: bool,
    /// Whether its code has ended, so that it only cleans up. A program sees it as dead.
    is_finishing: bool,
    /// Whether `wakeup` has been called since it began to sleep.
    pub(crate) is_woken: bool,
    joiners: mutex::Waiters,
    pub(crate) scheduler: Option<Value>,
    pub(crate) held_mutexes: Vec<mutex::RMutex>,
    variables: Option<RHash>,
    name: Value,
    group: Value,
    priority: i32,
    reports_exception: bool,
    aborts_on_exception: bool,
    /// `$?`
    pub last_status: Value,
}

trace_fields!(
    Thread: context, root, fiber, value, failure, pending_interrupts, interrupt_masks, joiners, scheduler, held_mutexes,
    variables, name, group, last_status, ractor
);

pub type RThread = Native<Thread>;

#[derive(Default)]
struct Settings {
    hides_exceptions: bool,
    aborts_on_exception: bool,
    ignores_deadlock: bool,
}

trace_fields!(Settings);

fn get_settings(heap: &Heap) -> Native<Settings> {
    heap.state()
}

pub(crate) fn install(vm: &mut Vm) {
    vm.hooks.on_interrupt = Some(blocking::handle_interrupts);
    vm.classes().thread.set_allocator(Allocator::Undefined);
    attributes::install(vm);
}

pub(crate) fn create_thread_error(heap: &Heap, message: impl AsRef<[u8]>) -> Error {
    heap.error(heap.classes().thread_error, message)
}

/// Associates `thread` with its native thread and its first Fiber, and lists it as living.
fn register(heap: &Heap, thread: RThread, context: Gc<ThreadContext>, root: RFiber) {
    root.get_mut(heap).coroutine = Some(context.root);
    context.write(heap).owner.set(thread.value());
    registry::add_thread(heap, thread);
    let state = &mut *thread.get_mut(heap);
    state.context = Some(context);
    state.root = Some(root);
    state.fiber = Some(root);
    context.handle.set_priority(state.priority);
}

/// Creates the main Thread and its Fiber, when a program first needs either.
#[cold]
pub(crate) fn create_main_thread(vm: &Vm) -> RFiber {
    let thread = Native::new(vm, vm.classes().thread, Thread { reports_exception: true, ..Thread::default() });
    let root = fiber::new_root(vm, thread, None);
    vm.coroutine().write(vm).owner.set(root.value());
    register(vm, thread, vm.get_thread_context(), root);
    root
}

#[inline]
pub fn current(vm: &Vm) -> RThread {
    let thread = fiber::current(vm).get(vm).thread;
    thread.unwrap_or_else(|| unreachable!("a running Fiber has been initialised"))
}

pub fn is_alive(heap: &Heap, thread: RThread) -> bool {
    thread.get(heap).status != Status::Dead
}

/// Releases what `thread` holds, and wakes the Threads that are joining it.
pub(crate) fn mark_dead(heap: &Heap, thread: RThread) {
    registry::set_status(heap, thread, Status::Dead);
    registry::remove_thread(heap, thread);
    mutex::release_all(heap, thread);
    let joiners = {
        let state = &mut *thread.get_mut(heap);
        state.pending_interrupts.clear();
        state.context = None;
        [state.root, state.fiber].into_iter().flatten().for_each(|fiber| fiber::terminate(heap, fiber));
        std::mem::take(&mut state.joiners)
    };
    joiners.wake_all(heap);
}

fn report_failure(vm: &mut Vm, thread: RThread, exception: RObject) {
    if thread.get(vm).reports_exception {
        let description = attributes::inspect(vm, thread);
        let headline = format!("{description} terminated with exception (report_on_exception is true):\n");
        if jrun_objects::write_to_stderr(vm, RString::utf8(vm, headline)).is_ok() {
            exception::write_error_report(vm, exception.value());
        }
    }
    let is_debugging = vm.global(sym!("$DEBUG")).is_ok_and(Value::is_truthy);
    if thread.get(vm).aborts_on_exception || get_settings(vm).get(vm).aborts_on_exception || is_debugging {
        interrupts::send(vm, ractor::get_main_thread(vm, thread), Error::from_value(exception.value()));
    }
}

/// Ends the process with `result` if the current Thread is the main one, which it becomes by forking.
pub(crate) fn end_process_if_main(vm: &mut Vm, result: Result) {
    if let Some(end_process) = vm.hooks.end_process.filter(|_| current(vm) == main(vm)) {
        end_process(vm, result);
    }
}

/// The body of every native thread but the first.
fn run_thread(vm: &mut Vm, _root: Value) {
    let (root, thread) = (fiber::current(vm), current(vm));
    attributes::publish_name(vm, thread);
    let result = interrupts::deliver(vm, thread, false)
        .and_then(|_| tracepoint::report(vm, "thread_begin", Value::NIL))
        .and_then(|()| fiber::call_body(vm, root));
    let result = fiber_scheduler::close_scheduler_after(vm, result);
    let result = tracepoint::report(vm, "thread_end", Value::NIL).and(result);
    end_process_if_main(vm, result);
    let failure = result.err().and_then(|error| vm.finish_raising(error).exception());
    match failure {
        Some(exit) if vm.is_a(exit, vm.classes().system_exit) => {
            interrupts::send(vm, ractor::get_main_thread(vm, thread), Error::from_value(exit.value()));
        }
        Some(exception) => report_failure(vm, thread, exception),
        None => {}
    }
    {
        let state = &mut *thread.get_mut(vm);
        state.value = result.unwrap_or_default();
        state.failure = failure;
        state.is_aborting = false;
    }
    ractor::finish_if_main_thread(vm, thread, result.unwrap_or_default(), failure);
    // A joiner's scheduler runs Ruby code, which needs a living Thread to run in.
    thread.get_mut(vm).is_finishing = true;
    mutex::release_all(vm, thread);
    let joiners = std::mem::take(&mut thread.get_mut(vm).joiners);
    joiners.wake_all(vm);
    if let Some(exception) = fiber_scheduler::notify_schedulers(vm).err().and_then(Error::exception) {
        thread.get_mut(vm).failure = Some(exception);
        report_failure(vm, thread, exception);
    }
    mark_dead(vm, thread);
    registry::check_deadlock(vm);
}

#[method(Thread, "new", singleton)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result<RThread> {
    let thread = Native::new(vm, this, Thread::default());
    vm.call_with(thread.value(), sym!("initialize"), arguments)?;
    if thread.get(vm).root.is_none() {
        let message = format!("uninitialized thread - check '{}#initialize'", this.display_name(vm));
        return Err(create_thread_error(vm, message));
    }
    Ok(thread)
}

#[method(Thread, "start", "fork", singleton)]
fn start(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result<RThread> {
    jrun_objects::block::block_for_proc(vm, arguments.block)?;
    initialize(vm, Native::new(vm, this, Thread::default()), arguments)
}

#[method(Thread, "initialize")]
fn initialize(vm: &mut Vm, this: RThread, arguments: Arguments) -> Result<RThread> {
    let body = arguments.block.ok_or_else(|| create_thread_error(vm, "must be called with a block"))?.to_proc(vm);
    if this.get(vm).root.is_some() {
        return Err(create_thread_error(vm, "already initialized thread"));
    }
    let parent = current(vm);
    if parent.get(vm).group.is_pointer() && parent.get(vm).group.is_frozen() {
        return Err(create_thread_error(vm, "can't start a new thread (frozen thread group)"));
    }
    let root = fiber::new_root(vm, this, Some(fiber::current(vm)));
    {
        let (root, thread, parent) = (&mut *root.get_mut(vm), &mut *this.get_mut(vm), parent.get(vm));
        root.body = Some(body);
        root.arguments = Some((RArray::from_slice(vm, arguments.values), arguments.keywords));
        thread.group = parent.group;
        thread.priority = parent.priority;
        thread.interrupt_masks.clone_from(&parent.interrupt_masks);
        thread.reports_exception = !get_settings(vm).get(vm).hides_exceptions;
    }
    let context = vm.spawn_thread(StackKind::Thread.get_size(), root.value(), run_thread).map_err(|error| {
        let reason = exception::errno::describe(error.raw_os_error().unwrap_or(libc::EAGAIN));
        create_thread_error(vm, format!("can't create Thread: {reason}"))
    })?;
    register(vm, this, context, root);
    Ok(this)
}

/// Returns whether `thread` has its result. Its native thread may still be running.
fn has_ended(heap: &Heap, thread: RThread) -> bool {
    thread.get(heap).status == Status::Dead || thread.get(heap).is_finishing
}

#[method(Thread, "join")]
fn join(vm: &mut Vm, this: RThread, limit: OrNil<Value>) -> Result<Option<RThread>> {
    let joiner = current(vm);
    if this == joiner || this == ractor::get_main_thread(vm, joiner) {
        let role = if this == joiner { "current" } else { "main" };
        return Err(create_thread_error(vm, format!("Target thread must not be {role} thread")));
    }
    let convert_limit = |vm: &mut Vm, limit: Value| match limit.as_string() {
        None if limit.is_pointer()
            && !vm.is_a(limit, vm.classes().numeric)
            && vm.responds_to(limit, sym!("to_f"))? =>
        {
            vm.call(limit, sym!("to_f"), &[]).and_then(|seconds| vm.coerce(seconds))
        }
        _ => vm.coerce(limit),
    };
    let deadline = compute_deadline(limit.0.map(|limit| convert_limit(vm, limit)).transpose()?);
    while !has_ended(vm, this) {
        mutex::wait_among(vm, this, |thread| &mut thread.joiners, deadline)?;
        if has_passed(deadline) && !has_ended(vm, this) {
            return Ok(None);
        }
    }
    this.get(vm).failure.map_or(Ok(Some(this)), |exception| Err(Error::from_value(exception.value())))
}

#[method(Thread, "value")]
fn get_value(vm: &mut Vm, this: RThread) -> Result {
    join(vm, this, OrNil(None)).map(|_| this.get(vm).value)
}

#[method(Thread, "raise")]
fn raise(vm: &mut Vm, this: RThread, arguments: Arguments) -> Result<()> {
    if has_ended(vm, this) {
        return Ok(());
    }
    let error = match arguments.values {
        [] => vm.runtime_error(""),
        _ => exception::error_for_elsewhere(vm, arguments)?,
    };
    interrupts::send(vm, this, error);
    if this == current(vm) {
        return interrupts::deliver(vm, this, false).map(drop);
    }
    blocking::yield_to_other_threads(vm)
}

fn request_termination(heap: &Heap, thread: RThread) {
    if !has_ended(heap, thread) && !thread.get(heap).is_aborting {
        interrupts::send(heap, thread, Error::jump(heap, JumpKind::Native, thread.value(), Value::NIL));
    }
}

#[method(Thread, "kill", "terminate", "exit")]
fn kill(vm: &mut Vm, this: RThread) -> Result<RThread> {
    if this == main(vm) {
        interrupts::send(vm, this, exception::exit_error(vm, 0, RString::utf8(vm, "exit")));
    } else {
        request_termination(vm, this);
    }
    interrupts::deliver(vm, current(vm), false).map(|_| this)
}

#[method(Thread, "kill", singleton)]
fn kill_given(vm: &mut Vm, thread: RThread) -> Result<RThread> {
    kill(vm, thread)
}

#[method(Thread, "exit", singleton)]
fn kill_current(vm: &mut Vm) -> Result<RThread> {
    kill(vm, current(vm))
}

/// Kills the other Threads of the current Ractor, or of all if that is the main one, and
/// lets them run their `ensure` clauses.
pub(crate) fn terminate_other_threads(vm: &mut Vm) {
    const RETRY_SECONDS: f64 = 1.0;
    if vm.is_single_threaded() {
        return;
    }
    let main_thread = current(vm);
    let list_threads = if main_thread == main(vm) { registry::list_threads } else { ractor::list_threads };
    main_thread.get_mut(vm).is_finishing = true;
    while let [_, others @ ..] = &list_threads(vm)[..]
        && let Some(&first) = others.first()
    {
        others.iter().for_each(|&thread| request_termination(vm, thread));
        let deadline = compute_deadline(Some(RETRY_SECONDS));
        let waited = mutex::wait_among(vm, first, |thread| &mut thread.joiners, deadline);
        // The program is over, so only a signal, which means that the user will not wait, changes anything.
        if waited.is_err_and(|error| error.is_a(vm, vm.classes().signal_exception)) {
            break;
        }
        if has_passed(deadline) {
            list_threads(vm).into_iter().for_each(|thread| thread.get_mut(vm).is_aborting = false);
        }
    }
    main_thread.get_mut(vm).is_finishing = false;
}
