//! `date`: Date and DateTime. `calendar` converts day numbers, and `parse` reads text.

mod calendar;
mod construct;
mod fields;
mod marshal;
mod parse;
mod zones;

use calendar::{EPOCH_DAY, Reform};
use jrun_numbers::coercion::coerce_and_compare;
use jrun_numbers::comparable::sign_of;
use jrun_numbers::{Fraction, Int, Number, Rounding, is_numeric};
use jrun_time::calendar::{DAY_NAMES, MONTH_NAMES, SECONDS_PER_DAY, split};
use jrun_vm::declare::receiver;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

const BILLION: Int = Int::small(1_000_000_000);

pub fn load(vm: &mut Vm) -> Result<()> {
    let class = vm.define_class("Date", vm.classes().object);
    class.include_builtin(vm, vm.classes().comparable);
    class.set_allocator(Allocator::Native(|heap, class| Date::midnight(Int::ZERO, Reform::ITALY).value(heap, class)));
    vm.define_class("Date::Error", vm.classes().argument_error);
    vm.define_class("Date::Infinity", vm.classes().numeric);
    vm.singleton_class(vm.define_class("DateTime", class).value())?.undefine_builtin(vm, "today");
    for (name, Reform(day)) in [
        ("ITALY", Reform::ITALY),
        ("ENGLAND", Reform::ENGLAND),
        ("JULIAN", Reform::JULIAN),
        ("GREGORIAN", Reform::GREGORIAN),
    ] {
        class.define_constant(vm, name, if day.is_finite() { Value::fixnum(day as i64) } else { vm.float(day) });
    }
    for (prefix, length) in [("", usize::MAX), ("ABBR_", 3)] {
        let text = |name: &str| Some(vm.freeze(RString::ascii(vm, &name[..length.min(name.len())])));
        let months = RArray::collect(vm, std::iter::once(None).chain(MONTH_NAMES.map(text)));
        class.define_constant(vm, &format!("{prefix}MONTHNAMES"), vm.freeze(months));
        class.define_constant(vm, &format!("{prefix}DAYNAMES"), vm.freeze(RArray::collect(vm, DAY_NAMES.map(text))));
    }
    class.define_constant(vm, "VERSION", vm.freeze(RString::utf8(vm, "3.5.1")));
    vm.define_ruby_methods("date/date.rb", include_str!("date.rb"));
    Ok(())
}

/// A Date or a DateTime, by the clock of its own zone.
#[derive(Clone, Copy)]
struct Date {
    day: Int,
    second: i32,
    nanoseconds: Fraction,
    /// In seconds east of Greenwich.
    offset: i32,
    reform: Reform,
    /// Whether it was created with a time of day. If not, `day_fraction` is the Integer 0 at midnight.
    has_time: bool,
}

trace_fields!(Date: day, nanoseconds);

impl FromValue for Date {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        Some(*value.as_native::<Self>()?.get(heap))
    }
}

fn ratio(numerator: i32, denominator: Int) -> Fraction {
    Fraction { numerator: Int::small(numerator), denominator }
}

impl Date {
    fn midnight(day: Int, reform: Reform) -> Self {
        Self { day, second: 0, nanoseconds: Int::ZERO.into(), offset: 0, reform, has_time: false }
    }

    fn value(self, heap: &Heap, class: RModule) -> Value {
        Native::new(heap, class, self).value()
    }

    /// An object of the same class as `model`.
    fn like(self, heap: &Heap, model: Value) -> Value {
        self.value(heap, heap.real_class_of(model))
    }

    fn add_whole_seconds(self, heap: &Heap, seconds: Int) -> Self {
        if seconds.is_zero() {
            return self;
        }
        let (days, second) = split(heap, seconds.add(heap, Int::small(self.second)), SECONDS_PER_DAY);
        Self { day: self.day.add(heap, days), second, ..self }
    }

    fn add_seconds(self, heap: &Heap, seconds: Fraction) -> Self {
        let nanoseconds = self.nanoseconds.add(heap, seconds.multiply(heap, BILLION.into()));
        let whole = nanoseconds.round(heap, Rounding::Floor).divide(heap, BILLION);
        Self {
            nanoseconds: nanoseconds.subtract(heap, whole.multiply(heap, BILLION).into()),
            ..self.add_whole_seconds(heap, whole)
        }
    }

    fn with_offset(self, heap: &Heap, offset: i32) -> Self {
        Self { offset, ..self.add_whole_seconds(heap, Int::small(offset - self.offset)) }
    }

    /// The part of its day that has passed.
    fn day_fraction(self, heap: &Heap) -> Fraction {
        let seconds = self.nanoseconds.multiply(heap, ratio(1, BILLION)).add(heap, Int::small(self.second).into());
        seconds.multiply(heap, ratio(1, Int::small(SECONDS_PER_DAY)))
    }

    /// The days since the midnight in Greenwich at which day 0 began.
    fn instant(self, heap: &Heap) -> Fraction {
        if self.second == self.offset && self.nanoseconds.numerator.is_zero() {
            return self.day.into();
        }
        let universal = self.with_offset(heap, 0);
        universal.day_fraction(heap).add(heap, universal.day.into())
    }

