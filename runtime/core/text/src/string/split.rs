//! Cutting a String into fields or lines.

use std::ops::Range;

use jrun_vm::prelude::*;

use super::search::Needle;
use super::trim::{is_space, without_newline};
use crate::regexp::{self, Direction, Groups, RRegexp};
use crate::view::{Layout, Text, check_valid, snapshot, spell};

/// The value of `$;`.
#[derive(Default)]
struct FieldSeparator(Value);

trace_fields!(FieldSeparator: 0);

pub fn install(vm: &mut Vm) {
    for name in ["$;", "$-F"] {
        vm.define_global(name, |vm, _| Ok(vm.state::<FieldSeparator>().get(vm).0), Some(set_field_separator));
    }
}

fn set_field_separator(vm: &mut Vm, name: Symbol, mut value: Value) -> Result<()> {
    if !value.is_nil() {
        if Needle::exactly(vm, value).is_none() {
            value = vm
                .try_string(value)?
                .ok_or_else(|| vm.type_error(format!("value of {name} must be String or Regexp")))?
                .value();
        }
        vm.warn_deprecated(format!("non-nil '{name}' is deprecated"))?;
    }
    vm.state::<FieldSeparator>().get_mut(vm).0 = value;
    Ok(())
}

/// The value of `$/`.
#[inline]
pub fn record_separator(vm: &mut Vm) -> Result {
    vm.global(sym!("$/"))
}

/// The fields found so far.
struct Fields {
    source: RString,
    found: RArray,
    /// How many more separators may be used.
    remaining: usize,
}

impl Fields {
    #[inline]
    fn push(&mut self, heap: &Heap, range: Range<usize>) {
        self.found.push(heap, self.source.slice(heap, range));
    }

    /// Adds a field that a separator ends.
    #[inline]
    fn cut(&mut self, heap: &Heap, range: Range<usize>) {
        self.push(heap, range);
        self.remaining -= 1;
    }

    // Each of the following gives the offset at which the last field starts.

    fn by_space(&mut self, heap: &Heap) -> Result<usize> {
        if self.source.encoding() == Encoding::US_ASCII {
            check_valid(heap, self.source)?;
        }
        let text = Text::of(heap, self.source);
        let skip = |mut at: usize, spaces: bool| {
            if text.layout != Layout::Other {
                return Ok(at + text.bytes[at..].iter().take_while(|&&byte| is_space(byte.into()) == spaces).count());
            }
            while at < text.bytes.len() {
                match text.valid_code_at(heap, at)? {
                    (code, length) if is_space(code) == spaces => at += length,
                    _ => break,
                }
            }
            Ok::<_, Error>(at)
        };
        let mut start = skip(0, true)?;
        while self.remaining > 0 {
            let end = skip(start, false)?;
            if end == text.bytes.len() {
                break;
            }
            self.cut(heap, start..end);
            start = skip(end, true)?;
        }
        Ok(start)
    }

    fn by_string(&mut self, heap: &Heap, separator: RString) -> Result<usize> {
        check_valid(heap, self.source)?;
        let (text, separator, mut start) = (Text::of(heap, self.source), separator.bytes(heap), 0);
        while self.remaining > 0 && start < text.bytes.len() {
            let end =
                if separator.is_empty() { Some(start + text.length_at(start)) } else { text.find(separator, start) };
            let Some(end) = end else { break };
            self.cut(heap, start..end);
            start = end + separator.len();
        }
        Ok(start)
    }

    fn by_regexp(&mut self, vm: &mut Vm, regexp: RRegexp) -> Result<usize> {
        let (mut groups, mut start, mut from) = (Groups::new(), 0, 0);
        self.source = snapshot(vm, self.source);
        let length = self.source.len();
        while self.remaining > 0 && regexp::search(vm, regexp, self.source, from, Direction::Forward, &mut groups)? {
            let whole = groups.whole();
            if whole.is_empty() && whole.start == start {
                if start == length || from > start {
                    break;
                }
                from = start + Text::of(vm, self.source).length_at(start);
                continue;
            }
            self.cut(vm, start..whole.start.max(start));
            (1..groups.count()).filter_map(|index| groups.range(index)).for_each(|range| self.push(vm, range));
            (start, from) = (whole.end, whole.end);
            vm.poll()?;
        }
        Ok(start)
    }
}

