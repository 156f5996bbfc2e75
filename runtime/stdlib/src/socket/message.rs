//! `sendmsg` and `recvmsg`, and passing descriptors with them.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};

use jrun_os::socket::control::{self, ControlMessage};
use jrun_os::socket::{self as os, Address, Message};
use jrun_system::io::stream::{RIo, check_unbuffered, get_descriptor};
use jrun_system::io::wait::{WaitError, parse_exception_option};
use jrun_vm::prelude::*;

use super::addrinfo::AddressArgument;
use super::descriptor::{describe_address, get_family, is_socket, wrap};
use super::errors::{CallResult, create_socket_error};
use super::get_class;
use super::names::Namespace;
use super::payload::Payload;
use super::transfer::{Waiting, check_length, is_end_of_stream, send_waiting};

const RECEIVE_CALL: &str = "recvmsg(2)";
/// The first size that is tried if the caller sets no limit.
const INITIAL_DATA_LENGTH: usize = 4096;
/// Enough for the 253 descriptors that Linux passes at most, and for any other messages beside them.
const DEFAULT_CONTROL_LENGTH: usize = 8192;

fn pack_controls(vm: &mut Vm, io: RIo, controls: &[Value]) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    let family = if controls.is_empty() { libc::AF_UNSPEC } else { get_family(vm, io)? };
    for &message in controls {
        let [level, message_type, data] = match vm.try_array(message)? {
            Some(fields) if fields.len() == 3 => [0, 1, 2].map(|index| fields.at(index)),
            Some(_) => return Err(vm.argument_error("an element of controls should be 3-elements array")),
            None => [
                vm.call(message, sym!("level"), &[])?,
                vm.call(message, sym!("type"), &[])?,
                vm.call(message, sym!("data"), &[])?,
            ],
        };
        let (level, message_type) = Namespace::ControlMessages.parse(vm, family, level, message_type)?;
        let data: RString = vm.coerce(data)?;
        control::append_message(&mut packed, level, message_type, data.bytes(vm));
    }
    Ok(packed)
}

fn get_destination(argument: &OrNil<AddressArgument>) -> Option<&Address> {
    argument.0.as_ref().map(|address| &address.0)
}

#[method(BasicSocket, "sendmsg")]
fn send_message(
    vm: &mut Vm,
    this: RIo,
    data: RString,
    flags: OrNil<i32>,
    destination: OrNil<AddressArgument>,
    controls: &[Value],
) -> Result<usize> {
    let control = pack_controls(vm, this, controls)?;
    send_waiting(vm, this, data, flags.0.unwrap_or(0), get_destination(&destination), &control)?
        .or_raise(vm, "sendmsg(2)")
}

#[method(BasicSocket, "sendmsg_nonblock")]
fn send_message_if_ready(
    vm: &mut Vm,
    this: RIo,
    data: RString,
    flags: OrNil<i32>,
    destination: OrNil<AddressArgument>,
    controls: &[Value],
    keywords: Keywords,
) -> Result {
    let raises = parse_exception_option(vm, keywords)?;
    let control = pack_controls(vm, this, controls)?;
    let flags = flags.0.unwrap_or(0) | libc::MSG_DONTWAIT;
    match os::send(get_descriptor(vm, this)?, data.bytes(vm), flags, get_destination(&destination), &control) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            WaitError::Writable.report(vm, raises, "sendmsg(2) would block")
        }
        result => result.or_raise(vm, "sendmsg(2)").map(Value::from),
    }
}

/// Returns a length that is greater than that of the pending data.
fn measure_pending_data(fd: RawFd, flags: i32) -> io::Result<usize> {
    let mut length = INITIAL_DATA_LENGTH;
    // The error queue ignores MSG_PEEK.
    while flags & libc::MSG_ERRQUEUE == 0 && os::receive(fd, length, flags | libc::MSG_PEEK)?.0.len() == length {
        length *= 2;
    }
    Ok(length)
}

/// Collects unreachable streams if the process has no free descriptor, since Linux would discard those that are passed.
fn reserve_descriptor(vm: &mut Vm, io: RIo) -> Result<()> {
    let duplicate = |vm: &mut Vm| Ok(jrun_os::descriptor::borrow(get_descriptor(vm, io)?).try_clone_to_owned());
    jrun_concurrency::blocking::retry_after_collection(vm, duplicate).map(drop)
}

fn wrap_passed_descriptor(vm: &mut Vm, fd: OwnedFd) -> Result {
    if is_socket(fd.as_raw_fd()) == Ok(true) {
        return Ok(wrap(vm, get_class(vm, "Socket"), fd).value());
    }
    vm.new_instance(vm.classes().io, Arguments::new(&[fd.into_raw_fd().into()]))
}

/// Closes the passed descriptors unless `keeps_descriptors`.
fn convert_control(vm: &mut Vm, family: i32, message: ControlMessage, keeps_descriptors: bool) -> Result {
    let data = RString::binary(vm, &message.data);
    let payload = Payload { family, level: message.level, name: message.message_type, data };
    let object = payload.create_object(vm, Namespace::ControlMessages)?;
    if keeps_descriptors && payload.is(libc::SOL_SOCKET, libc::SCM_RIGHTS) {
        let streams = RArray::new(vm);
        for fd in message.descriptors {
            let io = wrap_passed_descriptor(vm, fd)?;
            streams.push(vm, io);
        }
        vm.force_ivar(object, sym!("unix_rights"), vm.freeze(streams));
    }
    Ok(object)
}

