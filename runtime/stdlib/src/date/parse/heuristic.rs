//! `Date._parse`: extracts fields from free-form text.
//!
//! Each rule looks for the leftmost occurrence of one notation, stores its fields and replaces it with a space. The
//! notations and their priority are those of CRuby's date library, because programs depend on how it resolves
//! ambiguous input.

use jrun_numbers::Int;
use jrun_text::view::Text;
use jrun_vm::prelude::*;

use super::cursor::{ANY_LENGTH, Cursor, is_space};
use super::parts::{ERA_INITIALS, POSIX_PIVOT, Part, Parts, add_century, get_era_base, parse_integer};

const ORDINAL_SUFFIXES: [&str; 4] = ["st", "nd", "rd", "th"];
const MONTH_NUMBERS: [&str; 12] = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"];

/// A rule stores fields only when it returns `Some`.
struct Rules<'a> {
    heap: &'a Heap,
    parts: Parts,
    /// Whether a year in 0..=99 gets a century.
    completes_year: bool,
    is_before_christ: bool,
}

/// Replaces each run of characters that no notation uses with one space.
fn normalize_text(bytes: &[u8], encoding: Encoding) -> Vec<u8> {
    let mut normalized = Vec::with_capacity(bytes.len());
    let mut push_character = |character: &[u8]| {
        let is_significant = match *character {
            [byte] => byte.is_ascii_alphanumeric() || matches!(byte, b'\'' | b'+'..=b'/' | b':' | b'@' | b'[' | b']'),
            _ => {
                encoding == Encoding::UTF_8
                    && str::from_utf8(character).is_ok_and(|text| text.starts_with(char::is_alphabetic))
            }
        };
        if is_significant {
            normalized.extend(character.iter().copied());
        } else if normalized.last() != Some(&b' ') {
            normalized.push(b' ');
        }
    };
    if bytes.is_ascii() {
        bytes.chunks(1).for_each(push_character);
    } else {
        Text::new(bytes, encoding).ranges().for_each(|range| push_character(&bytes[range]));
    }
    normalized
}

/// Consumes digits with an optional apostrophe and an optional one of `signs` before them. It fails inside a number.
#[inline]
fn take_number<'a>(cursor: &mut Cursor<'a>, signs: &[u8]) -> Option<&'a [u8]> {
    cursor.capture(|cursor| {
        cursor.take_byte(b"'");
        cursor.take_byte(signs);
        if cursor.previous_byte().is_some_and(|byte| byte.is_ascii_digit()) {
            return None;
        }
        cursor.take_digits(ANY_LENGTH)
    })
}

/// Consumes `am`, `pm`, `a.m.` or `p.m.` after optional spaces, and returns the hours that it adds.
fn take_meridiem(cursor: &mut Cursor<'_>) -> Option<i32> {
    cursor.attempt(|cursor| {
        let initial = cursor.skip_spaces().take_byte(b"ap")?;
        if cursor.take_word(".m.").is_none() {
            cursor.take_byte(b"m")?;
            cursor.expect_boundary()?;
        }
        Some(if initial == b'p' { 12 } else { 0 })
    })
}

/// Consumes `10:20`, `10:20:30.5`, `10h 20m 30s` or `10 pm`.
fn skip_time(cursor: &mut Cursor<'_>) -> Option<()> {
    let take_after_colon = |cursor: &mut Cursor<'_>| {
        cursor.skip_spaces().take_byte(b":")?;
        cursor.skip_spaces().take_digits(ANY_LENGTH).map(drop)
    };
    if cursor.previous_byte().is_some_and(|byte| byte.is_ascii_digit()) {
        return None;
    }
    cursor.take_digits(ANY_LENGTH)?;
    if cursor.attempt(take_after_colon).is_some() {
        if cursor.attempt(take_after_colon).is_some() {
            cursor.take_digits_after(b",.", 0..=usize::MAX);
        }
    } else if cursor.skip_spaces().take_byte(b"h").is_some() {
        for unit in [b"m", b"s"] {
            if cursor.attempt(|cursor| cursor.skip_spaces().take_digits(ANY_LENGTH)).is_some() {
                cursor.take_byte(unit);
            }
        }
    } else {
        return take_meridiem(cursor).map(drop);
    }
    take_meridiem(cursor);
    Some(())
}

