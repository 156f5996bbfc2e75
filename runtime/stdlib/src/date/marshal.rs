//! The Array in which Marshal stores a date, and the layouts that Ruby 1.6 to 1.9.2 wrote.

use jrun_numbers::{Int, is_numeric};
use jrun_time::calendar::{SECONDS_PER_DAY, split};
use jrun_vm::declare::receiver;
use jrun_vm::prelude::*;

use super::calendar::Reform;
use super::{BILLION, Date, initialize_copy, ratio, to_rational, to_seconds, zones};

/// A day number is stored as its quotient and remainder by this period.
const DAYS_PER_PERIOD: i32 = 213_447_717;

#[method(Date, "marshal_dump")]
fn marshal_dump(heap: &Heap, this: Value) -> Result<RArray> {
    let date: Date = receiver(heap, this)?;
    let universal = date.with_offset(heap, 0);
    let (periods, day) = split(heap, universal.day, DAYS_PER_PERIOD);
    let nanoseconds = date.nanoseconds.simplest_value(heap);
    let reform = heap.float(date.reform.0);
    let parts = [periods.value(), day.into(), universal.second.into(), nanoseconds, date.offset.into(), reform];
    let parts = RArray::from_slice(heap, &parts);
    heap.copy_ivars(this, parts.value());
    Ok(parts)
}

fn load_current_layout(vm: &mut Vm, parts: RArray) -> Result<Date> {
    let periods: Int = vm.coerce(parts.at(0))?;
    let day: Int = vm.coerce(parts.at(1))?;
    let second: Int = vm.coerce(parts.at(2))?;
    let nanoseconds = to_rational(vm, parts.at(3))?;
    let offset: i32 = vm.coerce(parts.at(4))?;
    let reform = vm.coerce(parts.at(5))?;
    let midnight = Date::midnight(periods.multiply(vm, Int::small(DAYS_PER_PERIOD)).add(vm, day), reform);
    let universal = midnight.add_seconds(vm, nanoseconds.multiply(vm, ratio(1, BILLION)).add(vm, second.into()));
    Ok(universal.with_offset(vm, offset % (SECONDS_PER_DAY + 1)))
}

/// Loads `[day number, reform]`, where the reform may be a boolean for the Gregorian calendar.
fn load_day_number_layout(vm: &mut Vm, parts: RArray) -> Result<Date> {
    let reform = match parts.at(1) {
        reform if is_numeric(vm, reform) => vm.coerce(reform)?,
        is_gregorian if is_gregorian.is_truthy() => Reform::GREGORIAN,
        _ => Reform::JULIAN,
    };
    let seconds = to_seconds(vm, parts.at(0), SECONDS_PER_DAY)?;
    Ok(Date::midnight(Int::ZERO, reform).add_seconds(vm, seconds))
}

/// Loads `[astronomical day, offset, reform]`.
fn load_astronomical_layout(vm: &mut Vm, parts: RArray) -> Result<Date> {
    let seconds = to_seconds(vm, parts.at(0), SECONDS_PER_DAY)?;
    let offset = zones::offset_argument(vm, Some(parts.at(1)))?;
    let noon = Date { second: SECONDS_PER_DAY / 2, ..Date::midnight(Int::ZERO, vm.coerce(parts.at(2))?) };
    Ok(noon.add_seconds(vm, seconds).with_offset(vm, offset))
}

#[method(Date, "marshal_load")]
fn marshal_load(vm: &mut Vm, this: Native<Date>, parts: Value) -> Result<Native<Date>> {
    vm.check_frozen(this)?;
    let parts = parts.as_array().ok_or_else(|| vm.type_error("expected an array"))?;
    let date = match parts.len() {
        2 => load_day_number_layout(vm, parts)?,
        3 => load_astronomical_layout(vm, parts)?,
        6 => load_current_layout(vm, parts)?,
        _ => return Err(vm.type_error("invalid size")),
    };
    for (name, value) in vm.ivars(parts) {
        vm.force_ivar(this, name, value);
    }
    let is_date_time = vm.builtin("DateTime").is_some_and(|class| vm.is_a(this.value(), class));
    initialize_copy(vm, this, Date { has_time: is_date_time, ..date })
}
