//! Reading into an IO::Buffer and writing from it. The stream's own buffers are bypassed.

use std::io::ErrorKind;

use jrun_concurrency::blocking::check_interrupts;
use jrun_concurrency::stream_users::check_streams_open;
use jrun_vm::prelude::*;

use super::{RBuffer, modify, parse_amount};
use crate::io::transfer::{Direction, HookRequest, call_read, call_write};
use crate::io::{IoArgument, RIo, stream};
use crate::sys;

/// Makes one system call for the part of `buffer` that follows the first `count` bytes of `request`.
fn transfer_once(
    vm: &mut Vm,
    buffer: RBuffer,
    io: RIo,
    request: HookRequest,
    count: usize,
) -> Result<std::io::Result<usize>> {
    check_interrupts(vm)?;
    let (fd, state) = (sys::borrow(stream::get_descriptor(vm, io)?), *buffer.get(vm));
    let start = request.buffer_offset + count;
    let file_offset = request.file_offset.map(|offset| offset.saturating_add(count as i64));
    let result = match request.direction {
        Direction::Read => match call_read(vm, io, fd, state.size.saturating_sub(start), file_offset) {
            Ok(bytes) => modify(vm, buffer, start..start + bytes.len(), |target| target.copy_from_slice(&bytes))
                .map(|()| Ok(bytes.len())),
            Err(error) => Ok(Err(error)),
        },
        Direction::Write => {
            let bytes = state.copy_range(vm, start..state.size)?;
            Ok(call_write(vm, io, fd, [&[], &bytes], file_offset))
        }
    };
    check_streams_open(vm).and(result)
}

/// Transfers at least `length` bytes. Returns their number, or a negated error number.
fn transfer(
    vm: &mut Vm,
    buffer: RBuffer,
    io: RIo,
    direction: Direction,
    file_offset: Option<Value>,
    length: Option<Value>,
    offset: Option<Value>,
) -> Result {
    let file_offset =
        file_offset.map(|offset| parse_amount(vm, offset, "Offset")).transpose()?.map(|offset| offset as i64);
    let range = buffer.get(vm).parse_range(vm, offset, length)?;
    let io = if direction == Direction::Write { stream::get_write_half(vm, io) } else { io };
    let request = HookRequest { direction, file_offset, min_length: range.len(), buffer_offset: range.start };
    if let Some(scheduler) = request.find_scheduler(vm)? {
        return request.call(vm, scheduler, io, buffer.value());
    }
    if direction == Direction::Read {
        modify(vm, buffer, range, |_| ())?;
    }
    stream::sync_position(vm, io)?;
    let mut total = 0;
    loop {
        match transfer_once(vm, buffer, io, request, total)? {
            Ok(count) if count == 0 || total + count >= request.min_length => return Ok((total + count).into()),
            Ok(count) => total += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock && is_blocking_socket(vm, io)? => {
                crate::io::transfer::wait_until_ready(vm, io, direction.get_events())?;
            }
            Err(error) => return Ok((-sys::error_number(error)).into()),
        }
    }
}

/// Returns whether `io` is a socket in blocking mode, on which a call fails with EAGAIN only because of MSG_DONTWAIT.
fn is_blocking_socket(heap: &Heap, io: RIo) -> Result<bool> {
    Ok(io.get(heap).is_socket && !crate::io::control::is_nonblocking(heap, io)?)
}

#[method(IO::Buffer, "read")]
fn read(vm: &mut Vm, this: RBuffer, io: IoArgument, length: Option<Value>, offset: Option<Value>) -> Result {
    transfer(vm, this, io.0, Direction::Read, None, length, offset)
}

#[method(IO::Buffer, "pread")]
fn read_at_offset(
    vm: &mut Vm,
    this: RBuffer,
    io: IoArgument,
    from: Value,
    length: Option<Value>,
    offset: Option<Value>,
) -> Result {
    transfer(vm, this, io.0, Direction::Read, Some(from), length, offset)
}

#[method(IO::Buffer, "write")]
fn write(vm: &mut Vm, this: RBuffer, io: IoArgument, length: Option<Value>, offset: Option<Value>) -> Result {
    transfer(vm, this, io.0, Direction::Write, None, length, offset)
}

#[method(IO::Buffer, "pwrite")]
fn write_at_offset(
    vm: &mut Vm,
    this: RBuffer,
    io: IoArgument,
    from: Value,
    length: Option<Value>,
    offset: Option<Value>,
) -> Result {
    transfer(vm, this, io.0, Direction::Write, Some(from), length, offset)
}
