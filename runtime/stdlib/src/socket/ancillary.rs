//! Socket::AncillaryData: a control message of `sendmsg` or `recvmsg`.

use std::net::{SocketAddr, SocketAddrV6};

use jrun_system::io::stream::get_descriptor;
use jrun_vm::prelude::*;
use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_SOCKET};

use super::address_format::format_interface;
use super::addrinfo::{AddressArgument, Addrinfo};
use super::names::Namespace::ControlMessages;
use super::option_format::{format_ipv4, read_ipv6_with_index};
use super::payload::{self, Payload, read_integers, read_time};

#[method(Socket::AncillaryData, "initialize")]
fn initialize(vm: &mut Vm, this: Value, family: Value, level: Value, name: Value, data: RString) -> Result {
    Payload::parse(vm, ControlMessages, [family, level, name], data)?.store(vm, ControlMessages, this)
}

fn create(heap: &Heap, [family, level, name]: [i32; 3], data: &[u8]) -> Result {
    Payload { family, level, name, data: RString::binary(heap, data) }.create_object(heap, ControlMessages)
}

#[method(Socket::AncillaryData, "int", singleton)]
fn create_integer(vm: &mut Vm, family: Value, level: Value, name: Value, number: i32) -> Result {
    let data = RString::binary(vm, number.to_ne_bytes());
    Payload::parse(vm, ControlMessages, [family, level, name], data)?.create_object(vm, ControlMessages)
}

#[method(Socket::AncillaryData, "cmsg_is?")]
fn has_type(vm: &mut Vm, this: Payload, level: Value, name: Value) -> Result<bool> {
    ControlMessages.parse(vm, this.family, level, name).map(|(level, name)| this.is(level, name))
}

#[method(Socket::AncillaryData, "unix_rights", singleton)]
fn create_rights(vm: &mut Vm, streams: &[Value]) -> Result {
    let mut data = Vec::new();
    for stream in streams {
        let io = stream.as_native().ok_or_else(|| vm.type_error("IO expected"))?;
        data.extend(get_descriptor(vm, io)?.to_ne_bytes());
    }
    let object = create(vm, [libc::AF_UNIX, SOL_SOCKET, libc::SCM_RIGHTS], &data)?;
    vm.force_ivar(object, sym!("unix_rights"), RArray::from_slice(vm, streams));
    Ok(object)
}

#[method(Socket::AncillaryData, "unix_rights")]
fn get_rights(vm: &mut Vm, this: Value) -> Result<Option<Value>> {
    if !vm.coerce::<Payload>(this)?.is(SOL_SOCKET, libc::SCM_RIGHTS) {
        return Err(vm.type_error("SCM_RIGHTS ancillary data expected"));
    }
    Ok(vm.ivar(this, sym!("unix_rights")))
}

#[method(Socket::AncillaryData, "timestamp")]
fn read_timestamp(vm: &mut Vm, this: Payload) -> Result {
    let (unit, [seconds, fraction]) = match (this.level, this.name, read_time(this.data.bytes(vm))) {
        (SOL_SOCKET, libc::SCM_TIMESTAMP, Some(time)) => (sym!("usec"), time),
        (SOL_SOCKET, libc::SCM_TIMESTAMPNS, Some(time)) => (sym!("nsec"), time),
        _ => return Err(vm.type_error("timestamp ancillary data expected")),
    };
    let arguments = [vm.integer(seconds), vm.integer(fraction), unit.into()];
    vm.call(vm.classes().time.value(), sym!("at"), &arguments)
}

#[method(Socket::AncillaryData, "ip_pktinfo", singleton)]
fn create_ipv4_info(vm: &mut Vm, address: AddressArgument, index: i32, local: OrNil<AddressArgument>) -> Result {
    let ip = address.0.get_ipv4().ok_or_else(|| vm.argument_error("addr is not AF_INET sockaddr"))?;
    let local =
        local.0.unwrap_or(address).0.get_ipv4().ok_or_else(|| vm.argument_error("spec_dst is not AF_INET sockaddr"))?;
    create(
        vm,
        [libc::AF_INET, IPPROTO_IP, libc::IP_PKTINFO],
        [index.to_ne_bytes(), local.octets(), ip.octets()].as_flattened(),
    )
}

