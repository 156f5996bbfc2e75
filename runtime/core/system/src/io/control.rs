//! A stream's descriptor and settings.

use std::num::NonZeroU64;
use std::os::fd::{AsRawFd, BorrowedFd};

use jrun_concurrency::run_offloadable;
use jrun_vm::prelude::*;
use rustix::fs::{Advice, OFlags};
use rustix::io::{Errno, FdFlags};

use super::stream::{self, RIo, get_descriptor, get_write_half};
use crate::sys::{self, SystemResult};

pub fn install(vm: &mut Vm) {
    let io = vm.classes().io;
    for (name, value) in [
        ("SEEK_SET", libc::SEEK_SET),
        ("SEEK_CUR", libc::SEEK_CUR),
        ("SEEK_END", libc::SEEK_END),
        ("SEEK_DATA", libc::SEEK_DATA),
        ("SEEK_HOLE", libc::SEEK_HOLE),
        ("READABLE", libc::POLLIN.into()),
        ("PRIORITY", libc::POLLPRI.into()),
        ("WRITABLE", libc::POLLOUT.into()),
    ] {
        io.define_constant(vm, name, value);
    }
    vm.define_class("IO::TimeoutError", vm.classes().io_error);
    vm.provide_feature("io/nonblock", |vm| {
        vm.attach_feature("io/nonblock");
        Ok(())
    });
}

#[method(IO, "fileno", "to_i")]
fn file_number(heap: &Heap, this: RIo) -> Result<i32> {
    get_descriptor(heap, this)
}

#[method(IO, "to_io", effect = pure)]
fn to_io(this: Value) -> Value {
    this
}

#[method(IO, "path", "to_path")]
fn path(heap: &Heap, this: RIo) -> Option<RString> {
    this.get(heap).path.map(|path| path.copy(heap))
}

#[method(IO, "pid")]
fn child(heap: &Heap, this: RIo) -> Result<Option<i32>> {
    get_descriptor(heap, this).map(|_| this.get(heap).child)
}

#[method(IO, "inspect")]
fn inspect(heap: &Heap, this: RIo) -> Result<RString> {
    let stream = this.get(heap);
    if !stream.is_initialized {
        return Ok(RString::utf8(heap, heap.default_to_s(this.value())));
    }
    let text = RString::utf8(heap, format!("#<{}:", heap.class_name(this.value())));
    let suffix = match (stream.path, stream.fd) {
        (Some(path), fd) => text.append(heap, path).map(|()| if fd.is_none() { " (closed)>" } else { ">" })?.into(),
        (None, Some(fd)) => format!("fd {fd}>"),
        (None, None) => "(closed)>".into(),
    };
    text.push_ascii(heap, suffix.as_bytes());
    Ok(text)
}

#[method(IO, "isatty", "tty?")]
fn is_terminal(heap: &Heap, this: RIo) -> Result<bool> {
    Ok(std::io::IsTerminal::is_terminal(&sys::borrow(get_descriptor(heap, this)?)))
}

#[method(IO, "flush")]
fn flush(vm: &mut Vm, this: RIo) -> Result<RIo> {
    stream::sync_position(vm, get_write_half(vm, this)).map(|_| this)
}

/// Flushes `io`, and runs a `call` on its descriptor that may block and cannot be polled for.
pub(crate) fn call_blocking<T: Send + 'static, E: Into<std::io::Error>>(
    vm: &mut Vm,
    io: RIo,
    function: &str,
    mut call: impl FnMut(BorrowedFd<'static>) -> std::result::Result<T, E> + Send + 'static,
) -> Result<T> {
    let fd = stream::sync_position(vm, io)?;
    run_offloadable(vm, &[io.value()], move || call(fd))?.map_err(|error| stream::create_error(vm, io, error, function))
}

#[method(IO, "fsync")]
fn sync_to_disk(vm: &mut Vm, this: RIo) -> Result<i32> {
    call_blocking(vm, get_write_half(vm, this), "rb_io_fsync", rustix::fs::fsync).map(|()| 0)
}

#[method(IO, "fdatasync")]
fn sync_data_to_disk(vm: &mut Vm, this: RIo) -> Result<i32> {
    call_blocking(vm, get_write_half(vm, this), "rb_io_fsync", rustix::fs::fdatasync).map(|()| 0)
}

#[method(IO, "sync")]
fn is_sync(heap: &Heap, this: RIo) -> Result<bool> {
    let stream = get_write_half(heap, this).get(heap);
    stream.get_descriptor(heap).map(|_| stream.is_sync)
}

#[method(IO, "sync=")]
fn set_sync(heap: &Heap, this: RIo, sync: Value) -> Result {
    is_sync(heap, this)?;
    get_write_half(heap, this).get_mut(heap).is_sync = sync.is_truthy();
    Ok(sync)
}

#[method(IO, "autoclose?")]
fn closes_descriptor(heap: &Heap, this: RIo) -> Result<bool> {
    get_descriptor(heap, this).map(|_| !this.get(heap).is_borrowed)
}

#[method(IO, "autoclose=")]
fn set_closes_descriptor(heap: &Heap, this: RIo, closes: Value) -> Result {
    get_descriptor(heap, this)?;
    this.get_mut(heap).is_borrowed = !closes.is_truthy();
    Ok(closes)
}

