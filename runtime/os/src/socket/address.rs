//! A packed socket address of any family.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

const FAMILY_SIZE: usize = size_of::<libc::sa_family_t>();

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Address {
    /// The bytes past `length` are zero.
    bytes: [u8; Self::MAX_SIZE],
    pub(super) length: libc::socklen_t,
}

impl Address {
    pub const MAX_SIZE: usize = size_of::<libc::sockaddr_storage>();
    const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    /// Returns `None` if there are more than [`Self::MAX_SIZE`] bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut address = Self { length: bytes.len() as _, ..Self::EMPTY };
        address.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(address)
    }

    fn from_fields(family: i32, length: usize, fields: &[(usize, &[u8])]) -> Self {
        let mut address = Self { length: length as _, ..Self::EMPTY };
        address.bytes[..FAMILY_SIZE].copy_from_slice(&(family as libc::sa_family_t).to_ne_bytes());
        for &(offset, field) in fields {
            address.bytes[offset..][..field.len()].copy_from_slice(field);
        }
        address
    }

    /// Packs a path, an abstract name (which starts with NUL), or the empty name that asks for autobinding.
    /// Returns `None` if it is too long.
    pub fn from_unix_path(path: &[u8]) -> Option<Self> {
        let full_length = size_of::<libc::sockaddr_un>();
        let used_length = FAMILY_SIZE + path.len();
        let length = if matches!(path, [] | [0, ..]) { used_length } else { full_length };
        (used_length <= full_length).then(|| Self::from_fields(libc::AF_UNIX, length, &[(FAMILY_SIZE, path)]))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length as usize]
    }

    pub fn get_family(&self) -> i32 {
        if self.as_bytes().len() < FAMILY_SIZE {
            return libc::AF_UNSPEC;
        }
        libc::sa_family_t::from_ne_bytes([self.bytes[0], self.bytes[1]]).into()
    }

    pub fn get_port(&self) -> u16 {
        u16::from_be_bytes([self.bytes[2], self.bytes[3]])
    }

    pub fn get_ipv4(&self) -> Option<Ipv4Addr> {
        self.bytes[4..].first_chunk::<4>().filter(|_| self.get_family() == libc::AF_INET).map(|&octets| octets.into())
    }

    pub fn get_ipv6(&self) -> Option<Ipv6Addr> {
        self.bytes[8..].first_chunk::<16>().filter(|_| self.get_family() == libc::AF_INET6).map(|&octets| octets.into())
    }

    /// Returns the bytes after the family, without trailing NULs.
    pub fn get_unix_path(&self) -> &[u8] {
        let path = self.as_bytes().get(FAMILY_SIZE..).unwrap_or_default();
        &path[..path.iter().rposition(|&byte| byte != 0).map_or(0, |index| index + 1)]
    }

    pub(super) fn as_ptr(&self) -> *const libc::sockaddr {
        self.bytes.as_ptr().cast()
    }

    /// Runs `call`, which stores an address in the buffer and updates the length.
    pub(super) fn fill<T>(
        call: impl FnOnce(*mut libc::sockaddr, &mut libc::socklen_t) -> std::io::Result<T>,
    ) -> std::io::Result<(T, Self)> {
        let mut address = Self { length: Self::MAX_SIZE as _, ..Self::EMPTY };
        let result = call(address.bytes.as_mut_ptr().cast(), &mut address.length)?;
        address.length = address.length.min(Self::MAX_SIZE as _);
        Ok((result, address))
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let port = address.port().to_be_bytes();
        match address {
            SocketAddr::V4(address) => Self::from_fields(
                libc::AF_INET,
                size_of::<libc::sockaddr_in>(),
                &[(2, &port), (4, &address.ip().octets())],
            ),
            SocketAddr::V6(address) => Self::from_fields(
                libc::AF_INET6,
                size_of::<libc::sockaddr_in6>(),
                &[(2, &port), (8, &address.ip().octets()), (24, &address.scope_id().to_ne_bytes())],
            ),
        }
    }
}
