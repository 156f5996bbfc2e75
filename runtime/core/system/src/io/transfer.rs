//! System calls on a stream's descriptor. They wait without the global lock, or in the Fiber scheduler.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;
use std::time::Instant;

use jrun_concurrency::fiber_scheduler::get_current_scheduler;
use jrun_concurrency::stream_users::{check_streams_open, run_hook_on_stream};
use jrun_concurrency::{blocking, thread};
use jrun_vm::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags};

use super::buffer;
use super::stream::{RIo, get_descriptor};
use crate::sys;

/// The most bytes that one call of `read` returns, which bounds the memory that is reserved for it.
const MAX_READ_SIZE: usize = 16 << 20;
/// The most bytes that one call of a scheduler's hook transfers, since they are copied.
const MAX_HOOK_SIZE: usize = 256 << 10;

pub fn compute_deadline(vm: &mut Vm, timeout: Value) -> Result<Option<Instant>> {
    let duration = timeout.non_nil().map(|timeout| thread::convert_interval(vm, timeout)).transpose()?;
    Ok(duration.and_then(|duration| Instant::now().checked_add(duration)))
}

#[cold]
pub fn create_timeout_error(vm: &Vm, message: &str) -> Error {
    vm.error(vm.define_class("IO::TimeoutError", vm.classes().io_error), message)
}

/// Treats a hang-up or an error as readiness for reading and writing, since neither would block.
pub(super) fn normalize_events(events: PollFlags) -> PollFlags {
    let has_failed = events.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL);
    if has_failed { events | PollFlags::IN | PollFlags::OUT } else { events }
}

/// Waits until the descriptor has one of `events`, for at most `timeout` seconds, or else the stream's own timeout.
/// Returns the events that it has.
pub fn wait_for_events(vm: &mut Vm, io: RIo, events: PollFlags, timeout: Value) -> Result<PollFlags> {
    let Some(scheduler) = get_current_scheduler(vm) else {
        let timeout = timeout.non_nil().unwrap_or_else(|| io.get(vm).timeout);
        let deadline = compute_deadline(vm, timeout)?;
        let ready = blocking::wait_for_descriptors(vm, &[io.value()], &[(get_descriptor(vm, io)?, events)], deadline)?;
        return Ok(normalize_events(ready[0]) & events);
    };
    let arguments = [io.value(), i32::from(events.bits()).into(), timeout];
    let result = run_hook_on_stream(vm, io.value(), |vm| vm.call(scheduler, sym!("io_wait"), &arguments))?;
    Ok(match result.as_fixnum() {
        Some(bits) => PollFlags::from_bits_truncate(bits as _),
        None if result.is_truthy() => events,
        None => PollFlags::empty(),
    })
}

/// Like [`wait_for_events`], but raises IO::TimeoutError after the stream's own timeout.
pub fn wait_until_ready(vm: &mut Vm, io: RIo, events: PollFlags) -> Result<()> {
    let timeout = io.get(vm).timeout;
    if wait_for_events(vm, io, events, timeout)?.is_empty() && !timeout.is_nil() {
        return Err(create_timeout_error(vm, "Blocking operation timed out!"));
    }
    Ok(())
}

/// Repeats `attempt` until it is not interrupted and would not block, and waits for `events` in between.
pub fn retry_until_ready<T>(
    vm: &mut Vm,
    io: RIo,
    events: PollFlags,
    mut attempt: impl FnMut(&mut Vm, BorrowedFd<'static>) -> Result<io::Result<T>>,
) -> Result<io::Result<T>> {
    // A call on a descriptor in blocking mode could not time out.
    let mut must_wait = !io.get(vm).timeout.is_nil() && !io.get(vm).is_socket && get_current_scheduler(vm).is_none();
    loop {
        if must_wait {
            wait_until_ready(vm, io, events)?;
        }
        blocking::check_interrupts(vm)?;
        let fd = sys::borrow(get_descriptor(vm, io)?);
        let result = attempt(vm, fd);
        check_streams_open(vm)?;
        match result? {
            Err(error) if error.kind() == ErrorKind::WouldBlock => must_wait = true,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return Ok(result),
        }
    }
}

/// Puts the descriptor into non-blocking mode, unless its calls pass MSG_DONTWAIT, and returns it.
fn prepare_nonblocking_call(heap: &Heap, io: RIo) -> Result<io::Result<BorrowedFd<'static>>> {
    let fd = sys::borrow(get_descriptor(heap, io)?);
    Ok(if io.get(heap).is_socket {
        Ok(fd)
    } else {
        rustix::io::ioctl_fionbio(fd, true).map(|()| fd).map_err(Into::into)
    })
}

