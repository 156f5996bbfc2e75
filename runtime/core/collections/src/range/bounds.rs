//! A Range as an index into a sequence.

use std::fmt;
use std::ops::Range;

use jrun_vm::prelude::*;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub begin: Option<i64>,
    pub end: Option<i64>,
    pub exclusive: bool,
}

impl Bounds {
    pub fn new(vm: &mut Vm, begin: Value, end: Value, exclusive: bool) -> Result<Self> {
        let [begin, end] = [begin, end].map(Value::non_nil);
        let begin = begin.map(|begin| vm.coerce(begin)).transpose()?;
        Ok(Self { begin, end: end.map(|end| vm.coerce(end)).transpose()?, exclusive })
    }

    /// The bounds of an object that has `begin`, `end` and `exclude_end?` without being a Range.
    pub fn from_range_like(vm: &mut Vm, value: Value) -> Result<Option<Self>> {
        if !value.is_pointer() {
            return Ok(None);
        }
        let Some(begin) = vm.try_call(value, sym!("begin"), &[])? else { return Ok(None) };
        let Some(end) = vm.try_call(value, sym!("end"), &[])? else { return Ok(None) };
        let Some(exclusive) = vm.try_call(value, sym!("exclude_end?"), &[])? else { return Ok(None) };
        Self::new(vm, begin, end, exclusive.is_truthy()).map(Some)
    }

    /// The positions in a sequence of `length`, which may lie beyond its end; `None` if they begin before its start.
    #[inline]
    pub fn unbounded(self, length: usize) -> Option<Range<usize>> {
        let from_start = |index: i64| if index < 0 { index + length as i64 } else { index };
        let start = usize::try_from(from_start(self.begin.unwrap_or(0))).ok()?;
        let end = self.end.map_or(length as i64, |end| from_start(end).saturating_add((!self.exclusive).into()));
        Some(start..start.max(end.max(0) as usize))
    }

    /// The same, with an error in place of `None`.
    pub fn demand(self, heap: &Heap, length: usize) -> Result<Range<usize>> {
        self.unbounded(length).ok_or_else(|| heap.range_error(format!("{self} out of range")))
    }

    /// The positions that exist in a sequence of `length`; `None` if they begin outside it.
    #[inline]
    pub fn within(self, length: usize) -> Option<Range<usize>> {
        self.unbounded(length)
            .filter(|positions| positions.start <= length)
            .map(|positions| positions.start..positions.end.min(length))
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [begin, end] = [self.begin, self.end].map(|bound| bound.map(|bound| bound.to_string()).unwrap_or_default());
        write!(f, "{begin}{}{end}", if self.exclusive { "..." } else { ".." })
    }
}

impl FromValue for Bounds {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        let range = RRange::from_value(heap, value)?;
        let bound = |value: Value| if value.is_nil() { Some(None) } else { value.as_fixnum().map(Some) };
        Some(Self { begin: bound(range.begin())?, end: bound(range.end())?, exclusive: range.is_exclusive() })
    }

    fn coerce(vm: &mut Vm, value: Value) -> Result<Self> {
        let range: RRange = vm.coerce(value)?;
        Self::new(vm, range.begin(), range.end(), range.is_exclusive())
    }
}
