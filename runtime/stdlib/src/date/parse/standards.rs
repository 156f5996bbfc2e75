//! The standard notations: ISO 8601, RFC 3339, XML Schema, RFC 2822, HTTP and JIS X 0301.

use jrun_numbers::Int;
use jrun_time::calendar::DAY_NAMES;
use jrun_vm::prelude::*;

use super::cursor::{ANY_LENGTH, Cursor};
use super::parts::{ERA_INITIALS, POSIX_PIVOT, Part, Parts, add_century, get_era_base, parse_integer};

/// The first two-digit year that RFC 2822 assigns to the 20th century.
const RFC_2822_PIVOT: i32 = 50;

pub struct Reader<'a> {
    heap: &'a Heap,
    cursor: Cursor<'a>,
    parts: Parts,
}

/// One form of a notation. It may store parts before it fails.
pub type Form = fn(&mut Reader<'_>) -> Option<()>;

pub const ISO_8601: &[Form] = &[
    |reader| reader.read_extended_calendar_date().and_then(|()| reader.read_extended_time_suffix()),
    |reader| reader.read_extended_ordinal_date().and_then(|()| reader.read_extended_time_suffix()),
    |reader| reader.read_extended_week_date().and_then(|()| reader.read_extended_time_suffix()),
    |reader| reader.read_commercial_day().and_then(|()| reader.read_extended_time_suffix()),
    |reader| reader.read_basic_calendar_date(4).and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_basic_calendar_date(2).and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_basic_ordinal_date(4).and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_basic_ordinal_date(2).and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_basic_day_of_year().and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_basic_week_date().and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_commercial_day().and_then(|()| reader.read_basic_time_suffix()),
    |reader| reader.read_time_alone(":"),
    |reader| reader.read_time_alone(""),
];
pub const RFC_3339: &[Form] = &[|reader| reader.read_rfc3339()];
pub const XML_SCHEMA: &[Form] =
    &[|reader| reader.read_xml_date(), |reader| reader.read_xml_time(), |reader| reader.read_xml_truncated_date()];
pub const RFC_2822: &[Form] = &[|reader| reader.read_rfc2822()];
pub const HTTP: &[Form] =
    &[|reader| reader.read_rfc1123(), |reader| reader.read_rfc850(), |reader| reader.read_asctime()];
pub const JIS_X_0301: &[Form] = &[|reader| reader.read_japanese(), |reader| reader.read_first_form(ISO_8601)];

/// Returns the parts from the first of `forms` that matches all of `string`, or no parts.
pub fn parse(heap: &Heap, string: RString, forms: &[Form]) -> Parts {
    let mut reader = Reader { heap, cursor: Cursor::new(string.bytes(heap)), parts: Parts::new(string.encoding()) };
    reader.cursor.skip_spaces();
    reader.read_first_form(forms);
    reader.parts
}

impl<'a> Reader<'a> {
    fn read_first_form(&mut self, forms: &[Form]) -> Option<()> {
        let start = self.cursor;
        for form in forms {
            if form(self).is_some() && self.cursor.expect_end().is_some() {
                return Some(());
            }
            self.cursor = start;
            self.parts.clear();
        }
        None
    }

    fn set_digits(&mut self, part: Part, digits: impl Into<Option<&'a [u8]>>) {
        self.parts.set_digits(self.heap, part, digits);
    }

    /// Stores a year, with a century if `digits` is shorter than four characters.
    fn set_year(&mut self, part: Part, digits: Option<&[u8]>, pivot: i32) {
        if let Some(digits) = digits {
            let year = parse_integer(self.heap, digits);
            self.parts.set(part, if digits.len() < 4 { add_century(self.heap, year, pivot) } else { year });
        }
    }

    /// Reads `prefix` and two digits. On failure the cursor is unchanged.
    fn read_pair(&mut self, prefix: &str, part: Part) -> Option<()> {
        let digits = self.cursor.attempt(|cursor| cursor.take_word(prefix).and_then(|()| cursor.take_digits(2..=2)))?;
        self.set_digits(part, digits);
        Some(())
    }

    fn read_full_time(&mut self) -> Option<()> {
        self.read_pair("", Part::Hour)?;
        self.read_pair(":", Part::Minute)?;
        self.read_pair(":", Part::Second)
    }

    /// Reads hours, minutes, and optional seconds whose fraction has at least `min_fraction_digits`.
    fn read_iso_time(&mut self, separator: &str, min_fraction_digits: usize) -> Option<()> {
        self.read_pair("", Part::Hour)?;
        self.read_pair(separator, Part::Minute)?;
        if self.read_pair(separator, Part::Second).is_some() {
            let digits = self.cursor.take_digits_after(b",.", min_fraction_digits..=usize::MAX);
            self.parts.set_subsecond(self.heap, digits);
        }
        Some(())
    }

    /// Reads an optional `Z`, `+09`, `+0900` or `+09` with `separator` and minutes.
    fn read_iso_zone(&mut self, separator: &str) {
        let zone = self.cursor.capture(|cursor| {
            if cursor.take_byte(b"z").is_none() {
                cursor.take_digits_after(b"+-", 2..=2)?;
                cursor.attempt(|cursor| {
                    cursor.take_word(separator);
                    cursor.take_digits(2..=2)
                });
            }
            Some(())
        });
        self.parts.set_zone(self.heap, zone);
    }

    /// Reads `Z` or `+09:00`. On failure the cursor is unchanged.
    fn read_strict_zone(&mut self) -> Option<()> {
        let zone = self.cursor.capture(|cursor| {
            if cursor.take_byte(b"z").is_none() {
                cursor.take_digits_after(b"+-", 2..=2)?;
                cursor.take_digits_after(b":", 2..=2)?;
            }
            Some(())
        })?;
        self.parts.set_zone(self.heap, Some(zone));
        Some(())
    }

    fn read_extended_time_suffix(&mut self) -> Option<()> {
        if self.cursor.take_byte(b"t").is_some() {
            self.read_iso_time(":", 1)?;
            self.read_iso_zone(":");
        }
        Some(())
    }

    fn read_basic_time_suffix(&mut self) -> Option<()> {
        if self.cursor.attempt(Cursor::expect_end).is_none() {
            self.cursor.take_byte(b"t");
            self.read_iso_time("", 1)?;
            self.read_iso_zone("");
        }
        Some(())
    }

    /// A time without a date has a zone only if it has seconds.
    fn read_time_alone(&mut self, separator: &str) -> Option<()> {
        self.read_iso_time(separator, 1)?;
        if self.parts.has(Part::Second) {
            self.read_iso_zone(separator);
        }
        Some(())
    }

    fn read_extended_calendar_date(&mut self) -> Option<()> {
        let year = self.cursor.take_signed_digits(b"+-", 2..=usize::MAX);
        self.cursor.take_word(if year.is_some() { "-" } else { "--" })?;
        let month = self.cursor.take_digits(2..=2);
        self.read_pair("-", Part::Day);
        self.set_year(Part::Year, year, POSIX_PIVOT);
        self.set_digits(Part::Month, month);
        if year.is_some() && month.is_none() {
            self.discard_time_suffix(Self::read_extended_time_suffix)?;
        }
        Some(())
    }

    /// Validates the time after a date that has a year but no month. CRuby omits such a time from the result.
    fn discard_time_suffix(&mut self, read_suffix: fn(&mut Self) -> Option<()>) -> Option<()> {
        let mut reader = Reader { parts: Parts::new(Encoding::BINARY), ..*self };
        read_suffix(&mut reader)?;
        self.cursor = reader.cursor;
        self.cursor.expect_end()
    }

    fn read_extended_ordinal_date(&mut self) -> Option<()> {
        let year = self.cursor.attempt(|cursor| {
            cursor.take_signed_digits(b"+-", 2..=usize::MAX).filter(|_| cursor.remaining().starts_with(b"-"))
        });
        let day = self.cursor.take_digits_after(b"-", 3..=3)?;
        self.set_digits(Part::DayOfYear, day);
        self.set_year(Part::Year, year, POSIX_PIVOT);
        Some(())
    }

    fn take_commercial_year(&mut self) -> Option<&'a [u8]> {
        self.cursor.take_digits(4..=4).or_else(|| self.cursor.take_digits(2..=2))
    }

    fn read_extended_week_date(&mut self) -> Option<()> {
        let year = self.take_commercial_year();
        self.read_pair("-w", Part::CommercialWeek)?;
        let day = self.cursor.take_digits_after(b"-", 1..=1)?;
        self.set_digits(Part::CommercialDay, day);
        self.set_year(Part::CommercialYear, year, POSIX_PIVOT);
        Some(())
    }

    fn read_commercial_day(&mut self) -> Option<()> {
        self.cursor.take_word("-w-")?;
        let day = self.cursor.take_digits(1..=1)?;
        self.set_digits(Part::CommercialDay, day);
        Some(())
    }

    fn read_basic_calendar_date(&mut self, year_length: usize) -> Option<()> {
        let year = self.cursor.take_signed_digits(b"+-", year_length..=year_length);
        if year.is_none() {
            self.cursor.take_word("--")?;
        }
        let month = self.cursor.take_digits(2..=2);
        self.read_pair(if month.is_some() { "" } else { "-" }, Part::Day)?;
        self.set_year(Part::Year, year, POSIX_PIVOT);
        self.set_digits(Part::Month, month);
        if year.is_some() && month.is_none() {
            self.discard_time_suffix(Self::read_basic_time_suffix)?;
        }
        Some(())
    }

    fn read_basic_ordinal_date(&mut self, year_length: usize) -> Option<()> {
        let year = self.cursor.take_signed_digits(b"+-", year_length..=year_length)?;
        let day = self.cursor.take_digits(3..=3)?;
        self.set_digits(Part::DayOfYear, day);
        self.set_year(Part::Year, Some(year), POSIX_PIVOT);
        Some(())
    }

    fn read_basic_day_of_year(&mut self) -> Option<()> {
        let day = self.cursor.take_digits_after(b"-", 3..=3)?;
        self.set_digits(Part::DayOfYear, day);
        Some(())
    }

    fn read_basic_week_date(&mut self) -> Option<()> {
        let year = self.take_commercial_year();
        self.read_pair(if year.is_some() { "w" } else { "-w" }, Part::CommercialWeek)?;
        let day = self.cursor.take_digits(1..=1)?;
        self.set_digits(Part::CommercialDay, day);
        self.set_year(Part::CommercialYear, year, POSIX_PIVOT);
        Some(())
    }

    fn read_rfc3339(&mut self) -> Option<()> {
        let year = self.cursor.take_signed_digits(b"-", 4..=4)?;
        self.set_digits(Part::Year, year);
        self.read_pair("-", Part::Month)?;
        self.read_pair("-", Part::Day)?;
        self.cursor.take_byte(b"t \t\n\x0b\x0c\r")?;
        self.read_full_time()?;
        let subsecond = self.cursor.take_digits_after(b".", ANY_LENGTH);
        self.read_strict_zone()?;
        self.parts.set_subsecond(self.heap, subsecond);
        Some(())
    }

    fn read_xml_date(&mut self) -> Option<()> {
        let year = self.cursor.take_signed_digits(b"-", 4..=usize::MAX)?;
        self.set_digits(Part::Year, year);
        self.read_xml_pair(Part::Month);
        self.read_xml_pair(Part::Day);
        if self.cursor.take_byte(b"t").is_some() {
            return self.read_xml_time();
        }
        self.read_strict_zone();
        Some(())
    }

    /// Reads an optional hyphen and two digits, unless they start a zone such as `-09:00`.
    fn read_xml_pair(&mut self, part: Part) {
        if self.cursor.remaining().get(3) != Some(&b':') {
            self.read_pair("-", part);
        }
    }

    fn read_xml_time(&mut self) -> Option<()> {
        self.read_full_time()?;
        let subsecond = self.cursor.take_digits_after(b".", ANY_LENGTH);
        self.parts.set_subsecond(self.heap, subsecond);
        self.read_strict_zone();
        Some(())
    }

    fn read_xml_truncated_date(&mut self) -> Option<()> {
        if self.read_pair("---", Part::Day).is_none() {
            self.read_pair("--", Part::Month)?;
            self.read_xml_pair(Part::Day);
        }
        self.read_strict_zone();
        Some(())
    }

    fn read_weekday(&mut self) -> Option<usize> {
        let weekday = self.cursor.take_weekday()?;
        self.parts.set(Part::Weekday, weekday);
        Some(weekday)
    }

    fn read_month(&mut self) -> Option<()> {
        let month = self.cursor.take_month()?;
        self.parts.set(Part::Month, month);
        Some(())
    }

    fn skip_comma(&mut self) -> Option<()> {
        self.cursor.skip_spaces().take_byte(b",")?;
        self.cursor.take_spaces().map(drop)
    }

    fn read_rfc2822(&mut self) -> Option<()> {
        const ZONE_NAMES: [&str; 10] = ["ut", "gmt", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt"];
        if self.read_weekday().is_some() {
            self.skip_comma()?;
        }
        let day = self.cursor.take_digits(1..=2)?;
        self.set_digits(Part::Day, day);
        self.cursor.take_spaces()?;
        self.read_month()?;
        let year = self.cursor.take_spaces()?.take_signed_digits(b"-", 2..=usize::MAX)?;
        self.set_year(Part::Year, Some(year), RFC_2822_PIVOT);
        self.cursor.take_spaces()?;
        self.read_pair("", Part::Hour)?;
        self.read_pair(":", Part::Minute)?;
        self.read_pair(":", Part::Second);
        let zone = self.cursor.skip_spaces().capture(|cursor| {
            if cursor.take_digits_after(b"+-", 4..=4).is_none() && cursor.take_any_word(&ZONE_NAMES).is_none() {
                cursor.take_byte(b"abcdefghiklmnopqrstuvwxyz")?;
            }
            Some(())
        })?;
        self.parts.set_zone(self.heap, Some(zone));
        Some(())
    }

    fn read_time_in_gmt(&mut self) -> Option<()> {
        self.cursor.take_spaces()?;
        self.read_full_time()?;
        let zone = self.cursor.take_spaces()?.capture(|cursor| cursor.take_word("gmt"))?;
        self.parts.set_string(self.heap, Part::Zone, zone);
        self.parts.set(Part::Offset, Int::ZERO);
        Some(())
    }

    fn read_rfc1123(&mut self) -> Option<()> {
        self.read_weekday()?;
        self.skip_comma()?;
        self.read_pair("", Part::Day)?;
        self.cursor.take_spaces()?;
        self.read_month()?;
        let year = self.cursor.take_spaces()?.take_signed_digits(b"-", 4..=4)?;
        self.set_digits(Part::Year, year);
        self.read_time_in_gmt()
    }

    fn read_rfc850(&mut self) -> Option<()> {
        let weekday = self.read_weekday()?;
        self.cursor.take_word(&DAY_NAMES[weekday][3..])?;
        self.skip_comma()?;
        self.read_pair("", Part::Day)?;
        self.cursor.skip_spaces().take_byte(b"-")?;
        self.cursor.skip_spaces();
        self.read_month()?;
        self.cursor.skip_spaces().take_byte(b"-")?;
        let year = self.cursor.skip_spaces().take_digits(2..=2)?;
        self.set_year(Part::Year, Some(year), POSIX_PIVOT);
        self.read_time_in_gmt()
    }

    fn read_asctime(&mut self) -> Option<()> {
        self.read_weekday()?;
        self.cursor.take_spaces()?;
        self.read_month()?;
        let day = self.cursor.take_spaces()?.take_digits(1..=2)?;
        self.set_digits(Part::Day, day);
        self.cursor.take_spaces()?;
        self.read_full_time()?;
        let year = self.cursor.take_spaces()?.take_digits(4..=4)?;
        self.set_digits(Part::Year, year);
        Some(())
    }

    fn read_japanese(&mut self) -> Option<()> {
        let era = self.cursor.take_byte(ERA_INITIALS).unwrap_or(b'h');
        let year = parse_integer(self.heap, self.cursor.take_digits(2..=2)?);
        self.parts.set(Part::Year, year.add(self.heap, get_era_base(era)));
        self.read_pair(".", Part::Month)?;
        self.read_pair(".", Part::Day)?;
        if self.cursor.take_byte(b"t").is_some() && self.cursor.attempt(Cursor::expect_end).is_none() {
            self.read_iso_time(":", 0)?;
            self.read_iso_zone(":");
        }
        Some(())
    }
}
