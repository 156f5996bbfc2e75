//! Opening and duplicating streams.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};

use jrun_concurrency::stream_users::interrupt_stream_users;
use jrun_concurrency::{blocking, run_offloadable};
use jrun_objects::FilePath;
use jrun_vm::prelude::*;
use rustix::fs::{OFlags, SeekFrom};
use rustix::io::Errno;

use super::close::close;
use super::mode::{Encodings, Mode, Opening};
use super::stream::{self, RIo, Stream, get_descriptor};
use super::{IoArgument, encodings, output};
use crate::file::PathResult;
use crate::sys::{self, SystemResult};

const DEFAULT_PERMISSIONS: i32 = 0o666;

pub(crate) fn open_descriptor(vm: &mut Vm, path: FilePath, flags: i32, permissions: Option<i32>) -> Result<OwnedFd> {
    let flags = OFlags::from_bits_retain(flags as _) | OFlags::CLOEXEC;
    let permissions = rustix::fs::Mode::from_bits_retain(permissions.unwrap_or(DEFAULT_PERMISSIONS) as _);
    let open = |vm: &mut Vm| {
        let name = path.bytes(vm).to_vec();
        // Opening a named pipe waits for its other end.
        run_offloadable(vm, &[], move || rustix::fs::open(&*name, flags, permissions))
    };
    blocking::retry_after_collection(vm, open)?.at_path(vm, "rb_sysopen", path)
}

/// Makes `io` a stream on `fd`.
pub fn attach(vm: &mut Vm, io: RIo, fd: RawFd, opening: Opening, path: Option<RString>) -> Result<RIo> {
    let mut stream = Stream::new(fd, opening.mode);
    stream.detect_terminal();
    stream.encodings = opening.encodings;
    stream.path = path.map(|path| vm.freeze(path.copy(vm)));
    let mut previous = std::mem::replace(&mut *io.get_mut(vm), stream);
    // A stream that is initialised again leaves its descriptor open, since that may be `fd`.
    previous.is_borrowed = true;
    drop(previous);
    if opening.encodings.awaits_mark {
        encodings::apply_byte_order_mark(vm, io)?;
    }
    Ok(io)
}

fn open_file(vm: &mut Vm, io: RIo, path: FilePath, opening: Opening, permissions: Option<i32>) -> Result<RIo> {
    let fd = open_descriptor(vm, path, opening.mode.flags, permissions)?;
    if opening.mode.flags & libc::O_APPEND != 0 && !opening.mode.reads {
        // It only makes `pos` tell the end; a device that cannot seek is appended to all the same.
        let _ = rustix::fs::seek(&fd, SeekFrom::End(0));
    }
    let is_nameless = opening.mode.flags & libc::O_TMPFILE == libc::O_TMPFILE;
    attach(vm, io, fd.into_raw_fd(), opening, (!is_nameless).then_some(path.0))
}

pub fn blank(heap: &Heap, class: RModule) -> RIo {
    Native::new(heap, class, Stream::default())
}

fn permissions(vm: &mut Vm, positional: Option<i32>, keywords: Keywords) -> Result<Option<i32>> {
    match (positional, keywords.get(vm, sym!("perm")).and_then(Value::non_nil)) {
        (Some(_), Some(_)) => Err(vm.argument_error("perm specified twice")),
        (None, Some(keyword)) => vm.coerce(keyword).map(Some),
        (positional, None) => Ok(positional),
    }
}

/// Opens a file as `keywords` say, or else with `flags`, and closes it after `body`.
pub(crate) fn with_file<T>(
    vm: &mut Vm,
    path: FilePath,
    flags: i32,
    keywords: Keywords,
    body: impl FnOnce(&mut Vm, RIo) -> Result<T>,
) -> Result<T> {
    let file = blank(vm, vm.classes().file);
    if let Some(given) = keywords.get(vm, sym!("open_args")).and_then(Value::non_nil) {
        let given: RArray = vm.coerce(given)?;
        let options = given.at(-1).as_hash();
        let positional = |index: usize| given.get(index).filter(|&value| value != options.into());
        let permissions =
            OrNil(positional(1).and_then(Value::non_nil).map(|permissions| vm.coerce(permissions)).transpose()?);
        initialize_file(vm, file, path.0.value(), positional(0), permissions, Keywords(options))?;
    } else {
        let (opening, permissions) = (Opening::parse(vm, None, flags, keywords)?, permissions(vm, None, keywords)?);
        open_file(vm, file, path, opening, permissions)?;
    }
    let result = body(vm, file);
    close(vm, file).and(result)
}

