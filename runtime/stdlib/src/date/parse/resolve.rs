//! Builds a date from parsed fields, completing the missing ones from the current date.

use jrun_numbers::{Fraction, Int, Number, Rounding};
use jrun_time::calendar::{SECONDS_PER_DAY, split};
use jrun_vm::prelude::*;

use super::parts::Part::{self, *};
use super::parts::Parts;
use crate::date::calendar::{EPOCH_DAY, Reform, weekday};
use crate::date::construct::{clock_seconds, get_today};
use crate::date::{BILLION, Date, date_error};

/// The sets of parts that identify a day, in order of precedence. Only the first six are completed.
const CALENDARS: [&[Part]; 9] = [
    &[Year, DayOfYear],
    &[Year, Month, Day],
    &[CommercialYear, CommercialWeek, CommercialDay],
    &[Weekday],
    &[Year, SundayWeek, Weekday],
    &[Year, MondayWeek, Weekday],
    &[CommercialYear, CommercialWeek, Weekday],
    &[Year, SundayWeek, CommercialDay],
    &[Year, MondayWeek, CommercialDay],
];
const COMPLETED_CALENDAR_COUNT: usize = 6;
const TIME_PARTS: [Part; 3] = [Hour, Minute, Second];

/// Returns a part other than a year. Values outside -999..=999 are clamped, since none of those is valid.
fn get_small(parts: &Parts, part: Part) -> Option<i32> {
    Some(parts.get_integer(part)?.as_small().map_or(999, |number| number.clamp(-999, 999) as i32))
}

fn get_current_part(heap: &Heap, part: Part) -> Int {
    let today = get_today(heap);
    match part {
        Year => Reform::ITALY.date(heap, today).0,
        Month => Int::small(Reform::ITALY.date(heap, today).1),
        CommercialYear => Reform::ITALY.commercial_week(heap, today).0,
        _ => Int::small(Reform::ITALY.commercial_week(heap, today).1),
    }
}

/// Completes the calendar for which `parts` has the most fields: leading ones from today, and the others with their
/// minimum. Returns the day number where that alone determines it.
fn complete_parts(heap: &Heap, parts: &mut Parts, has_time: bool) -> Option<Int> {
    let count_parts = |calendar: &[Part]| calendar.iter().filter(|&&part| parts.has(part)).count();
    let time_part_count = count_parts(&TIME_PARTS);
    let (index, &calendar) = CALENDARS.iter().enumerate().rev().max_by_key(|(_, calendar)| count_parts(calendar))?;
    if count_parts(calendar) == 0 {
        return (has_time && time_part_count > 0).then(|| get_today(heap));
    }
    if index >= COMPLETED_CALENDAR_COUNT {
        return None;
    }
    if calendar == [Weekday] {
        // Like CRuby, this leaves a weekday with a complete time unresolved.
        let today = get_today(heap);
        let days = get_small(parts, Weekday)? - weekday(heap, today);
        return (time_part_count < TIME_PARTS.len()).then(|| today.add(heap, Int::small(days)));
    }
    let mut is_leading = true;
    for &part in calendar {
        if parts.has(part) {
            is_leading = false;
        } else if is_leading {
            parts.set(part, get_current_part(heap, part));
        } else {
            let starts_at_zero =
                matches!(part, SundayWeek | MondayWeek) || (part == Weekday && calendar[1] == SundayWeek);
            parts.set(part, if starts_at_zero { Int::ZERO } else { Int::ONE });
        }
    }
    None
}

fn find_civil_day(heap: &Heap, parts: &Parts, reform: Reform) -> Option<Int> {
    reform.civil_day(heap, parts.get_integer(Year)?, get_small(parts, Month)?, get_small(parts, Day)?)
}

