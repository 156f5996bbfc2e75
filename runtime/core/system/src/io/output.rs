//! The output buffer.
//!
//! It only holds bytes that a call has reported as written. A write that does not fit goes straight to the descriptor, so
//! an interrupt or a fork never finds its bytes in the buffer.

use std::time::Duration;

use jrun_concurrency::blocking::check_interrupts;
use jrun_concurrency::fiber_scheduler::get_current_scheduler;
use jrun_concurrency::{create_internal_lock, with_internal_lock};
use jrun_vm::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec};
use smallvec::SmallVec;

use super::stream::{RIo, create_error};
use super::transfer::{attempt_write, retry_until_ready};
use crate::sys;

const OUTPUT_CAPACITY: usize = 8 << 10;
/// How long [`flush_or_discard`] waits for a reader to make progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs `body` while no other Thread or Fiber writes to the descriptor.
pub(super) fn with_write_lock<T>(vm: &mut Vm, io: RIo, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    let lock = io.get(vm).write_lock;
    if lock.is_none() && vm.is_single_threaded() && get_current_scheduler(vm).is_none() {
        return body(vm);
    }
    let lock = lock.unwrap_or_else(|| create_internal_lock(vm));
    io.get_mut(vm).write_lock = Some(lock);
    with_internal_lock(vm, lock, body)
}

/// Makes one system call for the output buffer followed by `bytes`. Returns how many of `bytes` it has written.
fn write_after_buffer(vm: &mut Vm, io: RIo, bytes: &[u8]) -> Result<std::io::Result<usize>> {
    retry_until_ready(vm, io, PollFlags::OUT, |vm, fd| {
        // Other Threads may append to the stream's buffer during the call, and a child that they fork must not repeat this.
        let mut buffered = std::mem::take(&mut io.get_mut(vm).output);
        io.get_mut(vm).is_flushing = !buffered.is_empty();
        let result = attempt_write(vm, io, fd, [&buffered, bytes], None);
        io.get_mut(vm).is_flushing = false;
        let count = if let Ok(Ok(count)) = result { count } else { 0 };
        let buffered_count = buffered.drain(..count.min(buffered.len())).len();
        let output = &mut io.get_mut(vm).output;
        buffered.append(output);
        *output = buffered;
        Ok(result?.map(|count| count - buffered_count))
    })
}

/// Writes the output buffer and then all of `bytes`. `function` names the call in an error.
pub(super) fn write_through(vm: &mut Vm, io: RIo, bytes: &[u8], function: &str) -> Result<()> {
    with_write_lock(vm, io, |vm| {
        let mut offset = 0;
        while offset < bytes.len() || (offset == 0 && !io.get(vm).output.is_empty()) {
            // What other Threads buffer meanwhile must not land in the middle of `bytes`.
            let result = match offset {
                0 => write_after_buffer(vm, io, bytes),
                _ => retry_until_ready(vm, io, PollFlags::OUT, |vm, fd| {
                    attempt_write(vm, io, fd, [&[], &bytes[offset..]], None)
                }),
            };
            offset += result?.map_err(|error| create_error(vm, io, error, function))?;
        }
        Ok(())
    })
}

/// Writes `text`, which is already in the external encoding, followed by `suffix`.
#[inline]
pub(super) fn write_bytes(vm: &mut Vm, io: RIo, text: RString, suffix: &[u8]) -> Result<()> {
    if !vm.is_single_threaded() {
        // For `Thread.handle_interrupt`, a write is a blocking call even if it fits in the buffer.
        check_interrupts(vm)?;
    }
    {
        let stream = &mut *io.get_mut(vm);
        if !stream.is_sync && !stream.is_terminal && stream.output.len() + text.len() + suffix.len() < OUTPUT_CAPACITY {
            stream.output.extend_from_slice(text.bytes(vm));
            stream.output.extend_from_slice(suffix);
            return Ok(());
        }
    }
    write_bytes_slow_path(vm, io, text, suffix)
}

fn write_bytes_slow_path(vm: &mut Vm, io: RIo, text: RString, suffix: &[u8]) -> Result<()> {
    if suffix.is_empty() && text.len() > OUTPUT_CAPACITY {
        return text.with_pinned_bytes(vm, |vm, bytes| write_through(vm, io, bytes, "io_write"));
    }
    let mut bytes = SmallVec::<u8, 256>::with_capacity(text.len() + suffix.len());
    bytes.extend(text.bytes(vm));
    bytes.extend(suffix);
    write_through(vm, io, &bytes, "io_write")
}

#[inline]
pub(crate) fn flush_as(vm: &mut Vm, io: RIo, function: &str) -> Result<()> {
    // While another Thread is flushing, the buffer looks empty, but its bytes have not all been written.
    let is_flushing = io.get(vm).is_flushing;
    if io.get(vm).output.is_empty() && !is_flushing { Ok(()) } else { write_through(vm, io, &[], function) }
}

#[inline]
pub fn flush(vm: &mut Vm, io: RIo) -> Result<()> {
    flush_as(vm, io, "rb_io_flush_raw")
}

/// Empties the output buffer of a process that is ending, and gives up once the reader has stalled.
pub(crate) fn flush_or_discard(heap: &Heap, io: RIo) {
    let stream = &mut *io.get_mut(heap);
    let (Some(fd), bytes) = (stream.fd.map(sys::borrow), std::mem::take(&mut stream.output)) else { return };
    let timeout = Timespec::try_from(STALL_TIMEOUT).ok();
    let mut rest = &bytes[..];
    while !rest.is_empty() && rustix::event::poll(&mut [PollFd::new(&fd, PollFlags::OUT)], timeout.as_ref()) == Ok(1) {
        // A pipe that polls as writable accepts this many bytes without blocking.
        let Ok(count) = rustix::io::write(fd, &rest[..rest.len().min(libc::PIPE_BUF)]) else { break };
        rest = &rest[count..];
    }
}
