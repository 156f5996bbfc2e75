//! `bind`, `listen`, `connect` and `accept`.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use jrun_concurrency::blocking::{call_without_lock, retry_after_collection, run_blocking};
use jrun_os::descriptor::borrow;
use jrun_os::socket::{self as os, Address};
use jrun_system::io::stream::{RIo, get_descriptor};
use jrun_system::io::transfer::{create_timeout_error, wait_for_events};
use jrun_system::io::wait::{WaitError, parse_exception_option};
use jrun_vm::prelude::*;
use rustix::event::PollFlags;
use rustix::net::sockopt;

use super::address_format::format_address;
use super::addrinfo::{AddressArgument, Addrinfo};
use super::descriptor::{describe_address, wrap};
use super::errors::{CallResult, create_address_error, create_call_error};
use super::get_class;
use super::transfer::call_when_ready;

#[method(Socket, "bind")]
fn bind(vm: &mut Vm, this: RIo, address: AddressArgument) -> Result<i32> {
    let result = os::bind(get_descriptor(vm, this)?, &address.0);
    result.map(|()| 0).map_err(|error| create_address_error(vm, error, "bind(2)", &address.0))
}

#[method(Socket, "listen")]
#[method(TCPServer, "listen")]
#[method(UNIXServer, "listen")]
pub fn listen(vm: &mut Vm, this: RIo, backlog: i32) -> Result<i32> {
    rustix::net::listen(borrow(get_descriptor(vm, this)?), backlog).or_raise(vm, "listen(2)").map(|()| 0)
}

/// Waits for a connection that is in progress, for at most `timeout` seconds.
pub fn finish_connecting(vm: &mut Vm, io: RIo, address: &Address, timeout: Value) -> Result<io::Result<()>> {
    while wait_for_events(vm, io, PollFlags::IN | PollFlags::OUT, timeout)?.is_empty() {
        if !timeout.is_nil() {
            return Err(create_timeout_error(vm, &format!("user specified timeout for {}", format_address(address))));
        }
    }
    Ok(sockopt::socket_error(borrow(get_descriptor(vm, io)?)).flatten().map_err(io::Error::from))
}

/// Connects a socket in either mode, within its own timeout.
pub fn connect(vm: &mut Vm, io: RIo, address: &Address) -> Result<io::Result<()>> {
    let fd = get_descriptor(vm, io)?;
    match run_blocking(vm, &[io.value()], || os::connect(fd, address))? {
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {
            let timeout = io.get(vm).timeout;
            finish_connecting(vm, io, address, timeout)
        }
        Err(error) if error.raw_os_error() == Some(libc::EAGAIN) && address.get_family() == libc::AF_UNIX => {
            super::unix::wait_for_backlog(vm, io, address)
        }
        result => Ok(result),
    }
}

#[method(Socket, "connect")]
fn connect_socket(vm: &mut Vm, this: RIo, address: AddressArgument) -> Result<i32> {
    connect(vm, this, &address.0)?
        .map(|()| 0)
        .map_err(|error| create_address_error(vm, error, "connect(2)", &address.0))
}

fn set_nonblocking(heap: &Heap, io: RIo) -> Result<i32> {
    let fd = get_descriptor(heap, io)?;
    rustix::io::ioctl_fionbio(borrow(fd), true).or_raise(heap, "ioctl(2)").map(|()| fd)
}

#[method(Socket, "connect_nonblock")]
fn start_connecting(vm: &mut Vm, this: RIo, address: AddressArgument, keywords: Keywords) -> Result {
    let raises = parse_exception_option(vm, keywords)?;
    let Err(error) = os::connect(set_nonblocking(vm, this)?, &address.0) else { return Ok(Value::fixnum(0)) };
    match error.raw_os_error() {
        Some(libc::EINPROGRESS) => WaitError::Connecting.report(vm, raises, "connect(2) would block"),
        Some(libc::EISCONN) if !raises => Ok(Value::fixnum(0)),
        _ => Err(create_address_error(vm, error, "connect(2)", &address.0)),
    }
}

fn accept(vm: &mut Vm, server: RIo) -> Result<(OwnedFd, Address)> {
    let result = retry_after_collection(vm, |vm| {
        call_when_ready(vm, server, PollFlags::IN, |vm, fd| {
            Ok(call_without_lock(vm, &[server.value()], || os::accept(fd.as_raw_fd())))
        })
    });
    result?.or_raise(vm, "accept(2)")
}

/// Passes a pending connection to `convert`, or reports that there is none.
fn accept_pending(
    vm: &mut Vm,
    server: RIo,
    keywords: Keywords,
    convert: impl FnOnce(&Heap, (OwnedFd, Address)) -> Result,
) -> Result {
    let raises = parse_exception_option(vm, keywords)?;
    match retry_after_collection(vm, |vm| Ok(os::accept(set_nonblocking(vm, server)?)))? {
        Ok(connection) => convert(vm, connection),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ECONNABORTED | libc::EPROTO)) => {
            WaitError::Readable.report(vm, raises, "accept(2) would block")
        }
        Err(error) => Err(create_call_error(vm, error, "accept(2)")),
    }
}

fn wrap_with_address(heap: &Heap, (fd, address): (OwnedFd, Address)) -> Result {
    let socket = wrap(heap, get_class(heap, "Socket"), fd);
    (socket, describe_address(heap, socket, address)?).into_value(heap)
}

fn wrap_tcp(heap: &Heap, (fd, _): (OwnedFd, Address)) -> Result {
    Ok(wrap(heap, get_class(heap, "TCPSocket"), fd).value())
}

fn wrap_unix(heap: &Heap, (fd, _): (OwnedFd, Address)) -> Result {
    Ok(wrap(heap, get_class(heap, "UNIXSocket"), fd).value())
}

#[method(Socket, "accept")]
fn accept_socket(vm: &mut Vm, this: RIo) -> Result {
    accept(vm, this).and_then(|connection| wrap_with_address(vm, connection))
}

#[method(TCPServer, "accept")]
fn accept_tcp(vm: &mut Vm, this: RIo) -> Result {
    accept(vm, this).and_then(|connection| wrap_tcp(vm, connection))
}

#[method(UNIXServer, "accept")]
fn accept_unix(vm: &mut Vm, this: RIo) -> Result {
    accept(vm, this).and_then(|connection| wrap_unix(vm, connection))
}

#[method(Socket, "accept_nonblock")]
fn accept_pending_socket(vm: &mut Vm, this: RIo, keywords: Keywords) -> Result {
    accept_pending(vm, this, keywords, wrap_with_address)
}

#[method(TCPServer, "accept_nonblock")]
fn accept_pending_tcp(vm: &mut Vm, this: RIo, keywords: Keywords) -> Result {
    accept_pending(vm, this, keywords, wrap_tcp)
}

#[method(UNIXServer, "accept_nonblock")]
fn accept_pending_unix(vm: &mut Vm, this: RIo, keywords: Keywords) -> Result {
    accept_pending(vm, this, keywords, wrap_unix)
}

#[method(Socket, "sysaccept")]
fn accept_descriptor_with_address(vm: &mut Vm, this: RIo) -> Result<(i32, Addrinfo)> {
    let (fd, address) = accept(vm, this)?;
    let address = describe_address(vm, this, address)?;
    Ok((fd.into_raw_fd(), address))
}

#[method(TCPServer, "sysaccept")]
#[method(UNIXServer, "sysaccept")]
fn accept_descriptor(vm: &mut Vm, this: RIo) -> Result<i32> {
    Ok(accept(vm, this)?.0.into_raw_fd())
}