#[method(Socket::AncillaryData, "ip_pktinfo")]
fn read_ipv4_info(heap: &Heap, this: Payload) -> Result<RArray> {
    let fields = read_integers(this.data.bytes(heap)).filter(|_| this.is(IPPROTO_IP, libc::IP_PKTINFO));
    let [index, local, ip] = fields.ok_or_else(|| heap.type_error("IP_PKTINFO ancillary data expected"))?;
    let convert = |field: i32| Addrinfo::new(SocketAddr::from((field.to_ne_bytes(), 0)).into(), 0).into_value(heap);
    Ok(RArray::from_slice(heap, &[convert(ip)?, index.into(), convert(local)?]))
}

#[method(Socket::AncillaryData, "ipv6_pktinfo", singleton)]
fn create_ipv6_info(vm: &mut Vm, address: AddressArgument, index: i32) -> Result {
    let ip = address.0.get_ipv6().ok_or_else(|| vm.argument_error("addr is not AF_INET6 sockaddr"))?;
    create(vm, [libc::AF_INET6, IPPROTO_IPV6, libc::IPV6_PKTINFO], &[&ip.octets()[..], &index.to_ne_bytes()].concat())
}

#[method(Socket::AncillaryData, "ipv6_pktinfo")]
fn read_ipv6_info(heap: &Heap, this: Payload) -> Result<(Addrinfo, i32)> {
    let fields = read_ipv6_with_index(this.data.bytes(heap)).filter(|_| this.is(IPPROTO_IPV6, libc::IPV6_PKTINFO));
    let (ip, index) = fields.ok_or_else(|| heap.type_error("IPV6_PKTINFO ancillary data expected"))?;
    let scope = if ip.is_unicast_link_local() { index.cast_unsigned() } else { 0 };
    Ok((Addrinfo::new(SocketAddr::V6(SocketAddrV6::new(ip, 0, 0, scope)).into(), 0), index))
}

#[method(Socket::AncillaryData, "ipv6_pktinfo_addr")]
fn read_ipv6_address(heap: &Heap, this: Payload) -> Result<Addrinfo> {
    read_ipv6_info(heap, this).map(|(address, _)| address)
}

#[method(Socket::AncillaryData, "ipv6_pktinfo_ifindex")]
fn read_ipv6_index(heap: &Heap, this: Payload) -> Result<i32> {
    read_ipv6_info(heap, this).map(|(_, index)| index)
}

fn format_message(vm: &mut Vm, message: Payload) -> Result<Option<String>> {
    let data = message.data.bytes(vm);
    Ok(match (message.level, message.name) {
        (SOL_SOCKET, libc::SCM_RIGHTS) => match data.as_chunks() {
            (numbers @ [_, ..], []) => {
                Some(numbers.iter().map(|&fd| i32::from_ne_bytes(fd).to_string()).collect::<Vec<_>>().join(" "))
            }
            _ => None,
        },
        (SOL_SOCKET, libc::SCM_CREDENTIALS) => read_integers(data)
            .map(|numbers| numbers.map(i32::cast_unsigned))
            .map(|[process, user, group]| format!("pid={process} uid={user} gid={group} (ucred)")),
        (SOL_SOCKET, libc::SCM_TIMESTAMP | libc::SCM_TIMESTAMPNS) if read_time(data).is_some() => {
            let format = if message.name == libc::SCM_TIMESTAMP { "%F %T.%6N" } else { "%F %T.%9N" };
            let (time, format) = (read_timestamp(vm, message)?, RString::ascii(vm, format));
            vm.call(time, sym!("strftime"), &[format.value()])?.as_string().map(|text| text.text(vm).into_owned())
        }
        (IPPROTO_IP, libc::IP_PKTINFO) => read_integers(data).map(|[index, local, ip]| {
            format!("{} {} spec_dst:{}", format_ipv4(ip), format_interface(index, "ifindex:"), format_ipv4(local))
        }),
        (IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
            read_ipv6_with_index(data).map(|(ip, index)| format!("{ip} {}", format_interface(index, "ifindex:")))
        }
        _ => None,
    })
}

#[method(Socket::AncillaryData, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<String> {
    payload::inspect(vm, this, ControlMessages, format_message)
}
