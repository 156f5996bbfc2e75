//! Marking: how each kind of cell, and Rust data, shows the collector what it holds.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::{Heap, Kind, flags, gc};
use crate::Value;
use crate::object::ShapeId;

/// Rust data that may hold Ruby values. [`trace_fields!`](crate::trace_fields) implements it for a struct.
///
/// A destructor must not touch other Ruby objects: they may be gone.
pub trait Trace {
    const HAS_WEAK_REFERENCES: bool = false;

    fn trace(&self, tracer: &mut Tracer<'_>);

    /// Called after each collection if `HAS_WEAK_REFERENCES`, to drop the untraced values that have died.
    fn forget_dead(&self, _liveness: &Liveness<'_>) {}
}

/// Implements [`Trace`] by tracing the named fields: `trace_fields!(Pair: left, right)`, or `trace_fields!(Plain)`.
#[macro_export]
macro_rules! trace_fields {
    ($type:ty $(: $($field:tt),+)?) => {
        impl $crate::Trace for $type {
            fn trace(&self, _tracer: &mut $crate::Tracer<'_>) {
                $($($crate::Trace::trace(&self.$field, _tracer);)+)?
            }
        }
    };
}

/// What survived the collection that is ending.
pub struct Liveness<'a> {
    pub(super) heap: &'a Heap,
    pub(super) major: bool,
}

impl Liveness<'_> {
    #[inline]
    pub fn is_alive(&self, value: Value) -> bool {
        // A weak table would otherwise find another Symbol under the id of one that has died.
        !value.pin_symbol().is_pointer() || self.heap.space.is_marked(value.bits() as usize)
    }

    /// Whether old objects may have died too.
    pub fn is_major(&self) -> bool {
        self.major
    }

    pub fn interrupts(&self) -> &crate::Interrupts {
        &self.heap.interrupts
    }
}

pub struct Tracer<'a> {
    heap: &'a Heap,
    pending: Vec<Value>,
    last_shape: ShapeId,
    /// The cells that were allocated when a major collection began, among those that stacks point to.
    pub(super) stack_roots: Option<foldhash::HashSet<usize>>,
    pub(super) gathering: bool,
    code_addresses: Range<usize>,
    /// The ids of the Symbols that a major collection has met, among those that can die.
    pub(super) symbols: Option<foldhash::HashSet<u32>>,
    /// Stale words on a stack are no fault for the verifier.
    pub(super) ignores_stacks: bool,
    has_marked_payload: bool,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(heap: &'a Heap) -> Self {
        let pending = Vec::with_capacity(1024);
        let code_addresses = heap.compiled_tier().map_or(0..0, |tier| tier.code_addresses());
        Self {
            heap,
            pending,
            last_shape: ShapeId::HIDDEN,
            stack_roots: None,
            gathering: false,
            code_addresses,
            symbols: None,
            ignores_stacks: false,
            has_marked_payload: false,
        }
    }

    /// Whether old objects must be marked again.
    pub fn is_major(&self) -> bool {
        self.stack_roots.is_some()
    }

    #[inline(always)]
    pub fn mark(&mut self, value: Value) {
        if !value.is_pointer() {
            self.mark_symbol(value.bits());
        } else if self.heap.space.mark(value.bits() as usize) {
            self.pending.push(value);
        }
    }

    #[inline(always)]
    fn mark_symbol(&mut self, bits: u64) {
        if let Some(id) = Value::mortal_symbol_in(bits) {
            self.note_symbol(id);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_symbol(&mut self, id: u32) {
        self.symbols.iter_mut().for_each(|symbols| _ = symbols.insert(id));
    }

    /// What kind of cell scanning `owner` marks, if it marks any.
    pub(super) fn first_unmarked_in(&mut self, owner: Value) -> Option<String> {
        self.has_marked_payload = false;
        self.scan(owner);
        let payload = self.has_marked_payload.then(|| "payload".to_owned());
        self.pending.pop().map(|missed| self.heap.describe_cell(missed)).or(payload)
    }

    #[inline]
    pub fn mark_all(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.mark(value));
    }

    /// Marks the payload that `address` points into or to the end of.
    #[inline]
    pub(crate) fn mark_payload(&mut self, address: usize) {
        if let Some(cell) = self.heap.space.cell_containing(address.wrapping_sub(1)) {
            self.has_marked_payload |= self.heap.space.mark(cell);
        }
    }

    /// Marks whatever the words in `start..end` may point to.
    ///
    /// # Safety
    /// The range must be readable and aligned.
    pub(crate) unsafe fn mark_conservatively(&mut self, start: usize, end: usize) {
        for address in (start..end).step_by(8) {
            // SAFETY: the caller's promise. The read is volatile because the compiler owns these words.
            self.mark_word(unsafe { std::ptr::read_volatile(address as *const usize) });
        }
    }

    /// Marks whatever an arbitrary word may point to.
    pub fn mark_word(&mut self, word: usize) {
        let space = &self.heap.space;
        if self.ignores_stacks {
            return;
        }
        self.mark_symbol(word as u64);
        if self.code_addresses.contains(&word) && self.is_major() && !self.gathering {
            return self.mark(self.heap.compiled_tier().and_then(|tier| tier.owner_of_code(word)).into());
        }
        let Some(inside) = space.cell_containing(word).or_else(|| space.cell_containing(word.wrapping_sub(1))) else {
            return;
        };
        // A loop over a slice may keep only the pointer to its end, which is the start of the next cell.
        let before = space.cell_containing(word - 1).filter(|&cell| cell != inside);
        for cell in [Some(inside), before].into_iter().flatten() {
            let allocated = match &mut self.stack_roots {
                Some(roots) if self.gathering => {
                    roots.extend(space.allocated_cell(cell));
                    continue;
                }
                Some(roots) => roots.contains(&cell),
                None => space.allocated_cell(cell).is_some(),
            } && !(self.heap.options.verifies_heap && self.heap.is_in_quarantine(cell));
            // SAFETY: it is used only if the cell is allocated.
            let value = unsafe { Value::from_bits(cell as u64) };
            if allocated
                && (cell == inside || [Kind::Payload, Kind::Array, Kind::String].iter().any(|&k| value.is_kind(k)))
            {
                self.mark(value);
            }
        }
    }

    pub(super) fn drain(&mut self) {
        // Cells wait a few turns in a ring, so that each is in the cache by the time that it is scanned.
        let mut ring = [Value::NIL; 8];
        let (mut turn, mut idle) = (0, 0);
        while idle <= ring.len() {
            let next = self.pending.pop();
            idle = if next.is_some() { 0 } else { idle + 1 };
            next.into_iter().for_each(prefetch);
            let ready = std::mem::replace(&mut ring[turn % 8], next.unwrap_or_default());
            self.scan(ready);
            turn += 1;
        }
    }

    /// Marks what `value` holds, and makes it old.
    #[inline(always)]
    pub(crate) fn scan(&mut self, value: Value) {
        let Some(header) = value.header() else { return };
        header.set(flags::OLD | flags::WATCHED, true);
        if header.shape.get() != self.last_shape {
            self.last_shape = header.shape.get();
            self.mark(self.heap.shapes.class_if_alive(self.last_shape).into());
        }
        if let Some(object) = value.as_object() {
            return object.trace_contents(self);
        }
        if let Some(array) = value.as_array() {
            array.trace_contents(self);
        } else if let Some(string) = value.as_string() {
            string.trace_contents(self);
        } else if let Some(hash) = value.as_hash() {
            hash.trace_contents(self);
        } else if let Some(record) = value.as_heap_record() {
            record.trace_contents(self);
        } else if let Some(holder) = value.as_ivar_holder() {
            holder.trace_overflow(self);
            gc::trace_data(value, self);
        } else if header.kind == Kind::Dead {
            super::used_after_death();
        } else if header.kind as u8 > Kind::Dead as u8 {
            return crate::object::moved::trace_moved_contents(value, self);
        }
        if header.has(flags::SIDE_IVARS) {
            self.mark(self.heap.side_ivars.borrow().get(value).copied().into());
        }
    }
}

