//! The fields that a parser has extracted, in insertion order.

use jrun_numbers::parse::Scanner;
use jrun_numbers::{Fraction, Int};
use jrun_vm::prelude::*;

use crate::date::zones;

macro_rules! parts {
    ($($variant:ident $key:literal)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Part {
            $($variant),*
        }

        const PART_COUNT: usize = [$($key),*].len();

        impl Part {
            /// Returns the key in the Hash of `Date._parse`.
            fn key(self) -> Symbol {
                match self {
                    $(Self::$variant => sym!($key)),*
                }
            }
        }
    };
}

parts! {
    Year "year" Month "mon" Day "mday" DayOfYear "yday" Weekday "wday"
    CommercialYear "cwyear" CommercialWeek "cweek" CommercialDay "cwday" SundayWeek "wnum0" MondayWeek "wnum1"
    Hour "hour" Minute "min" Second "sec" Subsecond "sec_fraction" EpochSeconds "seconds"
    Zone "zone" Offset "offset" Leftover "leftover"
}

/// It holds its values inline, so the collector finds them on the stack.
pub struct Parts {
    values: [Value; PART_COUNT],
    order: [Part; PART_COUNT],
    count: usize,
    /// The encoding of the input, which the Strings among `values` inherit.
    encoding: Encoding,
}

/// Parses decimal digits after an optional sign. An empty `text` is 0.
#[inline]
pub fn parse_integer(heap: &Heap, text: &[u8]) -> Int {
    const MAX_SMALL_DIGITS: usize = 9;
    if text.len() <= MAX_SMALL_DIGITS && text.first().is_some_and(u8::is_ascii_digit) {
        return Int::small(text.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')));
    }
    Scanner(text).integer(heap, 10).unwrap_or(Int::ZERO)
}

/// Adds 1900 to a `year` of at least `pivot`, and 2000 to a smaller one.
pub fn add_century(heap: &Heap, year: Int, pivot: i32) -> Int {
    year.add(heap, Int::small(if year >= Int::small(pivot) { 1900 } else { 2000 }))
}

/// The first two-digit year that POSIX assigns to the 20th century.
pub const POSIX_PIVOT: i32 = 69;

/// Returns the year before the first of the Japanese era with the lowercase `initial`.
pub fn get_era_base(initial: u8) -> Int {
    Int::small(match initial {
        b'm' => 1867,
        b't' => 1911,
        b's' => 1925,
        b'r' => 2018,
        _ => 1988,
    })
}

pub const ERA_INITIALS: &[u8] = b"mtshr";

impl Parts {
    pub fn new(encoding: Encoding) -> Self {
        Self { values: [Value::NIL; PART_COUNT], order: [Part::Year; PART_COUNT], count: 0, encoding }
    }

    pub fn clear(&mut self) {
        if self.count > 0 {
            *self = Self::new(self.encoding);
        }
    }

    #[inline]
    pub fn get(&self, part: Part) -> Option<Value> {
        self.values[part as usize].non_nil()
    }

    #[inline]
    pub fn get_integer(&self, part: Part) -> Option<Int> {
        Int::of(self.values[part as usize])
    }

    #[inline]
    pub fn has(&self, part: Part) -> bool {
        self.get(part).is_some()
    }

    #[inline]
    pub fn set(&mut self, part: Part, value: impl Into<Value>) {
        // Only an offset is ever stored as `nil`.
        let is_stored = self.has(part) || (part == Part::Offset && self.order[..self.count].contains(&part));
        if !is_stored {
            self.order[self.count] = part;
            self.count += 1;
        }
        self.values[part as usize] = value.into();
    }

    /// Does nothing if `digits` is `None`.
    #[inline]
    pub fn set_digits<'a>(&mut self, heap: &Heap, part: Part, digits: impl Into<Option<&'a [u8]>>) {
        if let Some(digits) = digits.into() {
            self.set(part, parse_integer(heap, digits));
        }
    }

    /// Stores the `digits` after a decimal point, if any.
    pub fn set_subsecond(&mut self, heap: &Heap, digits: Option<&[u8]>) -> Option<Fraction> {
        let digits = digits?;
        let scale = Int::power_of_ten(heap, digits.len() as u64).ok()?;
        let subsecond = Fraction::new(heap, parse_integer(heap, digits), scale).ok()?;
        self.set(Part::Subsecond, subsecond.value(heap));
        Some(subsecond)
    }

    pub fn set_string(&mut self, heap: &Heap, part: Part, text: &[u8]) {
        self.set(part, RString::new(heap, text, self.encoding));
    }

    pub fn set_offset(&mut self, heap: &Heap, zone: &[u8]) {
        self.set(Part::Offset, zones::parse_offset(heap, zone).map(|seconds| seconds.simplest_value(heap)));
    }

    /// Stores `zone`, if any, and its offset.
    pub fn set_zone(&mut self, heap: &Heap, zone: Option<&[u8]>) {
        if let Some(zone) = zone {
            self.set_string(heap, Part::Zone, zone);
            self.set_offset(heap, zone);
        }
    }

    /// Applies `change` to the calendar year and the commercial year, where present.
    pub fn update_years(&mut self, change: impl Fn(Int) -> Int) {
        for part in [Part::CommercialYear, Part::Year] {
            if let Some(year) = self.get_integer(part) {
                self.set(part, change(year));
            }
        }
    }

    pub fn to_hash(&self, heap: &Heap) -> RHash {
        let hash = RHash::with_capacity(heap, self.count);
        for &part in &self.order[..self.count] {
            hash.insert_plain(heap, part.key(), self.values[part as usize]);
        }
        hash
    }
}
