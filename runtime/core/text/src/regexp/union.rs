//! Building patterns from text: `Regexp.escape` and `Regexp.union`.

use jrun_vm::prelude::*;

use super::{Program, Regexp, operand, program, show};

use crate::view::{Layout, Text, spell};

/// What follows the backslash, if `byte` needs one.
#[inline(always)]
fn escape_letter(byte: u8) -> Option<u8> {
    match byte {
        b'['..=b'^' | b'{'..=b'}' | b'('..=b'+' | b'-' | b'.' | b'?' | b'$' | b'#' | b' ' => Some(byte),
        b'\t'..=b'\r' => Some(b"tnvfr"[usize::from(byte - b'\t')]),
        _ => None,
    }
}

pub fn quote(heap: &Heap, source: RString) -> RString {
    let (text, mut output) = (Text::of(heap, source), Vec::with_capacity(source.len() + 8));
    if text.layout == Layout::Other {
        for range in text.ranges() {
            match text.code_at(range.start).and_then(|(code, _)| escape_letter(code.try_into().ok()?)) {
                Some(letter) => output.extend([b'\\', letter].into_iter().flat_map(|byte| spell(byte, text.encoding))),
                None => output.extend_from_slice(&text.bytes[range]),
            }
        }
    } else {
        for &byte in text.bytes {
            match escape_letter(byte) {
                Some(letter) => output.extend_from_slice(&[b'\\', letter]),
                None => output.push(byte),
            }
        }
    }
    RString::new(heap, &output, if source.is_ascii() { Encoding::US_ASCII } else { text.encoding })
}

#[method(Regexp, "escape", "quote", singleton)]
fn escape(vm: &mut Vm, source: Value) -> Result<RString> {
    operand(vm, source).map(|source| quote(vm, source))
}

#[method(Regexp, "union", singleton)]
fn union(vm: &mut Vm, arguments: &[Value]) -> Result<Gc<Regexp>> {
    let listed = if let [only] = *arguments { vm.try_array(only)? } else { None };
    let patterns = listed.unwrap_or_else(|| RArray::from_slice(vm, arguments));
    let (mut source, mut fixed, mut has_ascii) = (Vec::new(), None::<Encoding>, false);
    for (index, pattern) in patterns.iter().enumerate() {
        let (part, encoding, is_fixed) = match super::try_convert(vm, pattern)? {
            Some(regexp) if patterns.len() == 1 => return Ok(regexp),
            Some(regexp) => program(vm, regexp)
                .map(|program| (show::group(vm, program, false), program.encoding, program.is_fixed()))?,
            None => {
                escape(vm, pattern).map(|quoted| (quoted.bytes(vm).to_vec(), quoted.encoding(), !quoted.is_ascii()))?
            }
        };
        has_ascii |= !is_fixed;
        if is_fixed && *fixed.get_or_insert(encoding) != encoding {
            let mut pair = [fixed.unwrap_or(encoding), encoding];
            pair.sort_by_key(|encoding| encoding.is_ascii_compatible());
            return Err(vm.argument_error(format!(
                "incompatible encodings: {} and {}",
                pair[0].name(),
                pair[1].name()
            )));
        }
        if let Some(wide) = fixed.filter(|fixed| has_ascii && !fixed.is_ascii_compatible()) {
            return Err(vm.argument_error(format!("ASCII incompatible encoding: {}", wide.name())));
        }
        source.extend((index > 0).then(|| spell(b'|', encoding)).into_iter().flatten().chain(part));
    }
    let source =
        RString::new(vm, if patterns.is_empty() { b"(?!)" } else { &source }, fixed.unwrap_or(Encoding::US_ASCII));
    Program::compile_and_warn(vm, source, 0).map(|program| super::wrap(vm, program))
}
