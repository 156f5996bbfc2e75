//! Parses a pattern, with the errors and the warnings of CRuby's engine, Onigmo.

mod class;
mod group;
mod recursion;
mod repeat;

use std::borrow::Cow;

use class::Member;

use super::alphabet::Alphabet;
use super::set::Characters;
use super::tree::{Anchor, Node, Tree};
use crate::regexp::engine::{ErrorMessage, Warning};
use crate::regexp::{Name, options};

const MAX_DEPTH: usize = 200;
/// An error shows at most this many bytes of a name.
const MAX_NAME_IN_ERROR: usize = 50;

/// Flags beside those of `options`: `(?a)` and `(?u)`.
const ALL_ASCII: u32 = 1 << 8;
const ALL_UNICODE: u32 = 1 << 9;

#[derive(Clone, Debug)]
pub enum ParseError {
    Invalid(ErrorMessage),
    /// The pattern needs the general matcher.
    Unsupported,
}

impl From<&str> for ParseError {
    fn from(message: &str) -> Self {
        Self::Invalid(message.into())
    }
}

impl ParseError {
    /// An error whose message has `name` between `prefix` and `suffix`.
    fn with_name(prefix: &str, name: &[u8], suffix: &str) -> Self {
        let ellipsis = if name.len() > MAX_NAME_IN_ERROR { "..." } else { "" };
        let name = &name[..name.len().min(MAX_NAME_IN_ERROR)];
        Self::Invalid([prefix.as_bytes(), name, ellipsis.as_bytes(), suffix.as_bytes()].concat())
    }
}

type Result<T> = std::result::Result<T, ParseError>;

/// The checks that follow the parsing of a whole pattern, in the order in which their errors take precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    NumberedReferences,
    Calls,
    Recursion,
    Structure,
    Support,
}

#[derive(Clone)]
struct Parser<'a> {
    rest: &'a [u8],
    pattern_length: usize,
    alphabet: Alphabet,
    flags: u32,
    /// The result of an earlier pass, which knows the groups that come later.
    earlier: Option<&'a Tree>,
    needs_second_pass: bool,
    group_count: usize,
    names: Vec<Name>,
    called_groups: Vec<u32>,
    /// Whether `\w` and its kin are read as empty.
    omits_ascii_classes: bool,
    /// Whether a group with options has ended since the last quantifier.
    is_repeat_enclosed: bool,
    depth: usize,
    warnings: Vec<Warning>,
    deferred_error: Option<(Check, ParseError)>,
}

pub fn parse(pattern: &[u8], flags: u32, alphabet: Alphabet) -> Result<Tree> {
    let mut first = Parser::new(pattern, flags, alphabet, None);
    let mut tree = first.parse_pattern()?;
    let mut deferred_error = first.deferred_error;
    // In a pattern that has named groups, the others do not capture, so a second pass numbers the groups anew.
    let named_count: usize = tree.names.iter().map(|name| name.groups.len()).sum();
    let renumbers = named_count > 0 && named_count + 1 < tree.group_count;
    for _ in 0..usize::from(renumbers) + usize::from(first.needs_second_pass) {
        let mut parser = Parser::new(pattern, flags, alphabet, Some(&tree));
        let next = parser.parse_pattern()?;
        deferred_error = parser.deferred_error;
        tree = Tree { warnings: tree.warnings, ..next };
    }
    match deferred_error {
        Some((check, error)) if check < Check::Recursion => Err(error),
        _ if recursion::is_endless(&tree) => Err("never ending recursion".into()),
        Some((_, error)) => Err(error),
        None => Ok(tree),
    }
}

/// Returns the warnings about `pattern` up to its first syntax error.
pub fn collect_warnings(pattern: &[u8], flags: u32, alphabet: Alphabet) -> Vec<Warning> {
    let mut parser = Parser::new(pattern, flags, alphabet, None);
    parser.parse_pattern().map_or(parser.warnings, |tree| tree.warnings)
}

fn only_or(mut nodes: Vec<Node>, join: fn(Vec<Node>) -> Node) -> Node {
    if nodes.len() == 1 { nodes.remove(0) } else { join(nodes) }
}

