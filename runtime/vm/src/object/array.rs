//! Arrays. The elements lie in the object while they fit, and otherwise in a payload, which slices may share.
//!
//! `items` may point into the middle of the storage, so removing from either end takes constant time.

use std::cell::Cell;
use std::ops::Range;

use super::ShapeId;
use crate::heap::{Header, Kind, LARGEST_EXACT, flags, handle, out_of_memory};
use crate::{Heap, RModule, Result, Tracer, Value};

/// The header's `extra` is a lower bound on the free slots before `items`.
#[repr(C)]
pub struct ArrayCell {
    pub header: Header,
    pub length: Cell<u32>,
    /// The slots from `items` on that may be written. It is zero while the storage is shared.
    pub capacity: Cell<u32>,
    pub items: Cell<*mut Value>,
}

handle!(RArray, ArrayCell, Kind::Array, as_array);

impl RArray {
    pub const MOST_INLINE: usize = (LARGEST_EXACT - size_of::<ArrayCell>()) / 8;
    /// The inline capacity of `[]`, which is usually about to grow.
    pub const EMPTY_CAPACITY: usize = 3;
    pub(crate) const MOST_ELEMENTS: usize = i32::MAX as usize;

    #[inline]
    pub fn new(heap: &Heap) -> Self {
        Self::with_capacity(heap, Self::EMPTY_CAPACITY)
    }

    /// An empty instance of a subclass.
    pub fn with_class(heap: &Heap, class: RModule) -> Self {
        let array = Self::new(heap);
        array.header().shape.set(class.bare_shape(heap));
        array
    }

    /// An Array for the runtime's own use, which `ObjectSpace` does not show.
    pub fn hidden(heap: &Heap, capacity: usize) -> Self {
        let array = Self::with_capacity(heap, capacity);
        array.header().shape.set(ShapeId::HIDDEN);
        array
    }

    /// A size that a program chose must pass [`Self::check_size`] first.
    #[inline(always)]
    pub fn with_capacity(heap: &Heap, capacity: usize) -> Self {
        let inline = if capacity <= Self::MOST_INLINE { capacity } else { 0 };
        let array = Self(heap.allocate(inline * 8, |items, _| ArrayCell {
            header: Header::new(ShapeId::ARRAY, Kind::Array, 0, 0),
            length: Cell::new(0),
            capacity: Cell::new(inline as u32),
            items: Cell::new(items.cast()),
        }));
        if inline != capacity {
            array.reallocate(heap, 0, capacity);
        }
        array
    }

    /// Fails as Ruby does if no Array can have `size` elements.
    pub fn check_size(heap: &Heap, size: usize) -> Result<()> {
        match size {
            0..=Self::MOST_ELEMENTS => Ok(()),
            _ if size > i64::MAX as usize / 8 => Err(heap.argument_error("array size too big")),
            _ => Err(heap.no_memory_error()),
        }
    }

