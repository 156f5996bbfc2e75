//! The state of an IO: a descriptor, its buffers and its converters.

use std::os::fd::{BorrowedFd, RawFd};

use jrun_concurrency::RMutex;
use jrun_vm::prelude::*;
use rustix::fs::SeekFrom;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::mode::{Encodings, Mode};
use super::output;
use super::read_buffer::ReadBuffer;
use crate::sys;

#[derive(Default)]
pub struct Stream {
    /// `None` once it is closed.
    pub fd: Option<RawFd>,
    pub is_initialized: bool,
    pub mode: Mode,
    pub encodings: Encodings,
    pub path: Option<RString>,
    pub is_sync: bool,
    pub is_terminal: bool,
    /// Whether calls on the descriptor can pass MSG_DONTWAIT, so that they never block and need not release the lock.
    pub is_socket: bool,
    /// Whether the descriptor stays open when the stream is closed.
    pub is_borrowed: bool,
    pub(crate) input: ReadBuffer,
    /// How often the read-ahead size has doubled.
    pub(crate) read_ahead_shift: u8,
    pub(crate) decoder: Option<Box<Decoder>>,
    /// Only bytes that a call has already reported as written.
    pub(crate) output: Vec<u8>,
    /// Whether a system call is writing bytes that were taken from `output`.
    pub(crate) is_flushing: bool,
    pub(crate) encoder: Option<Box<Encoder>>,
    /// Keeps the system calls of one write together. It is created when a second Thread or Fiber could write.
    pub(crate) write_lock: Option<RMutex>,
    pub line_number: i32,
    /// The process of `popen`, and the stream for writing to it if this one reads from it.
    pub child: Option<i32>,
    pub write_half: Option<RIo>,
    pub timeout: Value,
}

trace_fields!(Stream: encodings, path, write_lock, write_half, timeout);

pub type RIo = Native<Stream>;

impl Drop for Stream {
    fn drop(&mut self) {
        // Nothing refers to the stream any more, so no caller could receive an error.
        let Some(fd) = self.fd else { return };
        self.finish_encoding();
        self.write_last_output();
        if !self.is_borrowed && fd > libc::STDERR_FILENO {
            sys::close(fd).ok();
        }
    }
}

impl Stream {
    pub fn new(fd: RawFd, mode: Mode) -> Self {
        let mut stream = Self::default();
        stream.fd = Some(fd);
        stream.is_initialized = true;
        stream.mode = mode;
        stream
    }

    /// Finds out whether the descriptor is a terminal, whose output is not buffered.
    pub(crate) fn detect_terminal(&mut self) {
        let is_terminal = |fd| std::io::IsTerminal::is_terminal(&sys::borrow(fd));
        self.is_terminal = self.mode.writes && self.fd.is_some_and(is_terminal);
    }

    #[inline]
    pub(crate) fn get_descriptor(&self, heap: &Heap) -> Result<RawFd> {
        self.fd.ok_or_else(|| heap.io_error(if self.is_initialized { "closed stream" } else { "uninitialized stream" }))
    }

    /// Returns whether a read would succeed without a system call.
    pub fn has_buffered_input(&self) -> bool {
        !self.input.is_empty() || self.has_decoded_input()
    }

    #[inline]
    pub(crate) fn has_decoded_input(&self) -> bool {
        self.decoder.as_ref().is_some_and(|decoder| !decoder.output.is_empty())
    }

    pub(crate) fn discard_input(&mut self) {
        self.input.clear();
        self.read_ahead_shift = 0;
        self.decoder = None;
    }

    /// Moves a file's offset back over the bytes that were read ahead. A pipe or a socket keeps them in the buffer.
    #[inline]
    pub(crate) fn unread(&mut self, fd: RawFd) {
        let count = self.input.len();
        if count > 0 && !self.is_socket && rustix::fs::seek(sys::borrow(fd), SeekFrom::Current(-(count as i64))).is_ok()
        {
            self.input.clear();
            self.read_ahead_shift = 0;
        }
    }

    pub(crate) fn set_encodings(&mut self, encodings: Encodings) {
        self.finish_encoding();
        self.decoder = None;
        self.encodings = encodings;
    }

