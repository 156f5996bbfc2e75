//! Parses groups, and references to them.

use super::super::tree::{Node, Tree};
use super::{ALL_ASCII, ALL_UNICODE, Check, ParseError, Parser, Result, only_or};
use crate::regexp::{Name, options};

const MAX_GROUPS: usize = 32_767;
/// Larger numbers after a backslash are never back references.
const MAX_NUMBERED_REFERENCE: i32 = 1000;

const INVALID_REFERENCE: &str = "invalid backref number/name";
const NUMBERED_REFERENCE_WITH_NAMES: &str = "numbered backref/call is not allowed. (use name)";
const UNDEFINED_OPTION: &str = "undefined group option";

/// How a reference identifies its group.
enum Reference<'a> {
    Name(&'a [u8]),
    /// A negative number counts back from the last group that has been opened.
    Number(i32),
}

fn parse_number(text: &[u8]) -> Option<i32> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn invalid_name_error(name: &[u8]) -> ParseError {
    ParseError::with_name("invalid group name <", name, ">")
}

fn starts_like_number(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9' | b'-', ..])
}

fn parse_reference(text: &[u8]) -> Result<Reference<'_>> {
    if !starts_like_number(text) {
        return Ok(Reference::Name(text));
    }
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    match parse_number(text) {
        _ if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) => Err(invalid_name_error(text)),
        Some(0) => Err(invalid_name_error(text)),
        Some(number) => Ok(Reference::Number(number)),
        None => Err("too big number".into()),
    }
}

impl<'a> Parser<'a> {
    /// Reads `<` or `'`, and returns the delimiter that closes it.
    fn take_opening_delimiter(&mut self) -> u8 {
        if self.take_character() == Some(b'<'.into()) { b'>' } else { b'\'' }
    }

    /// Reads a name up to the first of `terminators` after its first character, or up to `)`. That stays unread.
    fn take_name(&mut self, terminators: [u8; 3]) -> Result<&'a [u8]> {
        let start = self.rest;
        if self.take_character().is_none_or(|first| first == terminators[0].into()) {
            return Err("group name is empty".into());
        }
        self.take_until(&[terminators[0], terminators[1], terminators[2], b')']);
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// Reads the `delimiter` that ends the name at the start of `name_and_rest`.
    fn take_closing_delimiter(&mut self, delimiter: u8, name_and_rest: &[u8]) -> Result<()> {
        self.rest = self.rest.strip_prefix(&[delimiter]).ok_or_else(|| invalid_name_error(name_and_rest))?;
        Ok(())
    }

    /// Reads the reference of a call or a condition, which `delimiter` ends.
    fn take_plain_reference(&mut self, delimiter: u8) -> Result<(&'a [u8], Reference<'a>)> {
        let start = self.rest;
        let text = self.take_name([delimiter; 3])?;
        if starts_like_number(text)
            && let Some(&byte) = text[1..].iter().find(|byte| !byte.is_ascii_digit())
        {
            let shown = if self.rest.len() <= 1 { start } else { text };
            return Err(match byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii() {
                true => invalid_name_error(shown),
                false => ParseError::with_name("invalid char in group name <", shown, ">"),
            });
        }
        self.take_closing_delimiter(delimiter, start)?;
        Ok((text, parse_reference(text)?))
    }

    /// Returns the number of the group that is `offset` groups away from the next one to open.
    fn resolve_relative(&self, offset: i32) -> Result<usize> {
        let group = self.group_count.checked_add_signed(offset as isize).filter(|&group| group > 0);
        // Once groups are numbered anew, any numbered reference is another error.
        group.or(self.earlier.map(|_| 1)).ok_or(INVALID_REFERENCE.into())
    }

    /// Checks a numbered reference to `group` once all groups are known. Returns the group, or 1 if it is invalid.
    fn check_numbered_reference(&mut self, group: usize) -> usize {
        self.needs_second_pass = true;
        match self.earlier {
            Some(earlier) if !earlier.names.is_empty() => {
                self.defer_error(Check::NumberedReferences, NUMBERED_REFERENCE_WITH_NAMES);
            }
            Some(earlier) if group >= earlier.group_count => self.defer_error(Check::Structure, INVALID_REFERENCE),
            _ => return group,
        }
        1
    }

    /// Parses `<name>` or `'name'` of a back reference, with any level of recursion. Returns the groups that it refers to.
    fn parse_referenced_groups(&mut self) -> Result<Vec<usize>> {
        let delimiter = self.take_opening_delimiter();
        let start = self.rest;
        let text = self.take_name([delimiter, b'+', b'-'])?;
        let reference = parse_reference(text)?;
        if self.take("+") || self.take("-") {
            if self.take_while(u8::is_ascii_digit).is_empty() {
                return Err(invalid_name_error(start));
            }
            self.defer_error(Check::Support, ParseError::Unsupported);
        }
        self.take_closing_delimiter(delimiter, start)?;
        let group = match reference {
            Reference::Name(name) => {
                let groups = self.names.iter().find(|known| *known.text == *name).map(|known| known.groups.clone());
                return groups.ok_or_else(|| ParseError::with_name("undefined name <", name, "> reference"));
            }
            Reference::Number(number @ 0..) => number as usize,
            Reference::Number(offset) => self.resolve_relative(offset)?,
        };
        Ok(vec![self.check_numbered_reference(group)])
    }

