//! The core class Time: an exact instant, and the zone in which it is shown.
//!
//! Start at [`Time`], then `zone` and [`calendar`], which turn an instant into a date.

#![forbid(unsafe_code)]

mod arithmetic;
pub mod calendar;
mod construct;
mod fields;
pub mod format;
mod leap_seconds;
mod marshal;
mod parse;
mod parts;
mod tm;
mod zone;

use std::time::{SystemTime, UNIX_EPOCH};

use calendar::Civil;
use jrun_numbers::{Fraction, Int, Number, Rounding};
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
pub use zone::forget_local_zone;
use zone::{Placement, Zone};

const BILLION: Int = Int::small(1_000_000_000);

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    vm.classes()
        .time
        .set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, TimeObject::default()).value()));
}

#[derive(Default)]
struct TimeObject {
    /// It is missing until the object is initialised.
    time: Option<Time>,
    fields: fields::Cache,
}

trace_fields!(TimeObject: time);

impl From<Time> for TimeObject {
    #[inline(always)]
    fn from(time: Time) -> Self {
        Self { time: Some(time), fields: fields::Cache::default() }
    }
}

type RTime = Native<TimeObject>;

#[derive(Clone, Copy)]
pub struct Time {
    /// Since the epoch. They are whole, and fit an immediate, unless a program asks for more.
    nanoseconds: Fraction,
    placement: Placement,
}

trace_fields!(Time: nanoseconds, placement);

impl Time {
    fn new(vm: &mut Vm, nanoseconds: Fraction, zone: Zone) -> Result<Self> {
        let seconds = Self::in_utc(nanoseconds).whole_seconds(vm);
        Ok(Self { nanoseconds, placement: zone.place(vm, seconds)? })
    }

    /// The same, unless the zone is an object of the program's.
    #[inline(always)]
    fn in_builtin_zone(heap: &Heap, nanoseconds: Fraction, zone: Zone) -> Option<Self> {
        Some(Self { nanoseconds, placement: zone.place_builtin(heap, Self::in_utc(nanoseconds).whole_seconds(heap))? })
    }

    #[inline]
    fn in_utc(nanoseconds: Fraction) -> Self {
        Self { nanoseconds, placement: Placement::fixed(Zone::Utc, Int::ZERO.into()) }
    }

    #[inline]
    fn value(self, heap: &Heap, class: RModule) -> Value {
        Native::new(heap, class, TimeObject::from(self)).value()
    }

    /// Returns the current time in the system's zone.
    pub fn get_current(heap: &Heap) -> Self {
        let nanoseconds = now(heap);
        Self::in_builtin_zone(heap, nanoseconds, Zone::Local).unwrap_or(Self::in_utc(nanoseconds))
    }

    /// Returns the offset from UTC, rounded to seconds.
    pub fn get_rounded_offset(self, heap: &Heap) -> i32 {
        self.placement.offset.round(heap, Rounding::HalfUp).as_small().unwrap_or(0) as i32
    }

    /// The seconds since the epoch, rounded down.
    #[inline(always)]
    pub(crate) fn whole_seconds(self, heap: &Heap) -> Int {
        self.nanoseconds.round(heap, Rounding::Floor).divide(heap, BILLION)
    }

    /// The nanoseconds since the last whole second.
    pub fn subsecond(self, heap: &Heap) -> Fraction {
        let Fraction { numerator, denominator } = self.nanoseconds;
        Fraction { numerator: numerator.modulo(heap, denominator.multiply(heap, BILLION)), denominator }
    }

    /// The seconds since the epoch at which a clock in UTC shows what one in its zone shows now.
    #[inline]
    pub fn clock_reading(self, heap: &Heap) -> Int {
        let reading = match self.placement.offset {
            offset if offset.is_whole() => self.whole_seconds(heap).add(heap, offset.numerator),
            offset => Self::in_utc(self.nanoseconds.add(heap, to_nanoseconds(heap, offset))).whole_seconds(heap),
        };
        reading.subtract(heap, Int::small(self.placement.leap.correction.into()))
    }

    fn civil(self, heap: &Heap) -> Civil {
        let civil = Civil::from_seconds(heap, self.clock_reading(heap));
        Civil { second: civil.second + i32::from(self.placement.leap.is_inserted), ..civil }
    }
}

impl FromValue for Time {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value.as_native::<TimeObject>()?.get(heap).time
    }
}

/// A Time in the local zone, such as a file has.
pub fn local_time(vm: &mut Vm, seconds: i64, nanoseconds: i64) -> Result {
    let nanoseconds = Int::wide(vm, i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds));
    Ok(Time::new(vm, nanoseconds.into(), Zone::Local)?.value(vm, vm.classes().time))
}

fn now(heap: &Heap) -> Fraction {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    Int::wide(
        heap,
        since.map_or_else(|before| -(before.duration().as_nanos() as i128), |after| after.as_nanos() as i128),
    )
    .into()
}

#[inline]
fn to_nanoseconds(heap: &Heap, seconds: Fraction) -> Fraction {
    seconds.multiply(heap, BILLION.into())
}

fn to_seconds(heap: &Heap, nanoseconds: Fraction) -> Fraction {
    nanoseconds.multiply(heap, Fraction { numerator: Int::ONE, denominator: BILLION })
}

/// An argument that may be any number, taken at its exact value.
struct Exact(Fraction);

impl FromValue for Exact {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Number::of(heap, value)?.exact().map(Self)
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        if let Some(float) = value.as_float() {
            return Fraction::from_f64(vm, float).map(Self);
        }
        // What has `to_r` but not `to_int`, as a String or a Time, is no number.
        let is_number = value.as_string().is_none() && vm.responds_to(value, sym!("to_int"))?;
        let converted = match if is_number { vm.try_call(value, sym!("to_r"), &[])? } else { None } {
            None if is_number => vm.try_call(value, sym!("to_int"), &[])?,
            converted => converted,
        };
        if let Some(exact) = converted.and_then(|converted| Self::exactly(vm, converted)) {
            return Ok(exact);
        }
        let class_name = vm.stringify(vm.real_class_of(value).value())?;
        Err(vm.type_error(format!("can't convert {} into an exact number", class_name.text(vm))))
    }
}
