//! The parts of a date, as numbers and as text.

use jrun_numbers::{Fraction, Int};
use jrun_time::calendar::{SECONDS_PER_DAY, is_leap_year};
use jrun_time::format::Moment;
use jrun_vm::prelude::*;

use super::calendar::weekday;
use super::{BILLION, Date, ratio};

macro_rules! fields {
    (|$heap:ident, $this:ident| $($class:ident $($name:literal),+ => $function:ident -> $type:ty $body:block)*) => {$(
        #[method($class, $($name),+)]
        #[allow(unused_variables, reason = "only some need the heap")]
        fn $function($heap: &Heap, $this: Date) -> $type $body
    )*};
}

fields! { |heap, this|
    Date "jd" => day_number -> Int { this.day }
    Date "mjd" => modified_day -> Int { this.day.subtract(heap, Int::small(2_400_001)) }
    Date "ld" => lilian_day -> Int { this.day.subtract(heap, Int::small(2_299_160)) }
    Date "amjd" => modified_astronomical_day -> Fraction { this.instant(heap).subtract(heap, Int::small(2_400_001).into()) }
    Date "year" => year -> Int { this.reform.date(heap, this.day).0 }
    Date "month", "mon" => month -> i32 { this.reform.date(heap, this.day).1 }
    Date "day", "mday" => day -> i32 { this.reform.date(heap, this.day).2 }
    Date "yday" => day_of_year -> i32 { this.reform.civil(heap, this.day).day_of_year }
    Date "wday" => day_of_week -> i32 { weekday(heap, this.day) }
    Date "cwyear" => commercial_year -> Int { this.reform.commercial_week(heap, this.day).0 }
    Date "cweek" => commercial_week -> i32 { this.reform.commercial_week(heap, this.day).1 }
    Date "cwday" => commercial_day -> i32 { (weekday(heap, this.day) + 6) % 7 + 1 }
    Date "day_fraction" => day_fraction -> Value { if this.has_time { this.day_fraction(heap).value(heap) } else { this.day_fraction(heap).simplest_value(heap) } }
    Date "start" => reform -> f64 { this.reform.0 }
    Date "julian?" => is_julian -> bool { this.reform.is_julian(this.day) }
    Date "gregorian?" => is_gregorian -> bool { !this.reform.is_julian(this.day) }
    Date "sunday?" => is_sunday -> bool { weekday(heap, this.day) == 0 }
    Date "monday?" => is_monday -> bool { weekday(heap, this.day) == 1 }
    Date "tuesday?" => is_tuesday -> bool { weekday(heap, this.day) == 2 }
    Date "wednesday?" => is_wednesday -> bool { weekday(heap, this.day) == 3 }
    Date "thursday?" => is_thursday -> bool { weekday(heap, this.day) == 4 }
    Date "friday?" => is_friday -> bool { weekday(heap, this.day) == 5 }
    Date "saturday?" => is_saturday -> bool { weekday(heap, this.day) == 6 }
    DateTime "hour" => hour -> i32 { this.second / 3600 }
    DateTime "min", "minute" => minute -> i32 { this.second / 60 % 60 }
    DateTime "sec", "second" => second -> i32 { this.second % 60 }
    DateTime "sec_fraction", "second_fraction" => subsecond -> Fraction { this.nanoseconds.multiply(heap, ratio(1, BILLION)) }
    DateTime "offset" => offset -> Result<Fraction> { Fraction::new(heap, Int::small(this.offset), Int::small(SECONDS_PER_DAY)) }
    DateTime "zone" => zone -> RString { RString::ascii(heap, zone_name(this)) }
}

#[method(Date, "hour", "min", "minute", "sec", "second", private)]
fn no_clock() -> i32 {
    0
}

#[method(Date, "ajd")]
pub fn astronomical_day(heap: &Heap, this: Date) -> Fraction {
    this.instant(heap).subtract(heap, ratio(1, Int::small(2)))
}

#[method(Date, "leap?")]
fn is_in_leap_year(heap: &Heap, this: Date) -> bool {
    let year = year(heap, this);
    if is_julian(heap, this) { this.reform.civil_day(heap, year, 2, 29).is_some() } else { is_leap_year(heap, year) }
}

fn zone_name(date: Date) -> String {
    format!(
        "{}{:02}:{:02}",
        if date.offset < 0 { '-' } else { '+' },
        date.offset.abs() / 3600,
        date.offset.abs() / 60 % 60
    )
}

#[method(Primitive, "date_format", singleton)]
fn format(heap: &Heap, date: Date, format: RString) -> Result<RString> {
    let zone = if format.bytes(heap).iter().any(|byte| b"Z+".contains(byte)) { zone_name(date) } else { String::new() };
    let (civil, seconds) = (date.reform.civil(heap, date.day).at_second(date.second), date.seconds_since_epoch(heap));
    Moment {
        civil,
        seconds,
        nanoseconds: date.nanoseconds,
        offset: date.offset,
        is_utc: false,
        zone: &zone,
        is_date: true,
    }
    .format_string(heap, format)
}

/// The same in US-ASCII, and in the time of Greenwich if `is_universal`.
#[method(Primitive, "date_text", singleton)]
fn text(heap: &Heap, date: Date, pattern: RString, is_universal: Option<bool>) -> Result<RString> {
    let text = format(heap, if is_universal == Some(true) { date.with_offset(heap, 0) } else { date }, pattern)?;
    text.set_encoding(Encoding::US_ASCII);
    Ok(text)
}

#[method(Date, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<RString> {
    let date: Date = vm.coerce(this)?;
    let (Date { day, second, .. }, shown) = (date.with_offset(vm, 0), vm.stringify(this)?);
    let nanoseconds = vm.inspect_text(date.nanoseconds.simplest_value(vm))?;
    let (offset, reform) = (date.offset, date.reform.0.to_string().replace("inf", "Inf"));
    let parts = format!("(({day}j,{second}s,{nanoseconds}n),{offset:+}s,{reform}j)");
    Ok(RString::ascii(vm, format!("#<{}: {} {parts}>", vm.class_name(this), shown.text(vm))))
}
