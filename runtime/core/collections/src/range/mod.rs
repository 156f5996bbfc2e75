//! Range. The methods that walk through one are in `iteration.rb`.

mod bounds;

use std::cmp::Ordering;

pub use bounds::Bounds;
use jrun_numbers::comparable::{compare, try_compare};
use jrun_numbers::numeric::count_steps;
use jrun_numbers::{Int, is_numeric};
use jrun_vm::prelude::*;

use crate::nested::{Equality, hash_parts};

fn fill(vm: &mut Vm, this: RRange, begin: Value, end: Value, exclusive: bool) {
    [begin, end, exclusive.into()]
        .into_iter()
        .enumerate()
        .for_each(|(index, field)| this.object().set_field(vm, index, field));
}

#[method(Range, "initialize")]
fn initialize(vm: &mut Vm, this: RRange, begin: Value, end: Value, exclusive: Option<bool>) -> Result<()> {
    vm.check_frozen(this)?;
    if !this.object().field(2).is_nil() {
        return Err(vm.name_error("'initialize' called twice", this, sym!("initialize")));
    }
    RRange::check_ends(vm, begin, end)?;
    fill(vm, this, begin, end, exclusive == Some(true));
    if vm.class_of(this.value()) == vm.classes().range {
        vm.freeze(this);
    }
    Ok(())
}

#[method(Range, "initialize_copy")]
fn initialize_copy(vm: &mut Vm, this: RRange, source: RRange) -> Result<RRange> {
    vm.check_frozen(this)?;
    fill(vm, this, source.begin(), source.end(), source.is_exclusive());
    Ok(this)
}

#[method(Range, "begin", effect = reads)]
fn begin(this: RRange) -> Value {
    this.begin()
}

#[method(Range, "end", effect = reads)]
fn end(this: RRange) -> Value {
    this.end()
}

#[method(Range, "exclude_end?", effect = reads)]
fn excludes_end(this: RRange) -> bool {
    this.is_exclusive()
}

fn has_same_ends(vm: &mut Vm, this: RRange, other: Value, equality: Equality) -> Result<bool> {
    let Some(other) = RRange::from_value(vm, other).filter(|other| other.is_exclusive() == this.is_exclusive()) else {
        return Ok(false);
    };
    equality.test_parts(
        vm,
        this.value(),
        other.value(),
        [(this.begin(), other.begin()), (this.end(), other.end())].into_iter(),
    )
}

#[method(Range, "==")]
fn is_equal(vm: &mut Vm, this: RRange, other: Value) -> Result<bool> {
    has_same_ends(vm, this, other, Equality::Loose)
}

#[method(Range, "eql?")]
fn is_eql(vm: &mut Vm, this: RRange, other: Value) -> Result<bool> {
    has_same_ends(vm, this, other, Equality::Strict)
}

#[method(Range, "hash")]
fn hash(vm: &mut Vm, this: RRange) -> Result<u64> {
    hash_parts(vm, this.value(), 0, || [this.begin(), this.end(), this.is_exclusive().into()].into_iter())
}

fn join_ends(heap: &Heap, this: RRange, begin: RString, end: RString) -> Result<RString> {
    let text = begin.copy(heap);
    text.push_ascii(heap, if this.is_exclusive() { b"..." } else { b".." });
    text.append(heap, end).map(|()| text)
}

#[method(Range, "to_s")]
fn to_s(vm: &mut Vm, this: RRange) -> Result<RString> {
    let (begin, end) = (vm.stringify(this.begin())?, vm.stringify(this.end())?);
    join_ends(vm, this, begin, end)
}

#[method(Range, "inspect")]
fn inspect(vm: &mut Vm, this: RRange) -> Result<RString> {
    let show = |vm: &mut Vm, end: Value, other: Value| {
        if end.is_nil() && !other.is_nil() { Ok(RString::binary(vm, "")) } else { vm.inspect(end) }
    };
    let ends = vm.guard_recursion(sym!("inspect"), this, Value::NIL, |vm| {
        Ok((show(vm, this.begin(), this.end())?, show(vm, this.end(), this.begin())?))
    })?;
    let (begin, end) = ends.unwrap_or_else(|| (RString::ascii(vm, "(... "), RString::ascii(vm, " ...)")));
    join_ends(vm, this, begin, end)
}