/// Reads at most `max_length` bytes, or fails with EAGAIN. It keeps the global lock.
pub(super) fn read_without_blocking(heap: &Heap, io: RIo, max_length: usize) -> Result<io::Result<Vec<u8>>> {
    Ok(prepare_nonblocking_call(heap, io)?.and_then(|fd| {
        let mut bytes = Vec::with_capacity(max_length.min(MAX_READ_SIZE));
        match io.get(heap).is_socket {
            true => rustix::net::recv(fd, spare_capacity(&mut bytes), RecvFlags::DONTWAIT)?.0,
            false => rustix::io::read(fd, spare_capacity(&mut bytes))?,
        };
        Ok(bytes)
    }))
}

/// Writes a prefix of `bytes`, or fails with EAGAIN. It keeps the global lock.
pub(super) fn write_without_blocking(heap: &Heap, io: RIo, bytes: &[u8]) -> Result<io::Result<usize>> {
    Ok(prepare_nonblocking_call(heap, io)?.and_then(|fd| {
        Ok(if io.get(heap).is_socket {
            rustix::net::send(fd, bytes, SendFlags::DONTWAIT)?
        } else {
            rustix::io::write(fd, bytes)?
        })
    }))
}

/// Returns the current Fiber's scheduler if it has the hook `name`.
fn find_scheduler_with(vm: &mut Vm, name: Symbol) -> Result<Option<Value>> {
    let Some(scheduler) = get_current_scheduler(vm) else { return Ok(None) };
    Ok(vm.responds_to(scheduler, name)?.then_some(scheduler))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Direction {
    pub fn get_events(self) -> PollFlags {
        if self == Self::Read { PollFlags::IN } else { PollFlags::OUT }
    }
}

/// The arguments of `io_read`, `io_write`, `io_pread` or `io_pwrite`, apart from the IO and the IO::Buffer.
#[derive(Clone, Copy)]
pub(super) struct HookRequest {
    pub direction: Direction,
    pub file_offset: Option<i64>,
    pub min_length: usize,
    pub buffer_offset: usize,
}

impl HookRequest {
    fn new(direction: Direction, file_offset: Option<i64>) -> Self {
        Self { direction, file_offset, min_length: 0, buffer_offset: 0 }
    }

    fn get_hook_name(self) -> Symbol {
        match (self.direction, self.file_offset) {
            (Direction::Read, None) => sym!("io_read"),
            (Direction::Read, Some(_)) => sym!("io_pread"),
            (Direction::Write, None) => sym!("io_write"),
            (Direction::Write, Some(_)) => sym!("io_pwrite"),
        }
    }

    pub fn find_scheduler(self, vm: &mut Vm) -> Result<Option<Value>> {
        find_scheduler_with(vm, self.get_hook_name())
    }

    /// Returns the hook's result: a byte count, or a negated error number.
    pub fn call(self, vm: &mut Vm, scheduler: Value, io: RIo, buffer: Value) -> Result {
        let (io, lengths) = (io.value(), [self.min_length.into(), self.buffer_offset.into()]);
        run_hook_on_stream(vm, io, |vm| match self.file_offset.map(|offset| vm.integer(offset)) {
            Some(offset) => vm.call(scheduler, self.get_hook_name(), &[io, buffer, offset, lengths[0], lengths[1]]),
            None => vm.call(scheduler, self.get_hook_name(), &[io, buffer, lengths[0], lengths[1]]),
        })
    }

    /// Calls the hook with an IO::Buffer on `storage`.
    fn call_on_string(self, vm: &mut Vm, scheduler: Value, io: RIo, storage: RString) -> Result<io::Result<usize>> {
        let is_writable = self.direction == Direction::Read;
        let result =
            buffer::with_locked_buffer(vm, storage, is_writable, |vm, buffer| self.call(vm, scheduler, io, buffer));
        Ok(match vm.coerce::<i32>(result?)? {
            count @ 0.. => Ok(storage.len().min(count as usize)),
            negated => Err(io::Error::from_raw_os_error(negated.saturating_neg())),
        })
    }
}

/// Makes one call of `read` or `pread`.
pub(super) fn call_read(
    vm: &mut Vm,
    io: RIo,
    fd: BorrowedFd<'static>,
    max_length: usize,
    offset: Option<i64>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(if offset.is_some() { max_length } else { max_length.min(MAX_READ_SIZE) });
    let target = spare_capacity(&mut bytes);
    match offset {
        None if io.get(vm).is_socket => rustix::net::recv(fd, target, RecvFlags::DONTWAIT)?.0,
        None => blocking::call_without_lock(vm, &[io.value()], || rustix::io::read(fd, target))?,
        Some(offset) => {
            blocking::call_without_lock(vm, &[io.value()], || rustix::io::pread(fd, target, offset as u64))?
        }
    };
    Ok(bytes)
}

/// Waits for data, and reads at most `max_length` bytes. The result is empty at the end of the stream.
pub(super) fn read_once(vm: &mut Vm, io: RIo, max_length: usize, offset: Option<i64>) -> Result<io::Result<Vec<u8>>> {
    let request = HookRequest::new(Direction::Read, offset);
    let scheduler = request.find_scheduler(vm)?;
    retry_until_ready(vm, io, PollFlags::IN, |vm, fd| {
        let Some(scheduler) = scheduler else { return Ok(call_read(vm, io, fd, max_length, offset)) };
        let storage = RString::binary(vm, "");
        storage.resize(vm, max_length.min(MAX_HOOK_SIZE));
        Ok(request.call_on_string(vm, scheduler, io, storage)?.map(|count| storage.bytes(vm)[..count].to_vec()))
    })
}

/// Makes one system call that writes a prefix of the concatenated `pieces`.
pub(super) fn call_write(
    vm: &mut Vm,
    io: RIo,
    fd: BorrowedFd<'static>,
    pieces: [&[u8]; 2],
    offset: Option<i64>,
) -> io::Result<usize> {
    let slices = pieces.map(IoSlice::new);
    if io.get(vm).is_socket && offset.is_none() {
        let flags = SendFlags::DONTWAIT;
        return Ok(match pieces {
            [[], only] | [only, []] => rustix::net::send(fd, only, flags)?,
            _ => rustix::net::sendmsg(fd, &slices, &mut SendAncillaryBuffer::default(), flags)?,
        });
    }
    blocking::call_without_lock(vm, &[io.value()], || match (pieces, offset) {
        (_, Some(offset)) => rustix::io::pwritev(fd, &slices, offset as u64),
        ([[], only] | [only, []], None) => rustix::io::write(fd, only),
        (_, None) => rustix::io::writev(fd, &slices),
    })
}

/// Like [`call_write`], but through the scheduler's hook if there is one.
pub(super) fn attempt_write(
    vm: &mut Vm,
    io: RIo,
    fd: BorrowedFd<'static>,
    pieces: [&[u8]; 2],
    offset: Option<i64>,
) -> Result<io::Result<usize>> {
    let request = HookRequest::new(Direction::Write, offset);
    let Some(scheduler) = request.find_scheduler(vm)? else { return Ok(call_write(vm, io, fd, pieces, offset)) };
    let piece = if pieces[0].is_empty() { pieces[1] } else { pieces[0] };
    request.call_on_string(vm, scheduler, io, RString::binary(vm, &piece[..piece.len().min(MAX_HOOK_SIZE)]))
}
