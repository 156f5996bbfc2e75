//! Where characters begin and end in each encoding, and how they map to code points.

use std::ops::RangeInclusive;

use jrun_bytecode::Encoding;
use smallvec::SmallVec;

/// The way in which an encoding lays characters out in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scheme {
    /// Every byte is a character. Dummy encodings are handled like this too.
    SingleByte,
    Ascii,
    Utf8,
    Cesu8,
    Utf16 {
        big_endian: bool,
    },
    Utf32 {
        big_endian: bool,
    },
    EucJp,
    EucTw,
    /// The two-byte EUC of Korean and simplified Chinese.
    Euc,
    ShiftJis,
    Big5,
    Cp949,
    Gbk,
    Gb18030,
    EmacsMule,
}

/// What some bytes start with.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scan {
    /// A character of this length.
    Character(usize),
    /// The start of a character that the bytes end too early for.
    Incomplete,
    /// This many bytes, possibly none, could start a character, but the next one cannot follow them.
    Invalid(usize),
}

pub type EncodedCharacter = SmallVec<u8, 8>;

#[inline]
pub fn scheme(encoding: Encoding) -> Scheme {
    match encoding.index() {
        1 | 9 | 95 | 97 | 101 => Scheme::Utf8,
        2 => Scheme::Ascii,
        index @ (3 | 4) => Scheme::Utf16 { big_endian: index == 3 },
        index @ (5 | 6) => Scheme::Utf32 { big_endian: index == 5 },
        10 | 80..=82 => Scheme::EucJp,
        11 | 39 | 93 | 96 | 98 | 102 => Scheme::ShiftJis,
        12..=14 | 76 | 77 => Scheme::Big5,
        15 => Scheme::Cesu8,
        16 => Scheme::Cp949,
        17 | 79 | 100 => Scheme::EmacsMule,
        18 | 83 | 84 => Scheme::Euc,
        19 => Scheme::EucTw,
        20 => Scheme::Gb18030,
        21 => Scheme::Gbk,
        _ => Scheme::SingleByte,
    }
}

#[inline]
pub fn is_single_byte(encoding: Encoding) -> bool {
    matches!(scheme(encoding), Scheme::SingleByte | Scheme::Ascii)
}

pub fn is_unicode(encoding: Encoding) -> bool {
    matches!(scheme(encoding), Scheme::Utf8 | Scheme::Cesu8 | Scheme::Utf16 { .. } | Scheme::Utf32 { .. })
}

/// The length of the shortest character.
#[inline]
pub fn unit_length(encoding: Encoding) -> usize {
    match scheme(encoding) {
        Scheme::Utf16 { .. } => 2,
        Scheme::Utf32 { .. } => 4,
        _ => 1,
    }
}

/// Whether `bytes` is a sequence of whole, valid characters.
pub fn is_valid(bytes: &[u8], encoding: Encoding) -> bool {
    valid_length(bytes, encoding) == bytes.len()
}

/// The length of the longest valid prefix.
pub fn valid_length(bytes: &[u8], encoding: Encoding) -> usize {
    match scheme(encoding) {
        Scheme::SingleByte => bytes.len(),
        Scheme::Utf8 => std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len),
        _ => {
            let mut at = 0;
            while let Scan::Character(length) = scan(&bytes[at..], encoding) {
                at += length;
            }
            at
        }
    }
}

/// The length of the first character of `bytes`, where an invalid unit counts as one.
#[inline]
pub fn character_length(bytes: &[u8], encoding: Encoding) -> usize {
    match scan(bytes, encoding) {
        Scan::Character(length) => length,
        _ => unit_length(encoding).min(bytes.len()),
    }
}

type Choices<'a> = &'a [RangeInclusive<u8>];