    #[inline]
    pub fn from_slice(heap: &Heap, items: &[Value]) -> Self {
        let array = Self::with_capacity(heap, if items.is_empty() { Self::EMPTY_CAPACITY } else { items.len() });
        // SAFETY: the new storage has room for the items.
        unsafe { array.cell().items.get().copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        array.cell().length.set(items.len() as u32);
        array
    }

    #[inline]
    pub fn pair(heap: &Heap, first: impl Into<Value>, second: impl Into<Value>) -> Self {
        Self::from_slice(heap, &[first.into(), second.into()])
    }

    pub fn collect<T: Into<Value>>(heap: &Heap, items: impl IntoIterator<Item = T>) -> Self {
        let items = items.into_iter();
        Self::collect_expecting(heap, items.size_hint().0.max(1), items)
    }

    /// The same, with room for `count` items from the start.
    #[inline]
    pub fn collect_expecting<T: Into<Value>>(heap: &Heap, count: usize, mut items: impl Iterator<Item = T>) -> Self {
        let (array, mut length) = (Self::with_capacity(heap, count), 0);
        let slots = array.cell().items.get();
        for item in items.by_ref().take(count) {
            // SAFETY: there is room. Nothing collects while the heap is borrowed, so the storage is young and needs no barrier.
            unsafe { slots.add(length).write(item.into()) };
            length += 1;
        }
        array.cell().length.set(length as u32);
        if length == count {
            items.for_each(|item| array.push(heap, item));
        }
        array
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a Header {
        &self.cell().header
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.cell().length.get() as usize
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.cell().capacity.get() as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn items(self, _heap: &Heap) -> &[Value] {
        self.unbounded_items()
    }

    #[inline(always)]
    pub(crate) fn unbounded_items<'a>(self) -> &'a [Value] {
        // SAFETY: the first `length` slots are initialised, and storage outlives every slice that does not span a poll.
        unsafe { std::slice::from_raw_parts(self.cell().items.get(), self.len()) }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Option<Value> {
        self.unbounded_items().get(index).copied()
    }

    /// `array[index]`
    #[inline(always)]
    pub fn at(self, index: i64) -> Value {
        self.get(if index < 0 { index + self.len() as i64 } else { index } as usize).unwrap_or(Value::NIL)
    }

    /// The elements, read one by one against the current length, so the loop may run Ruby code.
    pub fn iter(self) -> impl Iterator<Item = Value> {
        (0..).map_while(move |index| self.get(index))
    }

    /// Lets `change` rearrange or overwrite the elements. It must not touch this Array in another way.
    pub fn with_items_mut<T>(self, heap: &Heap, change: impl FnOnce(&mut [Value]) -> T) -> T {
        self.reserve(heap, 0);
        heap.remember(self.header());
        // SAFETY: the storage is not shared, and the slice does not outlive the call.
        change(unsafe { std::slice::from_raw_parts_mut(self.cell().items.get(), self.len()) })
    }

    /// Stores at `index`, filling any gap with `nil`.
    #[inline(always)]
    pub fn set(self, heap: &Heap, index: usize, value: impl Into<Value>) {
        if index >= self.len() || self.header().has(flags::SHARED) {
            self.resize(heap, self.len().max(index + 1), Value::NIL);
        }
        self.store(heap, index, value.into());
    }

    /// `index` is below the capacity.
    #[inline(always)]
    fn store(self, heap: &Heap, index: usize, value: Value) {
        debug_assert!(index < self.capacity());
        let slot = self.cell().items.get().wrapping_add(index);
        // SAFETY: the slot is within the capacity.
        unsafe { slot.write(value) };
        heap.slot_barrier(self.header(), self.len(), slot, value);
    }

    #[inline(always)]
    pub fn push(self, heap: &Heap, value: impl Into<Value>) {
        let length = self.len();
        self.reserve(heap, 1);
        self.store(heap, length, value.into());
        self.cell().length.set(length as u32 + 1);
    }

    #[inline]
    pub fn extend(self, heap: &Heap, items: &[Value]) {
        if items.is_empty() {
            return;
        }
        self.reserve(heap, items.len());
        if items.len() <= Self::MOST_INLINE || items.len() < self.len() / 4 {
            return items.iter().for_each(|&item| self.push(heap, item));
        }
        // SAFETY: there is room after the elements, and `items` cannot lie there.
        unsafe { self.cell().items.get().add(self.len()).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.cell().length.update(|length| length + items.len() as u32);
        heap.remember(self.header());
    }

    #[inline]
    pub fn pop(self) -> Option<Value> {
        let last = self.get(self.len().checked_sub(1)?);
        self.truncate(self.len() - 1);
        last
    }

    #[inline]
    pub fn truncate(self, length: usize) {
        self.cell().length.set(length.min(self.len()) as u32);
    }

    #[inline]
    pub fn shift(self) -> Option<Value> {
        let first = self.get(0)?;
        self.drop_front(1);
        Some(first)
    }

    #[inline]
    pub(crate) fn drop_front(self, count: usize) {
        let (cell, count) = (self.cell(), count.min(self.len()));
        cell.items.update(|items| items.wrapping_add(count));
        cell.length.update(|length| length - count as u32);
        cell.capacity.update(|capacity| capacity.saturating_sub(count as u32));
        cell.header.extra.update(|room| (room as usize + count).min(u16::MAX as usize) as u16);
    }

    pub fn unshift(self, heap: &Heap, value: Value) {
        let cell = self.cell();
        if cell.header.extra.get() == 0 || cell.header.has(flags::SHARED) {
            self.reallocate(heap, (self.len() / 2 + 2).min(u16::MAX as usize), self.len() + self.len() / 4);
        }
        cell.header.extra.update(|room| room - 1);
        cell.items.update(|items| items.wrapping_sub(1));
        cell.length.update(|length| length + 1);
        cell.capacity.update(|capacity| capacity + 1);
        self.store(heap, 0, value);
    }

    pub fn resize(self, heap: &Heap, length: usize, filler: Value) {
        let old = self.len();
        self.reserve(heap, length.saturating_sub(old));
        // SAFETY: the capacity now covers `length`.
        (old..length).for_each(|index| unsafe { self.cell().items.get().add(index).write(filler) });
        self.cell().length.set(length as u32);
        heap.write_barrier(self.header(), filler);
    }

    /// Replaces the elements in `range`, which lies within the Array, by `items`, which may be its own.
    pub fn splice(self, heap: &Heap, range: Range<usize>, items: &[Value]) {
        if items.is_empty() && range.start == 0 {
            return self.drop_front(range.end);
        } else if range.end == self.len() && (range.is_empty() || items.is_empty()) {
            self.truncate(range.start);
            return self.extend(heap, items);
        }
        let own = self.unbounded_items().as_ptr_range();
        if own.contains(&items.as_ptr()) {
            return self.splice(heap, range, Self::from_slice(heap, items).items(heap));
        }
        let (old, length) = (self.len(), self.len() - range.len() + items.len());
        self.resize(heap, old.max(length), Value::NIL);
        self.with_items_mut(heap, |all| {
            all.copy_within(range.end..old, range.start + items.len());
            all[range.start..range.start + items.len()].copy_from_slice(items);
        });
        self.truncate(length);
    }

    /// A new Array of the elements in `range`, which lies within this one. A long one shares the storage.
    pub fn slice(self, heap: &Heap, range: Range<usize>) -> Self {
        let items = &self.items(heap)[range];
        // Sharing makes the next write copy the whole, so it must not be much more than what sharing saves.
        let cheap = self.header().has(flags::SHARED | flags::FROZEN) || items.len() >= self.len() / 2;
        if items.len() <= Self::MOST_INLINE * 2 || !cheap {
            return Self::from_slice(heap, items);
        }
        let slice = Self::with_capacity(heap, 0);
        slice.cell().items.set(items.as_ptr().cast_mut());
        slice.cell().length.set(items.len() as u32);
        for sharer in [self, slice] {
            sharer.header().set(flags::SHARED, true);
            sharer.cell().capacity.set(0);
        }
        slice
    }

    pub fn copy(self, heap: &Heap) -> Self {
        self.slice(heap, 0..self.len())
    }

    /// Takes the elements of `other` without copying them, if it is long enough for that to pay.
    pub fn share(self, heap: &Heap, other: Self) -> bool {
        if other.len() <= Self::MOST_INLINE * 8 {
            return false;
        }
        let (cell, copy) = (self.cell(), other.copy(heap).cell());
        cell.items.set(copy.items.get());
        cell.length.set(copy.length.get());
        cell.capacity.set(0);
        cell.header.set(flags::SHARED, true);
        heap.remember(&cell.header);
        true
    }

    /// Makes the storage this Array's own, with room for `additional` more elements.
    #[inline(always)]
    pub fn reserve(self, heap: &Heap, additional: usize) {
        let needed = self.len() + additional;
        if needed > self.capacity() {
            let roomy = if additional == 0 { 0 } else { (self.len() * 2).clamp(7, Self::MOST_ELEMENTS) };
            self.reallocate(heap, 0, needed.max(roomy));
        }
    }

    #[inline(never)]
    fn reallocate(self, heap: &Heap, front_room: usize, capacity: usize) {
        if capacity > Self::MOST_ELEMENTS {
            out_of_memory();
        }
        let (start, room) = heap.allocate_payload::<Value>(front_room + capacity);
        let (cell, items) = (self.cell(), start.wrapping_add(front_room));
        // SAFETY: the new payload has room for all the elements after `front_room`.
        unsafe { items.copy_from_nonoverlapping(cell.items.get(), self.len()) };
        cell.items.set(items);
        cell.capacity.set((room - front_room) as u32);
        cell.header.extra.set(front_room as u16);
        cell.header.set(flags::SHARED, false);
        heap.remember(&cell.header);
    }

    #[inline(always)]
    pub(crate) fn trace_contents(self, tracer: &mut Tracer<'_>) {
        let items = self.cell().items.get() as usize;
        if items != self.0.as_ptr() as usize + size_of::<ArrayCell>() {
            tracer.mark_payload(items);
        }
        tracer.mark_all(self.unbounded_items());
    }
}
