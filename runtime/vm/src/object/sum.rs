//! `+` on Strings and Arrays, and the last-use move: in `a + b + c`, the first sum is grown in place into the second.
//!
//! Invariant: the *open sum* is held by nothing but the register from which the next `+` takes its receiver. Only a call
//! that the compiler has marked with `continues_sum` opens one. Whatever could hand it to other code closes it: a change
//! to a method, the start of tracing, and a collection, with which `ObjectSpace.each_object` begins.

use super::{CodeRange, RArray, RString};
use crate::call::native::DirectEntry;
use crate::{Heap, Result, Value};

/// The room to leave after a sum that will be continued. The next operand is guessed to be like the shorter of these
/// two, and a sum that has outgrown such a guess doubles.
fn room(left: usize, right: usize, least: usize, has_outgrown: bool) -> usize {
    if has_outgrown { left + right } else { left.min(right).max(least) }
}

impl Heap {
    #[inline]
    pub(crate) fn close_sum(&self) -> Value {
        self.open_sum.replace(Value::UNDEFINED)
    }

    #[inline]
    fn take_open_sum(&self, candidate: Value) -> bool {
        self.open_sum.get() == candidate && self.close_sum() == candidate
    }
}

impl RString {
    /// `self + other`
    #[inline]
    pub fn sum(self, heap: &Heap, other: Self, is_continued: bool) -> Result<Self> {
        let (encoding, length) = (self.joint_encoding(heap, other)?, self.len() + other.len());
        let range = match (self.known_code_range(), other.known_code_range()) {
            (Some(CodeRange::Ascii), Some(CodeRange::Ascii)) => Some(CodeRange::Ascii),
            (Some(CodeRange::Valid), Some(CodeRange::Ascii | CodeRange::Valid))
            | (Some(CodeRange::Ascii), Some(CodeRange::Valid))
                if encoding.is_ascii_compatible() && !self.is_empty() && !other.is_empty() =>
            {
                Some(CodeRange::Valid)
            }
            _ => None,
        };
        let is_open = heap.take_open_sum(self.value());
        let sum = if is_open && length <= self.capacity() {
            self.set_encoding(encoding);
            self
        } else {
            let room = if is_continued { room(self.len(), other.len(), 24, is_open) } else { 0 };
            let sum = Self::with_capacity(heap, length + room, encoding);
            sum.push_bytes(heap, self.bytes(heap));
            sum
        };
        sum.push_bytes(heap, other.bytes(heap));
        sum.set_code_range(range);
        Ok(sum)
    }
}

impl RArray {
    /// `self + other`
    #[inline]
    pub fn sum(self, heap: &Heap, other: Self, is_continued: bool) -> Result<Self> {
        let length = self.len() + other.len();
        Self::check_size(heap, length)?;
        let is_open = heap.take_open_sum(self.value());
        let sum = if is_open && length <= self.capacity() {
            self
        } else {
            let room = if is_continued { room(self.len(), other.len(), 2, is_open) } else { 0 };
            let sum = Self::with_capacity(heap, (length + room).min(Self::MOST_ELEMENTS));
            sum.extend(heap, self.items(heap));
            sum
        };
        sum.extend(heap, other.items(heap));
        Ok(sum)
    }
}

/// Stands in for the direct entry of the built-in `String#+` and `Array#+`, at a call whose result is added to.
pub(crate) const OPENING_SUM: DirectEntry = DirectEntry { call: open_sum, least: 1, most: 1 };

extern "C" fn open_sum(heap: &Heap, left: Value, right: Value, _: Value, _: Value) -> Value {
    let strings = left.as_string().zip(right.as_string());
    let sum = match strings {
        Some((left, right)) => left.sum(heap, right, true).ok().map(RString::value),
        None => left.as_array().zip(right.as_array()).and_then(|(l, r)| l.sum(heap, r, true).ok()).map(RArray::value),
    };
    heap.open_sum.set(sum.unwrap_or(Value::UNDEFINED));
    heap.open_sum.get()
}
