//! The memory behind an IO::Buffer and its slices.

use std::ops::Range;

use jrun_os::mapping::Mapping;
use jrun_vm::prelude::*;

pub enum Memory {
    /// The bytes of a String, which only this memory refers to unless the buffer is external.
    String(RString),
    Mapped(Mapping),
    /// Its owner has freed it, so every slice is invalid.
    Released,
}

impl Trace for Memory {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        if let Self::String(string) = self {
            string.trace(tracer);
        }
    }
}

impl Memory {
    pub fn as_slice<'a>(&'a self, heap: &'a Heap) -> &'a [u8] {
        match self {
            Self::String(string) => string.bytes(heap),
            Self::Mapped(mapping) => mapping.as_slice(),
            Self::Released => &[],
        }
    }

    /// Lets `change` overwrite the bytes in `range`. Returns `None` if they are read-only or out of bounds.
    pub fn modify<T>(&mut self, heap: &Heap, range: Range<usize>, change: impl FnOnce(&mut [u8]) -> T) -> Option<T> {
        match self {
            Self::String(string) if !string.value().is_frozen() => {
                string.with_bytes_mut(heap, |bytes| bytes.get_mut(range).map(change))
            }
            Self::Mapped(mapping) => mapping.as_mut_slice()?.get_mut(range).map(change),
            _ => None,
        }
    }
}
