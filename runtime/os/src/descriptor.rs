//! Descriptors by their numbers.

use std::os::fd::{BorrowedFd, RawFd};

use crate::checked;

/// A descriptor by its number. A Ruby program can name any, so a call on it may fail with EBADF.
pub fn borrow(fd: RawFd) -> BorrowedFd<'static> {
    // SAFETY: nothing relies on it being open, and the one number that the type forbids is replaced.
    unsafe { BorrowedFd::borrow_raw(if fd < 0 { RawFd::MAX } else { fd }) }
}

pub fn close(fd: RawFd) -> std::io::Result<()> {
    // SAFETY: it takes no pointer. A program that closes one of the runtime's own descriptors by number only makes calls on it
    // fail.
    checked(unsafe { libc::close(fd) }).map(drop)
}

/// `fcntl` or `ioctl`, with an argument that is a number or a buffer.
pub fn control(
    fd: RawFd,
    is_ioctl: bool,
    command: i64,
    number: i64,
    buffer: Option<&mut [u8]>,
) -> std::io::Result<i32> {
    let argument = buffer.map_or(number, |buffer| buffer.as_mut_ptr() as i64);
    // SAFETY: a buffer is as long as the command's encoded size, and at least 256 bytes. A command that takes a number for an
    // address, or writes more than it declares, reaches past Ruby's objects here as it does under CRuby.
    checked(unsafe {
        if is_ioctl { libc::ioctl(fd, command as _, argument) } else { libc::fcntl(fd, command as i32, argument) }
    })
}

/// The descriptor as a file that does not close it.
pub fn as_file(fd: BorrowedFd<'_>) -> std::mem::ManuallyDrop<std::fs::File> {
    use std::os::fd::{AsRawFd, FromRawFd};
    // SAFETY: it is never dropped, so it only borrows the descriptor.
    std::mem::ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(fd.as_raw_fd()) })
}

pub fn duplicate(source: RawFd, target: RawFd) -> std::io::Result<()> {
    // SAFETY: as for `close`.
    checked(unsafe { libc::dup2(source, target) }).map(drop)
}