/// Whether `left` comes before `right`, or equals it unless `strictly`. A `nil` is no bound at all.
fn precedes(vm: &mut Vm, left: Value, right: Value, strictly: bool) -> Result<bool> {
    Ok(try_compare(vm, left, right)?.is_some_and(|order| order.is_lt() || (order.is_eq() && !strictly)))
}

#[inline(always)]
fn covers_quickly(heap: &Heap, this: Value, [value, ..]: [Value; 3]) -> Option<Value> {
    let (range, value) = (RRange::from_value(heap, this)?, value.as_fixnum()?);
    let end = range.end().as_fixnum()? + i64::from(!range.is_exclusive());
    Some((range.begin().as_fixnum()?..end).contains(&value).into())
}

#[method(Range, "===", shortcut = covers_quickly)]
fn covers_value(vm: &mut Vm, this: RRange, value: Value) -> Result<bool> {
    if let Some(answer) = covers_quickly(vm, this.value(), [value; 3]) {
        return Ok(answer.is_truthy());
    }
    Ok((this.begin().is_nil() || precedes(vm, this.begin(), value, false)?)
        && (this.end().is_nil() || precedes(vm, value, this.end(), this.is_exclusive())?))
}

fn is_empty_between(vm: &mut Vm, begin: Value, end: Value, exclusive: bool) -> Result<bool> {
    Ok(!begin.is_nil() && !end.is_nil() && !precedes(vm, begin, end, exclusive)?)
}

#[method(Range, "cover?", shortcut = covers_quickly)]
fn covers(vm: &mut Vm, this: RRange, value: Value) -> Result<bool> {
    let Some(inner) = RRange::from_value(vm, value) else { return covers_value(vm, this, value) };
    if (!this.end().is_nil() && inner.end().is_nil())
        || (!this.begin().is_nil() && inner.begin().is_nil())
        || is_empty_between(vm, inner.begin(), inner.end(), inner.is_exclusive())?
        || (!inner.begin().is_nil() && !covers_value(vm, this, inner.begin())?)
    {
        return Ok(false);
    }
    let order = match (this.end().is_nil(), inner.end().is_nil()) {
        (true, true) => Some(Ordering::Equal),
        (true, false) => Some(Ordering::Greater),
        _ => try_compare(vm, this.end(), inner.end())?,
    };
    match (order, this.is_exclusive(), inner.is_exclusive()) {
        (Some(Ordering::Equal), outer, inner) => Ok(!outer || inner),
        (Some(Ordering::Less), false, true) => match vm.call(value, sym!("max"), &[]) {
            Ok(greatest) => Ok(!greatest.is_nil() && precedes(vm, greatest, this.end(), false)?),
            Err(error) if error.is_a(vm, vm.classes().type_error) => Ok(false),
            Err(error) => Err(error),
        },
        _ => Ok(order == Some(Ordering::Greater)),
    }
}

#[method(Range, "overlap?")]
fn overlaps(vm: &mut Vm, this: RRange, other: RRange) -> Result<bool> {
    for (first, second) in [(other, this), (this, other), (this, this), (other, other)] {
        if is_empty_between(vm, first.begin(), second.end(), second.is_exclusive())? {
            return Ok(false);
        }
    }
    for (own, others) in [(this.begin(), other.begin()), (this.end(), other.end())] {
        if !own.is_nil() && !others.is_nil() {
            return Ok(try_compare(vm, own, others)?.is_some());
        }
    }
    Ok(true)
}

/// Whether membership is a matter of comparing with the ends.
#[method(Primitive, "range_linear?", singleton)]
fn is_linear(vm: &mut Vm, range: RRange) -> Result<bool> {
    let ends = [range.begin(), range.end()];
    if ends.iter().any(|&end| is_numeric(vm, end) || vm.is_a(end, vm.classes().time)) {
        return Ok(true);
    }
    ends.into_iter().try_fold(false, |found, end| {
        Ok(found || vm.try_call(end, sym!("to_int"), &[])?.is_some_and(Value::is_integer))
    })
}

#[method(Primitive, "range_covers?", singleton)]
fn range_covers(vm: &mut Vm, range: RRange, value: Value) -> Result<bool> {
    covers_value(vm, range, value)
}

#[cold]
fn iteration_error(heap: &Heap, start: Value) -> Error {
    heap.type_error(format!("can't iterate from {}", heap.class_name(start)))
}

#[method(Primitive, "range_check_discrete", singleton)]
fn check_discrete(vm: &mut Vm, start: Value) -> Result<()> {
    if vm.responds_to(start, sym!("succ"))? { Ok(()) } else { Err(iteration_error(vm, start)) }
}

