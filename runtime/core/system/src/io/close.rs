//! Closing streams.

use jrun_concurrency::fiber_scheduler::call_hook;
use jrun_concurrency::stream_users::interrupt_stream_users;
use jrun_vm::prelude::*;

use super::output;
use super::stream::{self, RIo, get_descriptor};
use crate::sys;

/// Writes the buffered output, after interrupting any writer that would keep the write lock.
fn flush_before_close(vm: &mut Vm, io: RIo) -> Result<()> {
    io.get_mut(vm).finish_encoding();
    if io.get(vm).output.is_empty() && !io.get(vm).is_flushing {
        return Ok(());
    }
    interrupt_stream_users(vm, io.value())?;
    output::flush_as(vm, io, "fptr_finalize_flush")
}

/// Closes the descriptor of `io`, but not that of its write half.
fn close_descriptor(vm: &mut Vm, io: RIo) -> Result<()> {
    if io.get(vm).fd.is_none() {
        return Ok(());
    }
    let flushed = flush_before_close(vm, io);
    let Some(fd) = io.get_mut(vm).fd.take() else { return Ok(()) };
    let interrupted = interrupt_stream_users(vm, io.value());
    let is_owner = {
        // A closed stream may wait long for a collection.
        let stream = &mut *io.get_mut(vm);
        stream.discard_input();
        stream.output = Vec::new();
        // The standard descriptors stay open, so that no other file takes their numbers.
        fd > libc::STDERR_FILENO && !stream.is_borrowed
    };
    let closed = match is_owner && !call_hook(vm, sym!("io_close"), &[fd.into()])?.is_some_and(Value::is_truthy) {
        true => sys::close(fd).map_err(|error| stream::create_error(vm, io, error, "fptr_finalize_flush")),
        false => Ok(()),
    };
    flushed.and(interrupted).and(closed)
}

#[method(IO, "close")]
pub fn close(vm: &mut Vm, this: RIo) -> Result<()> {
    if !this.get(vm).is_initialized {
        return get_descriptor(vm, this).map(drop);
    }
    let write_half = this.get_mut(vm).write_half.take();
    let closed = write_half.map_or(Ok(()), |half| close_descriptor(vm, half)).and(close_descriptor(vm, this));
    let child = this.get_mut(vm).child.take();
    child.map_or(Ok(()), |child| crate::process::reap(vm, child).map(drop)).and(closed)
}

#[method(IO, "closed?")]
fn is_closed(heap: &Heap, this: RIo) -> Result<bool> {
    let stream = this.get(heap);
    if !stream.is_initialized {
        stream.get_descriptor(heap)?;
    }
    Ok(stream.fd.is_none() && stream.write_half.is_none())
}

#[method(IO, "close_read")]
fn close_read(vm: &mut Vm, this: RIo) -> Result<()> {
    let write_half = this.get_mut(vm).write_half.take();
    if let Some(half) = write_half {
        close_descriptor(vm, this)?;
        half.get_mut(vm).child = this.get(vm).child;
        std::mem::swap(&mut *this.get_mut(vm), &mut *half.get_mut(vm));
        return Ok(());
    }
    if this.get(vm).fd.is_some() && this.get(vm).mode.writes && this.get(vm).child.is_none() {
        return Err(vm.io_error("closing non-duplex IO for reading"));
    }
    close(vm, this)
}

#[method(IO, "close_write")]
fn close_write(vm: &mut Vm, this: RIo) -> Result<()> {
    let write_half = this.get_mut(vm).write_half.take();
    let (is_reading, has_child) = (this.get(vm).fd.is_some() && this.get(vm).mode.reads, this.get(vm).child.is_some());
    match write_half {
        Some(half) => close_descriptor(vm, half),
        None if is_reading && has_child => Ok(()),
        None if is_reading => Err(vm.io_error("closing non-duplex IO for writing")),
        None => close(vm, this),
    }
}
