//! How a Ractor starts and ends, and how others learn its outcome.

use jrun_vm::prelude::*;
use jrun_vm::ractor::RactorId;

use super::port::{self, RPort};
use super::{
    Outcome, RRactor, Ractors, STREAM_OPERATIONS, allocate_ractor, create_ractor_error, get_class, get_main_ractor,
    loading, transfer,
};
use crate::blocking;
use crate::thread::{self, RThread, registry};

fn convert_name(vm: &mut Vm, name: Value) -> Result<RString> {
    let name: RString = vm.coerce(name)?;
    if !name.encoding().is_ascii_compatible() {
        return Err(vm.argument_error(format!("ASCII incompatible encoding ({})", name.encoding().name())));
    }
    if name.bytes(vm).contains(&0) {
        return Err(vm.argument_error("string contains null byte"));
    }
    Ok(vm.freeze(name.copy(vm)))
}

fn warn_experimental(vm: &mut Vm, location: Option<&str>) -> Result<()> {
    if !jrun_objects::is_warning_enabled(vm, sym!("experimental").into())? {
        return Ok(());
    }
    let prefix = location.map(|location| format!("{location}: ")).unwrap_or_default();
    let line = format!("{prefix}warning: Ractor API is experimental and may change in future versions of Ruby.\n");
    vm.pass_warning(RString::utf8(vm, line), Some(sym!("experimental")))
}

/// Assigns the existing Threads to the main Ractor, and turns on the VM's checks.
fn enable_isolation(vm: &mut Vm) -> Result<()> {
    let main = get_main_ractor(vm);
    for thread in registry::list_threads(vm) {
        thread.get_mut(vm).ractor = Some(main);
        main.get_mut(vm).threads.insert(thread);
    }
    vm.enable_isolation(main.value());
    loading::wrap_require_override(vm)
}

fn allocate_id(vm: &Vm) -> Result<RactorId> {
    let ractors = &mut *vm.state::<Ractors>().get_mut(vm);
    let next_id = ractors.last_id.checked_add(1);
    ractors.last_id =
        next_id.ok_or_else(|| create_ractor_error(vm, format!("Ractor count exceeds the maximum of {}", u32::MAX)))?;
    Ok(RactorId(ractors.last_id))
}

#[method(Ractor, "new", singleton)]
fn start_ractor(
    vm: &mut Vm,
    this: RModule,
    arguments: &[Value],
    keywords: Keywords,
    block: Option<Block>,
) -> Result<RRactor> {
    let [name] = keywords.take(vm, [sym!("name")])?;
    let body = block.ok_or_else(|| vm.argument_error("must be called with a block"))?.to_proc(vm);
    let location =
        vm.source_position().map(|(source, line)| format!("{}:{line}", String::from_utf8_lossy(&source.path)));
    if !vm.is_isolation_enabled() {
        warn_experimental(vm, location.as_deref())?;
    }
    // The warning runs Ruby code, during which another Thread may start a Ractor.
    if !vm.is_isolation_enabled() {
        enable_isolation(vm)?;
    }
    let name = name.and_then(Value::non_nil).map(|name| convert_name(vm, name)).transpose()?;
    let ractor = allocate_ractor(vm, this, allocate_id(vm)?);
    let body = jrun_objects::isolate_proc(vm, body, ractor.value())?;
    let copies = RArray::hidden(vm, arguments.len());
    for &argument in arguments {
        let copy = transfer::copy_graph(vm, argument)?;
        copies.push(vm, copy);
    }
    let streams = STREAM_OPERATIONS.get().map_or([Value::NIL; 3], |io| (io.create_standard_streams)(vm));
    {
        let state = &mut *ractor.get_mut(vm);
        state.name = name;
        state.location = location;
        state.output_streams = streams[1..].to_vec();
    }
    let context = vm.create_ractor_context(ractor.get(vm).id, ractor.value(), streams);
    thread::start_ractor_thread(vm, context, body, copies)?;
    vm.state::<Ractors>().get_mut(vm).running_count += 1;
    Ok(ractor)
}

/// Adds a new Thread to the running Ractor.
pub(crate) fn add_thread(heap: &Heap, thread: RThread) {
    if !heap.is_isolation_enabled() {
        return;
    }
    let running = heap.get_ractor_context().and_then(|context| context.owner.as_native());
    let Some(ractor) = running.or_else(|| heap.state::<Ractors>().get(heap).main) else { return };
    thread.get_mut(heap).ractor = Some(ractor);
    ractor.get_mut(heap).threads.insert(thread);
}

