//! Reading the source of a Regexp: its lexical elements, and the escapes that decide its encoding.

use std::ops::Range;

use jrun_vm::object::characters::{self, Scan};
use jrun_vm::prelude::Encoding;
use smallvec::SmallVec;

use super::options;
use crate::escape::{leading_hex, push_hex_bytes};
use crate::view::Text;

/// The options that hold in a group.
#[derive(Clone, Copy)]
pub struct Scope {
    pub ignores_case: bool,
    pub extended: bool,
    /// The letter `d`, `a` or `u`.
    pub character_set: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    /// A backslash and this ASCII character.
    Escape(u8),
    /// `(?imx-imx)`, or the same up to a colon.
    Options,
    /// `^` or `$`.
    Anchor,
    /// The opening of a lookahead or a lookbehind.
    Lookaround,
    Close,
    PosixBracket,
    /// `\p{name}` or `\P{name}`.
    Property,
    Comment,
    /// One character, with its backslash if it is outside ASCII and has one.
    Other,
}

pub struct Elements<'a> {
    text: Text<'a>,
    pub at: usize,
    scope: Scope,
    outer_scopes: SmallVec<Scope, 16>,
    class_depth: usize,
}

impl<'a> Elements<'a> {
    pub fn new(text: Text<'a>, flags: u32) -> Self {
        let scope = Scope {
            ignores_case: flags & options::IGNORE_CASE != 0,
            extended: flags & options::EXTENDED != 0,
            character_set: b'd',
        };
        Self { text, at: 0, scope, outer_scopes: SmallVec::new(), class_depth: 0 }
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// How many groups are open.
    pub fn depth(&self) -> usize {
        self.outer_scopes.len()
    }

    pub fn in_class(&self) -> bool {
        self.class_depth > 0
    }

    /// Reads a character. Any outside ASCII is given as 0x80.
    #[inline]
    fn read(&mut self) -> Option<u8> {
        let invalid = || (self.at < self.text.bytes.len()).then(|| (0x80, self.text.length_at(self.at)));
        let (code, length) = self.text.code_at(self.at).or_else(invalid)?;
        self.at += length;
        Some(code.min(0x80) as u8)
    }

    /// Reads with `attempt`, and goes back unless it succeeds.
    fn try_reading(&mut self, attempt: impl FnOnce(&mut Self) -> Option<bool>) -> bool {
        let start = self.at;
        attempt(self) == Some(true) || {
            self.at = start;
            false
        }
    }

    fn take(&mut self, wanted: u8) -> bool {
        self.try_reading(|this| Some(this.read()? == wanted))
    }

    /// Reads the rest of `(?#...)`.
    fn comment_group(&mut self) -> Option<bool> {
        let is_comment = self.take(b'?') && self.take(b'#');
        while is_comment && !self.take(b')') {
            self.take(b'\\');
            self.read()?;
        }
        Some(is_comment)
    }

    /// Reads the rest of `(?imx-imx)` or `(?imx-imx:`.
    fn options(&mut self) -> Option<bool> {
        let (mut scope, mut enables) = (self.scope, true);
        self.take(b'?').then_some(())?;
        let start = self.at;
        loop {
            let is_first = self.at == start;
            match self.read()? {
                b'-' => enables = false,
                b'i' => scope.ignores_case = enables,
                b'x' => scope.extended = enables,
                b'm' => {}
                letter @ (b'a' | b'd' | b'u') if enables => scope.character_set = letter,
                b':' => break self.outer_scopes.push(self.scope),
                b')' if !is_first => break,
                _ => return None,
            }
        }
        self.scope = scope;
        Some(true)
    }

    fn property(&mut self) -> Option<bool> {
        ((self.take(b'p') || self.take(b'P')) && self.take(b'{')).then_some(())?;
        while !self.take(b'}') {
            self.read().filter(u8::is_ascii)?;
        }
        Some(true)
    }

    fn lookaround(&mut self) -> Option<bool> {
        self.take(b'?').then(|| self.take(b'<'))?;
        Some(self.take(b'=') || self.take(b'!'))
    }

    fn posix_bracket(&mut self) -> Option<bool> {
        self.take(b':').then_some(())?;
        while self.try_reading(|this| Some(matches!(this.read()?, b'^' | b'a'..=b'z'))) {}
        Some(self.take(b':') && self.take(b']'))
    }

    fn element(&mut self) -> Option<Element> {
        match self.read()? {
            b'\\' if self.try_reading(Self::property) => return Some(Element::Property),
            b'\\' => return Some(self.read().filter(u8::is_ascii).map_or(Element::Other, Element::Escape)),
            b'[' if self.in_class() && self.try_reading(Self::posix_bracket) => return Some(Element::PosixBracket),
            b'[' => {
                self.class_depth += 1;
                // A bracket that comes first in a class is a member of it.
                self.take(b'^');
                self.take(b']');
            }
            b']' => self.class_depth = self.class_depth.saturating_sub(1),
            _ if self.in_class() => {}
            b'#' if self.scope.extended => {
                while self.read().is_some_and(|byte| byte != b'\n') {}
                return Some(Element::Comment);
            }
            b'(' if self.try_reading(Self::comment_group) => return Some(Element::Comment),
            b'(' if self.try_reading(Self::options) => return Some(Element::Options),
            b'(' => {
                self.outer_scopes.push(self.scope);
                if self.try_reading(Self::lookaround) {
                    return Some(Element::Lookaround);
                }
            }
            b')' => {
                self.scope = self.outer_scopes.pop().unwrap_or(self.scope);
                return Some(Element::Close);
            }
            b'^' | b'$' => return Some(Element::Anchor),
            _ => {}
        }
        Some(Element::Other)
    }
}

impl Iterator for Elements<'_> {
    type Item = (Element, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.at;
        self.element().map(|element| (element, start..self.at))
    }
}

