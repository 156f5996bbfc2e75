//! `Time::tm`, the class of the argument that a timezone object receives: whole seconds in UTC, with few methods.

use jrun_numbers::{Fraction, Int};
use jrun_vm::module::Module;
use jrun_vm::prelude::*;

use crate::fields::{self, Field};
use crate::zone::{self, Zone};
use crate::{Exact, RTime, Time, TimeObject, arithmetic, construct, to_nanoseconds};

const CLASS_PATH: &str = "Time::tm";

/// Returns the class, which is created on first use and has no constant.
fn get_class(vm: &Vm) -> RModule {
    vm.builtin(CLASS_PATH).unwrap_or_else(|| {
        let class = Module::allocate_class(vm, vm.classes().object);
        class.set_name(Some(Symbol::new(CLASS_PATH)), true);
        class.set_allocator(vm.classes().time.allocator());
        vm.adopt_builtin(CLASS_PATH, class);
        vm.attach_natives(class, CLASS_PATH, "");
        class
    })
}

pub fn create_instance(vm: &Vm, seconds: Int) -> Value {
    Time::in_utc(to_nanoseconds(vm, seconds.into())).value(vm, get_class(vm))
}

#[method(Time::tm, "from_time", singleton)]
fn create_from_time(heap: &Heap, this: RModule, time: Time) -> Value {
    Time::in_utc(to_nanoseconds(heap, time.whole_seconds(heap).into())).value(heap, this)
}

#[method(Time::tm, "initialize")]
fn initialize(vm: &mut Vm, this: RTime, arguments: &[Value]) -> Result<RTime> {
    vm.check_arity(arguments.len(), 1, 7)?;
    let time = construct::parse_arguments(vm, &arguments[..arguments.len().min(6)], Zone::Utc)?;
    *this.get_mut(vm) = TimeObject::from(time);
    Ok(this)
}

#[method(Time::tm, "utc", "to_time")]
fn convert_to_time(heap: &Heap, this: Time) -> Value {
    this.value(heap, heap.classes().time)
}

fn add_seconds(heap: &Heap, this: Value, seconds: Fraction) -> Result {
    let time: Time = jrun_vm::declare::receiver(heap, this)?;
    Ok(Time::in_utc(time.nanoseconds.add(heap, to_nanoseconds(heap, seconds))).value(heap, heap.real_class_of(this)))
}

#[method(Time::tm, "+")]
fn add(heap: &Heap, this: Value, seconds: Exact) -> Result {
    add_seconds(heap, this, seconds.0)
}

#[method(Time::tm, "-")]
fn subtract(heap: &Heap, this: Value, seconds: Exact) -> Result {
    add_seconds(heap, this, seconds.0.negate(heap))
}

macro_rules! delegate_to_time {
    (|$heap:ident, $this:ident: $receiver:ty| $($($name:literal),+ => $function:ident -> $type:ty $body:block)*) => {$(
        #[method(Time::tm, $($name),+)]
        #[allow(unused_variables, reason = "only some methods need the heap")]
        fn $function($heap: &Heap, $this: $receiver) -> $type $body
    )*};
}

delegate_to_time! { |heap, this: RTime|
    "year" => get_year -> Result<Int> { Field::Year.of(heap, this) }
    "mon", "month" => get_month -> Result<Int> { Field::Month.of(heap, this) }
    "mday", "day" => get_day -> Result<Int> { Field::Day.of(heap, this) }
    "hour" => get_hour -> Result<Int> { Field::Hour.of(heap, this) }
    "min" => get_minute -> Result<Int> { Field::Minute.of(heap, this) }
    "sec" => get_second -> Result<Int> { Field::Second.of(heap, this) }
}

delegate_to_time! { |heap, this: Time|
    "isdst", "dst?" => is_summer -> bool { this.placement.is_summer }
    "zone" => get_zone -> Value { zone::name(heap, this) }
    "utc_offset", "gmt_offset", "gmtoff" => get_offset -> Value { this.placement.offset.simplest_value(heap) }
    "utc?", "gmt?" => is_utc -> bool { zone::is_utc(this) }
    "to_s" => to_s -> Result<RString> { fields::to_s(heap, this) }
    "inspect" => inspect -> Result<RString> { fields::inspect(heap, this) }
    "to_a" => to_a -> Vec<Value> { fields::to_a(heap, this) }
    "to_i", "tv_sec" => to_i -> Int { this.whole_seconds(heap) }
    "to_f" => to_f -> f64 { arithmetic::to_f(heap, this) }
    "to_r" => to_r -> Fraction { arithmetic::to_r(heap, this) }
    "usec", "tv_usec" => get_microsecond -> Int { arithmetic::microsecond(heap, this) }
    "nsec", "tv_nsec" => get_nanosecond -> Int { arithmetic::nanosecond(heap, this) }
    "subsec" => get_subsecond -> Value { arithmetic::subsecond(heap, this) }
}