#[method(IO, "initialize")]
fn initialize(vm: &mut Vm, this: RIo, fd: i32, mode: Option<Value>, keywords: Keywords) -> Result<RIo> {
    let actual = rustix::fs::fcntl_getfl(sys::borrow(fd)).or_raise(vm)?.bits() as i32;
    let (opening, actual) = (Opening::parse(vm, mode, actual, keywords)?, Mode::from_flags(actual));
    if opening.is_mode_given && ((opening.mode.reads && !actual.reads) || (opening.mode.writes && !actual.writes)) {
        return Err(Errno::INVAL).or_raise(vm);
    }
    let path = keywords.get(vm, sym!("path")).and_then(Value::non_nil).map(|path| vm.coerce(path)).transpose()?;
    attach(vm, this, fd, opening, path)?;
    let stream = &mut *this.get_mut(vm);
    (stream.is_borrowed, stream.is_sync) =
        (keywords.get(vm, sym!("autoclose")).is_some_and(|closes| !closes.is_truthy()), fd == 2);
    Ok(this)
}

#[method(File, "initialize")]
fn initialize_file_once(vm: &mut Vm, this: RIo, values: &[Value], keywords: Keywords) -> Result<RIo> {
    if this.get(vm).is_initialized {
        return Err(vm.runtime_error("reinitializing File"));
    }
    vm.check_arity(values.len(), 1, 3)?;
    let permissions = jrun_vm::declare::or_nil(vm, values, 2)?;
    initialize_file(vm, this, values[0], values.get(1).copied(), permissions, keywords)
}

fn initialize_file(
    vm: &mut Vm,
    this: RIo,
    path: Value,
    mode: Option<Value>,
    given: OrNil<i32>,
    keywords: Keywords,
) -> Result<RIo> {
    if given.0.is_none() && path.as_string().is_none() && (path.is_fixnum() || vm.responds_to(path, sym!("to_int"))?) {
        return vm.coerce(path).and_then(|fd| initialize(vm, this, fd, mode, keywords));
    }
    let path = vm.coerce(path)?;
    let (opening, permissions) =
        (Opening::parse(vm, mode, libc::O_RDONLY, keywords)?, permissions(vm, given.0, keywords)?);
    open_file(vm, this, path, opening, permissions)
}

#[method(IO, "new", singleton)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result {
    if arguments.block.is_some() {
        let name = this.display_name(vm);
        vm.warn(format!("{name}::new() does not take block; use {name}::open() instead"))?;
    }
    vm.new_instance(this, arguments)
}

#[method(IO, "for_fd", singleton)]
fn for_descriptor(vm: &mut Vm, this: RModule, fd: i32, mode: Option<Value>, keywords: Keywords) -> Result<RIo> {
    initialize(vm, blank(vm, this), fd, mode, keywords)
}

/// Gives `io` to the block and closes it afterwards; without a block, gives `io`.
pub(crate) fn yield_and_close(vm: &mut Vm, io: Value, block: Option<Block>) -> Result {
    let Some(block) = block else { return Ok(io) };
    let result = vm.call_block(block, &[io]);
    if vm.try_call(io, sym!("closed?"), &[])?.is_some_and(Value::is_truthy) {
        return result;
    }
    let is_already_closed = |vm: &Vm, error: Error| {
        let message = error.exception().and_then(|exception| exception.field(Error::MESSAGE).as_string());
        error.is_a(vm, vm.classes().io_error) && message.is_some_and(|message| message.bytes(vm) == b"closed stream")
    };
    match vm.try_call(io, sym!("close"), &[]) {
        Err(error) if !is_already_closed(vm, error) => Err(error),
        _ => result,
    }
}

