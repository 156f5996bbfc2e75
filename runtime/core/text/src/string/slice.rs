//! Reading, replacing and removing a part of a String that is chosen by characters.

use std::ops::Range;

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;

use super::search;
use crate::regexp::{Match, RRegexp};
use crate::view::{Bounds, Layout, Text};

/// Replaces the bytes in `range` by `replacement`, with the checks of `[]=`.
pub fn splice(heap: &Heap, this: RString, range: Range<usize>, replacement: RString) -> Result<()> {
    heap.check_frozen(this)?;
    let encoding = this.joint_encoding(heap, replacement)?;
    let stays_ascii = this.known_code_range() == Some(CodeRange::Ascii) && replacement.is_ascii();
    if range.len() == replacement.len() && this != replacement {
        this.with_bytes_mut(heap, |bytes| bytes[range].copy_from_slice(replacement.bytes(heap)));
    } else {
        this.splice(heap, range, replacement.bytes(heap));
    }
    this.set_encoding(encoding);
    this.set_code_range(stays_ascii.then_some(CodeRange::Ascii));
    Ok(())
}

#[inline(always)]
fn character_at(text: Text<'_>, index: i64) -> Option<Range<usize>> {
    let start = text.signed_offset(index).filter(|&start| start < text.bytes.len())?;
    Some(start..start + text.length_at(start))
}

#[inline]
fn within_bounds(text: Text<'_>, bounds: Bounds) -> Option<Range<usize>> {
    if text.layout == Layout::Bytes {
        return bounds.resolve(text.bytes.len());
    }
    let start = text.signed_offset(bounds.begin)?;
    let end = match (bounds.end.saturating_add(i64::from(!bounds.exclusive)), bounds.end < 0) {
        (0, true) => text.bytes.len(),
        (end, true) => text.signed_offset(end).unwrap_or(0),
        (end, false) => text.signed_offset(end).unwrap_or(text.bytes.len()),
    };
    Some(start..end.max(start))
}

/// What the arguments of `[]` select.
pub enum Selection {
    Index(i64),
    Span(i64, i64),
    Range(RRange, Bounds),
    Substring(RString),
    Group(RRegexp, Value),
}

impl Selection {
    #[inline(always)]
    pub fn new(vm: &mut Vm, first: Value, second: Option<Value>) -> Result<Self> {
        match (first.as_fixnum(), second.map(Value::as_fixnum)) {
            (Some(index), None) => Ok(Self::Index(index)),
            (Some(index), Some(Some(count))) => Ok(Self::Span(index, count)),
            _ => Self::convert(vm, first, second),
        }
    }

    fn convert(vm: &mut Vm, first: Value, second: Option<Value>) -> Result<Self> {
        Ok(if let Some(regexp) = first.as_gc() {
            Self::Group(regexp, second.unwrap_or(Value::fixnum(0)))
        } else if let Some(count) = second {
            Self::Span(vm.coerce(first)?, vm.coerce(count)?)
        } else if let Some(needle) = first.as_string() {
            Self::Substring(needle)
        } else if let Some(range) = RRange::from_value(vm, first) {
            Self::Range(range, Bounds::exactly(range).map_or_else(|| Bounds::of(vm, range), Ok)?)
        } else {
            Self::Index(vm.coerce(first)?)
        })
    }

    /// The selected bytes. A Regexp sets `$~`.
    #[inline(always)]
    fn locate(&self, vm: &mut Vm, this: RString) -> Result<Option<Range<usize>>> {
        Ok(match *self {
            Self::Index(index) => character_at(Text::of(vm, this), index),
            Self::Span(index, count) => {
                usize::try_from(count).ok().and_then(|count| Text::of(vm, this).span(index, count))
            }
            Self::Range(_, bounds) => within_bounds(Text::of(vm, this), bounds),
            Self::Substring(needle) => search::find(vm, this, needle, 0)?.map(|start| start..start + needle.len()),
            Self::Group(regexp, group) => locate_group(vm, this, regexp, group)?,
        })
    }
}

fn locate_group(vm: &mut Vm, this: RString, regexp: RRegexp, group: Value) -> Result<Option<Range<usize>>> {
    let Some(found) = Match::search(vm, regexp, this, 0)? else { return Ok(None) };
    let index = found.group_number(vm, group)?;
    Ok(found.signed_index(index).and_then(|index| found.range(vm, index)).filter(|range| range.end <= this.len()))
}

