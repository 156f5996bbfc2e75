//! Filling the input buffer.

use jrun_concurrency::fiber_scheduler::get_current_scheduler;
use jrun_vm::prelude::*;
use rustix::fs::FileType;

use super::stream::{RIo, create_error, get_descriptor};
use super::transfer::read_once;
use crate::sys;

/// The first read-ahead has CRuby's size. It doubles while the stream fills it.
const INITIAL_READ_SIZE: usize = 8 << 10;
const MAX_READ_AHEAD_SHIFT: u8 = 3;
pub(super) const MAX_READ_AHEAD: usize = INITIAL_READ_SIZE << MAX_READ_AHEAD_SHIFT;
/// The size of each read of a long run of bytes, all of which the caller needs.
const BULK_READ_SIZE: usize = 1 << 20;

/// Reads at most `max_length` bytes. `function` names the call in an error.
pub(super) fn read_bytes(vm: &mut Vm, io: RIo, max_length: usize, function: &str) -> Result<Vec<u8>> {
    if io.get(vm).fd == Some(libc::STDIN_FILENO) {
        super::flush_terminal(vm)?;
    }
    read_once(vm, io, max_length, None)?.map_err(|error| create_error(vm, io, error, function))
}

/// Appends at most `max_length` bytes to the input buffer, and returns their number.
fn fill(vm: &mut Vm, io: RIo, max_length: usize) -> Result<usize> {
    // A line may have no end, in a file that never makes its reader wait.
    let buffered_count = io.get(vm).get_text_buffer().len();
    if buffered_count > MAX_READ_AHEAD {
        vm.check_allocation(buffered_count)?;
        vm.poll()?;
    }
    let bytes = read_bytes(vm, io, max_length, "io_fread")?;
    let count = bytes.len();
    io.get_mut(vm).input.append(bytes);
    Ok(count)
}

/// Reads a block into the input buffer. Returns false at the end of the stream.
pub(super) fn read_ahead(vm: &mut Vm, io: RIo) -> Result<bool> {
    let shift = io.get(vm).read_ahead_shift;
    let count = fill(vm, io, INITIAL_READ_SIZE << shift)?;
    if count == INITIAL_READ_SIZE << shift {
        io.get_mut(vm).read_ahead_shift = MAX_READ_AHEAD_SHIFT.min(shift + 1);
    }
    Ok(count > 0)
}

/// Fills the input buffer until it has `count` bytes or the stream ends.
///
/// Other processes may share the descriptor's offset, so as in CRuby this reads ahead only if the stream already has.
pub(super) fn fill_to(vm: &mut Vm, io: RIo, count: usize) -> Result<()> {
    let has_read_ahead = !io.get(vm).input.is_empty();
    loop {
        let buffered_count = io.get(vm).input.len();
        let has_grown = match count.saturating_sub(buffered_count) {
            0 => false,
            missing if has_read_ahead && missing < INITIAL_READ_SIZE => read_ahead(vm, io)?,
            missing => fill(vm, io, missing.min(buffered_count.max(BULK_READ_SIZE)))? > 0,
        };
        if !has_grown {
            return Ok(());
        }
    }
}

/// Returns how many bytes follow the offset of a regular file, or zero if that is unknown.
fn get_remaining_size(heap: &Heap, io: RIo) -> Result<usize> {
    let fd = sys::borrow(get_descriptor(heap, io)?);
    let status = rustix::fs::fstat(fd).map_err(|error| create_error(heap, io, error, "io_fread"))?;
    if FileType::from_raw_mode(status.st_mode) != FileType::RegularFile || status.st_size == 0 {
        return Ok(0);
    }
    let offset = rustix::fs::tell(fd).map_err(|error| create_error(heap, io, error, "io_fread"))?;
    Ok((status.st_size as u64).saturating_sub(offset) as usize)
}

/// Returns the rest of the stream as a binary String.
pub(super) fn read_to_end(vm: &mut Vm, io: RIo) -> Result<RString> {
    let remaining_size = get_remaining_size(vm, io)?;
    vm.check_allocation(remaining_size)?;
    let text = RString::with_capacity(vm, io.get(vm).input.len() + remaining_size, Encoding::BINARY);
    text.push_bytes(vm, io.get_mut(vm).input.take(usize::MAX));
    if remaining_size > MAX_READ_AHEAD && vm.is_single_threaded() && get_current_scheduler(vm).is_none() {
        // Nothing else could run during this call, so it reads straight into the String.
        let (fd, start) = (sys::borrow(get_descriptor(vm, io)?), text.len());
        text.resize(vm, start + remaining_size);
        let count = text.with_bytes_mut(vm, |bytes| rustix::io::read(fd, &mut bytes[start..]));
        text.resize(vm, start + count.map_err(|error| create_error(vm, io, error, "io_fread"))?);
    }
    loop {
        let size = remaining_size.max(text.len()).clamp(INITIAL_READ_SIZE, BULK_READ_SIZE);
        let bytes = read_bytes(vm, io, size, "io_fread")?;
        if bytes.is_empty() {
            return Ok(text);
        }
        vm.check_allocation(text.len() + bytes.len())?;
        text.push_bytes(vm, &bytes);
        vm.poll()?;
    }
}
