//! Making a Time from the clock, from a number of seconds, or from the parts of a date.

use jrun_numbers::{Fraction, Int, Rounding};
use jrun_vm::prelude::*;

use crate::parts::{from_parts, integer};
use crate::zone::Zone;
use crate::{Exact, RTime, Time, TimeObject, now, parse, to_nanoseconds};

/// Interprets the arguments of `Time.utc` and `Time.local`.
pub fn parse_arguments(vm: &mut Vm, arguments: &[Value], zone: Zone) -> Result<Time> {
    let time = if let [second, minute, hour, day, month, year, _, _, is_summer, _] = *arguments {
        from_parts(vm, &[year, month, day, hour, minute, second], None, zone, !is_summer.is_truthy())?
    } else {
        vm.check_arity(arguments.len(), 1, 8)?;
        let microseconds = match arguments.get(6).and_then(|value| value.non_nil()).filter(|_| arguments.len() == 7) {
            Some(text) if text.as_string().is_some() => Some(integer(vm, text)?.into()),
            number => number.map(|number| vm.coerce::<Exact>(number)).transpose()?.map(|exact| exact.0),
        };
        let subsecond = microseconds
            .map(|count| count.multiply(vm, Fraction { numerator: Int::ONE, denominator: Int::small(1_000_000) }));
        if subsecond.is_some_and(|subsecond| !subsecond.round(vm, Rounding::Floor).is_zero()) {
            return Err(vm.argument_error("subsecx out of range"));
        }
        from_parts(vm, arguments, subsecond, zone, true)?
    };
    Ok(time)
}

#[method(Time, "utc", "gm", singleton)]
fn utc(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result {
    Ok(parse_arguments(vm, arguments, Zone::Utc)?.value(vm, this))
}

#[method(Time, "local", "mktime", singleton)]
fn local(vm: &mut Vm, this: RModule, arguments: &[Value]) -> Result {
    Ok(parse_arguments(vm, arguments, Zone::Local)?.value(vm, this))
}

#[inline]
fn local_instance(heap: &Heap, class: Value, nanoseconds: Fraction) -> Option<Value> {
    Some(Time::in_builtin_zone(heap, nanoseconds, Zone::Local)?.value(heap, class.as_module()?))
}

fn at_exactly(heap: &Heap, this: Value, [seconds, subsecond, _]: [Value; 3]) -> Option<Value> {
    let Exact(seconds) = Exact::exactly(heap, seconds).filter(|_| subsecond.is_undefined())?;
    local_instance(heap, this, to_nanoseconds(heap, seconds))
}

#[method(Time, "now", singleton, shortcut = |heap, this, _| local_instance(heap, this, now(heap)))]
fn current(vm: &mut Vm, this: RModule, keywords: Keywords) -> Result {
    let [zone] = keywords.take(vm, [sym!("in")])?;
    let zone = Zone::from_argument(vm, this, zone)?;
    Ok(Time::new(vm, now(vm), zone)?.value(vm, this))
}

#[method(Time, "at", singleton, shortcut = at_exactly)]
fn at(
    vm: &mut Vm,
    this: RModule,
    seconds: Value,
    subsecond: Option<Value>,
    unit: Option<Value>,
    keywords: Keywords,
) -> Result {
    let zone = keywords.take(vm, [sym!("in")])?[0].and_then(Value::non_nil);
    let (mut nanoseconds, own_zone) = match Time::exactly(vm, seconds).filter(|_| subsecond.is_none()) {
        Some(time) => (time.nanoseconds, time.placement.zone),
        None => (vm.coerce(seconds).map(|Exact(seconds)| to_nanoseconds(vm, seconds))?, Zone::Local),
    };
    if let Some(subsecond) = subsecond {
        let scale = match unit.map(|unit| unit.as_symbol().map(Symbol::bytes)) {
            Some(Some(b"millisecond")) => 1_000_000,
            None | Some(Some(b"usec" | b"microsecond")) => 1000,
            Some(Some(b"nsec" | b"nanosecond")) => 1,
            Some(_) => {
                let shown = vm.stringify(unit.into())?;
                return Err(vm.argument_error(format!("unexpected unit: {}", shown.text(vm))));
            }
        };
        let Exact(count) = vm.coerce(subsecond)?;
        nanoseconds = nanoseconds.add(vm, count.multiply(vm, Int::small(scale).into()));
    }
    let zone = if zone.is_some() { Zone::from_argument(vm, this, zone)? } else { own_zone };
    Ok(Time::new(vm, nanoseconds, zone)?.value(vm, this))
}

pub fn check_fresh(heap: &Heap, this: RTime) -> Result<()> {
    heap.check_frozen(this)?;
    if this.get(heap).time.is_some() { Err(heap.type_error("already initialized Time")) } else { Ok(()) }
}

#[method(Time, "initialize")]
fn initialize(vm: &mut Vm, this: RTime, arguments: &[Value], keywords: Keywords) -> Result<RTime> {
    vm.check_arity(arguments.len(), 0, 7)?;
    check_fresh(vm, this)?;
    let [named_zone, precision] = keywords.take(vm, [sym!("in"), sym!("precision")])?;
    let (class, last) = (vm.real_class_of(this.value()), arguments.get(6).and_then(|zone| zone.non_nil()));
    if last.is_some() && named_zone.is_some_and(|zone| !zone.is_nil()) {
        return Err(vm.argument_error("timezone argument given as positional and keyword arguments"));
    }
    let season = last.filter(|&last| last == sym!("dst").into() || last == sym!("std").into());
    let zone = last.filter(|_| season.is_none()).or(named_zone);
    let time = match arguments {
        [] => Zone::from_argument(vm, class, zone).and_then(|zone| Time::new(vm, now(vm), zone))?,
        &[text] if let Some(text) = vm.try_string(text)? => parse::time(vm, class, text, zone, precision)?,
        _ => Zone::from_argument(vm, class, zone)
            .and_then(|zone| from_parts(vm, arguments, None, zone, season != Some(sym!("dst").into())))?,
    };
    *this.get_mut(vm) = TimeObject::from(time);
    Ok(this)
}

#[method(Time, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: RTime, source: Time) -> Result<RTime> {
    heap.check_frozen(this)?;
    *this.get_mut(heap) = TimeObject::from(source);
    Ok(this)
}