impl<'a> Parser<'a> {
    fn new(pattern: &'a [u8], flags: u32, alphabet: Alphabet, earlier: Option<&'a Tree>) -> Self {
        Self {
            rest: pattern,
            pattern_length: pattern.len(),
            alphabet,
            flags: flags & options::PATTERN,
            earlier,
            needs_second_pass: false,
            group_count: 1,
            names: Vec::new(),
            called_groups: Vec::new(),
            omits_ascii_classes: false,
            is_repeat_enclosed: false,
            depth: 0,
            warnings: Vec::new(),
            deferred_error: None,
        }
    }

    fn parse_pattern(&mut self) -> Result<Tree> {
        let root = self.parse_choice()?;
        if !self.rest.is_empty() {
            return Err("unmatched close parenthesis".into());
        }
        Ok(Tree {
            root,
            group_count: self.group_count,
            names: std::mem::take(&mut self.names),
            called_groups: std::mem::take(&mut self.called_groups),
            warnings: std::mem::take(&mut self.warnings),
        })
    }

    #[inline(always)]
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, predicate: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| predicate(byte)).count());
        self.rest = rest;
        taken
    }

    fn take_character(&mut self) -> Option<u32> {
        let (code, length) = self.rest.first().map(|_| self.alphabet.decode(self.rest, 0))?;
        self.rest = &self.rest[length..];
        Some(code)
    }

    /// Takes the characters before the first of `terminators`, or all if there is none.
    fn take_until(&mut self, terminators: &[u8]) -> &'a [u8] {
        let start = self.rest;
        while self.rest.first().is_some_and(|byte| !terminators.contains(byte)) {
            self.take_character();
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Records `error`, which is reported unless the rest of the pattern has one that takes precedence.
    fn defer_error(&mut self, check: Check, error: impl Into<ParseError>) {
        if self.deferred_error.as_ref().is_none_or(|(earlier, _)| check < *earlier) {
            self.deferred_error = Some((check, error.into()));
        }
    }

    fn warn(&mut self, message: impl Into<Cow<'static, str>>) {
        self.warnings.push(Warning { message: message.into(), is_verbose: false });
    }

    fn warn_verbose(&mut self, message: impl Into<Cow<'static, str>>) {
        self.warnings.push(Warning { message: message.into(), is_verbose: true });
    }

    fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Calls `parse` one level deeper.
    fn parse_nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth >= MAX_DEPTH {
            return Err(ParseError::Unsupported);
        }
        let result = parse(self);
        self.depth -= 1;
        result
    }

    #[inline]
    fn skip_blanks(&mut self) {
        let is_extended = self.has_flag(options::EXTENDED);
        while self.take("(?#)") || !self.take_while(|byte| is_extended && b" \t\n\r\x0c".contains(byte)).is_empty() {}
    }

    fn parse_choice(&mut self) -> Result<Node> {
        self.parse_nested(|this| {
            let mut branches = vec![this.parse_sequence()?];
            while this.take("|") {
                branches.push(this.parse_sequence()?);
            }
            Ok(only_or(branches, Node::Choice))
        })
    }

    fn parse_sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::with_capacity(self.rest.len().min(24));
        loop {
            self.skip_blanks();
            if matches!(self.rest, [] | [b'|' | b')', ..]) {
                return Ok(only_or(nodes, Node::Sequence));
            }
            let atom = self.parse_atom()?;
            match (nodes.last_mut(), self.parse_quantifiers(atom)?) {
                (Some(Node::Caseless { folded, length }), Node::Caseless { folded: more, length: added }) => {
                    folded.extend(more);
                    *length += added;
                }
                (_, node) => nodes.push(node),
            }
        }
    }

    fn build_literal(&self, code: u32) -> Result<Node> {
        if !self.has_flag(options::IGNORE_CASE) || (code < 0x80 && !(code as u8).is_ascii_alphabetic()) {
            return Ok(Node::Character(code));
        }
        let folded = match code {
            ..0x80 => [(code as u8).to_ascii_lowercase()][..].into(),
            _ => self.alphabet.fold_all(&self.alphabet.encode(code).ok_or("invalid code point value")?),
        };
        Ok(Node::Caseless { folded, length: 1 })
    }

    /// The pattern has at least one more character.
    fn parse_atom(&mut self) -> Result<Node> {
        if matches!(self.rest, [b'*' | b'+' | b'?', ..]) || self.parse_interval()?.is_some() {
            return Err("target of repeat operator is not specified".into());
        }
        let is_first = self.rest.len() == self.pattern_length;
        let code = self.take_character().unwrap_or_default();
        match u8::try_from(code).unwrap_or(0) {
            b'^' => Ok(Node::Anchor(Anchor::LineStart)),
            b'$' => Ok(Node::Anchor(Anchor::LineEnd)),
            b'.' if self.has_flag(options::MULTILINE) => Ok(Node::Class(Characters::all())),
            b'.' => Ok(Node::Class(Characters::single(0x0a).complement())),
            b'[' => self.parse_class(),
            b'(' => self.parse_group(),
            b'\\' => self.parse_escape(),
            b']' if !is_first => {
                self.warn("regular expression has ']' without escape");
                Ok(Node::Character(code))
            }
            _ => self.build_literal(code),
        }
    }

    /// Parses what follows a backslash outside a class.
    fn parse_escape(&mut self) -> Result<Node> {
        let line_break = |others: Characters| {
            let pair = Node::Sequence(vec![Node::Character(0x0d), Node::Character(0x0a)]);
            Node::Atomic(Box::new(Node::Choice(vec![pair, Node::Class(others.tidy())])))
        };
        let is_unicode = self.alphabet.form == super::alphabet::Form::Utf8;
        let node = match *{ self.rest } {
            [b'A', ..] => Node::Anchor(Anchor::SubjectStart),
            [b'z', ..] => Node::Anchor(Anchor::SubjectEnd),
            [b'Z', ..] => Node::Anchor(Anchor::LastLineEnd),
            [b'G', ..] => Node::Anchor(Anchor::SearchStart),
            [letter @ (b'b' | b'B'), ..] => {
                Node::Anchor(Anchor::WordBoundary { is_negated: letter == b'B', is_ascii: self.has_flag(ALL_ASCII) })
            }
            [b'K', ..] => Node::Keep,
            [b'X', ..] if is_unicode => Node::Grapheme,
            [b'X', ..] => line_break(Characters::all()),
            [b'R', ..] if is_unicode => {
                line_break(Characters([(0x0a, 0x0d), (0x85, 0x85), (0x2028, 0x2029)][..].into()))
            }
            [b'R', ..] => line_break(Characters::range(0x0a, 0x0d)),
            [b'k', b'<' | b'\'', ..] => return self.parse_named_back_reference(),
            [b'g', b'<' | b'\'', ..] => return self.parse_call(),
            [b'1'..=b'9', ..] if let Some(reference) = self.parse_numbered_back_reference() => return Ok(reference),
            [b'p' | b'P', b'{', ..] if self.has_flag(options::IGNORE_CASE) => return self.parse_caseless_property(),
            [letter @ (b'k' | b'g' | b'p' | b'P' | b'Q'), ref following @ ..] => {
                match (letter, following.is_empty()) {
                    (b'p' | b'P', _) if following.starts_with(b"{") => return self.parse_escaped_atom(),
                    (b'p' | b'P', _) => self.warn(format!("invalid Unicode Property \\{}", char::from(letter))),
                    (b'k', false) => self.warn("invalid back reference"),
                    (b'g', false) => self.warn("invalid subexp call"),
                    _ => {}
                }
                self.build_literal(letter.into())?
            }
            _ => return self.parse_escaped_atom(),
        };
        self.rest = &self.rest[1..];
        Ok(node)
    }

    fn parse_escaped_atom(&mut self) -> Result<Node> {
        match self.parse_escaped_member()? {
            Member::Character(code) => self.build_literal(code),
            Member::Class(class) => Ok(Node::Class(class)),
        }
    }
}
