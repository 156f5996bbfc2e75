//! The characters of an encoding: their bytes, their properties and their cases.

use ferroni::encodings::ONIG_ENCODING_UTF8;
use ferroni::regenc::Encoding as _;
use jrun_vm::bytecode::unicode::is_later_character;
use jrun_vm::object::characters::{self, Scheme};
use jrun_vm::prelude::Encoding;
use smallvec::SmallVec;

use super::set::Characters;
use crate::encoding::character_types::CharacterTypes;
use crate::regexp::engine::unicode::{self, Property};
use crate::view::Text;

/// How characters lie in bytes. In each form, a byte below 0x80 that starts a character is that of ASCII.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    SingleByte,
    Utf8,
    /// A byte does not show whether it starts a character.
    MultiByte,
}

#[derive(Clone, Copy)]
pub struct Alphabet {
    pub encoding: Encoding,
    pub form: Form,
}

/// The POSIX classes, with the first and the last character of each of their ranges in ASCII.
pub const POSIX_CLASSES: [(&str, &[u8]); 14] = [
    ("alnum", b"09AZaz"),
    ("alpha", b"AZaz"),
    ("blank", b"\t\t  "),
    ("cntrl", b"\0\x1f\x7f\x7f"),
    ("digit", b"09"),
    ("graph", b"!~"),
    ("lower", b"az"),
    ("print", b" ~"),
    ("punct", b"!/:@[`{~"),
    ("space", b"\t\r  "),
    ("upper", b"AZ"),
    ("xdigit", b"09AFaf"),
    ("ascii", b"\0\x7f"),
    ("word", b"09AZ__az"),
];

/// The bytes of a text in the one case that stands for all.
pub type Folded = SmallVec<u8, 16>;

impl Alphabet {
    pub fn new(encoding: Encoding) -> Self {
        let form = match characters::scheme(encoding) {
            Scheme::Utf8 => Form::Utf8,
            _ if characters::is_single_byte(encoding) => Form::SingleByte,
            _ => Form::MultiByte,
        };
        Self { encoding, form }
    }

    /// Whether it has no letters outside ASCII.
    pub fn is_ascii(self) -> bool {
        matches!(self.encoding, Encoding::US_ASCII | Encoding::BINARY)
    }

    pub fn is_unicode(self) -> bool {
        characters::is_unicode(self.encoding)
    }

    /// The character at `at`, which is within `bytes`, and its length. A stray byte stands for itself.
    #[inline]
    pub fn decode(self, bytes: &[u8], at: usize) -> (u32, usize) {
        match bytes[at] {
            byte if byte < 0x80 || self.form == Form::SingleByte => (byte.into(), 1),
            byte => Text::new(bytes, self.encoding).code_at(at).unwrap_or((byte.into(), 1)),
        }
    }

    pub fn encode(self, code: u32) -> Option<SmallVec<u8, 4>> {
        if code < 0x80 || self.form == Form::SingleByte {
            return Some(SmallVec::from(&[u8::try_from(code).ok()?]));
        }
        characters::encode(code, self.encoding).map(|bytes| SmallVec::from(&bytes[..]))
    }

    /// The start of the character that ends at `at`.
    #[inline(always)]
    pub fn previous(self, bytes: &[u8], at: usize) -> Option<usize> {
        match self.form {
            Form::SingleByte => at.checked_sub(1),
            Form::Utf8 => bytes[..at].iter().rposition(|&byte| byte as i8 >= -0x40).or(at.checked_sub(1)),
            Form::MultiByte => Text::new(bytes, self.encoding).previous(at),
        }
    }

    pub fn is_word(self, code: u32) -> bool {
        Property::Word.holds_for(code, self.encoding)
    }

    /// Returns the characters that have the property `name`, as `\p{name}` spells it.
    pub fn find_property(self, name: &[u8]) -> Option<Characters> {
        let mut name = str::from_utf8(name).ok()?.to_ascii_lowercase();
        if self.is_unicode() {
            name.retain(|character| !matches!(character, ' ' | '-' | '_'));
            return Some(Characters(unicode::find_property_ranges(&name)?.collect()));
        }
        let ascii = POSIX_CLASSES.iter().find(|class| class.0 == name).map(|class| Characters::ascii(class.1));
        let others = CharacterTypes::of(self.encoding).find_class(&name).map(|ranges| Characters(ranges.into()));
        ascii.into_iter().chain(others).reduce(Characters::union).map(Characters::tidy)
    }

