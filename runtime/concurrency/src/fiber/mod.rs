//! Fibers. Every coroutine belongs to one, and every Fiber to a Thread.

mod catch;
mod inspect;
mod storage;

use jrun_objects::{exception, tracepoint};
use jrun_vm::JumpKind;
use jrun_vm::fiber::Coroutine;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use smallvec::SmallVec;

pub use self::inspect::{backtrace, backtrace_locations, format_location};
use self::storage::checked_storage;
pub use self::storage::store_or_remove;
use crate::thread::{self, RThread};

#[derive(Clone, Copy, PartialEq, Default)]
enum State {
    #[default]
    Created,
    Running,
    /// It has called `Fiber.yield`.
    Yielding,
    /// It has resumed or transferred to another.
    Away,
    Terminated,
}

#[derive(Default)]
pub struct Fiber {
    state: State,
    pub coroutine: Option<Gc<Coroutine>>,
    pub thread: Option<RThread>,
    pub body: Option<RProc>,
    /// The arguments that it starts with, and whether the last are keywords.
    pub arguments: Option<(RArray, bool)>,
    /// The Fiber that has resumed it, and the one that it has resumed.
    resumer: Option<RFiber>,
    resumed: Option<RFiber>,
    /// What it finds when it is next switched to.
    message: Value,
    error: Option<Error>,
    pub is_blocking: bool,
    /// What it is waiting for in its Thread's scheduler.
    pub blocker: Option<Value>,
    /// `Thread#[]`
    pub locals: Option<RHash>,
    /// `Fiber[]`
    pub(crate) storage: Option<RHash>,
    pub catch_tags: Vec<Value>,
}

trace_fields!(Fiber: coroutine, thread, body, arguments, resumer, resumed, message, error, blocker, locals, storage, catch_tags);

pub type RFiber = Native<Fiber>;

pub fn install(vm: &mut Vm) {
    vm.classes()
        .fiber
        .set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Fiber::default()).value()));
}

/// The Fiber that a Thread starts in. It inherits the storage of `parent`.
pub fn new_root(heap: &Heap, thread: RThread, parent: Option<RFiber>) -> RFiber {
    let storage = parent.and_then(|parent| parent.get(heap).storage).map(|storage| storage.copy(heap));
    let root = Fiber { state: State::Running, thread: Some(thread), is_blocking: true, storage, ..Fiber::default() };
    Native::new(heap, heap.classes().fiber, root)
}

#[method(Fiber, "current", singleton)]
fn current_fiber(vm: &mut Vm) -> RFiber {
    current(vm)
}

#[inline]
pub fn current(vm: &Vm) -> RFiber {
    vm.coroutine().owner.get().as_native().unwrap_or_else(|| thread::create_main_thread(vm))
}

/// Makes `fiber` the first Fiber of its Thread, as the one that forks is in the child.
pub fn make_root(heap: &Heap, fiber: RFiber) {
    let state = &mut *fiber.get_mut(heap);
    state.resumer = None;
    state.is_blocking = true;
    if let Some(thread) = state.thread {
        thread.get_mut(heap).root = Some(fiber);
    }
}

fn fiber_error(heap: &Heap, message: &str) -> Error {
    heap.error(heap.classes().fiber_error, message)
}

/// Calls the Fiber's block with its first arguments.
pub fn call_body(vm: &mut Vm, fiber: RFiber) -> Result {
    let (body, arguments) = (fiber.get(vm).body, fiber.get(vm).arguments);
    // A Fiber that is abandoned never drops what its stack owns, so the copy must need no memory of its own.
    let values = arguments.map(|arguments| SmallVec::<Value, 8>::from(arguments.0.items(vm))).unwrap_or_default();
    let arguments =
        Arguments { values: &values, keywords: arguments.is_some_and(|arguments| arguments.1), block: None };
    let Some(body) = body else { return Ok(Value::NIL) };
    vm.with_own_specials(body.block.map(|block| block.record.home()), |vm| vm.call_block_with(body.into(), arguments))
}

/// Marks a Fiber as ended, and lets go of what it ran on.
pub fn terminate(heap: &Heap, fiber: RFiber) {
    let fiber = &mut *fiber.get_mut(heap);
    (fiber.state, fiber.coroutine, fiber.arguments) = (State::Terminated, None, None);
}

