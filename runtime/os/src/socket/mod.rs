//! System calls on sockets, with addresses, options and control messages as bytes. Any thread may call them.

mod address;
pub mod control;
pub mod interfaces;
pub mod resolver;

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

pub use address::Address;

use crate::checked;

/// The flags of every new socket.
const CREATION_FLAGS: i32 = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
const MAX_OPTION_SIZE: usize = 256;

pub fn create(family: i32, socket_type: i32, protocol: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and returns a descriptor that nothing else owns.
    unsafe { checked(libc::socket(family, socket_type | CREATION_FLAGS, protocol)).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

pub fn create_pair(family: i32, socket_type: i32, protocol: i32) -> io::Result<[OwnedFd; 2]> {
    let mut pair = [0; 2];
    // SAFETY: the call stores two descriptors that nothing else owns.
    unsafe {
        checked(libc::socketpair(family, socket_type | CREATION_FLAGS, protocol, pair.as_mut_ptr()))?;
        Ok(pair.map(|fd| OwnedFd::from_raw_fd(fd)))
    }
}

pub fn bind(fd: RawFd, address: &Address) -> io::Result<()> {
    // SAFETY: the address has that many bytes.
    checked(unsafe { libc::bind(fd, address.as_ptr(), address.length) }).map(drop)
}

pub fn connect(fd: RawFd, address: &Address) -> io::Result<()> {
    // SAFETY: the address has that many bytes.
    checked(unsafe { libc::connect(fd, address.as_ptr(), address.length) }).map(drop)
}

pub fn accept(fd: RawFd) -> io::Result<(OwnedFd, Address)> {
    // SAFETY: `fill` passes a buffer and its length. Nothing else owns the new descriptor.
    Address::fill(|buffer, length| unsafe {
        checked(libc::accept4(fd, buffer, length, CREATION_FLAGS)).map(|fd| OwnedFd::from_raw_fd(fd))
    })
}

pub fn get_local_address(fd: RawFd) -> io::Result<Address> {
    // SAFETY: `fill` passes a buffer and its length.
    Ok(Address::fill(|buffer, length| checked(unsafe { libc::getsockname(fd, buffer, length) }))?.1)
}

pub fn get_peer_address(fd: RawFd) -> io::Result<Address> {
    // SAFETY: `fill` passes a buffer and its length.
    Ok(Address::fill(|buffer, length| checked(unsafe { libc::getpeername(fd, buffer, length) }))?.1)
}

pub fn get_option(fd: RawFd, level: i32, name: i32) -> io::Result<Vec<u8>> {
    let mut buffer = vec![0u8; MAX_OPTION_SIZE];
    // For this option the kernel counts the length in filter instructions of 8 bytes.
    let unit = if (level, name) == (libc::SOL_SOCKET, libc::SO_GET_FILTER) { 8 } else { 1 };
    let mut length = (MAX_OPTION_SIZE / unit) as libc::socklen_t;
    // SAFETY: the length is the buffer's.
    checked(unsafe { libc::getsockopt(fd, level, name, buffer.as_mut_ptr().cast(), &raw mut length) })?;
    buffer.truncate(length as usize * unit);
    Ok(buffer)
}

pub fn set_option(fd: RawFd, level: i32, name: i32, data: &[u8]) -> io::Result<()> {
    // SAFETY: the length is at most that of the data.
    checked(unsafe { libc::setsockopt(fd, level, name, data.as_ptr().cast(), data.len() as _) }).map(drop)
}

/// Calls `sendto`, or `sendmsg` if there are packed `control` messages.
pub fn send(fd: RawFd, data: &[u8], flags: i32, destination: Option<&Address>, control: &[u8]) -> io::Result<usize> {
    let (name, name_length) = destination.map_or((std::ptr::null(), 0), |address| (address.as_ptr(), address.length));
    // SAFETY: each length is that of its buffer, which the kernel only reads. All zeroes is a valid `msghdr`.
    let count = unsafe {
        if control.is_empty() {
            libc::sendto(fd, data.as_ptr().cast(), data.len(), flags, name, name_length)
        } else {
            let mut vector = libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_name, header.msg_namelen) = (name.cast_mut().cast(), name_length);
            (header.msg_iov, header.msg_iovlen) = (&raw mut vector, 1);
            (header.msg_control, header.msg_controllen) = (control.as_ptr().cast_mut().cast(), control.len() as _);
            libc::sendmsg(fd, &raw const header, flags)
        }
    };
    checked(count).map(|count| count as usize)
}

fn allocate_buffer(capacity: usize) -> io::Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(capacity).map_err(|_| io::Error::from_raw_os_error(libc::ENOMEM))?;
    Ok(buffer)
}

/// Returns at most `max_length` bytes, and their sender.
pub fn receive(fd: RawFd, max_length: usize, flags: i32) -> io::Result<(Vec<u8>, Address)> {
    let mut data = allocate_buffer(max_length)?;
    if flags & libc::MSG_TRUNC != 0 {
        // With this flag TCP reports bytes that it has not stored.
        data.resize(max_length, 0);
    }
    let (count, sender) = Address::fill(|buffer, length| {
        // SAFETY: each length is that of its buffer.
        checked(unsafe { libc::recvfrom(fd, data.as_mut_ptr().cast(), max_length, flags, buffer, length) })
    })?;
    // SAFETY: that many bytes are initialised.
    unsafe { data.set_len(max_length.min(count as usize)) };
    Ok((data, sender))
}

pub struct Message {
    pub data: Vec<u8>,
    pub sender: Address,
    pub flags: i32,
    pub controls: Vec<control::ControlMessage>,
}

pub fn receive_message(fd: RawFd, max_length: usize, max_control_length: usize, flags: i32) -> io::Result<Message> {
    let mut data = allocate_buffer(max_length)?;
    if flags & libc::MSG_TRUNC != 0 {
        data.resize(max_length, 0);
    }
    let mut control = allocate_buffer(max_control_length)?;
    control.resize(max_control_length, 0);
    let mut vector = libc::iovec { iov_base: data.as_mut_ptr().cast(), iov_len: max_length };
    // SAFETY: all zeroes is a valid `msghdr`.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut vector, 1);
    (header.msg_control, header.msg_controllen) = (control.as_mut_ptr().cast(), max_control_length as _);
    let (count, sender) = Address::fill(|buffer, length| {
        (header.msg_name, header.msg_namelen) = (buffer.cast(), *length);
        // SAFETY: each length in the header is that of its buffer.
        let count = checked(unsafe { libc::recvmsg(fd, &raw mut header, flags | libc::MSG_CMSG_CLOEXEC) });
        *length = header.msg_namelen;
        count
    })?;
    control.truncate(header.msg_controllen as _);
    // SAFETY: that many bytes of data are initialised, and the kernel has just written the control messages.
    let controls = unsafe {
        data.set_len(max_length.min(count as usize));
        control::parse_messages(&control)
    };
    Ok(Message { data, sender, flags: header.msg_flags, controls })
}
