//! `send`, `recv` and `recvfrom`.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use jrun_concurrency::blocking::call_without_lock;
use jrun_os::descriptor::borrow;
use jrun_os::socket::{self as os, Address};
use jrun_system::io::read::{store_bytes, with_locked_string};
use jrun_system::io::stream::{RIo, check_unbuffered, get_descriptor};
use jrun_system::io::transfer::{create_timeout_error, retry_until_ready, wait_for_events};
use jrun_system::io::wait::{WaitError, parse_exception_option};
use jrun_vm::prelude::*;
use rustix::event::PollFlags;
use rustix::fs::OFlags;

use super::addrinfo::AddressArgument;
use super::descriptor::{describe_address, get_socket_type};
use super::errors::CallResult;
use super::inet::{describe_endpoint, does_reverse_lookup};
use super::unix::describe_path;

fn is_blocking(fd: RawFd) -> bool {
    rustix::fs::fcntl_getfl(borrow(fd)).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
}

/// Like [`retry_until_ready`], with the message that a socket's own methods have for a timeout.
pub fn call_when_ready<T>(
    vm: &mut Vm,
    io: RIo,
    event: PollFlags,
    mut attempt: impl FnMut(&mut Vm, BorrowedFd<'static>) -> Result<io::Result<T>>,
) -> Result<io::Result<T>> {
    retry_until_ready(vm, io, event, |vm, fd| {
        let result = attempt(vm, fd)?;
        let timeout = io.get(vm).timeout;
        if timeout.is_nil() || !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return Ok(result);
        }
        if wait_for_events(vm, io, event, timeout)?.is_empty() {
            let state = if event == PollFlags::IN { "readable" } else { "writable" };
            return Err(create_timeout_error(vm, &format!("Timed out waiting for IO to become {state}!")));
        }
        Ok(Err(ErrorKind::Interrupted.into()))
    })
}

/// Waits until a prefix of `data` is sent, or all of it if the socket is in blocking mode.
pub fn send_waiting(
    vm: &mut Vm,
    io: RIo,
    data: RString,
    flags: i32,
    destination: Option<&Address>,
    control: &[u8],
) -> Result<io::Result<usize>> {
    call_when_ready(vm, io, PollFlags::OUT, |vm, fd| {
        let fd = fd.as_raw_fd();
        Ok(match os::send(fd, data.bytes(vm), flags | libc::MSG_DONTWAIT, destination, control) {
            Ok(count) if count < data.len() && is_blocking(fd) => data.with_pinned_bytes(vm, |vm, bytes| {
                let rest = call_without_lock(vm, &[io.value()], || os::send(fd, &bytes[count..], flags, None, &[]));
                // As in one blocking call, an error after the first bytes is left to the next call.
                Ok(count + rest.unwrap_or(0))
            }),
            result => result,
        })
    })
}

#[method(BasicSocket, "send")]
pub fn send(vm: &mut Vm, this: RIo, data: RString, flags: i32, destination: OrNil<AddressArgument>) -> Result<usize> {
    let destination = destination.0.as_ref().map(|address| &address.0);
    let call = if destination.is_some() { "sendto(2)" } else { "send(2)" };
    send_waiting(vm, this, data, flags, destination, &[])?.or_raise(vm, call)
}

/// Whether a call waits until the socket is ready.
#[derive(Clone, Copy)]
pub enum Waiting {
    UntilReady,
    Never { raises: bool },
}

impl Waiting {
    pub fn parse_nonblocking(vm: &mut Vm, keywords: Keywords) -> Result<Self> {
        Ok(Self::Never { raises: parse_exception_option(vm, keywords)? })
    }

    /// Runs `receive` with the descriptor and the flags to use. Returns `None` if it would block and must not.
    pub fn receive<T: Send>(
        self,
        vm: &mut Vm,
        io: RIo,
        flags: i32,
        call: &str,
        receive: impl Fn(RawFd, i32) -> io::Result<T> + Sync,
    ) -> Result<Option<T>> {
        let result = match self {
            Self::Never { .. } => match receive(get_descriptor(vm, io)?, flags | libc::MSG_DONTWAIT) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                result => result,
            },
            Self::UntilReady => call_when_ready(vm, io, PollFlags::IN, |vm, fd| {
                // MSG_DONTWAIT would override MSG_WAITALL.
                Ok(match flags & libc::MSG_WAITALL {
                    0 => receive(fd.as_raw_fd(), flags | libc::MSG_DONTWAIT),
                    _ => call_without_lock(vm, &[io.value()], || receive(fd.as_raw_fd(), flags)),
                })
            })?,
        };
        result.or_raise(vm, call).map(Some)
    }

    pub fn report_unreadable(self, vm: &mut Vm, call: &str) -> Result {
        let raises = !matches!(self, Self::Never { raises: false });
        let message = if raises { format!("{call} would block") } else { String::new() };
        WaitError::Readable.report(vm, raises, &message)
    }
}

