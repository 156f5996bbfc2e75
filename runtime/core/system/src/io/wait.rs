//! Waiting until a stream is ready, and the result of a non-blocking call that would have to wait.

use std::time::Instant;

use jrun_concurrency::{blocking, fiber_scheduler};
use jrun_vm::prelude::*;
use rustix::event::PollFlags;

use super::IoArgument;
use super::stream::{self, RIo, get_descriptor, get_write_half};
use super::transfer::{compute_deadline, normalize_events, wait_for_events};

const WAIT_CONSTANTS: [&str; 8] = [
    "WaitReadable",
    "WaitWritable",
    "EAGAINWaitReadable",
    "EAGAINWaitWritable",
    "EWOULDBLOCKWaitReadable",
    "EWOULDBLOCKWaitWritable",
    "EINPROGRESSWaitReadable",
    "EINPROGRESSWaitWritable",
];

pub fn install(vm: &mut Vm) {
    let io = vm.classes().io;
    for name in WAIT_CONSTANTS {
        vm.autoload_builtin(io, name, define_wait_errors);
    }
    vm.provide_feature("io/wait", |_| Ok(()));
}

fn define_wait_errors(vm: &mut Vm) -> Result<()> {
    let (readable, writable) = (vm.define_module("IO::WaitReadable"), vm.define_module("IO::WaitWritable"));
    for (path, number, marker, alias) in [
        ("IO::EAGAINWaitReadable", libc::EAGAIN, readable, Some("EWOULDBLOCKWaitReadable")),
        ("IO::EAGAINWaitWritable", libc::EAGAIN, writable, Some("EWOULDBLOCKWaitWritable")),
        ("IO::EINPROGRESSWaitReadable", libc::EINPROGRESS, readable, None),
        ("IO::EINPROGRESSWaitWritable", libc::EINPROGRESS, writable, None),
    ] {
        let class =
            vm.define_class(path, jrun_objects::error_class(vm, number).unwrap_or(vm.classes().system_call_error));
        class.mix_in(vm, marker, false)?;
        if let Some(alias) = alias {
            vm.classes().io.define_constant(vm, alias, class);
        }
    }
    Ok(())
}

/// Returns the `exception:` option of a non-blocking call.
pub fn parse_exception_option(vm: &mut Vm, keywords: Keywords) -> Result<bool> {
    let [option] = keywords.take(vm, [sym!("exception")])?;
    match option {
        Some(Value::NIL) => Err(vm.argument_error("expected true or false as exception: nil")),
        option => option.map_or(Ok(true), |option| crate::flag(vm, sym!("exception"), option)),
    }
}

/// Why a non-blocking call could not complete.
#[derive(Clone, Copy)]
pub enum WaitError {
    Readable,
    Writable,
    /// A connection is in progress.
    Connecting,
}

impl WaitError {
    /// Raises the error with `message` if `raises`, and otherwise returns the Symbol that stands for it.
    pub fn report(self, vm: &mut Vm, raises: bool, message: &str) -> Result {
        let (symbol, path) = match self {
            Self::Readable => (sym!("wait_readable"), "IO::EAGAINWaitReadable"),
            Self::Writable => (sym!("wait_writable"), "IO::EAGAINWaitWritable"),
            Self::Connecting => (sym!("wait_writable"), "IO::EINPROGRESSWaitWritable"),
        };
        if !raises {
            return Ok(symbol.into());
        }
        if vm.builtin(path).is_none() {
            define_wait_errors(vm)?;
        }
        let class = vm.builtin(path).unwrap_or(vm.classes().system_call_error);
        let exception = vm.new_instance(class, Arguments::new(&[RString::utf8(vm, message).value()]))?;
        Err(vm.raise(exception))
    }
}

