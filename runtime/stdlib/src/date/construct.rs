//! Making a Date or a DateTime from the parts of a day in each calendar.

use jrun_numbers::{Fraction, Int, Rounding, is_numeric};
use jrun_time::Time;
use jrun_time::calendar::{SECONDS_PER_DAY, is_leap_year, split};
use jrun_vm::prelude::*;

use super::calendar::{EPOCH_DAY, Reform};
use super::{Date, date_error, to_seconds, zones};

#[derive(Clone, Copy)]
enum Calendar {
    DayNumber,
    Ordinal,
    Civil,
    Commercial,
}

impl Calendar {
    fn part_names(self) -> &'static [&'static str] {
        match self {
            Self::DayNumber => &["jd"],
            Self::Ordinal => &["year", "yday"],
            Self::Civil => &["year", "month", "day"],
            Self::Commercial => &["year", "cweek", "cwday"],
        }
    }

    /// The date that `arguments` name, if it exists: the parts of a day; those of a time and an offset if `has_clock`;
    /// and the reform. Only the last part of the day or the time that is given may have a fraction.
    fn read(self, vm: &mut Vm, arguments: &[Value], has_clock: bool) -> Result<Option<Date>> {
        const CLOCK: [(&str, i32); 3] = [("hour", 3600), ("minute", 60), ("second", 1)];
        let names = self.part_names();
        let part_count = names.len() + if has_clock { CLOCK.len() } else { 0 };
        let reform_at = part_count + usize::from(has_clock);
        vm.check_arity(arguments.len(), 0, reform_at + 1)?;
        let reform = arguments.get(reform_at).map_or(Ok(Reform::ITALY), |&reform| vm.coerce(reform))?;
        let offset = zones::offset_argument(vm, arguments.get(part_count).copied().filter(|_| has_clock))?;
        let (mut parts, mut extra) = ([Int::ZERO; 6], None);
        parts[0] = Int::small(if matches!(self, Self::DayNumber) { 0 } else { -4712 });
        parts[1..names.len()].fill(Int::ONE);
        let given = &arguments[..arguments.len().min(part_count)];
        for (index, &argument) in given.iter().enumerate().rev() {
            let (name, unit) =
                names.get(index).map_or_else(|| CLOCK[index - names.len()], |&name| (name, SECONDS_PER_DAY));
            parts[index] = match Int::of(argument) {
                Some(whole) => whole,
                None if !is_numeric(vm, argument) => return Err(vm.type_error(format!("invalid {name} (not numeric)"))),
                None if index + 1 < names.len() => vm.coerce(argument)?,
                None => {
                    let seconds = to_seconds(vm, argument, unit)?;
                    let whole = seconds.round(vm, Rounding::Floor).divide(vm, Int::small(unit));
                    let rest = seconds.subtract(vm, whole.multiply(vm, Int::small(unit)).into());
                    if !rest.numerator.is_zero() && index + 1 < given.len() {
                        return Err(date_error(vm, "invalid fraction"));
                    }
                    extra = extra.or(Some(rest));
                    whole
                }
            };
        }
        for &part in &parts[1..part_count] {
            if part.as_small().is_none_or(|part| i32::try_from(part).is_err()) {
                vm.coerce::<i32>(part.value())?;
            }
        }
        let small = |index: usize| parts[index].as_small().map_or(i32::MAX / 2, |part| part.clamp(-999, 999) as i32);
        let day = match self {
            Self::DayNumber => Some(parts[0]),
            Self::Ordinal => reform.ordinal_day(vm, parts[0], small(1)),
            Self::Civil => reform.civil_day(vm, parts[0], small(1), small(2)),
            Self::Commercial => reform.commercial_day(vm, parts[0], small(1), small(2)),
        };
        let date = day.zip(clock_seconds([0, 1, 2].map(|index| small(names.len() + index))));
        let date = date.map(|(day, seconds)| Date {
            offset,
            has_time: has_clock,
            ..Date::midnight(day, reform).add_whole_seconds(vm, Int::small(seconds))
        });
        Ok(date.map(|date| extra.map_or(date, |extra: Fraction| date.add_seconds(vm, extra))))
    }

    fn demand(self, vm: &mut Vm, arguments: &[Value], has_clock: bool) -> Result<Date> {
        self.read(vm, arguments, has_clock)?.ok_or_else(|| date_error(vm, "invalid date"))
    }

    fn is_valid(self, vm: &mut Vm, arguments: &[Value]) -> Result<bool> {
        let count = self.part_names().len();
        vm.check_arity(arguments.len(), count, count + 1)?;
        Ok(arguments[..count].iter().all(|&part| is_numeric(vm, part)) && self.read(vm, arguments, false)?.is_some())
    }
}

