//! Reading bytes.

use std::io::ErrorKind;

use jrun_vm::heap::flags;
use jrun_vm::prelude::*;

use super::decoder::{Step, fill_text, prepare_text_read};
use super::input::{self, MAX_READ_AHEAD};
use super::read_buffer::ReadBuffer;
use super::stream::{self, RIo, check_byte_readable, check_readable};
use super::{transfer, wait};

pub fn create_eof_error(heap: &Heap) -> Error {
    heap.error(heap.classes().eof_error, "end of file reached")
}

fn check_length(heap: &Heap, length: i64) -> Result<usize> {
    usize::try_from(length).map_err(|_| heap.argument_error(format!("negative length {length} given")))
}

/// Returns `bytes` in the caller's `buffer`, or else in a new String.
pub fn store_bytes(heap: &Heap, buffer: Option<RString>, bytes: &[u8]) -> Result<RString> {
    let Some(buffer) = buffer else { return Ok(RString::binary(heap, bytes)) };
    heap.check_frozen(buffer)?;
    buffer.retain(0..0);
    buffer.push_bytes(heap, bytes);
    Ok(buffer)
}

/// Runs `body`, during which a change to `string` raises RuntimeError.
pub fn with_locked_string<T>(
    vm: &mut Vm,
    string: Option<RString>,
    body: impl FnOnce(&mut Vm) -> Result<T>,
) -> Result<T> {
    let Some(string) = string else { return body(vm) };
    vm.warn_if_chilled(string.value())?;
    vm.check_frozen(string)?;
    string.header().set(flags::LOCKED, true);
    let result = body(vm);
    string.header().set(flags::LOCKED, false);
    result
}

/// Moves at most `length` bytes from `source` to `buffer` or a new String.
fn take_bytes(heap: &Heap, source: &mut ReadBuffer, length: usize, buffer: Option<RString>) -> Result<RString> {
    let text = store_bytes(heap, buffer, source.take(length))?;
    if source.is_empty() && text.len() > MAX_READ_AHEAD {
        source.clear();
    }
    Ok(text)
}

fn read_remaining_text(vm: &mut Vm, io: RIo) -> Result<RString> {
    let encoding = prepare_text_read(vm, io)?;
    let text = if io.get(vm).decoder.is_none() {
        input::read_to_end(vm, io)?
    } else {
        while fill_text(vm, io, Step::All)? {}
        take_bytes(vm, io.get_mut(vm).get_text_buffer_mut(), usize::MAX, None)?
    };
    text.set_encoding(encoding);
    Ok(text)
}

#[method(IO, "read")]
pub fn read(vm: &mut Vm, this: RIo, length: OrNil<i64>, buffer: OrNil<RString>) -> Result<Option<RString>> {
    let Some(length) = length.0 else {
        let text = with_locked_string(vm, buffer.0, |vm| read_remaining_text(vm, this))?;
        let Some(buffer) = buffer.0 else { return Ok(Some(text)) };
        vm.check_frozen(buffer)?;
        buffer.replace(vm, text);
        return Ok(Some(buffer));
    };
    let length = check_length(vm, length)?;
    with_locked_string(vm, buffer.0, |vm| {
        check_byte_readable(vm, this)?;
        input::fill_to(vm, this, length)
    })?;
    let text = take_bytes(vm, &mut this.get_mut(vm).input, length, buffer.0)?;
    Ok((length == 0 || !text.is_empty()).then_some(text))
}

/// Returns what has been read ahead, or else the result of `read_once`. Returns `None` if that is empty.
fn read_available(
    vm: &mut Vm,
    io: RIo,
    length: i64,
    buffer: Option<RString>,
    read_once: impl FnOnce(&mut Vm, usize) -> Result<Option<Vec<u8>>>,
) -> Result<Option<RString>> {
    let length = check_length(vm, length)?;
    check_byte_readable(vm, io)?;
    if length == 0 || !io.get(vm).input.is_empty() {
        return take_bytes(vm, &mut io.get_mut(vm).input, length, buffer).map(Some);
    }
    let Some(bytes) = with_locked_string(vm, buffer, |vm| read_once(vm, length))? else { return Ok(None) };
    // The buffer is emptied also at the end of the stream.
    let text = store_bytes(vm, buffer, &bytes)?;
    Ok((!bytes.is_empty()).then_some(text))
}

#[method(IO, "readpartial")]
fn read_partial(vm: &mut Vm, this: RIo, length: i64, buffer: OrNil<RString>) -> Result<RString> {
    let read_once = |vm: &mut Vm, length| input::read_bytes(vm, this, length, "io_getpartial").map(Some);
    read_available(vm, this, length, buffer.0, read_once)?.ok_or_else(|| create_eof_error(vm))
}

#[method(IO, "sysread")]
fn read_unbuffered(vm: &mut Vm, this: RIo, length: i64, buffer: OrNil<RString>) -> Result<RString> {
    match length {
        ..0 => Err(vm.argument_error("negative length")),
        0 => Ok(buffer.0.unwrap_or_else(|| RString::binary(vm, ""))),
        _ => {
            check_byte_readable(vm, this)?;
            stream::check_unbuffered(vm, this, "sysread")?;
            read_partial(vm, this, length, buffer)
        }
    }
}

