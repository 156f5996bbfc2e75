//! The network interfaces and their addresses.

use std::ffi::{CStr, CString};
use std::io;

use super::Address;
use crate::checked;

pub struct InterfaceAddress {
    pub name: CString,
    pub flags: u32,
    pub address: Option<Address>,
    pub netmask: Option<Address>,
    /// The broadcast address or the other end of a point-to-point link, as `flags` say.
    pub destination: Option<Address>,
}

/// # Safety
/// `address` must be null or point into a list from `getifaddrs`.
unsafe fn copy_address(address: *const libc::sockaddr) -> Option<Address> {
    // SAFETY: the caller's promise; an address has the length that its family implies.
    unsafe {
        let length = match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => size_of::<libc::sockaddr_in>(),
            libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
            libc::AF_PACKET => {
                std::mem::offset_of!(libc::sockaddr_ll, sll_addr)
                    + usize::from((*address.cast::<libc::sockaddr_ll>()).sll_halen)
            }
            _ => size_of::<libc::sa_family_t>(),
        };
        Address::from_bytes(std::slice::from_raw_parts(address.cast(), length))
    }
}

pub fn list_addresses() -> io::Result<Vec<InterfaceAddress>> {
    let mut list = std::ptr::null_mut();
    // SAFETY: the list is read only until it is freed.
    unsafe {
        checked(libc::getifaddrs(&raw mut list))?;
        let entries = std::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref());
        let addresses = entries
            .map(|entry| InterfaceAddress {
                name: CStr::from_ptr(entry.ifa_name).to_owned(),
                flags: entry.ifa_flags,
                address: copy_address(entry.ifa_addr),
                netmask: copy_address(entry.ifa_netmask),
                destination: copy_address(entry.ifa_ifu),
            })
            .collect();
        libc::freeifaddrs(list);
        Ok(addresses)
    }
}

pub fn find_index(name: &CStr) -> Option<u32> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::if_nametoindex(name.as_ptr()) }).filter(|&index| index != 0)
}

pub fn find_name(index: u32) -> Option<String> {
    let mut buffer = [0; libc::IF_NAMESIZE];
    // SAFETY: the buffer has the required size, and a successful call leaves a C string in it.
    unsafe {
        let name = libc::if_indextoname(index, buffer.as_mut_ptr());
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}
