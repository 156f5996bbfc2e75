//! IPSocket, TCPSocket, TCPServer and UDPSocket: sockets whose addresses are a host and a port.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Instant;

use jrun_concurrency::fiber_scheduler::get_current_scheduler;
use jrun_os::socket::resolver::{Hints, ResolvedAddress};
use jrun_os::socket::{self as os, Address};
use jrun_system::io::close::close;
use jrun_system::io::stream::{RIo, get_descriptor};
use jrun_system::io::transfer::compute_deadline;
use jrun_vm::prelude::*;
use rustix::net::sockopt;

use super::connection::{connect, finish_connecting, listen};
use super::descriptor::{attach, create, get_family, get_local_address, get_peer_address};
use super::errors::{CallResult, create_endpoint_error};
use super::lookup::{self, get_numeric_host, resolve};
use super::names::FAMILIES;
use super::{get_class, transfer};

struct Defaults {
    does_reverse_lookup: bool,
    fast_fallback: Value,
}

trace_fields!(Defaults: fast_fallback);

impl Default for Defaults {
    fn default() -> Self {
        let is_enabled = std::env::var_os("RUBY_TCP_NO_FAST_FALLBACK").is_none_or(|value| value == "0");
        Self { does_reverse_lookup: false, fast_fallback: is_enabled.into() }
    }
}

#[method(Socket, "tcp_fast_fallback", singleton)]
fn get_fast_fallback(heap: &Heap) -> Value {
    heap.state::<Defaults>().get(heap).fast_fallback
}

#[method(Socket, "tcp_fast_fallback=", singleton)]
fn set_fast_fallback(heap: &Heap, value: Value) -> Value {
    heap.state::<Defaults>().get_mut(heap).fast_fallback = value;
    value
}

pub fn does_reverse_lookup_by_default(heap: &Heap) -> bool {
    heap.state::<Defaults>().get(heap).does_reverse_lookup
}

#[method(BasicSocket, "do_not_reverse_lookup", singleton)]
fn skips_reverse_lookup_by_default(heap: &Heap) -> bool {
    !does_reverse_lookup_by_default(heap)
}

#[method(BasicSocket, "do_not_reverse_lookup=", singleton)]
fn skip_reverse_lookup_by_default(heap: &Heap, value: Value) -> Value {
    heap.state::<Defaults>().get_mut(heap).does_reverse_lookup = !value.is_truthy();
    value
}

pub fn does_reverse_lookup(heap: &Heap, io: RIo) -> bool {
    heap.ivar(io, sym!("reverse_lookup")).is_some_and(Value::is_truthy)
}

pub fn set_reverse_lookup(heap: &Heap, io: RIo, is_enabled: bool) {
    heap.force_ivar(io, sym!("reverse_lookup"), is_enabled);
}

#[method(BasicSocket, "do_not_reverse_lookup")]
fn skips_reverse_lookup(heap: &Heap, this: RIo) -> Result<bool> {
    get_descriptor(heap, this).map(|_| !does_reverse_lookup(heap, this))
}

#[method(BasicSocket, "do_not_reverse_lookup=")]
fn skip_reverse_lookup(heap: &Heap, this: RIo, skips: bool) -> Result<RIo> {
    get_descriptor(heap, this)?;
    set_reverse_lookup(heap, this, !skips);
    Ok(this)
}

pub fn parse_reverse_lookup(heap: &Heap, flag: OrNil<Value>, default: bool) -> Result<bool> {
    let Some(flag) = flag.0 else { return Ok(default) };
    if matches!(flag, Value::TRUE | Value::FALSE) {
        return Ok(flag.is_truthy());
    }
    let name = flag.as_symbol().ok_or_else(|| heap.wrong_type_error(flag, "Symbol"))?;
    match name.bytes() {
        b"hostname" => Ok(true),
        b"numeric" => Ok(false),
        _ => Err(heap.argument_error(format!("invalid reverse_lookup flag: :{name}"))),
    }
}

/// Returns the family's name, the port, the host name and the numeric host.
pub fn describe_endpoint(vm: &mut Vm, address: Address, does_reverse_lookup: bool) -> Result<RArray> {
    let numeric_host = get_numeric_host(vm, &address)?;
    let names = if does_reverse_lookup { lookup::find_names(vm, address, libc::NI_NUMERICSERV)?.ok() } else { None };
    let host = names.map_or(numeric_host, |[host, _]| RString::binary(vm, host));
    let family = RString::ascii(vm, FAMILIES.find_name(address.get_family()).unwrap_or_default());
    Ok(RArray::from_slice(vm, &[family.value(), address.get_port().into(), host.value(), numeric_host.value()]))
}

#[method(IPSocket, "addr")]
fn describe_local_endpoint(vm: &mut Vm, this: RIo, flag: OrNil<Value>) -> Result<RArray> {
    let does_lookup = parse_reverse_lookup(vm, flag, does_reverse_lookup(vm, this))?;
    describe_endpoint(vm, get_local_address(vm, this)?, does_lookup)
}

