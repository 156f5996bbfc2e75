//! Ractor::Port, and waiting for messages. Any Ractor may send to a port, and only its creator may receive from it.

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use super::{RRactor, Ractor, create_ractor_error, get_class, get_current_ractor, lifecycle, transfer};
use crate::blocking::{self, Wait};
use crate::thread::{self, RThread};

/// The state that the copies of a port share.
struct Channel {
    owner: RRactor,
    id: u64,
    messages: RArray,
    is_closed: bool,
    waiters: Vec<RThread>,
}

trace_fields!(Channel: owner, messages, waiters);

type RChannel = Native<Channel>;

/// It has no channel until it is initialised.
pub(crate) struct Port(Option<RChannel>);

trace_fields!(Port: 0);

pub(super) type RPort = Native<Port>;

pub(super) fn define_port_class(vm: &Vm) {
    let class = vm.define_class("Ractor::Port", vm.classes().object);
    class.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Port(None)).value()));
}

fn create_channel(heap: &Heap, owner: RRactor) -> RChannel {
    let id = owner.get(heap).port_count;
    owner.get_mut(heap).port_count += 1;
    let messages = RArray::hidden(heap, 0);
    Native::hidden(heap, Channel { owner, id, messages, is_closed: false, waiters: Vec::new() })
}

pub(super) fn create_port(vm: &Vm, owner: RRactor) -> RPort {
    vm.freeze(Native::new(vm, get_class(vm, "Ractor::Port"), Port(Some(create_channel(vm, owner)))))
}

fn get_channel(heap: &Heap, port: RPort) -> Result<RChannel> {
    port.get(heap).0.ok_or_else(|| heap.type_error("uninitialized Ractor::Port"))
}

pub(super) fn is_same_port(heap: &Heap, left: RPort, right: RPort) -> bool {
    left.get(heap).0 == right.get(heap).0
}

#[method(Ractor::Port, "initialize")]
fn initialize(vm: &mut Vm, this: RPort) -> Result<RPort> {
    vm.check_frozen(this)?;
    let channel = create_channel(vm, get_current_ractor(vm));
    this.get_mut(vm).0 = Some(channel);
    Ok(vm.freeze(this))
}

#[method(Ractor::Port, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: RPort, original: RPort) -> Result<RPort> {
    heap.check_frozen(this)?;
    let channel = get_channel(heap, original)?;
    this.get_mut(heap).0 = Some(channel);
    Ok(this)
}

fn create_closed_error(vm: &Vm) -> Error {
    vm.error(get_class(vm, "Ractor::ClosedError"), "The port was already closed")
}

#[method(Ractor::Port, "closed?")]
fn is_closed(heap: &Heap, this: RPort) -> Result<bool> {
    let channel = get_channel(heap, this)?.get(heap);
    Ok(channel.is_closed || channel.owner.get(heap).outcome.is_some())
}

fn wake_waiters(heap: &Heap, channel: RChannel) {
    for &waiter in &channel.get(heap).waiters {
        blocking::unpark(heap, waiter);
    }
}

/// Queues `message`, which the receiver may own. Returns false if `port` is closed.
pub(super) fn deliver_message(heap: &Heap, port: RPort, message: Value) -> bool {
    let Some(channel) = port.get(heap).0.filter(|_| matches!(is_closed(heap, port), Ok(false))) else { return false };
    channel.get(heap).messages.push(heap, message);
    wake_waiters(heap, channel);
    true
}

#[method(Ractor::Port, "send", "<<")]
fn send_message(vm: &mut Vm, this: RPort, object: Value, keywords: Keywords) -> Result<RPort> {
    let [is_move] = keywords.take(vm, [sym!("move")])?;
    // An object that cannot be delivered must not be moved.
    if is_closed(vm, this)? {
        return Err(create_closed_error(vm));
    }
    let message = if is_move.is_some_and(Value::is_truthy) {
        transfer::move_graph(vm, object)?
    } else {
        transfer::copy_graph(vm, object)?
    };
    if deliver_message(vm, this, message) { Ok(this) } else { Err(create_closed_error(vm)) }
}

/// Returns the channel of `port`, or fails with `message` if the running Ractor has not created it.
fn get_own_channel(vm: &Vm, port: RPort, message: &str) -> Result<RChannel> {
    let channel = get_channel(vm, port)?;
    if channel.get(vm).owner.get(vm).id != vm.get_ractor_id() {
        return Err(create_ractor_error(vm, message));
    }
    Ok(channel)
}

