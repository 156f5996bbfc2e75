//! The configuration values of the system that are Strings.

use std::io;

/// Returns the value of `confstr(3)` for `name`; `None` if the name is valid but has no value.
pub fn get_string(name: i32) -> io::Result<Option<Vec<u8>>> {
    let mut buffer = Vec::<u8>::new();
    loop {
        // SAFETY: the location of `errno` is valid in this thread, and `confstr` writes at most `buffer.len()` bytes.
        let size = unsafe {
            *libc::__errno_location() = 0;
            libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len())
        };
        match size {
            0 if io::Error::last_os_error().raw_os_error() != Some(0) => return Err(io::Error::last_os_error()),
            0 => return Ok(None),
            _ if size > buffer.len() => buffer.resize(size, 0),
            _ => return Ok(Some(buffer[..size - 1].to_vec())),
        }
    }
}
