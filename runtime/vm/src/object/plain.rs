//! Plain objects: a shape, inline slots, and an overflow for the variables that do not fit.
//!
//! A class may declare *fields*: hidden variables that every instance has in its first slots. Range, Struct, Rational
//! and Exception are built on them, so the compiled tier treats these like any other object.

use std::cell::Cell;

use super::ShapeId;
use crate::heap::{Header, Kind, handle};
use crate::{Heap, RModule, Tracer, Value};

/// Null, or the first of some slots that are all initialised and are preceded by their count.
#[repr(transparent)]
pub struct Overflow(Cell<*mut Value>);

impl Default for Overflow {
    fn default() -> Self {
        Self(Cell::new(std::ptr::null_mut()))
    }
}

/// The header's `extra` is the number of inline slots, which follow and start as `nil`.
#[repr(C)]
pub struct ObjectCell {
    pub header: Header,
    pub overflow: Overflow,
}

handle!(RObject, ObjectCell, Kind::Object, as_object);

impl Overflow {
    #[inline]
    fn slots(&self) -> &[Cell<Value>] {
        let first = self.0.get();
        if first.is_null() {
            &[]
        } else {
            // SAFETY: the invariant of the type.
            unsafe { std::slice::from_raw_parts(first.cast(), *first.cast::<usize>().sub(1)) }
        }
    }
}

impl RObject {
    /// An instance of `class`, whatever its allocator, with its fields `nil`.
    #[inline]
    pub fn new(heap: &Heap, class: RModule) -> Self {
        let (shape, inline_slots) = class.instance_layout(heap);
        Self::with_shape(heap, shape, inline_slots)
    }

    /// An instance of `class` with its first fields set.
    #[inline]
    pub fn with_fields(heap: &Heap, class: RModule, fields: &[Value]) -> Self {
        let object = Self::new(heap, class);
        object.inline().iter().zip(fields).for_each(|(slot, &field)| slot.set(field));
        object
    }

    #[inline(always)]
    pub fn with_shape(heap: &Heap, shape: ShapeId, inline_slots: u16) -> Self {
        Self(heap.allocate(inline_slots as usize * 8, |slots, _| {
            // SAFETY: the cell has room for these slots.
            (0..inline_slots as usize).for_each(|index| unsafe { slots.cast::<Value>().add(index).write(Value::NIL) });
            ObjectCell { header: Header::new(shape, Kind::Object, 0, inline_slots), overflow: Overflow::default() }
        }))
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a Header {
        &self.cell().header
    }

    #[inline(always)]
    fn inline<'a>(self) -> &'a [Cell<Value>] {
        // SAFETY: the header counts the slots that follow the cell. It is zero for a `Gc` seen as an object.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(1).cast(), self.header().extra.get() as usize) }
    }

    /// The field or variable in slot `index`; `nil` if there is none.
    #[inline(always)]
    pub fn field(self, index: usize) -> Value {
        let inline = self.inline();
        let slot = inline.get(index).or_else(|| self.cell().overflow.slots().get(index - inline.len()));
        slot.map_or(Value::NIL, Cell::get)
    }

    #[inline(always)]
    pub fn set_field(self, heap: &Heap, index: usize, value: impl Into<Value>) {
        let (inline, value) = (self.inline(), value.into());
        match inline.get(index) {
            Some(slot) => slot.set(value),
            None => self.set_overflow(heap, index - inline.len(), value),
        }
        heap.write_barrier(self.header(), value);
    }

    fn set_overflow(self, heap: &Heap, index: usize, value: Value) {
        let overflow = &self.cell().overflow;
        let old = overflow.slots();
        if index >= old.len() {
            let (start, room) = heap.allocate_payload::<Value>((index * 2).max(2) + 2);
            // SAFETY: the payload has `room` words: the count, then the slots.
            unsafe {
                start.cast::<usize>().write(room - 1);
                (1..room).for_each(|at| start.add(at).write(old.get(at - 1).map_or(Value::NIL, Cell::get)));
                overflow.0.set(start.add(1));
            }
            heap.remember(self.header());
        }
        overflow.slots()[index].set(value);
    }

    #[inline(always)]
    pub(crate) fn trace_contents(self, tracer: &mut Tracer<'_>) {
        self.inline().iter().for_each(|slot| tracer.mark(slot.get()));
        self.trace_overflow(tracer);
    }

    #[inline(always)]
    pub(crate) fn trace_overflow(self, tracer: &mut Tracer<'_>) {
        let slots = self.cell().overflow.slots();
        if !slots.is_empty() {
            tracer.mark_payload(slots.as_ptr() as usize);
            slots.iter().for_each(|slot| tracer.mark(slot.get()));
        }
    }
}

impl Value {
    /// The cell as an object with slots, if its shape describes its instance variables.
    #[inline(always)]
    pub fn as_ivar_holder(self) -> Option<RObject> {
        let header = self.header().filter(|h| h.kind == Kind::Object || h.kind as u8 >= Kind::Native as u8)?;
        Some(RObject(std::ptr::NonNull::from(header).cast()))
    }
}
