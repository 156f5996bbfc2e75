//! Checking the parts of a date and a time of day, and finding the instant that they name.

use jrun_numbers::{Fraction, Int, Rounding};
use jrun_vm::prelude::*;

use crate::calendar::{MONTH_NAMES, seconds_from_epoch};
use crate::zone::{ClockReading, Zone};
use crate::{Exact, Time};

pub fn integer(vm: &mut Vm, value: Value) -> Result<Int> {
    match value.as_string() {
        Some(text) => jrun_numbers::kernel::parse_integer(vm, text, 10),
        None => vm.coerce(value),
    }
}

/// Checks that `number` is in `min..=max`. The message names the field only if `number` fits in the bits of `max`.
fn check_range(vm: &mut Vm, number: Int, name: &str, min: i32, max: i32) -> Result<i32> {
    let number: i32 = vm.coerce(number.value())?;
    if (min..=max).contains(&number) {
        return Ok(number);
    }
    let name = if (number as u32) < (max as u32 + 1).next_power_of_two() { name } else { "argument" };
    Err(vm.argument_error(format!("{name} out of range")))
}

fn month(vm: &mut Vm, value: Value) -> Result<Int> {
    let text = if value.is_fixnum() { None } else { vm.try_string(value)? };
    match text
        .and_then(|text| MONTH_NAMES.iter().position(|name| name.as_bytes()[..3].eq_ignore_ascii_case(text.bytes(vm))))
    {
        Some(index) => Ok(Int::small(index as i32 + 1)),
        None => integer(vm, text.map_or(value, RString::value)),
    }
}

/// From the year, month, day, hour, minute and second, of which all but the first may be missing or `nil`.
pub fn from_parts(
    vm: &mut Vm,
    parts: &[Value],
    subsecond: Option<Fraction>,
    zone: Zone,
    is_later: bool,
) -> Result<Time> {
    let part = |index: usize| parts.get(index).and_then(|part| part.non_nil());
    let year = integer(vm, part(0).into())?;
    let month = part(1).map_or(Ok(Int::ONE), |value| month(vm, value))?;
    let mut field = |index, default| part(index).map_or(Ok(default), |value| integer(vm, value));
    let (day, hour, minute) = (field(2, Int::ONE)?, field(3, Int::ZERO)?, field(4, Int::ZERO)?);
    let second = match part(5) {
        Some(value) if value.as_string().is_none() => vm.coerce::<Exact>(value)?.0,
        _ => field(5, Int::ZERO)?.into(),
    };
    let whole = second.round(vm, Rounding::Floor);
    let month = check_range(vm, month, "mon", 1, 12)?;
    let day = check_range(vm, day, "mday", 1, 31)?;
    let hour = check_range(vm, hour, "hour", 0, 24)?;
    let minute = check_range(vm, minute, "min", 0, 59)?;
    let whole_second = check_range(vm, whole, "sec", 0, 60)?;
    if hour == 24 && minute + whole_second > 0 {
        return Err(vm.argument_error(if minute > 0 { "min out of range" } else { "sec out of range" }));
    }
    let reading = ClockReading {
        seconds: seconds_from_epoch(vm, year, [month, day, hour, minute, whole_second]),
        subsecond: subsecond.unwrap_or_else(|| second.subtract(vm, whole.into())),
        is_second_60: whole_second == 60,
    };
    zone.resolve(vm, reading, is_later)
}
