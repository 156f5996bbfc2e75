//! Escaping for HTML and URLs: `cgi/escape` and `erb/escape`.

use std::sync::LazyLock;

use jrun_text::encoding::{EncodingArgument, transcode};
use jrun_text::escape::leading_hex;
use jrun_vm::object::{CodeRange, characters};
use jrun_vm::prelude::*;

pub fn load_cgi(vm: &mut Vm) -> Result<()> {
    adopt(vm, "CGI")?;
    // CRuby overrides the portable methods of `Escape` with native ones in `EscapeExt`. Here both are native.
    vm.define_module("CGI::Escape");
    vm.define_module("CGI::EscapeExt");
    vm.run_builtin("cgi/escape.rb", include_str!("cgi.rb")).map(drop)
}

pub fn load_erb(vm: &mut Vm) -> Result<()> {
    adopt(vm, "ERB")?;
    vm.define_module("ERB::Escape");
    Ok(())
}

/// Makes a class that the installed library may have defined already the owner of built-in modules.
fn adopt(vm: &mut Vm, name: &'static str) -> Result<()> {
    let class = vm.run_builtin("escape.rb", &format!("class {name}; self; end"))?;
    class.as_module().into_iter().for_each(|class| vm.adopt_builtin(name, class));
    Ok(())
}

/// Rewrites `text`, which may be in a wide encoding, with a function that works on ASCII-compatible bytes.
#[inline]
fn rewrite(vm: &mut Vm, text: RString, change: impl FnOnce(&[u8], Encoding, &mut Vec<u8>)) -> Result<RString> {
    let narrow = if text.encoding().is_ascii_compatible() { text } else { transcode(vm, text, Encoding::UTF_8)? };
    let mut output = Vec::with_capacity(narrow.len() + 32);
    change(narrow.bytes(vm), narrow.encoding(), &mut output);
    let result = RString::new(vm, &output, narrow.encoding());
    if narrow == text { Ok(result) } else { transcode(vm, result, text.encoding()) }
}

const ENTITIES: [(u8, &str); 6] =
    [(b'&', "&amp;"), (b'<', "&lt;"), (b'>', "&gt;"), (b'"', "&quot;"), (b'\'', "&#39;"), (b'\'', "&apos;")];

/// For each byte, what it becomes, padded to a word whose last byte is the length.
static ESCAPED: LazyLock<[[u8; 8]; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let plain = [byte as u8];
        let text = ENTITIES.iter().find(|entity| entity.0 == plain[0]).map_or(&plain[..], |entity| entity.1.as_bytes());
        std::array::from_fn(|at| if at == 7 { text.len() as u8 } else { text.get(at).copied().unwrap_or(0) })
    })
});

/// `None` if nothing needs escaping.
#[inline]
fn escaped_html(vm: &mut Vm, text: RString) -> Result<Option<RString>> {
    let bytes = text.bytes(vm);
    if memchr::memchr3(b'&', b'<', b'>', bytes).or_else(|| memchr::memchr2(b'"', b'\'', bytes)).is_none() {
        return Ok(None);
    }
    // Markup is too irregular for a branch at each byte. A piece is short enough for its length to fit a byte.
    let escape = |bytes: &[u8], _, output: &mut Vec<u8>| {
        let (table, mut buffer) = (&*ESCAPED, [0; 256 + 8]);
        for piece in bytes.chunks(256 / "&quot;".len()) {
            let mut length = 0u8;
            for escaped in piece.iter().map(|&byte| &table[usize::from(byte)]) {
                buffer[usize::from(length)..][..8].copy_from_slice(escaped);
                length += escaped[7];
            }
            output.extend_from_slice(&buffer[..usize::from(length)]);
        }
    };
    rewrite(vm, text, escape).map(Some)
}

#[method(CGI::Escape, "escapeHTML", "escape_html", "h")]
#[method(CGI::EscapeExt, "escapeHTML", "escape_html", "h")]
fn escape_html(vm: &mut Vm, text: RString) -> Result<RString> {
    Ok(escaped_html(vm, text)?.unwrap_or_else(|| text.copy(vm)))
}

#[method(ERB::Escape, "html_escape", module_function)]
fn html_escape(vm: &mut Vm, value: Value) -> Result<RString> {
    let text = vm.convert(value, "String", sym!("to_s"))?;
    Ok(escaped_html(vm, text)?.unwrap_or(text))
}

