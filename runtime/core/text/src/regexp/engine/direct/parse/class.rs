//! Parses character classes, and the escapes that may stand in them.

use super::super::alphabet::POSIX_CLASSES;
use super::super::set::Characters;
use super::super::tree::Node;
use super::{ALL_ASCII, ALL_UNICODE, ParseError, Parser, Result, only_or};
use crate::escape::leading_hex;
use crate::regexp::options;
use crate::regexp::source::leading_octal;

const DASH: u32 = b'-' as u32;
const DUPLICATE_WARNING: &str = "character class has duplicated range";
/// After `[:`, text longer than this is not taken for a misspelt POSIX class.
const MAX_POSIX_NAME_LENGTH: usize = 20;

pub enum Member {
    Character(u32),
    Class(Characters),
}

/// A class before its negation is applied.
struct SignedClass {
    members: Characters,
    is_negated: bool,
}

impl SignedClass {
    fn resolve(self) -> Characters {
        if self.is_negated { self.members.complement() } else { self.members.tidy() }
    }
}

/// What has last been read in an operand of a class.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    Nothing,
    /// A character that is not yet a member, as it may start a range.
    Character(u32),
    Class,
    /// A character and a dash.
    RangeStart(u32),
    Range,
}

/// The members of a class between two `&&`.
#[derive(Default)]
struct Operand {
    members: Characters,
    /// The members below 128, as bits.
    ascii_members: u128,
    has_duplicate: bool,
}

impl Operand {
    fn add_range(&mut self, first: u32, last: u32) {
        if first < 0x80 {
            let bits = (u128::MAX >> (0x7f - last.min(0x7f))) & (u128::MAX << first);
            self.has_duplicate |= self.ascii_members & bits != 0;
            self.ascii_members |= bits;
        }
        self.members.0.push((first, last));
    }

    fn add_class(&mut self, class: Characters) {
        for (first, last) in class.0 {
            self.add_range(first, last);
        }
    }

    /// Adds `class`, whose ASCII members may repeat earlier ones without a warning.
    fn merge_class(&mut self, class: Characters) {
        let had_duplicate = self.has_duplicate;
        self.add_class(class);
        self.has_duplicate = had_duplicate;
    }

    fn has_overlap_beyond_ascii(&mut self) -> bool {
        self.members.0.sort_unstable();
        let mut end = 0x80;
        self.members
            .0
            .iter()
            .filter(|range| range.1 >= 0x80)
            .any(|&(first, last)| first.max(0x80) < std::mem::replace(&mut end, last + 1))
    }
}

