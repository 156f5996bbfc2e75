//! `count`, `delete`, `squeeze` and `tr`.

use jrun_vm::object::characters;
use jrun_vm::prelude::*;

use super::character_set::{CharacterSet, Selector};
use super::{adopt, inherit_ascii};
use crate::view::{Layout, Text};

/// Calls `visit` with the code point and the bytes of each character.
#[inline(always)]
fn each_code<'a>(heap: &Heap, text: Text<'a>, mut visit: impl FnMut(u32, &'a [u8])) -> Result<()> {
    if text.layout == Layout::Bytes {
        text.bytes.iter().for_each(|byte| visit((*byte).into(), std::slice::from_ref(byte)));
        return Ok(());
    }
    let (mut at, has_ascii) = (0, text.encoding.is_ascii_compatible());
    while let Some(byte) = text.bytes.get(at) {
        if has_ascii && byte.is_ascii() {
            visit((*byte).into(), std::slice::from_ref(byte));
            at += 1;
        } else {
            let (code, length) = text.valid_code_at(heap, at)?;
            visit(code, &text.bytes[at..at + length]);
            at += length;
        }
    }
    Ok(())
}

#[method(String, "count")]
fn count(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<usize> {
    vm.check_arity(sets.len(), 1, usize::MAX)?;
    if let [set] = sets
        && let Some(&[byte @ ..0x80]) = set.as_string().filter(|set| set.is_ascii()).map(|set| set.bytes(vm))
        && this.encoding().is_ascii_compatible()
        && Text::of(vm, this).layout != Layout::Other
    {
        return Ok(memchr::memchr_iter(byte, this.bytes(vm)).count());
    }
    let (selector, mut count) = (Selector::new(vm, this, sets)?, 0);
    each_code(vm, Text::of(vm, this), |code, _| count += usize::from(selector.contains(code))).map(|()| count)
}

/// The characters that `keeps` accepts, unless that is all of them.
#[inline]
fn filter(heap: &Heap, this: RString, mut keeps: impl FnMut(u32) -> bool) -> Result<Option<RString>> {
    let (text, kept, mut length) = (Text::of(heap, this), RString::new(heap, this.bytes(heap), this.encoding()), 0);
    kept.with_bytes_mut(heap, |output| {
        // A local count stays in a register.
        let mut count = 0;
        let outcome = each_code(
            heap,
            text,
            #[inline(always)]
            |code, character| {
                match character {
                    &[byte] => output[count] = byte,
                    _ => output[count..count + character.len()].copy_from_slice(character),
                }
                count += character.len() * usize::from(keeps(code));
            },
        );
        length = count;
        outcome
    })?;
    kept.retain(0..length);
    Ok((length != this.len()).then(|| inherit_ascii(kept, [this])))
}

fn deleted(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<Option<RString>> {
    if this.is_empty() && !sets.is_empty() {
        return Ok(None);
    }
    vm.check_arity(sets.len(), 1, usize::MAX)?;
    let selector = Selector::new(vm, this, sets)?;
    filter(vm, this, |code| !selector.contains(code))
}

fn squeezed(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<Option<RString>> {
    let (selector, mut previous) = (Selector::new(vm, this, sets)?, u64::MAX);
    filter(vm, this, move |code| {
        std::mem::replace(&mut previous, code.into()) != code.into() || !selector.contains(code)
    })
}

#[method(String, "delete")]
fn delete(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<RString> {
    Ok(deleted(vm, this, sets)?.unwrap_or_else(|| this.copy(vm)))
}

#[method(String, "delete!", mutates)]
fn delete_in_place(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<Option<RString>> {
    let result = deleted(vm, this, sets)?;
    vm.check_frozen(this).map(|()| adopt(vm, this, result))
}

#[method(String, "squeeze")]
fn squeeze(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<RString> {
    Ok(squeezed(vm, this, sets)?.unwrap_or_else(|| this.copy(vm)))
}

#[method(String, "squeeze!", mutates)]
fn squeeze_in_place(vm: &mut Vm, this: RString, sets: &[Value]) -> Result<Option<RString>> {
    let result = squeezed(vm, this, sets)?;
    vm.check_frozen(this).map(|()| adopt(vm, this, result))
}

const IDENTITY: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        table[byte] = byte as u8;
        byte += 1;
    }
    table
};

/// `this` with each byte mapped, unless that changes none.
#[inline(always)]
fn map_bytes(heap: &Heap, this: RString, map: impl Fn(u8) -> u8) -> Option<RString> {
    let output = RString::new(heap, this.bytes(heap), this.encoding());
    output.with_bytes_mut(heap, |bytes| bytes.iter_mut().for_each(|byte| *byte = map(*byte)));
    (output.bytes(heap) != this.bytes(heap)).then(|| inherit_ascii(output, [this]))
}

/// The mapping of `tr`. The targets are not empty.
struct Translation {
    sources: CharacterSet,
    targets: CharacterSet,
}

impl Translation {
    fn last_target(&self) -> u32 {
        self.targets.ranges.last().map_or(0, |range| *range.end())
    }

    fn target_of(&self, code: u32) -> Option<u32> {
        if self.sources.negated {
            return self.sources.contains(code).then(|| self.last_target());
        }
        Some(self.targets.code_at(self.sources.position_of(code)?).unwrap_or_else(|| self.last_target()))
    }

    /// The mapping of bytes, where both sets are ASCII.
    fn byte_table(&self) -> [u8; 256] {
        if self.sources.negated {
            let mut table = [self.last_target() as u8; 256];
            self.sources.ranges.iter().cloned().flatten().for_each(|code| table[code as usize & 0xff] = code as u8);
            return table;
        }
        let (mut table, mut ranges, mut target, mut last) = (IDENTITY, self.targets.ranges.iter(), 0, 0);
        for range in &self.sources.ranges {
            for source in *range.start()..*range.end() + 1 {
                (target, last) = if target < last {
                    (target + 1, last)
                } else {
                    ranges.next().map_or((target, last), |range| (*range.start(), *range.end()))
                };
                table[source as usize & 0xff] = target as u8;
            }
        }
        table
    }
}

fn translated(heap: &Heap, this: RString, from: RString, to: RString, squeezes: bool) -> Result<Option<RString>> {
    if this.is_empty() {
        return Ok(None);
    }
    let first = this.joint_encoding(heap, from)?;
    let second = if to.is_empty() { first } else { this.joint_encoding(heap, to)? };
    let encoding = if first == second { first } else { from.joint_encoding(heap, to)? };
    if from.is_empty() {
        return each_code(heap, Text::of(heap, this), |_, _| ()).map(|()| None);
    }
    let maps_bytes = !squeezes && from.is_ascii() && to.is_ascii() && Text::of(heap, this).layout != Layout::Other;
    if let (&[from], &[to], true) = (from.bytes(heap), to.bytes(heap), maps_bytes) {
        return Ok(map_bytes(heap, this, |byte| if byte == from { to } else { byte }));
    }
    let sources = CharacterSet::parse(heap, from, true)?;
    if to.is_empty() {
        return filter(heap, this, |code| !sources.contains(code));
    }
    let (text, translation) =
        (Text::of(heap, this), Translation { sources, targets: CharacterSet::parse(heap, to, false)? });
    if maps_bytes && (!translation.sources.negated || text.layout == Layout::Bytes) {
        let table = translation.byte_table();
        return Ok(map_bytes(heap, this, |byte| table[usize::from(byte)]));
    }
    let (mut output, mut previous, mut changed) = (Vec::with_capacity(this.len()), None, false);
    each_code(heap, text, |code, character| {
        let target = translation.target_of(code);
        match target {
            None if character.len() == 1 => output.push(character[0]),
            None => output.extend_from_slice(character),
            Some(_) if squeezes && previous == target => {}
            Some(target @ ..0x80) if encoding.is_ascii_compatible() => output.push(target as u8),
            Some(target) => output.extend(characters::encode(target, encoding).into_iter().flatten()),
        }
        changed |= target.is_some_and(|target| squeezes || target != code);
        previous = target;
    })?;
    Ok(changed.then(|| RString::new(heap, &output, encoding)))
}

#[method(String, "tr")]
fn tr(heap: &Heap, this: RString, from: RString, to: RString) -> Result<RString> {
    Ok(translated(heap, this, from, to, false)?.unwrap_or_else(|| this.copy(heap)))
}

#[method(String, "tr!", mutates)]
fn tr_in_place(heap: &Heap, this: RString, from: RString, to: RString) -> Result<Option<RString>> {
    heap.check_frozen(this)?;
    Ok(adopt(heap, this, translated(heap, this, from, to, false)?))
}

#[method(String, "tr_s")]
fn tr_s(heap: &Heap, this: RString, from: RString, to: RString) -> Result<RString> {
    Ok(translated(heap, this, from, to, true)?.unwrap_or_else(|| this.copy(heap)))
}

#[method(String, "tr_s!", mutates)]
fn tr_s_in_place(heap: &Heap, this: RString, from: RString, to: RString) -> Result<Option<RString>> {
    heap.check_frozen(this)?;
    Ok(adopt(heap, this, translated(heap, this, from, to, true)?))
}
