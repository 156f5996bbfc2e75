//! A safe wrapper of zlib's streams and checksums.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

use libz_sys as z;
pub use libz_sys::{Z_BUF_ERROR, Z_NEED_DICT, Z_OK, Z_STREAM_END};

unsafe extern "C" {
    /// Part of zlib's interface that `libz-sys` does not declare.
    fn inflateSyncPoint(stream: z::z_streamp) -> i32;
}

/// zlib keeps the address of the stream, so it is boxed.
pub struct Stream {
    raw: Box<z::z_stream>,
    pub deflates: bool,
}

/// What a call into zlib has done.
pub struct Progress {
    pub status: i32,
    pub consumed: usize,
}

/// zlib takes a quarter of a megabyte for each stream, which the C library would give back to the system and fault in
/// again every time. So it comes from Rust's allocator, as a boxed slice of units whose first holds their number.
type Unit = MaybeUninit<u128>;

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

pub fn bytes_in_use() -> usize {
    BYTES_IN_USE.load(Ordering::Relaxed)
}

extern "C" fn allocate(_: *mut c_void, count: u32, size: u32) -> *mut c_void {
    let mut units = Box::<[u128]>::new_uninit_slice(1 + (count as usize * size as usize).div_ceil(size_of::<Unit>()));
    units[0] = Unit::new(units.len() as u128);
    BYTES_IN_USE.fetch_add(size_of_val(&*units), Ordering::Relaxed);
    Box::into_raw(units).cast::<Unit>().wrapping_add(1).cast()
}

unsafe extern "C" fn release(_: *mut c_void, address: *mut c_void) {
    let first = address.cast::<Unit>().wrapping_sub(1);
    // SAFETY: zlib passes only what `allocate` gave, and only once.
    let units = unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(first, (*first).assume_init() as usize)) };
    BYTES_IN_USE.fetch_sub(size_of_val(&*units), Ordering::Relaxed);
}

impl Stream {
    /// `deflating` has the level, the memory level and the strategy. Fails with zlib's status.
    pub fn new(window_bits: i32, deflating: Option<[i32; 3]>) -> Result<Self, i32> {
        use std::ptr::null_mut;
        let mut raw = Box::new(z::z_stream {
            next_in: null_mut(),
            avail_in: 0,
            total_in: 0,
            next_out: null_mut(),
            avail_out: 0,
            total_out: 0,
            msg: null_mut(),
            state: null_mut(),
            zalloc: allocate,
            zfree: release,
            opaque: null_mut(),
            data_type: 0,
            adler: 0,
            reserved: 0,
        });
        let size = size_of::<z::z_stream>() as i32;
        // SAFETY: the stream is fresh and has its allocator.
        let status = unsafe {
            match deflating {
                Some([level, memory, strategy]) => z::deflateInit2_(
                    &mut *raw,
                    level,
                    z::Z_DEFLATED,
                    window_bits,
                    memory,
                    strategy,
                    z::zlibVersion(),
                    size,
                ),
                None => z::inflateInit2_(&mut *raw, window_bits, z::zlibVersion(), size),
            }
        };
        if status == Z_OK { Ok(Self { raw, deflates: deflating.is_some() }) } else { Err(status) }
    }

    /// Lends zlib the input, and `room` bytes after the output, for one call.
    fn exchange(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        call: impl FnOnce(*mut z::z_stream) -> i32,
    ) -> Progress {
        let (input, start) = (&input[..input.len().min(1 << 30)], output.len());
        output.resize(start + room, 0);
        (self.raw.next_in, self.raw.avail_in) = (input.as_ptr().cast_mut(), input.len() as u32);
        (self.raw.next_out, self.raw.avail_out) = (output[start..].as_mut_ptr(), room as u32);
        let status = call(&mut *self.raw);
        output.truncate(output.len() - std::mem::take(&mut self.raw.avail_out) as usize);
        Progress { status, consumed: input.len() - std::mem::take(&mut self.raw.avail_in) as usize }
    }

    pub fn run(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, flush: i32) -> Progress {
        let step = if self.deflates { z::deflate } else { z::inflate };
        // SAFETY: the stream is open, of this kind, and its buffers are valid during the call.
        self.exchange(input, output, room, |raw| unsafe { step(raw, flush) })
    }

