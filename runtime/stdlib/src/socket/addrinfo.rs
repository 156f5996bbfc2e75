//! Addrinfo: a socket address with the family, the type and the protocol of a socket that can use it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use jrun_os::socket::Address;
use jrun_os::socket::resolver::{Hints, ResolvedAddress};
use jrun_vm::prelude::*;

use super::address_format::format_address;
use super::errors::create_socket_error;
use super::get_class;
use super::lookup::{self, NUMERIC_NAMES, get_numeric_host};
use super::names::{FAMILIES, Group, PROTOCOL_FAMILIES, PROTOCOLS, SOCKET_TYPES, is_ip_family};
use super::unix::{MAX_PATH_LENGTH, pack_path};

const NUMERIC_LOOKUP: i32 = libc::AI_NUMERICHOST | libc::AI_NUMERICSERV;

#[derive(Clone, Copy)]
pub struct Addrinfo {
    pub address: Address,
    family: i32,
    socket_type: i32,
    protocol: i32,
    canonical_name: Option<RString>,
    /// The host and the service that were resolved, as far as the address does not show them.
    source_name: Option<RString>,
}

trace_fields!(Addrinfo: canonical_name, source_name);

/// `None` until the object is initialised.
struct Slot(Option<Addrinfo>);

trace_fields!(Slot: 0);

impl Addrinfo {
    pub fn new(address: Address, socket_type: i32) -> Self {
        Self {
            address,
            family: address.get_family(),
            socket_type,
            protocol: 0,
            canonical_name: None,
            source_name: None,
        }
    }

    pub fn from_match(heap: &Heap, found: ResolvedAddress, source_name: Option<RString>) -> Self {
        let canonical_name = found.canonical_name.map(|name| heap.freeze(RString::binary(heap, name)));
        Self { protocol: found.protocol, canonical_name, source_name, ..Self::new(found.address, found.socket_type) }
    }
}

impl FromValue for Addrinfo {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value.as_native::<Slot>()?.get(heap).0
    }
}

impl IntoValue for Addrinfo {
    fn into_value(self, heap: &Heap) -> Result {
        Ok(Native::new(heap, get_class(heap, "Addrinfo"), Slot(Some(self))).value())
    }
}

/// An argument that is an Addrinfo or a packed address.
pub struct AddressArgument(pub Address);

impl FromValue for AddressArgument {
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        match value.as_string() {
            Some(packed) => Address::from_bytes(packed.bytes(heap)).map(Self),
            None => Addrinfo::exactly(heap, value).map(|info| Self(info.address)),
        }
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let packed: RString = vm.coerce(value)?;
        Self::exactly(vm, packed.value()).ok_or_else(|| vm.argument_error("sockaddr string too big"))
    }
}

pub fn allocate(heap: &Heap, class: RModule) -> Value {
    Native::new(heap, class, Slot(None)).value()
}

fn store(heap: &Heap, slot: Native<Slot>, info: Addrinfo) -> Result<Native<Slot>> {
    if slot.get(heap).0.is_some() {
        return Err(heap.type_error("already initialized socket address"));
    }
    slot.get_mut(heap).0 = Some(info);
    Ok(slot)
}

pub fn parse_hints(
    vm: &mut Vm,
    family: OrNil<Value>,
    socket_type: OrNil<Value>,
    protocol: OrNil<i32>,
    flags: OrNil<i32>,
) -> Result<Hints> {
    Ok(Hints {
        family: FAMILIES.parse_optional(vm, family)?,
        socket_type: SOCKET_TYPES.parse_optional(vm, socket_type)?,
        protocol: protocol.0.unwrap_or(0),
        flags: flags.0.unwrap_or(0),
    })
}