type Problem = &'static str;

/// A pattern in which the escapes of characters outside ASCII have been replaced by those characters.
pub struct Unescaped {
    pub pattern: Vec<u8>,
    /// The only encoding in which it makes sense, if there is one.
    pub encoding: Option<Encoding>,
    pub has_property: bool,
    /// Whether it is in US-ASCII but has escapes of other bytes, whose meaning depends on the encoding of the subject.
    pub has_raw_bytes: bool,
}

/// Reads the escape of one byte, such as `\xE3`, `\101` or `\M-\C-a`, from the start of `rest`.
fn escaped_byte(rest: &mut &[u8], is_meta: bool, is_control: bool) -> Result<u8, Problem> {
    let bytes = *rest;
    let mut operand = |skip: usize, is_meta, is_control, problem: Problem| {
        let next = *bytes.get(skip).filter(|byte| byte.is_ascii()).ok_or(problem)?;
        *rest = &bytes[skip + usize::from(next != b'\\')..];
        if next == b'\\' { escaped_byte(rest, is_meta, is_control) } else { Ok(next) }
    };
    let (code, length) = match bytes {
        [b'\\', b'M', ..] if is_meta => return Err("duplicate meta prefix escape"),
        [b'\\', b'M', b'-', ..] => return Ok(operand(3, true, is_control, "too short meta escape")? | 0x80),
        [b'\\', b'M', ..] => return Err("too short meta escape"),
        [b'\\', b'c' | b'C', ..] if is_control => return Err("duplicate ctrl prefix escape"),
        [b'\\', b'c', ..] => return Ok(operand(2, is_meta, true, "too short control escape")? & 0x9f),
        [b'\\', b'C', b'-', ..] => return Ok(operand(3, is_meta, true, "too short escape sequence")? & 0x9f),
        [b'\\', b'C', ..] | [b'\\'] => return Err("too short escape sequence"),
        [b'\\', b'x', digits @ ..] => Some(leading_hex(digits, 2))
            .filter(|&(_, count)| count > 0)
            .map(|(code, count)| (code, count + 2))
            .ok_or("invalid hex escape")?,
        [b'\\', b'0'..=b'7', ..] => leading_octal(&bytes[1..]),
        [b'\\', letter, ..] => {
            let known = b"\\ntrfvae".iter().position(|known| known == letter).ok_or("unexpected escape sequence")?;
            (b"\\\n\t\r\x0c\x0b\x07\x1b"[known].into(), 2)
        }
        _ => return Err("too short escaped multibyte character"),
    };
    *rest = &bytes[length..];
    u8::try_from(code).map_err(|_| "invalid escape code")
}

/// The value of up to three octal digits, and their number with the backslash before them.
pub(super) fn leading_octal(bytes: &[u8]) -> (u32, usize) {
    bytes
        .iter()
        .take(3)
        .map_while(|&byte| char::from(byte).to_digit(8))
        .fold((0, 1), |(code, length), digit| (code * 8 + digit, length + 1))
}

impl Unescaped {
    /// Whether the ASCII text `source` has an escape that could fix the encoding or be malformed.
    pub fn may_decide_encoding(source: &[u8]) -> bool {
        memchr::memchr_iter(b'\\', source)
            .any(|index| source.get(index + 1).is_none_or(|next| b"01234567xcCMupP".contains(next)))
    }