    pub fn set_parameters(&mut self, output: &mut Vec<u8>, level: i32, strategy: i32) -> i32 {
        if !self.deflates {
            return z::Z_STREAM_ERROR;
        }
        // SAFETY: the stream deflates, and its buffers are valid during the call.
        self.exchange(&[], output, 1 << 18, |raw| unsafe { z::deflateParams(raw, level, strategy) }).status
    }

    /// Skips to the next point at which the data was fully flushed.
    pub fn synchronise(&mut self, input: &[u8]) -> Progress {
        let deflates = self.deflates;
        self.exchange(input, &mut Vec::new(), 0, |raw| {
            // SAFETY: the stream inflates, and its buffers are valid during the call.
            if deflates { z::Z_STREAM_ERROR } else { unsafe { z::inflateSync(raw) } }
        })
    }

    /// Returns whether an inflating stream is at the end of a block that a flush has produced.
    pub fn is_at_sync_point(&mut self) -> bool {
        // SAFETY: the stream inflates, and zlib checks whether it is still open.
        !self.deflates && unsafe { inflateSyncPoint(&mut *self.raw) } == 1
    }

    /// Copies a deflating stream. Fails with zlib's status.
    pub fn duplicate(&mut self) -> Result<Self, i32> {
        if !self.deflates {
            return Err(z::Z_STREAM_ERROR);
        }
        let mut raw = Box::new(*self.raw);
        // SAFETY: the source deflates. On success zlib gives `raw` its own state; otherwise `raw` is never ended.
        let status = unsafe { z::deflateCopy(&mut *raw, &mut *self.raw) };
        if status == Z_OK { Ok(Self { raw, deflates: true }) } else { Err(status) }
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> i32 {
        let set = if self.deflates { z::deflateSetDictionary } else { z::inflateSetDictionary };
        // SAFETY: the stream is open and of this kind, and no more than the slice is read.
        unsafe { set(&mut *self.raw, dictionary.as_ptr(), dictionary.len() as u32) }
    }

    pub fn reset(&mut self) -> i32 {
        // SAFETY: the stream is open and of this kind.
        unsafe { if self.deflates { z::deflateReset(&mut *self.raw) } else { z::inflateReset(&mut *self.raw) } }
    }

    /// Frees zlib's memory. It answers any later call with an error.
    pub fn close(&mut self) {
        // SAFETY: the stream is of this kind, and zlib checks whether it is still open.
        unsafe { if self.deflates { z::deflateEnd(&mut *self.raw) } else { z::inflateEnd(&mut *self.raw) } };
    }

    /// The totals of input and output, the checksum, and the guess at the type of the data.
    pub fn counters(&self) -> [u64; 4] {
        [self.raw.total_in, self.raw.total_out, self.raw.adler, self.raw.data_type as _].map(u64::from)
    }

    pub fn message(&self) -> Option<String> {
        // SAFETY: a message is a static C string.
        (!self.raw.msg.is_null()).then(|| unsafe { CStr::from_ptr(self.raw.msg) }.to_string_lossy().into_owned())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn version() -> String {
    // SAFETY: the version is a static C string.
    unsafe { CStr::from_ptr(z::zlibVersion()) }.to_string_lossy().into_owned()
}

pub fn checksum(is_crc: bool, initial: u32, bytes: &[u8]) -> u32 {
    if is_crc {
        let mut hasher = crc32fast::Hasher::new_with_initial(initial);
        hasher.update(bytes);
        return hasher.finalize();
    }
    // SAFETY: no more than the chunk is read.
    let update = |sum, chunk: &[u8]| unsafe { z::adler32(sum, chunk.as_ptr(), chunk.len() as u32) };
    bytes.chunks(1 << 30).fold(initial.into(), update) as u32
}

/// The checksum of two pieces of data in a row, the second of which has `length` bytes.
pub fn combine(is_crc: bool, first: u32, second: u32, length: u64) -> u32 {
    let combine = if is_crc { z::crc32_combine } else { z::adler32_combine };
    // SAFETY: it only calculates.
    unsafe { combine(first.into(), second.into(), length.min(i64::MAX as u64) as _) as u32 }
}
