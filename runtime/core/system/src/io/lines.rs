//! Reading lines.

use std::sync::atomic::{AtomicI32, Ordering};

use jrun_objects::FilePath;
use jrun_objects::globals::stored;
use jrun_vm::object::characters::{self, Scan};
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::decoder::{Step, fill_text, fill_text_to, prepare_text_read};
use super::open::with_file;
use super::read::create_eof_error;
use super::stream::{self, RIo, check_readable};

/// `$.`
static LAST_LINE_NUMBER: AtomicI32 = AtomicI32::new(0);

pub(crate) fn last_line_number() -> i32 {
    LAST_LINE_NUMBER.load(Ordering::Relaxed)
}

pub(crate) fn set_last_line_number(number: i32) {
    LAST_LINE_NUMBER.store(number, Ordering::Relaxed);
}

/// The arguments of `gets` and its kin.
#[derive(Clone, Copy)]
pub struct LineFormat {
    /// An empty one means paragraphs, and none the whole stream.
    separator: Option<RString>,
    limit: usize,
    chomps: bool,
}

impl LineFormat {
    pub fn parse(vm: &mut Vm, values: &[Value], keywords: Keywords) -> Result<Self> {
        vm.check_arity(values.len(), 0, 2)?;
        let default = stored(vm, sym!("$/"))?.as_string();
        let (separator, limit) = match *values {
            [] => (default, Value::NIL),
            [Value::NIL] => (None, Value::NIL),
            [only] => vm.try_string(only)?.map_or((default, only), |separator| (Some(separator), Value::NIL)),
            [separator, limit, ..] => (separator.non_nil().map(|separator| vm.coerce(separator)).transpose()?, limit),
        };
        let limit = limit.non_nil().map_or(Ok(-1), |limit| vm.coerce::<i64>(limit))?.try_into().unwrap_or(usize::MAX);
        Ok(Self { separator, limit, chomps: keywords.get(vm, sym!("chomp")).is_some_and(Value::is_truthy) })
    }

    /// For a method that reads every line, which empty lines would never end.
    pub fn for_all(vm: &mut Vm, values: &[Value], keywords: Keywords, method: &str) -> Result<Self> {
        let format = Self::parse(vm, values, keywords)?;
        if format.limit == 0 { Err(vm.argument_error(format!("invalid limit: 0 for {method}"))) } else { Ok(format) }
    }
}

/// The bytes that end a line, in the encoding of the text.
type Separator = SmallVec<u8, 8>;

fn encode_newline(encoding: Encoding) -> Separator {
    characters::encode(b'\n'.into(), encoding)
        .map_or_else(|| Separator::from(&b"\n"[..]), |bytes| Separator::from(&bytes[..]))
}

fn encode_separator(heap: &Heap, separator: RString, encoding: Encoding) -> Result<Separator> {
    if separator.is_empty() {
        return Ok(Separator::from(&encode_newline(encoding).repeat(2)[..]));
    }
    if separator.encoding() == encoding || (separator.is_ascii() && encoding.is_ascii_compatible()) {
        return Ok(Separator::from(separator.bytes(heap)));
    }
    if separator == RString::interned(heap, b"\n", Encoding::US_ASCII) {
        return Ok(encode_newline(encoding));
    }
    let [stream_name, separator_name] = [encoding, separator.encoding()].map(jrun_text::encoding::display_name);
    Err(heap.argument_error(format!("encoding mismatch: {stream_name} IO with {separator_name} RS")))
}

fn skip_newlines(vm: &mut Vm, io: RIo, encoding: Encoding) -> Result<()> {
    let newline = encode_newline(encoding);
    while fill_text_to(vm, io, newline.len())? && io.get(vm).get_text_buffer().as_slice().starts_with(&newline) {
        io.get_mut(vm).get_text_buffer_mut().take(newline.len());
    }
    Ok(())
}

/// Returns the offset of the first `separator` from `start` on that begins a character.
#[inline]
fn find_separator(bytes: &[u8], mut start: usize, separator: &[u8], encoding: Encoding) -> Option<usize> {
    match separator {
        [] => None,
        [b'\n'] => Some(start + memchr::memchr(b'\n', bytes.get(start..)?)?),
        _ => loop {
            let offset = start + memchr::memmem::find(bytes.get(start..)?, separator)?;
            if characters::character_start(bytes, offset, encoding) == offset {
                return Some(offset);
            }
            start = offset + 1;
        },
    }
}

/// Returns whether `bytes` ends with a character that more bytes could complete.
fn ends_inside_character(bytes: &[u8], encoding: Encoding) -> bool {
    const MAX_CHARACTER_LENGTH: usize = 6;
    (bytes.len().saturating_sub(MAX_CHARACTER_LENGTH - 1)..bytes.len()).any(|start| {
        matches!(characters::scan(&bytes[start..], encoding), Scan::Incomplete)
            && characters::character_start(bytes, start, encoding) == start
    })
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Separator,
    Limit,
    EndOfStream,
}

