//! Backslash escapes, as the literals of Strings and Regexps have them.

use std::io::Write;

use jrun_vm::prelude::*;

use crate::view::Text;

pub(crate) const NAMED_ESCAPES: [(u8, u8); 10] = [
    (b'\n', b'n'),
    (b'\r', b'r'),
    (b'\t', b't'),
    (0x0c, b'f'),
    (0x0b, b'v'),
    (0x08, b'b'),
    (0x07, b'a'),
    (0x1b, b'e'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

/// The letter that stands for `code` after a backslash. `next` is the character after it.
pub(crate) fn escape_letter(code: u32, next: impl FnOnce() -> Option<u32>) -> Option<u8> {
    if code == b'#'.into() {
        return next().is_some_and(|next| matches!(u8::try_from(next), Ok(b'{' | b'$' | b'@'))).then_some(b'#');
    }
    NAMED_ESCAPES.iter().find(|(character, _)| code == (*character).into()).map(|&(_, letter)| letter)
}

pub(crate) fn push_hex_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    bytes.iter().for_each(|byte| drop(write!(output, "\\x{byte:02X}")));
}

pub(crate) fn push_code_escape(output: &mut Vec<u8>, code: u32, is_unicode: bool) {
    drop(match code {
        ..0x10000 if is_unicode => write!(output, "\\u{code:04X}"),
        _ if is_unicode => write!(output, "\\u{{{code:X}}}"),
        ..0x100 => write!(output, "\\x{code:02X}"),
        _ => write!(output, "\\x{{{code:X}}}"),
    });
}

/// The literal that `dump` gives for these bytes, without a call of `force_encoding`.
pub fn dumped(bytes: &[u8], encoding: Encoding) -> Vec<u8> {
    let (mut output, mut at) = (vec![b'"'], 0);
    while let Some(&byte) = bytes.get(at) {
        let character =
            (byte >= 0x80 && encoding == Encoding::UTF_8).then(|| Text::new(bytes, encoding).code_at(at)).flatten();
        match (escape_letter(byte.into(), || Some((*bytes.get(at + 1)?).into())), character) {
            (Some(letter), _) => output.extend([b'\\', letter]),
            (_, Some((code, _))) => push_code_escape(&mut output, code, true),
            _ if (0x20..0x7f).contains(&byte) => output.push(byte),
            _ => push_hex_bytes(&mut output, &[byte]),
        }
        at += character.map_or(1, |(_, length)| length);
    }
    output.push(b'"');
    output
}

/// The value of the hexadecimal digits, at most `most`, that `bytes` starts with, and their number.
pub fn leading_hex(bytes: &[u8], most: usize) -> (u32, usize) {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(16));
    digits.fold((0, 0), |(value, count), digit| (value.saturating_mul(16).saturating_add(digit), count + 1))
}
