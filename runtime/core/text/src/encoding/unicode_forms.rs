//! Conversions between UTF-8 and the other forms of Unicode: UTF-16, UTF-32, CESU-8 and UTF8-MAC.

use std::sync::LazyLock;

use jrun_vm::object::characters::{self, EncodedCharacter, Scan};
use jrun_vm::prelude::Encoding;

use super::step::{Stop, clamp_input, convert_characters};
use super::table::{LazyTable, Table};
use crate::view::ascii_prefix_length;

const BYTE_ORDER_MARK: u32 = 0xfeff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

/// A form of UTF-16 or UTF-32.
#[derive(Clone, Copy)]
pub struct WideForm {
    pub unit_length: usize,
    /// `None` until the byte-order mark has been read or written.
    pub byte_order: Option<ByteOrder>,
    pub has_byte_order_mark: bool,
}

/// Returns the code point and the length of the first character of `input`, which is in UTF-8 or CESU-8.
#[inline(always)]
fn read_character(input: &[u8], encoding: Encoding) -> Result<(u32, usize), Stop> {
    let payload = |byte: u8| u32::from(byte & 0x3f);
    match *input {
        [byte @ ..0x80, ..] => Ok((byte.into(), 1)),
        [lead @ 0xc2..=0xdf, last @ 0x80..=0xbf, ..] => Ok((u32::from(lead & 0x1f) << 6 | payload(last), 2)),
        [lead @ (0xe1..=0xec | 0xee | 0xef), middle @ 0x80..=0xbf, last @ 0x80..=0xbf, ..] => {
            Ok((u32::from(lead & 0xf) << 12 | payload(middle) << 6 | payload(last), 3))
        }
        _ => match characters::scan(input, encoding) {
            Scan::Character(length) => Ok((characters::code_point(&input[..length], encoding), length)),
            Scan::Incomplete => Err(Stop::Incomplete),
            Scan::Invalid(length) => Err(Stop::invalid(input, length + 1, 1)),
        },
    }
}

#[inline(always)]
pub fn push_utf8(code: u32, output: &mut Vec<u8>) {
    let tail = |shift: u32| 0x80 | (code >> shift & 0x3f) as u8;
    match code {
        ..0x80 => output.push(code as u8),
        0x80..0x800 => output.extend_from_slice(&[0xc0 | (code >> 6) as u8, tail(0)]),
        0x800..0x10000 => output.extend_from_slice(&[0xe0 | (code >> 12) as u8, tail(6), tail(0)]),
        _ => output.extend_from_slice(&[0xf0 | (code >> 18) as u8, tail(12), tail(6), tail(0)]),
    }
}

#[inline(always)]
fn read_utf16(input: &[u8], byte_order: ByteOrder) -> Result<(u32, usize), Stop> {
    let high = usize::from(byte_order == ByteOrder::Little);
    let byte = |index: usize| input.get(index).map(|&byte| u32::from(byte)).ok_or(Stop::Incomplete);
    match byte(high)? {
        0xdc..=0xdf => Err(Stop::invalid(input, high + 1, 2)),
        first @ 0xd8..=0xdb => match byte(2 + high)? {
            second @ 0xdc..=0xdf => {
                let offset = (first & 3) << 18 | byte(1 - high)? << 10 | (second & 3) << 8 | byte(3 - high)?;
                Ok((0x10000 + offset, 4))
            }
            _ => Err(Stop::invalid(input, 3 + high, 2)),
        },
        first => Ok((first << 8 | byte(1 - high)?, 2)),
    }
}

#[inline(always)]
fn read_utf32(input: &[u8], byte_order: ByteOrder) -> Result<(u32, usize), Stop> {
    let Some(&unit) = input.first_chunk() else {
        return Err(match (byte_order, input) {
            (ByteOrder::Big, [1..=0xff, ..] | [_, 0x11..=0xff, ..] | [_, 0, 0xd8..=0xdf])
            | (ByteOrder::Little, [_, _, 0x11..=0xff] | [_, 0xd8..=0xdf, 0]) => Stop::TruncatedInvalid,
            _ => Stop::Incomplete,
        });
    };
    let code = if byte_order == ByteOrder::Big { u32::from_be_bytes(unit) } else { u32::from_le_bytes(unit) };
    char::from_u32(code).map(|_| (code, 4)).ok_or(Stop::Invalid { length: 4, lookahead: 0 })
}