    fn seconds_since_epoch(self, heap: &Heap) -> Int {
        self.day
            .subtract(heap, EPOCH_DAY)
            .multiply(heap, Int::small(SECONDS_PER_DAY))
            .add(heap, Int::small(self.second - self.offset))
    }
}

#[cold]
fn date_error(vm: &Vm, message: &str) -> Error {
    vm.error(vm.builtin("Date::Error").unwrap_or(vm.classes().argument_error), message)
}

/// Converts a Numeric with `to_r`.
fn to_rational(vm: &mut Vm, number: Value) -> Result<Fraction> {
    if let Some(exact) = Number::of(vm, number).and_then(Number::exact) {
        return Ok(exact);
    } else if !is_numeric(vm, number) {
        return Err(vm.type_error("expected numeric"));
    }
    let mut converted = vm.call(number, sym!("to_r"), &[])?;
    if Number::of(vm, converted).is_none() && is_numeric(vm, converted) {
        converted = vm.call(converted, sym!("to_r"), &[])?;
    }
    Number::of(vm, converted).and_then(Number::exact).ok_or_else(|| vm.wrong_type_error(converted, "Rational"))
}

/// Converts `days` to seconds. Like CRuby, this scales the fraction in floating point and rounds it to nanoseconds.
fn convert_float_days(heap: &Heap, days: f64) -> Result<Fraction> {
    let whole_days = Int::from_f64(heap, days.trunc())?.multiply(heap, Int::small(SECONDS_PER_DAY));
    let seconds = days.fract() * f64::from(SECONDS_PER_DAY);
    let nanoseconds = Fraction::new(heap, Int::small((seconds.fract() * 1e9).round() as i32), BILLION)?;
    Ok(nanoseconds.add(heap, whole_days.add(heap, Int::small(seconds as i32)).into()))
}

/// Converts `count` units of `unit_seconds` each to seconds.
fn to_seconds(vm: &mut Vm, count: Value, unit_seconds: i32) -> Result<Fraction> {
    let Some(count) = count.as_float() else {
        return Ok(to_rational(vm, count)?.multiply(vm, Int::small(unit_seconds).into()));
    };
    if unit_seconds == SECONDS_PER_DAY {
        return convert_float_days(vm, count);
    }
    let whole_seconds = Int::from_f64(vm, count.floor())?.multiply(vm, Int::small(unit_seconds));
    let days = (count - count.floor()) / f64::from(SECONDS_PER_DAY / unit_seconds);
    Ok(convert_float_days(vm, days)?.add(vm, whole_seconds.into()))
}

fn add_whole_days(heap: &Heap, this: Value, [days, ..]: [Value; 3]) -> Option<Value> {
    let date = Date::exactly(heap, this)?;
    Some(Date { day: date.day.add(heap, Int::of(days)?), ..date }.like(heap, this))
}

