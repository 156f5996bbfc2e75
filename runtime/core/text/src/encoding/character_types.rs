//! The character classes and the letter cases of the encodings that are not Unicode, which
//! `scripts/character_types.rb` derives from CRuby's results.
//!
//! `data/character_types.txt` has a paragraph for each group of encodings, whose first line lists their names. Each other
//! line is a name, followed by the ranges (`c0-d6`) of a class or the pairs (`df:5353`) of a mapping, in hexadecimal. The
//! POSIX classes and the mappings leave out what is the same as in ASCII.

use std::sync::OnceLock;

use jrun_vm::object::characters::EncodedCharacter;
use jrun_vm::prelude::Encoding;

const DATA: &str = include_str!("../../data/character_types.txt");

/// The first and the last code of each range, in order.
pub type Ranges = [(u32, u32)];

#[inline]
pub fn ranges_contain(ranges: &Ranges, code: u32) -> bool {
    ranges.get(ranges.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
}

/// Pairs of a character's code and the bytes that it maps to, in order of code.
#[derive(Default)]
pub struct CaseMap(pub Vec<(u32, EncodedCharacter)>);

impl CaseMap {
    #[inline]
    pub fn get(&self, code: u32) -> Option<&[u8]> {
        self.0.binary_search_by_key(&code, |pair| pair.0).ok().map(|index| &self.0[index].1[..])
    }
}

#[derive(Default)]
pub struct CharacterTypes {
    classes: Vec<(&'static str, Vec<(u32, u32)>)>,
    mappings: Vec<(&'static str, CaseMap)>,
}

fn parse_hex(digits: &str) -> u32 {
    u32::from_str_radix(digits, 16).expect("the data is well formed")
}

impl CharacterTypes {
    pub fn of(encoding: Encoding) -> &'static Self {
        static TYPES: [OnceLock<CharacterTypes>; 128] = [const { OnceLock::new() }; 128];
        TYPES[usize::from(encoding.index())].get_or_init(|| {
            let mut paragraphs =
                DATA.split("\n\n").map(|paragraph| paragraph.split_once('\n').unwrap_or((paragraph, "")));
            paragraphs
                .find(|(names, _)| names.split(' ').any(|name| name == encoding.name()))
                .map_or_default(|(_, lines)| Self::parse(lines))
        })
    }

    fn parse(lines: &'static str) -> Self {
        let mut types = Self::default();
        for (name, values) in lines.lines().filter_map(|line| line.split_once(' ')) {
            if values.contains(':') {
                let pairs = values.split(' ').filter_map(|pair| pair.split_once(':')).map(|(code, bytes)| {
                    (parse_hex(code), parse_hex(bytes).to_be_bytes()[4 - bytes.len() / 2..].into())
                });
                types.mappings.push((name, CaseMap(pairs.collect())));
            } else {
                let ranges = values.split(' ').map(|range| range.split_once('-').unwrap_or((range, range)));
                types.classes.push((name, ranges.map(|(first, last)| (parse_hex(first), parse_hex(last))).collect()));
            }
        }
        types
    }

    /// Returns the ranges of the class with this lower-case `name`, if it has any.
    pub fn find_class(&self, name: &str) -> Option<&Ranges> {
        self.classes.iter().find(|class| class.0 == name).map(|class| &class.1[..])
    }

    /// Whether `code`, which is outside ASCII, is in the class `name`.
    pub fn is_in_class(&self, name: &str, code: u32) -> bool {
        self.find_class(name).is_some_and(|ranges| ranges_contain(ranges, code))
    }

    /// Returns the mapping `name`: a case method with its option, or `ignorecase` for the folding of regexps.
    pub fn get_mapping(&self, name: &str) -> &CaseMap {
        static EMPTY: CaseMap = CaseMap(Vec::new());
        self.mappings.iter().find(|mapping| mapping.0 == name).map_or(&EMPTY, |mapping| &mapping.1)
    }
}
