//! From a value to its class, and to itself as a class.

use crate::heap::Kind;
use crate::{Gc, Heap, RModule, Value};

impl Heap {
    #[inline(always)]
    pub fn class_of(&self, value: Value) -> RModule {
        // SAFETY: marking a cell marks the class of its shape, so a live value's class is alive.
        unsafe { self.shapes.class_if_alive(value.shape()).unwrap_unchecked() }
    }
}

impl Value {
    #[inline(always)]
    pub fn as_module(self) -> Option<RModule> {
        // SAFETY: the kind says what the cell is.
        self.is_kind(Kind::Module).then(|| unsafe { Gc::from_value(self) })
    }
}
