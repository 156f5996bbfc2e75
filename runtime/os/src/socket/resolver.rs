//! The C library's lookups of hosts and services.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::Address;
use crate::environment::Reading;

const MAX_HOST_SIZE: usize = 1025;
const HOST_ENTRY_BUFFER_SIZE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum LookupError {
    /// One of the `EAI_*` codes.
    Resolver(i32),
    /// An error number.
    System(i32),
}

fn check_code(code: i32) -> Result<(), LookupError> {
    match (code, std::io::Error::last_os_error().raw_os_error()) {
        (0, _) => Ok(()),
        // glibc reports an unknown host like this when a name service module is missing.
        (libc::EAI_SYSTEM, Some(libc::ENOENT)) => Err(LookupError::Resolver(libc::EAI_NONAME)),
        (libc::EAI_SYSTEM, Some(number @ 1..)) => Err(LookupError::System(number)),
        _ => Err(LookupError::Resolver(code)),
    }
}

pub fn describe_error(code: i32) -> String {
    // SAFETY: the message is a static C string.
    unsafe { CStr::from_ptr(libc::gai_strerror(code)) }.to_string_lossy().into_owned()
}

#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub family: i32,
    pub socket_type: i32,
    pub protocol: i32,
    pub flags: i32,
}

pub struct ResolvedAddress {
    pub address: Address,
    pub socket_type: i32,
    pub protocol: i32,
    pub canonical_name: Option<Vec<u8>>,
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn copy_text(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec())
}

pub fn find_addresses(
    _: &Reading,
    host: Option<&CStr>,
    service: Option<&CStr>,
    hints: Hints,
) -> Result<Vec<ResolvedAddress>, LookupError> {
    let [host, service] = [host, service].map(|text| text.map_or(null(), CStr::as_ptr));
    let mut list = null_mut();
    // SAFETY: zeroes are valid hints, and the list is read only until it is freed.
    unsafe {
        let request = libc::addrinfo {
            ai_family: hints.family,
            ai_socktype: hints.socket_type,
            ai_protocol: hints.protocol,
            ai_flags: hints.flags,
            ..std::mem::zeroed()
        };
        check_code(libc::getaddrinfo(host, service, &raw const request, &raw mut list))?;
        let entries = std::iter::successors(list.as_ref(), |entry| entry.ai_next.as_ref()).filter_map(|entry| {
            Some(ResolvedAddress {
                address: Address::from_bytes(std::slice::from_raw_parts(entry.ai_addr.cast(), entry.ai_addrlen as _))?,
                socket_type: entry.ai_socktype,
                protocol: entry.ai_protocol,
                canonical_name: copy_text(entry.ai_canonname),
            })
        });
        let addresses = entries.collect();
        libc::freeaddrinfo(list);
        Ok(addresses)
    }
}

/// Returns the host and the service.
pub fn find_names(_: &Reading, address: &Address, flags: i32) -> Result<[Vec<u8>; 2], LookupError> {
    let mut buffers = [[0; MAX_HOST_SIZE]; 2];
    let [host, service] = buffers.each_mut().map(|buffer| buffer.as_mut_ptr());
    let size = MAX_HOST_SIZE as _;
    // SAFETY: the lengths are those of the buffers, in which a successful call leaves C strings.
    unsafe {
        check_code(libc::getnameinfo(address.as_ptr(), address.length, host, size, service, size, flags))?;
        Ok([host, service].map(|text| copy_text(text).unwrap_or_default()))
    }
}

/// Only the holder of the global lock may call it.
pub fn find_service_port(name: &CStr, protocol: &CStr) -> Option<u16> {
    // SAFETY: the arguments are C strings, and the static result is read at once.
    unsafe { libc::getservbyname(name.as_ptr(), protocol.as_ptr()).as_ref() }
        .map(|entry| u16::from_be(entry.s_port as u16))
}

/// Only the holder of the global lock may call it.
pub fn find_service_name(port: u16, protocol: &CStr) -> Option<Vec<u8>> {
    // SAFETY: the argument is a C string, and the static result is copied at once.
    unsafe { copy_text(libc::getservbyport(port.to_be().into(), protocol.as_ptr()).as_ref()?.s_name) }
}

pub struct HostEntry {
    pub name: Vec<u8>,
    pub aliases: Vec<Vec<u8>>,
    pub family: i32,
    pub addresses: Vec<Vec<u8>>,
}

unsafe extern "C" {
    fn gethostbyname_r(
        name: *const c_char,
        entry: *mut libc::hostent,
        buffer: *mut c_char,
        buffer_size: usize,
        result: *mut *mut libc::hostent,
        error: *mut c_int,
    ) -> c_int;
    fn gethostbyaddr_r(
        address: *const c_void,
        length: libc::socklen_t,
        family: c_int,
        entry: *mut libc::hostent,
        buffer: *mut c_char,
        buffer_size: usize,
        result: *mut *mut libc::hostent,
        error: *mut c_int,
    ) -> c_int;
}

pub enum HostKey<'a> {
    Name(&'a CStr),
    Address { bytes: &'a [u8], family: i32 },
}

pub fn find_host_entry(_: &Reading, key: HostKey<'_>) -> Option<HostEntry> {
    let mut storage = vec![0; HOST_ENTRY_BUFFER_SIZE];
    let (buffer, size) = (storage.as_mut_ptr(), storage.len());
    let (mut result, mut error) = (null_mut(), 0);
    // SAFETY: each length is that of its buffer. A result points into `entry` and `storage`, and its lists end with null.
    unsafe {
        let mut entry: libc::hostent = std::mem::zeroed();
        let (entry, output, error) = (&raw mut entry, &raw mut result, &raw mut error);
        match key {
            HostKey::Name(name) => gethostbyname_r(name.as_ptr(), entry, buffer, size, output, error),
            HostKey::Address { bytes, family } => {
                gethostbyaddr_r(bytes.as_ptr().cast(), bytes.len() as _, family, entry, buffer, size, output, error)
            }
        };
        let entry = result.as_ref()?;
        let iterate = |list: *mut *mut c_char| {
            (0..).map_while(move |index| (!list.is_null()).then(|| *list.add(index)).filter(|item| !item.is_null()))
        };
        let copy_address =
            |address: *mut c_char| std::slice::from_raw_parts(address.cast(), entry.h_length as _).to_vec();
        Some(HostEntry {
            name: copy_text(entry.h_name)?,
            aliases: iterate(entry.h_aliases).filter_map(|alias| copy_text(alias)).collect(),
            family: entry.h_addrtype,
            addresses: iterate(entry.h_addr_list).map(copy_address).collect(),
        })
    }
}
