//! A Time as a number: moving, comparing, rounding and converting it.

use jrun_numbers::comparable::sign_of;
use jrun_numbers::{Fraction, Int, Rounding};
use jrun_vm::declare::receiver;
use jrun_vm::prelude::*;

use crate::zone::Placement;
use crate::{Exact, Time, to_nanoseconds, to_seconds};

/// Another instant, in the zone of `this`.
fn moved(vm: &mut Vm, this: Value, change: impl FnOnce(&Heap, Fraction) -> Result<Fraction>) -> Result {
    let time: Time = receiver(vm, this)?;
    let nanoseconds = change(vm, time.nanoseconds)?;

    Ok(Time::new(vm, nanoseconds, time.placement.zone)?.value(vm, vm.classes().time))
}

fn float_seconds(heap: &Heap, nanoseconds: Fraction) -> f64 {
    if nanoseconds.is_whole() { nanoseconds.to_f64() / 1e9 } else { to_seconds(heap, nanoseconds).to_f64() }
}

#[inline(always)]
fn add_exactly(heap: &Heap, this: Value, seconds: Fraction) -> Option<Value> {
    let time = Time::exactly(heap, this)?;
    let nanoseconds = time.nanoseconds.add(heap, to_nanoseconds(heap, seconds));
    Some(Time::in_builtin_zone(heap, nanoseconds, time.placement.zone)?.value(heap, heap.classes().time))
}

fn subtract_exactly(heap: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<Value> {
    let Some(other) = Time::exactly(heap, other) else {
        return add_exactly(heap, this, Exact::exactly(heap, other)?.0.negate(heap));
    };
    Some(heap.float(float_seconds(heap, Time::exactly(heap, this)?.nanoseconds.subtract(heap, other.nanoseconds))))
}

#[inline]
fn order(heap: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<i32> {
    Some(Time::exactly(heap, this)?.nanoseconds.compare(heap, Time::exactly(heap, other)?.nanoseconds) as i32)
}

#[method(Time, "+", shortcut = |heap, this, [other, ..]| add_exactly(heap, this, Exact::exactly(heap, other)?.0))]
fn add(vm: &mut Vm, this: Value, seconds: Value) -> Result {
    if Time::exactly(vm, seconds).is_some() {
        return Err(vm.type_error("time + time?"));
    }
    let Exact(seconds) = vm.coerce(seconds)?;
    moved(vm, this, |heap, instant| Ok(instant.add(heap, to_nanoseconds(heap, seconds))))
}

#[method(Time, "-", shortcut = subtract_exactly)]
fn subtract(vm: &mut Vm, this: Value, other: Value) -> Result {
    if let Some(other) = Time::exactly(vm, other) {
        return Ok(vm.float(float_seconds(vm, receiver::<Time>(vm, this)?.nanoseconds.subtract(vm, other.nanoseconds))));
    }
    let Exact(seconds) = vm.coerce(other)?;
    moved(vm, this, |heap, instant| Ok(instant.subtract(heap, to_nanoseconds(heap, seconds))))
}

macro_rules! roundings {
    ($($name:literal $function:ident $rounding:ident)*) => {$(
        #[method(Time, $name)]
        fn $function(vm: &mut Vm, this: Value, digits: OrNil<i64>) -> Result {
            round_to(vm, this, digits.0.unwrap_or(0), Rounding::$rounding)
        }
    )*};
}

roundings!("floor" floor Floor "ceil" ceil Ceiling "round" round HalfUp);

fn round_to(vm: &mut Vm, this: Value, digits: i64, rounding: Rounding) -> Result {
    if digits < 0 {
        return Err(vm.argument_error("negative ndigits given"));
    }
    let time: Time = receiver(vm, this)?;
    let subsecond = time.subsecond(vm);
    let nanoseconds = time.nanoseconds.subtract(vm, subsecond).add(vm, rounding.fraction(vm, subsecond, digits - 9)?);
    let mut rounded = Time::new(vm, nanoseconds, time.placement.zone)?;
    // Unless it crosses a transition, the result keeps the zone that `time` has, even if `TZ` has changed since.
    if let Some(current) = time.placement.zone.place_builtin(vm, time.whole_seconds(vm))
        && current.offset == rounded.placement.offset
    {
        rounded.placement = Placement { leap: rounded.placement.leap, ..time.placement };
    }
    Ok(rounded.value(vm, vm.classes().time))
}

#[method(Time, "<=>", shortcut = order)]
fn compare(vm: &mut Vm, this: Value, other: Value) -> Result {
    if let Some(other) = Time::exactly(vm, other) {
        return receiver::<Time>(vm, this)?.nanoseconds.compare(vm, other.nanoseconds).into_value(vm);
    }
    let answer =
        vm.guard_recursion(sym!("inverse <=>"), this, Value::NIL, |vm| vm.try_call(other, sym!("<=>"), &[this]))?;
    let order = answer.flatten().and_then(Value::non_nil).map(|answer| sign_of(vm, answer, this, other)).transpose()?;
    order.map(std::cmp::Ordering::reverse).into_value(vm)
}

#[method(Time, "eql?", effect = reads)]
fn is_eql(heap: &Heap, this: Time, other: Value) -> bool {
    Time::exactly(heap, other).is_some_and(|other| this.nanoseconds == other.nanoseconds)
}

#[method(Time, "hash", effect = reads)]
fn hash(heap: &Heap, this: Time) -> Option<u64> {
    heap.plain_hash(this.nanoseconds.numerator.value())
}

#[method(Time, "to_i", "tv_sec", effect = reads)]
fn to_i(heap: &Heap, this: Time) -> Int {
    this.whole_seconds(heap)
}

#[method(Time, "to_f", effect = reads)]
pub fn to_f(heap: &Heap, this: Time) -> f64 {
    float_seconds(heap, this.nanoseconds)
}

#[method(Time, "to_r")]
pub fn to_r(heap: &Heap, this: Time) -> Fraction {
    to_seconds(heap, this.nanoseconds)
}

#[method(Time, "nsec", "tv_nsec", effect = reads)]
pub fn nanosecond(heap: &Heap, this: Time) -> Int {
    this.subsecond(heap).round(heap, Rounding::Floor)
}

#[method(Time, "usec", "tv_usec", effect = reads)]
pub fn microsecond(heap: &Heap, this: Time) -> Int {
    nanosecond(heap, this).divide(heap, Int::small(1000))
}

#[method(Time, "subsec")]
pub fn subsecond(heap: &Heap, this: Time) -> Value {
    to_seconds(heap, this.subsecond(heap)).simplest_value(heap)
}