#[method(IO, "read_nonblock")]
fn read_nonblock(vm: &mut Vm, this: RIo, length: i64, buffer: OrNil<RString>, keywords: Keywords) -> Result {
    let raises = wait::parse_exception_option(vm, keywords)?;
    let mut would_block = false;
    let text = read_available(vm, this, length, buffer.0, |vm, length| {
        let result = transfer::read_without_blocking(vm, this, length)?;
        would_block = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if would_block {
            return Ok(None);
        }
        result.map(Some).map_err(|error| stream::create_error(vm, this, error, "io_read_nonblock"))
    })?;
    match text {
        None if would_block => wait::WaitError::Readable.report(vm, raises, "read would block"),
        None if raises => Err(create_eof_error(vm)),
        text => Ok(text.into()),
    }
}

#[method(IO, "pread")]
fn read_at_offset(vm: &mut Vm, this: RIo, length: i64, offset: i64, buffer: OrNil<RString>) -> Result<RString> {
    let length = usize::try_from(length).map_err(|_| vm.argument_error("negative string size (or size too big)"))?;
    if length == 0 {
        return Ok(buffer.0.unwrap_or_else(|| RString::binary(vm, "")));
    }
    vm.check_allocation(length)?;
    check_byte_readable(vm, this)?;
    let bytes = with_locked_string(vm, buffer.0, |vm| transfer::read_once(vm, this, length, Some(offset)))?;
    let bytes = bytes.map_err(|error| stream::create_error(vm, this, error, "rb_io_pread"))?;
    let text = store_bytes(vm, buffer.0, &bytes)?;
    if bytes.is_empty() { Err(create_eof_error(vm)) } else { Ok(text) }
}

#[method(IO, "eof?", "eof")]
fn is_at_end(vm: &mut Vm, this: RIo) -> Result<bool> {
    check_readable(vm, this)?;
    Ok(!this.get(vm).has_buffered_input() && !input::read_ahead(vm, this)?)
}

#[method(IO, "getbyte")]
fn get_byte(vm: &mut Vm, this: RIo) -> Result<Option<u8>> {
    check_byte_readable(vm, this)?;
    if this.get(vm).input.is_empty() {
        input::read_ahead(vm, this)?;
    }
    Ok(this.get_mut(vm).input.take(1).first().copied())
}

#[method(IO, "readbyte")]
fn read_byte(vm: &mut Vm, this: RIo) -> Result<u8> {
    get_byte(vm, this)?.ok_or_else(|| create_eof_error(vm))
}

#[method(IO, "each_byte")]
fn each_byte(vm: &mut Vm, this: RIo, block: Option<Block>) -> Result {
    let Some(block) = block else { return jrun_text::enumerator(vm, this, sym!("each_byte"), Arguments::default()) };
    while let Some(byte) = get_byte(vm, this)? {
        vm.call_block(block, &[byte.into()])?;
    }
    Ok(this.value())
}

/// Puts `text` back at the start of `buffer`, which grows beyond a limit only for a single String.
pub(super) fn push_back(heap: &Heap, buffer: &mut ReadBuffer, text: RString, method: &str) -> Result<()> {
    const MAX_BUFFERED_SIZE: usize = 2 * MAX_READ_AHEAD;
    if !buffer.is_empty() && buffer.len() + text.len() > MAX_BUFFERED_SIZE && text.len() > buffer.get_consumed_count() {
        return Err(heap.io_error(format!("{method} failed")));
    }
    buffer.push_front(text.bytes(heap));
    Ok(())
}

#[method(IO, "ungetbyte")]
fn unget_byte(vm: &mut Vm, this: RIo, byte: Value) -> Result<()> {
    check_byte_readable(vm, this)?;
    let text = match byte {
        Value::NIL => return Ok(()),
        _ if byte.is_integer() => {
            let low_bits = vm.call(byte, sym!("&"), &[u8::MAX.into()])?.as_fixnum().unwrap_or(0);
            RString::binary(vm, [low_bits as u8])
        }
        _ => vm.coerce(byte)?,
    };
    push_back(vm, &mut this.get_mut(vm).input, text, "ungetbyte")
}

/// Consumes a byte order mark at the start of the stream, and returns the encoding that it stands for.
pub(crate) fn take_byte_order_mark(vm: &mut Vm, io: RIo) -> Result<Option<Encoding>> {
    const MARKS: [(&[u8], Encoding); 5] = [
        (b"\xEF\xBB\xBF", Encoding::UTF_8),
        (b"\xFF\xFE\0\0", Encoding::UTF_32LE),
        (b"\xFF\xFE", Encoding::UTF_16LE),
        (b"\xFE\xFF", Encoding::UTF_16BE),
        (b"\0\0\xFE\xFF", Encoding::UTF_32BE),
    ];
    if !io.get(vm).mode.reads {
        return Ok(None);
    }
    let is_undecided = |bytes: &[u8]| MARKS.iter().any(|(mark, _)| mark.len() > bytes.len() && mark.starts_with(bytes));
    while is_undecided(io.get(vm).input.as_slice()) && input::read_ahead(vm, io)? {}
    let input = &mut io.get_mut(vm).input;
    let found = MARKS.into_iter().find(|(mark, _)| input.as_slice().starts_with(mark));
    input.take(found.map_or(0, |(mark, _)| mark.len()));
    Ok(found.map(|(_, encoding)| encoding))
}
