//! Rust values in the collected heap.

use std::any::TypeId;
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

use super::{Header, Heap, Kind, Liveness, Trace, Tracer};
use crate::object::{Overflow, ShapeId};
use crate::{RModule, Value};

struct Operations {
    type_id: TypeId,
    type_name: fn() -> &'static str,
    trace: unsafe fn(*const (), &mut Tracer<'_>),
    forget_dead: unsafe fn(*const (), &Liveness<'_>),
    drop: unsafe fn(*mut ()),
}

/// It starts like an object with no inline slots, so that instance variables work alike.
#[repr(C)]
pub struct GcCell<T> {
    header: Header,
    overflow: Overflow,
    operations: &'static Operations,
    pub data: T,
}

/// A shared reference to a `T` in the heap. Whoever stores a value in its cells must go through [`Gc::write`].
#[repr(transparent)]
pub struct Gc<T>(NonNull<GcCell<T>>);

impl<T: Trace + 'static> Gc<T> {
    const OPERATIONS: &'static Operations = &Operations {
        type_id: TypeId::of::<T>(),
        type_name: std::any::type_name::<T>,
        // SAFETY: it is called only with the data of a `GcCell<T>`.
        trace: |data, tracer| unsafe { (*data.cast::<T>()).trace(tracer) },
        // SAFETY: as above.
        forget_dead: |data, liveness| unsafe { (*data.cast::<T>()).forget_dead(liveness) },
        // SAFETY: as above, and only once.
        drop: |data| unsafe { data.cast::<T>().drop_in_place() },
    };

    /// An object that Ruby code never sees.
    pub fn hidden(heap: &Heap, data: T) -> Self {
        Self::with_header(heap, Header::new(ShapeId::HIDDEN, Kind::Native, 0, 0), data)
    }

    /// An instance of `class`.
    pub fn new(heap: &Heap, class: RModule, data: T) -> Self {
        Self::with_header(heap, Header::new(class.bare_shape(heap), Kind::Native, 0, 0), data)
    }

    #[inline]
    pub(crate) fn with_header(heap: &Heap, header: Header, data: T) -> Self {
        const { assert!(align_of::<T>() <= 8, "cells are aligned to eight bytes: box the field that needs more") };
        let cell = GcCell { header, overflow: Overflow::default(), operations: Self::OPERATIONS, data };
        let gc = Self(heap.allocate(0, |_, _| cell));
        if std::mem::needs_drop::<T>() {
            heap.destructible.borrow_mut().push(gc.value());
        }
        if T::HAS_WEAK_REFERENCES {
            heap.weak_holders.borrow_mut().push(gc.value());
        }
        gc
    }
}

impl<T> Gc<T> {
    #[inline(always)]
    pub fn value(self) -> Value {
        // SAFETY: the handle addresses a live cell.
        unsafe { Value::from_bits(self.0.as_ptr() as u64) }
    }

    /// # Safety
    /// `value` must have come from a `Gc<T>` that is still alive.
    #[inline(always)]
    pub unsafe fn from_value(value: Value) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(value.bits() as *mut _) })
    }

    #[inline(always)]
    fn cell<'a>(self) -> &'a GcCell<T> {
        // SAFETY: the handle, or any pointer into the cell, keeps it alive.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn header<'a>(self) -> &'a Header
    where
        T: 'a,
    {
        &self.cell().header
    }

    /// The data, for as long as the reference stays on the stack.
    #[inline(always)]
    pub fn data<'a>(self) -> &'a T {
        &self.cell().data
    }

    /// The data, after the write barrier. It covers every store until the next poll.
    #[inline(always)]
    pub fn write(self, heap: &Heap) -> &T {
        heap.remember(&self.cell().header);
        self.data()
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.data()
    }
}

/// A Ruby object that wraps mutable Rust data. A borrow of the data cannot span a call that runs Ruby code.
#[repr(transparent)]
pub struct Native<T>(Gc<RefCell<T>>);

impl<T: Trace + 'static> Native<T> {
    pub fn new(heap: &Heap, class: RModule, data: T) -> Self {
        Self(Gc::new(heap, class, RefCell::new(data)))
    }

    /// An object that Ruby code never sees.
    pub fn hidden(heap: &Heap, data: T) -> Self {
        Self(Gc::hidden(heap, RefCell::new(data)))
    }
}

impl<T: 'static> Native<T> {
    #[inline(always)]
    pub fn value(self) -> Value {
        self.0.value()
    }

    #[inline]
    pub fn get(self, _heap: &Heap) -> Ref<'_, T> {
        self.0.data().borrow()
    }

    /// Takes the write barrier. Beware of borrowing one object twice, as in `a.replace(a)`.
    #[inline]
    pub fn get_mut(self, heap: &Heap) -> RefMut<'_, T> {
        self.0.write(heap).borrow_mut()
    }
}

macro_rules! pointer_like {
    ($name:ident) => {
        impl<T> Clone for $name<T> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> Hash for $name<T> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.0.hash(state);
            }
        }

        impl<T: 'static> From<$name<T>> for Value {
            #[inline(always)]
            fn from(handle: $name<T>) -> Self {
                handle.value()
            }
        }

        impl<T: 'static> Trace for $name<T> {
            fn trace(&self, tracer: &mut Tracer<'_>) {
                tracer.mark(self.value());
            }
        }
    };
}

pointer_like!(Gc);
pointer_like!(Native);

impl Value {
    #[inline]
    fn as_any_gc(self) -> Option<Gc<Cell<()>>> {
        // SAFETY: these kinds are all a `GcCell`, whose head does not depend on its data.
        self.header().filter(|header| header.kind as u8 >= Kind::Native as u8).map(|_| unsafe { Gc::from_value(self) })
    }

    #[inline]
    pub fn as_gc<T: 'static>(self) -> Option<Gc<T>> {
        let any = self.as_any_gc()?;
        (any.cell().operations.type_id == TypeId::of::<T>()).then_some(Gc(any.0.cast()))
    }

    #[inline]
    pub fn as_native<T: 'static>(self) -> Option<Native<T>> {
        self.as_gc().map(Native)
    }
}

/// Runs one of the type's operations on the data of `value`, if it is a `Gc`.
fn operate(value: Value, run: impl FnOnce(&Operations, *mut ())) {
    if let Some(any) = value.as_any_gc() {
        run(any.cell().operations, any.cell().data.as_ptr());
    }
}

pub(super) fn type_name(value: Value) -> Option<&'static str> {
    value.as_any_gc().map(|any| (any.cell().operations.type_name)())
}

pub(super) fn trace_data(value: Value, tracer: &mut Tracer<'_>) {
    // SAFETY: the operations are those of the data's type.
    operate(value, |operations, data| unsafe { (operations.trace)(data, tracer) });
}

pub(super) fn forget_dead(value: Value, liveness: &Liveness<'_>) {
    // SAFETY: the operations are those of the data's type.
    operate(value, |operations, data| unsafe { (operations.forget_dead)(data, liveness) });
}

/// # Safety
/// `value` must be unreachable, and not dropped before.
pub(super) unsafe fn drop_data(value: Value) {
    // SAFETY: the operations are those of the data's type, and nobody will use the data again.
    operate(value, |operations, data| unsafe { (operations.drop)(data) });
}
