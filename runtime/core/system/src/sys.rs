//! System calls, and their errors.

use std::os::fd::RawFd;

pub use jrun_os::accounts::{initialize_groups, set_groups};
pub use jrun_os::descriptor::*;
pub use jrun_os::process::*;
use jrun_vm::prelude::*;

/// Makes `target` a copy of `source`. The standard streams stay open across `exec`, and others do not.
pub fn duplicate_onto(source: RawFd, target: RawFd) -> std::io::Result<()> {
    duplicate(source, target)?;
    let flags = if target > 2 { rustix::io::FdFlags::CLOEXEC } else { rustix::io::FdFlags::empty() };
    Ok(rustix::io::fcntl_setfd(borrow(target), flags)?)
}

pub fn error_number(error: impl Into<std::io::Error>) -> i32 {
    error.into().raw_os_error().unwrap_or(libc::EINVAL)
}

pub trait SystemResult<T>: Sized {
    /// Raises the Errno of a failure, whose message names CRuby's `function` and the `subject` unless they are empty.
    fn at(self, heap: &Heap, function: &str, subject: impl AsRef<[u8]>) -> Result<T>;

    fn or_raise(self, heap: &Heap) -> Result<T> {
        self.at(heap, "", "")
    }
}

impl<T, E: Into<std::io::Error>> SystemResult<T> for std::result::Result<T, E> {
    #[inline]
    fn at(self, heap: &Heap, function: &str, subject: impl AsRef<[u8]>) -> Result<T> {
        self.map_err(|error| jrun_objects::system_error(heap, error_number(error), function, subject))
    }
}

pub fn make_fifo(path: &[u8], mode: i32) -> std::io::Result<i32> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::Fifo, Mode::from_raw_mode(mode as _), 0).map(|()| 0)?)
}
