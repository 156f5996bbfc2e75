//! Reading from a StringIO.

use jrun_objects::system_error;
use jrun_text::view::{Text, find_bytes, spell};
use jrun_vm::object::{CodeRange, characters};
use jrun_vm::prelude::*;

use super::Stream;

/// The bytes from the position on.
#[inline]
fn unread(heap: &Heap, this: Stream) -> Result<&[u8]> {
    heap.check_frozen(this)?;
    if !this.is_readable() {
        return Err(heap.io_error("not opened for reading"));
    }
    Ok(this.string().and_then(|string| string.bytes(heap).get(this.buffer().position.get()..)).unwrap_or_default())
}

#[inline]
fn advance(this: Stream, count: usize) {
    this.buffer().position.update(|position| position + count);
}

/// The next `length` bytes, which are there, as text.
#[inline]
fn peek(heap: &Heap, this: Stream, length: usize) -> RString {
    let start = this.buffer().position.get();
    let text = this
        .string()
        .filter(|_| length > 0)
        .map_or_else(|| RString::binary(heap, ""), |string| string.slice(heap, start..start + length));
    text.set_encoding(this.encoding());
    text
}

#[cold]
fn end_error(heap: &Heap) -> Error {
    heap.error(heap.classes().eof_error, "end of file reached")
}

#[method(StringIO, "eof?", "eof", effect = reads)]
fn is_at_end(heap: &Heap, this: Stream) -> Result<bool> {
    Ok(unread(heap, this)?.is_empty())
}

#[method(StringIO, "getbyte")]
fn getbyte(heap: &Heap, this: Stream) -> Result<Option<u8>> {
    Ok(unread(heap, this)?.first().copied().inspect(|_| advance(this, 1)))
}

#[method(Primitive, "string_io_byte", singleton)]
fn next_byte(heap: &Heap, stream: Stream) -> Result<Option<u8>> {
    getbyte(heap, stream)
}

#[method(StringIO, "getc")]
fn getc(heap: &Heap, this: Stream) -> Result<Option<RString>> {
    let length = characters::character_length(unread(heap, this)?, this.encoding());
    Ok((length > 0).then(|| peek(heap, this, length)).inspect(|_| advance(this, length)))
}

#[method(Primitive, "string_io_character", singleton)]
fn next_character(heap: &Heap, stream: Stream) -> Result<Option<RString>> {
    getc(heap, stream)
}

/// Calls one of the stream's own methods, for which `nil` means the end.
fn or_end_error(vm: &mut Vm, this: Stream, method: Symbol, arguments: Arguments<'_>) -> Result {
    vm.call_with(this.value(), method, arguments)?.non_nil().ok_or_else(|| end_error(vm))
}

#[method(StringIO, "readbyte")]
fn readbyte(vm: &mut Vm, this: Stream) -> Result {
    or_end_error(vm, this, sym!("getbyte"), Arguments::default())
}

#[method(StringIO, "readchar")]
fn readchar(vm: &mut Vm, this: Stream) -> Result {
    or_end_error(vm, this, sym!("getc"), Arguments::default())
}

