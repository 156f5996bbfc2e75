//! `Socket.getifaddrs`, `Socket.ip_address_list` and Socket::Ifaddr.

use jrun_concurrency::blocking::retry_after_collection;
use jrun_os::socket::Address;
use jrun_os::socket::interfaces::{self, InterfaceAddress};
use jrun_vm::prelude::*;

use super::address_format::format_address;
use super::addrinfo::Addrinfo;
use super::errors::CallResult;
use super::get_class;
use super::names::is_ip_family;

/// The flags that `inspect` names, in its order.
#[rustfmt::skip]
const FLAG_NAMES: [(i32, &str); 16] = [
    (libc::IFF_UP, "UP"), (libc::IFF_BROADCAST, "BROADCAST"), (libc::IFF_DEBUG, "DEBUG"), (libc::IFF_LOOPBACK, "LOOPBACK"),
    (libc::IFF_POINTOPOINT, "POINTOPOINT"), (libc::IFF_RUNNING, "RUNNING"), (libc::IFF_NOARP, "NOARP"),
    (libc::IFF_PROMISC, "PROMISC"), (libc::IFF_NOTRAILERS, "NOTRAILERS"), (libc::IFF_ALLMULTI, "ALLMULTI"),
    (libc::IFF_MASTER, "MASTER"), (libc::IFF_SLAVE, "SLAVE"), (libc::IFF_MULTICAST, "MULTICAST"),
    (libc::IFF_PORTSEL, "PORTSEL"), (libc::IFF_AUTOMEDIA, "AUTOMEDIA"), (libc::IFF_DYNAMIC, "DYNAMIC"),
];

struct Ifaddr(InterfaceAddress);

trace_fields!(Ifaddr);

fn list_addresses(vm: &mut Vm) -> Result<Vec<InterfaceAddress>> {
    retry_after_collection(vm, |_| Ok(interfaces::list_addresses()))?.or_raise(vm, "getifaddrs")
}

fn describe(address: Address) -> Addrinfo {
    Addrinfo::new(address, 0)
}

fn find_destination(entry: &InterfaceAddress, flag: i32) -> Option<Address> {
    entry.destination.filter(|_| entry.flags & flag.cast_unsigned() != 0)
}

#[method(Socket, "getifaddrs", singleton)]
fn list_interfaces(vm: &mut Vm) -> Result<RArray> {
    let (entries, class) = (list_addresses(vm)?, get_class(vm, "Socket::Ifaddr"));
    Ok(RArray::collect(vm, entries.into_iter().map(|entry| Native::new(vm, class, Ifaddr(entry)))))
}

#[method(Socket, "ip_address_list", singleton)]
fn list_ip_addresses(vm: &mut Vm) -> Result<Vec<Addrinfo>> {
    let addresses = list_addresses(vm)?.into_iter().filter_map(|entry| entry.address);
    Ok(addresses.filter(|address| is_ip_family(address.get_family())).map(describe).collect())
}

#[method(Socket::Ifaddr, "name")]
fn get_name(heap: &Heap, this: Native<Ifaddr>) -> RString {
    RString::binary(heap, this.get(heap).0.name.as_bytes())
}

#[method(Socket::Ifaddr, "ifindex")]
fn get_index(heap: &Heap, this: Native<Ifaddr>) -> Result<u32> {
    let name = &this.get(heap).0.name;
    interfaces::find_index(name)
        .ok_or_else(|| heap.argument_error(format!("invalid interface name: {}", name.to_string_lossy())))
}

#[method(Socket::Ifaddr, "flags")]
fn get_flags(heap: &Heap, this: Native<Ifaddr>) -> u32 {
    this.get(heap).0.flags
}

#[method(Socket::Ifaddr, "addr")]
fn get_address(heap: &Heap, this: Native<Ifaddr>) -> Option<Addrinfo> {
    this.get(heap).0.address.map(describe)
}

#[method(Socket::Ifaddr, "netmask")]
fn get_netmask(heap: &Heap, this: Native<Ifaddr>) -> Option<Addrinfo> {
    this.get(heap).0.netmask.map(describe)
}

#[method(Socket::Ifaddr, "broadaddr")]
fn get_broadcast_address(heap: &Heap, this: Native<Ifaddr>) -> Option<Addrinfo> {
    find_destination(&this.get(heap).0, libc::IFF_BROADCAST).map(describe)
}

#[method(Socket::Ifaddr, "dstaddr")]
fn get_destination_address(heap: &Heap, this: Native<Ifaddr>) -> Option<Addrinfo> {
    find_destination(&this.get(heap).0, libc::IFF_POINTOPOINT).map(describe)
}

#[method(Socket::Ifaddr, "inspect")]
fn inspect(heap: &Heap, this: Native<Ifaddr>) -> String {
    let entry = &this.get(heap).0;
    let (mut flags, mut names) = (entry.flags.cast_signed(), Vec::new());
    for (flag, name) in FLAG_NAMES {
        if flags & flag != 0 {
            names.push(name.to_owned());
            flags &= !flag;
        }
    }
    if flags != 0 {
        names.push(format!("{flags:#x}"));
    }
    let mut words = vec![heap.class_name(this.value()), entry.name.to_string_lossy().into_owned()];
    if !names.is_empty() {
        words.push(names.join(","));
    }
    for (label, address) in [
        ("", entry.address),
        ("netmask=", entry.netmask),
        ("broadcast=", find_destination(entry, libc::IFF_BROADCAST)),
        ("dstaddr=", find_destination(entry, libc::IFF_POINTOPOINT)),
    ] {
        words.extend(address.map(|address| format!("{label}{}", format_address(&address))));
    }
    format!("#<{}>", words.join(" "))
}