    /// Of several groups with one name, the last that matches counts.
    fn build_back_reference(&self, groups: &[usize]) -> Node {
        let ignores_case = self.has_flag(options::IGNORE_CASE);
        let references = groups.iter().rev().map(|&group| Node::BackReference { group: group as u32, ignores_case });
        only_or(references.collect(), |references| Node::Atomic(Box::new(Node::Choice(references))))
    }

    /// Parses the digits after a backslash, unless they are a character in octal.
    pub(super) fn parse_numbered_back_reference(&mut self) -> Option<Node> {
        let (digits, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let group = parse_number(digits).filter(|&number| number <= MAX_NUMBERED_REFERENCE)? as usize;
        if group > 9 && group >= self.group_count {
            return None;
        }
        self.rest = rest;
        let group = self.check_numbered_reference(group);
        Some(self.build_back_reference(&[group]))
    }

    /// Parses `k<name>`.
    pub(super) fn parse_named_back_reference(&mut self) -> Result<Node> {
        self.take("k");
        let groups = self.parse_referenced_groups()?;
        Ok(self.build_back_reference(&groups))
    }

    /// Returns the group that a call of `reference` enters, once all groups are known.
    fn resolve_call(earlier: &Tree, text: &[u8], reference: Reference<'_>) -> Result<usize> {
        match reference {
            Reference::Number(_) if !earlier.names.is_empty() => Err(NUMBERED_REFERENCE_WITH_NAMES.into()),
            Reference::Number(group) if (group as usize) < earlier.group_count => Ok(group as usize),
            Reference::Number(_) => Err(ParseError::with_name("undefined group <", text, "> reference")),
            Reference::Name(name) => match earlier.names.iter().find(|known| *known.text == *name) {
                Some(Name { groups, .. }) if groups.len() == 1 => Ok(groups[0]),
                Some(_) => Err(ParseError::with_name("multiplex definition name <", name, "> call")),
                None => Err(ParseError::with_name("undefined name <", name, "> reference")),
            },
        }
    }

    /// Parses `g<name>`.
    pub(super) fn parse_call(&mut self) -> Result<Node> {
        self.take("g");
        let delimiter = self.take_opening_delimiter();
        let mut group = 0;
        if self.take("0") && self.rest.starts_with(&[delimiter]) {
            self.take_character();
        } else {
            let is_forward = self.take("+");
            let (text, reference) = match self.take_plain_reference(delimiter)? {
                (text, Reference::Number(offset)) if is_forward || offset < 0 => {
                    let group = self.resolve_relative(offset - i32::from(offset > 0))?;
                    (text, Reference::Number(group.try_into().unwrap_or(i32::MAX)))
                }
                other => other,
            };
            self.needs_second_pass = true;
            match self.earlier.map(|earlier| Self::resolve_call(earlier, text, reference)) {
                Some(Ok(resolved)) => group = resolved as u32,
                Some(Err(error)) => self.defer_error(Check::Calls, error),
                None => {}
            }
        }
        if !self.called_groups.contains(&group) {
            self.called_groups.push(group);
        }
        Ok(Node::Call(group))
    }

    /// Parses up to and including a closing parenthesis, with `flags` in effect.
    fn parse_body(&mut self, flags: u32) -> Result<Box<Node>> {
        let outer_flags = std::mem::replace(&mut self.flags, flags);
        let body = self.parse_choice()?;
        self.flags = outer_flags;
        if !self.take(")") {
            return Err("end pattern with unmatched parenthesis".into());
        }
        Ok(Box::new(body))
    }

    fn parse_capture(&mut self, name: Option<&[u8]>) -> Result<Node> {
        let group = self.group_count;
        if group > MAX_GROUPS {
            return Err("too many capture groups are specified".into());
        }
        self.group_count += 1;
        if let Some(name) = name {
            match self.names.iter_mut().find(|known| *known.text == *name) {
                Some(known) => known.groups.push(group),
                None => self.names.push(Name { text: name.into(), groups: vec![group] }),
            }
        }
        Ok(Node::Capture(group as u32, self.parse_body(self.flags)?))
    }

    /// Parses the rest of `(?<name>...)`.
    fn parse_named_capture(&mut self) -> Result<Node> {
        let delimiter = self.take_opening_delimiter();
        let start = self.rest;
        let name = self.take_name([delimiter; 3])?;
        if starts_like_number(name) {
            return Err(invalid_name_error(if self.rest.len() <= 1 { start } else { name }));
        }
        self.take_closing_delimiter(delimiter, start)?;
        self.parse_capture(Some(name))
    }

    /// Parses the rest of `(?(group)yes|no)`.
    fn parse_condition(&mut self) -> Result<Node> {
        let group = match *{ self.rest } {
            [] => return Err(UNDEFINED_OPTION.into()),
            [b'<' | b'\'', ..] => {
                let group = self.parse_referenced_groups()?[0];
                self.take(")").then_some(group).ok_or(UNDEFINED_OPTION)?
            }
            [b'0'..=b'9', ..] if let (_, Reference::Number(group)) = self.take_plain_reference(b')')? => {
                self.check_numbered_reference(group as usize)
            }
            _ => return Err("invalid conditional pattern".into()),
        };
        let branches = match *self.parse_body(self.flags)? {
            Node::Choice(branches) => branches,
            only => vec![only, Node::EMPTY],
        };
        Ok(match branches.try_into() {
            Ok(branches) => Node::Condition(group as u32, branches),
            Err(branches) => {
                self.defer_error(Check::Structure, "invalid conditional pattern");
                Node::Choice(branches)
            }
        })
    }

    fn parse_lookaround(&mut self, is_behind: bool, is_negative: bool) -> Result<Node> {
        let body = self.parse_body(self.flags)?;
        if is_behind && body.find(&|node| matches!(node, Node::Call(_))).is_none() {
            // The first pass may take a group for one that captures.
            let forbids_groups = is_negative && self.earlier.is_some();
            self.needs_second_pass |= is_negative && body.captures();
            if body.branches().iter().any(|branch| branch.width(forbids_groups).is_none()) {
                self.defer_error(Check::Structure, "invalid pattern in look-behind");
            }
        }
        Ok(Node::Look { body, is_behind, is_negative })
    }

    /// Parses the letters of `(?imx-imx)`, and returns the flags that then hold.
    fn parse_options(&mut self) -> Result<u32> {
        let letters = self.take_while(|letter| b"imxadu-".contains(letter));
        let mut flags = self.flags;
        let mut enables = true;
        for letter in letters {
            let others = flags & !(ALL_ASCII | ALL_UNICODE);
            match (letter, b"ixm".iter().position(|known| known == letter)) {
                (_, Some(bit)) if enables => flags |= 1 << bit,
                (_, Some(bit)) => flags &= !(1 << bit),
                (b'-', _) => enables = false,
                _ if !enables => return Err(UNDEFINED_OPTION.into()),
                (b'a', _) => flags = others | ALL_ASCII,
                (b'u', _) => flags = others | ALL_UNICODE,
                _ => flags = others,
            }
        }
        match self.rest {
            [] => Err("end pattern in group".into()),
            [b':' | b')', ..] if !letters.is_empty() => Ok(flags),
            [b'#', ..] if letters.is_empty() => Err("end pattern in group".into()),
            _ => Err(UNDEFINED_OPTION.into()),
        }
    }

    /// Parses the rest of `(?imx-imx:...)`, or of `(?imx-imx)` with all that follows in the enclosing group.
    fn parse_option_group(&mut self) -> Result<Node> {
        let flags = self.parse_options()?;
        let body = if self.take(":") {
            *self.parse_body(flags)?
        } else {
            self.take(")");
            self.flags = flags;
            self.parse_choice()?
        };
        self.is_repeat_enclosed = true;
        // Only the branches of a plain group count as those of a lookbehind or a condition around it.
        Ok(if matches!(body, Node::Choice(_)) { Node::Sequence(vec![body]) } else { body })
    }

    /// Parses what follows an opening parenthesis.
    pub(super) fn parse_group(&mut self) -> Result<Node> {
        if !self.take("?") {
            let captures = self.earlier.is_none_or(|earlier| earlier.names.is_empty());
            return if captures { self.parse_capture(None) } else { Ok(*self.parse_body(self.flags)?) };
        }
        match *{ self.rest } {
            _ if self.take(":") => Ok(*self.parse_body(self.flags)?),
            _ if self.take("=") => self.parse_lookaround(false, false),
            _ if self.take("!") => self.parse_lookaround(false, true),
            _ if self.take("<=") => self.parse_lookaround(true, false),
            _ if self.take("<!") => self.parse_lookaround(true, true),
            _ if self.take(">") => self.parse_body(self.flags).map(Node::Atomic),
            _ if self.take("~") => self.parse_body(self.flags).map(Node::Absent),
            _ if self.take("(") => self.parse_condition(),
            [b'<'] => Err("end pattern with unmatched parenthesis".into()),
            [b'<' | b'\'', ..] => self.parse_named_capture(),
            _ => self.parse_option_group(),
        }
    }
}
