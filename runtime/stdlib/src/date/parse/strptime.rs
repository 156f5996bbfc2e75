//! `Date._strptime`: extracts fields as a format directs.

use std::ops::RangeInclusive;

use jrun_numbers::{Fraction, Int};
use jrun_time::calendar::{DAY_NAMES, MONTH_NAMES};
use jrun_vm::prelude::*;

use super::cursor::{ANY_LENGTH, Cursor, is_space};
use super::parts::{POSIX_PIVOT, Part, Parts, parse_integer};

struct Reader<'a> {
    heap: &'a Heap,
    cursor: Cursor<'a>,
    parts: Parts,
    century: Option<Int>,
    /// 0 for AM, and 12 for PM.
    meridiem_hours: Option<i32>,
}

fn starts_with_number(format: &[u8]) -> bool {
    match format {
        [b'%', b'E' | b'O', letter, ..] | [b'%', letter, ..] => {
            letter.is_ascii_digit() || b"CDdeFGgHIjkLlMmNQRrSsTUuVvWwXxYy".contains(letter)
        }
        _ => format.first().is_some_and(u8::is_ascii_digit),
    }
}

impl Reader<'_> {
    /// Unlike `Cursor::take_byte`, this is case-sensitive.
    fn take_literal(&mut self, byte: u8) -> Option<()> {
        self.cursor.remaining().first().filter(|&&next| next == byte)?;
        self.cursor.index += 1;
        Some(())
    }

    fn take_integer(&mut self, signs: &[u8], lengths: RangeInclusive<usize>) -> Option<Int> {
        Some(parse_integer(self.heap, self.cursor.take_signed_digits(signs, lengths)?))
    }

    fn read_number(&mut self, part: Part, max_digits: usize, range: RangeInclusive<i64>) -> Option<()> {
        let number = self.take_integer(b"", 1..=max_digits)?;
        self.parts.set(part, number);
        range.contains(&number.as_small()?).then_some(())
    }

    /// Reads one or two digits, or a space and one digit.
    fn read_padded_number(&mut self, part: Part, range: RangeInclusive<i64>) -> Option<()> {
        let max_digits = if self.take_literal(b' ').is_some() { 1 } else { 2 };
        self.read_number(part, max_digits, range)
    }

    fn read_short_year(&mut self, part: Part) -> Option<()> {
        let year = self.take_integer(b"", 1..=2)?;
        self.parts.set(part, year);
        self.century.get_or_insert(Int::small(if year >= Int::small(POSIX_PIVOT) { 19 } else { 20 }));
        Some(())
    }

    /// Reads the conversion `letter`. If `precedes_number`, a field of variable width has its default width.
    fn read_conversion(&mut self, letter: u8, precedes_number: bool) -> Option<()> {
        let get_lengths = |default_width: usize| if precedes_number { 1..=default_width } else { ANY_LENGTH };
        match letter {
            b'A' | b'a' => {
                let weekday = self.cursor.take_weekday()?;
                self.cursor.take_word(&DAY_NAMES[weekday][3..]);
                self.parts.set(Part::Weekday, weekday);
            }
            b'B' | b'b' | b'h' => {
                let month = self.cursor.take_month()?;
                self.cursor.take_word(&MONTH_NAMES[month - 1][3..]);
                self.parts.set(Part::Month, month);
            }
            b'C' => self.century = Some(self.take_integer(b"", get_lengths(2))?),
            b'd' | b'e' => self.read_padded_number(Part::Day, 1..=31)?,
            b'G' => {
                let year = self.take_integer(b"", get_lengths(4))?;
                self.parts.set(Part::CommercialYear, year);
            }
            b'Y' => {
                let year = self.take_integer(b"+-", get_lengths(4))?;
                self.parts.set(Part::Year, year);
            }
            b'g' => self.read_short_year(Part::CommercialYear)?,
            b'y' => self.read_short_year(Part::Year)?,
            b'H' | b'k' => self.read_padded_number(Part::Hour, 0..=24)?,
            b'I' | b'l' => self.read_padded_number(Part::Hour, 1..=12)?,
            b'j' => self.read_number(Part::DayOfYear, 3, 1..=366)?,
            b'L' | b'N' => {
                let sign = self.cursor.take_byte(b"+-");
                let digits = self.cursor.take_digits(get_lengths(if letter == b'L' { 3 } else { 9 }));
                let subsecond = self.parts.set_subsecond(self.heap, digits)?;
                if sign == Some(b'-') {
                    self.parts.set(Part::Subsecond, subsecond.negate(self.heap).value(self.heap));
                }
            }
            b'M' => self.read_number(Part::Minute, 2, 0..=59)?,
            b'm' => self.read_number(Part::Month, 2, 1..=12)?,
            b'P' | b'p' => {
                let initial = self.cursor.take_byte(b"ap")?;
                self.cursor.take_any_word(&["m", ".m."])?;
                self.meridiem_hours = Some(if initial == b'p' { 12 } else { 0 });
            }
            b'Q' => {
                let seconds = Fraction::new(self.heap, self.take_integer(b"-", ANY_LENGTH)?, Int::small(1000)).ok()?;
                self.parts.set(Part::EpochSeconds, seconds.value(self.heap));
            }
            b'S' => self.read_number(Part::Second, 2, 0..=60)?,
            b's' => {
                let seconds = self.take_integer(b"-", ANY_LENGTH)?;
                self.parts.set(Part::EpochSeconds, seconds);
            }
            b'U' => self.read_number(Part::SundayWeek, 2, 0..=53)?,
            b'W' => self.read_number(Part::MondayWeek, 2, 0..=53)?,
            b'u' => self.read_number(Part::CommercialDay, 1, 1..=7)?,
            b'V' => self.read_number(Part::CommercialWeek, 2, 1..=53)?,
            b'w' => self.read_number(Part::Weekday, 1, 0..=6)?,
            b'Z' | b'z' => {
                let zone = self.cursor.take_zone()?;
                self.parts.set_zone(self.heap, Some(zone));
            }
            b'%' => self.take_literal(b'%')?,
            b'n' | b't' => self.read_format(b" ")?,
            b'c' => self.read_format(b"%a %b %e %H:%M:%S %Y")?,
            b'D' | b'x' => self.read_format(b"%m/%d/%y")?,
            b'F' => self.read_format(b"%Y-%m-%d")?,
            b'R' => self.read_format(b"%H:%M")?,
            b'r' => self.read_format(b"%I:%M:%S %p")?,
            b'T' | b'X' => self.read_format(b"%H:%M:%S")?,
            b'v' => self.read_format(b"%e-%b-%Y")?,
            b'+' => self.read_format(b"%a %b %e %H:%M:%S %Z %Y")?,
            b':' => return None,
            // The flags of `strftime` are not recognized, so `%-d` is literal text.
            _ => self.take_literal(b'%').and_then(|()| self.take_literal(letter))?,
        }
        Some(())
    }

    fn read_format(&mut self, mut format: &[u8]) -> Option<()> {
        while let Some((&byte, remaining)) = format.split_first() {
            format = remaining;
            if is_space(byte) {
                self.cursor.skip_spaces();
                continue;
            }
            self.cursor.remaining().first()?;
            if byte != b'%' || format.is_empty() {
                self.take_literal(byte)?;
                continue;
            }
            let modifier_length = match format {
                [b'E', letter, ..] => usize::from(b"cCxXyY".contains(letter)),
                [b'O', letter, ..] => usize::from(b"deHImMSuUVwWy".contains(letter)),
                [b':', b'z', ..] => 1,
                [b':', b':', b'z', ..] => 2,
                [b':', b':', b':', b'z', ..] => 3,
                _ => 0,
            };
            let letter = format[modifier_length];
            format = &format[modifier_length + 1..];
            self.read_conversion(letter, starts_with_number(format))?;
        }
        Some(())
    }
}

/// Returns `None` unless `format` matches a prefix of `string`. The text after that prefix is `Part::Leftover`.
pub fn parse(heap: &Heap, string: RString, format: &[u8]) -> Option<Parts> {
    let cursor = Cursor::new(string.bytes(heap));
    let mut reader = Reader { heap, cursor, parts: Parts::new(string.encoding()), century: None, meridiem_hours: None };
    reader.read_format(format)?;
    let mut parts = reader.parts;
    if !reader.cursor.remaining().is_empty() {
        parts.set_string(heap, Part::Leftover, reader.cursor.remaining());
    }
    if let Some(century) = reader.century {
        parts.update_years(|year| century.multiply(heap, Int::small(100)).add(heap, year));
    }
    if let Some((hours, hour)) = reader.meridiem_hours.zip(parts.get_integer(Part::Hour)) {
        parts.set(Part::Hour, hour.modulo(heap, Int::small(12)).add(heap, Int::small(hours)));
    }
    Some(parts)
}