#[inline(always)]
fn prefetch(_cell: Value) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_cell.bits() as *const i8)
    };
}

impl Trace for Value {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(*self);
    }
}

impl<T: Trace + Copy> Trace for Cell<T> {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.get().trace(tracer);
    }
}

impl<T: Trace> Trace for OnceCell<T> {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.get().into_iter().for_each(|item| item.trace(tracer));
    }
}

impl<T: Trace> Trace for RefCell<T> {
    const HAS_WEAK_REFERENCES: bool = T::HAS_WEAK_REFERENCES;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.borrow().trace(tracer);
    }

    fn forget_dead(&self, liveness: &Liveness<'_>) {
        self.borrow().forget_dead(liveness);
    }
}

impl<T: Trace + ?Sized> Trace for Box<T> {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        (**self).trace(tracer);
    }
}

impl<A: Trace, B: Trace> Trace for (A, B) {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.trace(tracer);
        self.1.trace(tracer);
    }
}

macro_rules! trace_sequences {
    ($($sequence:ty),*) => {$(
        impl<T: Trace> Trace for $sequence {
            fn trace(&self, tracer: &mut Tracer<'_>) {
                self.iter().for_each(|item| item.trace(tracer));
            }
        }
    )*};
}

trace_sequences!([T], Vec<T>, VecDeque<T>, Option<T>);

macro_rules! trace_maps {
    ($($map:ty),*) => {$(
        impl<K: Trace, V: Trace, S> Trace for $map {
            fn trace(&self, tracer: &mut Tracer<'_>) {
                for (key, value) in self {
                    key.trace(tracer);
                    value.trace(tracer);
                }
            }
        }
    )*};
}

trace_maps!(HashMap<K, V, S>, indexmap::IndexMap<K, V, S>);

macro_rules! trace_nothing {
    ($($plain:ty),*) => {$(trace_fields!($plain);)*};
}

trace_nothing!((), bool, u8, u32, u64, i32, i64, usize, String, jrun_bytecode::Symbol, dashu_int::IBig);