/// A character whose bytes after the first must each lie in one of the ranges given for their position.
#[inline]
fn followed_by(bytes: &[u8], trail: &[Choices<'_>]) -> Scan {
    for (index, choices) in trail.iter().enumerate() {
        match bytes.get(index + 1) {
            None => return Scan::Incomplete,
            Some(byte) if !choices.iter().any(|range| range.contains(byte)) => return Scan::Invalid(index + 1),
            Some(_) => {}
        }
    }
    Scan::Character(trail.len() + 1)
}

#[expect(clippy::single_range_in_vec_init, reason = "these are lists of ranges")]
pub fn scan(bytes: &[u8], encoding: Encoding) -> Scan {
    const TAIL: Choices<'_> = &[0x80..=0xbf];
    const EUC: Choices<'_> = &[0xa1..=0xfe];
    const MULE: Choices<'_> = &[0xa0..=0xff];
    const DIGIT: Choices<'_> = &[0x30..=0x39];
    const GBK: Choices<'_> = &[0x40..=0x7e, 0x80..=0xfe];
    let Some(&lead) = bytes.first() else { return Scan::Incomplete };
    let trail: &[Choices<'_>] = match (scheme(encoding), lead) {
        (Scheme::Utf16 { big_endian }, _) => return scan_utf16(bytes, big_endian),
        (Scheme::Utf32 { big_endian }, _) => {
            return match bytes.get(..4).map(|unit| char::from_u32(read_unit(unit, big_endian))) {
                None => Scan::Incomplete,
                Some(None) => Scan::Invalid(0),
                Some(Some(_)) => Scan::Character(4),
            };
        }
        (Scheme::SingleByte, _) | (_, ..=0x7f) => &[],
        (Scheme::Utf8 | Scheme::Cesu8, 0xc2..=0xdf) => &[TAIL],
        (Scheme::Utf8 | Scheme::Cesu8, 0xe0) => &[&[0xa0..=0xbf], TAIL],
        (Scheme::Cesu8, 0xed) if matches!(bytes.get(1), Some(0xa0..=0xaf)) => {
            &[TAIL, TAIL, &[0xed..=0xed], &[0xb0..=0xbf], TAIL]
        }
        (Scheme::Utf8 | Scheme::Cesu8, 0xed) => &[&[0x80..=0x9f], TAIL],
        (Scheme::Utf8 | Scheme::Cesu8, 0xe1..=0xef) => &[TAIL, TAIL],
        (Scheme::Utf8, 0xf0) => &[&[0x90..=0xbf], TAIL, TAIL],
        (Scheme::Utf8, 0xf1..=0xf3) => &[TAIL, TAIL, TAIL],
        (Scheme::Utf8, 0xf4) => &[&[0x80..=0x8f], TAIL, TAIL],
        (Scheme::EucJp, 0x8e) | (Scheme::EucJp | Scheme::EucTw | Scheme::Euc, 0xa1..=0xfe) => &[EUC],
        (Scheme::EucJp, 0x8f) => &[EUC, EUC],
        (Scheme::EucTw, 0x8e) => &[&[0xa1..=0xb0], EUC, EUC],
        (Scheme::ShiftJis, 0xa1..=0xdf) | (Scheme::Gbk | Scheme::Cp949, 0x80) => &[],
        (Scheme::ShiftJis, 0x81..=0x9f | 0xe0..=0xfc) => &[&[0x40..=0x7e, 0x80..=0xfc]],
        (Scheme::Big5, 0xa1..=0xfe) => &[&[0x40..=0x7e, 0xa1..=0xfe]],
        (Scheme::Cp949, 0x81..=0xfe) => &[&[0x41..=0x5a, 0x61..=0x7a, 0x81..=0xfe]],
        (Scheme::Gb18030, 0x81..=0xfe) if bytes.get(1).is_some_and(u8::is_ascii_digit) => {
            &[DIGIT, &[0x81..=0xfe], DIGIT]
        }
        (Scheme::Gbk | Scheme::Gb18030, 0x81..=0xfe) => &[GBK],
        (Scheme::EmacsMule, 0x81..=0x8f) => &[MULE],
        (Scheme::EmacsMule, 0x90..=0x99) => &[MULE, MULE],
        (Scheme::EmacsMule, 0x9a..=0x9b) => &[&[0xe0..=0xef], MULE],
        (Scheme::EmacsMule, 0x9c) => &[&[0xf0..=0xf4], MULE, MULE],
        (Scheme::EmacsMule, 0x9d) => &[&[0xf5..=0xfe], MULE, MULE],
        _ => return Scan::Invalid(0),
    };
    followed_by(bytes, trail)
}

fn scan_utf16(bytes: &[u8], big_endian: bool) -> Scan {
    let high_byte = |unit: usize| bytes.get(unit * 2 + usize::from(!big_endian));
    match (high_byte(0), high_byte(1)) {
        (Some(0xdc..=0xdf), _) => Scan::Invalid(0),
        (Some(0xd8..=0xdb), Some(0xdc..=0xdf)) if bytes.len() >= 4 => Scan::Character(4),
        (Some(0xd8..=0xdb), Some(0xdc..=0xdf) | None) => Scan::Incomplete,
        (Some(0xd8..=0xdb), Some(_)) => Scan::Invalid(2),
        _ if bytes.len() >= 2 => Scan::Character(2),
        _ => Scan::Incomplete,
    }
}

fn read_unit(bytes: &[u8], big_endian: bool) -> u32 {
    let shift_in = |code: u32, &byte: &u8| code << 8 | u32::from(byte);
    if big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rev().fold(0, shift_in) }
}