pub fn clock_seconds([hour, minute, second]: [i32; 3]) -> Option<i32> {
    let wrapped = |part: i32, limit: i32| (-limit..limit).contains(&part).then(|| part.rem_euclid(limit));
    match (hour, minute, second) {
        (24, 0, 0) => Some(SECONDS_PER_DAY),
        _ => Some(wrapped(hour, 24)? * 3600 + wrapped(minute, 60)? * 60 + wrapped(second, 60)?),
    }
}

macro_rules! constructors {
    ($($module:ident $calendar:ident $name:literal $($validator:literal)+;)*) => {$(
        mod $module {
            use super::*;

            #[method(Date, $name, singleton)]
            fn date(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result {
                Ok(Calendar::$calendar.demand(vm, arguments, false)?.value(vm, this))
            }

            #[method(DateTime, $name, singleton)]
            fn date_time(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result {
                Ok(Calendar::$calendar.demand(vm, arguments, true)?.value(vm, this))
            }

            #[method(Date, $($validator),+, singleton)]
            fn is_valid(vm: &mut Vm, arguments: &[Value]) -> Result<bool> {
                Calendar::$calendar.is_valid(vm, arguments)
            }
        }
    )*};
}

constructors! {
    day_number DayNumber "jd" "valid_jd?";
    ordinal Ordinal "ordinal" "valid_ordinal?";
    civil Civil "civil" "valid_civil?" "valid_date?";
    commercial Commercial "commercial" "valid_commercial?";
}

#[method(Date, "initialize")]
fn initialize_date(vm: &mut Vm, this: Native<Date>, arguments: &[Value]) -> Result<Native<Date>> {
    let date = Calendar::Civil.demand(vm, arguments, false)?;
    // Unlike `Date.civil`, this drops a fraction of the day.
    super::initialize_copy(vm, this, Date::midnight(date.day, date.reform))
}

/// As in CRuby, this does not call `initialize`.
#[method(DateTime, "new", singleton)]
fn create_date_time(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result {
    Ok(Calendar::Civil.demand(vm, arguments, true)?.value(vm, this))
}

/// Returns the day number of `time` in its zone.
fn get_local_day(heap: &Heap, time: Time) -> Int {
    split(heap, time.clock_reading(heap), SECONDS_PER_DAY).0.add(heap, EPOCH_DAY)
}

pub fn get_today(heap: &Heap) -> Int {
    get_local_day(heap, Time::get_current(heap))
}

fn convert_time(heap: &Heap, time: Time, reform: Reform) -> Date {
    let (days, second) = split(heap, time.clock_reading(heap), SECONDS_PER_DAY);
    let offset = time.get_rounded_offset(heap);
    Date { day: days.add(heap, EPOCH_DAY), second, nanoseconds: time.subsecond(heap), offset, reform, has_time: true }
}

#[method(Date, "today", singleton)]
fn today(heap: &Heap, this: RModule, reform: Option<Reform>) -> Value {
    Date::midnight(get_today(heap), reform.unwrap_or(Reform::ITALY)).value(heap, this)
}

#[method(DateTime, "now", singleton)]
fn now(heap: &Heap, this: RModule, reform: Option<Reform>) -> Value {
    convert_time(heap, Time::get_current(heap), reform.unwrap_or(Reform::ITALY)).value(heap, this)
}

#[method(Primitive, "date_from_time", singleton)]
fn create_date_from_time(heap: &Heap, class: RModule, time: Time) -> Value {
    Date::midnight(get_local_day(heap, time), Reform::ITALY).value(heap, class)
}

#[method(Primitive, "date_time_from_time", singleton)]
fn create_date_time_from_time(heap: &Heap, class: RModule, time: Time) -> Value {
    convert_time(heap, time, Reform::ITALY).value(heap, class)
}

/// Returns an instance of `class` at the start of the day of `date`.
#[method(Primitive, "date_at_midnight", singleton)]
fn create_at_midnight(heap: &Heap, class: RModule, date: Date) -> Value {
    Date::midnight(date.day, date.reform).value(heap, class)
}

fn year_argument(vm: &mut Vm, year: Value) -> Result<Int> {
    if is_numeric(vm, year) { vm.coerce(year) } else { Err(vm.type_error("invalid year (not numeric)")) }
}

#[method(Date, "gregorian_leap?", "leap?", singleton)]
fn is_gregorian_leap(vm: &mut Vm, year: Value) -> Result<bool> {
    year_argument(vm, year).map(|year| is_leap_year(vm, year))
}

#[method(Date, "julian_leap?", singleton)]
fn is_julian_leap(vm: &mut Vm, year: Value) -> Result<bool> {
    year_argument(vm, year).map(|year| split(vm, year, 4).1 == 0)
}
