//! Removing characters from the ends of a String.

use std::ops::Range;

use jrun_vm::object::{CodeRange, characters};
use jrun_vm::prelude::*;

use super::character_set::Selector;
use super::search::{has_prefix, has_suffix};
use super::split::record_separator;
use crate::view::{Layout, Text, spell};

/// Declares a method that copies the bytes which `$kept` gives, and its twin with `!` that keeps only them.
macro_rules! trimming {
    ($name:literal $copy:ident $(or $shortcut:ident)?, $bang:literal $in_place:ident, ($context:ident: $($access:tt)+), ($($parameters:tt)*), |$this:ident| $kept:expr) => {
        #[method(String, $name $(, shortcut = $shortcut)?)]
        fn $copy($context: $($access)+, this: RString, $($parameters)*) -> Result<RString> {
            let $this = this;
            let kept = $kept;
            Ok(this.slice($context, kept))
        }

        #[method(String, $bang, mutates)]
        fn $in_place($context: $($access)+, this: RString, $($parameters)*) -> Result<Option<RString>> {
            $context.check_frozen(this)?;
            let $this = this;
            let kept = $kept;
            $context.check_frozen(this)?;
            Ok((kept.len() != this.len()).then(|| {
                this.retain(kept);
                this
            }))
        }
    };
}

trimming!("strip" strip or strip_ascii, "strip!" strip_in_place, (vm: &mut Vm), (sets: &[Value]), |string| stripped(vm, string, sets, true, true)?);
trimming!("lstrip" lstrip, "lstrip!" lstrip_in_place, (vm: &mut Vm), (sets: &[Value]), |string| stripped(vm, string, sets, true, false)?);
trimming!("rstrip" rstrip, "rstrip!" rstrip_in_place, (vm: &mut Vm), (sets: &[Value]), |string| stripped(vm, string, sets, false, true)?);
trimming!("chomp" chomp, "chomp!" chomp_in_place, (vm: &mut Vm), (separator: Option<Value>), |string| 0..chomped(vm, string, separator)?);
trimming!("chop" chop, "chop!" chop_in_place, (heap: &Heap), (), |string| 0..chopped(Text::of(heap, string)));
trimming!("delete_prefix" delete_prefix, "delete_prefix!" delete_prefix_in_place, (heap: &Heap), (prefix: RString), |string| {
    deleted_prefix_length(heap, string, prefix)?..string.len()
});
trimming!("delete_suffix" delete_suffix, "delete_suffix!" delete_suffix_in_place, (heap: &Heap), (suffix: RString), |string| {
    0..string.len() - if suffix.code_range() != CodeRange::Broken && has_suffix(heap, string, suffix)? { suffix.len() } else { 0 }
});

#[inline]
fn deleted_prefix_length(heap: &Heap, this: RString, prefix: RString) -> Result<usize> {
    let is_compatible = |string: RString| string.encoding().is_ascii_compatible();
    let is_present = if prefix.code_range() == CodeRange::Broken && is_compatible(this) && is_compatible(prefix) {
        this.code_range() == CodeRange::Broken && Text::of(heap, this).starts_with(prefix.bytes(heap))
    } else {
        has_prefix(heap, this, prefix)?
    };
    Ok(if is_present { prefix.len() } else { 0 })
}

fn strip_ascii(heap: &Heap, this: Value, [set, ..]: [Value; 3]) -> Option<Value> {
    let this = this.as_string().filter(|this| set.is_undefined() && this.is_ascii())?;
    Some(this.slice(heap, without_blanks(this.bytes(heap), true, true)).value())
}

#[inline(always)]
fn without_blanks(bytes: &[u8], left: bool, right: bool) -> Range<usize> {
    let start = bytes.iter().take_while(|&&byte| left && is_blank(byte.into())).count();
    start..bytes.len() - bytes[start..].iter().rev().take_while(|&&byte| right && is_blank(byte.into())).count()
}

#[inline(always)]
fn is_blank(code: u32) -> bool {
    code == 0 || is_space(code)
}