#[inline]
fn read_utf8(bytes: &[u8]) -> u32 {
    match bytes {
        [lead, tail @ ..] if !tail.is_empty() => {
            tail.iter().fold(u32::from(lead & (0x7f >> bytes.len())), |code, byte| code << 6 | u32::from(byte & 0x3f))
        }
        _ => read_unit(bytes, true),
    }
}

/// The code point of `character`, which is exactly one valid character.
#[inline]
pub fn code_point(character: &[u8], encoding: Encoding) -> u32 {
    let surrogates = |high: u32, low: u32| 0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff);
    match (scheme(encoding), character.len()) {
        (Scheme::Cesu8, 6) => surrogates(read_utf8(&character[..3]), read_utf8(&character[3..])),
        (Scheme::Utf8 | Scheme::Cesu8, _) => read_utf8(character),
        (Scheme::Utf16 { big_endian }, 4) => {
            surrogates(read_unit(&character[..2], big_endian), read_unit(&character[2..], big_endian))
        }
        (Scheme::Utf16 { big_endian } | Scheme::Utf32 { big_endian }, _) => read_unit(character, big_endian),
        _ => read_unit(character, true),
    }
}

/// The character with this code point, if the encoding has one.
pub fn encode(code: u32, encoding: Encoding) -> Option<EncodedCharacter> {
    let mut bytes = EncodedCharacter::new();
    match scheme(encoding) {
        Scheme::Cesu8 if code > 0xffff => {
            for &mut unit in char::from_u32(code)?.encode_utf16(&mut [0; 2]) {
                bytes.extend([0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]);
            }
        }
        Scheme::Utf8 | Scheme::Cesu8 => bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes()),
        Scheme::Utf16 { big_endian } => {
            for unit in char::from_u32(code)?.encode_utf16(&mut [0; 2]) {
                bytes.extend(if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() });
            }
        }
        Scheme::Utf32 { big_endian } => {
            char::from_u32(code)?;
            bytes.extend(if big_endian { code.to_be_bytes() } else { code.to_le_bytes() });
        }
        _ => {
            bytes.extend(&code.to_be_bytes()[(code.leading_zeros() as usize / 8).min(3)..]);
            return (scan(&bytes, encoding) == Scan::Character(bytes.len())).then_some(bytes);
        }
    }
    Some(bytes)
}

/// Where the character that holds the byte at `at` starts.
pub fn character_start(bytes: &[u8], at: usize, encoding: Encoding) -> usize {
    if at >= bytes.len() {
        return bytes.len();
    }
    // Scanning forwards from this offset falls into step with the characters before it reaches `at`.
    let mut start = match scheme(encoding) {
        Scheme::SingleByte | Scheme::Ascii => return at,
        Scheme::Utf32 { .. } => return at & !3,
        Scheme::Utf16 { .. } => (at & !1).saturating_sub(2),
        Scheme::Utf8 | Scheme::Cesu8 => at.saturating_sub(5),
        Scheme::EucJp | Scheme::EucTw | Scheme::Euc | Scheme::EmacsMule => {
            bytes[..=at].iter().rposition(u8::is_ascii).unwrap_or(0)
        }
        _ => bytes[..=at].iter().rposition(|&byte| byte < b'0').unwrap_or(0),
    };
    loop {
        let end = start + character_length(&bytes[start..], encoding);
        if end > at {
            return start;
        }
        start = end;
    }
}
