//! What a clock and a calendar show for a Time, as numbers and as text.

use std::cell::Cell;

use jrun_numbers::Int;
use jrun_vm::declare::receiver;
use jrun_vm::prelude::*;

use crate::calendar::Civil;
use crate::format::Moment;
use crate::{RTime, Time, to_seconds, zone};

/// The fields of a Time in the order of `Field`, once one has been asked for. Until then the month is zero.
pub type Cache = Cell<[i16; 8]>;

#[derive(Clone, Copy)]
pub enum Field {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Weekday,
    DayOfYear,
}

impl Field {
    #[inline(always)]
    pub fn of(self, heap: &Heap, this: RTime) -> Result<Int> {
        match this.get(heap).fields.get() {
            [_, 0, ..] => self.calculate(heap, this),
            known => Ok(Int::small(known[self as usize].into())),
        }
    }

    #[inline(never)]
    fn calculate(self, heap: &Heap, this: RTime) -> Result<Int> {
        let Civil { year, month, day, hour, minute, second, weekday, day_of_year } =
            receiver::<Time>(heap, this.value())?.civil(heap);
        let short_year = year.as_small().and_then(|year| i16::try_from(year).ok());
        let fields = [short_year.unwrap_or(0).into(), month, day, hour, minute, second, weekday, day_of_year];
        if short_year.is_some() {
            this.get(heap).fields.set(fields.map(|field| field as i16));
        }
        Ok(if let Self::Year = self { year } else { Int::small(fields[self as usize]) })
    }
}

macro_rules! fields {
    ($($($name:literal),+ $function:ident $field:ident $(== $weekday:literal)?;)*) => {$(
        #[method(Time, $($name),+, effect = reads)]
        fn $function(heap: &Heap, this: RTime) -> Result {
            Ok((Field::$field.of(heap, this)? $(== Int::small($weekday))?).into())
        }
    )*};
}

fields! {
    "year" year Year;
    "month", "mon" month Month;
    "day", "mday" day Day;
    "hour" hour Hour;
    "min" minute Minute;
    "sec" second Second;
    "wday" weekday Weekday;
    "yday" day_of_year DayOfYear;
    "sunday?" is_sunday Weekday == 0;
    "monday?" is_monday Weekday == 1;
    "tuesday?" is_tuesday Weekday == 2;
    "wednesday?" is_wednesday Weekday == 3;
    "thursday?" is_thursday Weekday == 4;
    "friday?" is_friday Weekday == 5;
    "saturday?" is_saturday Weekday == 6;
}

#[method(Time, "to_a")]
pub fn to_a(heap: &Heap, this: Time) -> Vec<Value> {
    let civil = this.civil(heap);
    let small = [civil.second, civil.minute, civil.hour, civil.day, civil.month].map(Value::from);
    let rest = [
        civil.year.value(),
        civil.weekday.into(),
        civil.day_of_year.into(),
        this.placement.is_summer.into(),
        zone::name(heap, this),
    ];
    [small, rest].concat()
}

#[method(Time, "deconstruct_keys")]
fn deconstruct_keys(heap: &Heap, this: Time, keys: Value) -> Result<RHash> {
    let (civil, hash) = (this.civil(heap), RHash::new(heap));
    let keys = match keys.as_array() {
        Some(keys) => keys,
        None if keys.is_nil() => {
            RArray::collect(heap, "year month day yday wday hour min sec subsec dst zone".split(' ').map(Symbol::new))
        }
        None => {
            return Err(
                heap.type_error(format!("wrong argument type {} (expected Array or nil)", heap.class_name(keys)))
            );
        }
    };
    for key in keys.iter().filter_map(Value::as_symbol) {
        let value = match key.bytes() {
            b"year" => civil.year.value(),
            b"month" => civil.month.into(),
            b"day" => civil.day.into(),
            b"yday" => civil.day_of_year.into(),
            b"wday" => civil.weekday.into(),
            b"hour" => civil.hour.into(),
            b"min" => civil.minute.into(),
            b"sec" => civil.second.into(),
            b"subsec" => crate::arithmetic::subsecond(heap, this),
            b"dst" => this.placement.is_summer.into(),
            b"zone" => zone::name(heap, this),
            _ => continue,
        };
        hash.insert_plain(heap, key, value);
    }
    Ok(hash)
}

fn moment<'a>(heap: &Heap, time: Time, zone: &'a str) -> Moment<'a> {
    Moment {
        civil: time.civil(heap),
        seconds: time.whole_seconds(heap),
        nanoseconds: time.subsecond(heap),
        offset: time.get_rounded_offset(heap),
        is_utc: zone::is_utc(time),
        zone,
        is_date: false,
    }
}

fn formatted(heap: &Heap, time: Time, format: &str) -> Result<RString> {
    Ok(RString::ascii(heap, moment(heap, time, "").format(heap, format.as_bytes())?))
}

#[method(Time, "strftime")]
fn strftime(vm: &mut Vm, this: Time, format: RString) -> Result<RString> {
    if format.is_empty() {
        vm.warn_verbose("strftime called with empty format string")?;
    }
    let zone = if format.bytes(vm).contains(&b'Z') { zone::abbreviation(vm, this)? } else { String::new() };
    moment(vm, this, &zone).format_string(vm, format)
}

#[method(Time, "to_s")]
pub fn to_s(heap: &Heap, this: Time) -> Result<RString> {
    formatted(heap, this, if zone::is_utc(this) { "%Y-%m-%d %H:%M:%S UTC" } else { "%Y-%m-%d %H:%M:%S %z" })
}

#[method(Time, "inspect")]
pub fn inspect(heap: &Heap, this: Time) -> Result<RString> {
    let subsecond = match this.subsecond(heap) {
        nanoseconds if nanoseconds.numerator.is_zero() => String::new(),
        nanoseconds if nanoseconds.is_whole() => {
            format!(".{:09}", nanoseconds.numerator).trim_end_matches('0').to_owned()
        }
        nanoseconds => format!(" {}", to_seconds(heap, nanoseconds)),
    };
    let offset = moment(heap, this, "").offset;
    let zone = match offset.abs() % 60 {
        _ if zone::is_utc(this) => "UTC".to_owned(),
        0 => "%z".to_owned(),
        seconds => format!("%z{seconds:02}"),
    };
    formatted(heap, this, &format!("%Y-%m-%d %H:%M:%S{subsecond} {zone}"))
}

#[method(Time, "ctime", "asctime")]
fn ctime(heap: &Heap, this: Time) -> Result<RString> {
    formatted(heap, this, "%c")
}

#[method(Time, "xmlschema", "iso8601")]
fn xmlschema(heap: &Heap, this: Time, digits: Option<Int>) -> Result<RString> {
    let text = match (digits.filter(|&digits| digits > Int::ZERO), zone::is_utc(this)) {
        (None, true) => formatted(heap, this, "%FT%TZ"),
        (None, false) => formatted(heap, this, "%FT%T%:z"),
        (Some(digits), is_utc) => {
            formatted(heap, this, &format!("%FT%T.%{digits}N{}", if is_utc { "Z" } else { "%:z" }))
        }
    }?;
    text.set_encoding(Encoding::US_ASCII);
    Ok(text)
}
