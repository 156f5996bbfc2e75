//! `dump` and `undump`: a String as an ASCII literal that reads back the same.

use std::io::Write;

use jrun_vm::object::characters;
use jrun_vm::prelude::*;

use crate::encoding;
use crate::escape::{NAMED_ESCAPES, dumped, leading_hex};

#[method(String, "dump")]
fn dump(heap: &Heap, this: RString) -> RString {
    let mut output = dumped(this.bytes(heap), this.encoding());
    if this.encoding().is_ascii_compatible() {
        return RString::new(heap, &output, this.encoding());
    }
    drop(write!(output, ".dup.force_encoding(\"{}\")", this.encoding().name()));
    RString::binary(heap, output)
}

/// Reads the part of a dump between its quotes.
struct Undumper<'a> {
    rest: &'a [u8],
    output: Vec<u8>,
    has_unicode: bool,
    has_binary: bool,
}

impl Undumper<'_> {
    fn take(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn code_point(&mut self, least: usize, most: usize) -> Result<(), &'static str> {
        let (code, count) = leading_hex(self.rest, most.max(least + (most - least) * 2));
        if !(least..=most).contains(&count) {
            return Err("invalid Unicode escape");
        }
        let problem =
            if code > 0x10ffff { "invalid Unicode codepoint (too large)" } else { "invalid Unicode codepoint" };
        self.output.extend(characters::encode(code, Encoding::UTF_8).ok_or(problem)?);
        self.rest = &self.rest[count..];
        Ok(())
    }

    fn escape(&mut self) -> Result<(), &'static str> {
        let (&letter, rest) = self.rest.split_first().ok_or("invalid escape")?;
        self.rest = rest;
        self.has_unicode |= letter == b'u';
        match letter {
            b'u' if self.take(b"{") => {
                while !self.take(b"}") {
                    match self.rest {
                        [] => return Err("unterminated Unicode escape"),
                        [space, rest @ ..] if space.is_ascii_whitespace() => self.rest = rest,
                        _ => self.code_point(1, 6)?,
                    }
                }
            }
            b'u' => self.code_point(4, 4)?,
            b'x' => {
                let (byte, 2) = leading_hex(self.rest, 2) else { return Err("invalid hex escape") };
                self.has_binary |= byte >= 0x80;
                self.output.push(byte as u8);
                self.rest = &self.rest[2..];
            }
            b'#' => self.output.push(letter),
            _ => match NAMED_ESCAPES.iter().find(|(_, known)| *known == letter) {
                Some(&(character, _)) => self.output.push(character),
                None => self.output.extend([b'\\', letter]),
            },
        }
        if self.has_unicode && self.has_binary { Err("hex escape and Unicode escape are mixed") } else { Ok(()) }
    }

    /// Gives the encoding of the result, where the dump decides it.
    fn run(&mut self) -> Result<Option<Encoding>, &'static str> {
        const MALFORMED: &str =
            "invalid dumped string; not wrapped with '\"' nor '\"...\".force_encoding(\"...\")' form";
        if self.rest.len() < 2 || !self.take(b"\"") {
            return Err(MALFORMED);
        }
        while !self.take(b"\"") {
            let (&byte, rest) = self.rest.split_first().ok_or("unterminated dumped string")?;
            self.rest = rest;
            if byte == b'\\' { self.escape()? } else { self.output.push(byte) }
        }
        if self.rest.is_empty() {
            return Ok(self.has_unicode.then_some(Encoding::UTF_8));
        }
        self.take(b".dup");
        let suffix = self.rest.strip_prefix(b".force_encoding(\"").ok_or(MALFORMED)?;
        if self.has_unicode {
            return Err("dumped string contained Unicode escape but used force_encoding");
        }
        let name = suffix.strip_suffix(b"\")").filter(|name| !name.contains(&b'"')).ok_or(MALFORMED)?;
        Encoding::find(name).map(Some).ok_or("dumped string has unknown encoding name")
    }
}

#[method(String, "undump")]
fn undump(heap: &Heap, this: RString) -> Result<RString> {
    encoding::check_ascii_compatible(heap, this.encoding())?;
    let mut reader = Undumper { rest: this.bytes(heap), output: Vec::new(), has_unicode: false, has_binary: false };
    let outcome = match this.is_ascii() {
        false => Err("non-ASCII character detected"),
        true if reader.rest.contains(&0) => Err("string contains null byte"),
        true => reader.run(),
    };
    let encoding = outcome.map_err(|problem| heap.runtime_error(problem))?;
    Ok(RString::new(heap, &reader.output, encoding.unwrap_or(this.encoding())))
}