impl WideForm {
    #[inline(always)]
    fn read(self, input: &[u8], byte_order: ByteOrder) -> Result<(u32, usize), Stop> {
        if self.has_byte_order_mark && input.len() < self.unit_length {
            return Err(Stop::Incomplete);
        }
        if self.unit_length == 2 { read_utf16(input, byte_order) } else { read_utf32(input, byte_order) }
    }

    fn read_byte_order_mark(self, input: &[u8]) -> Result<ByteOrder, Stop> {
        let unit = input.get(..self.unit_length).ok_or(Stop::Incomplete)?;
        [ByteOrder::Big, ByteOrder::Little]
            .into_iter()
            .find(|&byte_order| matches!(self.read(unit, byte_order), Ok((BYTE_ORDER_MARK, _))))
            .ok_or(Stop::Invalid { length: unit.len(), lookahead: 0 })
    }

    /// Converts from this form to UTF-8.
    pub fn decode(&mut self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Option<Stop> {
        if self.byte_order.is_none() && !input.is_empty() {
            match self.read_byte_order_mark(input) {
                Ok(byte_order) => self.byte_order = Some(byte_order),
                Err(stop) => return Some(stop),
            }
            *input = &input[self.unit_length..];
        }
        let form = *self;
        let byte_order = self.byte_order?;
        convert_characters(input, output, limit, |input, output| {
            let (code, length) = form.read(input, byte_order)?;
            push_utf8(code, output);
            Ok(length)
        })
    }

    #[inline(always)]
    fn write(self, code: u32, output: &mut Vec<u8>) {
        let is_little = self.byte_order == Some(ByteOrder::Little);
        let unit = |unit: u32| if is_little { (unit as u16).to_le_bytes() } else { (unit as u16).to_be_bytes() };
        if self.unit_length == 4 {
            output.extend_from_slice(&if is_little { code.to_le_bytes() } else { code.to_be_bytes() });
        } else if code < 0x10000 {
            output.extend_from_slice(&unit(code));
        } else {
            output.extend_from_slice(&unit(0xd800 | (code - 0x10000) >> 10));
            output.extend_from_slice(&unit(0xdc00 | code & 0x3ff));
        }
    }

    /// Converts from UTF-8 to this form.
    pub fn encode(&mut self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Option<Stop> {
        let mut limit = limit;
        if self.byte_order.is_none() && output.len() <= limit && read_character(input, Encoding::UTF_8).is_ok() {
            self.byte_order = Some(ByteOrder::Big);
            self.write(BYTE_ORDER_MARK, output);
            // The mark belongs to the first character.
            limit = limit.max(output.len());
        }
        let form = *self;
        convert_characters(input, output, limit, |input, output| {
            let (code, length) = read_character(input, Encoding::UTF_8)?;
            form.write(code, output);
            Ok(length)
        })
    }
}

/// Converts the first character of `input` between UTF-8 and CESU-8, in either direction.
pub fn convert_cesu8(
    input: &[u8],
    output: &mut Vec<u8>,
    source: Encoding,
    destination: Encoding,
) -> Result<usize, Stop> {
    let (code, length) = read_character(input, source)?;
    output.extend(characters::encode(code, destination).unwrap_or_default());
    Ok(length)
}

/// Converts from UTF8-MAC to UTF-8, by composing each character with the next one where that is possible.
#[derive(Clone, Default)]
pub struct MacComposer {
    /// The last character, which is not written until the next one is known.
    pending: EncodedCharacter,
}

impl MacComposer {
    /// Converts one character of `input`, or a run of ASCII, and returns the length.
    pub fn convert_run(&mut self, input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<usize, Stop> {
        static COMPOSITIONS: LazyLock<&Table> = LazyLock::new(|| LazyTable::find_auxiliary("mac_composition"));
        if let length @ 2.. = ascii_prefix_length(clamp_input(input, output, limit)) {
            self.finish(output);
            output.extend_from_slice(&input[..length - 1]);
            self.pending.push(input[length - 1]);
            return Ok(length);
        }
        let (_, length) = read_character(input, Encoding::UTF_8)?;
        let character = &input[..length];
        if length > 1 && length < 4 && !self.pending.is_empty() {
            let mut pair = self.pending.clone();
            pair.extend(character);
            let start = output.len();
            if COMPOSITIONS.convert_character(&pair, output).is_ok() {
                self.pending = output.drain(start..).collect();
                return Ok(length);
            }
        }
        self.finish(output);
        if length == 4 {
            output.extend_from_slice(character);
        } else {
            self.pending.extend(character);
        }
        Ok(length)
    }

    pub fn finish(&mut self, output: &mut Vec<u8>) {
        output.extend_from_slice(&self.pending);
        self.pending.clear();
    }
}
