//! Reading and writing the elements at indexes.

use jrun_vm::prelude::*;

use super::count_of;
use crate::enumerator::{get_method_name, sequence_parts};
use crate::nested;
use crate::range::Bounds;

/// What `[]` accepts as its only argument.
#[derive(Clone, Copy)]
pub enum Index {
    At(i64),
    Within(Bounds),
    /// An arithmetic sequence, with its bounds and its stride.
    Stepped(Value, Bounds, i64),
}

impl FromValue for Index {
    #[inline(always)]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        value.as_fixnum().map(Self::At).or_else(|| Bounds::exactly(heap, value).map(Self::Within))
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        if RRange::from_value(vm, value).is_some() {
            return vm.coerce(value).map(Self::Within);
        }
        let Some([begin, end, stride, exclusive]) = sequence_parts(vm, value) else {
            return match Bounds::from_range_like(vm, value)? {
                Some(bounds) => Ok(Self::Within(bounds)),
                None => vm.coerce(value).map(Self::At),
            };
        };
        let stride = vm.coerce(stride)?;
        Ok(Self::Stepped(value, Bounds::new(vm, begin, end, exclusive.is_truthy())?, stride))
    }
}

impl Index {
    /// The position, where nothing else is accepted.
    #[inline]
    pub fn position(self, heap: &Heap) -> Result<i64> {
        match self {
            Self::At(index) => Ok(index),
            Self::Within(_) => Err(heap.type_error("no implicit conversion of Range into Integer")),
            Self::Stepped(sequence, ..) => Err(heap.conversion_error(sequence, "Integer")),
        }
    }
}

/// `index`, counted from the end if it is negative. It may lie beyond the end.
#[inline(always)]
pub fn from_start(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok()
}

/// The positions that `[start, count]` covers.
#[inline]
pub fn span(start: i64, count: i64, length: usize) -> Option<std::ops::Range<usize>> {
    let start = from_start(start, length).filter(|&start| start <= length)?;
    Some(start..start + usize::try_from(count).ok()?.min(length - start))
}

#[method(Array, "[]", "slice")]
fn element(heap: &Heap, this: RArray, index: Index, count: Option<i64>) -> Result {
    let positions = match (index, count) {
        (Index::At(index), None) => return Ok(this.at(index)),
        (index, Some(count)) => span(index.position(heap)?, count, this.len()),
        (Index::Within(bounds), None) => bounds.within(this.len()),
        (Index::Stepped(sequence, bounds, stride), None) => {
            return stepped(heap, this, sequence, bounds, stride).into_value(heap);
        }
    };
    Ok(positions.map(|positions| this.slice(heap, positions)).into())
}

#[cold]
fn stepped(heap: &Heap, this: RArray, sequence: Value, bounds: Bounds, stride: i64) -> Result<Option<RArray>> {
    let ascending = match bounds {
        _ if stride == 0 => return Err(heap.argument_error("slice step cannot be zero")),
        _ if stride > 0 => bounds,
        Bounds { begin, end, exclusive } => {
            Bounds { begin: end.map(|end| end.saturating_add(exclusive.into())), end: begin, exclusive: false }
        }
    };
    let fits = |positions: std::ops::Range<usize>| positions.start.max(positions.len()) <= this.len();
    if stride.unsigned_abs() > 1 && !ascending.unbounded(this.len()).is_some_and(fits) {
        let name = get_method_name(heap, sequence).unwrap_or(sym!("step"));
        return Err(heap.range_error(format!("(({bounds}).{name}({stride})) out of range")));
    }
    Ok(ascending.within(this.len()).map(|positions| match &this.items(heap)[positions] {
        items if stride > 0 => RArray::collect(heap, items.iter().copied().step_by(stride as usize)),
        items => RArray::collect(heap, items.iter().copied().rev().step_by(stride.unsigned_abs() as usize)),
    }))
}

#[method(Array, "at", effect = reads)]
fn at(this: RArray, index: i64) -> Value {
    this.at(index)
}

/// Where an assignment to `index` goes.
#[inline]
pub fn writable_position(heap: &Heap, this: RArray, index: i64) -> Result<usize> {
    from_start(index, this.len()).ok_or_else(|| {
        heap.index_error(format!("index {index} too small for array; minimum: {}", -(this.len() as i64)))
    })
}

#[inline]
fn check_position(heap: &Heap, position: usize) -> Result<()> {
    if position >= i64::MAX as usize / 8 {
        return Err(heap.index_error(format!("index {position} too big")));
    }
    RArray::check_size(heap, position + 1)
}

/// Replaces up to `count` elements from `start`, which may lie beyond the end.
pub fn splice(heap: &Heap, this: RArray, start: usize, count: usize, items: &[Value]) -> Result<()> {
    heap.check_frozen(this)?;
    check_position(heap, start.max(this.len()) + items.len())?;
    if start > this.len() {
        this.resize(heap, start, Value::NIL);
    }
    this.splice(heap, start..start + count.min(this.len() - start), items);
    Ok(())
}

