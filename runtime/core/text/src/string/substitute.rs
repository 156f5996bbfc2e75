//! `sub`, `gsub` and `scan`: the methods that walk over the occurrences of a pattern.
//!
//! A MatchData is made only where a block can see it, and once for the last occurrence.

use std::ops::Range;

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;

use super::search::{self, Needle};
use crate::regexp::{self, Direction, Groups, Match};
use crate::view::{Text, check_valid, snapshot};

struct Occurrences {
    /// The receiver, which a block may change.
    receiver: RString,
    source: RString,
    needle: Needle,
    from: usize,
    found: bool,
    groups: Groups,
}

impl Occurrences {
    #[inline]
    fn new(vm: &mut Vm, receiver: RString, pattern: Value) -> Result<Self> {
        let needle = Needle::pattern(vm, pattern)?;
        if let Needle::String(text) = needle
            && text.code_range() == CodeRange::Broken
        {
            // A broken String is rejected as it would be as the source of a Regexp.
            regexp::new(vm, text, 0)?;
        }
        Ok(Self { receiver, source: receiver, needle, from: 0, found: false, groups: Groups::new() })
    }

    /// Moves to the next occurrence. If there is none, the groups stay those of the last.
    #[inline]
    fn advance(&mut self, vm: &mut Vm) -> Result<Option<Range<usize>>> {
        // From the first occurrence on, the source is a copy that no other Thread can change.
        if self.found {
            vm.poll()?;
        }
        let found = self.from <= self.source.len()
            && match self.needle {
                Needle::Regexp(regexp) => {
                    regexp::search(vm, regexp, self.source, self.from, Direction::Forward, &mut self.groups)?
                }
                Needle::String(needle) => {
                    let start = search::find(vm, self.source, needle, self.from)?;
                    start.map(|start| self.groups.set_whole(start..start + needle.len())).is_some()
                }
            };
        if !found {
            return Ok(None);
        }
        if !self.found {
            (self.found, self.source) = (true, snapshot(vm, self.source));
        }
        let whole = self.groups.whole();
        self.from = match whole.end {
            end if !whole.is_empty() => end,
            end if end < self.source.len() => end + Text::of(vm, self.source).length_at(end),
            end => end + 1,
        };
        Ok(Some(whole))
    }

    /// Sets `$~`.
    fn publish(&self, vm: &mut Vm) {
        let pattern = match self.needle {
            Needle::Regexp(regexp) => regexp.value(),
            Needle::String(_) => Value::NIL,
        };
        let data = self.found.then(|| Match::new(vm, pattern, self.source, &self.groups).to_object(vm));
        vm.set_last_match(data.into());
    }

    fn call(&self, vm: &mut Vm, block: Block, argument: Value) -> Result {
        self.publish(vm);
        let result = vm.call_block(block, &[argument])?;
        self.check_unmodified(vm).map(|()| result)
    }

    fn check_unmodified(&self, heap: &Heap) -> Result<()> {
        super::check_unmodified(heap, self.receiver, self.source.len())
    }

    #[inline]
    fn push_source(&self, heap: &Heap, output: RString, range: Range<usize>) -> Result<()> {
        if self.source.is_ascii() && output.encoding().is_ascii_compatible() {
            output.push_ascii(heap, &self.source.bytes(heap)[range]);
            Ok(())
        } else if range.is_empty() {
            Ok(())
        } else {
            push_part(heap, output, self.source, range)
        }
    }

    /// Appends `template` with its backslash sequences replaced.
    fn expand(&self, heap: &Heap, output: RString, template: RString) -> Result<()> {
        let (text, mut literal, mut at) = (Text::of(heap, template), 0, 0);
        let backslash = crate::view::spell(b'\\', text.encoding);
        while let Some(escape) = text.find(&backslash, at) {
            at = escape + backslash.len();
            let Some((code, length)) = text.code_at(at) else { continue };
            at += length;
            let whole = self.groups.whole();
            let names = match self.needle {
                Needle::Regexp(regexp) => regexp::program(heap, regexp)?.names(heap)?,
                Needle::String(_) => &[],
            };
            let part = match u8::try_from(code).unwrap_or(0) {
                b'0' | b'&' => Some(whole),
                digit @ b'1'..=b'9' => self.groups.range(usize::from(digit - b'0')).filter(|_| names.is_empty()),
                b'`' => Some(0..whole.start),
                b'\'' => Some(whole.end..self.source.len()),
                b'+' => (1..self.groups.count()).rev().find_map(|index| self.groups.range(index)),
                b'k' if text.bytes.get(at) == Some(&b'<') => {
                    let end =
                        text.find(b">", at).ok_or_else(|| heap.runtime_error("invalid group name reference format"))?;
                    let name = &text.bytes[at + 1..end];
                    at = end + 1;
                    let index = regexp::named_group(names, name, |index| self.groups.range(index).is_some());
                    self.groups.range(index.ok_or_else(|| regexp::unknown_group_error(heap, name))?)
                }
                b'\\' => {
                    push_part(heap, output, template, literal..escape + backslash.len())?;
                    literal = at;
                    continue;
                }
                _ => continue,
            };
            push_part(heap, output, template, literal..escape)?;
            part.map_or(Ok(()), |range| self.push_source(heap, output, range))?;
            literal = at;
        }
        push_part(heap, output, template, literal..template.len())
    }
}

