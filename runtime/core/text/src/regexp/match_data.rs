//! MatchData. It owns no Rust memory, so one that nobody looks at costs a single small allocation.

use std::cell::Cell;
use std::ops::Range;

use jrun_vm::bytecode::MatchPart;
use jrun_vm::prelude::*;

use super::search::range_of;
use super::{Direction, Groups, Name, RRegexp, program, search, union};
use crate::string::inspect;
use crate::view::{Bounds, Text, resolve_position, snapshot};

const INLINE_GROUPS: usize = 5;

#[derive(Clone)]
pub struct Match {
    /// The Regexp. After a search for a String it is `nil` until someone asks for it.
    pattern: Cell<Value>,
    /// Frozen.
    subject: RString,
    count: usize,
    first_groups: [[u32; 2]; INLINE_GROUPS],
    /// An Array of the offsets of the other groups, or `nil`.
    further_groups: Value,
}

trace_fields!(Match: pattern, subject, further_groups);

/// The group with this name: the last one that took part in the match, or else the last.
pub fn named_group(names: &[Name], name: &[u8], took_part: impl Fn(usize) -> bool) -> Option<usize> {
    let groups = &names.iter().find(|known| *known.text == *name)?.groups;
    groups.iter().copied().rfind(|&group| took_part(group)).or(groups.last().copied())
}

#[cold]
pub fn unknown_group_error(heap: &Heap, name: &[u8]) -> Error {
    unknown_encoded_group_error(heap, name, Encoding::UTF_8)
}

#[cold]
fn unknown_encoded_group_error(heap: &Heap, name: &[u8], encoding: Encoding) -> Error {
    let mut message = RString::new(heap, name, encoding);
    if !message.is_ascii() && encoding != crate::encoding::result_encoding(heap) {
        let literal = inspect::inspect(heap, message);
        message = literal.slice(heap, 1..literal.len() - 1);
    }
    message.splice(heap, 0..0, b"undefined group name reference: ");
    heap.error_with(heap.classes().index_error, message.value())
}

impl Match {
    #[inline]
    pub fn new(heap: &Heap, pattern: Value, subject: RString, groups: &Groups) -> Self {
        let mut first_groups = [[u32::MAX; 2]; INLINE_GROUPS];
        first_groups.iter_mut().zip(&groups.0).for_each(|(slot, group)| *slot = *group);
        let further = groups.0.get(INLINE_GROUPS..).filter(|further| !further.is_empty());
        Self {
            pattern: Cell::new(pattern),
            subject: snapshot(heap, subject),
            count: groups.count(),
            first_groups,
            further_groups: further.map(|further| RArray::collect(heap, further.as_flattened().iter().copied())).into(),
        }
    }

    #[inline]
    pub fn to_object(self, heap: &Heap) -> Gc<Self> {
        Gc::new(heap, heap.classes().match_data, self)
    }

    /// Looks for `regexp` from the byte `from` on, and sets `$~`.
    #[inline]
    pub fn search(vm: &mut Vm, regexp: RRegexp, subject: RString, from: usize) -> Result<Option<Gc<Self>>> {
        Self::search_in(vm, regexp, subject, from, Direction::Forward)
    }

    pub fn search_in(
        vm: &mut Vm,
        regexp: RRegexp,
        subject: RString,
        from: usize,
        direction: Direction,
    ) -> Result<Option<Gc<Self>>> {
        let mut groups = Groups::new();
        let found = search(vm, regexp, subject, from, direction, &mut groups)?
            .then(|| Self::new(vm, regexp.value(), subject, &groups).to_object(vm));
        vm.set_last_match(found.into());
        Ok(found)
    }

    /// The bytes of a group, if it exists and took part.
    #[inline]
    pub fn range(&self, heap: &Heap, index: usize) -> Option<Range<usize>> {
        let Some(further) = index.checked_sub(INLINE_GROUPS) else { return range_of(self.first_groups[index]) };
        let offsets = self.further_groups.as_array()?.items(heap).chunks(2).nth(further)?;
        range_of([offsets[0].as_fixnum()? as u32, offsets[1].as_fixnum()? as u32])
    }