/// Removes a dead Thread from its Ractor, which terminates with its last Thread.
pub(crate) fn remove_thread(heap: &Heap, thread: RThread) {
    let Some(ractor) = thread.get(heap).ractor else { return };
    let was_listed = ractor.get_mut(heap).threads.shift_remove(&thread);
    if was_listed && ractor.get(heap).threads.is_empty() && ractor.get(heap).id != RactorId::MAIN {
        heap.state::<Ractors>().get_mut(heap).running_count -= 1;
        // In a forked child, the block never ends.
        publish_outcome(heap, ractor, Outcome::Returned(Value::NIL));
    }
}

/// Ends the Ractor of the current `thread` with this result, if that is its main Thread.
pub(crate) fn finish_if_main_thread(vm: &mut Vm, thread: RThread, value: Value, failure: Option<RObject>) {
    let Some(ractor) = thread.get(vm).ractor else { return };
    if ractor.get(vm).threads.first() != Some(&thread) {
        return;
    }
    thread.get_mut(vm).pending_interrupts.clear();
    flush_output(vm, ractor);
    publish_outcome(vm, ractor, failure.map_or(Outcome::Returned(value), Outcome::Raised));
    if ractor.get(vm).threads.len() > 1 {
        thread::terminate_other_threads(vm);
        flush_output(vm, ractor);
    }
}

fn flush_output(vm: &mut Vm, ractor: RRactor) {
    let streams = ractor.get(vm).output_streams.clone();
    for stream in streams {
        // As at the end of a program, only an explicit `flush` or `close` reports a failure.
        let _ = vm.call(stream, sym!("flush"), &[]);
    }
}

fn get_exit_token(outcome: Outcome) -> Value {
    match outcome {
        Outcome::Returned(_) => sym!("exited").into(),
        Outcome::Raised(_) => sym!("aborted").into(),
    }
}

/// Records `outcome` unless `ractor` has one, and notifies its monitors and waiters.
fn publish_outcome(heap: &Heap, ractor: RRactor, outcome: Outcome) {
    let (monitors, waiters) = {
        let state = &mut *ractor.get_mut(heap);
        state.outcome.get_or_insert(outcome);
        (std::mem::take(&mut state.monitors), std::mem::take(&mut state.waiters))
    };
    for monitor in monitors {
        port::deliver_message(heap, monitor, get_exit_token(outcome));
    }
    for waiter in waiters {
        blocking::unpark(heap, waiter);
    }
}

#[method(Ractor, "monitor")]
fn add_monitor(heap: &Heap, this: RRactor, port: RPort) -> bool {
    let outcome = this.get(heap).outcome;
    match outcome {
        Some(outcome) => _ = port::deliver_message(heap, port, get_exit_token(outcome)),
        None => this.get_mut(heap).monitors.push(port),
    }
    outcome.is_none()
}

#[method(Ractor, "unmonitor")]
fn remove_monitor(heap: &Heap, this: RRactor, port: RPort) -> RRactor {
    this.get_mut(heap).monitors.retain(|&monitor| !port::is_same_port(heap, monitor, port));
    this
}

/// Returns the value of a Ractor that has ended, or raises RemoteError. The value is not copied, so only the first
/// Ractor that asks for it may have it.
pub(super) fn take_outcome(vm: &Vm, ractor: RRactor) -> Result {
    if *ractor.get_mut(vm).successor.get_or_insert(vm.get_ractor_id()) != vm.get_ractor_id() {
        return Err(create_ractor_error(vm, "Only the successor ractor can take a value"));
    }
    match ractor.get(vm).outcome {
        Some(Outcome::Raised(cause)) => {
            let error = vm.error(get_class(vm, "Ractor::RemoteError"), "thrown by remote Ractor.");
            Err(error.with(vm, sym!("@ractor"), ractor).with(vm, sym!("cause"), cause))
        }
        Some(Outcome::Returned(value)) => Ok(value),
        None => Ok(Value::NIL),
    }
}

#[method(Ractor::RemoteError, "ractor")]
fn get_failed_ractor(heap: &Heap, this: Value) -> Option<Value> {
    heap.ivar(this, sym!("@ractor"))
}

#[method(Ractor, "join")]
fn join(vm: &mut Vm, this: RRactor) -> Result<RRactor> {
    while this.get(vm).outcome.is_none() {
        port::wait_for_event(vm, &[this.value()])?;
    }
    if matches!(this.get(vm).outcome, Some(Outcome::Raised(_))) {
        take_outcome(vm, this)?;
    }
    Ok(this)
}

#[method(Ractor, "value")]
fn get_value(vm: &mut Vm, this: RRactor) -> Result {
    join(vm, this)?;
    take_outcome(vm, this)
}