#[method(IO, "open", singleton)]
#[method(File, "open", singleton)]
fn open(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result {
    let io = vm.new_instance(this, arguments.with_block(None))?;
    yield_and_close(vm, io, arguments.block)
}

#[method(Kernel, "open", module_function)]
fn open_path(vm: &mut Vm, target: Value, rest: Arguments) -> Result {
    if vm.responds_to(target, sym!("to_open"))? {
        let io = vm.call_with(target, sym!("to_open"), rest.with_block(None))?;
        return yield_and_close(vm, io, rest.block);
    }
    let (values, keywords) = rest.split_keywords();
    vm.check_arity(1 + values.len(), 1, 3)?;
    let (path, permissions) = (vm.coerce::<FilePath>(target)?, jrun_vm::declare::or_nil(vm, values, 1)?);
    let file = initialize_file(
        vm,
        blank(vm, vm.classes().file),
        path.0.value(),
        values.first().copied(),
        permissions,
        keywords,
    )?;
    yield_and_close(vm, file.value(), rest.block)
}

#[method(IO, "sysopen", singleton)]
fn open_raw(vm: &mut Vm, path: FilePath, mode: Option<Value>, permissions: OrNil<i32>) -> Result<i32> {
    let flags = Opening::parse(vm, mode, libc::O_RDONLY, Keywords(None))?.mode.flags;
    open_descriptor(vm, path, flags, permissions.0).map(IntoRawFd::into_raw_fd)
}

/// Makes `io` read and write as `other` does.
fn imitate(heap: &Heap, io: RIo, other: RIo) {
    let (stream, other) = (&mut *io.get_mut(heap), other.get(heap));
    stream.discard_input();
    stream.set_encodings(other.encodings);
    (stream.mode, stream.is_socket, stream.line_number) = (other.mode, other.is_socket, other.line_number);
    (stream.is_terminal, stream.timeout, stream.path) = (other.is_terminal, other.timeout, other.path);
    stream.is_sync = other.is_sync || stream.fd == Some(2);
}

#[method(IO, "initialize_copy")]
fn initialize_copy(vm: &mut Vm, this: RIo, original: IoArgument) -> Result<RIo> {
    if this != original.0 {
        let duplicate = |vm: &mut Vm| Ok(stream::sync_position(vm, original.0)?.try_clone_to_owned());
        let fd = blocking::retry_after_collection(vm, duplicate)?.or_raise(vm)?;
        *this.get_mut(vm) = Stream::new(fd.into_raw_fd(), Mode::default());
        imitate(vm, this, original.0);
        let half = original.0.get(vm).write_half;
        this.get_mut(vm).write_half =
            half.map(|half| initialize_copy(vm, blank(vm, vm.classes().io), IoArgument(half))).transpose()?;
    }
    Ok(this)
}

#[method(IO, "reopen")]
fn reopen(vm: &mut Vm, this: RIo, target: Value, mode: Option<Value>, keywords: Keywords) -> Result<RIo> {
    vm.check_frozen(this)?;
    let other = if mode.is_none() && keywords.0.is_none() { super::try_convert(vm, target)? } else { None };
    if let Some(other) = other {
        let (fd, source) =
            (stream::sync_position(vm, this)?.as_raw_fd(), stream::sync_position(vm, other)?.as_raw_fd());
        if this != other {
            if source != fd {
                interrupt_stream_users(vm, this.value())?;
                sys::duplicate_onto(get_descriptor(vm, other)?, get_descriptor(vm, this)?).or_raise(vm)?;
            }
            imitate(vm, this, other);
            vm.set_class(this.value(), vm.real_class_of(other.value()));
        }
        return Ok(this);
    }
    let (path, former) = (vm.coerce(target)?, this.get(vm).mode);
    let is_plain_writer = former.writes && !former.reads && former.flags & libc::O_APPEND == 0;
    let flags = former.flags & !libc::O_EXCL | if is_plain_writer { libc::O_CREAT | libc::O_TRUNC } else { 0 };
    let opening = Opening::parse(vm, mode, flags, keywords)?;
    output::flush(vm, this)?;
    let fresh = open_file(vm, blank(vm, vm.classes().file), path, opening, None)?;
    let fd = this.get(vm).fd;
    match fd {
        Some(fd) => {
            sys::duplicate_onto(get_descriptor(vm, fresh)?, fd).or_raise(vm)?;
            imitate(vm, this, fresh);
            close(vm, fresh)?;
        }
        None => std::mem::swap(&mut *this.get_mut(vm), &mut *fresh.get_mut(vm)),
    }
    Ok(this)
}

/// A pipe. Each end that stays in this process is made non-blocking by whoever keeps it.
pub(crate) fn new_pipe(vm: &mut Vm) -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = blocking::retry_after_collection(vm, |_| Ok(std::io::pipe()))?.or_raise(vm)?;
    Ok((reader.into(), writer.into()))
}

#[method(IO, "pipe", singleton)]
fn pipe(
    vm: &mut Vm,
    this: RModule,
    external: OrNil<Value>,
    internal: OrNil<Value>,
    keywords: Keywords,
    block: Option<Block>,
) -> Result {
    let (reader, writer) = new_pipe(vm)?;
    let mut end = |fd: OwnedFd, flags: i32| {
        rustix::io::ioctl_fionbio(&fd, true).or_raise(vm)?;
        let io = blank(vm, this);
        vm.call(io.value(), sym!("initialize"), &[fd.into_raw_fd().into(), flags.into()]).map(|_| io)
    };
    let (reader, writer) = (end(reader, libc::O_RDONLY)?, end(writer, libc::O_WRONLY)?);
    (writer.get_mut(vm).is_sync, writer.get_mut(vm).encodings) = (true, Encodings::default());
    let is_binary = keywords.get(vm, sym!("binmode")).is_some_and(Value::is_truthy);
    for end in [reader, writer].into_iter().filter(|_| is_binary) {
        end.get_mut(vm).mode.is_binary = true;
        if external.0.is_none() {
            encodings::set_binary(vm, end)?;
        }
    }
    if external.0.is_some() || (keywords.0.is_some() && !is_binary) {
        let is_text = keywords.get(vm, sym!("textmode")).is_some_and(Value::is_truthy);
        reader.get_mut(vm).encodings.flags = if is_text { jrun_text::encoding::flags::UNIVERSAL_NEWLINE } else { 0 };
        encodings::set_encoding(vm, reader, external.0.into(), internal, keywords)?;
    }
    let Some(block) = block else { return Ok(RArray::pair(vm, reader, writer).value()) };
    let result = vm.call_block(block, &[RArray::pair(vm, reader, writer).value()]);
    close(vm, reader).and(close(vm, writer)).and(result)
}
