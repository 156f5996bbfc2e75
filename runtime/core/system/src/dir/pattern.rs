//! The wildcards of `File.fnmatch` and `Dir.glob`.

use jrun_objects::FilePath;
use jrun_vm::object::characters::character_length;
use jrun_vm::prelude::*;

use crate::file::names::check_no_null_byte;
use crate::file::{FNM_CASEFOLD, FNM_DOTMATCH, FNM_EXTGLOB, FNM_NOESCAPE, FNM_PATHNAME};

/// How a pattern and the names that it is matched with are read.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub flags: i32,
    pub encoding: Encoding,
}

impl Syntax {
    pub fn has(self, flag: i32) -> bool {
        self.flags & flag != 0
    }

    /// The length in bytes of the first character of `bytes`, which is not empty.
    #[inline]
    pub fn get_character_length(self, bytes: &[u8]) -> usize {
        if bytes[0].is_ascii() { 1 } else { character_length(bytes, self.encoding) }
    }
}

/// The patterns that `{a,b}` stands for, in order.
pub fn expand_braces(pattern: &[u8], syntax: Syntax) -> Vec<Vec<u8>> {
    let (mut expanded, mut waiting) = (Vec::new(), vec![pattern.to_vec()]);
    while let Some(pattern) = waiting.pop() {
        // The positions of the first opening brace, of its commas and of its end.
        let (mut marks, mut depth, mut at) = (Vec::new(), 0, 0);
        while at < pattern.len() && (marks.is_empty() || depth > 0) {
            match pattern[at] {
                b'\\' if !syntax.has(FNM_NOESCAPE) => at += 1,
                b'{' => (marks.extend((depth == 0).then_some(at)), depth += 1).0,
                b'}' if depth > 0 => (depth -= 1, marks.extend((depth == 0).then_some(at))).0,
                b',' if depth == 1 => marks.push(at),
                _ => {}
            }
            at += pattern.get(at..).filter(|rest| !rest.is_empty()).map_or(1, |rest| syntax.get_character_length(rest));
        }
        match marks[..] {
            [first, .., last] if depth == 0 => {
                let choices = marks.windows(2).rev().map(|ends| &pattern[ends[0] + 1..ends[1]]);
                waiting.extend(choices.map(|choice| [&pattern[..first], choice, &pattern[last + 1..]].concat()));
            }
            [] => expanded.push(pattern),
            _ => {}
        }
    }
    expanded
}

/// The first character as a number that orders like its bytes, and the rest. An invalid byte is a character of its own.
#[inline]
fn split_character(bytes: &[u8], syntax: Syntax) -> Option<(u32, &[u8])> {
    let (&first, rest) = bytes.split_first()?;
    if first.is_ascii() {
        return Some((if syntax.has(FNM_CASEFOLD) { first.to_ascii_lowercase() } else { first }.into(), rest));
    }
    let (character, rest) = bytes.split_at(syntax.get_character_length(bytes));
    Some((character.iter().fold(0, |code, &byte| code << 8 | u32::from(byte)), rest))
}

fn split_literal(pattern: &[u8], syntax: Syntax) -> Option<(u32, &[u8])> {
    let escaped = pattern.strip_prefix(b"\\").filter(|rest| !syntax.has(FNM_NOESCAPE) && !rest.is_empty());
    split_character(escaped.unwrap_or(pattern), syntax)
}

/// The pattern after its first element, if that matches `character`.
fn match_one(pattern: &[u8], character: u32, syntax: Syntax) -> Option<&[u8]> {
    let mut set = match pattern.split_first()? {
        (b'?', rest) => return Some(rest),
        (b'[', rest) => rest,
        _ => return split_literal(pattern, syntax).filter(|literal| literal.0 == character).map(|literal| literal.1),
    };
    let is_negated = matches!(set.first(), Some(b'!' | b'^'));
    let mut is_member = false;
    set = &set[usize::from(is_negated)..];
    while *set.first()? != b']' {
        let (low, rest) = split_literal(set, syntax)?;
        let (high, rest) = match rest {
            [b'-', next, ..] if *next != b']' => split_literal(&rest[1..], syntax)?,
            _ => (low, rest),
        };
        is_member |= character == low || character == high || (low..=high).contains(&character);
        set = rest;
    }
    (is_member != is_negated).then_some(&set[1..])
}