/// Skips the rest of a month name or the suffix of a day.
fn skip_suffix(cursor: &mut Cursor<'_>) {
    cursor.take_while(|byte| !matches!(byte, b'-' | b'0'..=b'9' | b' ' | b'\''));
}

/// Returns the digits at the start of `number`, after any apostrophe or sign.
fn extract_digits(number: &[u8]) -> &[u8] {
    let mut cursor = Cursor::new(number);
    cursor.take_while(|byte| !byte.is_ascii_digit());
    cursor.take_while(|byte| byte.is_ascii_digit())
}

fn format_month(month: usize) -> &'static [u8] {
    MONTH_NUMBERS[month - 1].as_bytes()
}

impl Rules<'_> {
    /// Applies `rule` at the leftmost index of `text` where it matches, and returns whether there is one.
    #[inline]
    fn apply(&mut self, text: &mut Vec<u8>, rule: impl Fn(&mut Self, &mut Cursor<'_>) -> Option<()>) -> bool {
        for start in 0..text.len() {
            let mut cursor = Cursor { text, index: start };
            if rule(self, &mut cursor).is_some() {
                let end = cursor.index;
                text[start] = b' ';
                text.drain(start + 1..end);
                return true;
            }
        }
        false
    }

    fn set_digits<'a>(&mut self, part: Part, digits: impl Into<Option<&'a [u8]>>) {
        self.parts.set_digits(self.heap, part, digits);
    }

    /// Stores numbers that are presumed to be the year, month and day. One with an apostrophe or more than two
    /// characters is the year wherever it stands, and one with an ordinal suffix is the day.
    fn set_date<'a>(&mut self, mut year: Option<&'a [u8]>, month: &'a [u8], mut day: Option<&'a [u8]>) {
        let is_year = |number: Option<&[u8]>| number.is_some_and(|number| number.len() > 2 || number[0] == b'\'');
        let mut month = Some(month);
        if year.is_some() && day.is_none() {
            (year, month, day) = (None, year, month);
        }
        if year.is_none() && is_year(day) {
            year = day.take();
        }
        if let Some(number) = year
            && let Some(last_digit) =
                number.iter().rposition(u8::is_ascii_digit).filter(|index| index + 1 < number.len())
        {
            (year, day) = (day, Some(&number[usize::from(number[0] == b'\'')..=last_digit]));
        }
        if is_year(month) {
            (year, month, day) = (month, day, year);
        }
        if is_year(day) {
            (year, day) = (day, year);
        }
        if let Some(number) = year {
            let mut cursor = Cursor::new(number);
            cursor.take_byte(b"'");
            let signed = cursor.take_signed_digits(b"+-", ANY_LENGTH).unwrap_or_default();
            self.completes_year &= signed.len() <= 2 && signed.iter().all(u8::is_ascii_digit);
            self.set_digits(Part::Year, signed);
        }
        self.set_digits(Part::Month, month.map(extract_digits));
        self.set_digits(Part::Day, day.map(extract_digits));
    }

    fn read_weekday(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let weekday = cursor.take_weekday()?;
        cursor.take_while(|byte| !matches!(byte, b'-' | b'/' | b'0'..=b'9' | b' '));
        self.parts.set(Part::Weekday, weekday);
        Some(())
    }

    fn read_time(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let mut time = Cursor::new(cursor.capture(skip_time)?);
        if let Some(zone) = cursor.attempt(|cursor| cursor.skip_spaces().take_zone()) {
            self.parts.set_string(self.heap, Part::Zone, zone);
        }
        let mut hour = parse_integer(self.heap, time.take_digits(ANY_LENGTH)?);
        let mut take_field = |previous_unit: &[u8]| {
            time.take_byte(previous_unit);
            time.attempt(|time| {
                time.skip_spaces().take_byte(b":");
                time.skip_spaces().take_digits(ANY_LENGTH)
            })
        };
        let minute = take_field(b"h");
        let second = minute.and_then(|_| take_field(b"m"));
        let subsecond = time.take_digits_after(b",.", ANY_LENGTH);
        time.take_byte(b"s");
        if let Some(hours) = take_meridiem(&mut time) {
            hour = hour.modulo(self.heap, Int::small(12)).add(self.heap, Int::small(hours));
        }
        self.parts.set(Part::Hour, hour);
        self.set_digits(Part::Minute, minute);
        self.set_digits(Part::Second, second);
        self.parts.set_subsecond(self.heap, subsecond);
        Some(())
    }

    /// Consumes a year after optional spaces and an optional era.
    fn take_year_with_era<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
        const ERAS: [&str; 8] = ["b.c.e.", "b.c.", "bce", "bc", "c.e.", "a.d.", "ce", "ad"];
        let era = cursor.skip_spaces().take_any_word(&ERAS);
        let year = take_number(cursor.skip_spaces(), b"-")?;
        self.is_before_christ |= era.is_some_and(|index| ERAS[index].starts_with('b'));
        Some(year)
    }

    /// `3rd February 2001`
    fn read_day_first(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let day = take_number(cursor, b"")?;
        let suffix_start = cursor.index;
        cursor.take_while(|byte| !matches!(byte, b'-' | b'0'..=b'9' | b' '));
        let suffix_end = cursor.index;
        let month = cursor.skip_spaces().take_month().or_else(|| {
            (suffix_start..suffix_end).rev().find_map(|index| {
                cursor.index = index;
                cursor.take_month()
            })
        })?;
        skip_suffix(cursor);
        let year = cursor.attempt(|cursor| {
            let length = self.take_year_with_era(cursor)?.len();
            let start = cursor.index - length;
            cursor.attempt(|cursor| cursor.take_any_word(&ORDINAL_SUFFIXES).and_then(|_| cursor.expect_boundary()));
            Some(&cursor.text[start..cursor.index])
        });
        self.set_date(year, format_month(month), Some(day));
        Some(())
    }

    /// `February 3rd, 2001`
    fn read_month_first(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let month = cursor.take_month()?;
        skip_suffix(cursor);
        let day = take_number(cursor.skip_spaces(), b"")?;
        skip_suffix(cursor);
        let year = cursor.attempt(|cursor| {
            cursor.skip_spaces().take_byte(b",");
            self.take_year_with_era(cursor)
        });
        self.set_date(year, format_month(month), Some(day));
        Some(())
    }

    /// `2001-02-03`
    fn read_hyphenated(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let year = take_number(cursor, b"+-")?;
        let month = cursor.take_digits_after(b"-", ANY_LENGTH)?;
        cursor.take_byte(b"-")?;
        let day = take_number(cursor, b"-")?;
        self.set_date(Some(year), month, Some(day));
        Some(())
    }

    /// `H13.02.03`
    fn read_japanese(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let era = cursor.take_byte(ERA_INITIALS)?;
        let year = cursor.take_digits(ANY_LENGTH)?;
        let month = cursor.take_digits_after(b".", ANY_LENGTH)?;
        let day = cursor.take_digits_after(b".", ANY_LENGTH)?;
        self.parts.set(Part::Year, parse_integer(self.heap, year).add(self.heap, get_era_base(era)));
        self.set_digits(Part::Month, month);
        self.set_digits(Part::Day, day);
        Some(())
    }

    /// Consumes a month name, a hyphen and a number.
    fn take_month_and_number<'a>(cursor: &mut Cursor<'a>) -> Option<(&'static [u8], &'a [u8])> {
        let month = cursor.take_month()?;
        cursor.take_while(|byte| !matches!(byte, b'-' | b'/' | b'.'));
        cursor.take_byte(b"-")?;
        Some((format_month(month), take_number(cursor, b"-")?))
    }

    /// `03-Feb-2001`
    fn read_hyphenated_day_first(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let day = take_number(cursor, b"-")?;
        cursor.take_byte(b"-")?;
        let (month, year) = Self::take_month_and_number(cursor)?;
        self.set_date(Some(year), month, Some(day));
        Some(())
    }

    /// `Feb-03-2001`
    fn read_hyphenated_month_first(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let (month, day) = Self::take_month_and_number(cursor)?;
        let year = cursor.attempt(|cursor| cursor.take_byte(b"-").and_then(|_| take_number(cursor, b"-")));
        self.set_date(year, month, Some(day));
        Some(())
    }

    /// `2001/02/03` or `02/03`
    fn read_slashed(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let year = take_number(cursor, b"-")?;
        cursor.take_byte(b"/")?;
        let month = take_number(cursor.skip_spaces(), b"")?;
        let day = cursor.attempt(|cursor| {
            // Any one character separates the day, including the continuation bytes of its UTF-8 form.
            cursor.remaining().first()?;
            cursor.index += 1;
            cursor.take_while(|byte| matches!(byte, 0x80..0xc0));
            take_number(cursor.skip_spaces(), b"-")
        });
        self.set_date(Some(year), month, day);
        Some(())
    }

    /// `2001.02.03`
    fn read_dotted(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let year = take_number(cursor, b"-")?;
        cursor.take_byte(b".")?;
        let month = take_number(cursor.skip_spaces(), b"")?;
        cursor.take_byte(b".")?;
        let day = take_number(cursor.skip_spaces(), b"-")?;
        self.set_date(Some(year), month, Some(day));
        Some(())
    }

    /// `2001-W05-6`, `2001W056` or `W05`
    fn read_week_date(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let year = cursor.take_digits(4..=4).or_else(|| cursor.take_digits(2..=2));
        cursor.take_byte(b"-");
        let week = cursor.take_digits_after(b"w", 2..=2)?;
        let day = cursor.attempt(|cursor| {
            cursor.take_byte(b"-");
            cursor.take_digits(1..=1).filter(|_| cursor.expect_boundary().is_some())
        });
        cursor.expect_boundary()?;
        self.set_digits(Part::CommercialYear, year);
        self.set_digits(Part::CommercialWeek, week);
        self.set_digits(Part::CommercialDay, day);
        Some(())
    }

    /// `-W-6`
    fn read_commercial_day(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.take_word("-w-")?;
        let day = cursor.take_digits(1..=1)?;
        cursor.expect_boundary()?;
        self.set_digits(Part::CommercialDay, day);
        Some(())
    }

    /// `--02-03` or `---03`
    fn read_truncated_extended(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.take_word("--")?;
        let month = cursor.take_digits(2..=2);
        let day = cursor.take_digits_after(b"-", 2..=2)?;
        cursor.expect_boundary()?;
        self.set_digits(Part::Month, month);
        self.set_digits(Part::Day, day);
        Some(())
    }

    /// `--0203` or `--02`
    fn read_truncated_basic(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.take_word("--")?;
        let month = cursor.take_digits(2..=2)?;
        let day = cursor.take_digits(2..=2);
        cursor.expect_boundary()?;
        self.set_digits(Part::Month, month);
        self.set_digits(Part::Day, day);
        Some(())
    }

    /// `2001-034`
    fn read_ordinal_date(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let (year, day) = take_ordinal_date(cursor)?;
        self.set_digits(Part::Year, year);
        self.set_digits(Part::DayOfYear, day);
        Some(())
    }

    /// `-034`, directly after a word
    fn read_day_of_year(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let day = take_day_of_year(cursor)?;
        self.set_digits(Part::DayOfYear, day);
        Some(())
    }

    /// `'01`
    fn read_year(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let year = cursor.take_digits_after(b"'", ANY_LENGTH)?;
        cursor.expect_boundary()?;
        self.set_digits(Part::Year, year);
        Some(())
    }

    /// `February`
    fn read_month(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        let month = cursor.take_month()?;
        cursor.take_while(|byte| !is_space(byte));
        self.parts.set(Part::Month, month);
        Some(())
    }

    /// `3rd`
    fn read_day(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let day = cursor.take_digits(ANY_LENGTH)?;
        cursor.take_any_word(&ORDINAL_SUFFIXES)?;
        cursor.expect_boundary()?;
        self.set_digits(Part::Day, day);
        Some(())
    }

    /// Stores pairs of digits from the right, starting with the seconds. Returns the digits that remain for the year.
    fn set_right_aligned<'a>(&mut self, digits: &'a [u8]) -> &'a [u8] {
        const PARTS: [Part; 5] = [Part::Second, Part::Minute, Part::Hour, Part::Day, Part::Month];
        for (part, pair) in PARTS.into_iter().zip(digits.rchunks(2)) {
            self.set_digits(part, pair);
        }
        &digits[..digits.len().saturating_sub(2 * PARTS.len())]
    }

    fn set_left_aligned(&mut self, parts: &[Part], digits: &[u8]) {
        for (&part, pair) in parts.iter().zip(digits.chunks(2)) {
            self.set_digits(part, pair);
        }
    }

    fn set_compact_year(&mut self, digits: &[u8], sign: Option<u8>) {
        if !digits.is_empty() {
            let year = parse_integer(self.heap, digits);
            self.parts.set(Part::Year, if sign == Some(b'-') { year.negate(self.heap) } else { year });
        }
    }

    /// `20010203T040506.7+0900`, or a part of it, which is identified by its number of digits
    fn read_compact(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let sign = cursor.take_byte(b"+-");
        if cursor.previous_byte().is_some_and(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let digits = cursor.take_digits(2..=14)?;
        cursor.skip_spaces().take_byte(b"t");
        let time = cursor.skip_spaces().take_digits(2..=6);
        let subsecond = cursor.take_digits_after(b",.", 0..=usize::MAX);
        match digits.len() {
            9 | 11 | 13 => {}
            length if time.is_none() && subsecond.is_some() => {
                let year = self.set_right_aligned(digits);
                self.set_compact_year(year, sign);
                self.completes_year &= length != 14;
            }
            2 => self.set_digits(Part::Day, digits),
            length @ (3 | 5 | 7) => {
                self.set_compact_year(&digits[..length - 3], sign);
                self.set_digits(Part::DayOfYear, &digits[length - 3..]);
            }
            length => {
                let (year, others) = digits.split_at((length - 4).min(4));
                self.set_compact_year(year, sign);
                self.set_left_aligned(&[Part::Month, Part::Day, Part::Hour, Part::Minute, Part::Second], others);
                self.completes_year &= length < 8;
            }
        }
        match time.filter(|time| time.len() % 2 == 0) {
            Some(time) if subsecond.is_some() => _ = self.set_right_aligned(time),
            Some(time) => self.set_left_aligned(&[Part::Hour, Part::Minute, Part::Second], time),
            None => {}
        }
        self.parts.set_subsecond(self.heap, subsecond);
        cursor.attempt(|cursor| self.read_compact_zone(cursor.skip_spaces()));
        Some(())
    }

    /// `Z`, `+0900`, `[9]` or `[+9:JST]`
    fn read_compact_zone(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        if cursor.take_byte(b"[").is_none() {
            let zone = cursor.capture(|cursor| {
                if cursor.take_byte(b"z").is_none() {
                    cursor.take_digits_after(b"+-", 1..=4)?;
                }
                cursor.expect_boundary()
            })?;
            self.parts.set_string(self.heap, Part::Zone, zone);
            return Some(());
        }
        let content = cursor.take_while(|byte| byte != b']');
        Cursor::new(content).take_signed_digits(b"+-", 1..=1)?;
        cursor.take_byte(b"]")?;
        let name_start = memchr::memchr(b':', content).map(|colon| colon + 1);
        self.parts.set_string(self.heap, Part::Zone, &content[name_start.unwrap_or(0)..]);
        match name_start {
            Some(name_start) => self.parts.set_offset(self.heap, &content[..name_start]),
            None if content[0].is_ascii_digit() => self.parts.set_offset(self.heap, &[b"+", content].concat()),
            None => self.parts.set_offset(self.heap, content),
        }
        Some(())
    }

    fn read_before_christ(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        cursor.expect_boundary()?;
        if cursor.take_word("b.c.").is_none() {
            cursor.take_any_word(&["bce", "bc"])?;
            cursor.expect_boundary()?;
        }
        self.is_before_christ = true;
        Some(())
    }

    /// A number that is all that remains of `text` is the day of a time, or the hour of a day.
    fn read_remainder(&mut self, text: &[u8]) -> Option<()> {
        let mut cursor = Cursor::new(text);
        let number = parse_integer(self.heap, cursor.skip_spaces().take_digits(1..=2)?).as_small()?;
        cursor.expect_end()?;
        match (self.parts.has(Part::Day), self.parts.has(Part::Hour), number) {
            (false, true, 1..=31) => self.parts.set(Part::Day, Value::fixnum(number)),
            (true, false, 0..=24) => self.parts.set(Part::Hour, Value::fixnum(number)),
            _ => {}
        }
        Some(())
    }

    /// Applies the first date rule that matches, and returns whether there is one.
    fn read_date(&mut self, text: &mut Vec<u8>) -> bool {
        let has_letter = text.iter().any(u8::is_ascii_alphabetic);
        let has_hyphen = text.contains(&b'-');
        let has_dot = text.contains(&b'.');
        (has_letter && (self.apply(text, Self::read_day_first) || self.apply(text, Self::read_month_first)))
            || (has_hyphen && self.apply(text, Self::read_hyphenated))
            || (has_dot && self.apply(text, Self::read_japanese))
            || (has_hyphen && self.apply(text, Self::read_hyphenated_day_first))
            || (has_hyphen && self.apply(text, Self::read_hyphenated_month_first))
            || self.apply(text, Self::read_slashed)
            || (has_dot && self.apply(text, Self::read_dotted))
            || (has_letter && self.apply(text, Self::read_week_date))
            || (has_hyphen && self.read_truncated_or_ordinal(text))
            || self.apply(text, Self::read_year)
            || self.apply(text, Self::read_month)
            || self.apply(text, Self::read_day)
            || self.apply(text, Self::read_compact)
    }

    fn read_truncated_or_ordinal(&mut self, text: &mut Vec<u8>) -> bool {
        // In `.50-090` and `5-090`, the three digits are a zone.
        let has_zone_after_fraction =
            has_match(text, |cursor| cursor.take_byte(b",.").and_then(|_| take_ordinal_date(cursor).map(drop)));
        let has_zone_after_digit =
            has_match(text, |cursor| cursor.take_digits(1..=1).and_then(|_| take_day_of_year(cursor).map(drop)));
        self.apply(text, Self::read_commercial_day)
            || self.apply(text, Self::read_truncated_extended)
            || self.apply(text, Self::read_truncated_basic)
            || (!has_zone_after_fraction && self.apply(text, Self::read_ordinal_date))
            || (!has_zone_after_digit && self.apply(text, Self::read_day_of_year))
    }
}

