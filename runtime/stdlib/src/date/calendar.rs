//! Julian day numbers in a calendar that is Julian before the day of its reform and Gregorian from then on.

use std::cmp::Ordering;

use jrun_numbers::Int;
use jrun_time::calendar::{Civil, days_from_epoch, split};
use jrun_vm::prelude::*;

pub const EPOCH_DAY: Int = Int::small(2_440_588);
/// 1 March of the year 0 in the Julian calendar.
const JULIAN_ORIGIN: Int = Int::small(1_721_118);
const DAYS_PER_FOUR_YEARS: i32 = 1461;

/// The number of the first Gregorian day, which may be infinite.
#[derive(Clone, Copy, PartialEq)]
pub struct Reform(pub f64);

/// Sunday is 0.
#[inline(always)]
pub fn weekday(heap: &Heap, day: Int) -> i32 {
    (split(heap, day, 7).1 + 1) % 7
}

#[inline]
fn plus(heap: &Heap, number: Int, more: i32) -> Int {
    number.add(heap, Int::small(more))
}

fn distance(heap: &Heap, from: Int, to: Int) -> i32 {
    to.subtract(heap, from).as_small().unwrap_or(0) as i32
}

impl Reform {
    pub const ITALY: Self = Self(2_299_161.0);
    pub const ENGLAND: Self = Self(2_361_222.0);
    pub const JULIAN: Self = Self(f64::INFINITY);
    pub const GREGORIAN: Self = Self(f64::NEG_INFINITY);

    #[inline(always)]
    pub fn is_julian(self, day: Int) -> bool {
        // A finite reform is a small number, so rounding a large day cannot change the answer.
        day.as_small()
            .map_or_else(|| day.compare_float(self.0).is_some_and(Ordering::is_lt), |day| (day as f64) < self.0)
    }

    /// The year, the month and the day of the month.
    pub fn date(self, heap: &Heap, day: Int) -> (Int, i32, i32) {
        if !self.is_julian(day) {
            let civil = Civil::from_days(heap, day.subtract(heap, EPOCH_DAY));
            return (civil.year, civil.month, civil.day);
        }
        let (cycles, days) = split(heap, day.subtract(heap, JULIAN_ORIGIN), DAYS_PER_FOUR_YEARS);
        let years = (days / 365).min(3);
        let months = ((days - years * 365) * 5 + 2) / 153;
        let year = plus(heap, cycles.multiply(heap, Int::small(4)), years + i32::from(months >= 10));
        (year, (months + 2) % 12 + 1, days - years * 365 - (153 * months + 2) / 5 + 1)
    }

    /// Midnight of a day.
    pub fn civil(self, heap: &Heap, number: Int) -> Civil {
        let (year, month, day) = self.date(heap, number);
        let day_of_year = distance(heap, self.first_of_year(heap, year), number) + 1;
        Civil { year, month, day, hour: 0, minute: 0, second: 0, weekday: weekday(heap, number), day_of_year }
    }

    /// The number of a day that need not exist.
    fn unchecked(self, heap: &Heap, year: Int, month: i32, day: i32) -> Int {
        let gregorian = days_from_epoch(heap, year, month, day).add(heap, EPOCH_DAY);
        if !self.is_julian(gregorian) {
            return gregorian;
        }
        let (cycles, years) = split(heap, plus(heap, year, -i32::from(month < 3)), 4);
        let first = cycles.multiply(heap, Int::small(DAYS_PER_FOUR_YEARS)).add(heap, JULIAN_ORIGIN);
        plus(heap, first, years * 365 + (153 * ((month + 9) % 12) + 2) / 5 + day - 1)
    }

    fn first_of_year(self, heap: &Heap, year: Int) -> Int {
        self.unchecked(heap, year, 1, 1)
    }

    /// The number of a day, if it exists. Here and below, a negative part counts from the end.
    pub fn civil_day(self, heap: &Heap, year: Int, month: i32, day: i32) -> Option<Int> {
        let month = if month < 0 { month + 13 } else { month };
        let number = match day {
            _ if !(1..=12).contains(&month) => return None,
            1..=31 => self.unchecked(heap, year, month, day),
            -31..=-1 => plus(heap, self.latest_day(heap, year, month, 31)?, day + 1),
            _ => return None,
        };
        // Every month has these days, and once the reform is a month past they cannot be among those that it skipped.
        if (1..=28).contains(&day) && !self.is_julian(plus(heap, number, -31)) {
            return Some(number);
        }
        let found = self.date(heap, number);
        (found.0 == year && found.1 == month && (day < 0 || found.2 == day)).then_some(number)
    }

    /// The last day of the month that is not after `day`.
    pub fn latest_day(self, heap: &Heap, year: Int, month: i32, day: i32) -> Option<Int> {
        (1..=day).rev().find_map(|day| self.civil_day(heap, year, month, day))
    }

    pub fn ordinal_day(self, heap: &Heap, year: Int, day: i32) -> Option<Int> {
        let first = self.first_of_year(heap, plus(heap, year, (day < 0).into()));
        Some(plus(heap, first, if day < 0 { day } else { day - 1 })).filter(|&number| self.date(heap, number).0 == year)
    }

    /// Returns the day with `day_of_week` in `week`, where week 1 starts on the first `first_weekday` of `year`.
    pub fn week_day(self, heap: &Heap, year: Int, week: i32, day_of_week: i32, first_weekday: i32) -> Option<Int> {
        let first = self.first_of_year(heap, year);
        let week_start = (first_weekday - weekday(heap, first)).rem_euclid(7) + (week - 1) * 7;
        let number = plus(heap, first, week_start + (day_of_week - first_weekday).rem_euclid(7));
        (self.date(heap, number).0 == year).then_some(number)
    }

    /// The Monday of the week that holds 4 January.
    fn first_of_commercial_year(self, heap: &Heap, year: Int) -> Int {
        let fourth = plus(heap, self.first_of_year(heap, year), 3);
        plus(heap, fourth, -((weekday(heap, fourth) + 6) % 7))
    }

    pub fn commercial_week(self, heap: &Heap, day: Int) -> (Int, i32) {
        let early = self.date(heap, plus(heap, day, -3)).0;
        let year = plus(heap, early, (day >= self.first_of_commercial_year(heap, plus(heap, early, 1))).into());
        (year, distance(heap, self.first_of_commercial_year(heap, year), day) / 7 + 1)
    }

    pub fn commercial_day(self, heap: &Heap, year: Int, week: i32, day: i32) -> Option<Int> {
        let day = Some(if day < 0 { day + 8 } else { day })
            .filter(|day| (1..=7).contains(day) && week.unsigned_abs() < 99)?;
        let first = self.first_of_commercial_year(heap, plus(heap, year, (week < 0).into()));
        let number = plus(heap, first, if week < 0 { week } else { week - 1 } * 7 + day - 1);
        (self.commercial_week(heap, number).0 == year).then_some(number)
    }
}

impl FromValue for Reform {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        f64::exactly(heap, value).filter(|day| day.is_infinite() || (2_298_874.0..=2_426_355.0).contains(day)).map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let day: f64 = vm.coerce(value)?;
        Self::exactly(vm, vm.float(day))
            .map_or_else(|| vm.warn_verbose("invalid start is ignored").map(|()| Self::ITALY), Ok)
    }
}
