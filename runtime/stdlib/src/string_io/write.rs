//! Writing to a StringIO.

use dashu_int::IBig;
use jrun_objects::system_error;
use jrun_system::io;
use jrun_vm::prelude::*;

use super::Stream;

#[inline]
pub fn check_modifiable(heap: &Heap, this: Stream) -> Result<()> {
    if this.string().is_some_and(|string| string.value().is_frozen()) {
        Err(heap.io_error("not modifiable string"))
    } else {
        Ok(())
    }
}

#[inline]
fn check_writable(heap: &Heap, this: Stream) -> Result<()> {
    heap.check_frozen(this)?;
    if this.is_writable() { Ok(()) } else { Err(heap.io_error("not opened for writing")) }
}

/// Writes the bytes of `text` at the position.
#[inline]
fn put(heap: &Heap, this: Stream, text: RString) -> Result<usize> {
    let (Some(string), length) = (this.string().filter(|_| !text.is_empty()), text.len()) else { return Ok(0) };
    check_modifiable(heap, this)?;
    let position = if this.buffer().mode.get().appends { string.len() } else { this.buffer().position.get() };
    if position != string.len() {
        if position.checked_add(length).is_none_or(|end| end > i64::MAX as usize) {
            return Err(heap.argument_error("string size too big"));
        }
        heap.check_allocation(position)?;
        let text = if text == string { text.copy(heap) } else { text };
        string.resize(heap, string.len().max(position + length));
        string.with_bytes_mut(heap, |bytes| bytes[position..position + length].copy_from_slice(text.bytes(heap)));
    } else if ![this.encoding(), text.encoding()].contains(&Encoding::BINARY) {
        string.append(heap, text)?;
    } else if string.encoding() == this.encoding() {
        string.push_bytes(heap, text.bytes(heap));
    } else {
        string.append(heap, RString::new(heap, text.bytes(heap), this.encoding()))?;
    }
    this.buffer().position.set(position + length);
    Ok(length)
}

#[inline]
fn write_one(vm: &mut Vm, this: Stream, value: Value) -> Result<usize> {
    check_writable(vm, this)?;
    let (mut text, encoding) = (vm.stringify(value)?, this.encoding());
    let is_raw = |encoding| encoding == Encoding::BINARY || encoding == Encoding::US_ASCII;
    if text.encoding() != encoding && !is_raw(encoding) && !(text.is_ascii() && encoding.is_ascii_compatible()) {
        match jrun_text::encoding::transcode(vm, text, encoding) {
            Ok(converted) => text = converted,
            Err(_) if is_raw(text.encoding()) => {}
            Err(_) => return Err(vm.incompatible_encodings(encoding, text.encoding())),
        }
    }
    put(vm, this, text)
}

#[method(StringIO, "write")]
fn write(vm: &mut Vm, this: Stream, values: &[Value]) -> Result<usize> {
    check_writable(vm, this)?;
    values.iter().map(|&value| write_one(vm, this, value)).sum()
}

/// Writes through `write`, which a subclass may have replaced.
#[inline]
fn send(vm: &mut Vm, this: Stream, value: Value) -> Result {
    match vm.has_builtin_method(this.value(), sym!("write")) {
        true => write_one(vm, this, value).map(Value::from),
        false => vm.call(this.value(), sym!("write"), &[value]),
    }
}

#[method(StringIO, "syswrite")]
fn syswrite(vm: &mut Vm, this: Stream, value: Value) -> Result {
    send(vm, this, value)
}

#[method(StringIO, "write_nonblock")]
fn write_nonblock(vm: &mut Vm, this: Stream, value: Value, _options: Keywords) -> Result {
    send(vm, this, value)
}

#[method(StringIO, "<<")]
fn append(vm: &mut Vm, this: Stream, value: Value) -> Result<Stream> {
    send(vm, this, value).map(|_| this)
}

#[method(StringIO, "print")]
fn print(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    io::write::print(vm, this, values)
}

#[method(StringIO, "printf")]
fn printf(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    io::write::printf(vm, this, values)
}

#[method(StringIO, "puts")]
fn puts(vm: &mut Vm, this: Value, values: &[Value]) -> Result<()> {
    io::write::puts(vm, this, values)
}

/// A String of the lowest byte of an integer.
pub fn low_byte(vm: &mut Vm, value: Value) -> Result<RString> {
    let byte = u8::try_from(vm.coerce::<IBig>(value)? & IBig::from(0xff)).unwrap_or_default();
    Ok(RString::binary(vm, [byte]))
}

#[method(StringIO, "putc")]
fn putc(vm: &mut Vm, this: Stream, value: Value) -> Result {
    check_writable(vm, this)?;
    let character = match value.as_string() {
        Some(text) => text.slice(vm, jrun_text::view::Text::of(vm, text).span(0, 1).unwrap_or(0..0)),
        None => low_byte(vm, value)?,
    };
    write_one(vm, this, character.value()).map(|_| value)
}

#[method(StringIO, "truncate")]
fn truncate(vm: &mut Vm, this: Stream, length: i64) -> Result<i32> {
    check_writable(vm, this)?;
    let length = usize::try_from(length).map_err(|_| system_error(vm, libc::EINVAL, "", "negative length"))?;
    vm.check_allocation(length)?;
    this.string().map_or(Ok(()), |string| vm.check_frozen(string).map(|()| string.resize(vm, length))).map(|()| 0)
}