#[inline(always)]
fn element_by_position(heap: &Heap, this: Value, [first, second, _]: [Value; 3]) -> Option<Value> {
    let this = this.as_string()?;
    let text = Text::of(heap, this);
    let range = match (first.as_fixnum(), second.defined()) {
        (Some(index), None) => character_at(text, index),
        (Some(index), Some(count)) => text.span(index, count.as_fixnum()?.try_into().ok()?),
        (None, None) => within_bounds(text, Bounds::exactly(RRange::from_value(heap, first)?)?),
        (None, Some(_)) => return None,
    };
    Some(range.map(|range| this.slice(heap, range)).into())
}

#[method(String, "[]", "slice", shortcut = element_by_position)]
pub fn element(vm: &mut Vm, this: RString, first: Value, second: Option<Value>) -> Result<Option<RString>> {
    let selection = Selection::new(vm, first, second)?;
    let range = selection.locate(vm, this)?;
    Ok(range.map(|range| match selection {
        Selection::Substring(needle) => needle.copy(vm),
        _ => this.slice(vm, range),
    }))
}

#[method(String, "chr")]
fn first_character(heap: &Heap, this: RString) -> RString {
    this.slice(heap, character_at(Text::of(heap, this), 0).unwrap_or(0..0))
}

#[method(String, "slice!", mutates)]
fn remove(vm: &mut Vm, this: RString, first: Value, second: Option<Value>) -> Result<Option<RString>> {
    vm.check_frozen(this)?;
    let selection = Selection::new(vm, first, second)?;
    let Some(range) = selection.locate(vm, this)? else { return Ok(None) };
    vm.check_frozen(this)?;
    let removed = match selection {
        Selection::Substring(needle) => needle.copy(vm),
        _ => this.slice(vm, range.clone()),
    };
    match range {
        Range { start: 0, end } => this.retain(end..this.len()),
        Range { start, end } if end == this.len() => this.retain(0..start),
        _ => splice(vm, this, range, RString::new(vm, b"", this.encoding()))?,
    }
    Ok(Some(removed))
}

#[cold]
pub fn outside_error(heap: &Heap, index: i64) -> Error {
    heap.index_error(format!("index {index} out of string"))
}

#[cold]
pub fn range_outside_error(vm: &mut Vm, range: RRange) -> Error {
    vm.inspect_text(range.value()).map_or_else(|error| error, |shown| vm.range_error(format!("{shown} out of range")))
}

/// The bytes of a group that `[]=` replaces.
fn group_to_replace(vm: &mut Vm, this: RString, regexp: RRegexp, group: Value) -> Result<Range<usize>> {
    let found = Match::search(vm, regexp, this, 0)?.ok_or_else(|| vm.index_error("regexp not matched"))?;
    let number = found.group_number(vm, group)?;
    let index = found.signed_index(number).ok_or_else(|| vm.index_error(format!("index {number} out of regexp")))?;
    found.range(vm, index).ok_or_else(|| vm.index_error(format!("regexp group {index} not matched")))
}

#[method(String, "[]=", mutates)]
fn set_element(vm: &mut Vm, this: RString, first: Value, second: Value, third: Option<Value>) -> Result {
    let value = third.unwrap_or(second);
    let range = match Selection::new(vm, first, third.map(|_| second))? {
        Selection::Index(index) => return replace_span(vm, this, index, 1, value),
        Selection::Span(index, count) => return replace_span(vm, this, index, count, value),
        Selection::Group(regexp, group) => group_to_replace(vm, this, regexp, group)?,
        selection @ Selection::Range(range, _) => {
            selection.locate(vm, this)?.ok_or_else(|| range_outside_error(vm, range))?
        }
        selection => selection.locate(vm, this)?.ok_or_else(|| vm.index_error("string not matched"))?,
    };
    let replacement = vm.coerce(value)?;
    splice(vm, this, range.start.min(this.len())..range.end.min(this.len()), replacement).map(|()| value)
}

fn replace_span(vm: &mut Vm, this: RString, index: i64, count: i64, value: Value) -> Result {
    let count = usize::try_from(count).map_err(|_| vm.index_error(format!("negative length {count}")))?;
    let replacement = vm.coerce(value)?;
    this.joint_encoding(vm, replacement)?;
    let range = Text::of(vm, this).span(index, count).ok_or_else(|| outside_error(vm, index))?;
    splice(vm, this, range, replacement).map(|()| value)
}

#[method(String, "insert", mutates)]
fn insert(heap: &Heap, this: RString, index: i64, other: RString) -> Result<RString> {
    this.joint_encoding(heap, other)?;
    let offset = match index {
        -1 => this.len(),
        _ => {
            let index = index + i64::from(index < 0);
            Text::of(heap, this).signed_offset(index).ok_or_else(|| outside_error(heap, index))?
        }
    };
    splice(heap, this, offset..offset, other).map(|()| this)
}
