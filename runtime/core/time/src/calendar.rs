//! The proleptic Gregorian calendar, for years of any size. It repeats every 400 years, weekdays included.

use jrun_numbers::Int;
use jrun_vm::prelude::*;

pub const SECONDS_PER_DAY: i32 = 86_400;
pub(crate) const DAYS_PER_CYCLE: i32 = 146_097;
/// From 1 March of the year 0 to the epoch.
const DAYS_TO_EPOCH: i32 = 719_468;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy)]
pub struct Civil {
    pub year: Int,
    pub month: i32,
    pub day: i32,
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
    /// Sunday is 0.
    pub weekday: i32,
    /// The first of January is 1.
    pub day_of_year: i32,
}

/// The quotient rounded down, and the remainder.
#[inline(always)]
pub fn split(heap: &Heap, number: Int, unit: i32) -> (Int, i32) {
    let (quotient, rest) = number.divmod(heap, Int::small(unit));
    (quotient, rest.as_small().unwrap_or(0) as i32)
}

pub fn is_leap_year(heap: &Heap, year: Int) -> bool {
    let year = split(heap, year, 400).1;
    year % 4 == 0 && (year % 100 != 0 || year == 0)
}

/// The days from the epoch to a date, whose day may lie beyond its month.
#[inline]
pub fn days_from_epoch(heap: &Heap, year: Int, month: i32, day: i32) -> Int {
    // Years that start in March have their leap day last.
    let (cycles, year) = split(heap, year.subtract(heap, Int::small((month < 3).into())), 400);
    let days = year * 365 + year / 4 - year / 100 + (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    cycles.multiply(heap, Int::small(DAYS_PER_CYCLE)).add(heap, Int::small(days - DAYS_TO_EPOCH))
}

impl Civil {
    /// Midnight, this many days after the epoch.
    #[inline]
    pub fn from_days(heap: &Heap, days: Int) -> Self {
        let (cycles, days) = split(heap, days.add(heap, Int::small(DAYS_TO_EPOCH)), DAYS_PER_CYCLE);
        // Unsigned division by a constant is the cheaper one.
        let days = days & i32::MAX;
        let years = (days - days / 1460 + days / 36_524 - days / 146_096) / 365;
        let since_march = days - (years * 365 + years / 4 - years / 100);
        let months = (since_march * 5 + 2) / 153;
        let is_leap = years % 4 == 0 && (years % 100 != 0 || years == 0);
        Self {
            year: cycles.multiply(heap, Int::small(400)).add(heap, Int::small(years + i32::from(months >= 10))),
            month: (months + 2) % 12 + 1,
            day: since_march - (153 * months + 2) / 5 + 1,
            hour: 0,
            minute: 0,
            second: 0,
            weekday: (days + 3) % 7,
            day_of_year: if months >= 10 { since_march - 305 } else { since_march + 60 + i32::from(is_leap) },
        }
    }

    pub(crate) fn from_seconds(heap: &Heap, seconds: Int) -> Self {
        let (days, seconds) = split(heap, seconds, SECONDS_PER_DAY);
        Self::from_days(heap, days).at_second(seconds)
    }

    /// The same day, this many seconds after midnight.
    pub fn at_second(self, seconds: i32) -> Self {
        Self { hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, ..self }
    }

    /// The year and the number of its week by ISO 8601, where a week belongs to the year of its Thursday.
    pub fn commercial_week(self, heap: &Heap) -> (Int, i32) {
        let length = |year| 365 + i32::from(is_leap_year(heap, year));
        let thursday = self.day_of_year + 3 - (self.weekday + 6) % 7;
        let previous = self.year.subtract(heap, Int::ONE);
        match thursday {
            ..1 => (previous, (thursday + length(previous) + 6) / 7),
            _ if thursday > length(self.year) => (self.year.add(heap, Int::ONE), 1),
            _ => (self.year, (thursday + 6) / 7),
        }
    }
}

/// The seconds from the epoch until a clock in UTC shows this.
pub(crate) fn seconds_from_epoch(heap: &Heap, year: Int, [month, day, hour, minute, second]: [i32; 5]) -> Int {
    let midnight = days_from_epoch(heap, year, month, day).multiply(heap, Int::small(SECONDS_PER_DAY));
    midnight.add(heap, Int::new(heap, i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second)))
}