fn create_source_name(heap: &Heap, host: Value, service: Value, address: &Address) -> Option<RString> {
    let numeric_host = lookup::find_numeric_host(address).unwrap_or_default();
    let host = host.as_string().filter(|host| host.bytes(heap) != numeric_host.as_bytes());
    let service = match service.as_string() {
        Some(name) => Some(name.text(heap).into_owned()),
        None => service.as_fixnum().filter(|&port| port != 0).map(|port| port.to_string()),
    };
    let Some(service) = service.filter(|service| *service != address.get_port().to_string()) else {
        return host.map(|host| heap.freeze(host.copy(heap)));
    };
    let name = host.map_or_else(|| RString::binary(heap, ""), |host| host.copy(heap));
    name.push_bytes(heap, format!(":{service}").as_bytes());
    Some(heap.freeze(name))
}

/// Converts the result of `IPSocket#addr` or `UNIXSocket#addr`.
fn convert_array(vm: &mut Vm, parts: RArray, hints: Hints) -> Result<Addrinfo> {
    let name: RString = vm.coerce(parts.at(0))?;
    match FAMILIES.find_value(name.bytes(vm)) {
        Some(family @ (libc::AF_INET | libc::AF_INET6)) => {
            let port = Value::from(vm.coerce::<i32>(parts.at(1))?);
            let host = parts.at(2).non_nil().map(|host| vm.coerce::<RString>(host)).transpose()?;
            let numeric_host: RString = vm.coerce(parts.at(3))?;
            let family = if hints.family == 0 { family } else { hints.family };
            let found = lookup::resolve_first(
                vm,
                numeric_host.value(),
                port,
                Hints { family, flags: NUMERIC_LOOKUP, ..hints },
            )?;
            let host = host.filter(|host| !host.equals(numeric_host));
            let source_name = create_source_name(vm, host.into(), port, &found.address);
            Ok(Addrinfo { protocol: hints.protocol, source_name, ..Addrinfo::new(found.address, hints.socket_type) })
        }
        Some(libc::AF_UNIX) => vm.coerce(parts.at(1)).and_then(|path| create_unix(vm, path, OrNil(None))),
        Some(_) => Err(create_socket_error(vm, "unexpected address family")),
        None => Err(create_socket_error(vm, format!("unknown address family: {}", name.text(vm)))),
    }
}

#[method(Addrinfo, "initialize")]
fn initialize(
    vm: &mut Vm,
    this: Native<Slot>,
    address: Value,
    family: OrNil<Value>,
    socket_type: OrNil<Value>,
    protocol: OrNil<i32>,
) -> Result<Native<Slot>> {
    let hints = parse_hints(vm, family, socket_type, protocol, OrNil(None))?;
    let info = match vm.try_array(address)? {
        Some(parts) => convert_array(vm, parts, hints)?,
        None => {
            let packed: RString = vm.coerce(address)?;
            let AddressArgument(address) = vm.coerce(packed.value())?;
            Addrinfo { family: hints.family, protocol: hints.protocol, ..Addrinfo::new(address, hints.socket_type) }
        }
    };
    store(vm, this, info)
}

#[method(Addrinfo, "getaddrinfo", singleton)]
#[expect(clippy::too_many_arguments, reason = "it is the Ruby method's signature")]
fn resolve_all(
    vm: &mut Vm,
    host: Value,
    service: Value,
    family: OrNil<Value>,
    socket_type: OrNil<Value>,
    protocol: OrNil<i32>,
    flags: OrNil<i32>,
    keywords: Keywords,
) -> Result<RArray> {
    let [timeout] = keywords.take(vm, [sym!("timeout")])?;
    let hints = parse_hints(vm, family, socket_type, protocol, flags)?;
    let matches = lookup::resolve(vm, host, service, hints, timeout.into())?;
    let (list, source_name) = (RArray::new(vm), create_source_name(vm, host, service, &matches[0].address));
    for found in matches {
        list.push(vm, Addrinfo::from_match(vm, found, source_name).into_value(vm)?);
    }
    Ok(list)
}

fn resolve_one(vm: &mut Vm, host: Value, service: Value, socket_type: i32, protocol: i32) -> Result<Addrinfo> {
    let hints = Hints { socket_type, protocol, ..Hints::default() };
    let address = lookup::resolve(vm, host, service, hints, Value::NIL)?[0].address;
    let source_name = create_source_name(vm, host, service, &address);
    Ok(Addrinfo { protocol, source_name, ..Addrinfo::new(address, socket_type) })
}

