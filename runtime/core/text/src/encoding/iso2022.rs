//! The ISO-2022-JP family, in which escape sequences select the character set of the bytes that follow.

use std::sync::LazyLock;

use super::step::{Stop, check_bytes};
use super::table::{LazyTable, Table};

const ESCAPE: u8 = 0x1b;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
/// The first byte of a half-width katakana in CP51932.
const KATAKANA_LEAD: u8 = 0x8e;
/// The first bytes of the two editions of JIS X 0208 in stateless-ISO-2022-JP.
const KANJI_1978_LEAD: u8 = 0x90;
const KANJI_1983_LEAD: u8 = 0x92;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// ISO-2022-JP and ISO-2022-JP-KDDI, which are converted from and to their stateless forms.
    Standard,
    /// Converted from and to CP51932. It writes half-width katakana as full-width ones.
    Cp50220,
    /// Converted from and to CP51932.
    Cp50221,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CharacterSet {
    Ascii,
    Katakana,
    Kanji1978,
    Kanji1983,
}

/// The state of a conversion in either direction.
#[derive(Clone)]
pub struct Iso2022 {
    dialect: Dialect,
    character_set: CharacterSet,
    /// A half-width katakana that a sound mark may still modify.
    pending_katakana: Option<u8>,
}

impl Iso2022 {
    pub const fn new(dialect: Dialect) -> Self {
        Self { dialect, character_set: CharacterSet::Ascii, pending_katakana: None }
    }

    fn read_escape_sequence(&mut self, input: &[u8]) -> Result<usize, Stop> {
        check_bytes(input, 1, 2, |byte| byte == b'(' || byte == b'$')?;
        self.character_set = match (input[1], *input.get(2).ok_or(Stop::Incomplete)?) {
            (b'(', b'B' | b'J') => CharacterSet::Ascii,
            (b'(', b'I') if self.dialect != Dialect::Standard => CharacterSet::Katakana,
            (b'$', b'@') => CharacterSet::Kanji1978,
            (b'$', b'B') => CharacterSet::Kanji1983,
            _ => return Err(Stop::invalid(input, 3, 1)),
        };
        Ok(3)
    }

    /// Whether `byte` can start a two-byte character in the current character set.
    fn is_kanji_row(&self, byte: u8) -> bool {
        match (self.character_set, byte) {
            (CharacterSet::Ascii | CharacterSet::Katakana, _) => false,
            _ if self.dialect == Dialect::Standard => matches!(byte, 0x21..=0x7e),
            (_, 0x21..=0x28 | 0x30..=0x74) | (CharacterSet::Kanji1983, 0x2d | 0x79..=0x7c) => true,
            _ => false,
        }
    }

