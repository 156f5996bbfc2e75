//! Finding a String or a Regexp in a String.

use std::ops::Range;

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;
use smallvec::SmallVec;

use super::bytes::check_boundary;
use crate::regexp::{self, Direction, Match, RRegexp};
use crate::view::{Text, resolve_position};

/// A Regexp, or a String that stands for itself.
#[derive(Clone, Copy)]
pub enum Needle {
    String(RString),
    Regexp(RRegexp),
}

impl FromValue for Needle {
    #[inline(always)]
    fn exactly(_: &Heap, value: Value) -> Option<Self> {
        value.as_string().map(Self::String).or_else(|| value.as_gc().map(Self::Regexp))
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        vm.coerce(value).map(Self::String)
    }
}

impl Needle {
    /// The pattern of `sub`, `scan`, `split` or `match`.
    #[inline]
    pub fn pattern(vm: &mut Vm, value: Value) -> Result<Self> {
        match Self::exactly(vm, value) {
            Some(needle) => Ok(needle),
            None => vm.try_string(value)?.map(Self::String).ok_or_else(|| vm.wrong_type_error(value, "Regexp")),
        }
    }

    /// The nearest occurrence from the byte `offset` on, in the given direction. A Regexp sets `$~`.
    #[inline]
    fn locate(
        self,
        vm: &mut Vm,
        this: RString,
        offset: Option<usize>,
        direction: Direction,
    ) -> Result<Option<Range<usize>>> {
        let range = |start: usize, needle: RString| start..start + needle.len();
        Ok(match (self, offset) {
            (Self::String(_), None) => None,
            (Self::Regexp(_), None) => {
                vm.set_last_match(Value::NIL);
                None
            }
            (Self::Regexp(regexp), Some(offset)) => {
                Match::search_in(vm, regexp, this, offset, direction)?.map(|found| found.whole(vm))
            }
            (Self::String(needle), Some(offset)) if direction == Direction::Backward => {
                let text = searchable(vm, this, needle)?;
                text.and_then(|text| text.rfind(needle.bytes(vm), offset)).map(|start| range(start, needle))
            }
            (Self::String(needle), Some(offset)) => find(vm, this, needle, offset)?.map(|start| range(start, needle)),
        })
    }
}

/// The text of `this`, unless `needle` is broken and so occurs nowhere.
#[inline]
fn searchable(heap: &Heap, this: RString, needle: RString) -> Result<Option<Text<'_>>> {
    this.joint_encoding(heap, needle)?;
    Ok((needle.code_range() != CodeRange::Broken).then(|| Text::of(heap, this)))
}

/// The byte offset of `needle` in `this`, at or after `from`.
#[inline]
pub fn find(heap: &Heap, this: RString, needle: RString, from: usize) -> Result<Option<usize>> {
    Ok(searchable(heap, this, needle)?.and_then(|text| text.find(needle.bytes(heap), from)))
}

#[method(String, "include?", effect = reads)]
fn includes(heap: &Heap, this: RString, needle: RString) -> Result<bool> {
    Ok(find(heap, this, needle, 0)?.is_some())
}

fn character_index(heap: &Heap, this: RString, found: Option<Range<usize>>) -> Option<usize> {
    found.map(|range| Text::of(heap, this).index_of(range.start.min(this.len())))
}

fn index_of_string(heap: &Heap, this: Value, [needle, from, _]: [Value; 3]) -> Option<Value> {
    let (this, needle) = (this.as_string()?, needle.as_string()?);
    let text = Text::of(heap, this);
    let offset = from.defined().map_or(Some(0), |from| text.signed_offset(from.as_fixnum()?))?;
    Some(find(heap, this, needle, offset).ok()?.map(|found| text.index_of(found)).into())
}

#[method(String, "index", shortcut = index_of_string)]
fn index(vm: &mut Vm, this: RString, needle: Needle, from: Option<i64>) -> Result<Option<usize>> {
    let offset = from.map_or(Some(0), |from| Text::of(vm, this).signed_offset(from));
    let found = needle.locate(vm, this, offset, Direction::Forward)?;
    Ok(character_index(vm, this, found))
}

#[method(String, "rindex")]
fn rindex(vm: &mut Vm, this: RString, needle: Needle, from: Option<i64>) -> Result<Option<usize>> {
    let offset = from
        .map_or(Some(this.len()), |from| Text::of(vm, this).signed_offset(from).or((from > 0).then_some(this.len())));
    let found = needle.locate(vm, this, offset, Direction::Backward)?;
    Ok(character_index(vm, this, found))
}

fn byte_index(
    vm: &mut Vm,
    this: RString,
    needle: Needle,
    offset: Option<usize>,
    direction: Direction,
) -> Result<Option<usize>> {
    offset.map_or(Ok(()), |offset| check_boundary(vm, this, offset))?;
    Ok(needle.locate(vm, this, offset, direction)?.map(|range| range.start))
}

#[method(String, "byteindex")]
fn byteindex(vm: &mut Vm, this: RString, needle: Needle, from: Option<i64>) -> Result<Option<usize>> {
    byte_index(vm, this, needle, resolve_position(from.unwrap_or(0), this.len()), Direction::Forward)
}

#[method(String, "byterindex")]
fn byterindex(vm: &mut Vm, this: RString, needle: Needle, from: Option<i64>) -> Result<Option<usize>> {
    let offset = resolve_position(from.unwrap_or(i64::MAX).min(this.len() as i64), this.len());
    byte_index(vm, this, needle, offset, Direction::Backward)
}