impl Parser<'_> {
    fn find_property(&self, name: &[u8]) -> Result<Characters> {
        self.alphabet
            .find_property(name)
            .ok_or_else(|| ParseError::with_name("invalid character property name {", name, "}"))
    }

    /// Parses what follows a backslash, where that has the same meaning inside and outside a class.
    pub(super) fn parse_escaped_member(&mut self) -> Result<Member> {
        if let [b'0'..=b'7', ..] = self.rest {
            let (code, length) = leading_octal(self.rest);
            self.rest = &self.rest[length - 1..];
            return Ok(Member::Character(code));
        }
        if let [b'p' | b'P', b'{', ..] = self.rest {
            return Ok(Member::Class(self.parse_property()?.resolve()));
        }
        let code = self.take_character().ok_or("end pattern at escape")?;
        let Ok(letter @ ..0x80) = u8::try_from(code) else { return Ok(Member::Character(code)) };
        let is_unicode = self.has_flag(ALL_UNICODE);
        let members = match letter.to_ascii_lowercase() {
            b'w' if self.omits_ascii_classes => return Ok(Member::Class(Characters::default())),
            b'w' if is_unicode => self.find_property(b"word")?,
            b'd' if is_unicode => self.find_property(b"digit")?,
            b's' if is_unicode => self.find_property(b"space")?,
            b'w' => Characters::ascii(b"09AZ__az"),
            b'd' => Characters::ascii(b"09"),
            b's' => Characters::ascii(b"\t\r  "),
            b'h' => Characters::ascii(b"09AFaf"),
            _ => return Ok(Member::Character(self.parse_escaped_character(letter))),
        };
        Ok(Member::Class(SignedClass { members, is_negated: letter.is_ascii_uppercase() }.resolve()))
    }

    /// Returns the code of the escape whose `letter` has been read.
    fn parse_escaped_character(&mut self, letter: u8) -> u32 {
        match letter {
            b'x' => {
                let (code, digit_count) = leading_hex(self.rest, 2);
                self.rest = &self.rest[digit_count..];
                return code;
            }
            b'a' => return 0x07,
            b'b' => return 0x08,
            b't' => return 0x09,
            b'n' => return 0x0a,
            b'v' => return 0x0b,
            b'f' => return 0x0c,
            b'r' => return 0x0d,
            b'e' => return 0x1b,
            b'p' | b'P' if !self.rest.is_empty() => {
                self.warn(format!("invalid Unicode Property \\{}", char::from(letter)))
            }
            b'o' | b'p' | b'P' => {}
            _ if letter.is_ascii_alphabetic() => {
                self.warn_verbose(format!("Unknown escape \\{} is ignored", char::from(letter)));
            }
            _ => {}
        }
        letter.into()
    }

    /// Parses `p{name}` or `P{name}`.
    fn parse_property(&mut self) -> Result<SignedClass> {
        let is_capital = self.rest.starts_with(b"P");
        self.rest = &self.rest[2..];
        let is_negated = self.take("^") != is_capital;
        let name = self.take_until(b"(){|}");
        if !self.take("}") {
            let end =
                if self.rest.is_empty() { self.alphabet.previous(name, name.len()).unwrap_or(0) } else { name.len() };
            return Err(ParseError::with_name("invalid character property name {", &name[..end], "}"));
        }
        if self.omits_ascii_classes && name.eq_ignore_ascii_case(b"ascii") {
            return Ok(SignedClass { members: Characters::default(), is_negated: false });
        }
        Ok(SignedClass { members: self.find_property(name)?, is_negated })
    }

    pub(super) fn parse_caseless_property(&mut self) -> Result<Node> {
        self.parse_caseless(Self::parse_property)
    }

    /// Whether the next characters are `[:`, with `:]` before any other unescaped `]`.
    fn is_at_posix_bracket(&self) -> bool {
        let Some(mut rest) = self.rest.strip_prefix(b"[:") else { return false };
        loop {
            let escape_length = match rest {
                [b':', b']', ..] => return true,
                [] | [b']', ..] => return false,
                [b'\\', _, ..] => 1,
                _ => 0,
            };
            rest = &rest[escape_length + self.alphabet.decode(rest, escape_length).1..];
        }
    }

    /// Parses `[:alpha:]`. If that turns out not to be a POSIX class, it reads only the bracket, as a character.
    fn parse_posix_bracket(&mut self) -> Result<Member> {
        let after_bracket = &self.rest[1..];
        self.rest = &self.rest[2..];
        let is_negated = self.take("^");
        let is_long_enough = self.rest.len() >= "word:]]".len();
        let Some((name, _)) = POSIX_CLASSES.into_iter().find(|(name, _)| is_long_enough && self.take(name)) else {
            if self.take_until(b":]").len() <= MAX_POSIX_NAME_LENGTH && self.take(":]") {
                return Err("invalid POSIX bracket type".into());
            }
            self.warn("character class has '[' without escape");
            self.rest = after_bracket;
            return Ok(Member::Character(b'['.into()));
        };
        if !self.take(":]") {
            return Err("invalid POSIX bracket type".into());
        }
        if self.omits_ascii_classes && (matches!(name, "word" | "ascii") || self.has_flag(ALL_ASCII)) {
            return Ok(Member::Class(Characters::default()));
        }
        let is_extended_punctuation = name == "punct" && self.alphabet.is_unicode();
        let mut members = self.find_property(if is_extended_punctuation { b"xposixpunct" } else { name.as_bytes() })?;
        if self.has_flag(ALL_ASCII) {
            members = members.intersection(Characters::range(0, 0x7f));
        }
        Ok(Member::Class(SignedClass { members, is_negated }.resolve()))
    }

    /// Parses a dash in a class, and returns whether it is a member rather than the middle of a range.
    fn parse_dash(&mut self, previous: Previous, follows_intersection: bool) -> Result<bool> {
        self.rest = &self.rest[1..];
        let is_suspicious = match previous {
            Previous::Nothing => follows_intersection || self.rest.starts_with(b"-"),
            Previous::RangeStart(_) => true,
            _ if self.rest.starts_with(b"]") => false,
            _ if self.rest.starts_with(b"&&") => true,
            Previous::Range => true,
            Previous::Class => return Err("unmatched range specifier in char-class".into()),
            Previous::Character(_) => return Ok(false),
        };
        if is_suspicious {
            self.warn("character class has '-' without escape");
        }
        Ok(true)
    }

    /// Parses members up to `]` or `&&`. A bracket that comes first in a class is a member of it.
    fn parse_operand(&mut self, follows_intersection: bool) -> Result<Characters> {
        let mut operand = Operand::default();
        let mut previous = Previous::Nothing;
        if !follows_intersection && self.take("]") {
            if !self.rest.contains(&b']') {
                return Err("empty char-class".into());
            }
            self.warn("character class has ']' without escape");
            previous = Previous::Character(b']'.into());
        }
        loop {
            let is_ascii_escape = self.alphabet.is_unicode()
                && !self.has_flag(ALL_UNICODE)
                && matches!(self.rest, [b'\\', letter, ..] if b"wdsh".contains(&letter.to_ascii_lowercase()));
            let member = match *{ self.rest } {
                [b']', ..] | [b'&', b'&', ..] => break,
                [b'-', ..] => match (self.parse_dash(previous, follows_intersection)?, previous) {
                    (false, Previous::Character(first)) => {
                        previous = Previous::RangeStart(first);
                        continue;
                    }
                    _ => Member::Character(DASH),
                },
                _ if self.is_at_posix_bracket() => self.parse_posix_bracket()?,
                _ if self.take("[") => {
                    operand.merge_class(self.parse_brackets()?.resolve());
                    continue;
                }
                _ if self.take("\\") => self.parse_escaped_member()?,
                _ => Member::Character(self.take_character().ok_or("premature end of char-class")?),
            };
            if let Previous::Character(code) = previous {
                operand.add_range(code, code);
            }
            previous = match (previous, member) {
                (Previous::RangeStart(_), Member::Class(_)) => return Err("char-class value at end of range".into()),
                (Previous::RangeStart(first), Member::Character(last)) => {
                    if first > last {
                        return Err("empty range in char class".into());
                    }
                    operand.add_range(first, last);
                    Previous::Range
                }
                (_, Member::Character(code)) => Previous::Character(code),
                (_, Member::Class(class)) => {
                    if is_ascii_escape {
                        operand.merge_class(class)
                    } else {
                        operand.add_class(class)
                    }
                    Previous::Class
                }
            };
            if operand.has_duplicate {
                self.warn_of_duplicate();
            }
        }
        if let Previous::Character(code) = previous {
            operand.add_range(code, code);
        }
        if operand.has_duplicate || operand.has_overlap_beyond_ascii() {
            self.warn_of_duplicate();
        }
        Ok(operand.members)
    }

    /// Warns once for each pattern.
    fn warn_of_duplicate(&mut self) {
        if !self.warnings.iter().any(|warning| warning.message == DUPLICATE_WARNING) {
            self.warn_verbose(DUPLICATE_WARNING);
        }
    }

    /// Parses what follows an opening bracket.
    fn parse_brackets(&mut self) -> Result<SignedClass> {
        self.parse_nested(|this| {
            let is_negated = this.take("^");
            let mut members = this.parse_operand(false)?;
            while this.take("&&") {
                members = members.intersection(this.parse_operand(true)?);
            }
            this.take("]");
            Ok(SignedClass { members, is_negated })
        })
    }

    /// Parses a class with `parse`, and adds the other cases of its members.
    fn parse_caseless(&mut self, parse: fn(&mut Self) -> Result<SignedClass>) -> Result<Node> {
        let (start, warning_count) = (self.rest, self.warnings.len());
        self.omits_ascii_classes = true;
        let crossing = parse(self)?.members;
        self.omits_ascii_classes = false;
        self.rest = start;
        self.warnings.truncate(warning_count);
        let SignedClass { members, is_negated } = parse(self)?;
        let (members, long) = self.alphabet.with_all_cases(members.tidy(), &crossing.tidy());
        if is_negated {
            return Ok(Node::Class(members.complement()));
        }
        let long = long.into_iter().map(|folded| Node::Caseless { folded, length: 1 });
        Ok(only_or(std::iter::once(Node::Class(members)).chain(long).collect(), Node::Choice))
    }

    /// Parses what follows an opening bracket outside a class.
    pub(super) fn parse_class(&mut self) -> Result<Node> {
        if self.has_flag(options::IGNORE_CASE) {
            return self.parse_caseless(Self::parse_brackets);
        }
        Ok(Node::Class(self.parse_brackets()?.resolve()))
    }
}