fn subtract_fast_path(heap: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<Value> {
    match Date::exactly(heap, other) {
        Some(other) => Some(Date::exactly(heap, this)?.instant(heap).subtract(heap, other.instant(heap)).value(heap)),
        None => add_whole_days(heap, this, [Int::of(other)?.negate(heap).value(); 3]),
    }
}

fn order(heap: &Heap, this: Value, [other, ..]: [Value; 3]) -> Option<i32> {
    Some(Date::exactly(heap, this)?.instant(heap).compare(heap, Date::exactly(heap, other)?.instant(heap)) as i32)
}

#[method(Date, "+", shortcut = add_whole_days)]
fn add(vm: &mut Vm, this: Value, days: Value) -> Result {
    let date: Date = receiver(vm, this)?;
    Ok(match Int::of(days) {
        Some(days) => Date { day: date.day.add(vm, days), ..date },
        None => to_seconds(vm, days, SECONDS_PER_DAY).map(|seconds| date.add_seconds(vm, seconds))?,
    }
    .like(vm, this))
}

#[method(Date, "-", shortcut = subtract_fast_path)]
fn subtract(vm: &mut Vm, this: Value, other: Value) -> Result {
    match (Date::exactly(vm, other), Int::of(other)) {
        (Some(other), _) => receiver::<Date>(vm, this)?.instant(vm).subtract(vm, other.instant(vm)).into_value(vm),
        (_, Some(days)) => add(vm, this, days.negate(vm).value()),
        _ if !is_numeric(vm, other) => Err(vm.type_error("expected numeric")),
        _ => vm.call(other, sym!("-@"), &[]).and_then(|days| add(vm, this, days)),
    }
}

#[method(Date, ">>")]
fn add_months(vm: &mut Vm, this: Value, months: Value) -> Result {
    let date: Date = receiver(vm, this)?;
    let (year, month, day) = date.reform.date(vm, date.day);
    let total = jrun_numbers::arithmetic::add(vm, (month - 1).into(), months)?;
    let total = if total.is_integer() { total } else { vm.call(total, sym!("floor"), &[])? };
    let total = vm.coerce(total)?;
    let (years, month) = split(vm, total, 12);
    let day = date
        .reform
        .latest_day(vm, year.add(vm, years), month + 1, day)
        .ok_or_else(|| date_error(vm, "invalid date"))?;
    Ok(Date { day, ..date }.like(vm, this))
}

#[method(Date, "<<")]
fn subtract_months(vm: &mut Vm, this: Value, months: Value) -> Result {
    if !is_numeric(vm, months) {
        return Err(vm.type_error("expected numeric"));
    }
    vm.call(months, sym!("-@"), &[]).and_then(|months| add_months(vm, this, months))
}

#[method(Primitive, "date_add", singleton, shortcut = |heap, _, [date, days, _]| add_whole_days(heap, date, [days; 3]))]
fn add_to_date(vm: &mut Vm, date: Value, days: Value) -> Result {
    add(vm, date, days)
}

/// Replaces a missing argument with 1.
fn default_to_one([count, ..]: [Value; 3]) -> [Value; 3] {
    [count.defined().unwrap_or(Value::fixnum(1)); 3]
}

#[method(Date, "next", "succ")]
fn get_successor(heap: &Heap, this: Value) -> Result {
    let date: Date = receiver(heap, this)?;
    Ok(Date { day: date.day.add(heap, Int::ONE), ..date }.like(heap, this))
}

#[method(Date, "next_day", shortcut = |heap, this, days| add_whole_days(heap, this, default_to_one(days)))]
fn next_day(vm: &mut Vm, this: Value, days: Option<Value>) -> Result {
    add(vm, this, days.unwrap_or(1.into()))
}

#[method(Date, "prev_day", shortcut = |heap, this, days| subtract_fast_path(heap, this, default_to_one(days)))]
fn previous_day(vm: &mut Vm, this: Value, days: Option<Value>) -> Result {
    subtract(vm, this, days.unwrap_or(1.into()))
}

#[method(Date, "next_month")]
fn next_month(vm: &mut Vm, this: Value, months: Option<Value>) -> Result {
    add_months(vm, this, months.unwrap_or(1.into()))
}

#[method(Date, "prev_month")]
fn previous_month(vm: &mut Vm, this: Value, months: Option<Value>) -> Result {
    subtract_months(vm, this, months.unwrap_or(1.into()))
}

fn convert_years_to_months(vm: &mut Vm, years: Option<Value>) -> Result {
    years.map_or(Ok(12.into()), |years| vm.call(years, sym!("*"), &[12.into()]))
}

#[method(Date, "next_year")]
fn next_year(vm: &mut Vm, this: Value, years: Option<Value>) -> Result {
    convert_years_to_months(vm, years).and_then(|months| add_months(vm, this, months))
}

#[method(Date, "prev_year")]
fn previous_year(vm: &mut Vm, this: Value, years: Option<Value>) -> Result {
    convert_years_to_months(vm, years).and_then(|months| subtract_months(vm, this, months))
}

#[method(Date, "<=>", shortcut = order)]
fn compare(vm: &mut Vm, this: Value, other: Value) -> Result {
    let date: Date = receiver(vm, this)?;
    match Date::exactly(vm, other) {
        Some(other) => date.instant(vm).compare(vm, other.instant(vm)).into_value(vm),
        None if is_numeric(vm, other) => {
            let day = fields::astronomical_day(vm, date).value(vm);
            let order = vm.call(day, sym!("<=>"), &[other])?;
            sign_of(vm, order, day, other)?.into_value(vm)
        }
        None => coerce_and_compare(vm, this, sym!("<=>"), other),
    }
}

#[method(Date, "===")]
fn is_same_day(vm: &mut Vm, this: Value, other: Value) -> Result {
    let day = receiver::<Date>(vm, this)?.day.value();
    match Date::exactly(vm, other) {
        Some(other) => vm.call(day, sym!("=="), &[other.day.value()]),
        None if is_numeric(vm, other) => vm.call(day, sym!("=="), &[other]),
        None => coerce_and_compare(vm, this, sym!("=="), other),
    }
}

#[method(Date, "eql?", effect = reads)]
fn is_eql(heap: &Heap, this: Date, other: Value) -> bool {
    Date::exactly(heap, other).is_some_and(|other| this.instant(heap) == other.instant(heap))
}

#[method(Date, "hash", effect = reads)]
fn hash(heap: &Heap, this: Date) -> Option<u64> {
    heap.plain_hash(this.instant(heap).numerator.value())
}

#[method(Date, "new_start")]
fn with_reform(heap: &Heap, this: Value, reform: Option<Reform>) -> Result {
    Ok(Date { reform: reform.unwrap_or(Reform::ITALY), ..receiver(heap, this)? }.like(heap, this))
}

#[method(DateTime, "new_offset")]
fn with_offset(vm: &mut Vm, this: Value, offset: Option<Value>) -> Result {
    let offset = zones::offset_argument(vm, offset)?;
    Ok(receiver::<Date>(vm, this)?.with_offset(vm, offset).like(vm, this))
}

#[method(Date, "initialize_copy")]
fn initialize_copy(heap: &Heap, this: Native<Date>, source: Date) -> Result<Native<Date>> {
    heap.check_frozen(this)?;
    *this.get_mut(heap) = source;
    Ok(this)
}