#[method(IPSocket, "peeraddr")]
fn describe_peer_endpoint(vm: &mut Vm, this: RIo, flag: OrNil<Value>) -> Result<RArray> {
    let does_lookup = parse_reverse_lookup(vm, flag, does_reverse_lookup(vm, this))?;
    describe_endpoint(vm, get_peer_address(vm, this)?, does_lookup)
}

#[method(IPSocket, "inspect")]
fn inspect(vm: &mut Vm, this: RIo) -> Result {
    let text = match vm.find_method(get_class(vm, "BasicSocket"), sym!("inspect")) {
        Some(method) => vm.call_method(method, this.value(), &Arguments::new(&[]))?,
        None => Value::NIL,
    };
    let address = this.get(vm).fd.and_then(|fd| os::get_local_address(fd).ok());
    let (Some(text), Some(address)) = (text.as_string(), address) else { return Ok(text) };
    let family = FAMILIES.find_name(address.get_family()).unwrap_or_default();
    let endpoint = lookup::find_numeric_host(&address).map(|host| format!(", {host}, {}", address.get_port()));
    let text = text.text(vm);
    format!("{}, {family}{}>", text.strip_suffix('>').unwrap_or(&text), endpoint.unwrap_or_default()).into_value(vm)
}

fn create_stream_hints(flags: i32) -> Hints {
    Hints { socket_type: libc::SOCK_STREAM, flags, ..Hints::default() }
}

/// The step at which opening a socket failed.
struct Failure {
    call: &'static str,
    error: io::Error,
}

/// Creates a socket for `remote`, and binds it if `local` is given.
fn open_socket(
    vm: &mut Vm,
    remote: &ResolvedAddress,
    local: Option<&Address>,
) -> Result<std::result::Result<OwnedFd, Failure>> {
    let created = create(vm, remote.address.get_family(), remote.socket_type, remote.protocol)?;
    Ok(created.map_err(|error| Failure { call: "socket(2)", error }).and_then(|fd| {
        if let Some(local) = local {
            let reused = sockopt::set_socket_reuseaddr(&fd, true).map_err(io::Error::from);
            reused
                .and_then(|()| os::bind(fd.as_raw_fd(), local))
                .map_err(|error| Failure { call: "bind(2)", error })?;
        }
        Ok(fd)
    }))
}

#[method(TCPServer, "initialize")]
fn initialize_server(vm: &mut Vm, this: RIo, arguments: &[Value]) -> Result<RIo> {
    vm.check_arity(arguments.len(), 1, 2)?;
    let (host, port) = if let [host, port] = *arguments { (host, port) } else { (Value::NIL, arguments[0]) };
    let mut failure = Failure { call: "bind(2)", error: io::ErrorKind::NotFound.into() };
    for found in resolve(vm, host, port, create_stream_hints(libc::AI_PASSIVE), Value::NIL)? {
        match open_socket(vm, &found, Some(&found.address))? {
            Ok(fd) => {
                attach(vm, this, fd);
                return listen(vm, this, libc::SOMAXCONN)
                    .map(|_| this)
                    .or_else(|error| close(vm, this).and(Err(error)));
            }
            Err(latest) => failure = latest,
        }
    }
    Err(create_endpoint_error(vm, failure.error, failure.call, host, port))
}

/// Connects `io`, which is new and therefore non-blocking. Closes it unless that succeeds.
fn connect_or_close(vm: &mut Vm, io: RIo, address: &Address, timeout: Value) -> Result<io::Result<()>> {
    let result = match os::connect(get_descriptor(vm, io)?, address) {
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => finish_connecting(vm, io, address, timeout),
        result => Ok(result),
    };
    if !matches!(result, Ok(Ok(()))) {
        close(vm, io)?;
    }
    result
}

/// Returns whether `host` may have several addresses, for which Happy Eyeballs is worth its Threads.
#[method(Primitive, "socket_host_name?", singleton)]
fn is_host_name(vm: &mut Vm, host: Value) -> Result<bool> {
    Ok(lookup::convert_host(vm, host)?.is_some_and(|name| lookup::parse_ip_address(&name).is_none()))
}

/// Moves the descriptor of `source` to `target`.
#[method(Primitive, "socket_move", singleton)]
fn move_descriptor(vm: &mut Vm, source: RIo, target: RIo) -> Result<RIo> {
    let fd = get_descriptor(vm, source)?;
    source.get_mut(vm).fd = None;
    Ok(attach(vm, target, fd))
}