/// Returns whether `data` is the end of a stream, and not an empty datagram.
pub fn is_end_of_stream(heap: &Heap, io: RIo, data: &[u8]) -> Result<bool> {
    Ok(data.is_empty() && get_socket_type(heap, io)? != libc::SOCK_DGRAM)
}

pub fn check_length(heap: &Heap, length: i64) -> Result<usize> {
    usize::try_from(length).map_err(|_| heap.argument_error("negative string size (or size too big)"))
}

/// The form in which a method returns the sender's address.
#[derive(Clone, Copy)]
enum Sender {
    Omitted,
    Addrinfo,
    Endpoint,
    Path,
}

fn receive(
    vm: &mut Vm,
    io: RIo,
    (max_length, flags, buffer): (i32, OrNil<i32>, OrNil<RString>),
    waiting: Waiting,
    sender: Sender,
) -> Result {
    const CALL: &str = "recvfrom(2)";
    let max_length = check_length(vm, max_length.into())?;
    check_unbuffered(vm, io, if matches!(waiting, Waiting::UntilReady) { "recv" } else { "recvfrom" })?;
    let received = with_locked_string(vm, buffer.0, |vm| {
        waiting.receive(vm, io, flags.0.unwrap_or(0), CALL, |fd, flags| os::receive(fd, max_length, flags))
    })?;
    let Some((data, address)) = received else { return waiting.report_unreadable(vm, CALL) };
    if is_end_of_stream(vm, io, &data)? {
        return Ok(Value::NIL);
    }
    let data = store_bytes(vm, buffer.0, &data)?;
    let sender = match sender {
        Sender::Omitted => return Ok(data.value()),
        Sender::Addrinfo => describe_address(vm, io, address)?.into_value(vm)?,
        Sender::Endpoint if address.as_bytes().is_empty() => Value::NIL,
        Sender::Endpoint => describe_endpoint(vm, address, does_reverse_lookup(vm, io))?.value(),
        Sender::Path => describe_path(vm, &address).value(),
    };
    Ok(RArray::pair(vm, data, sender).value())
}

macro_rules! receive_methods {
    ($($owner:ident $name:literal $function:ident $sender:ident;)*) => {$(
        #[method($owner, $name)]
        fn $function(vm: &mut Vm, this: RIo, max_length: i32, flags: OrNil<i32>, buffer: OrNil<RString>) -> Result {
            receive(vm, this, (max_length, flags, buffer), Waiting::UntilReady, Sender::$sender)
        }
    )*};
}

macro_rules! nonblocking_receive_methods {
    ($($owner:ident $name:literal $function:ident $sender:ident;)*) => {$(
        #[method($owner, $name)]
        fn $function(
            vm: &mut Vm,
            this: RIo,
            max_length: i32,
            flags: OrNil<i32>,
            buffer: OrNil<RString>,
            keywords: Keywords,
        ) -> Result {
            let waiting = Waiting::parse_nonblocking(vm, keywords)?;
            receive(vm, this, (max_length, flags, buffer), waiting, Sender::$sender)
        }
    )*};
}

receive_methods! {
    BasicSocket "recv" receive_data Omitted;
    Socket "recvfrom" receive_with_addrinfo Addrinfo;
    IPSocket "recvfrom" receive_with_endpoint Endpoint;
    UNIXSocket "recvfrom" receive_with_path Path;
}

nonblocking_receive_methods! {
    BasicSocket "recv_nonblock" receive_pending_data Omitted;
    Socket "recvfrom_nonblock" receive_pending_with_addrinfo Addrinfo;
    UDPSocket "recvfrom_nonblock" receive_pending_with_endpoint Endpoint;
}
