//! Unicode's properties and case folding, which String methods share.
//!
//! `scripts/unicode_properties.rb` derives the properties from CRuby's results. Each line of `data/unicode_properties.tsv`
//! has a name in lower case without separators, and the offset and the length of its ranges in
//! `data/unicode_properties.bin`. Those are the first code point of each range and the one after its last, each as a
//! BER-compressed difference from the previous one.

use std::sync::OnceLock;

use ferroni::encodings::ONIG_ENCODING_UTF8;
use ferroni::regenc::Encoding as _;
use jrun_vm::bytecode::unicode::is_later_character;
use jrun_vm::object::characters;
use jrun_vm::prelude::Encoding;

use crate::encoding::character_types::{CharacterTypes, ranges_contain};
use crate::encoding::read_ber_number;

const INDEX: &str = include_str!("../../../data/unicode_properties.tsv");
static ARCHIVE: &[u8] = include_bytes!("../../../data/unicode_properties.bin");

/// The properties that are tested one character at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Property {
    Alphabetic,
    Digit,
    Printable,
    Word,
}

impl Property {
    const fn name(self) -> &'static str {
        ["alpha", "digit", "print", "word"][self as usize]
    }

    /// Whether the character with this `code` in `encoding` has the property.
    pub fn holds_for(self, code: u32, encoding: Encoding) -> bool {
        static SETS: [OnceLock<PropertySet>; 4] = [const { OnceLock::new() }; 4];
        if code < 0x80 || characters::is_unicode(encoding) {
            SETS[self as usize].get_or_init(|| PropertySet::load(self.name())).contains(code)
        } else {
            CharacterTypes::of(encoding).is_in_class(self.name(), code)
        }
    }
}

/// The members of a property, for fast tests.
struct PropertySet {
    /// A bit for each code point of the Basic Multilingual Plane.
    bits: Vec<u64>,
    ranges: Vec<(u32, u32)>,
}

impl PropertySet {
    fn load(name: &str) -> Self {
        let ranges: Vec<_> = find_property_ranges(name).expect("the index has the POSIX classes").collect();
        let mut bits = vec![0; 0x10000 / 64];
        for &(first, last) in &ranges {
            for index in first / 64..=last.min(0xffff) / 64 {
                let from_first = u64::MAX << first.saturating_sub(index * 64);
                let to_last = u64::MAX >> (index * 64 + 63).saturating_sub(last);
                bits[index as usize] |= from_first & to_last;
            }
        }
        Self { bits, ranges }
    }

    #[inline]
    fn contains(&self, code: u32) -> bool {
        match self.bits.get(code as usize / 64) {
            Some(word) => word >> (code % 64) & 1 != 0,
            None => ranges_contain(&self.ranges, code),
        }
    }
}

/// Appends the full case folding of `character`.
pub fn fold_case(character: char, output: &mut String) {
    if is_later_character(character) {
        return output.push(character);
    }
    let (mut source, mut folded) = ([0; 4], [0; 24]);
    let source = character.encode_utf8(&mut source).as_bytes();
    let flag = ferroni::regcomp::onig_get_default_case_fold_flag();
    let length = ONIG_ENCODING_UTF8.mbc_case_fold(flag, &mut 0, source.len(), source, &mut folded);
    output.push_str(&String::from_utf8_lossy(&folded[..length.max(0) as usize]));
}

/// Returns the rest of the line of the index that starts with `name`, by binary search.
fn find_index_entry(name: &str) -> Option<&'static str> {
    let mut lines = INDEX;
    while !lines.is_empty() {
        let start = lines[..lines.len() / 2].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, later_lines) = lines[start..].split_once('\n')?;
        let (key, rest) = line.split_once('\t')?;
        lines = match name.cmp(key) {
            std::cmp::Ordering::Equal => return Some(rest),
            std::cmp::Ordering::Less => &lines[..start],
            std::cmp::Ordering::Greater => later_lines,
        };
    }
    None
}

/// Returns the first and the last code point of each range of a property. `name` is in lower case without separators.
pub fn find_property_ranges(name: &str) -> Option<impl Iterator<Item = (u32, u32)> + use<>> {
    let (offset, length) = find_index_entry(name)?.split_once('\t')?;
    let mut bytes = &ARCHIVE[offset.parse().ok()?..][..length.parse().ok()?];
    let mut end = 0;
    Some(std::iter::from_fn(move || {
        let start = end + read_ber_number(&mut bytes)? as u32;
        end = start + read_ber_number(&mut bytes)? as u32;
        Some((start, end - 1))
    }))
}