    /// Appends what a stateful encoding needs at the end of the text to the output buffer.
    pub(crate) fn finish_encoding(&mut self) {
        if let Some(encoder) = self.encoder.take() {
            encoder.finish(&mut self.output);
        }
    }

    /// Writes as much of the output buffer as the descriptor accepts, where no caller could receive an error.
    pub(crate) fn write_last_output(&self) {
        let Some(fd) = self.fd else { return };
        let mut rest = &self.output[..];
        while !rest.is_empty() {
            match rustix::io::write(sys::borrow(fd), rest) {
                Ok(count @ 1..) => rest = &rest[count..],
                Err(rustix::io::Errno::INTR) => {}
                _ => break,
            }
        }
    }
}

/// Returns the descriptor of `io`, or raises IOError if it is closed.
#[inline]
pub fn get_descriptor(heap: &Heap, io: RIo) -> Result<RawFd> {
    io.get(heap).get_descriptor(heap)
}

/// Returns the Errno exception for `error`, whose message names CRuby's `function` and the stream's path.
#[cold]
pub fn create_error(heap: &Heap, io: RIo, error: impl Into<std::io::Error>, function: &str) -> Error {
    let (number, stream) = (sys::error_number(error), io.get(heap));
    let path = stream.path.map_or(&b""[..], |path| path.bytes(heap));
    let error = jrun_objects::system_error(heap, number, if path.is_empty() { "" } else { function }, path);
    // If nothing rescues it, the process ends as quietly as if SIGPIPE had killed it.
    let is_standard_output = matches!(stream.fd, Some(libc::STDOUT_FILENO | libc::STDERR_FILENO));
    if number == libc::EPIPE && is_standard_output { error.with(heap, sym!("signo"), libc::SIGPIPE) } else { error }
}

/// Makes the descriptor's offset the position that the program sees, and returns the descriptor.
pub fn sync_position(vm: &mut Vm, io: RIo) -> Result<BorrowedFd<'static>> {
    output::flush(vm, io)?;
    let fd = get_descriptor(vm, io)?;
    io.get_mut(vm).unread(fd);
    Ok(sys::borrow(fd))
}

/// Raises unless `io` is open for reading, and flushes what has been written to it.
#[inline]
pub fn check_readable(vm: &mut Vm, io: RIo) -> Result<()> {
    let (is_readable, writer) = {
        let stream = io.get(vm);
        stream.get_descriptor(vm)?;
        (stream.mode.reads, stream.write_half.or((!stream.output.is_empty()).then_some(io)))
    };
    if !is_readable {
        return Err(vm.io_error("not opened for reading"));
    }
    writer.map_or(Ok(()), |writer| output::flush(vm, writer))
}

/// Like [`check_readable`], for a method that bypasses the conversion of characters.
#[inline]
pub(crate) fn check_byte_readable(vm: &mut Vm, io: RIo) -> Result<()> {
    check_readable(vm, io)?;
    if io.get(vm).has_decoded_input() {
        return Err(vm.io_error("byte oriented read for character buffered IO"));
    }
    Ok(())
}

/// Returns the stream that receives what is written to `io`, or raises unless that is open for writing.
#[inline]
pub fn get_writer(heap: &Heap, io: RIo) -> Result<RIo> {
    let writer = get_write_half(heap, io);
    heap.check_frozen(io)?;
    let stream = &mut *writer.get_mut(heap);
    let fd = stream.get_descriptor(heap)?;
    if !stream.mode.writes {
        return Err(heap.io_error("not opened for writing"));
    }
    stream.unread(fd);
    Ok(writer)
}

#[inline]
pub fn get_write_half(heap: &Heap, io: RIo) -> RIo {
    io.get(heap).write_half.unwrap_or(io)
}

/// Raises if `io` has read ahead, since `method` would skip those bytes.
pub fn check_unbuffered(heap: &Heap, io: RIo, method: &str) -> Result<()> {
    get_descriptor(heap, io)?;
    if io.get(heap).has_buffered_input() { Err(heap.io_error(format!("{method} for buffered IO"))) } else { Ok(()) }
}
