//! The matcher for UTF-16 and UTF-32. The engines take a byte below 0x80 for a character, so they are given UTF-8.

use std::cell::RefCell;

use jrun_vm::object::characters;
use jrun_vm::prelude::Encoding;

use super::{Effort, ErrorMessage, Outcome};
use crate::regexp::source::Unescaped;
use crate::regexp::{Direction, Groups, Name};

pub struct Matcher {
    pub narrow: super::Matcher,
    encoding: Encoding,
    /// The last subject and its narrow form, since a scan searches the same one many times.
    last: RefCell<(Vec<u8>, Narrow)>,
}

/// A text in UTF-8, and for each boundary of characters its offset in the original and in that text.
type Narrow = (String, Vec<[usize; 2]>);

fn narrow(bytes: &[u8], encoding: Encoding) -> Narrow {
    let (mut text, mut boundaries, mut at) = (String::new(), vec![[0, 0]], 0);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let character = &rest[..characters::character_length(rest, encoding).clamp(1, rest.len())];
        let code = characters::is_valid(character, encoding).then(|| characters::code_point(character, encoding));
        text.push(code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER));
        at += character.len();
        boundaries.push([at, text.len()]);
    }
    (text, boundaries)
}

impl Matcher {
    pub fn compile(pattern: &[u8], flags: u32, encoding: Encoding) -> Result<Self, ErrorMessage> {
        let unescaped = Unescaped::new(narrow(pattern, encoding).0.as_bytes(), Encoding::UTF_8, flags)?;
        let last = RefCell::new((Vec::new(), narrow(&[], encoding)));
        super::Matcher::compile(&unescaped.pattern, flags, Encoding::UTF_8).map(|narrow| Self {
            narrow,
            encoding,
            last,
        })
    }

    pub fn names(&self) -> Vec<Name> {
        let widen = |name: Name| {
            let text = String::from_utf8_lossy(&name.text);
            let text = text.chars().filter_map(|letter| characters::encode(letter.into(), self.encoding));
            Name { text: text.flatten().collect(), groups: name.groups.clone() }
        };
        self.narrow.names().into_iter().map(widen).collect()
    }

    #[cold]
    pub fn search(
        &self,
        subject: &[u8],
        from: usize,
        direction: Direction,
        mut groups: Option<&mut Groups>,
        effort: &mut Effort,
    ) -> Outcome {
        let last = &mut *self.last.borrow_mut();
        if last.0 != subject {
            *last = (subject.to_vec(), narrow(subject, self.encoding));
        }
        let (text, boundaries) = &last.1;
        let convert = |offset: usize, side: usize| {
            boundaries.get(boundaries.partition_point(|pair| pair[side] < offset)).map(|pair| pair[1 - side])
        };
        let Some(from) = convert(from, 0) else { return Outcome::NotFound };
        let outcome = self.narrow.search(text.as_bytes(), from, direction, groups.as_deref_mut(), effort);
        if let (Outcome::Found, Some(groups)) = (outcome, groups) {
            // The offsets of a group that took no part lie past the end, and stay as they are.
            for offset in groups.0.iter_mut().flatten() {
                *offset = convert(*offset as usize, 1).map_or(*offset, |wide| wide as u32);
            }
        }
        outcome
    }
}