#[method(Primitive, "array_store", singleton)]
fn store(heap: &Heap, array: RArray, index: i64, value: Value) -> Result {
    let position = writable_position(heap, array, index)?;
    check_position(heap, position)?;
    heap.check_frozen(array)?;
    array.set(heap, position, value);
    Ok(value)
}

#[method(Array, "[]=")]
fn assign(vm: &mut Vm, this: RArray, index: Value, second: Value, third: Option<Value>) -> Result {
    if let (Some(index), None) = (index.as_fixnum(), third) {
        return store(vm, this, index, second);
    }
    vm.check_frozen(this)?;
    let (start, count, value) = match (vm.coerce(index)?, third) {
        (Index::Within(bounds), None) => {
            let positions = bounds.demand(vm, this.len())?;
            (positions.start, positions.len(), second)
        }
        (index, None) => return store(vm, this, index.position(vm)?, second),
        (index, Some(value)) => {
            let (start, count): (i64, i64) = (index.position(vm)?, vm.coerce(second)?);
            let count = usize::try_from(count).map_err(|_| vm.index_error(format!("negative length ({count})")))?;
            (writable_position(vm, this, start)?, count, value)
        }
    };
    match vm.try_array(value)? {
        Some(items) if items == this => splice(vm, this, start, count, this.copy(vm).items(vm))?,
        Some(items) => splice(vm, this, start, count, items.items(vm))?,
        None => splice(vm, this, start, count, &[value])?,
    }
    Ok(value)
}

#[method(Array, "fetch")]
fn fetch(vm: &mut Vm, this: RArray, index: Value, default: Option<Value>, block: Option<Block>) -> Result {
    if default.is_some() && block.is_some() {
        vm.warn("block supersedes default value argument")?;
    }
    let position = vm.coerce(index)?;
    match (from_start(position, this.len()).and_then(|position| this.get(position)), block, default) {
        (Some(found), ..) | (None, None, Some(found)) => Ok(found),
        (None, Some(block), _) => vm.call_block(block, &[index]),
        (None, None, None) => {
            let length = this.len() as i64;
            Err(vm.index_error(format!("index {position} outside of array bounds: {}...{length}", -length)))
        }
    }
}

#[method(Array, "fetch_values")]
fn fetch_values(vm: &mut Vm, this: RArray, indexes: &[Value], block: Option<Block>) -> Result<RArray> {
    let values = RArray::with_capacity(vm, indexes.len());
    for &index in indexes {
        let value = fetch(vm, this, index, None, block)?;
        values.push(vm, value);
    }
    Ok(values)
}

#[method(Array, "values_at")]
fn values_at(vm: &mut Vm, this: RArray, indexes: &[Value]) -> Result<RArray> {
    let values = RArray::with_capacity(vm, indexes.len());
    for &index in indexes {
        match vm.coerce(index)? {
            Index::Within(bounds) => {
                let positions = bounds.demand(vm, this.len())?;
                RArray::check_size(vm, values.len().saturating_add(positions.len()))?;
                positions.for_each(|position| values.push(vm, this.get(position)));
            }
            index => values.push(vm, this.at(index.position(vm)?)),
        }
    }
    Ok(values)
}

#[method(Array, "dig")]
fn dig(vm: &mut Vm, this: RArray, index: i64, keys: &[Value]) -> Result {
    nested::dig(vm, this.at(index), keys)
}

#[method(Array, "first")]
fn first(heap: &Heap, this: RArray, count: Option<i64>) -> Result {
    let Some(count) = count else { return Ok(this.at(0)) };
    Ok(this.slice(heap, 0..count_of(heap, count, "negative array size")?.min(this.len())).value())
}

#[method(Array, "last")]
fn last(heap: &Heap, this: RArray, count: Option<i64>) -> Result {
    let Some(count) = count else { return Ok(this.at(-1)) };
    Ok(this.slice(heap, this.len().saturating_sub(count_of(heap, count, "negative array size")?)..this.len()).value())
}

#[method(Array, "take")]
fn take(heap: &Heap, this: RArray, count: i64) -> Result<RArray> {
    Ok(this.slice(heap, 0..count_of(heap, count, "attempt to take negative size")?.min(this.len())))
}

#[method(Array, "drop")]
fn drop(heap: &Heap, this: RArray, count: i64) -> Result<RArray> {
    Ok(this.slice(heap, count_of(heap, count, "attempt to drop negative size")?.min(this.len())..this.len()))
}

#[method(Primitive, "array_slice", singleton)]
fn slice(heap: &Heap, array: RArray, start: i64, count: i64) -> RArray {
    array.slice(heap, span(start, count, array.len()).unwrap_or_default())
}
