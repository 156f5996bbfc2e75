//! The class methods that convert between names and addresses without creating an Addrinfo.

use std::ffi::CString;

use jrun_concurrency::blocking::run_detached;
use jrun_os::environment::Reading;
use jrun_os::socket::Address;
use jrun_os::socket::resolver::{self, Hints, HostKey};
use jrun_vm::prelude::*;

use super::addrinfo::{AddressArgument, Addrinfo, parse_hints};
use super::errors::create_socket_error;
use super::inet::{describe_endpoint, does_reverse_lookup_by_default, parse_reverse_lookup};
use super::lookup::{self, get_names, get_numeric_host, resolve, resolve_first, to_c_string};
use super::names::{FAMILIES, is_ip_family};

#[method(Socket, "gethostname", singleton)]
fn get_host_name(heap: &Heap) -> RString {
    RString::binary(heap, rustix::system::uname().nodename().to_bytes())
}

#[method(IPSocket, "getaddress", singleton)]
fn find_address(vm: &mut Vm, host: Value) -> Result<RString> {
    let found = resolve_first(vm, host, Value::NIL, Hints { socket_type: libc::SOCK_STREAM, ..Hints::default() })?;
    get_numeric_host(vm, &found.address)
}

#[method(Socket, "sockaddr_in", "pack_sockaddr_in", singleton)]
fn pack_address(vm: &mut Vm, port: Value, host: Value) -> Result<RString> {
    resolve_first(vm, host, port, Hints::default()).map(|found| RString::binary(vm, found.address.as_bytes()))
}

#[method(Socket, "unpack_sockaddr_in", singleton)]
fn unpack_address(heap: &Heap, address: AddressArgument) -> Result<(u16, RString)> {
    if address.0.as_bytes().len() < size_of::<libc::sa_family_t>() {
        return Err(heap.argument_error("too short sockaddr"));
    }
    if !is_ip_family(address.0.get_family()) {
        return Err(heap.argument_error("not an AF_INET/AF_INET6 sockaddr"));
    }
    Ok((address.0.get_port(), get_numeric_host(heap, &address.0)?))
}

#[method(Socket, "getaddrinfo", singleton)]
#[expect(clippy::too_many_arguments, reason = "it is the Ruby method's signature")]
fn find_addresses(
    vm: &mut Vm,
    host: Value,
    service: Value,
    family: OrNil<Value>,
    socket_type: OrNil<Value>,
    protocol: OrNil<i32>,
    flags: OrNil<i32>,
    reverse_lookup: OrNil<Value>,
) -> Result<RArray> {
    let hints = parse_hints(vm, family, socket_type, protocol, flags)?;
    let does_reverse_lookup = parse_reverse_lookup(vm, reverse_lookup, does_reverse_lookup_by_default(vm))?;
    let list = RArray::new(vm);
    for found in resolve(vm, host, service, hints, Value::NIL)? {
        let entry = describe_endpoint(vm, found.address, does_reverse_lookup)?;
        if let Some(name) = found.canonical_name {
            entry.set(vm, 2, RString::binary(vm, name));
        }
        entry.extend(vm, &[found.address.get_family(), found.socket_type, found.protocol].map(Value::from));
        list.push(vm, entry);
    }
    Ok(list)
}

#[method(Socket, "getnameinfo", singleton)]
fn find_names(vm: &mut Vm, address: Value, flags: OrNil<i32>) -> Result<(RString, RString)> {
    let flags = flags.0.unwrap_or(0);
    if Addrinfo::exactly(vm, address).is_some() || vm.try_string(address)?.is_some() {
        let AddressArgument(address) = vm.coerce(address)?;
        return get_names(vm, address, flags);
    }
    let parts = vm.try_array(address)?.ok_or_else(|| vm.type_error("expecting String or Array"))?;
    if parts.len() < 3 {
        return Err(vm.argument_error(format!("array size should be 3 or 4, {} given", parts.len())));
    }
    let hints = Hints {
        family: FAMILIES.parse_optional(vm, OrNil(parts.at(0).non_nil()))?,
        socket_type: if flags & libc::NI_DGRAM == 0 { libc::SOCK_STREAM } else { libc::SOCK_DGRAM },
        protocol: 0,
        flags: if parts.at(3).is_nil() { 0 } else { libc::AI_NUMERICHOST },
    };
    let matches = resolve(vm, parts.at(3).non_nil().unwrap_or(parts.at(2)), parts.at(1), hints, Value::NIL)?;
    let (host, service) = get_names(vm, matches[0].address, flags)?;
    for other in &matches[1..] {
        let (other_host, other_service) = get_names(vm, other.address, flags)?;
        if !(host.equals(other_host) && service.equals(other_service)) {
            return Err(create_socket_error(vm, "sockaddr resolved to multiple nodename"));
        }
    }
    Ok((host, service))
}

