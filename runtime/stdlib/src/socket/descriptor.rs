//! Creating sockets, reading their addresses, and shutting them down.

use std::io;
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};

use jrun_concurrency::blocking::retry_after_collection;
use jrun_os::descriptor::borrow;
use jrun_os::socket::{self as os, Address};
use jrun_system::io::close::close;
use jrun_system::io::mode::{Encodings, Mode};
use jrun_system::io::open::blank;
use jrun_system::io::stream::{RIo, Stream, get_descriptor};
use jrun_vm::prelude::*;
use rustix::fs::FileType;
use rustix::net::{Shutdown, sockopt};

use super::addrinfo::Addrinfo;
use super::errors::{CallResult, create_call_error};
use super::inet::{does_reverse_lookup_by_default, set_reverse_lookup};
use super::names::{FAMILIES, SHUTDOWN_MODES, SOCKET_TYPES};

/// Makes `io` a socket on `fd`.
pub fn attach(heap: &Heap, io: RIo, fd: impl IntoRawFd) -> RIo {
    let mode = Mode { reads: true, writes: true, is_binary: true, is_text: false, flags: libc::O_RDWR };
    let mut stream = Stream::new(fd.into_raw_fd(), mode);
    stream.encodings = Encodings::BINARY;
    stream.is_sync = true;
    stream.is_socket = true;
    *io.get_mut(heap) = stream;
    if does_reverse_lookup_by_default(heap) {
        set_reverse_lookup(heap, io, true);
    }
    io
}

pub fn wrap(heap: &Heap, class: RModule, fd: impl IntoRawFd) -> RIo {
    attach(heap, blank(heap, class), fd)
}

pub fn create(vm: &mut Vm, family: i32, socket_type: i32, protocol: i32) -> Result<io::Result<OwnedFd>> {
    retry_after_collection(vm, |_| Ok(os::create(family, socket_type, protocol)))
}

pub fn is_socket(fd: RawFd) -> rustix::io::Result<bool> {
    rustix::fs::fstat(borrow(fd)).map(|status| FileType::from_raw_mode(status.st_mode) == FileType::Socket)
}

pub fn get_family(heap: &Heap, io: RIo) -> Result<i32> {
    Ok(os::get_local_address(get_descriptor(heap, io)?).map_or(libc::AF_UNSPEC, |address| address.get_family()))
}

pub fn get_socket_type(heap: &Heap, io: RIo) -> Result<i32> {
    let socket_type = sockopt::socket_type(borrow(get_descriptor(heap, io)?)).or_raise(heap, "getsockopt(SO_TYPE)")?;
    Ok(socket_type.as_raw() as i32)
}

pub fn get_local_address(heap: &Heap, io: RIo) -> Result<Address> {
    os::get_local_address(get_descriptor(heap, io)?).or_raise(heap, "getsockname(2)")
}

pub fn get_peer_address(heap: &Heap, io: RIo) -> Result<Address> {
    os::get_peer_address(get_descriptor(heap, io)?).or_raise(heap, "getpeername(2)")
}

/// Returns `address` with the type of the socket `io`.
pub fn describe_address(heap: &Heap, io: RIo, address: Address) -> Result<Addrinfo> {
    Ok(Addrinfo::new(address, get_socket_type(heap, io)?))
}

#[method(BasicSocket, "for_fd", singleton)]
fn wrap_descriptor(vm: &mut Vm, this: RModule, fd: i32) -> Result<RIo> {
    if !is_socket(fd).or_raise(vm, "fstat(2)")? {
        return Err(create_call_error(vm, rustix::io::Errno::BADF, "not a socket file descriptor"));
    }
    Ok(wrap(vm, this, fd))
}

#[method(Socket, "initialize")]
fn initialize(vm: &mut Vm, this: RIo, family: Value, socket_type: Value, protocol: OrNil<i32>) -> Result<RIo> {
    let family = FAMILIES.parse(vm, family)?;
    let socket_type = SOCKET_TYPES.parse(vm, socket_type)?;
    let fd = create(vm, family, socket_type, protocol.0.unwrap_or(0))?.or_raise(vm, "socket(2)")?;
    Ok(attach(vm, this, fd))
}

#[method(Socket, "pair", "socketpair", singleton)]
pub fn create_pair(
    vm: &mut Vm,
    this: RModule,
    family: Value,
    socket_type: Value,
    protocol: OrNil<i32>,
    block: Option<Block>,
) -> Result {
    let family = FAMILIES.parse(vm, family)?;
    let socket_type = SOCKET_TYPES.parse(vm, socket_type)?;
    let pair = retry_after_collection(vm, |_| Ok(os::create_pair(family, socket_type, protocol.0.unwrap_or(0))))?;
    let [first, second] = pair.or_raise(vm, "socketpair(2)")?.map(|fd| wrap(vm, this, fd));
    let pair = RArray::pair(vm, first, second).value();
    let Some(block) = block else { return Ok(pair) };
    let result = vm.call_block(block, &[pair]);
    close(vm, second).and(close(vm, first)).and(result)
}

#[method(BasicSocket, "getsockname")]
fn get_packed_local_address(heap: &Heap, this: RIo) -> Result<RString> {
    Ok(RString::binary(heap, get_local_address(heap, this)?.as_bytes()))
}

#[method(BasicSocket, "getpeername")]
fn get_packed_peer_address(heap: &Heap, this: RIo) -> Result<RString> {
    Ok(RString::binary(heap, get_peer_address(heap, this)?.as_bytes()))
}

#[method(BasicSocket, "local_address")]
fn describe_local_address(heap: &Heap, this: RIo) -> Result<Addrinfo> {
    describe_address(heap, this, get_local_address(heap, this)?)
}

#[method(BasicSocket, "remote_address")]
fn describe_peer_address(heap: &Heap, this: RIo) -> Result<Addrinfo> {
    describe_address(heap, this, get_peer_address(heap, this)?)
}

#[method(BasicSocket, "shutdown")]
fn shut_down(vm: &mut Vm, this: RIo, mode: OrNil<Value>) -> Result<i32> {
    let mode = match mode.0.map_or(Ok(libc::SHUT_RDWR), |mode| SHUTDOWN_MODES.parse(vm, mode))? {
        libc::SHUT_RD => Shutdown::Read,
        libc::SHUT_WR => Shutdown::Write,
        libc::SHUT_RDWR => Shutdown::Both,
        _ => return Err(vm.argument_error("`how' should be either :SHUT_RD, :SHUT_WR, :SHUT_RDWR")),
    };
    rustix::net::shutdown(borrow(get_descriptor(vm, this)?), mode).or_raise(vm, "shutdown(2)").map(|()| 0)
}

#[method(BasicSocket, "close_read")]
fn close_read(vm: &mut Vm, this: RIo) -> Result<()> {
    // A socket that is not connected loses the direction all the same.
    rustix::net::shutdown(borrow(get_descriptor(vm, this)?), Shutdown::Read).ok();
    if !this.get(vm).mode.writes {
        return close(vm, this);
    }
    this.get_mut(vm).mode.reads = false;
    Ok(())
}

#[method(BasicSocket, "close_write")]
fn close_write(vm: &mut Vm, this: RIo) -> Result<()> {
    get_descriptor(vm, this)?;
    if !this.get(vm).mode.reads {
        return close(vm, this);
    }
    jrun_system::io::output::flush(vm, this)?;
    rustix::net::shutdown(borrow(get_descriptor(vm, this)?), Shutdown::Write).ok();
    this.get_mut(vm).mode.writes = false;
    Ok(())
}