    #[inline]
    pub fn whole(&self, heap: &Heap) -> Range<usize> {
        self.range(heap, 0).unwrap_or(0..0)
    }

    #[inline]
    fn group(&self, heap: &Heap, index: usize) -> Option<RString> {
        self.range(heap, index).map(|range| self.subject.slice(heap, range))
    }

    pub fn character_index(&self, heap: &Heap, offset: usize) -> usize {
        Text::of(heap, self.subject).index_of(offset)
    }

    /// The group that `number` stands for, counted from the end when negative. No negative number means the whole.
    #[inline]
    pub fn signed_index(&self, number: i64) -> Option<usize> {
        resolve_position(number, self.count).filter(|&index| index < self.count && (number >= 0 || index > 0))
    }

    fn names<'a>(&self, heap: &Heap) -> Result<&'a [Name]> {
        self.pattern.get().as_gc().map_or(Ok(&[]), |regexp| program(heap, regexp)?.names(heap))
    }

    fn find_name(&self, heap: &Heap, name: &[u8]) -> Result<Option<usize>> {
        Ok(named_group(self.names(heap)?, name, |index| self.range(heap, index).is_some()))
    }

    /// The number of the group that a name or an integer refers to.
    #[inline]
    pub fn group_number(&self, vm: &mut Vm, reference: Value) -> Result<i64> {
        let (name, encoding) = match (reference.as_symbol(), reference.as_string()) {
            (Some(symbol), _) => (symbol.bytes(), symbol.encoding()),
            (_, Some(string)) => (string.bytes(vm), string.encoding()),
            _ => return vm.coerce::<i32>(reference).map(i64::from),
        };
        let is_compatible =
            |_: &usize| name.is_ascii() || self.pattern.get().as_gc().map(super::encoding_of) == Some(encoding);
        let index = self.find_name(vm, name)?.filter(is_compatible);
        index.map(|index| index as i64).ok_or_else(|| unknown_encoded_group_error(vm, name, encoding))
    }

    /// The text of the group that a name or an integer refers to.
    #[inline]
    pub fn select(&self, vm: &mut Vm, reference: Value) -> Result<Option<RString>> {
        let number = self.group_number(vm, reference)?;
        Ok(self.signed_index(number).and_then(|index| self.group(vm, index)))
    }

    fn groups(&self, heap: &Heap, indices: Range<usize>) -> RArray {
        RArray::collect(heap, indices.map(|index| self.group(heap, index)))
    }
}

/// The compiler reads most of these without a lookup, but not through an alias.
pub fn define_globals(vm: &Vm) {
    let assign = |vm: &mut Vm, _, value: Value| match value.is_nil() || value.as_gc::<Match>().is_some() {
        true => {
            vm.set_last_match(value);
            Ok(())
        }
        false => Err(vm.wrong_type_error(value, "MatchData")),
    };
    vm.define_global("$~", |vm, _| Ok(vm.last_match()), Some(assign));
    vm.define_global("$&", |vm, _| Ok(part(vm, vm.last_match(), MatchPart::Group(0))), None);
    vm.define_global("$`", |vm, _| Ok(part(vm, vm.last_match(), MatchPart::Before)), None);
    vm.define_global("$'", |vm, _| Ok(part(vm, vm.last_match(), MatchPart::After)), None);
    vm.define_global("$+", |vm, _| Ok(part(vm, vm.last_match(), MatchPart::LastGroup)), None);
}

/// What `$1` and its kin are when `$~` is `last_match`.
pub fn part(heap: &Heap, last_match: Value, part: MatchPart) -> Value {
    let Some(found) = last_match.as_gc::<Match>() else { return Value::NIL };
    Value::from(match part {
        MatchPart::Group(index) => found.group(heap, index as usize),
        MatchPart::Named(name) => {
            found.find_name(heap, name.bytes()).ok().flatten().and_then(|index| found.group(heap, index))
        }
        MatchPart::Before => Some(pre_match(heap, found)),
        MatchPart::After => Some(post_match(heap, found)),
        MatchPart::LastGroup => (1..found.count).rev().find_map(|index| found.group(heap, index)),
    })
}

#[method(MatchData, "pre_match")]
fn pre_match(heap: &Heap, this: Gc<Match>) -> RString {
    this.subject.slice(heap, 0..this.whole(heap).start)
}

