//! `succ` and `upto`.

use std::cmp::Ordering;
use std::ops::Range;

use jrun_vm::object::characters::{self, EncodedCharacter, Scan};
use jrun_vm::prelude::*;

use crate::regexp::unicode::Property;
use crate::view::Text;

/// What becomes of a character when it is counted up.
enum Step {
    Next(EncodedCharacter),
    /// It starts over as the first, and the second is inserted if nothing on its left takes the carry.
    Wrapped(EncodedCharacter, EncodedCharacter),
}

/// The valid character of the same length that follows `character`, or else precedes it.
fn neighbour(character: &[u8], encoding: Encoding, forwards: bool) -> Option<EncodedCharacter> {
    let code = characters::code_point(character, encoding);
    // The widest gap between two characters of one length is that between the two ranges of rows of Shift_JIS.
    let mut candidates = (1..=0x4100)
        .map_while(|distance| if forwards { code.checked_add(distance) } else { code.checked_sub(distance) });
    candidates.find_map(|code| characters::encode(code, encoding)).filter(|next| next.len() == character.len())
}

fn step_alphanumeric(character: &[u8], encoding: Encoding) -> Option<Step> {
    let one = |byte: u8| EncodedCharacter::from(&[byte]);
    match *character {
        [b'9'] => return Some(Step::Wrapped(one(b'0'), one(b'1'))),
        [last @ (b'z' | b'Z')] => return Some(Step::Wrapped(one(last - 25), one(last - 25))),
        [byte @ ..0x80] => return byte.is_ascii_alphanumeric().then(|| Step::Next(one(byte + 1))),
        _ => {}
    }
    (characters::is_unicode(encoding) || character.len() == 1).then_some(())?;
    let has = |character: &[u8], property: Property| {
        property.holds_for(characters::code_point(character, encoding), encoding)
    };
    let class = [Property::Digit, Property::Alphabetic].into_iter().find(|&property| has(character, property))?;
    let following = std::iter::successors(neighbour(character, encoding, true), |last| neighbour(last, encoding, true));
    if let Some(next) = following.take(if class == Property::Digit { 1 } else { 2 }).find(|next| has(next, class)) {
        return Some(Step::Next(next));
    }
    let preceding =
        std::iter::successors(neighbour(character, encoding, false), |last| neighbour(last, encoding, false));
    let first = preceding.take_while(|previous| has(previous, class)).last()?;
    let carry = if class == Property::Digit { neighbour(&first, encoding, true)? } else { first.clone() };
    Some(Step::Wrapped(first, carry))
}

fn step_any(character: &[u8], encoding: Encoding) -> Option<Step> {
    if let Some(next) = neighbour(character, encoding, true) {
        return Some(Step::Next(next));
    }
    let first = std::iter::successors(Some(EncodedCharacter::from(character)), |last| neighbour(last, encoding, false))
        .last()?;
    Some(Step::Wrapped(first, characters::encode(1, encoding)?))
}

/// Counts `bytes` up from the right with `step`. Fails if no character takes part.
fn count_up(bytes: &mut Vec<u8>, text: Text<'_>, step: fn(&[u8], Encoding) -> Option<Step>) -> bool {
    let (mut carried, mut has_gap) = (None::<(usize, EncodedCharacter)>, false);
    for Range { start, end } in text.ranges_before(bytes.len()) {
        let character = &text.bytes[start..end];
        if let Some((last, _)) = carried.as_ref().filter(|_| has_gap) {
            let (here, there) = (character[0], bytes[*last]);
            if (here.is_ascii_alphabetic() && there.is_ascii_digit())
                || (here.is_ascii_digit() && there.is_ascii_alphabetic())
            {
                break;
            }
        }
        if characters::scan(character, text.encoding) == Scan::Character(character.len()) {
            let outcome = step(character, text.encoding);
            has_gap = outcome.is_none();
            match outcome {
                Some(Step::Next(next)) => {
                    bytes[start..end].copy_from_slice(&next);
                    return true;
                }
                Some(Step::Wrapped(first, carry)) => {
                    bytes[start..end].copy_from_slice(&first);
                    carried = Some((start, carry));
                }
                None => {}
            }
        }
    }
    carried.map(|(at, carry)| drop(bytes.splice(at..at, carry))).is_some()
}

#[method(String, "succ", "next")]
pub fn successor(heap: &Heap, this: RString) -> RString {
    let (text, mut bytes) = (Text::of(heap, this), this.bytes(heap).to_vec());
    if !bytes.is_empty() && !count_up(&mut bytes, text, step_alphanumeric) && !count_up(&mut bytes, text, step_any) {
        bytes.insert(0, 1);
    }
    RString::new(heap, &bytes, this.encoding())
}

#[method(String, "succ!", "next!", mutates)]
fn succeed_in_place(heap: &Heap, this: RString) -> Result<RString> {
    super::replace(heap, this, successor(heap, this))
}

/// Calls `visit` with each String of `first.upto(last)`.
pub(crate) fn each_upto(
    vm: &mut Vm,
    first: RString,
    last: RString,
    exclusive: bool,
    mut visit: impl FnMut(&mut Vm, RString) -> Result<()>,
) -> Result<()> {
    let encoding = first.joint_encoding(vm, last)?;
    let is_ascii = first.is_ascii() && last.is_ascii();
    if let (&[from], &[to], true) = (first.bytes(vm), last.bytes(vm), is_ascii) {
        return (from..to + u8::from(!exclusive)).try_for_each(|byte| visit(vm, RString::new(vm, &[byte], encoding)));
    }
    let number = |string: RString| {
        let digits = string.bytes(vm);
        (is_ascii && digits.iter().all(u8::is_ascii_digit))
            .then(|| string.text(vm).parse::<dashu_int::UBig>().ok())
            .flatten()
    };
    if let (Some(mut current), Some(end)) = (number(first), number(last)) {
        let width = first.len();
        while current < end || (current == end && !exclusive) {
            let digits = current.to_string();
            visit(vm, RString::ascii(vm, "0".repeat(width.saturating_sub(digits.len())) + &digits))?;
            current += 1u8;
        }
        return Ok(());
    }
    match super::compare(vm, first, last) {
        Ordering::Greater => return Ok(()),
        Ordering::Equal if exclusive => return Ok(()),
        _ => {}
    }
    let (after_last, mut current) = (successor(vm, last), first.copy(vm));
    while !current.equals(after_last) {
        let next = (exclusive || !current.equals(last)).then(|| successor(vm, current));
        visit(vm, current)?;
        match next {
            Some(next) if !(exclusive && next.equals(last)) && (1..=last.len()).contains(&next.len()) => current = next,
            _ => break,
        }
    }
    Ok(())
}

#[method(String, "upto")]
fn upto(vm: &mut Vm, this: RString, arguments: Arguments<'_>) -> Result {
    vm.check_arity(arguments.values.len(), 1, 2)?;
    let Some(block) = arguments.block else { return crate::enumerator(vm, this, sym!("upto"), arguments) };
    let (last, exclusive) =
        (vm.coerce(arguments.values[0])?, arguments.values.get(1).is_some_and(|flag| flag.is_truthy()));
    each_upto(vm, this, last, exclusive, |vm, string| vm.call_block(block, &[string.value()]).map(drop))
        .map(|()| this.value())
}