/// The character that `bytes` starts with a reference to, and the length of that reference.
fn reference(bytes: &[u8], encoding: Encoding) -> Option<(characters::EncodedCharacter, usize)> {
    let (radix, start) = match bytes {
        [_, b'#', b'x' | b'X', ..] => (16, 3),
        [_, b'#', ..] => (10, 2),
        _ => {
            return ENTITIES
                .iter()
                .find(|(_, entity)| bytes.starts_with(entity.as_bytes()))
                .map(|(byte, entity)| ([*byte][..].into(), entity.len()));
        }
    };
    let end = start + bytes[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let code = u32::from_str_radix(std::str::from_utf8(&bytes[start..end]).ok()?, radix)
        .ok()
        .filter(|_| bytes.get(end) == Some(&b';'))?;
    let character = match (code, encoding) {
        (..0x80, _) | (..0x100, Encoding::ISO_8859_1) => [code as u8][..].into(),
        // Like CRuby, this encodes a surrogate although the result is invalid UTF-8.
        (0xd800..0xe000, Encoding::UTF_8) => {
            [0xed, 0x80 | (code >> 6 & 0x3f) as u8, 0x80 | (code & 0x3f) as u8][..].into()
        }
        (..0x10ffff, Encoding::UTF_8) => characters::encode(code, encoding)?,
        _ => return None,
    };
    Some((character, end + 1))
}

#[method(CGI::Escape, "unescapeHTML", "unescape_html")]
#[method(CGI::EscapeExt, "unescapeHTML", "unescape_html")]
fn unescape_html(vm: &mut Vm, text: RString) -> Result<RString> {
    rewrite(vm, text, |mut bytes, encoding, output| {
        while let Some(start) = memchr::memchr(b'&', bytes) {
            let (character, length) = reference(&bytes[start..], encoding).unwrap_or((b"&"[..].into(), 1));
            output.extend(bytes[..start].iter().chain(&character));
            bytes = &bytes[start + length..];
        }
        output.extend_from_slice(bytes);
    })
}

fn percent_encode(heap: &Heap, text: RString, is_form: bool) -> RString {
    let mut output = Vec::with_capacity(text.len() + 16);
    for &byte in text.bytes(heap) {
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~' => output.push(byte),

            b' ' if is_form => output.push(b'+'),
            _ => output.extend([
                b'%',
                b"0123456789ABCDEF"[usize::from(byte >> 4)],
                b"0123456789ABCDEF"[usize::from(byte & 15)],
            ]),
        }
    }
    RString::new(heap, &output, text.encoding())
}

fn percent_decode(
    vm: &mut Vm,
    receiver: Value,
    text: RString,
    encoding: Option<EncodingArgument>,
    is_form: bool,
) -> Result<RString> {
    let charset =
        receiver.as_module().unwrap_or_else(|| vm.class_of(receiver)).class_variable(vm, sym!("@@accept_charset")).ok();
    let encoding =
        encoding.or_else(|| EncodingArgument::exactly(vm, charset?)).map_or(Encoding::UTF_8, |encoding| encoding.0);
    let (mut output, mut rest) = (Vec::with_capacity(text.len()), text.bytes(vm));
    while let Some((&byte, tail)) = rest.split_first() {
        let (byte, length) = match byte {
            // CRuby stops decoding at a `%` that is too close to the end to be an escape.
            b'%' if tail.len() < 2 => {
                output.extend_from_slice(rest);
                break;
            }
            b'%' if let (code, 2) = leading_hex(tail, 2) => (code as u8, 3),
            b'+' if is_form => (b' ', 1),
            _ => (byte, 1),
        };
        output.push(byte);
        rest = &rest[length..];
    }
    let result = RString::new(vm, &output, encoding);
    if result.code_range() == CodeRange::Broken {
        result.set_encoding(text.encoding());
    }
    Ok(result)
}

#[method(CGI::Escape, "escape")]
#[method(CGI::EscapeExt, "escape")]
fn escape(heap: &Heap, text: RString) -> RString {
    percent_encode(heap, text, true)
}

#[method(CGI::Escape, "escapeURIComponent", "escape_uri_component")]
#[method(CGI::EscapeExt, "escapeURIComponent", "escape_uri_component")]
fn escape_component(heap: &Heap, text: RString) -> RString {
    percent_encode(heap, text, false)
}

#[method(CGI::Escape, "unescape")]
#[method(CGI::EscapeExt, "unescape")]
fn unescape(vm: &mut Vm, this: Value, text: RString, encoding: Option<EncodingArgument>) -> Result<RString> {
    percent_decode(vm, this, text, encoding, true)
}

#[method(CGI::Escape, "unescapeURIComponent", "unescape_uri_component")]
#[method(CGI::EscapeExt, "unescapeURIComponent", "unescape_uri_component")]
fn unescape_component(vm: &mut Vm, this: Value, text: RString, encoding: Option<EncodingArgument>) -> Result<RString> {
    percent_decode(vm, this, text, encoding, false)
}
