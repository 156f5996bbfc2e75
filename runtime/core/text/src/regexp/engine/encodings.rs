//! Describes to the general matcher the encodings that it does not ship.

use std::sync::LazyLock;

use ferroni::encodings::{ONIG_ENCODING_ASCII as ASCII, ONIG_ENCODING_UTF8 as UTF8};
use ferroni::oniguruma::{OnigCaseFoldCodeItem, OnigCaseFoldType};
use ferroni::regenc::{Encoding as EngineEncoding, OnigEncoding};
use jrun_vm::object::characters::{self, Scheme};
use jrun_vm::prelude::Encoding;

use crate::encoding::character_types::CharacterTypes;

/// The names of the character classes, by the general matcher's numbers for them.
const CLASS_NAMES: [&str; 21] = [
    "newline", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit",
    "word", "alnum", "ascii", "hiragana", "katakana", "han", "latin", "greek", "cyrillic",
];
const POSIX_CLASS_COUNT: u32 = 15;

struct Adapter(Encoding);

pub fn find(encoding: Encoding) -> OnigEncoding {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| Encoding::all().map(Adapter).collect());
    match encoding {
        Encoding::BINARY | Encoding::US_ASCII => &ASCII,
        _ if characters::scheme(encoding) == Scheme::Utf8 => &UTF8,
        _ => &ADAPTERS[usize::from(encoding.index())],
    }
}

impl Adapter {
    /// Pairs of letters that differ only in case and are equally long.
    fn list_case_pairs(&self) -> impl Iterator<Item = (u32, u32)> {
        let folding = &CharacterTypes::of(self.0).get_mapping("ignorecase").0;
        let pairs = folding.iter().filter(|(_, folded)| !folded.is_ascii());
        let pairs = pairs.map(|(code, folded)| (*code, characters::code_point(folded, self.0)));
        (0x41..=0x5a)
            .map(|code| (code, code | 0x20))
            .chain(pairs)
            .flat_map(|(code, other)| [(code, other), (other, code)])
    }

    fn other_case(&self, code: u32) -> Option<u32> {
        self.list_case_pairs().find(|pair| pair.0 == code).map(|pair| pair.1)
    }
}

impl EngineEncoding for Adapter {
    fn mbc_enc_len(&self, bytes: &[u8]) -> usize {
        characters::character_length(bytes, self.0).max(1)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn max_enc_len(&self) -> usize {
        if characters::is_single_byte(self.0) { 1 } else { 6 }
    }

    fn min_enc_len(&self) -> usize {
        characters::unit_length(self.0)
    }

    fn is_mbc_newline(&self, bytes: &[u8], end: usize) -> bool {
        !bytes.is_empty() && self.mbc_to_code(bytes, end) == 0x0a
    }

    fn mbc_to_code(&self, bytes: &[u8], _end: usize) -> u32 {
        characters::code_point(&bytes[..characters::character_length(bytes, self.0)], self.0)
    }

    fn code_to_mbclen(&self, code: u32) -> i32 {
        let by_size = || (4 - code.leading_zeros() as usize / 8).max(self.min_enc_len());
        characters::encode(code, self.0).map_or_else(by_size, |bytes| bytes.len()) as i32
    }

    fn code_to_mbc(&self, code: u32, buffer: &mut [u8]) -> i32 {
        let length = self.code_to_mbclen(code) as usize;
        buffer[..length].copy_from_slice(
            &characters::encode(code, self.0).unwrap_or_else(|| code.to_be_bytes()[4 - length..].into()),
        );
        length as i32
    }

    fn mbc_case_fold(&self, _: OnigCaseFoldType, at: &mut usize, end: usize, source: &[u8], folded: &mut [u8]) -> i32 {
        let code = self.mbc_to_code(&source[*at..], end);
        *at += self.mbc_enc_len(&source[*at..]);
        self.code_to_mbc(self.other_case(code).map_or(code, |other| other.max(code)), folded)
    }

    fn apply_all_case_fold(&self, _: OnigCaseFoldType, visit: &mut dyn FnMut(u32, &[u32]) -> i32) -> i32 {
        self.list_case_pairs().map(|(code, other)| visit(code, &[other])).find(|&status| status != 0).unwrap_or(0)
    }

    fn get_case_fold_codes_by_str(
        &self,
        _: OnigCaseFoldType,
        bytes: &[u8],
        end: usize,
        items: &mut [OnigCaseFoldCodeItem],
    ) -> i32 {
        let Some(other) = self.other_case(self.mbc_to_code(bytes, end)) else { return 0 };
        (items[0].byte_len, items[0].code_len, items[0].code[0]) = (self.mbc_enc_len(bytes) as i32, 1, other);
        1
    }

    fn property_name_to_ctype(&self, name: &[u8]) -> i32 {
        if characters::is_unicode(self.0) {
            return UTF8.property_name_to_ctype(name);
        }
        let index = CLASS_NAMES.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name));
        index.map_or(ferroni::oniguruma::ONIGERR_INVALID_CHAR_PROPERTY_NAME, |index| index as i32)
    }

    fn is_code_ctype(&self, code: u32, property: u32) -> bool {
        if characters::is_unicode(self.0) || (code < 0x80 && property < POSIX_CLASS_COUNT) {
            return UTF8.is_code_ctype(code, property);
        }
        CLASS_NAMES.get(property as usize).is_some_and(|name| CharacterTypes::of(self.0).is_in_class(name, code))
    }

    fn get_ctype_code_range(&self, property: u32, single_byte_end: &mut u32) -> Option<&'static [u32]> {
        *single_byte_end = 0;
        characters::is_unicode(self.0).then(|| UTF8.get_ctype_code_range(property, &mut 0)).flatten()
    }

    fn left_adjust_char_head(&self, start: usize, at: usize, bytes: &[u8]) -> usize {
        if at <= start { at } else { start + characters::character_start(&bytes[start..], at - start, self.0) }
    }

    fn is_allowed_reverse_match(&self, _: &[u8]) -> bool {
        characters::is_single_byte(self.0)
    }

    fn is_valid_mbc_string(&self, bytes: &[u8]) -> bool {
        characters::is_valid(bytes, self.0)
    }

    fn flag(&self) -> u32 {
        const ASCII_COMPATIBLE: u32 = 1;
        if self.0.is_ascii_compatible() { ASCII_COMPATIBLE } else { 0 }
    }
}