#[method(Addrinfo, "ip", singleton)]
fn create_ip(vm: &mut Vm, host: Value) -> Result<Addrinfo> {
    resolve_one(vm, host, Value::NIL, 0, 0)
}

#[method(Addrinfo, "tcp", singleton)]
fn create_tcp(vm: &mut Vm, host: Value, service: Value) -> Result<Addrinfo> {
    resolve_one(vm, host, service, libc::SOCK_STREAM, libc::IPPROTO_TCP)
}

#[method(Addrinfo, "udp", singleton)]
fn create_udp(vm: &mut Vm, host: Value, service: Value) -> Result<Addrinfo> {
    resolve_one(vm, host, service, libc::SOCK_DGRAM, libc::IPPROTO_UDP)
}

#[method(Addrinfo, "unix", singleton)]
fn create_unix(vm: &mut Vm, path: RString, socket_type: OrNil<Value>) -> Result<Addrinfo> {
    let socket_type = socket_type.0.map_or(Ok(libc::SOCK_STREAM), |value| SOCKET_TYPES.parse(vm, value))?;
    Ok(Addrinfo::new(pack_path(vm, path)?, socket_type))
}

#[method(Addrinfo, "inspect_sockaddr")]
fn inspect_address(heap: &Heap, this: Addrinfo) -> RString {
    RString::binary(heap, format_address(&this.address))
}