#[method(MatchData, "post_match")]
fn post_match(heap: &Heap, this: Gc<Match>) -> RString {
    this.subject.slice(heap, this.whole(heap).end..this.subject.len())
}

#[method(MatchData, "to_s")]
fn to_s(heap: &Heap, this: Gc<Match>) -> Option<RString> {
    this.group(heap, 0)
}

#[method(MatchData, "string", effect = reads)]
fn string(this: Gc<Match>) -> RString {
    this.subject
}

#[method(MatchData, "regexp")]
fn regexp(heap: &Heap, this: Gc<Match>) -> Result<RRegexp> {
    if let Some(regexp) = this.pattern.get().as_gc() {
        return Ok(regexp);
    }
    let regexp = super::new(heap, union::quote(heap, this.subject.slice(heap, this.whole(heap))), 0)?;
    this.write(heap).pattern.set(regexp.value());
    Ok(regexp)
}

#[method(MatchData, "size", "length", effect = reads)]
fn size(this: Gc<Match>) -> usize {
    this.count
}

#[method(MatchData, "to_a")]
fn to_a(heap: &Heap, this: Gc<Match>) -> RArray {
    this.groups(heap, 0..this.count)
}

#[method(MatchData, "captures", "deconstruct")]
fn captures(heap: &Heap, this: Gc<Match>) -> RArray {
    this.groups(heap, 1..this.count)
}

#[method(MatchData, "[]")]
fn element(vm: &mut Vm, this: Gc<Match>, reference: Value, count: OrNil<Value>) -> Result {
    match count.0 {
        None if reference.as_fixnum().is_some_and(|number| number >= 0)
            || reference.is_symbol()
            || reference.as_string().is_some() =>
        {
            this.select(vm, reference).map(Value::from)
        }
        None => vm.call(to_a(vm, this).value(), sym!("slice"), &[reference]),
        Some(count) => vm.call(to_a(vm, this).value(), sym!("slice"), &[reference, count]),
    }
}

#[method(MatchData, "values_at")]
fn values_at(vm: &mut Vm, this: Gc<Match>, references: &[Value]) -> Result<RArray> {
    let values = RArray::new(vm);
    for &reference in references {
        let selected = match RRange::from_value(vm, reference) {
            Some(range) => {
                Bounds::of(vm, range)?;
                vm.call(to_a(vm, this).value(), sym!("values_at"), &[reference])?.as_array()
            }
            None => {
                let value = element(vm, this, reference, OrNil(None))?;
                Some(RArray::from_slice(vm, &[value]))
            }
        };
        selected.into_iter().for_each(|selected| values.extend(vm, selected.items(vm)));
    }
    Ok(values)
}

