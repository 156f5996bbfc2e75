//! The variables that belong to a method's frame without being locals: `$~`, `$_` and flip-flops.
//!
//! One word in the record holds the last match. It is replaced by [`Specials`] if the frame needs any of the others.

use std::cell::Cell;

use super::activation::Link;
use super::{Activation, Record};
use crate::{Heap, Native, Value, Vm};

/// Where a frame keeps that word.
#[derive(Clone, Copy)]
pub enum SpecialSlot {
    /// In a record that has no parent.
    Record(Record),
    /// In a compiled frame whose record is not filled in.
    Bare(*const Cell<Value>),
}

#[derive(Default)]
struct Specials {
    last_match: Value,
    last_line: Value,
    flip_flops: Vec<u32>,
}

crate::trace_fields!(Specials: last_match, last_line);

impl SpecialSlot {
    fn get(self) -> Value {
        match self {
            Self::Record(record) => record.special.get(),
            // SAFETY: the frame is running.
            Self::Bare(slot) => unsafe { (*slot).get() },
        }
    }

    fn set(self, heap: &Heap, value: Value) {
        match self {
            Self::Record(record) => {
                record.special.set(value);
                heap.write_barrier(&record.header, value);
            }
            // SAFETY: the frame is running.
            Self::Bare(slot) => unsafe { (*slot).set(value) },
        }
    }

    #[inline]
    fn specials(self) -> Option<Native<Specials>> {
        self.get().header().filter(|header| header.shape.get() == crate::object::ShapeId::HIDDEN)?;
        self.get().as_native()
    }

    fn expand(self, heap: &Heap) -> Native<Specials> {
        self.specials().unwrap_or_else(|| {
            let specials = Native::hidden(heap, Specials { last_match: self.get(), ..Specials::default() });
            self.set(heap, specials.value());
            specials
        })
    }

    pub fn last_match(self, heap: &Heap) -> Value {
        self.specials().map_or_else(|| self.get(), |specials| specials.get(heap).last_match)
    }

    #[inline]
    pub fn set_last_match(self, heap: &Heap, value: Value) {
        match self.specials() {
            Some(specials) => specials.get_mut(heap).last_match = value,
            None => self.set(heap, value),
        }
    }
}

impl Vm {
    /// Runs the block that a Thread or a Fiber starts with, which does not share the word of its `home`.
    pub fn with_own_specials<T>(&mut self, home: Option<Record>, body: impl FnOnce(&mut Self) -> T) -> T {
        let own = Cell::new(Value::NIL);
        self.execution.own_specials.set(home.map(|home| (home, &raw const own)));
        let result = body(self);
        self.execution.own_specials.set(None);
        result
    }

    #[inline]
    fn special_slot(&self) -> Option<SpecialSlot> {
        match (self.frame_special_slot()?, self.execution.own_specials.get()) {
            (SpecialSlot::Record(record), Some((home, own))) if record == home => Some(SpecialSlot::Bare(own)),
            (slot, _) => Some(slot),
        }
    }

    /// Every match comes here, so it reads no more of a frame than it must.
    #[inline]
    fn frame_special_slot(&self) -> Option<SpecialSlot> {
        // SAFETY: no Ruby code runs meanwhile, so no activation ends.
        unsafe { Activation::chain(self.execution.activation.get()) }.find_map(|link| match link {
            Link::Interpreted(frame) => {
                let record = frame.record().current();
                (!record.function.is_builtin()).then(|| SpecialSlot::Record(record.home()))
            }
            Link::Compiled(anchor) => self.compiled_tier()?.special_slot(anchor),
            Link::Native(_) => None,
        })
    }

    /// `$~` of [`Self::caller`].
    pub fn last_match(&self) -> Value {
        self.special_slot().map_or(Value::NIL, |slot| slot.last_match(self))
    }

    pub fn set_last_match(&self, value: Value) {
        self.special_slot().into_iter().for_each(|slot| slot.set_last_match(self, value));
    }

    /// Sets the `$~` that the code of `record` reads.
    pub fn set_last_match_in(&self, record: Record, value: Value) {
        match self.execution.own_specials.get() {
            Some((home, own)) if record.home() == home => SpecialSlot::Bare(own).set_last_match(self, value),
            _ => SpecialSlot::Record(record.home()).set_last_match(self, value),
        }
    }

    /// `$_` of [`Self::caller`].
    pub fn last_line(&self) -> Value {
        self.special_slot().and_then(SpecialSlot::specials).map_or(Value::NIL, |specials| specials.get(self).last_line)
    }

    pub fn set_last_line(&self, value: Value) {
        self.special_slot().into_iter().for_each(|slot| slot.expand(self).get_mut(self).last_line = value);
    }

    pub(crate) fn flip_flop(&self, id: u32) -> bool {
        self.special_slot()
            .and_then(SpecialSlot::specials)
            .is_some_and(|specials| specials.get(self).flip_flops.contains(&id))
    }

    pub(crate) fn set_flip_flop(&self, id: u32, on: bool) {
        if let Some(slot) = self.special_slot() {
            let active = &mut slot.expand(self).get_mut(self).flip_flops;
            active.retain(|&other| other != id);
            active.extend(on.then_some(id));
        }
    }
}