#[method(Ractor::Port, "close")]
fn close_port(vm: &mut Vm, this: RPort) -> Result<RPort> {
    let channel = get_own_channel(vm, this, "closing port by other ractors is not allowed")?;
    channel.get_mut(vm).is_closed = true;
    wake_waiters(vm, channel);
    Ok(this)
}

/// Removes the oldest message. Fails if there is none and none can arrive.
fn try_receive(vm: &Vm, port: RPort) -> Result<Option<Value>> {
    let channel = get_own_channel(vm, port, "only allowed from the creator Ractor of this port")?.get(vm);
    match channel.messages.shift() {
        None if channel.is_closed => Err(create_closed_error(vm)),
        message => Ok(message),
    }
}

/// Calls `update` with the Threads that are waiting for `source`, which is a port or a Ractor.
fn update_waiters(heap: &Heap, source: Value, update: impl FnOnce(&mut Vec<RThread>)) {
    if let Some(ractor) = source.as_native::<Ractor>() {
        update(&mut ractor.get_mut(heap).waiters);
    } else if let Some(channel) = source.as_native::<Port>().and_then(|port| port.get(heap).0) {
        update(&mut channel.get_mut(heap).waiters);
    }
}

/// Parks the current Thread until one of the ports or Ractors in `sources` changes. It may return earlier.
pub(super) fn wait_for_event(vm: &mut Vm, sources: &[Value]) -> Result<()> {
    let thread = thread::current(vm);
    sources.iter().for_each(|&source| update_waiters(vm, source, |waiters| waiters.push(thread)));
    let result = blocking::park(vm, Wait { deadline: None, is_external: true });
    for &source in sources {
        update_waiters(vm, source, |waiters| {
            if let Some(index) = waiters.iter().position(|&waiter| waiter == thread) {
                waiters.remove(index);
            }
        });
    }
    result
}

#[method(Ractor::Port, "receive")]
fn receive_message(vm: &mut Vm, this: RPort) -> Result {
    loop {
        if let Some(message) = try_receive(vm, this)? {
            return Ok(message);
        }
        wait_for_event(vm, &[this.value()])?;
    }
}

#[method(Ractor, "select", singleton)]
fn select_source(vm: &mut Vm, sources: &[Value]) -> Result<(Value, Value)> {
    if sources.is_empty() {
        return Err(vm.argument_error("specify at least one Ractor::Port or Ractor"));
    }
    if sources.iter().any(|source| source.as_native::<Port>().is_none() && source.as_native::<Ractor>().is_none()) {
        return Err(vm.argument_error("should be Ractor::Port or Ractor"));
    }
    loop {
        for &source in sources {
            if let Some(port) = source.as_native() {
                if let Some(message) = try_receive(vm, port)? {
                    return Ok((source, message));
                }
            } else if let Some(ractor) = source.as_native::<Ractor>()
                && ractor.get(vm).outcome.is_some()
            {
                return Ok((source, lifecycle::take_outcome(vm, ractor)?));
            }
        }
        wait_for_event(vm, sources)?;
    }
}

#[method(Ractor::Port, "inspect")]
fn inspect(heap: &Heap, this: RPort) -> Result<String> {
    let channel = get_channel(heap, this)?.get(heap);
    Ok(format!("#<Ractor::Port to:#{} id:{}>", channel.owner.get(heap).id.0, channel.id))
}

#[method(Ractor, "default_port")]
fn get_default_port(heap: &Heap, this: RRactor) -> RPort {
    this.get(heap).default_port.unwrap_or_else(|| unreachable!("`allocate_ractor` creates the default port"))
}

#[method(Ractor, "send", "<<")]
fn send_to_ractor(vm: &mut Vm, this: RRactor, object: Value, keywords: Keywords) -> Result<RRactor> {
    send_message(vm, get_default_port(vm, this), object, keywords).map(|_| this)
}

#[method(Ractor, "receive", "recv", private)]
fn receive_from_ractor(vm: &mut Vm, this: RRactor) -> Result {
    receive_message(vm, get_default_port(vm, this))
}

#[method(Ractor, "receive", "recv", singleton)]
fn receive_from_current_ractor(vm: &mut Vm) -> Result {
    receive_from_ractor(vm, get_current_ractor(vm))
}

#[method(Ractor, "close")]
fn close_default_port(vm: &mut Vm, this: RRactor) -> Result<RPort> {
    close_port(vm, get_default_port(vm, this))
}