fn run(vm: &mut Vm, owner: Value) -> Gc<Coroutine> {
    let fiber = owner.as_native().unwrap_or_else(|| current(vm));
    let started = receive(vm, fiber).and_then(|_| tracepoint::report(vm, "fiber_switch", Value::NIL));
    let result = started.and_then(|()| call_body(vm, fiber));
    let result = result.or_else(|error| error.caught_by(owner).ok_or(vm.finish_raising(error)));
    if thread::current(vm).get(vm).root == Some(fiber) {
        thread::end_process_if_main(vm, result);
    }
    terminate(vm, fiber);
    let resumer = fiber.get_mut(vm).resumer.take();
    // One that was transferred to goes back to the Fiber that its Thread last resumed.
    let root = thread::current(vm).get(vm).root;
    let next = resumer.or_else(|| std::iter::successors(root, |fiber| fiber.get(vm).resumed).last()).unwrap_or(fiber);
    deliver(vm, next, result).unwrap_or(vm.coroutine())
}

/// Makes `fiber` the running one of its Thread, with `message` waiting for it.
#[inline]
fn deliver(heap: &Heap, fiber: RFiber, message: Result) -> Option<Gc<Coroutine>> {
    let target = &mut *fiber.get_mut(heap);
    (target.state, target.resumed, target.message, target.error) =
        (State::Running, None, message.unwrap_or_default(), message.err());
    target.thread?.get_mut(heap).fiber = Some(fiber);
    target.coroutine
}

#[inline]
fn receive(vm: &mut Vm, fiber: RFiber) -> Result {
    let (message, error) = {
        let fiber = &mut *fiber.get_mut(vm);
        (std::mem::take(&mut fiber.message), fiber.error.take())
    };
    error.map_or(Ok(message), Err)
}

/// Leaves the current Fiber in `state`, and gives what it is later sent.
#[inline(always)]
fn switch(vm: &mut Vm, from: RFiber, state: State, to: RFiber, message: Result) -> Result {
    from.get_mut(vm).state = state;
    if let Some(coroutine) = deliver(vm, to, message) {
        vm.switch_to(coroutine);
        tracepoint::report(vm, "fiber_switch", Value::NIL)?;
    }
    receive(vm, from)
}

/// Checks that `fiber` can run here, and gives it a stack and its arguments if it has not started.
fn prepare(vm: &mut Vm, from: RFiber, fiber: RFiber, arguments: Arguments<'_>) -> Result<()> {
    let (state, thread) = (fiber.get(vm).state, fiber.get(vm).thread);
    if thread.is_none() {
        return Err(fiber_error(vm, "uninitialized Fiber"));
    }
    if thread != from.get(vm).thread {
        return Err(fiber_error(vm, "fiber called across threads"));
    }
    if state == State::Created {
        let coroutine = Coroutine::new(vm, fiber.value(), run)?;
        let arguments =
            (!arguments.values.is_empty()).then(|| (RArray::from_slice(vm, arguments.values), arguments.keywords));
        let fiber = &mut *fiber.get_mut(vm);
        (fiber.coroutine, fiber.arguments) = (Some(coroutine), arguments);
    }
    Ok(())
}

fn packed(heap: &Heap, values: &[Value]) -> Value {
    if values.len() > 1 { RArray::from_slice(heap, values).value() } else { values.first().copied().into() }
}

#[inline(always)]
fn resume_with(vm: &mut Vm, fiber: RFiber, arguments: Arguments<'_>, message: Result) -> Result {
    let from = current(vm);
    let error_message = match &*fiber.get(vm) {
        Fiber { state: State::Terminated, .. } => "attempt to resume a terminated fiber",
        Fiber { state: State::Created | State::Yielding, .. } => "",
        _ if fiber == from => "attempt to resume the current fiber",
        other if other.thread != from.get(vm).thread => "",
        Fiber { resumer: Some(_), .. } => "attempt to resume a resumed fiber (double resume)",
        Fiber { resumed: Some(_), .. } => "attempt to resume a resuming fiber",
        _ => "attempt to resume a transferring fiber",
    };
    if !error_message.is_empty() {
        return Err(fiber_error(vm, error_message));
    }
    prepare(vm, from, fiber, arguments)?;
    fiber.get_mut(vm).resumer = Some(from);
    from.get_mut(vm).resumed = Some(fiber);
    switch(vm, from, State::Away, fiber, message)
}

#[method(Fiber, "resume")]
#[inline(always)]
fn resume(vm: &mut Vm, this: RFiber, arguments: Arguments) -> Result {
    resume_with(vm, this, arguments, Ok(packed(vm, arguments.values)))
}

#[method(Fiber, "yield", singleton)]
#[inline(always)]
fn yield_to_resumer(vm: &mut Vm, values: &[Value]) -> Result {
    let from = current(vm);
    let resumer = from.get_mut(vm).resumer.take();
    let resumer = resumer.ok_or_else(|| fiber_error(vm, "attempt to yield on a not resumed fiber"))?;
    switch(vm, from, State::Yielding, resumer, Ok(packed(vm, values)))
}