/// The bytes of a group that must exist.
#[inline]
fn existing(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<Range<usize>>> {
    match this.group_number(vm, reference)? {
        number if (0..this.count as i64).contains(&number) => Ok(this.range(vm, number as usize)),
        number => Err(vm.index_error(format!("index {number} out of matches"))),
    }
}

#[method(MatchData, "bytebegin")]
fn byte_begin(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<usize>> {
    Ok(existing(vm, this, reference)?.map(|range| range.start))
}

#[method(MatchData, "byteend")]
fn byte_end(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<usize>> {
    Ok(existing(vm, this, reference)?.map(|range| range.end))
}

#[method(MatchData, "byteoffset")]
fn byte_offset(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<(Option<usize>, Option<usize>)> {
    Ok(existing(vm, this, reference)?.map(|range| (range.start, range.end)).unzip())
}

#[method(MatchData, "begin")]
fn begin(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<usize>> {
    Ok(byte_begin(vm, this, reference)?.map(|offset| this.character_index(vm, offset)))
}

#[method(MatchData, "end")]
fn end(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<usize>> {
    Ok(byte_end(vm, this, reference)?.map(|offset| this.character_index(vm, offset)))
}

#[method(MatchData, "offset")]
fn offset(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<(Option<usize>, Option<usize>)> {
    Ok(existing(vm, this, reference)?
        .map(|range| (this.character_index(vm, range.start), this.character_index(vm, range.end)))
        .unzip())
}

#[method(MatchData, "match")]
fn matched(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<RString>> {
    Ok(existing(vm, this, reference)?.map(|range| this.subject.slice(vm, range)))
}

#[method(MatchData, "match_length")]
fn match_length(vm: &mut Vm, this: Gc<Match>, reference: Value) -> Result<Option<usize>> {
    Ok(existing(vm, this, reference)?.map(|range| Text::of(vm, this.subject).part(range).count()))
}

#[method(MatchData, "names")]
fn names(heap: &Heap, this: Gc<Match>) -> Result<Vec<RString>> {
    super::names(heap, regexp(heap, this)?)
}

fn captures_by_name(heap: &Heap, this: Gc<Match>, symbolizes: bool) -> Result<RHash> {
    let table = RHash::new(heap);
    for name in names(heap, this)? {
        let key = if symbolizes { name.to_symbol(heap)?.into() } else { heap.freeze(name).value() };
        table.insert_plain(
            heap,
            key,
            this.find_name(heap, name.bytes(heap))?.and_then(|index| this.group(heap, index)),
        );
    }
    Ok(table)
}

#[method(MatchData, "named_captures")]
fn named_captures(vm: &mut Vm, this: Gc<Match>, keywords: Keywords) -> Result<RHash> {
    let [symbolizes] = keywords.take(vm, [sym!("symbolize_names")])?;
    captures_by_name(vm, this, symbolizes.is_some_and(Value::is_truthy))
}

#[method(MatchData, "deconstruct_keys")]
fn deconstruct_keys(heap: &Heap, this: Gc<Match>, keys: Value) -> Result<RHash> {
    if keys.is_nil() {
        return captures_by_name(heap, this, true);
    }
    let (keys, table) = (keys.as_array().ok_or_else(|| heap.wrong_type_error(keys, "Array"))?, RHash::new(heap));
    if keys.len() <= this.names(heap)?.len() {
        for key in keys.iter() {
            let name = key.as_symbol().ok_or_else(|| heap.wrong_type_error(key, "Symbol"))?;
            let Some(index) = this.find_name(heap, name.bytes())? else { break };
            table.insert_plain(heap, key, this.group(heap, index));
        }
    }
    Ok(table)
}

#[method(MatchData, "==", "eql?")]
fn equals(heap: &Heap, this: Gc<Match>, other: Value) -> Result<bool> {
    let Some(other) = other.as_gc::<Match>().filter(|other| other.subject.equals(this.subject)) else {
        return Ok(false);
    };
    Ok(super::equals(heap, regexp(heap, this)?, regexp(heap, other)?.value())?
        && (0..this.count).all(|index| this.range(heap, index) == other.range(heap, index)))
}

#[method(MatchData, "hash")]
fn hash(heap: &Heap, this: Gc<Match>) -> Result<i64> {
    let parts = [
        heap.hash_bytes(this.subject.bytes(heap)),
        super::hash(heap, regexp(heap, this)?)? as u64,
        this.whole(heap).start as u64,
    ];
    Ok(parts.into_iter().fold(0, |hash, part| heap.hash_word(hash ^ part)) as i64 >> 2)
}

#[method(MatchData, "dup", "clone")]
fn dup(heap: &Heap, this: Gc<Match>) -> Gc<Match> {
    let copy = Match::clone(&this).to_object(heap);
    heap.copy_ivars(this.value(), copy.value());
    copy
}

#[method(MatchData, "inspect")]
fn inspect_match(heap: &Heap, this: Gc<Match>) -> Result<RString> {
    let mut output = b"#<MatchData".to_vec();
    for index in 0..this.count {
        output.push(b' ');
        match this.names(heap)?.iter().find(|name| name.groups.contains(&index)) {
            Some(name) => output.extend(name.text.iter().chain(b":")),
            None if index > 0 => output.extend(format!("{index}:").bytes()),
            None => {}
        }
        output.extend_from_slice(
            this.group(heap, index).map_or(b"nil", |group| inspect::inspect(heap, group).bytes(heap)),
        );
    }
    output.push(b'>');
    Ok(RString::new(
        heap,
        &output,
        if output.is_ascii() { Encoding::BINARY } else { crate::encoding::result_encoding(heap) },
    ))
}