    /// Appends the folding of the character at `at`, and gives the end of that character.
    pub fn fold(self, bytes: &[u8], at: usize, folded: &mut Folded) -> usize {
        let (code, length) = self.decode(bytes, at);
        let character = &bytes[at..at + length];
        if code < 0x80 {
            folded.push(character[0].to_ascii_lowercase());
        } else if !self.is_unicode() {
            folded.extend(CharacterTypes::of(self.encoding).get_mapping("ignorecase").get(code).unwrap_or(character));
        } else if matches!(length, 1 | 6) || is_later_character(code) {
            folded.extend(character);
        } else {
            let mut buffer = [0; 24];
            let flag = ferroni::regcomp::onig_get_default_case_fold_flag();
            let folded_length = ONIG_ENCODING_UTF8.mbc_case_fold(flag, &mut 0, length, character, &mut buffer);
            folded.extend(&buffer[..folded_length.max(0) as usize]);
        }
        at + length
    }

    /// Calls `visit` with each character and each sequence of characters that differs from it only in case.
    fn visit_case_variants(self, mut visit: impl FnMut(u32, &[u32])) {
        if self.is_unicode() {
            ONIG_ENCODING_UTF8.apply_all_case_fold(
                ferroni::regcomp::onig_get_default_case_fold_flag(),
                &mut |from, to| {
                    if !is_later_character(from) && !is_later_character(to[0]) {
                        visit(from, to);
                    }
                    0
                },
            );
            return;
        }
        for code in (0x41..=0x5a).chain(0x61..=0x7a) {
            visit(code, &[code ^ 0x20]);
        }
        for (code, folded) in &CharacterTypes::of(self.encoding).get_mapping("ignorecase").0 {
            if let [first @ ..0x80, second] = folded[..] {
                visit(*code, &[first.into(), second.into()]);
            } else {
                let other = self.decode(folded, 0).0;
                visit(*code, &[other]);
                visit(other, &[*code]);
            }
        }
    }

    pub fn fold_all(self, bytes: &[u8]) -> Folded {
        let (mut folded, mut at) = (Folded::new(), 0);
        while at < bytes.len() {
            at = self.fold(bytes, at, &mut folded);
        }
        folded
    }

    /// The end of the characters from `at` on whose folding is `folded`.
    #[inline(always)]
    pub fn match_folded(self, subject: &[u8], mut at: usize, mut folded: &[u8]) -> Option<usize> {
        while let [wanted, rest @ ..] = folded {
            let byte = *subject.get(at)?;
            if byte.is_ascii() {
                (at, folded) = (byte.to_ascii_lowercase() == *wanted).then_some((at + 1, rest))?;
            } else {
                let mut character = Folded::new();
                at = self.fold(subject, at, &mut character);
                folded = folded.strip_prefix(&character[..])?;
            }
        }
        Some(at)
    }

    /// `members` with their other cases, and the foldings of those members that fold to several characters. Only the
    /// members that are also in `crossing` lead into or out of ASCII, as from `k` to the Kelvin sign.
    pub fn with_all_cases(self, members: Characters, crossing: &Characters) -> (Characters, Vec<Folded>) {
        if members.0.last().is_none_or(|range| range.1 < 0x80) {
            let crosses = |letter: u8| crossing.contains(letter.into()) || crossing.contains((letter ^ 0x20).into());
            let signs = [(b'k', 0x212a), (b's', 0x17f)].into_iter();
            let signs = signs.filter(|&(letter, _)| self.is_unicode() && crosses(letter));
            let signs = Characters(signs.map(|(_, sign)| (sign, sign)).collect());
            return (members.with_both_cases().union(signs).tidy(), Vec::new());
        }
        let (mut all, mut long) = (members.clone(), Vec::new());
        self.visit_case_variants(|from, to| match *to {
            _ if !members.contains(from) => {}

            [to] if (from < 0x80) == (to < 0x80) || crossing.contains(from) => all.0.push((to, to)),
            [_] => {}
            _ => long.extend(self.encode(from).map(|bytes| self.fold_all(&bytes))),
        });
        long.sort();
        long.dedup();
        (all.tidy(), long)
    }
}
