//! The form in which Marshal stores a Time: eight bytes of UTC fields, and hidden variables for the rest.

use dashu_int::UBig;
use jrun_numbers::{Fraction, Int};
use jrun_vm::prelude::*;

use crate::arithmetic::{microsecond, nanosecond};
use crate::calendar::seconds_from_epoch;
use crate::zone::{self, ClockReading, Zone};
use crate::{Exact, Time, to_seconds};

const FIRST_YEAR: i32 = 1900;
const LAST_YEAR: i32 = FIRST_YEAR + 0xffff;

#[method(Time, "_dump", private)]
fn dump(vm: &mut Vm, this: Value, _depth: Option<Value>) -> Result<RString> {
    let time: Time = jrun_vm::declare::receiver(vm, this)?;
    let civil = Time::new(vm, time.nanoseconds, Zone::Utc)?.civil(vm);
    let year = civil.year.clamp(Int::small(FIRST_YEAR), Int::small(LAST_YEAR));
    let small = |number: Int| number.as_small().unwrap_or(0) as i32;
    let date = 1 << 31
        | i32::from(zone::is_utc(time)) << 30
        | (small(year) - FIRST_YEAR) << 14
        | (civil.month - 1) << 10
        | civil.day << 5
        | civil.hour;
    let clock = civil.minute << 26 | civil.second << 20 | small(microsecond(vm, time));
    let bytes = RString::binary(vm, [date.to_le_bytes(), clock.to_le_bytes()].concat());
    if year != civil.year {
        let excess = year
            .subtract(vm, civil.year)
            .abs(vm)
            .big()
            .as_ubig()
            .map(|excess| excess.to_le_bytes())
            .unwrap_or_default();
        match u8::try_from(excess.len()) {
            Ok(length @ ..123) => bytes.push_bytes(vm, &[length + 5]),
            _ => {
                let size = excess.len().ilog2() as usize / 8 + 1;
                bytes.push_bytes(vm, &[&[size as u8], &excess.len().to_le_bytes()[..size]].concat());
            }
        }
        bytes.push_bytes(vm, &excess);
    }
    vm.copy_ivars(this, bytes.value());
    let rest = time.subsecond(vm).subtract(vm, microsecond(vm, time).multiply(vm, Int::small(1000)).into());
    if !rest.numerator.is_zero() {
        vm.force_ivar(bytes, sym!("nano_num"), rest.numerator);
        vm.force_ivar(bytes, sym!("nano_den"), rest.denominator);
    }
    if let digits @ 1.. = small(nanosecond(vm, time)) % 1000 {
        let packed = [((digits / 100) << 4 | (digits / 10 % 10)) as u8, ((digits % 10) << 4) as u8];
        vm.force_ivar(bytes, sym!("submicro"), RString::binary(vm, packed.strip_suffix(&[0]).unwrap_or(&packed)));
    }
    if !zone::is_utc(time) {
        vm.force_ivar(bytes, sym!("offset"), time.placement.offset.simplest_value(vm));
    }
    let name = match time.placement.zone {
        Zone::Object(object) => vm.call(object, sym!("name"), &[])?,
        _ => zone::name(vm, time),
    };
    vm.force_ivar(bytes, sym!("zone"), name);
    Ok(bytes)
}

/// Decodes the magnitude by which the year lies outside `FIRST_YEAR..=LAST_YEAR`: a Marshal length, and that many bytes.
fn decode_year_excess(heap: &Heap, bytes: &[u8]) -> Option<Int> {
    let (length, digits) = match *bytes {
        [] | [0, ..] => return Some(Int::ZERO),
        [length @ 5..=127, ref digits @ ..] => (usize::from(length - 5), digits),
        [size @ 1..=4, ref remaining @ ..] => {
            let (length, digits) = remaining.split_at_checked(size.into())?;
            (length.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte)), digits)
        }
        _ => return None,
    };
    Some(Int::from_big(heap, UBig::from_le_bytes(digits.get(..length)?)))
}