#[method(Addrinfo, "inspect")]
fn inspect(heap: &Heap, this: Value) -> Result<RString> {
    let info = Addrinfo::exactly(heap, this).ok_or_else(|| heap.type_error("uninitialized socket address"))?;
    let format_name =
        |name: Option<&str>, label, number| name.map_or_else(|| format!("{label}({number})"), str::to_owned);
    let mut words = vec![format_address(&info.address)];
    if info.family != 0 && info.family != info.address.get_family() {
        words.push(format_name(PROTOCOL_FAMILIES.find_name(info.family), "PF_???", info.family));
    }
    match (is_ip_family(info.family), info.socket_type, info.protocol) {
        (true, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => words.push("TCP".into()),
        (true, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => words.push("UDP".into()),
        (is_ip, socket_type, protocol) => {
            if socket_type != 0 {
                words.push(format_name(SOCKET_TYPES.find_name(socket_type), "SOCK_???", socket_type));
            }
            if protocol != 0 {
                words.push(format_name(PROTOCOLS.find_name(protocol).filter(|_| is_ip), "UNKNOWN_PROTOCOL", protocol));
            }
        }
    }
    words.extend(info.canonical_name.map(|name| name.text(heap).into_owned()));
    words.extend(info.source_name.map(|name| format!("({})", name.text(heap))));
    Ok(RString::binary(heap, format!("#<{}: {}>", heap.class_name(this), words.join(" "))))
}

#[method(Addrinfo, "marshal_dump")]
fn dump(vm: &mut Vm, this: Addrinfo) -> Result<RArray> {
    let family = this.address.get_family();
    let get_name = |heap: &Heap, name: Option<&str>, description: &str, number: i32| match name {
        Some(name) => Ok(RString::ascii(heap, name).value()),
        None => Err(create_socket_error(heap, format!("unknown {description}: {number}"))),
    };
    let protocol_family = get_name(vm, PROTOCOL_FAMILIES.find_name(this.family), "protocol family", this.family)?;
    let socket_type = match this.socket_type {
        0 => Value::fixnum(0),
        number => get_name(vm, SOCKET_TYPES.find_name(number), "socktype", number)?,
    };
    let protocol = match this.protocol {
        0 => Value::fixnum(0),
        number => get_name(vm, PROTOCOLS.find_name(number).filter(|_| is_ip_family(family)), "protocol", number)?,
    };
    let family_name = get_name(vm, FAMILIES.find_name(family), "address family", family)?;
    let address = match family {
        libc::AF_UNIX => RString::binary(vm, this.address.get_unix_path()).value(),
        _ => lookup::get_names(vm, this.address, NUMERIC_NAMES)?.into_value(vm)?,
    };
    let (canonical_name, source_name) = (this.canonical_name.into(), this.source_name.into());
    Ok(RArray::from_slice(
        vm,
        &[family_name, address, protocol_family, socket_type, protocol, canonical_name, source_name],
    ))
}

#[method(Addrinfo, "marshal_load")]
fn load(vm: &mut Vm, this: Native<Slot>, fields: RArray) -> Result<Native<Slot>> {
    let mut parse = |index, group: Group, description: &str| {
        if fields.at(index) == Value::fixnum(0) {
            return Ok(0);
        }
        let name: RString = vm.coerce(fields.at(index))?;
        group.find_value(name.bytes(vm)).ok_or_else(|| vm.type_error(format!("unexpected {description}")))
    };
    let (address_family, family) = (parse(0, FAMILIES, "address family")?, parse(2, FAMILIES, "protocol family")?);
    let (socket_type, protocol) = (parse(3, SOCKET_TYPES, "socktype")?, parse(4, PROTOCOLS, "protocol")?);
    let mut get_name = |index| fields.at(index).non_nil().map(|name| vm.coerce::<RString>(name)).transpose();
    let (canonical_name, source_name) = (get_name(5)?, get_name(6)?);
    let address = if address_family == libc::AF_UNIX {
        let path = vm.coerce(fields.at(1))?;
        pack_path(vm, path)?
    } else {
        let pair: RArray = vm.coerce(fields.at(1))?;
        lookup::resolve_first(
            vm,
            pair.at(0),
            pair.at(1),
            Hints { family, socket_type, protocol, flags: NUMERIC_LOOKUP },
        )?
        .address
    };
    store(vm, this, Addrinfo { address, family, socket_type, protocol, canonical_name, source_name })
}

#[method(Addrinfo, "to_sockaddr", "to_s")]
fn get_packed_address(heap: &Heap, this: Addrinfo) -> RString {
    RString::binary(heap, this.address.as_bytes())
}

#[method(Addrinfo, "getnameinfo")]
fn get_names(vm: &mut Vm, this: Addrinfo, flags: OrNil<i32>) -> Result<(RString, RString)> {
    let transport = if this.socket_type == libc::SOCK_DGRAM { libc::NI_DGRAM } else { 0 };
    lookup::get_names(vm, this.address, flags.0.unwrap_or(0) | transport)
}

#[method(Addrinfo, "ip_port")]
fn get_port(heap: &Heap, this: Addrinfo) -> Result<u16> {
    let (version, expected) = match this.address.get_family() {
        libc::AF_INET => (4, size_of::<libc::sockaddr_in>()),
        libc::AF_INET6 => (6, size_of::<libc::sockaddr_in6>()),
        _ => return Err(create_socket_error(heap, "need IPv4 or IPv6 address")),
    };
    if this.address.as_bytes().len() != expected {
        return Err(create_socket_error(heap, format!("unexpected sockaddr size for IPv{version}")));
    }
    Ok(this.address.get_port())
}

#[method(Addrinfo, "ip_address")]
fn get_ip_address(heap: &Heap, this: Addrinfo) -> Result<RString> {
    if !is_ip_family(this.address.get_family()) {
        return Err(create_socket_error(heap, "need IPv4 or IPv6 address"));
    }
    get_numeric_host(heap, &this.address)
}

#[method(Addrinfo, "ip_unpack")]
fn unpack_ip(heap: &Heap, this: Addrinfo) -> Result<(RString, u16)> {
    Ok((get_ip_address(heap, this)?, this.address.get_port()))
}

#[method(Addrinfo, "unix_path")]
fn get_unix_path(heap: &Heap, this: Addrinfo) -> Result<RString> {
    let path = this.address.get_unix_path();
    if this.address.get_family() != libc::AF_UNIX {
        return Err(create_socket_error(heap, "need AF_UNIX address"));
    }
    if path.len() > MAX_PATH_LENGTH {
        let message = format!("too long AF_UNIX path ({} bytes given but {MAX_PATH_LENGTH} bytes max)", path.len());
        return Err(create_socket_error(heap, message));
    }
    Ok(RString::binary(heap, path))
}

fn is_ipv4_compatible(ip: Ipv6Addr) -> bool {
    (2..=u32::MAX.into()).contains(&ip.to_bits())
}

fn has_multicast_scope(ip: Ipv6Addr, scope: u8) -> bool {
    ip.is_multicast() && ip.octets()[1] & 0xf == scope
}

#[method(Addrinfo, "ipv6_to_ipv4")]
fn convert_to_ipv4(this: Addrinfo) -> Option<Addrinfo> {
    let ip = this.address.get_ipv6().filter(|&ip| ip.to_ipv4_mapped().is_some() || is_ipv4_compatible(ip))?;
    let address = SocketAddr::from((Ipv4Addr::from_bits(ip.to_bits() as u32), 0)).into();
    Some(Addrinfo { address, family: libc::AF_INET, ..this })
}

macro_rules! readers {
    ($($name:literal $function:ident -> $result:ty = |$info:ident| $body:expr;)*) => {$(
        #[method(Addrinfo, $name)]
        fn $function(this: Addrinfo) -> $result {
            let $info = this;
            $body
        }
    )*};
}

macro_rules! predicates {
    ($accessor:ident: $($name:literal $function:ident = $test:expr;)*) => {
        readers! { $($name $function -> bool = |info| info.address.$accessor().is_some_and($test);)* }
    };
}

readers! {
    "afamily" get_address_family -> i32 = |info| info.address.get_family();
    "pfamily" get_protocol_family -> i32 = |info| info.family;
    "socktype" get_socket_type -> i32 = |info| info.socket_type;
    "protocol" get_protocol -> i32 = |info| info.protocol;
    "canonname" get_canonical_name -> Option<RString> = |info| info.canonical_name;
    "ip?" is_ip -> bool = |info| is_ip_family(info.address.get_family());
    "ipv4?" is_ipv4 -> bool = |info| info.address.get_family() == libc::AF_INET;
    "ipv6?" is_ipv6 -> bool = |info| info.address.get_family() == libc::AF_INET6;
    "unix?" is_unix -> bool = |info| info.address.get_family() == libc::AF_UNIX;
}

predicates! {
    get_ipv4:
    "ipv4_private?" is_ipv4_private = |ip| ip.is_private();
    "ipv4_loopback?" is_ipv4_loopback = |ip| ip.is_loopback();
    "ipv4_multicast?" is_ipv4_multicast = |ip| ip.is_multicast();
}

predicates! {
    get_ipv6:
    "ipv6_unspecified?" is_ipv6_unspecified = |ip| ip.is_unspecified();
    "ipv6_loopback?" is_ipv6_loopback = |ip| ip.is_loopback();
    "ipv6_multicast?" is_ipv6_multicast = |ip| ip.is_multicast();
    "ipv6_linklocal?" is_ipv6_link_local = |ip| ip.is_unicast_link_local();
    "ipv6_sitelocal?" is_ipv6_site_local = |ip| ip.segments()[0] & 0xffc0 == 0xfec0;
    "ipv6_unique_local?" is_ipv6_unique_local = |ip| ip.is_unique_local();
    "ipv6_v4mapped?" is_ipv6_mapped = |ip| ip.to_ipv4_mapped().is_some();
    "ipv6_v4compat?" is_ipv6_compatible = is_ipv4_compatible;
    "ipv6_mc_nodelocal?" is_node_local_multicast = |ip| has_multicast_scope(ip, 0x1);
    "ipv6_mc_linklocal?" is_link_local_multicast = |ip| has_multicast_scope(ip, 0x2);
    "ipv6_mc_sitelocal?" is_site_local_multicast = |ip| has_multicast_scope(ip, 0x5);
    "ipv6_mc_orglocal?" is_organization_local_multicast = |ip| has_multicast_scope(ip, 0x8);
    "ipv6_mc_global?" is_global_multicast = |ip| has_multicast_scope(ip, 0xe);
}