#[inline(always)]
pub fn is_space(code: u32) -> bool {
    matches!(code, 0x09..=0x0d | 0x20)
}

#[inline]
fn stripped(vm: &mut Vm, this: RString, sets: &[Value], left: bool, right: bool) -> Result<Range<usize>> {
    if !sets.is_empty() {
        let selector = Selector::new(vm, this, sets)?;
        return strip_characters(vm, this, left, right, &|code| selector.contains(code));
    }
    let Text { bytes, layout, encoding } = Text::of(vm, this);
    if layout == Layout::Other || encoding.is_dummy() {
        return strip_characters(vm, this, left, right, &is_blank);
    }
    if right && this.known_code_range() != Some(CodeRange::Ascii) {
        check_strippable(vm, this)?;
    }
    Ok(without_blanks(bytes, left, right))
}

fn check_strippable(heap: &Heap, this: RString) -> Result<()> {
    super::case::check_not_dummy(heap, this.encoding())?;
    match this.code_range() {
        CodeRange::Broken => Err(heap
            .error(heap.classes().compatibility_error, format!("invalid byte sequence in {}", this.encoding().name()))),
        _ => Ok(()),
    }
}

fn strip_characters(
    heap: &Heap,
    this: RString,
    left: bool,
    right: bool,
    removes: &dyn Fn(u32) -> bool,
) -> Result<Range<usize>> {
    let (text, mut kept) = (Text::of(heap, this), 0..this.len());
    while left && !kept.is_empty() {
        let (code, length) = text.valid_code_at(heap, kept.start)?;
        if !removes(code) {
            break;
        }
        kept.start += length;
    }
    if right {
        check_strippable(heap, this)?;
        let starts = text.ranges_before(kept.end).map(|range| range.start);
        let goes = |&start: &usize| start >= kept.start && text.code_at(start).is_some_and(|(code, _)| removes(code));
        kept.end = starts.take_while(goes).last().unwrap_or(kept.end);
    }
    Ok(kept)
}

/// The end of `text` without a last character `ascii`, if it has one.
#[inline]
fn without_last(text: Text<'_>, end: usize, ascii: u8) -> Option<usize> {
    if characters::unit_length(text.encoding) == 1 {
        return (text.bytes[..end].last() == Some(&ascii)).then(|| end - 1);
    }
    let character = spell(ascii, text.encoding);
    text.part(0..end).ends_with(&character).then(|| end - character.len())
}

/// The end of `text` without a last `\n` or `\r\n`, if it has one.
#[inline]
pub fn without_newline(text: Text<'_>, end: usize) -> Option<usize> {
    without_last(text, end, b'\n').map(|end| without_last(text, end, b'\r').unwrap_or(end))
}

fn chopped(text: Text<'_>) -> usize {
    without_newline(text, text.bytes.len())
        .unwrap_or_else(|| text.start_of_sequence(text.bytes.len().saturating_sub(1)))
}

fn chomped(vm: &mut Vm, this: RString, separator: Option<Value>) -> Result<usize> {
    let separator = match separator {
        Some(separator) => separator,
        None => record_separator(vm)?,
    };
    let Some(separator) = separator.non_nil().map(|separator| vm.coerce::<RString>(separator)).transpose()? else {
        return Ok(this.len());
    };
    let (text, end) = (Text::new(this.bytes(vm), this.encoding()), this.len());
    Ok(match separator.bytes(vm) {
        [] => std::iter::successors(Some(end), |&end| without_newline(text, end)).last().unwrap_or(end),
        bytes if bytes == b"\n" || *bytes == *spell(b'\n', separator.encoding()) => {
            without_newline(text, end).or_else(|| without_last(text, end, b'\r')).unwrap_or(end)
        }
        bytes
            if bytes.len() <= end
                && has_suffix(vm, this, separator)?
                && separator.code_range() != CodeRange::Broken =>
        {
            end - bytes.len()
        }
        _ => end,
    })
}