/// Matches a name in which `/` is an ordinary character.
pub fn matches_name(mut pattern: &[u8], mut name: &[u8], syntax: Syntax) -> bool {
    if !syntax.has(FNM_DOTMATCH)
        && name.starts_with(b".")
        && split_literal(pattern, syntax).is_none_or(|first| first.0 != u32::from(b'.'))
    {
        return false;
    }
    // Where to go on if the last star has taken too little.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix(b"*") {
            (pattern, retry) = (rest, Some((rest, name)));
            continue;
        }
        let Some((character, rest)) = split_character(name, syntax) else { return pattern.is_empty() };
        (pattern, name) = match (match_one(pattern, character, syntax), retry) {
            (Some(pattern), _) => (pattern, rest),
            (None, Some((after_star, taken))) => {
                *retry.insert((after_star, split_character(taken, syntax).map_or(&[][..], |next| next.1)))
            }
            (None, None) => return false,
        };
    }
}

fn matches_parts(patterns: &[&[u8]], names: &[&[u8]], syntax: Syntax) -> bool {
    match (patterns, names) {
        ([b"**", rest @ ..], _) if !rest.is_empty() => {
            let skippable = names.iter().take_while(|name| syntax.has(FNM_DOTMATCH) || !name.starts_with(b".")).count();
            (0..=skippable).any(|skipped| matches_parts(rest, &names[skipped..], syntax))
        }
        ([pattern, patterns @ ..], [name, names @ ..]) => {
            matches_name(pattern, name, syntax) && matches_parts(patterns, names, syntax)
        }
        _ => patterns.is_empty() && names.is_empty(),
    }
}

/// Splits `pattern` at each slash that is not inside brackets.
pub fn split_pattern(pattern: &[u8], syntax: Syntax) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut offset = 0;
    let mut is_in_brackets = false;
    while let Some(&byte) = pattern.get(offset) {
        match byte {
            b'[' | b']' => is_in_brackets = byte == b'[',
            b'/' if !is_in_brackets => {
                parts.push(&pattern[start..offset]);
                start = offset + 1;
            }
            b'\\' if !syntax.has(FNM_NOESCAPE) && matches!(pattern.get(offset + 1), Some(b'[' | b']' | b'\\')) => {
                offset += 1
            }
            _ => {}
        }
        offset += syntax.get_character_length(&pattern[offset..]);
    }
    parts.push(&pattern[start..]);
    parts
}

#[method(File, "fnmatch", "fnmatch?", singleton)]
fn matches(heap: &Heap, pattern: RString, path: FilePath, flags: Option<i32>) -> Result<bool> {
    if !pattern.encoding().is_ascii_compatible() {
        return Ok(false);
    }
    check_no_null_byte(heap, pattern)?;
    let syntax = Syntax { flags: flags.unwrap_or(0), encoding: pattern.encoding() };
    let matches = |pattern: &[u8]| {
        let syntax = match path.0.encoding() {
            encoding if pattern.is_ascii() => Syntax { encoding, ..syntax },
            encoding if encoding == syntax.encoding || path.0.is_ascii() => syntax,
            _ => return false,
        };
        if !syntax.has(FNM_PATHNAME) {
            return matches_name(pattern, path.bytes(heap), syntax);
        }
        let names: Vec<_> = path.bytes(heap).split(|&byte| byte == b'/').collect();
        matches_parts(&split_pattern(pattern, syntax), &names, syntax)
    };
    if !syntax.has(FNM_EXTGLOB) {
        return Ok(matches(pattern.bytes(heap)));
    }
    Ok(expand_braces(pattern.bytes(heap), syntax).iter().any(|pattern| matches(pattern)))
}