/// Appends whole characters of `source` by the rules of `<<`.
#[inline]
fn push_part(heap: &Heap, output: RString, source: RString, range: Range<usize>) -> Result<()> {
    if source.is_ascii() && output.encoding().is_ascii_compatible() {
        output.push_ascii(heap, &source.bytes(heap)[range]);
    } else if output.encoding() == source.encoding() {
        output.push_bytes(heap, &source.bytes(heap)[range]);
    } else {
        output.append(heap, source.slice(heap, range))?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Replacement {
    /// A String with no backslash in it.
    Literal(RString),
    Template(RString),
    Table(RHash),
    Block(Block),
}

impl Replacement {
    #[inline]
    fn new(vm: &mut Vm, value: Value) -> Result<Self> {
        if value.as_string().is_none()
            && let Some(table) = vm.try_hash(value)?
        {
            return Ok(Self::Table(table));
        }
        let string: RString = vm.coerce(value)?;
        Ok(if string.bytes(vm).contains(&b'\\') { Self::Template(string) } else { Self::Literal(string) })
    }
}

/// The String with the first or every occurrence replaced, if there is one.
fn substitute(
    vm: &mut Vm,
    this: RString,
    pattern: Value,
    replacement: Replacement,
    all: bool,
) -> Result<Option<RString>> {
    let mut occurrences = Occurrences::new(vm, this, pattern)?;
    let Some(mut whole) = occurrences.advance(vm)? else {
        vm.set_last_match(Value::NIL);
        return Ok(None);
    };
    let source = occurrences.source;
    let (output, mut copied) = (RString::with_capacity(vm, source.len() + 16, source.encoding()), 0);
    loop {
        occurrences.push_source(vm, output, copied..whole.start.max(copied))?;
        copied = whole.end;
        match replacement {
            Replacement::Literal(literal) => output.append(vm, literal)?,
            Replacement::Template(template) => occurrences.expand(vm, output, template)?,
            Replacement::Table(table) => {
                let key = source.slice(vm, whole).value();
                let value = match table.get(vm, key)? {
                    Some(value) => value,
                    None => {
                        occurrences.publish(vm);
                        vm.call(table.value(), sym!("default"), &[key])?
                    }
                };
                let text = vm.stringify(value)?;
                occurrences.check_unmodified(vm)?;
                output.append(vm, text)?;
            }
            Replacement::Block(block) => {
                let value = occurrences.call(vm, block, source.slice(vm, whole).value())?;
                let text = vm.stringify(value)?;
                output.append(vm, text)?;
            }
        }
        let Some(next) = (if all { occurrences.advance(vm)? } else { None }) else { break };
        whole = next;
    }
    // `sub` names the receiver's encoding first, wherever the conflict is.
    let conflict = |error| if all { error } else { vm.incompatible_encodings(source.encoding(), output.encoding()) };
    occurrences.push_source(vm, output, copied..source.len()).map_err(conflict)?;
    occurrences.publish(vm);
    Ok(Some(output))
}

/// The replacement of `sub` or `gsub`, unless there is neither an argument nor a block for it.
#[inline]
fn replacement(vm: &mut Vm, value: Option<Value>, block: Option<Block>) -> Result<Option<Replacement>> {
    value.map_or(Ok(block.map(Replacement::Block)), |value| Replacement::new(vm, value).map(Some))
}

fn finish_in_place(heap: &Heap, this: RString, result: Option<RString>) -> Result {
    heap.check_frozen(this)?;
    Ok(super::adopt(heap, this, result).into())
}

fn substitute_first(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result<Option<RString>> {
    vm.check_arity(arguments.values.len(), if arguments.block.is_some() { 1 } else { 2 }, 2)?;
    match replacement(vm, arguments.values.get(1).copied(), arguments.block)? {
        Some(replacement) => substitute(vm, this, arguments.values[0], replacement, false),
        None => Ok(None),
    }
}

#[method(String, "sub")]
fn sub(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result<RString> {
    Ok(substitute_first(vm, this, arguments)?.unwrap_or_else(|| this.copy(vm)))
}

#[method(String, "sub!", mutates)]
fn sub_in_place(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result {
    vm.check_frozen(this)?;
    let result = substitute_first(vm, this, arguments)?;
    finish_in_place(vm, this, result)
}

#[method(String, "gsub")]
fn gsub(vm: &mut Vm, this: RString, pattern: Value, value: Option<Value>, block: Option<Block>) -> Result {
    let Some(replacement) = replacement(vm, value, block)? else {
        return crate::enumerator(vm, this, sym!("gsub"), Arguments::new(&[pattern]));
    };
    Ok(substitute(vm, this, pattern, replacement, true)?.unwrap_or_else(|| this.copy(vm)).value())
}

#[method(String, "gsub!", mutates)]
fn gsub_in_place(vm: &mut Vm, this: RString, pattern: Value, value: Option<Value>, block: Option<Block>) -> Result {
    vm.check_frozen(this)?;
    let Some(replacement) = replacement(vm, value, block)? else {
        return crate::enumerator(vm, this, sym!("gsub!"), Arguments::new(&[pattern]));
    };
    let result = substitute(vm, this, pattern, replacement, true)?;
    finish_in_place(vm, this, result)
}

#[method(String, "scan")]
fn scan(vm: &mut Vm, this: RString, pattern: Value, block: Option<Block>) -> Result {
    let mut occurrences = Occurrences::new(vm, this, pattern)?;
    check_valid(vm, this)?;
    let results = RArray::new(vm);
    while let Some(whole) = occurrences.advance(vm)? {
        let (groups, part) = (&occurrences.groups, |range| occurrences.source.slice(vm, range));
        let result = match groups.count() {
            1 => part(whole).value(),
            count => RArray::collect(vm, (1..count).map(|index| groups.range(index).map(part))).value(),
        };
        match block {
            Some(block) => drop(occurrences.call(vm, block, result)?),
            None => results.push(vm, result),
        }
    }
    occurrences.publish(vm);
    Ok(if block.is_some() { this.value() } else { results.value() })
}
