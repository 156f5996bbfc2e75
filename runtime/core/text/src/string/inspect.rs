//! Showing a String as a literal.

use jrun_vm::object::characters;
use jrun_vm::prelude::*;

use crate::encoding::result_encoding;
use crate::escape::{escape_letter, push_code_escape, push_hex_bytes};
use crate::regexp::unicode::Property;
use crate::view::Text;

pub(crate) fn is_printable(code: u32, encoding: Encoding) -> bool {
    match code {
        ..0x80 => (0x20..0x7f).contains(&code),

        0x85 if characters::is_unicode(encoding) => false,
        _ => Property::Printable.holds_for(code, encoding),
    }
}

#[inline(always)]
fn stands_for_itself(byte: u8) -> bool {
    (0x20..0x7f).contains(&byte) & (byte != b'"') & (byte != b'\\') & (byte != b'#')
}

/// `string.inspect`.
#[method(String, "inspect")]
pub fn inspect(heap: &Heap, this: RString) -> RString {
    let (text, target) = (Text::of(heap, this), result_encoding(heap));
    let is_compatible = text.encoding.is_ascii_compatible();
    if is_compatible && text.bytes.iter().fold(true, |plain, &byte| plain & stands_for_itself(byte)) {
        let quoted = RString::with_capacity(heap, this.len() + 2, target);
        [b"\"", text.bytes, b"\""].iter().for_each(|part| quoted.push_ascii(heap, part));
        return quoted;
    }
    let is_unicode = characters::is_unicode(text.encoding);
    let mut output = Vec::with_capacity(this.len() + 16);
    output.push(b'"');
    for range in text.ranges() {
        // In a dummy encoding only the control characters are known.
        match text.code_at(range.start).filter(|&(code, _)| code < 0x20 || !text.encoding.is_dummy()) {
            None => push_hex_bytes(&mut output, &text.bytes[range]),
            Some((code @ ..0x80, _)) if stands_for_itself(code as u8) => output.push(code as u8),
            Some((code, _)) => match escape_letter(code, || Some(text.code_at(range.end)?.0)) {
                Some(letter) => output.extend([b'\\', letter]),
                None if code == b'#'.into() => output.push(b'#'),
                None if text.encoding == target && is_printable(code, target) => {
                    output.extend_from_slice(&text.bytes[range])
                }
                None => push_code_escape(&mut output, code, is_unicode),
            },
        }
    }
    output.push(b'"');
    RString::new(heap, &output, target)
}

/// `string.inspect`, for a message.
pub fn quoted(heap: &Heap, string: RString) -> String {
    inspect(heap, string).text(heap).into_owned()
}