#[method(IO, "close_on_exec?")]
fn closes_on_exec(heap: &Heap, this: RIo) -> Result<bool> {
    Ok(rustix::io::fcntl_getfd(sys::borrow(get_descriptor(heap, this)?)).or_raise(heap)?.contains(FdFlags::CLOEXEC))
}

#[method(IO, "close_on_exec=")]
fn set_closes_on_exec(heap: &Heap, this: RIo, closes: bool) -> Result<()> {
    let flags = if closes { FdFlags::CLOEXEC } else { FdFlags::empty() };
    [this, get_write_half(heap, this)]
        .into_iter()
        .try_for_each(|half| rustix::io::fcntl_setfd(sys::borrow(get_descriptor(heap, half)?), flags).or_raise(heap))
}

#[method(IO, "nonblock?", feature = "io/nonblock")]
pub(super) fn is_nonblocking(heap: &Heap, this: RIo) -> Result<bool> {
    Ok(rustix::fs::fcntl_getfl(sys::borrow(get_descriptor(heap, this)?)).or_raise(heap)?.contains(OFlags::NONBLOCK))
}

#[method(IO, "nonblock=", feature = "io/nonblock")]
fn set_nonblocking(heap: &Heap, this: RIo, on: bool) -> Result<RIo> {
    rustix::io::ioctl_fionbio(sys::borrow(get_descriptor(heap, this)?), on).or_raise(heap).map(|()| this)
}

#[method(IO, "nonblock", feature = "io/nonblock")]
fn while_nonblocking(vm: &mut Vm, this: RIo, on: Option<bool>, block: Block) -> Result {
    let before = is_nonblocking(vm, this)?;
    let result = set_nonblocking(vm, this, on != Some(false)).and_then(|_| vm.call_block(block, &[this.value()]));
    set_nonblocking(vm, this, before).and(result)
}

#[method(IO, "timeout")]
fn timeout(heap: &Heap, this: RIo) -> Value {
    this.get(heap).timeout
}

#[method(IO, "timeout=")]
fn set_timeout(vm: &mut Vm, this: RIo, timeout: Value) -> Result<RIo> {
    super::transfer::compute_deadline(vm, timeout)?;
    this.get_mut(vm).timeout = timeout;
    Ok(this)
}

#[method(IO, "advise")]
fn advise(vm: &mut Vm, this: RIo, advice: Value, offset: OrNil<i64>, length: OrNil<i64>) -> Result<()> {
    let name = advice.as_symbol().ok_or_else(|| vm.wrong_type_error(advice, "Symbol"))?;
    let advice = match name.bytes() {
        b"normal" => Advice::Normal,
        b"sequential" => Advice::Sequential,
        b"random" => Advice::Random,
        b"willneed" => Advice::WillNeed,
        b"dontneed" => Advice::DontNeed,
        b"noreuse" => Advice::NoReuse,
        _ => return Err(vm.not_implemented_error(format!("Unsupported advice: :{name}"))),
    };
    let (offset, length) = (offset.0.unwrap_or(0) as u64, NonZeroU64::new(length.0.unwrap_or(0) as u64));
    call_blocking(vm, get_write_half(vm, this), "", move |fd| match rustix::fs::fadvise(fd, offset, length, advice) {
        Err(Errno::NOSYS) => Ok(()),
        result => result,
    })
}

fn control(vm: &mut Vm, io: RIo, is_ioctl: bool, command: i64, argument: Option<Value>) -> Result<i32> {
    const MIN_STRUCTURE_SIZE: usize = 256;
    let function = if is_ioctl { "rb_ioctl" } else { "rb_fcntl" };
    let argument = argument.filter(|argument| argument.is_truthy());
    let Some(buffer) = argument.and_then(Value::as_string) else {
        let number =
            if argument == Some(Value::TRUE) { 1 } else { argument.map_or(Ok(0), |number| vm.coerce(number))? };
        // Every descriptor that Ruby creates is closed on `exec`.
        let is_duplication = !is_ioctl && command == libc::F_DUPFD.into();
        let command = if is_duplication { libc::F_DUPFD_CLOEXEC.into() } else { command };
        return call_blocking(vm, io, function, move |fd| {
            sys::control(fd.as_raw_fd(), is_ioctl, command, number, None)
        });
    };
    vm.check_frozen(buffer)?;
    let encoded_size = if is_ioctl { (command >> 16) as usize & 0x3fff } else { 0 };
    let mut bytes = buffer.bytes(vm).to_vec();
    bytes.resize(bytes.len().max(MIN_STRUCTURE_SIZE).max(encoded_size), 0);
    let (result, bytes) = call_blocking(vm, io, function, move |fd| {
        sys::control(fd.as_raw_fd(), is_ioctl, command, 0, Some(&mut bytes)).map(|result| (result, bytes.clone()))
    })?;
    super::read::store_bytes(vm, Some(buffer), &bytes).map(|_| result)
}

#[method(IO, "fcntl")]
fn fcntl(vm: &mut Vm, this: RIo, command: i64, argument: Option<Value>) -> Result<i32> {
    control(vm, this, false, command, argument)
}

#[method(IO, "ioctl")]
fn ioctl(vm: &mut Vm, this: RIo, command: i64, argument: Option<Value>) -> Result<i32> {
    control(vm, this, true, command, argument)
}