    /// Converts the character or the escape sequence that `input` starts with, and returns its length.
    pub fn decode_character(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<usize, Stop> {
        let is_standard = self.dialect == Dialect::Standard;
        match (self.character_set, input[0]) {
            (_, ESCAPE) => return self.read_escape_sequence(input),
            (_, SHIFT_OUT | SHIFT_IN | 0x80..) if is_standard => return Err(Stop::invalid(input, 1, 1)),
            (_, SHIFT_OUT) => self.character_set = CharacterSet::Katakana,
            (_, SHIFT_IN) => self.character_set = CharacterSet::Ascii,
            (CharacterSet::Ascii, byte @ ..=0x92) => output.push(byte),
            (CharacterSet::Ascii | CharacterSet::Katakana, byte @ (0x21..=0x5f | 0xa1..=0xdf)) => {
                output.extend([KATAKANA_LEAD, byte | 0x80]);
            }
            (character_set, row) if self.is_kanji_row(row) => {
                check_bytes(input, 1, 2, |cell| matches!(cell, 0x21..=0x7e))?;
                if is_standard {
                    output.push(if character_set == CharacterSet::Kanji1978 {
                        KANJI_1978_LEAD
                    } else {
                        KANJI_1983_LEAD
                    });
                }
                output.extend([row | 0x80, input[1] | 0x80]);
                return Ok(2);
            }
            _ => return Err(Stop::invalid(input, 1, 1)),
        }
        Ok(1)
    }

    /// Writes `bytes` of `character_set`, after an escape sequence if that is not the current set.
    fn write(&mut self, character_set: CharacterSet, bytes: &[u8], output: &mut Vec<u8>) {
        if self.character_set != character_set {
            self.character_set = character_set;
            output.extend_from_slice(match character_set {
                CharacterSet::Ascii => b"\x1b(B",
                CharacterSet::Katakana => b"\x1b(I",
                CharacterSet::Kanji1978 => b"\x1b$@",
                CharacterSet::Kanji1983 => b"\x1b$B",
            });
        }
        output.extend(bytes.iter().map(|byte| byte & 0x7f));
    }

    /// Writes the character that is `offset` cells after the full-width form of `katakana`.
    fn write_full_width(&mut self, katakana: u8, offset: u8, output: &mut Vec<u8>) {
        static FULL_WIDTH: LazyLock<&Table> = LazyLock::new(|| LazyTable::find_auxiliary("full_width_katakana"));
        self.write(CharacterSet::Kanji1983, &[], output);
        if FULL_WIDTH.convert_character(&[katakana], output).is_ok()
            && let Some(cell) = output.last_mut()
        {
            *cell += offset;
        }
    }

    fn write_katakana(&mut self, katakana: u8, output: &mut Vec<u8>) {
        const VOICED_MARK: u8 = 0xde;
        const SEMI_VOICED_MARK: u8 = 0xdf;
        match (self.pending_katakana.take(), katakana) {
            (Some(base), VOICED_MARK) => return self.write_full_width(base, 1, output),
            (Some(base @ 0xca..=0xce), SEMI_VOICED_MARK) => return self.write_full_width(base, 2, output),
            (Some(base), _) => self.write_full_width(base, 0, output),
            (None, _) => {}
        }
        match (self.dialect, katakana) {
            (Dialect::Cp50220, 0xb6..=0xc4 | 0xca..=0xce) => self.pending_katakana = Some(katakana),
            (Dialect::Cp50220, ..=0xdf) => self.write_full_width(katakana, 0, output),
            _ => self.write(CharacterSet::Katakana, &[katakana], output),
        }
    }

    fn flush_katakana(&mut self, output: &mut Vec<u8>) {
        if let Some(katakana) = self.pending_katakana.take() {
            self.write_full_width(katakana, 0, output);
        }
    }

    /// Converts the first character of `input` from the stateless encoding, and returns its length.
    pub fn encode_character(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<usize, Stop> {
        let is_standard = self.dialect == Dialect::Standard;
        let (character_set, start, end) = match input[0] {
            ESCAPE | SHIFT_OUT | SHIFT_IN if is_standard => return Err(Stop::invalid(input, 1, 1)),
            ESCAPE | SHIFT_OUT | SHIFT_IN => return Err(Stop::Undefined { length: 1 }),
            ..0x80 => (CharacterSet::Ascii, 0, 1),
            KANJI_1978_LEAD if is_standard => (CharacterSet::Kanji1978, 1, 3),
            KANJI_1983_LEAD if is_standard => (CharacterSet::Kanji1983, 1, 3),
            KATAKANA_LEAD if !is_standard => (CharacterSet::Katakana, 1, 2),
            0xa1..=0xfe if !is_standard => (CharacterSet::Kanji1983, 0, 2),
            _ => return Err(Stop::invalid(input, 1, 1)),
        };
        check_bytes(input, 1, end, |byte| matches!(byte, 0xa1..=0xfe))?;
        if character_set == CharacterSet::Katakana {
            self.write_katakana(input[1], output);
        } else {
            self.flush_katakana(output);
            self.write(character_set, &input[start..end], output);
        }
        Ok(end)
    }

    /// Returns the encoded text to ASCII.
    pub fn finish_encoding(&mut self, output: &mut Vec<u8>) {
        self.flush_katakana(output);
        self.write(CharacterSet::Ascii, &[], output);
    }
}
