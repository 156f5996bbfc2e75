//! The calls of the C library that no crate offers safely in the form that Ruby needs: with any number as a descriptor, a
//! signal or a clock, and any bytes as a name. It knows nothing of the VM.
//!
//! Unless a function says otherwise, only the holder of the global lock may call it.

pub mod accounts;
pub mod configuration;
pub mod descriptor;
pub mod environment;
pub mod mapping;
pub mod math;
pub mod process;
pub mod signal;
pub mod socket;
pub mod spawn;
pub mod stack;
pub mod text;
pub mod thread;

/// The result of a C function that gives -1 on failure.
fn checked<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
