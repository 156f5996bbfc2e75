//! `strftime`, for Time and for the dates of the standard library.

use std::io::Write;

use jrun_numbers::{Fraction, Int, Rounding};
use jrun_vm::prelude::*;

use crate::calendar::{Civil, DAY_NAMES, MONTH_NAMES, split};

/// All that a format can ask about.
pub struct Moment<'a> {
    pub civil: Civil,
    /// Since the epoch.
    pub seconds: Int,
    /// Since the last whole second.
    pub nanoseconds: Fraction,
    pub offset: i32,
    pub is_utc: bool,
    pub zone: &'a str,
    /// A Date also has `%Q` and `%+`.
    pub is_date: bool,
}

/// What stands between a `%` and its letter.
#[derive(Clone, Copy, Default)]
struct Flags {
    is_unpadded: bool,
    is_upper: bool,
    changes_case: bool,
    padding: Option<u8>,
    width: Option<usize>,
    colons: usize,
}

impl Flags {
    /// Returns the flags at the start of `text`, and their length. A flag after the width ends them.
    #[inline]
    fn parse(text: &[u8], is_date: bool) -> (Self, usize) {
        let mut flags = Self::default();
        let mut index = 0;
        loop {
            match (text.get(index), flags.width) {
                (Some(b':'), _) => flags.colons += 1,
                _ if flags.colons > 0 => return (flags, index),
                (Some(b'-'), None) => {
                    flags.is_unpadded = true;
                    flags.padding = flags.padding.filter(|_| is_date);
                }
                (Some(b'^'), None) => flags.is_upper = true,
                (Some(b'#'), None) => flags.changes_case = true,
                (Some(b'_'), None) => flags.padding = Some(b' '),
                (Some(b'0'), None) => flags.padding = Some(b'0'),
                (Some(&digit @ b'0'..=b'9'), width) => {
                    flags.width = Some(width.unwrap_or(0).saturating_mul(10).saturating_add((digit - b'0').into()));
                }
                (Some(b'E'), _) if text.get(index + 1).is_some_and(|next| b"cCxXyY".contains(next)) => {}
                (Some(b'O'), _) if text.get(index + 1).is_some_and(|next| b"deHkIlmMSuUVwWy".contains(next)) => {}
                _ => return (flags, index),
            }
            index += 1;
        }
    }

    #[inline]
    fn number(self, out: &mut Vec<u8>, number: impl Into<Value>, width: usize, padding: u8) {
        let width = if self.is_unpadded { 1 } else { self.width.unwrap_or(width) };
        let (number, padding) = (Int::of(number.into()).unwrap_or(Int::ZERO), self.padding.unwrap_or(padding));
        let pair = |number: i64| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
        match (number.as_small(), width) {
            (Some(small @ 0..10), 1) => out.push(pair(small)[1]),
            (Some(small @ 0..10), 2) => out.extend_from_slice(&[padding, pair(small)[1]]),
            (Some(small @ 10..100), ..=2) => out.extend_from_slice(&pair(small)),
            (Some(small @ 1000..10_000), ..=4) => {
                out.extend_from_slice([pair(small / 100), pair(small % 100)].as_flattened())
            }
            _ => write_padded(out, number, width, padding),
        }
    }

    fn text(self, out: &mut Vec<u8>, text: &[u8]) {
        let start = out.len();
        out.extend_from_slice(text);
        self.adjust(out, start);
    }

    /// Applies the case and the width to the text that was written from `start` on.
    #[inline]
    fn adjust(self, out: &mut Vec<u8>, start: usize) {
        if self.is_upper {
            out[start..].make_ascii_uppercase();
        }
        if let Some(width) = self.width.filter(|_| !self.is_unpadded) {
            pad(out, start, start, width, self.padding.unwrap_or(b' '));
        }
    }

    fn name(self, out: &mut Vec<u8>, name: &str) {
        Self { is_upper: self.is_upper || self.changes_case, ..self }.text(out, name.as_bytes());
    }

    /// Text that is in upper case unless the case is changed.
    fn capitals(self, out: &mut Vec<u8>, text: &str) {
        let text = if self.changes_case { text.to_ascii_lowercase() } else { text.to_owned() };
        Self { is_upper: self.is_upper && !self.changes_case, ..self }.text(out, text.as_bytes());
    }
}

