//! Resolving hosts and services: directly if they are numeric, else through the Fiber scheduler or on a native thread.

use std::ffi::{CStr, CString};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;

use jrun_concurrency::blocking::run_detached;
use jrun_concurrency::fiber_scheduler::call_hook;
use jrun_os::environment::Reading;
use jrun_os::socket::Address;
use jrun_os::socket::resolver::{self, Hints, LookupError, ResolvedAddress};
use jrun_system::io::transfer::create_timeout_error;
use jrun_vm::prelude::*;

use super::errors::{create_lookup_error, create_socket_error};

pub const NUMERIC_NAMES: i32 = libc::NI_NUMERICHOST | libc::NI_NUMERICSERV;
const MAX_HOST_LENGTH: usize = 1024;
const MAX_SERVICE_LENGTH: usize = 31;

pub type Lookup = std::result::Result<Vec<ResolvedAddress>, LookupError>;

pub fn to_c_string(heap: &Heap, text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| heap.argument_error("string contains null byte"))
}

fn convert_name(vm: &mut Vm, value: Value, description: &str, max_length: usize) -> Result<CString> {
    let text: RString = vm.coerce(value)?;
    let name = to_c_string(vm, text.bytes(vm))?;
    if text.len() > max_length {
        return Err(vm.argument_error(format!("{description} too long ({})", text.len())));
    }
    Ok(name)
}

pub fn convert_host(vm: &mut Vm, host: Value) -> Result<Option<CString>> {
    if host.is_nil() {
        return Ok(None);
    }
    if host.is_integer() {
        let number: i64 = vm.coerce(host)?;
        let bits = u32::try_from(number).or_else(|_| vm.coerce::<i32>(host).map(i32::cast_unsigned))?;
        return to_c_string(vm, Ipv4Addr::from(bits).to_string()).map(Some);
    }
    let name = convert_name(vm, host, "hostname", MAX_HOST_LENGTH)?;
    Ok(Some(match name.to_bytes() {
        b"" | b"<any>" => c"0.0.0.0".into(),
        b"<broadcast>" => c"255.255.255.255".into(),
        _ => name,
    }))
}

pub fn convert_service(vm: &mut Vm, service: Value) -> Result<Option<CString>> {
    match service.as_fixnum() {
        Some(port) => to_c_string(vm, port.to_string()).map(Some),
        None if service.is_nil() => Ok(None),
        None => convert_name(vm, service, "service name", MAX_SERVICE_LENGTH).map(Some),
    }
}

/// Parses an IP address, and ignores the scope of an IPv6 address.
pub fn parse_ip_address(host: &CStr) -> Option<IpAddr> {
    let text = host.to_str().ok()?;
    text.parse().ok().or_else(|| text.split_once('%')?.0.parse().ok().map(IpAddr::V6))
}

fn is_number(service: &CStr) -> bool {
    !service.is_empty() && service.to_bytes().iter().all(u8::is_ascii_digit)
}

/// Returns the matches if `host` is an IP address and `service` a port number. Unlike `getaddrinfo` it ignores the flags.
fn resolve_numeric(host: &CStr, service: Option<&CStr>, hints: Hints) -> Option<Vec<ResolvedAddress>> {
    const TRANSPORTS: [(i32, i32); 3] =
        [(libc::SOCK_STREAM, libc::IPPROTO_TCP), (libc::SOCK_DGRAM, libc::IPPROTO_UDP), (libc::SOCK_RAW, 0)];
    let port = match service {
        Some(service) if is_number(service) => service.to_str().ok()?.parse().ok()?,
        Some(service) if !service.is_empty() => return None,
        _ => 0,
    };
    let address = Address::from(SocketAddr::new(host.to_str().ok()?.parse().ok()?, port));
    let allows = |hint: i32, value: i32| hint == 0 || value == 0 || hint == value;
    let matches: Vec<_> = TRANSPORTS
        .into_iter()
        .filter(|&(socket_type, protocol)| allows(hints.socket_type, socket_type) && allows(hints.protocol, protocol))
        .map(|(socket_type, protocol)| {
            let protocol = if hints.protocol == 0 { protocol } else { hints.protocol };
            ResolvedAddress { address, socket_type, protocol, canonical_name: None }
        })
        .collect();
    (allows(hints.family, address.get_family()) && !matches.is_empty()).then_some(matches)
}

/// Returns `None` if the current Fiber has no scheduler with the hook `address_resolve`.
fn resolve_in_scheduler(vm: &mut Vm, host: Value, service: Option<&CStr>, hints: Hints) -> Result<Option<Lookup>> {
    let Some(result) = call_hook(vm, sym!("address_resolve"), &[host])? else { return Ok(None) };
    let addresses = if result.is_nil() { RArray::new(vm) } else { vm.coerce(result)? };
    let mut matches = Vec::new();
    for address in addresses.iter() {
        let Some(address) = convert_host(vm, address)? else { continue };
        // The C library is needed for a service name or a scope.
        let numeric_hints = Hints { flags: hints.flags | libc::AI_NUMERICHOST, ..hints };
        let find = || resolver::find_addresses(&Reading::begin(), Some(&address), service, numeric_hints).ok();
        matches.extend(resolve_numeric(&address, service, hints).or_else(find).unwrap_or_default());
    }
    Ok(Some(if matches.is_empty() { Err(LookupError::Resolver(libc::EAI_NONAME)) } else { Ok(matches) }))
}