/// Decodes the three binary-coded decimal digits of `submicro`, which is all that Ruby 1.9.1 wrote.
fn decode_submicrosecond(bytes: &[u8]) -> Option<Int> {
    let [first, second] = [0, 1].map(|index| i32::from(bytes.get(index).copied().unwrap_or(0)));
    let digits = [first >> 4, first & 15, second >> 4];
    digits.iter().all(|&digit| digit < 10).then(|| Int::small(digits[0] * 100 + digits[1] * 10 + digits[2]))
}

/// Returns the fields in UTC, and whether the Time was in UTC.
fn decode_reading(heap: &Heap, bytes: RString) -> Option<(ClockReading, bool)> {
    let (date, remaining) = bytes.bytes(heap).split_first_chunk()?;
    let (clock, remaining) = remaining.split_first_chunk()?;
    let date = i32::from_le_bytes(*date);
    let clock = i32::from_le_bytes(*clock);
    let get_variable = |name| heap.ivar(bytes, name).and_then(Int::of);
    let second = clock >> 20 & 63;
    let (seconds, microseconds) = if date >= 0 {
        (Int::small(date), clock)
    } else {
        let excess = decode_year_excess(heap, remaining)?;
        let year = get_variable(sym!("year")).unwrap_or(Int::small(FIRST_YEAR + (date >> 14 & 0xffff)));
        let year = if year == Int::small(FIRST_YEAR) { year.subtract(heap, excess) } else { year.add(heap, excess) };
        let months = date >> 10 & 15;
        let fields = [months % 12 + 1, date >> 5 & 31, date & 31, clock >> 26 & 63, second];
        (seconds_from_epoch(heap, year.add(heap, Int::small(months / 12)), fields), clock & 0xfffff)
    };
    let nanoseconds = match get_variable(sym!("nano_num")).zip(get_variable(sym!("nano_den"))) {
        Some((numerator, denominator)) => Fraction::new(heap, numerator, denominator).ok()?,
        None => {
            let digits = heap.ivar(bytes, sym!("submicro")).and_then(Value::as_string);
            digits.and_then(|digits| decode_submicrosecond(digits.bytes(heap))).unwrap_or(Int::ZERO).into()
        }
    };
    let subsecond = to_seconds(heap, nanoseconds.add(heap, Int::new(heap, i64::from(microseconds) * 1000).into()));
    Some((ClockReading { seconds, subsecond, is_second_60: date < 0 && second == 60 }, date < 0 && date >> 30 & 1 == 1))
}

/// Returns the result of `find_timezone`, if `class` has that method and it raises no StandardError.
fn find_timezone(vm: &mut Vm, class: RModule, name: RString) -> Result<Option<Value>> {
    let error_info = vm.error_info();
    match vm.try_call(class.value(), sym!("find_timezone"), &[name.value()]) {
        Err(error) if error.is_a(vm, vm.classes().standard_error) => {
            vm.set_error_info(error_info);
            Ok(None)
        }
        result => Ok(result?.and_then(Value::non_nil)),
    }
}

#[method(Time, "_load", singleton, private)]
fn load(vm: &mut Vm, this: RModule, bytes: RString) -> Result {
    let (reading, is_utc) = decode_reading(vm, bytes).ok_or_else(|| vm.type_error("marshaled time format differ"))?;
    let nanoseconds = Zone::Utc.resolve(vm, reading, true)?.nanoseconds;
    let name = vm.ivar(bytes, sym!("zone")).and_then(Value::as_string).filter(|name| !name.bytes(vm).contains(&0));
    let found = name.map(|name| find_timezone(vm, this, name)).transpose()?.flatten();
    let offset = vm.ivar(bytes, sym!("offset")).and_then(|offset| Exact::exactly(vm, offset));
    let zone = match (found, offset.and_then(|Exact(offset)| zone::checked_offset(vm, offset).ok())) {
        (Some(object), _) if vm.responds_to(object, sym!("utc_to_local"))? => Zone::Object(object),
        _ if is_utc => Zone::Utc,
        (_, Some(offset)) => {
            let name = found.and_then(Value::as_string).or(name);
            Zone::Fixed(offset, name.and_then(|name| name.to_symbol(vm).ok()))
        }
        (_, None) => Zone::Local,
    };
    let object = Time::new(vm, nanoseconds, zone)?.value(vm, this);
    for (name, value) in vm.ivars(bytes) {
        vm.force_ivar(object, name, value);
    }
    Ok(object)
}