fn transfer_with(vm: &mut Vm, fiber: RFiber, arguments: Arguments<'_>, message: Result) -> Result {
    let from = current(vm);
    let error_message = match &*fiber.get(vm) {
        Fiber { resumed: Some(_), .. } => "attempt to transfer to a resuming fiber",
        Fiber { state: State::Yielding, .. } => "attempt to transfer to a yielding fiber",
        Fiber { state: State::Terminated, .. } => "dead fiber called",
        _ if fiber == from => return message,
        _ => "",
    };
    if !error_message.is_empty() {
        return Err(fiber_error(vm, error_message));
    }
    prepare(vm, from, fiber, arguments)?;
    switch(vm, from, State::Away, fiber, message)
}

#[method(Fiber, "transfer")]
fn transfer(vm: &mut Vm, this: RFiber, arguments: Arguments) -> Result {
    transfer_with(vm, this, arguments, Ok(packed(vm, arguments.values)))
}

/// Makes `fiber`, or the one that it is waiting for, go on with `error`.
fn interrupt(vm: &mut Vm, fiber: RFiber, error: Error) -> Result {
    let target = std::iter::successors(Some(fiber), |fiber| fiber.get(vm).resumed).last().unwrap_or(fiber);
    let state = target.get(vm).state;
    match state {
        State::Created => Err(fiber_error(vm, "cannot raise exception on unborn fiber")),
        State::Yielding => resume_with(vm, target, Arguments::default(), Err(error)),
        _ => transfer_with(vm, target, Arguments::default(), Err(error)),
    }
}

#[method(Fiber, "raise")]
fn raise(vm: &mut Vm, this: RFiber, arguments: Arguments) -> Result {
    let error = exception::error_for_elsewhere(vm, arguments)?;
    interrupt(vm, this, error)
}

#[method(Fiber, "kill")]
fn kill(vm: &mut Vm, this: RFiber) -> Result<RFiber> {
    if this.get(vm).thread.is_some_and(|thread| thread != thread::current(vm)) {
        return Err(fiber_error(vm, "Attempt to kill a fiber belonging to another thread"));
    }
    let (state, is_root) = (this.get(vm).state, thread::current(vm).get(vm).root == Some(this));
    let target = if is_root { thread::current(vm).value() } else { this.value() };
    let error = Error::jump(vm, JumpKind::Native, target, Value::NIL);
    match state {
        State::Created | State::Terminated => terminate(vm, this),
        _ => drop(interrupt(vm, this, error)?),
    }
    Ok(this)
}

#[method(Fiber, "initialize")]
fn initialize(vm: &mut Vm, this: RFiber, keywords: Keywords, block: Option<Block>) -> Result<()> {
    let [blocking, storage, _pool] = keywords.take(vm, [sym!("blocking"), sym!("storage"), sym!("pool")])?;
    let body = jrun_objects::block::block_for_proc(vm, block)?.to_proc(vm);
    let storage = match storage {
        None | Some(Value::TRUE) => current(vm).get(vm).storage.map(|storage| storage.copy(vm)),
        Some(storage) => checked_storage(vm, storage)?,
    };
    if this.get(vm).thread.is_some() {
        return Err(vm.runtime_error("cannot initialize twice"));
    }
    let (thread, is_blocking) = (Some(thread::current(vm)), blocking.is_some_and(Value::is_truthy));
    *this.get_mut(vm) = Fiber { thread, body: Some(body), is_blocking, storage, ..Fiber::default() };
    Ok(())
}

#[method(Fiber, "alive?")]
fn is_alive(heap: &Heap, this: RFiber) -> bool {
    this.get(heap).state != State::Terminated
}

#[method(Fiber, "blocking?")]
fn is_blocking(heap: &Heap, this: RFiber) -> bool {
    this.get(heap).is_blocking
}

#[method(Fiber, "blocking?", singleton)]
fn blocking_level(vm: &mut Vm) -> Value {
    if is_blocking(vm, current(vm)) { Value::fixnum(1) } else { Value::FALSE }
}

#[method(Fiber, "blocking", singleton)]
fn while_blocking(vm: &mut Vm, block: Block) -> Result {
    let fiber = current(vm);
    let before = std::mem::replace(&mut fiber.get_mut(vm).is_blocking, true);
    let result = vm.call_block(block, &[fiber.value()]);
    fiber.get_mut(vm).is_blocking = before;
    result
}
