//! UNIXSocket and UNIXServer, and addresses that are paths or abstract names.

use std::io;
use std::time::{Duration, Instant};

use jrun_concurrency::blocking::{Wait, park};
use jrun_concurrency::fiber_scheduler::call_hook;
use jrun_objects::FilePath;
use jrun_os::socket::{self as os, Address};
use jrun_system::io::close::close;
use jrun_system::io::stream::{RIo, get_descriptor};
use jrun_system::io::transfer::{compute_deadline, create_timeout_error};
use jrun_vm::prelude::*;

use super::address_format::format_address;
use super::addrinfo::AddressArgument;
use super::connection::{connect, listen};
use super::descriptor::{attach, create, create_pair, get_local_address, get_peer_address};
use super::errors::{CallResult, create_path_error};

pub const MAX_PATH_LENGTH: usize = size_of::<libc::sockaddr_un>() - size_of::<libc::sa_family_t>();
const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(1);
const MAX_RETRY_INTERVAL: Duration = Duration::from_millis(32);

pub fn pack_path(heap: &Heap, path: RString) -> Result<Address> {
    Address::from_unix_path(path.bytes(heap)).ok_or_else(|| {
        heap.argument_error(format!(
            "too long unix socket path ({} bytes given but {MAX_PATH_LENGTH} bytes max)",
            path.len()
        ))
    })
}

#[method(Socket, "sockaddr_un", "pack_sockaddr_un", singleton)]
fn pack_address(heap: &Heap, path: RString) -> Result<RString> {
    Ok(RString::binary(heap, pack_path(heap, path)?.as_bytes()))
}

#[method(Socket, "unpack_sockaddr_un", singleton)]
fn unpack_address(heap: &Heap, address: AddressArgument) -> Result<RString> {
    let (length, max_length) = (address.0.as_bytes().len(), size_of::<libc::sockaddr_un>());
    match address.0.get_family() {
        _ if length < size_of::<libc::sa_family_t>() => Err(heap.argument_error("too short sockaddr")),
        libc::AF_UNIX if length <= max_length => Ok(RString::binary(heap, address.0.get_unix_path())),
        libc::AF_UNIX => Err(heap.type_error(format!("too long sockaddr_un - {length} longer than {max_length}"))),
        _ => Err(heap.argument_error("not an AF_UNIX sockaddr")),
    }
}

/// Repeats `connect` while the server's backlog is full. No event of `poll` reports the end of that state.
pub fn wait_for_backlog(vm: &mut Vm, io: RIo, address: &Address) -> Result<io::Result<()>> {
    let timeout = io.get(vm).timeout;
    let deadline = compute_deadline(vm, timeout)?;
    let mut interval = MIN_RETRY_INTERVAL;
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let seconds = vm.float(interval.as_secs_f64());
        if call_hook(vm, sym!("kernel_sleep"), &[seconds])?.is_none() {
            park(vm, Wait::at_most(interval))?;
        }
        match os::connect(get_descriptor(vm, io)?, address) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => interval = MAX_RETRY_INTERVAL.min(interval * 2),
            result => return Ok(result),
        }
    }
    Err(create_timeout_error(vm, &format!("user specified timeout for {}", format_address(address))))
}

/// Makes `io` a socket, and runs `prepare` with the address of `path`. Closes it if that fails. Returns the path.
fn open(
    vm: &mut Vm,
    io: RIo,
    path: Value,
    prepare: impl FnOnce(&mut Vm, &Address) -> Result<io::Result<()>>,
) -> Result<RString> {
    let path = match path.as_string() {
        Some(name) if matches!(name.bytes(vm), [] | [0, ..]) => name,
        _ => vm.coerce::<FilePath>(path)?.0,
    };
    let address = pack_path(vm, path)?;
    let fd = create(vm, libc::AF_UNIX, libc::SOCK_STREAM, 0)?
        .map_err(|error| create_path_error(vm, error, "socket(2)", path))?;
    attach(vm, io, fd);
    // CRuby's message names connect(2) for a server too.
    let result = prepare(vm, &address)
        .and_then(|result| result.map_err(|error| create_path_error(vm, error, "connect(2)", path)));
    result.map(|()| path).or_else(|error| close(vm, io).and(Err(error)))
}

#[method(UNIXSocket, "initialize")]
fn initialize_client(vm: &mut Vm, this: RIo, path: Value) -> Result<RIo> {
    open(vm, this, path, |vm, address| connect(vm, this, address)).map(|_| this)
}

#[method(UNIXServer, "initialize")]
fn initialize_server(vm: &mut Vm, this: RIo, path: Value) -> Result<RIo> {
    let path = open(vm, this, path, |vm, address| match os::bind(get_descriptor(vm, this)?, address) {
        Ok(()) => listen(vm, this, libc::SOMAXCONN).map(|_| Ok(())),
        failure => Ok(failure),
    })?;
    let path = vm.freeze(path.copy(vm));
    this.get_mut(vm).path = Some(path);
    Ok(this)
}

#[method(UNIXSocket, "pair", "socketpair", singleton)]
fn create_unix_pair(
    vm: &mut Vm,
    this: RModule,
    socket_type: Option<Value>,
    protocol: OrNil<i32>,
    block: Option<Block>,
) -> Result {
    create_pair(vm, this, libc::AF_UNIX.into(), socket_type.unwrap_or(libc::SOCK_STREAM.into()), protocol, block)
}

#[method(UNIXSocket, "path")]
fn get_path(heap: &Heap, this: RIo) -> Result<RString> {
    let address = get_local_address(heap, this)?;
    let path = this.get(heap).path;
    Ok(path.map_or_else(|| RString::binary(heap, address.get_unix_path()), |path| path.copy(heap)))
}

pub fn describe_path(heap: &Heap, address: &Address) -> RArray {
    RArray::pair(heap, RString::binary(heap, "AF_UNIX"), RString::binary(heap, address.get_unix_path()))
}

#[method(UNIXSocket, "addr")]
fn describe_local_path(heap: &Heap, this: RIo) -> Result<RArray> {
    Ok(describe_path(heap, &get_local_address(heap, this)?))
}

#[method(UNIXSocket, "peeraddr")]
fn describe_peer_path(heap: &Heap, this: RIo) -> Result<RArray> {
    Ok(describe_path(heap, &get_peer_address(heap, this)?))
}

#[method(BasicSocket, "getpeereid")]
fn get_peer_ids(heap: &Heap, this: RIo) -> Result<(u32, u32)> {
    let data = os::get_option(get_descriptor(heap, this)?, libc::SOL_SOCKET, libc::SO_PEERCRED);
    let [_, user, group] =
        super::payload::read_integers(&data.or_raise(heap, "getsockopt(SO_PEERCRED)")?).unwrap_or([-1; 3]);
    Ok((user.cast_unsigned(), group.cast_unsigned()))
}