#[method(Range, "size")]
fn size(vm: &mut Vm, this: RRange) -> Result {
    match (this.begin(), this.end()) {
        (begin, end) if begin.is_integer() && end.is_nil() => Ok(vm.float(f64::INFINITY)),
        (begin, end) if begin.is_integer() && is_numeric(vm, end) => {
            count_steps(vm, begin, end, 1.into(), this.is_exclusive())
        }
        (begin, _) => check_discrete(vm, begin).map(|()| Value::NIL),
    }
}

#[method(Primitive, "range_size", singleton)]
fn enumerator_size(vm: &mut Vm, range: RRange) -> Result {
    size(vm, range)
}

#[method(Primitive, "range_reverse_size", singleton)]
fn reverse_size(vm: &mut Vm, range: RRange) -> Result {
    match (range.begin(), range.end()) {
        (begin, end) if begin.is_nil() && end.is_integer() => Ok(vm.float(f64::INFINITY)),
        (begin, end) if begin.is_nil() || end.is_nil() || (begin.is_integer() && !is_numeric(vm, end)) => {
            Err(iteration_error(vm, end))
        }
        _ => size(vm, range).map_err(|error| {
            if error.is_a(vm, vm.classes().type_error) { iteration_error(vm, range.end()) } else { error }
        }),
    }
}

/// The Integers of a Range between two small ones, if its `each` is the built-in one.
#[method(Primitive, "range_integers", singleton)]
fn integers(heap: &Heap, range: RRange) -> Result<Option<RArray>> {
    let ends = range.begin().as_fixnum().zip(range.end().as_fixnum());
    let Some((begin, end)) = ends.filter(|_| heap.has_builtin_method(range.value(), sym!("each"))) else {
        return Ok(None);
    };
    let size = (end - begin).saturating_add((!range.is_exclusive()).into()).max(0) as usize;
    RArray::check_size(heap, size)?;
    let array = RArray::with_capacity(heap, size);
    array.resize(heap, size, Value::NIL);
    array.with_items_mut(heap, |items| {
        items.iter_mut().zip(begin..).for_each(|(slot, number)| *slot = Value::fixnum(number))
    });
    Ok(Some(array))
}

#[method(Primitive, "range_min", singleton)]
fn min(vm: &mut Vm, range: RRange) -> Result<Option<Value>> {
    let order = if range.end().is_nil() { Ordering::Less } else { compare(vm, range.begin(), range.end())? };
    Ok((order.is_lt() || (order.is_eq() && !range.is_exclusive())).then_some(range.begin()))
}

#[method(Primitive, "range_max", singleton)]
fn max(vm: &mut Vm, range: RRange) -> Result<Option<Value>> {
    let order = if range.begin().is_nil() { Ordering::Less } else { compare(vm, range.begin(), range.end())? };
    match Int::of(range.end()) {
        _ if order.is_gt() => Ok(None),
        _ if !range.is_exclusive() => Ok(Some(range.end())),
        None => Err(vm.type_error("cannot exclude non Integer end value")),
        Some(_) if order.is_eq() => Ok(None),
        Some(end) if range.begin().is_integer() || range.begin().is_nil() => {
            Ok(Some(end.subtract(vm, Int::ONE).value()))
        }
        Some(_) => Err(vm.type_error("cannot exclude end value with non Integer begin value")),
    }
}

/// Numbers the Floats in their order, so that they can be bisected like Integers.
#[method(Primitive, "float_ordinal", singleton)]
fn float_ordinal(number: f64) -> i64 {
    let magnitude = number.abs().to_bits() as i64;
    if number < 0.0 { -magnitude } else { magnitude }
}

#[method(Primitive, "ordinal_float", singleton)]
fn ordinal_float(vm: &mut Vm, ordinal: i64) -> Value {
    vm.float(f64::from_bits(ordinal.unsigned_abs()).copysign(ordinal as f64))
}

/// Which way a `bsearch` goes on after an answer that is neither true nor false.
#[method(Primitive, "bisect_direction", singleton)]
fn bisect_direction(vm: &mut Vm, answer: Value) -> Result<Ordering> {
    if !is_numeric(vm, answer) {
        return Err(vm.type_error(format!(
            "wrong argument type {} (must be numeric, true, false or nil)",
            vm.class_name(answer)
        )));
    }
    compare(vm, answer, 0.into())
}