/// `start_with?` or `end_with?` of Strings only.
#[inline(always)]
fn has_any(
    heap: &Heap,
    this: Value,
    affixes: [Value; 3],
    has: fn(&Heap, RString, RString) -> Result<bool>,
) -> Option<Value> {
    for affix in affixes.into_iter().map_while(Value::defined) {
        if has(heap, this.as_string()?, affix.as_string()?).ok()? {
            return Some(Value::TRUE);
        }
    }
    Some(Value::FALSE)
}

fn starts_with_string(heap: &Heap, this: Value, prefixes: [Value; 3]) -> Option<Value> {
    has_any(heap, this, prefixes, has_prefix)
}

fn ends_with_string(heap: &Heap, this: Value, suffixes: [Value; 3]) -> Option<Value> {
    has_any(heap, this, suffixes, has_suffix)
}

#[method(String, "start_with?", shortcut = starts_with_string)]
pub fn starts_with(vm: &mut Vm, this: RString, prefixes: &[Value]) -> Result<bool> {
    for &prefix in prefixes {
        let found = match vm.coerce(prefix)? {
            Needle::Regexp(regexp) => Match::search_in(vm, regexp, this, 0, Direction::Here)?.is_some(),
            Needle::String(prefix) => has_prefix(vm, this, prefix)?,
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

#[inline]
pub fn has_prefix(heap: &Heap, this: RString, prefix: RString) -> Result<bool> {
    this.joint_encoding(heap, prefix)?;
    Ok(this.bytes(heap).starts_with(prefix.bytes(heap))
        && (prefix.is_ascii() || Text::of(heap, this).is_boundary(prefix.len())))
}

#[inline]
pub fn has_suffix(heap: &Heap, this: RString, suffix: RString) -> Result<bool> {
    this.joint_encoding(heap, suffix)?;
    let ends_alike = this.bytes(heap).ends_with(suffix.bytes(heap));
    Ok(ends_alike
        && ((suffix.is_ascii() && this.encoding() == Encoding::UTF_8)
            || Text::of(heap, this).ends_with(suffix.bytes(heap))))
}

#[method(String, "end_with?", shortcut = ends_with_string)]
pub fn ends_with(vm: &mut Vm, this: RString, suffixes: &[Value]) -> Result<bool> {
    for &suffix in suffixes {
        let suffix = vm.coerce(suffix)?;
        if has_suffix(vm, this, suffix)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn partition_at(vm: &mut Vm, this: RString, separator: Value, direction: Direction) -> Result<RArray> {
    let needle = match Needle::exactly(vm, separator) {
        Some(needle) => needle,
        None => {
            let string = vm.try_string(separator)?;
            Needle::String(
                string.ok_or_else(|| vm.type_error(format!("type mismatch: {} given", vm.class_name(separator))))?,
            )
        }
    };
    let near = if direction == Direction::Backward { this.len() } else { 0 };
    let found = needle.locate(vm, this, Some(near), direction)?.filter(|range| range.end <= this.len());
    let far = this.len().saturating_sub(near);
    let range = found.clone().unwrap_or(far..far);
    let middle = match needle {
        Needle::String(needle) if found.is_some() => needle.copy(vm),
        _ => this.slice(vm, range.clone()),
    };
    Ok(RArray::collect(vm, [this.slice(vm, 0..range.start), middle, this.slice(vm, range.end..this.len())]))
}

#[method(String, "partition")]
fn partition(vm: &mut Vm, this: RString, separator: Value) -> Result<RArray> {
    partition_at(vm, this, separator, Direction::Forward)
}

#[method(String, "rpartition")]
fn rpartition(vm: &mut Vm, this: RString, separator: Value) -> Result<RArray> {
    partition_at(vm, this, separator, Direction::Backward)
}

#[method(String, "=~")]
pub fn match_operator(vm: &mut Vm, this: RString, pattern: Value) -> Result {
    match Needle::exactly(vm, pattern) {
        Some(Needle::String(_)) => Err(vm.type_error("type mismatch: String given")),
        Some(Needle::Regexp(regexp)) => regexp::match_index(vm, regexp, this.value()).map(Value::from),
        None => vm.call(pattern, sym!("=~"), &[this.value()]),
    }
}

/// The pattern of `match`, where a String is the source of a Regexp.
#[inline]
fn compiled_pattern(vm: &mut Vm, pattern: Value) -> Result<RRegexp> {
    match Needle::pattern(vm, pattern)? {
        Needle::Regexp(regexp) => Ok(regexp),
        Needle::String(source) => regexp::new(vm, source, 0),
    }
}

#[method(String, "match")]
pub fn match_pattern(vm: &mut Vm, this: RString, arguments: &[Value], block: Option<Block>) -> Result {
    let Some((&pattern, others)) = arguments.split_first() else { return vm.check_arity(0, 1, 2).map(|()| Value::NIL) };
    let regexp = compiled_pattern(vm, pattern)?;
    let arguments: SmallVec<Value, 2> = std::iter::once(this.value()).chain(others.iter().copied()).collect();
    let found = vm.call(regexp.value(), sym!("match"), &arguments)?;
    match block.filter(|_| !found.is_nil()) {
        Some(block) => vm.call_block(block, &[found]),
        None => Ok(found),
    }
}

fn matches_regexp(heap: &Heap, this: Value, [pattern, position, _]: [Value; 3]) -> Option<Value> {
    regexp::matches_string(heap, pattern, [this, position, position])
}

#[method(String, "match?", shortcut = matches_regexp)]
pub fn matches(vm: &mut Vm, this: RString, pattern: Value, position: Option<i64>) -> Result<bool> {
    let regexp = compiled_pattern(vm, pattern)?;
    regexp::matches(vm, regexp, this.value(), position)
}