fn receive_message(
    vm: &mut Vm,
    io: RIo,
    (max_length, flags, max_control_length): (OrNil<i64>, OrNil<i32>, OrNil<i64>),
    waiting: Waiting,
    keeps_descriptors: Option<Value>,
) -> Result {
    let max_length = max_length.0.map(|length| check_length(vm, length)).transpose()?;
    let control_length = max_control_length.0.map_or(Ok(DEFAULT_CONTROL_LENGTH), |length| check_length(vm, length))?;
    let keeps_descriptors = keeps_descriptors.is_some_and(Value::is_truthy);
    check_unbuffered(vm, io, "recvmsg")?;
    if keeps_descriptors {
        reserve_descriptor(vm, io)?;
    }
    let received = waiting.receive(vm, io, flags.0.unwrap_or(0), RECEIVE_CALL, |fd, flags| {
        os::receive_message(fd, max_length.map_or_else(|| measure_pending_data(fd, flags), Ok)?, control_length, flags)
    })?;
    let Some(Message { data, sender, flags, controls }) = received else {
        return waiting.report_unreadable(vm, RECEIVE_CALL);
    };
    if is_end_of_stream(vm, io, &data)? {
        return Ok(Value::NIL);
    }
    let sender = describe_address(vm, io, sender)?.into_value(vm)?;
    let result = RArray::from_slice(vm, &[RString::binary(vm, data).value(), sender, flags.into()]);
    for message in controls {
        let object = convert_control(vm, get_family(vm, io)?, message, keeps_descriptors)?;
        result.push(vm, object);
    }
    Ok(result.value())
}

#[method(BasicSocket, "recvmsg")]
fn wait_for_message(
    vm: &mut Vm,
    this: RIo,
    max_length: OrNil<i64>,
    flags: OrNil<i32>,
    max_control_length: OrNil<i64>,
    keywords: Keywords,
) -> Result {
    let [keeps_descriptors] = keywords.take(vm, [sym!("scm_rights")])?;
    receive_message(vm, this, (max_length, flags, max_control_length), Waiting::UntilReady, keeps_descriptors)
}

#[method(BasicSocket, "recvmsg_nonblock")]
fn receive_pending_message(
    vm: &mut Vm,
    this: RIo,
    max_length: OrNil<i64>,
    flags: OrNil<i32>,
    max_control_length: OrNil<i64>,
    keywords: Keywords,
) -> Result {
    let [keeps_descriptors, raises] = keywords.take(vm, [sym!("scm_rights"), sym!("exception")])?;
    let waiting = Waiting::Never { raises: raises != Some(Value::FALSE) };
    receive_message(vm, this, (max_length, flags, max_control_length), waiting, keeps_descriptors)
}

#[method(UNIXSocket, "send_io")]
fn send_descriptor(vm: &mut Vm, this: RIo, source: Value) -> Result<()> {
    let fd = match source.as_native() {
        Some(io) => get_descriptor(vm, io)?,
        None if source.is_fixnum() => vm.coerce(source)?,
        None => match vm.try_call(source, sym!("fileno"), &[])? {
            Some(number) => vm.coerce(number)?,
            None => return Err(vm.type_error("neither IO nor file descriptor")),
        },
    };
    let mut packed = Vec::new();
    control::append_message(&mut packed, libc::SOL_SOCKET, libc::SCM_RIGHTS, &fd.to_ne_bytes());
    send_waiting(vm, this, RString::binary(vm, "\0"), 0, None, &packed)?.or_raise(vm, "sendmsg(2)").map(drop)
}

#[method(UNIXSocket, "recv_io")]
fn receive_descriptor(vm: &mut Vm, this: RIo, class: Option<Value>, mode: OrNil<Value>) -> Result {
    reserve_descriptor(vm, this)?;
    let receive = |fd, flags| os::receive_message(fd, 1, DEFAULT_CONTROL_LENGTH, flags);
    let message = Waiting::UntilReady.receive(vm, this, 0, RECEIVE_CALL, receive)?;
    let controls = message.into_iter().flat_map(|message| message.controls);
    let descriptors: Vec<_> = controls.flat_map(|control| control.descriptors).collect();
    let [fd] = <[OwnedFd; 1]>::try_from(descriptors).map_err(|descriptors| {
        create_socket_error(vm, format!("file descriptor was not passed ({} received, 1 expected)", descriptors.len()))
    })?;
    let number = Value::from(fd.into_raw_fd());
    match (class.unwrap_or(vm.classes().io.value()), mode.0) {
        (Value::NIL, _) => Ok(number),
        (class, Some(mode)) => vm.call(class, sym!("for_fd"), &[number, mode]),
        (class, None) => vm.call(class, sym!("for_fd"), &[number]),
    }
}