/// Returns the day number by the first calendar in which `parts` is complete and valid.
fn find_day(heap: &Heap, parts: &Parts, reform: Reform) -> Option<Int> {
    let find_ordinal_day = || reform.ordinal_day(heap, parts.get_integer(Year)?, get_small(parts, DayOfYear)?);
    let find_commercial_day = || {
        let day = get_small(parts, CommercialDay).or_else(|| Some((get_small(parts, Weekday)? + 6) % 7 + 1))?;
        reform.commercial_day(heap, parts.get_integer(CommercialYear)?, get_small(parts, CommercialWeek)?, day)
    };
    let find_week_day = |week: Part, first_weekday: i32| {
        let day = get_small(parts, Weekday).or_else(|| get_small(parts, CommercialDay))?;
        reform.week_day(heap, parts.get_integer(Year)?, get_small(parts, week)?, day, first_weekday)
    };
    find_ordinal_day()
        .or_else(|| find_civil_day(heap, parts, reform))
        .or_else(find_commercial_day)
        .or_else(|| find_week_day(SundayWeek, 0))
        .or_else(|| find_week_day(MondayWeek, 1))
}

fn get_fraction(heap: &Heap, parts: &Parts, part: Part) -> Option<Fraction> {
    Number::of(heap, parts.get(part)?)?.exact()
}

/// Returns the local date and time, with an offset of 0.
fn resolve_local(heap: &Heap, parts: &mut Parts, reform: Reform, has_time: bool) -> Option<Date> {
    let has_civil_date = !parts.has(DayOfYear) && [Year, Month, Day].into_iter().all(|part| parts.has(part));
    let mut second = get_small(parts, Second).unwrap_or(0);
    let day = if has_civil_date {
        second -= i32::from(second == 60);
        find_civil_day(heap, parts, reform)?
    } else if let Some(seconds) = get_fraction(heap, parts, EpochSeconds) {
        let seconds = get_fraction(heap, parts, Offset).map_or(seconds, |offset| seconds.add(heap, offset));
        if has_time {
            return Some(Date::midnight(EPOCH_DAY, reform).add_seconds(heap, seconds));
        }
        split(heap, seconds.round(heap, Rounding::Floor), SECONDS_PER_DAY).0.add(heap, EPOCH_DAY)
    } else {
        second = second.min(59);
        complete_parts(heap, parts, has_time).or_else(|| find_day(heap, parts, reform))?
    };
    let midnight = Date::midnight(day, reform);
    if !has_time {
        return Some(midnight);
    }
    let seconds = clock_seconds([get_small(parts, Hour).unwrap_or(0), get_small(parts, Minute).unwrap_or(0), second])?;
    let date = midnight.add_whole_seconds(heap, Int::small(seconds));
    Some(match get_fraction(heap, parts, Subsecond) {
        Some(subsecond) if subsecond.numerator.is_negative() => date.add_seconds(heap, subsecond),
        Some(subsecond) => Date { nanoseconds: subsecond.multiply(heap, BILLION.into()), ..date },
        None => date,
    })
}

/// Raises Date::Error unless `parts` identifies a date. Without `has_time`, the time and the offset are ignored.
pub fn resolve_parts(vm: &mut Vm, parts: Option<Parts>, reform: Option<Value>, has_time: bool) -> Result<Date> {
    let reform = reform.map_or(Ok(Reform::ITALY), |reform| vm.coerce(reform))?;
    let mut parts = parts.ok_or_else(|| date_error(vm, "invalid date"))?;
    for part in [Month, Day, DayOfYear].into_iter().chain(TIME_PARTS.into_iter().filter(|_| has_time)) {
        if let Some(number) = parts.get(part) {
            vm.coerce::<i32>(number)?;
        }
    }
    let date = resolve_local(vm, &mut parts, reform, has_time).ok_or_else(|| date_error(vm, "invalid date"))?;
    let date = Date { has_time, ..date };
    let Some(offset) = parts.get(Offset).filter(|_| has_time) else { return Ok(date) };
    let offset: i32 = vm.coerce(offset)?;
    if !(-SECONDS_PER_DAY..=SECONDS_PER_DAY).contains(&offset) {
        vm.warn_verbose("invalid offset is ignored")?;
        return Ok(date);
    }
    Ok(Date { offset, ..date })
}