fn convert_protocol(heap: &Heap, protocol: OrNil<RString>) -> Result<CString> {
    to_c_string(heap, protocol.0.map_or(&b"tcp"[..], |protocol| protocol.bytes(heap)))
}

#[method(Socket, "getservbyname", singleton)]
fn find_service_port(heap: &Heap, name: RString, protocol: OrNil<RString>) -> Result<u32> {
    let protocol = convert_protocol(heap, protocol)?;
    let port = resolver::find_service_port(&to_c_string(heap, name.bytes(heap))?, &protocol);
    port.map(u32::from).or_else(|| name.text(heap).parse().ok()).ok_or_else(|| {
        create_socket_error(heap, format!("no such service {}/{}", name.text(heap), protocol.to_string_lossy()))
    })
}

#[method(Socket, "getservbyport", singleton)]
fn find_service_name(heap: &Heap, port: i64, protocol: OrNil<RString>) -> Result<RString> {
    let side = if port < 0 { "small" } else { "big" };
    let port = u16::try_from(port)
        .map_err(|_| heap.range_error(format!("integer {port} too {side} to convert into `int16_t'")))?;
    let protocol = convert_protocol(heap, protocol)?;
    match resolver::find_service_name(port, &protocol) {
        Some(name) => Ok(RString::binary(heap, name)),
        None => {
            Err(create_socket_error(heap, format!("no such service for port {port}/{}", protocol.to_string_lossy())))
        }
    }
}

fn create_host_entry(heap: &Heap, name: &[u8], aliases: &[Vec<u8>], family: i32) -> RArray {
    let aliases = RArray::collect(heap, aliases.iter().map(|alias| RString::binary(heap, alias)));
    RArray::from_slice(heap, &[RString::binary(heap, name).value(), aliases.value(), family.into()])
}

/// Returns the canonical name, the aliases, the family, and each address as `convert` returns it.
fn find_host(vm: &mut Vm, host: Value, convert: fn(&Heap, &Address) -> Result<RString>) -> Result<RArray> {
    let hints = Hints { socket_type: libc::SOCK_STREAM, flags: libc::AI_CANONNAME, ..Hints::default() };
    let matches = resolve(vm, host, Value::NIL, hints, Value::NIL)?;
    let (name, aliases) = match &matches[0].canonical_name {
        Some(name) => {
            let (key, reading) = (to_c_string(vm, &name[..])?, Reading::begin());
            let entry = run_detached(vm, move || resolver::find_host_entry(&reading, HostKey::Name(&key)))?;
            (name.clone(), entry.map(|entry| entry.aliases).unwrap_or_default())
        }
        None => (lookup::convert_host(vm, host)?.unwrap_or_default().into_bytes(), Vec::new()),
    };
    let entry = create_host_entry(vm, &name, &aliases, matches[0].address.get_family());
    for found in &matches {
        entry.push(vm, convert(vm, &found.address)?);
    }
    Ok(entry)
}

#[method(Socket, "gethostbyname", singleton)]
fn find_host_with_packed_addresses(vm: &mut Vm, host: Value) -> Result<RArray> {
    vm.warn("Socket.gethostbyname is deprecated; use Addrinfo.getaddrinfo instead.")?;
    find_host(vm, host, |heap, address| match (address.get_ipv4(), address.get_ipv6()) {
        (Some(ip), _) => Ok(RString::binary(heap, ip.octets())),
        (_, Some(ip)) => Ok(RString::binary(heap, ip.octets())),
        _ => Err(create_socket_error(heap, format!("unknown socket family:{}", address.get_family()))),
    })
}

#[method(TCPSocket, "gethostbyname", singleton)]
fn find_host_with_numeric_addresses(vm: &mut Vm, host: Value) -> Result<RArray> {
    vm.warn("TCPSocket.gethostbyname is deprecated; use Addrinfo.getaddrinfo instead.")?;
    find_host(vm, host, get_numeric_host)
}

#[method(Socket, "gethostbyaddr", singleton)]
fn find_host_by_address(vm: &mut Vm, address: RString, family: OrNil<Value>) -> Result<RArray> {
    vm.warn("Socket.gethostbyaddr is deprecated; use Addrinfo#getnameinfo instead.")?;
    let default_family = if address.len() == size_of::<libc::in6_addr>() { libc::AF_INET6 } else { libc::AF_INET };
    let family = family.0.map_or(Ok(default_family), |family| FAMILIES.parse(vm, family))?;
    let (bytes, reading) = (address.bytes(vm).to_vec(), Reading::begin());
    let found =
        run_detached(vm, move || resolver::find_host_entry(&reading, HostKey::Address { bytes: &bytes, family }))?;
    let found = found.ok_or_else(|| create_socket_error(vm, "host not found"))?;
    let entry = create_host_entry(vm, &found.name, &found.aliases, found.family);
    for address in found.addresses {
        entry.push(vm, RString::binary(vm, address));
    }
    Ok(entry)
}