#[method(String, "split")]
fn split(vm: &mut Vm, this: RString, pattern: Option<Value>, limit: Option<i32>, block: Option<Block>) -> Result {
    let limit = limit.unwrap_or(0);
    let remaining = usize::try_from(limit).ok().and_then(|limit| limit.checked_sub(1)).unwrap_or(usize::MAX);
    let mut fields = Fields { source: this, found: RArray::with_capacity(vm, 6), remaining };
    let mut pattern = pattern.and_then(Value::non_nil);
    if pattern.is_none() {
        pattern = vm.state::<FieldSeparator>().get(vm).0.non_nil();
        pattern.map_or(Ok(()), |_| vm.warn_deprecated("$; is set to non-nil value"))?;
    }
    let last = match pattern.filter(|_| limit != 1).map(|pattern| Needle::pattern(vm, pattern)).transpose()? {
        None if limit == 1 => 0,
        None => fields.by_space(vm)?,
        Some(Needle::Regexp(regexp)) if regexp::program(vm, regexp)?.source.is_empty() => {
            fields.by_string(vm, RString::binary(vm, ""))?
        }
        Some(Needle::Regexp(regexp)) => fields.by_regexp(vm, regexp)?,
        Some(Needle::String(separator)) => {
            check_valid(vm, separator)?;
            if this.compatible_encoding(separator).is_none() {
                check_valid(vm, this)?;
            }
            this.joint_encoding(vm, separator)?;
            match Text::of(vm, separator).code_at(0) == Some((0x20, separator.len())) {
                true => fields.by_space(vm)?,
                false => fields.by_string(vm, separator)?,
            }
        }
    };
    if !fields.source.is_empty() {
        fields.push(vm, last..fields.source.len());
    }
    let found = fields.found;
    while limit == 0 && found.at(-1).as_string().is_some_and(RString::is_empty) {
        found.pop();
    }
    let Some(block) = block else { return Ok(found.value()) };
    let length = this.len();
    for field in found.iter() {
        vm.call_block(block, &[field])?;
        super::check_unmodified(vm, this, length)?;
    }
    Ok(this.value())
}

/// Finds the lines of a String.
struct Lines {
    source: RString,
    /// Without one, the whole String is a line. An empty one stands for blank lines.
    separator: Option<RString>,
    chomp: bool,
    position: usize,
}

impl Lines {
    fn new(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result<Self> {
        let (values, keywords) = arguments.split_keywords();
        vm.check_arity(values.len(), 0, 1)?;
        let [chomp] = keywords.take(vm, [sym!("chomp")])?;
        let given = values.first().copied().map_or_else(|| record_separator(vm), Ok)?;
        let mut separator = given.non_nil().map(|separator| vm.coerce::<RString>(separator)).transpose()?;
        if let Some(known) = separator.filter(|_| !this.is_empty()) {
            if values.is_empty() && !this.encoding().is_ascii_compatible() && known.bytes(vm) == b"\n" {
                separator = Some(crate::encoding::transcode(vm, known, this.encoding())?);
            } else {
                this.joint_encoding(vm, known)?;
                separator = Some(snapshot(vm, known));
            }
        }
        Ok(Self { source: this, separator, chomp: chomp.is_some_and(Value::is_truthy), position: 0 })
    }

    /// The end of the next line without and with its separator, and where the one after it starts.
    #[inline]
    fn find(&self, heap: &Heap, text: Text<'_>) -> Option<(usize, usize, usize)> {
        let separator = self.separator?.bytes(heap);
        if separator.is_empty() {
            return self.find_paragraph(text);
        }
        let found = text.find(separator, self.position)?;
        let end = found + separator.len();
        let is_newline = self.chomp && *separator == *spell(b'\n', text.encoding);
        Some((
            if is_newline { without_newline(text, end).unwrap_or(found).max(self.position) } else { found },
            end,
            end,
        ))
    }

    fn find_paragraph(&self, text: Text<'_>) -> Option<(usize, usize, usize)> {
        let after = |at: usize, wanted: u8| {
            text.code_at(at).filter(|&(code, _)| code == wanted.into()).map(|(_, length)| at + length)
        };
        let after_newline = |at: usize| after(after(at, b'\r').unwrap_or(at), b'\n');
        let mut starts = text.after(self.position).ranges().map(|range| self.position + range.start);
        let (content, end) = starts.find_map(|at| Some((at, after_newline(after_newline(at)?)?)))?;
        Some((content, end, std::iter::successors(Some(end), |&at| after_newline(at)).last()?))
    }

    #[inline]
    fn next(&mut self, heap: &Heap) -> Option<RString> {
        let (start, length) = (self.position, self.source.len());
        if start >= length + usize::from(self.separator.is_none()) {
            return None;
        }
        let (content, end, next) = self.find(heap, Text::of(heap, self.source)).unwrap_or((length, length, length + 1));
        self.position = next;
        Some(self.source.slice(heap, start..if self.chomp { content } else { end }))
    }
}

#[method(String, "each_line")]
fn each_line(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result {
    let Some(block) = arguments.block else { return crate::enumerator(vm, this, sym!("each_line"), arguments) };
    let mut lines = Lines::new(vm, this, arguments)?;
    lines.source = snapshot(vm, this);
    while let Some(line) = lines.next(vm) {
        vm.call_block(block, &[line.value()])?;
    }
    Ok(this.value())
}

#[method(String, "lines")]
fn lines(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result {
    if arguments.block.is_some() {
        return each_line(vm, this, arguments);
    }
    let mut lines = Lines::new(vm, this, arguments)?;
    Ok(RArray::collect(vm, std::iter::from_fn(|| lines.next(vm))).value())
}