#[method(TCPSocket, "initialize")]
fn initialize_client(
    vm: &mut Vm,
    this: RIo,
    host: Value,
    port: Value,
    local_host: Option<Value>,
    local_port: Option<Value>,
    keywords: Keywords,
) -> Result {
    let names = [
        sym!("resolv_timeout"),
        sym!("connect_timeout"),
        sym!("open_timeout"),
        sym!("fast_fallback"),
        sym!("test_mode_settings"),
    ];
    let [resolve_timeout, connect_timeout, open_timeout, fast_fallback, faults] =
        keywords.take(vm, names)?.map(Value::from);
    let (local_host, local_port) = (Value::from(local_host), Value::from(local_port));
    if !open_timeout.is_nil() && !(resolve_timeout.is_nil() && connect_timeout.is_nil()) {
        return Err(vm.argument_error("Cannot specify open_timeout along with connect_timeout or resolv_timeout"));
    }
    // Lookups on other Threads would bypass the scheduler's `address_resolve`.
    if fast_fallback.non_nil().unwrap_or_else(|| get_fast_fallback(vm)) != Value::FALSE
        && is_host_name(vm, host)?
        && get_current_scheduler(vm).is_none()
    {
        let arguments =
            [this.value(), host, port, local_host, local_port, resolve_timeout, connect_timeout, open_timeout, faults];
        return vm.call(get_class(vm, "Socket::TCPConnector").value(), sym!("connect_tcp_socket"), &arguments);
    }
    let deadline = compute_deadline(vm, open_timeout)?;
    let lookup_timeout = open_timeout.non_nil().unwrap_or(resolve_timeout);
    let mut remotes = resolve(vm, host, port, create_stream_hints(0), lookup_timeout)?;
    let mut locals = Vec::new();
    if !(local_host.is_nil() && local_port.is_nil()) {
        locals = resolve(vm, local_host, local_port, create_stream_hints(0), lookup_timeout)?;
    }
    let find_local = |remote: &ResolvedAddress| {
        locals.iter().find(|local| local.address.get_family() == remote.address.get_family())
    };
    if remotes.iter().any(|remote| find_local(remote).is_some()) {
        remotes.retain(|remote| find_local(remote).is_some());
    }
    let mut failure = Failure { call: "connect(2)", error: io::ErrorKind::NotFound.into() };
    for remote in &remotes {
        failure = match open_socket(vm, remote, find_local(remote).or(locals.first()).map(|local| &local.address))? {
            Ok(fd) => {
                attach(vm, this, fd);
                let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                let timeout = remaining.map_or(connect_timeout, |remaining| vm.float(remaining.as_secs_f64()));
                let Err(error) = connect_or_close(vm, this, &remote.address, timeout)? else { return Ok(this.value()) };
                Failure { call: "connect(2)", error }
            }
            Err(failure) => failure,
        };
    }
    let (host, port) = if failure.call == "bind(2)" { (local_host, local_port) } else { (host, port) };
    Err(create_endpoint_error(vm, failure.error, failure.call, host, port))
}

#[method(UDPSocket, "initialize")]
fn initialize_udp(vm: &mut Vm, this: RIo, family: Option<Value>) -> Result<RIo> {
    let family = family.map_or(Ok(libc::AF_INET), |family| FAMILIES.parse(vm, family))?;
    let fd = create(vm, family, libc::SOCK_DGRAM, 0)?.or_raise(vm, "socket(2) - udp")?;
    Ok(attach(vm, this, fd))
}

/// Runs `attempt` on each address of `host` that the UDP socket `io` can use, until it succeeds.
fn try_addresses<T>(
    vm: &mut Vm,
    io: RIo,
    call: &str,
    (host, port): (Value, Value),
    mut attempt: impl FnMut(&mut Vm, &Address) -> Result<io::Result<T>>,
) -> Result<T> {
    let hints = Hints { family: get_family(vm, io)?, socket_type: libc::SOCK_DGRAM, ..Hints::default() };
    let mut last_error = io::ErrorKind::NotFound.into();
    for found in resolve(vm, host, port, hints, Value::NIL)? {
        match attempt(vm, &found.address)? {
            Ok(result) => return Ok(result),
            Err(error) => last_error = error,
        }
    }
    Err(create_endpoint_error(vm, last_error, call, host, port))
}

#[method(UDPSocket, "bind")]
fn bind_udp(vm: &mut Vm, this: RIo, host: Value, port: Value) -> Result<i32> {
    try_addresses(vm, this, "bind(2)", (host, port), |vm, address| Ok(os::bind(get_descriptor(vm, this)?, address)))
        .map(|()| 0)
}

#[method(UDPSocket, "connect")]
fn connect_udp(vm: &mut Vm, this: RIo, host: Value, port: Value) -> Result<i32> {
    try_addresses(vm, this, "connect(2)", (host, port), |vm, address| connect(vm, this, address)).map(|()| 0)
}

#[method(UDPSocket, "send")]
fn send_udp(
    vm: &mut Vm,
    this: RIo,
    data: RString,
    flags: i32,
    host: Option<Value>,
    port: Option<Value>,
) -> Result<usize> {
    let (Some(host), Some(port)) = (host, port) else {
        let destination = host.and_then(Value::non_nil).map(|address| vm.coerce(address)).transpose()?;
        return transfer::send(vm, this, data, flags, OrNil(destination));
    };
    try_addresses(vm, this, "sendto(2)", (host, port), |vm, address| {
        transfer::send_waiting(vm, this, data, flags, Some(address), &[])
    })
}
