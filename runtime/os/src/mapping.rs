//! Memory from `mmap`.

use std::io;
use std::os::fd::RawFd;
use std::ptr::NonNull;

/// Another process may write to a shared mapping at any time, so its bytes are only data and never guard an invariant.
pub struct Mapping {
    start: NonNull<u8>,
    length: usize,
    is_writable: bool,
}

/// The parameters of [`Mapping::new`].
#[derive(Clone, Copy)]
pub struct MappingOptions {
    pub is_writable: bool,
    pub is_shared: bool,
    /// The descriptor and the offset of a file. Without one, the memory is zero.
    pub file: Option<(RawFd, i64)>,
}

fn check_address(address: *mut libc::c_void) -> io::Result<NonNull<u8>> {
    NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)
}

impl Mapping {
    pub fn new(length: usize, options: MappingOptions) -> io::Result<Self> {
        let protection = libc::PROT_READ | if options.is_writable { libc::PROT_WRITE } else { 0 };
        let sharing = if options.is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
        let flags = sharing | if options.file.is_some() { 0 } else { libc::MAP_ANONYMOUS };
        let (descriptor, offset) = options.file.unwrap_or((-1, 0));
        // SAFETY: the kernel chooses an unused address.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), length, protection, flags, descriptor, offset) };
        Ok(Self { start: check_address(address)?, length, is_writable: options.is_writable })
    }

    pub fn resize(&mut self, length: usize) -> io::Result<()> {
        // SAFETY: the range is this mapping, and `&mut self` shows that no slice of it exists.
        let address = unsafe { libc::mremap(self.start.as_ptr().cast(), self.length, length, libc::MREMAP_MAYMOVE) };
        self.start = check_address(address)?;
        self.length = length;
        Ok(())
    }

    /// Reading a page past the end of a truncated file raises SIGBUS, as it does under CRuby.
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the range is mapped and readable until `self` is dropped or resized.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }

    /// Returns `None` if the mapping is read-only.
    pub fn as_mut_slice(&mut self) -> Option<&mut [u8]> {
        // SAFETY: the range is mapped and writable, and `&mut self` shows that no other slice of it exists.
        self.is_writable.then(|| unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.length) })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, which nothing borrows any more.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
    }
}