/// Runs `find` on another thread, which is abandoned after `timeout`.
fn run_with_timeout(timeout: Duration, find: impl FnOnce() -> Lookup + Send + 'static) -> Option<Lookup> {
    let (sender, receiver) = mpsc::channel();
    match std::thread::Builder::new().spawn(move || sender.send(find()).is_ok()) {
        Ok(_) => receiver.recv_timeout(timeout).ok(),
        Err(error) => Some(Err(LookupError::System(error.raw_os_error().unwrap_or(libc::EAGAIN)))),
    }
}

fn convert_timeout(vm: &mut Vm, timeout: Value) -> Result<Option<Duration>> {
    let Some(timeout) = timeout.non_nil() else { return Ok(None) };
    let seconds: f64 = vm.coerce(timeout)?;
    let message = if seconds < 0.0 { "timeout must not be negative" } else { "timeout too large" };
    Duration::try_from_secs_f64(seconds).map(Some).map_err(|_| vm.argument_error(message))
}

/// Returns at least one match.
pub fn resolve(
    vm: &mut Vm,
    host: Value,
    service: Value,
    mut hints: Hints,
    timeout: Value,
) -> Result<Vec<ResolvedAddress>> {
    let (host_name, service_name) = (convert_host(vm, host)?, convert_service(vm, service)?);
    if let Some(matches) = host_name.as_deref().and_then(|name| resolve_numeric(name, service_name.as_deref(), hints)) {
        return Ok(matches);
    }
    if service.is_fixnum() {
        hints.flags |= libc::AI_NUMERICSERV;
    }
    let needs_name_server = hints.flags & libc::AI_NUMERICHOST == 0
        && host_name.as_deref().is_some_and(|name| parse_ip_address(name).is_none() || name.to_bytes().contains(&b'%'));
    let find = {
        let (host, service) = (host_name.clone(), service_name.clone());
        move |reading: Reading| resolver::find_addresses(&reading, host.as_deref(), service.as_deref(), hints)
    };
    let result = if !needs_name_server {
        Some(find(Reading::begin()))
    } else if let Some(result) = resolve_in_scheduler(vm, host, service_name.as_deref(), hints)? {
        Some(result)
    } else {
        let (timeout, reading) = (convert_timeout(vm, timeout)?, Reading::begin());
        run_detached(vm, move || match timeout {
            Some(timeout) => run_with_timeout(timeout, move || find(reading)),
            None => Some(find(reading)),
        })?
    };
    let [host, service] = [host_name, service_name].map(|name| name.unwrap_or_default().to_string_lossy().into_owned());
    match result {
        Some(Ok(matches)) if matches.is_empty() => Err(create_socket_error(vm, "host not found")),
        Some(Ok(matches)) => Ok(matches),
        Some(Err(_)) if host.ends_with('\n') => Err(create_socket_error(vm, "newline at the end of hostname")),
        Some(Err(error)) => Err(create_lookup_error(vm, "getaddrinfo", error)),
        None => Err(create_timeout_error(vm, &format!("user specified timeout for {host} port {service}"))),
    }
}

/// Returns the first match. As in CRuby, a port number without a socket type is resolved as for datagrams.
pub fn resolve_first(vm: &mut Vm, host: Value, service: Value, mut hints: Hints) -> Result<ResolvedAddress> {
    if hints.socket_type == 0 && convert_service(vm, service)?.is_some_and(|service| is_number(&service)) {
        hints.socket_type = libc::SOCK_DGRAM;
    }
    Ok(resolve(vm, host, service, hints, Value::NIL)?.swap_remove(0))
}

/// Returns the host and the service of `address`.
pub fn find_names(vm: &mut Vm, address: Address, flags: i32) -> Result<std::result::Result<[Vec<u8>; 2], LookupError>> {
    let reading = Reading::begin();
    let find = move || resolver::find_names(&reading, &address, flags);
    if flags & libc::NI_NUMERICHOST != 0 { Ok(find()) } else { run_detached(vm, find) }
}

/// Like [`find_names`], with the results as Strings.
pub fn get_names(vm: &mut Vm, address: Address, flags: i32) -> Result<(RString, RString)> {
    let [host, service] =
        find_names(vm, address, flags)?.map_err(|error| create_lookup_error(vm, "getnameinfo", error))?;
    Ok((RString::binary(vm, host), RString::binary(vm, service)))
}

pub fn find_numeric_host(address: &Address) -> std::result::Result<String, LookupError> {
    if let Some(ipv4) = address.get_ipv4()
        && address.as_bytes().len() >= size_of::<libc::sockaddr_in>()
    {
        return Ok(ipv4.to_string());
    }
    let [host, _] = resolver::find_names(&Reading::begin(), address, NUMERIC_NAMES)?;
    Ok(String::from_utf8_lossy(&host).into_owned())
}

pub fn get_numeric_host(heap: &Heap, address: &Address) -> Result<RString> {
    let host = find_numeric_host(address).map_err(|error| create_lookup_error(heap, "getnameinfo", error))?;
    Ok(RString::binary(heap, host))
}