    pub fn new(source: &[u8], encoding: Encoding, flags: u32) -> Result<Self, Problem> {
        let mut this = Self {
            pattern: Vec::with_capacity(source.len()),
            encoding: None,
            has_property: false,
            has_raw_bytes: false,
        };
        if !encoding.is_ascii_compatible() {
            let is_valid = characters::is_valid(source, encoding);
            return is_valid
                .then(|| Self { pattern: source.to_vec(), encoding: Some(encoding), ..this })
                .ok_or("invalid multibyte character");
        }
        let mut elements = Elements::new(Text::new(source, encoding), flags);
        while let Some((element, range)) = elements.next() {
            let (text, mut rest) = (&source[range.clone()], &source[range.start..]);
            match element {
                Element::Escape(b'u') => this.unicode_escape(&mut rest)?,
                Element::Escape(b'0' | b'x' | b'c' | b'C' | b'M') => this.byte_escape(&mut rest, encoding)?,
                Element::Escape(b'1'..=b'7') if leading_octal(&rest[1..]).0 > 0x7f => {
                    this.byte_escape(&mut rest, encoding)?
                }
                // A comment may hold anything, but it still separates its neighbours.
                Element::Comment => {
                    if encoding == Encoding::UTF_8 && !text.is_ascii() {
                        this.encoding.get_or_insert(encoding);
                    }
                    this.pattern.extend_from_slice(if text[0] == b'#' { b"\n" } else { b"(?#)" });
                    continue;
                }
                Element::Other if text == b"\\" => return Err("too short escape sequence"),
                Element::Other if !text.is_ascii() => {
                    characters::is_valid(text, encoding).then_some(()).ok_or("invalid multibyte character")?;
                    this.push_character(text, encoding, "non ASCII character in UTF-8 regexp")?;
                    continue;
                }
                _ => {
                    this.has_property |= matches!(element, Element::Property | Element::Escape(b'p' | b'P'));
                    this.pattern.extend_from_slice(text);
                    continue;
                }
            }
            elements.at = source.len() - rest.len();
        }
        Ok(this)
    }

    fn push_character(&mut self, character: &[u8], encoding: Encoding, conflict: Problem) -> Result<(), Problem> {
        if let [..0x80] = character {
            push_hex_bytes(&mut self.pattern, character);
            return Ok(());
        }
        self.pattern.extend_from_slice(character);
        if *self.encoding.get_or_insert(encoding) == encoding { Ok(()) } else { Err(conflict) }
    }

    fn byte_escape(&mut self, rest: &mut &[u8], encoding: Encoding) -> Result<(), Problem> {
        if encoding == Encoding::US_ASCII {
            let byte = escaped_byte(rest, false, false)?;
            self.has_raw_bytes |= !byte.is_ascii();
            push_hex_bytes(&mut self.pattern, &[byte]);
            return Ok(());
        }
        let mut character = SmallVec::<u8, 8>::new();
        loop {
            match characters::scan(&character, encoding) {
                Scan::Incomplete => character.push(escaped_byte(rest, false, false)?),
                Scan::Invalid(_) => return Err("invalid multibyte escape"),
                Scan::Character(_) => {
                    return self.push_character(&character, encoding, "escaped non ASCII character in UTF-8 regexp");
                }
            }
        }
    }

    fn push_code_point(&mut self, code: u32) -> Result<(), Problem> {
        let character = characters::encode(code, Encoding::UTF_8).ok_or("invalid Unicode range")?;
        self.push_character(&character, Encoding::UTF_8, "UTF-8 character in non UTF-8 regexp")
    }

    fn unicode_escape(&mut self, rest: &mut &[u8]) -> Result<(), Problem> {
        let Some(list) = rest[2..].strip_prefix(b"{") else {
            let problem = if rest.len() == 2 { "too short escape sequence" } else { "invalid Unicode escape" };
            let (code, 4) = leading_hex(&rest[2..], 4) else { return Err(problem) };
            *rest = &rest[6..];
            return self.push_code_point(code);
        };
        *rest = list.trim_ascii_start();
        loop {
            match leading_hex(rest, usize::MAX) {
                (_, 0) => return Err("invalid Unicode list"),
                (_, 7..) => return Err("invalid Unicode range"),
                (code, count) => {
                    self.push_code_point(code)?;
                    *rest = rest[count..].trim_ascii_start();
                }
            }
            if let Some(after) = rest.strip_prefix(b"}") {
                *rest = after;
                return Ok(());
            }
        }
    }
}