#[method(StringIO, "readline")]
fn readline(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result {
    or_end_error(vm, this, sym!("gets"), arguments)
}

#[method(StringIO, "sysread", "readpartial")]
fn sysread(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result {
    or_end_error(vm, this, sym!("read"), arguments)
}

/// Puts `bytes` in a buffer of the caller's, which keeps its encoding, or else in a new binary String.
fn fill(heap: &Heap, buffer: Option<RString>, bytes: &[u8]) -> Result<RString> {
    let Some(buffer) = buffer else { return Ok(RString::binary(heap, bytes)) };
    heap.check_frozen(buffer)?;
    if bytes.len() == buffer.len() && !buffer.bytes(heap).as_ptr_range().contains(&bytes.as_ptr()) {
        buffer.with_bytes_mut(heap, |old| old.copy_from_slice(bytes));
    } else {
        buffer.splice(heap, 0..buffer.len(), bytes);
    }
    Ok(buffer)
}

#[method(StringIO, "read")]
fn read(heap: &Heap, this: Stream, length: OrNil<i64>, buffer: OrNil<RString>) -> Result<Option<RString>> {
    let rest = unread(heap, this)?;
    let Some(length) = length.0 else {
        let mut text = peek(heap, this, rest.len());
        if let Some(buffer) = buffer.0 {
            heap.check_frozen(buffer)?;
            buffer.replace(heap, std::mem::replace(&mut text, buffer));
        }
        advance(this, rest.len());
        return Ok(Some(text));
    };
    let length = usize::try_from(length).map_err(|_| heap.argument_error(format!("negative length {length} given")))?;
    let bytes = fill(heap, buffer.0, &rest[..length.min(rest.len())])?;
    advance(this, bytes.len());
    Ok(Some(bytes).filter(|bytes| length == 0 || !bytes.is_empty()))
}

#[method(StringIO, "read_nonblock")]
fn read_nonblock(
    vm: &mut Vm,
    this: Stream,
    length: Value,
    buffer: OrNil<RString>,
    keywords: Keywords,
) -> Result<Option<RString>> {
    let length = OrNil(length.non_nil().map(|length| vm.coerce(length)).transpose()?);
    match read(vm, this, length, buffer)? {
        None if keywords.get(vm, sym!("exception")) != Some(Value::FALSE) => Err(end_error(vm)),
        bytes => Ok(bytes),
    }
}

#[method(StringIO, "pread")]
fn pread(vm: &mut Vm, this: Stream, length: i64, offset: Value, buffer: OrNil<Value>) -> Result {
    let length = usize::try_from(length)
        .map_err(|_| vm.argument_error(format!("negative string size (or size too big): {length}")))?;
    if length == 0 {
        return Ok(buffer.0.unwrap_or_else(|| RString::binary(vm, "").value()));
    }
    let offset: i64 = vm.coerce(offset)?;
    let offset = usize::try_from(offset)
        .map_err(|_| system_error(vm, libc::EINVAL, "", format!("pread: Invalid offset argument: {offset}")))?;
    let buffer = buffer.0.map(|buffer| vm.coerce(buffer)).transpose()?;
    unread(vm, this)?;
    let rest = this
        .string()
        .and_then(|string| string.bytes(vm).get(offset..))
        .filter(|rest| !rest.is_empty())
        .ok_or_else(|| end_error(vm))?;
    fill(vm, buffer, &rest[..length.min(rest.len())]).map(RString::value)
}

/// The arguments of `gets`.
struct LineReader {
    /// An empty one stands for blank lines.
    separator: Option<RString>,
    limit: Option<usize>,
    chomps: bool,
}

impl LineReader {
    fn new(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result<Self> {
        let (values, keywords) = arguments.split_keywords();
        vm.check_arity(values.len(), 0, 2)?;
        let (separator, limit) = match *values {
            [only] if !only.is_nil() => {
                vm.try_string(only)?.map_or((None, only), |separator| (Some(separator.value()), Value::NIL))
            }
            _ => (values.first().copied(), values.get(1).copied().unwrap_or_default()),
        };
        let mut separator = separator
            .map_or_else(|| vm.global(sym!("$/")), Ok)?
            .non_nil()
            .map(|separator| vm.coerce::<RString>(separator))
            .transpose()?;
        let limit =
            limit.non_nil().map(|limit| vm.coerce::<i64>(limit)).transpose()?.and_then(|limit| limit.try_into().ok());
        if separator.is_some_and(|separator| separator.is_ascii() && separator.bytes(vm) == b"\n")
            && characters::unit_length(this.encoding()) > 1
        {
            separator = Some(RString::new(vm, &spell(b'\n', this.encoding()), this.encoding()));
        }
        if let Some(separator) =
            separator.filter(|separator| !separator.is_ascii() && separator.encoding() != this.encoding())
        {
            let names = [this.encoding(), separator.encoding()].map(Encoding::name);
            return Err(vm.argument_error(format!("encoding mismatch: {} IO with {} RS", names[0], names[1])));
        }
        unread(vm, this)?;
        Ok(Self {
            separator,
            limit,
            chomps: separator.is_some() && keywords.get(vm, sym!("chomp")).is_some_and(Value::is_truthy),
        })
    }

    /// Where the paragraph at the start of `bytes` ends, without and with the blank lines after it.
    fn paragraph(bytes: &[u8]) -> Option<(usize, usize)> {
        let newline = |at: usize| {
            [&b"\n"[..], b"\r\n"]
                .into_iter()
                .find(|newline| bytes[at..].starts_with(newline))
                .map(|newline| at + newline.len())
        };
        (0..bytes.len())
            .find_map(|at| Some((at, std::iter::successors(newline(newline(at)?), |&end| newline(end)).last()?)))
    }

    #[inline]
    fn next(&self, heap: &Heap, this: Stream) -> Result<Option<RString>> {
        let mut rest = unread(heap, this)?;
        if let Some(limit) = self.limit.filter(|&limit| limit < rest.len()) {
            let text = Text::new(rest, this.encoding());
            rest = &rest[..text.previous(limit).map_or(0, |last| last + text.length_at(last))];
        }
        let newline_count = match self.separator {
            Some(separator) if separator.is_empty() => rest.iter().take_while(|&&byte| byte == b'\n').count(),
            _ => 0,
        };
        if newline_count == rest.len() {
            return Ok(None);
        }
        advance(this, newline_count);
        rest = &rest[newline_count..];
        let ends = self.separator.and_then(|separator| match separator.bytes(heap) {
            [] => Self::paragraph(rest),
            [b'\n'] => memchr::memchr(b'\n', rest).map(|at| (at - usize::from(rest[..at].ends_with(b"\r")), at + 1)),
            separator => find_bytes(rest, separator).map(|at| (at, at + separator.len())),
        });
        let (content, end) = ends.unwrap_or((rest.len(), rest.len()));
        let line = peek(heap, this, if self.chomps { content } else { end });
        advance(this, end);
        this.buffer().line_number.update(|number| number.wrapping_add(1));
        Ok(Some(line))
    }

    fn for_all(self, heap: &Heap, method: &str) -> Result<Self> {
        if self.limit == Some(0) {
            Err(heap.argument_error(format!("invalid limit: 0 for {method}")))
        } else {
            Ok(self)
        }
    }
}

#[method(StringIO, "gets")]
fn gets(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result<Option<RString>> {
    let reader = match vm.global(sym!("$/"))?.as_string() {
        separator if arguments.values.is_empty() && this.encoding().is_ascii_compatible() => {
            LineReader { separator, limit: None, chomps: false }
        }
        _ => LineReader::new(vm, this, arguments)?,
    };
    if reader.limit == Some(0) {
        return Ok(this.string().map(|_| peek(vm, this, 0)));
    }
    let line = reader.next(vm, this)?;
    vm.set_last_line(line.into());
    Ok(line)
}

#[method(StringIO, "each_line", "each")]
fn each_line(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result {
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, this, sym!("each_line"), arguments) };
    let reader = LineReader::new(vm, this, arguments)?.for_all(vm, "each_line")?;
    while let Some(line) = reader.next(vm, this)? {
        vm.call_block(block, &[line.value()])?;
    }
    Ok(this.value())
}

#[method(StringIO, "readlines")]
fn readlines(vm: &mut Vm, this: Stream, arguments: Arguments<'_>) -> Result<Vec<RString>> {
    let reader = LineReader::new(vm, this, arguments)?.for_all(vm, "readlines")?;
    std::iter::from_fn(|| reader.next(vm, this).transpose()).collect()
}

/// Puts `bytes` in front of the position, over what is there, and moves back to their start.
fn push_back(heap: &Heap, this: Stream, bytes: &[u8]) -> Result<()> {
    let (Some(string), position) = (this.string().filter(|_| !bytes.is_empty()), this.buffer().position.get()) else {
        return Ok(());
    };
    heap.check_allocation(position)?;
    string.resize(heap, string.len().max(position));
    let start = position.saturating_sub(bytes.len());
    string.splice(heap, start..position, bytes);
    this.buffer().position.set(start);
    Ok(())
}

fn check_can_push_back(heap: &Heap, this: Stream) -> Result<()> {
    unread(heap, this)?;
    super::write::check_modifiable(heap, this)
}

#[method(StringIO, "ungetc")]
fn ungetc(vm: &mut Vm, this: Stream, character: Value) -> Result<()> {
    check_can_push_back(vm, this)?;
    if character.is_integer() {
        let code = vm.coerce::<i32>(character)? as u32;
        return push_back(vm, this, &jrun_text::string::encode_code_point(vm, code, this.encoding())?);
    }
    let Some(mut text) = character.non_nil().map(|text| vm.coerce::<RString>(text)).transpose()? else { return Ok(()) };
    let encoding = this.string().map_or(Encoding::BINARY, RString::encoding);
    if encoding != Encoding::BINARY && text.code_range() != CodeRange::Broken {
        text = jrun_text::encoding::transcode(vm, text, encoding).unwrap_or(text);
    }
    push_back(vm, this, text.bytes(vm))
}

#[method(StringIO, "ungetbyte")]
fn ungetbyte(vm: &mut Vm, this: Stream, byte: Value) -> Result<()> {
    check_can_push_back(vm, this)?;
    let bytes = if byte.is_integer() {
        super::write::low_byte(vm, byte)?
    } else {
        vm.coerce(byte.non_nil().unwrap_or_else(|| RString::binary(vm, "").value()))?
    };
    push_back(vm, this, bytes.bytes(vm))
}

pub fn skip_byte_order_mark(heap: &Heap, this: Stream) -> Option<Encoding> {
    let rest = unread(heap, this).ok()?;
    let marked = [Encoding::UTF_8, Encoding::UTF_32LE, Encoding::UTF_32BE, Encoding::UTF_16LE, Encoding::UTF_16BE];
    let (encoding, mark) = marked
        .into_iter()
        .filter_map(|encoding| Some((encoding, characters::encode(0xfeff, encoding)?)))
        .find(|(_, mark)| rest.starts_with(mark))?;
    advance(this, mark.len());
    this.buffer().encoding.set(Some(encoding));
    Some(encoding)
}

#[method(StringIO, "set_encoding_by_bom")]
fn set_encoding_by_bom(heap: &Heap, this: Stream) -> Result<Option<Value>> {
    heap.check_frozen(this)?;
    Ok(skip_byte_order_mark(heap, this).map(|encoding| jrun_text::encoding::object(heap, encoding)))
}