/// Fills the text buffer until it starts with a whole line. Returns the length of that line, and what ends it.
#[inline]
fn find_line_end(
    vm: &mut Vm,
    io: RIo,
    separator: &[u8],
    mut limit: usize,
    encoding: Encoding,
) -> Result<(usize, LineEnd)> {
    /// How far a line may exceed its limit to complete a character.
    const MAX_EXTRA_LENGTH: usize = 16;
    let step = match separator {
        _ if limit != usize::MAX => Step::Character,
        [] => Step::All,
        [.., b'\n'] | [.., b'\n', 0] | [.., b'\n', 0, 0, 0] => Step::Line,
        _ => Step::Character,
    };
    let max_limit = limit.saturating_add(MAX_EXTRA_LENGTH);
    let (mut searched_length, mut searched_version, mut is_at_end) = (0, 0, false);
    loop {
        {
            let stream = io.get(vm);
            let buffer = stream.get_text_buffer();
            let bytes = &buffer.as_slice()[..buffer.len().min(limit)];
            let start = if buffer.get_version() == searched_version { searched_length } else { 0 };
            if let Some(offset) = find_separator(bytes, start, separator, encoding) {
                return Ok((offset + separator.len(), LineEnd::Separator));
            }
            searched_length = bytes.len().saturating_sub(separator.len());
            searched_version = buffer.get_version();
            if bytes.len() == limit {
                if limit == max_limit || !ends_inside_character(bytes, encoding) {
                    return Ok((limit, LineEnd::Limit));
                }
                limit += 1;
                continue;
            }
            if is_at_end {
                return Ok((bytes.len(), LineEnd::EndOfStream));
            }
        }
        is_at_end = !fill_text(vm, io, step)?;
    }
}

pub(crate) fn next_line(vm: &mut Vm, io: RIo, format: LineFormat) -> Result<Option<RString>> {
    let encoding = prepare_text_read(vm, io)?;
    let separator =
        format.separator.map_or(Ok(Separator::new()), |separator| encode_separator(vm, separator, encoding))?;
    if format.limit == 0 {
        return Ok(Some(RString::new(vm, b"", encoding)));
    }
    let is_paragraph = format.separator.is_some_and(RString::is_empty);
    if is_paragraph {
        skip_newlines(vm, io, encoding)?;
    }
    let (length, end) = find_line_end(vm, io, &separator, format.limit, encoding)?;
    if length == 0 {
        return Ok(None);
    }
    let line = {
        let stream = &mut *io.get_mut(vm);
        if end != LineEnd::Limit {
            stream.line_number = stream.line_number.wrapping_add(1);
            set_last_line_number(stream.line_number);
        }
        let mut bytes = stream.get_text_buffer_mut().take(length);
        if format.chomps && end == LineEnd::Separator {
            bytes = &bytes[..bytes.len() - separator.len()];
            bytes = bytes.strip_suffix(b"\r").filter(|_| separator[..] == *b"\n").unwrap_or(bytes);
        }
        RString::new(vm, bytes, encoding)
    };
    if is_paragraph {
        skip_newlines(vm, io, encoding)?;
    }
    Ok(Some(line))
}

#[method(IO, "gets")]
fn gets(vm: &mut Vm, this: RIo, values: &[Value], keywords: Keywords) -> Result<Option<RString>> {
    let format = LineFormat::parse(vm, values, keywords)?;
    next_line(vm, this, format).inspect(|&line| vm.set_last_line(line.into()))
}

#[method(IO, "readline")]
fn read_line(vm: &mut Vm, this: RIo, values: &[Value], keywords: Keywords) -> Result<RString> {
    keywords.take(vm, [sym!("chomp")])?;
    gets(vm, this, values, keywords)?.ok_or_else(|| create_eof_error(vm))
}

fn collect_lines(vm: &mut Vm, io: RIo, format: LineFormat) -> Result<RArray> {
    let lines = RArray::new(vm);
    while let Some(line) = next_line(vm, io, format)? {
        lines.push(vm, line);
    }
    Ok(lines)
}

#[method(IO, "readlines")]
fn read_lines(vm: &mut Vm, this: RIo, values: &[Value], keywords: Keywords) -> Result<RArray> {
    LineFormat::for_all(vm, values, keywords, "readlines").and_then(|format| collect_lines(vm, this, format))
}

#[method(IO, "readlines", singleton)]
fn read_lines_of_file(vm: &mut Vm, path: FilePath, values: &[Value], keywords: Keywords) -> Result<RArray> {
    let format = LineFormat::for_all(vm, values, keywords, "readlines")?;
    with_file(vm, path, libc::O_RDONLY, keywords, |vm, file| collect_lines(vm, file, format))
}

fn yield_lines(vm: &mut Vm, io: RIo, format: LineFormat, block: Block) -> Result {
    while let Some(line) = next_line(vm, io, format)? {
        vm.call_block(block, &[line.value()])?;
    }
    Ok(io.value())
}

#[method(IO, "each_line", "each")]
fn each_line(vm: &mut Vm, this: RIo, arguments: Arguments) -> Result {
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, this, sym!("each_line"), arguments) };
    let (values, keywords) = arguments.split_keywords();
    LineFormat::for_all(vm, values, keywords, "each_line").and_then(|format| yield_lines(vm, this, format, block))
}

#[method(IO, "foreach", singleton)]
fn each_line_of_file(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    let (values, keywords) = arguments.split_keywords();
    vm.check_arity(values.len(), 1, 3)?;
    let Some(block) = arguments.block else { return jrun_text::enumerator(vm, this, sym!("foreach"), arguments) };
    let (path, format) = (vm.coerce(values[0])?, LineFormat::for_all(vm, &values[1..], keywords, "foreach")?);
    with_file(vm, path, libc::O_RDONLY, keywords, |vm, file| yield_lines(vm, file, format, block))?;
    vm.set_last_line(Value::NIL);
    Ok(Value::NIL)
}

#[method(IO, "lineno")]
fn line_number(vm: &mut Vm, this: RIo) -> Result<i32> {
    stream::check_readable(vm, this).map(|()| this.get(vm).line_number)
}

#[method(IO, "lineno=")]
fn set_line_number(vm: &mut Vm, this: RIo, number: i32) -> Result<i32> {
    check_readable(vm, this)?;
    this.get_mut(vm).line_number = number;
    Ok(number)
}