#[method(IO, "select", singleton)]
#[method(Kernel, "select", module_function)]
fn select(vm: &mut Vm, arguments: &[Value]) -> Result {
    const EVENTS: [PollFlags; 3] = [PollFlags::IN, PollFlags::OUT, PollFlags::PRI];
    if let Some(result) = fiber_scheduler::call_hook(vm, sym!("io_select"), arguments)? {
        return Ok(result);
    }
    vm.check_arity(arguments.len(), 1, EVENTS.len() + 1)?;
    let timeout = arguments.get(EVENTS.len()).copied().filter(|timeout| timeout.as_float() != Some(f64::INFINITY));
    let mut deadline = compute_deadline(vm, timeout.into())?;
    let (objects, streams, mut requested_events) = (RArray::new(vm), RArray::new(vm), Vec::new());
    for (list, events) in arguments.iter().zip(EVENTS) {
        let Some(list) = list.non_nil() else { continue };
        for object in list.as_array().ok_or_else(|| vm.wrong_type_error(list, "Array"))?.iter() {
            let IoArgument(io) = vm.coerce(object)?;
            objects.push(vm, object);
            streams.push(vm, if events == PollFlags::OUT { get_write_half(vm, io) } else { io });
            requested_events.push(events);
        }
    }
    let (mut descriptors, mut buffered_events) = (Vec::new(), Vec::new());
    for (io, events) in streams.iter().filter_map(Value::as_native).zip(requested_events) {
        descriptors.push((get_descriptor(vm, io)?, events));
        let is_buffered = events == PollFlags::IN && io.get(vm).has_buffered_input();
        buffered_events.push(if is_buffered { events } else { PollFlags::empty() });
        if is_buffered {
            deadline = Some(Instant::now());
        }
    }
    // As in CRuby, closing one of the streams does not interrupt the call.
    let polled_events = blocking::wait_for_descriptors(vm, &[], &descriptors, deadline)?;
    let lists = EVENTS.map(|_| RArray::new(vm));
    for (index, io) in streams.iter().filter_map(Value::as_native).enumerate() {
        get_descriptor(vm, io)?;
        let events = descriptors[index].1;
        if polled_events[index].contains(PollFlags::NVAL) {
            return Err(jrun_objects::system_error(vm, libc::EBADF, "", ""));
        }
        if (normalize_events(polled_events[index]) | buffered_events[index]).contains(events) {
            let list_index = EVENTS.iter().position(|&other| other == events).unwrap_or_default();
            lists[list_index].push(vm, objects.at(index as i64));
        }
    }
    Ok(lists.iter().any(|list| !list.is_empty()).then(|| RArray::collect(vm, lists)).into())
}

/// Returns `io` if it has one of `events` within `timeout`, which defaults to the stream's own.
fn wait_for_stream(vm: &mut Vm, io: RIo, events: PollFlags, timeout: OrNil<Value>) -> Result {
    if events.intersects(PollFlags::IN | PollFlags::PRI) && io.get(vm).has_buffered_input() {
        return Ok(Value::TRUE);
    }
    let ready_events = wait_for_events(vm, io, events, timeout.0.into())?;
    get_descriptor(vm, io)?;
    Ok(ready_events.intersects(events).then_some(io).into())
}

#[method(IO, "wait_readable")]
fn wait_readable(vm: &mut Vm, this: RIo, timeout: OrNil<Value>) -> Result {
    stream::check_readable(vm, this)?;
    wait_for_stream(vm, this, PollFlags::IN, timeout)
}

#[method(IO, "wait_writable")]
fn wait_writable(vm: &mut Vm, this: RIo, timeout: OrNil<Value>) -> Result<Option<RIo>> {
    let result = wait_for_stream(vm, stream::get_writer(vm, this)?, PollFlags::OUT, timeout)?;
    Ok(result.is_truthy().then_some(this))
}

#[method(IO, "wait_priority")]
fn wait_priority(vm: &mut Vm, this: RIo, timeout: OrNil<Value>) -> Result {
    stream::check_byte_readable(vm, this)?;
    wait_for_stream(vm, this, PollFlags::PRI, timeout)
}

/// `wait(events, timeout)`, which returns the events that have occurred.
fn wait_for_mask(vm: &mut Vm, io: RIo, mask: Value, timeout: Value) -> Result {
    let events = match vm.coerce::<i32>(mask)? {
        bits @ 1.. => PollFlags::from_bits_truncate(bits as _),
        _ => return Err(vm.argument_error("Events must be positive integer!")),
    };
    get_descriptor(vm, io)?;
    let is_buffered = events.contains(PollFlags::IN) && io.get(vm).has_buffered_input();
    let ready_events = if is_buffered { PollFlags::IN } else { wait_for_events(vm, io, events, timeout)? & events };
    Ok((!ready_events.is_empty()).then_some(i32::from(ready_events.bits())).into())
}

#[method(IO, "wait")]
fn wait(vm: &mut Vm, this: RIo, arguments: &[Value]) -> Result {
    if let [mask, timeout] = *arguments
        && !mask.is_symbol()
        && !timeout.is_symbol()
    {
        return wait_for_mask(vm, this, mask, timeout);
    }
    let (mut events, mut timeout) = (PollFlags::empty(), None);
    for &argument in arguments {
        events |= match argument.as_symbol().map(Symbol::text).as_deref() {
            Some("r" | "read" | "readable") => PollFlags::IN,
            Some("w" | "write" | "writable") => PollFlags::OUT,
            Some("rw" | "read_write" | "readable_writable") => PollFlags::IN | PollFlags::OUT,
            Some(other) => return Err(vm.argument_error(format!("unsupported mode: {other}"))),
            None if timeout.replace(argument).is_some() => {
                return Err(vm.argument_error("timeout given more than once"));
            }
            None => continue,
        };
    }
    get_descriptor(vm, this)?;
    let events = if events.is_empty() { PollFlags::IN } else { events };
    wait_for_stream(vm, this, events, OrNil(timeout.and_then(Value::non_nil)))
}
