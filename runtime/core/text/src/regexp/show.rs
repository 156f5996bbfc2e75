//! Writing a Regexp out: `inspect` and `to_s`.

use jrun_vm::object::characters;
use jrun_vm::prelude::*;

use super::{Program, RRegexp, options, program};
use crate::encoding::result_encoding;
use crate::escape::{push_code_escape, push_hex_bytes};
use crate::string::inspect::is_printable;
use crate::view::{Text, spell};

const LETTERS: [(u32, u8); 3] = [(options::MULTILINE, b'm'), (options::IGNORE_CASE, b'i'), (options::EXTENDED, b'x')];

fn letters(flags: u32) -> impl Iterator<Item = u8> {
    LETTERS.into_iter().filter(move |(bit, _)| flags & bit != 0).map(|(_, letter)| letter)
}

/// Appends a source to a String of the encoding `target`. It `escapes_slashes` where the source is to stand between them.
fn push_source(output: &mut Vec<u8>, text: Text<'_>, target: Encoding, escapes_slashes: bool) {
    let mut is_escaped = false;
    for range in text.ranges() {
        let (character, code) = (&text.bytes[range.clone()], text.code_at(range.start).map(|(code, _)| code));
        match code {
            None => push_hex_bytes(output, character),
            Some(code @ 0x80..) if text.encoding != target => {
                push_code_escape(output, code, characters::is_unicode(text.encoding))
            }
            Some(0x2f) if escapes_slashes && !is_escaped => {
                output.extend(spell(b'\\', target).into_iter().chain(spell(b'/', target)))
            }
            Some(code @ (..0x09 | 0x0e..0x20 | 0x7f)) if !is_escaped && target.is_ascii_compatible() => {
                push_hex_bytes(output, &[code as u8])
            }
            Some(code @ ..0x80) if target.is_ascii_compatible() => output.push(code as u8),
            Some(_) => output.extend_from_slice(character),
        }
        is_escaped = !is_escaped && code == Some(b'\\'.into());
    }
}

pub fn literal(source: &[u8], encoding: Encoding, flags: u32, target: Encoding) -> Vec<u8> {
    let mut output = vec![b'/'];
    // Once anything needs an escape, all that is not ASCII gets one.
    let is_plain =
        !source.iter().any(|&byte| byte == b'/' || byte.is_ascii_control()) && characters::is_valid(source, encoding);
    push_source(&mut output, Text::new(source, encoding), if is_plain { target } else { Encoding::US_ASCII }, true);
    output.push(b'/');
    output.extend(letters(flags).chain((flags & options::NO_ENCODING != 0).then_some(b'n')));
    output
}

/// Returns the warning `message` with the `pattern` that it is about, unless that is long.
pub fn append_pattern(message: &str, pattern: &[u8], encoding: Encoding) -> Vec<u8> {
    const MAX_WARNING_LENGTH: usize = 255;
    let mut output = Vec::from(message);
    // Each byte may need an escape of four.
    if message.len() + pattern.len() * 4 + 4 > MAX_WARNING_LENGTH {
        return output;
    }
    output.extend_from_slice(b": /");
    let mut is_escaped = false;
    for character in Text::new(pattern, encoding).characters() {
        match character {
            _ if !encoding.is_ascii_compatible() => push_hex_bytes(&mut output, character),
            b"/" if !is_escaped => output.extend_from_slice(b"\\/"),
            &[byte] if !is_escaped && !is_printable(byte.into(), encoding) => {
                output.extend(format!("\\x{byte:02x}").bytes())
            }
            _ => output.extend_from_slice(character),
        }
        is_escaped = !is_escaped && character == b"\\";
    }
    output.push(b'/');
    output
}

#[method(Regexp, "inspect")]
fn inspect(heap: &Heap, this: RRegexp) -> RString {
    let Ok(program) = program(heap, this) else { return RString::utf8(heap, heap.default_to_s(this.value())) };
    let shown = literal(&program.source, program.encoding, program.options, result_encoding(heap));
    RString::new(
        heap,
        &shown,
        if program.encoding.is_ascii_compatible() { program.encoding } else { Encoding::US_ASCII },
    )
}

/// The source without the options that it starts by setting or that a group around all of it sets, and those options.
fn unwrapped<'a>(heap: &Heap, program: &'a Program) -> Option<(&'a [u8], u32)> {
    let (mut source, mut flags) = (&program.source[..], program.options);
    while let Some(mut rest) = source.strip_prefix(b"(?").filter(|rest| rest.len() >= 2) {
        let mut enables = true;
        loop {
            let (&letter, tail) = rest.split_first()?;
            rest = tail;
            match (letter, LETTERS.iter().find(|(_, known)| *known == letter)) {
                (_, Some((bit, _))) => flags = if enables { flags | bit } else { flags & !bit },
                (b'-', _) if enables => enables = false,
                (b')', _) => break,
                (b':', _) => {
                    let inner = rest.strip_suffix(b")")?;
                    return Program::checked(heap, inner, program.encoding, flags).is_ok().then_some((inner, flags));
                }
                _ => return None,
            }
        }
        source = rest;
    }
    Some((source, flags))
}

/// The pattern as a group that means the same inside any other.
pub fn group(heap: &Heap, program: &Program, escapes_slashes: bool) -> Vec<u8> {
    let (source, flags) = unwrapped(heap, program).unwrap_or((&program.source, program.options));
    let dash = (!flags & options::PATTERN != 0).then_some(b'-');
    let opening = b"(?".iter().copied().chain(letters(flags)).chain(dash).chain(letters(!flags)).chain(*b":");
    let mut output: Vec<u8> = opening.flat_map(|byte| spell(byte, program.encoding)).collect();
    push_source(&mut output, Text::new(source, program.encoding), program.encoding, escapes_slashes);
    output.extend(spell(b')', program.encoding));
    output
}

#[method(Regexp, "to_s")]
fn to_s(heap: &Heap, this: RRegexp) -> Result<RString> {
    program(heap, this).map(|program| RString::new(heap, &group(heap, program, true), program.encoding))
}