/// Inserts padding at `at`, until what was written from `start` on has the width.
fn pad(out: &mut Vec<u8>, start: usize, at: usize, width: usize, padding: u8) {
    let missing = width.saturating_sub(out.len() - start);
    out.resize(out.len() + missing, padding);
    out[at..].rotate_right(missing);
}

fn write_padded(out: &mut Vec<u8>, number: Int, width: usize, padding: u8) {
    let start = out.len();
    let _ = write!(out, "{number}");
    pad(out, start, start + usize::from(number.is_negative() && padding == b'0'), width, padding);
}

impl Moment<'_> {
    /// The result has the encoding of the format.
    pub fn format_string(&self, heap: &Heap, format: RString) -> Result<RString> {
        if !format.encoding().is_ascii_compatible() {
            return Err(heap.argument_error("format should have ASCII compatible encoding"));
        }
        Ok(RString::new(heap, &self.format(heap, format.bytes(heap))?, format.encoding()))
    }

    pub fn format(&self, heap: &Heap, format: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(format.len() * 2 + 32);
        self.write(heap, &mut out, format).map(|()| out)
    }

    fn write(&self, heap: &Heap, out: &mut Vec<u8>, format: &[u8]) -> Result<()> {
        // These limits on the length of the result are CRuby's.
        let max_length = if self.is_date { format.len().next_power_of_two() << 10 } else { format.len() << 20 };
        let range_error = || jrun_objects::system_error(heap, libc::ERANGE, "", format);
        let start = out.len();
        let mut rest = format;
        while let Some((&byte, after)) = rest.split_first() {
            rest = after;
            if byte != b'%' {
                out.push(byte);
                continue;
            }
            let (flags, length) = Flags::parse(rest, self.is_date);
            match flags.width {
                Some(width) if width > i32::MAX as usize && !self.is_date => {
                    out.push(byte);
                    continue;
                }
                Some(width) if width.saturating_add(out.len() - start) >= max_length => return Err(range_error()),
                Some(width) => heap.check_allocation(width + out.len())?,
                None => {}
            }
            match rest.get(length) {
                Some(&letter) if self.convert(heap, out, letter, flags)? => rest = &rest[length + 1..],
                None if !self.is_date && flags.colons == 0 => {
                    return Err(heap.argument_error([b"invalid format: ", format].concat()));
                }
                _ => out.push(byte),
            }
        }
        if out.len() - start > max_length { Err(range_error()) } else { Ok(()) }
    }

    /// Whether the letter means anything.
    #[inline(always)]
    fn convert(&self, heap: &Heap, out: &mut Vec<u8>, letter: u8, flags: Flags) -> Result<bool> {
        let Civil { year, month, day, hour, minute, second, weekday, day_of_year } = self.civil;
        let (day_name, month_name) = (DAY_NAMES[weekday as usize], MONTH_NAMES[month as usize - 1]);
        let full_year =
            |out: &mut Vec<u8>, year: Int| flags.number(out, year, 4 + usize::from(year.is_negative()), b'0');
        let compound = |out: &mut Vec<u8>, format: &str| {
            let start = out.len();
            self.write(heap, out, format.as_bytes())
                .map(|()| Flags { is_unpadded: flags.is_unpadded && self.is_date, ..flags }.adjust(out, start))
        };
        match letter {
            b'z' if flags.colons <= 3 => self.write_offset(out, flags),
            _ if flags.colons > 0 => return Ok(false),
            b'A' => flags.name(out, day_name),
            b'a' => flags.name(out, &day_name[..3]),
            b'B' => flags.name(out, month_name),
            b'b' | b'h' => flags.name(out, &month_name[..3]),
            b'C' => flags.number(out, split(heap, year, 100).0, 2, b'0'),
            b'd' => flags.number(out, day, 2, b'0'),
            b'e' => flags.number(out, day, 2, b' '),
            b'G' => full_year(out, self.civil.commercial_week(heap).0),
            b'g' => flags.number(out, split(heap, self.civil.commercial_week(heap).0, 100).1, 2, b'0'),
            b'H' => flags.number(out, hour, 2, b'0'),
            b'I' => flags.number(out, (hour + 11) % 12 + 1, 2, b'0'),
            b'j' => flags.number(out, day_of_year, 3, b'0'),
            b'k' => flags.number(out, hour, 2, b' '),
            b'l' => flags.number(out, (hour + 11) % 12 + 1, 2, b' '),
            b'L' => self.write_subsecond(heap, out, flags.width.unwrap_or(3))?,
            b'M' => flags.number(out, minute, 2, b'0'),
            b'm' => flags.number(out, month, 2, b'0'),
            b'N' => self.write_subsecond(heap, out, flags.width.unwrap_or(9))?,
            b'P' => flags.name(out, if hour < 12 { "am" } else { "pm" }),
            b'p' => flags.capitals(out, if hour < 12 { "AM" } else { "PM" }),
            b'Q' if self.is_date => {
                let milliseconds = self.nanoseconds.round(heap, Rounding::Floor).divide(heap, Int::small(1_000_000));
                flags.number(out, self.seconds.multiply(heap, Int::small(1000)).add(heap, milliseconds), 1, b'0');
            }
            b'S' => flags.number(out, second, 2, b'0'),
            b's' => flags.number(out, self.seconds, 1, b'0'),
            b'U' => flags.number(out, (day_of_year + 6 - weekday) / 7, 2, b'0'),
            b'u' => flags.number(out, (weekday + 6) % 7 + 1, 1, b'0'),
            b'V' => flags.number(out, self.civil.commercial_week(heap).1, 2, b'0'),
            b'W' => flags.number(out, (day_of_year + 6 - (weekday + 6) % 7) / 7, 2, b'0'),
            b'w' => flags.number(out, weekday, 1, b'0'),
            b'Y' => full_year(out, year),
            b'y' => flags.number(out, split(heap, year, 100).1, 2, b'0'),
            b'Z' if self.zone.is_empty() => {}
            b'Z' => flags.capitals(out, self.zone),
            b'n' => flags.text(out, b"\n"),
            b't' => flags.text(out, b"\t"),
            b'%' => flags.text(out, b"%"),
            b'c' => compound(out, "%a %b %e %H:%M:%S %Y")?,
            b'D' | b'x' => compound(out, "%m/%d/%y")?,
            b'F' => compound(out, "%Y-%m-%d")?,
            b'R' => compound(out, "%H:%M")?,
            b'r' => compound(out, "%I:%M:%S %p")?,
            b'T' | b'X' => compound(out, "%H:%M:%S")?,
            b'v' => compound(out, if self.is_date { "%e-%^b-%Y" } else { "%e-%^b-%4Y" })?,
            b'+' if self.is_date => compound(out, "%a %b %e %H:%M:%S %Z %Y")?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn write_subsecond(&self, heap: &Heap, out: &mut Vec<u8>, digits: usize) -> Result<()> {
        if let Some(nanoseconds) = self.nanoseconds.numerator.as_small().filter(|_| self.nanoseconds.is_whole()) {
            let start = out.len();
            out.extend((0..9).rev().map(|exponent| b'0' + (nanoseconds / 10i64.pow(exponent) % 10) as u8));
            out.resize(start + digits, b'0');
            return Ok(());
        }
        let scaled = self.nanoseconds.numerator.multiply(heap, Int::power_of_ten(heap, digits as u64)?);
        Flags::default().number(
            out,
            scaled.divide(heap, self.nanoseconds.denominator.multiply(heap, crate::BILLION)),
            digits,
            b'0',
        );
        Ok(())
    }

    fn write_offset(&self, out: &mut Vec<u8>, flags: Flags) {
        let sign = if self.offset < 0 || (self.is_utc && flags.is_unpadded) { b'-' } else { b'+' };
        let (hours, minutes, seconds) = (self.offset.abs() / 3600, self.offset.abs() / 60 % 60, self.offset.abs() % 60);
        let tail: &[i32] = match (flags.colons, minutes, seconds) {
            (3, 0, 0) => &[],
            (0 | 1, ..) | (3, _, 0) => &[minutes],
            _ => &[minutes, seconds],
        };
        let least = if self.is_date && flags.is_unpadded { 2 } else { 3 };
        let width =
            flags.width.unwrap_or(0).saturating_sub(tail.len() * (2 + usize::from(flags.colons > 0))).max(least);
        let start = out.len();
        out.push(sign);
        if flags.padding == Some(b' ') {
            Flags::default().number(out, hours, 1, b'0');
            pad(out, start, start, width, b' ');
        } else {
            Flags::default().number(out, hours, width - 1, b'0');
        }
        for &part in tail {
            out.extend((flags.colons > 0).then_some(b':'));
            Flags::default().number(out, part, 2, b'0');
        }
    }
}