fn has_match(text: &[u8], read: impl Fn(&mut Cursor<'_>) -> Option<()>) -> bool {
    (0..text.len()).any(|index| read(&mut Cursor { text, index }).is_some())
}

fn take_day_of_year<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let day = cursor.take_digits_after(b"-", 3..=3)?;
    cursor.expect_boundary()?;
    Some(day)
}

fn take_ordinal_date<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a [u8], &'a [u8])> {
    let year = cursor.take_digits(4..=4).or_else(|| cursor.take_digits(2..=2))?;
    Some((year, take_day_of_year(cursor)?))
}

/// With `completes_year`, a year that has one or two digits and no sign is in 1969..=2068.
pub fn parse(heap: &Heap, string: RString, completes_year: bool) -> Parts {
    let mut text = normalize_text(string.bytes(heap), string.encoding());
    let mut rules = Rules { heap, parts: Parts::new(string.encoding()), completes_year, is_before_christ: false };
    let has_letter = text.iter().any(u8::is_ascii_alphabetic);
    if has_letter {
        rules.apply(&mut text, Rules::read_weekday);
    }
    if has_letter || text.contains(&b':') {
        rules.apply(&mut text, Rules::read_time);
    }
    rules.read_date(&mut text);
    if has_letter {
        rules.apply(&mut text, Rules::read_before_christ);
    }
    rules.read_remainder(&text);

    let mut parts = rules.parts;
    if rules.is_before_christ {
        parts.update_years(|year| Int::ONE.subtract(heap, year));
    }
    if rules.completes_year {
        let is_short = |year: Int| matches!(year.as_small(), Some(0..=99));
        parts.update_years(|year| if is_short(year) { add_century(heap, year, POSIX_PIVOT) } else { year });
    }
    if !parts.has(Part::Offset)
        && let Some(zone) = parts.get(Part::Zone).and_then(Value::as_string)
    {
        parts.set_offset(heap, zone.bytes(heap));
    }
    parts
}
