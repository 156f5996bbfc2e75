//! The word that starts every cell, and typed handles to cells.

use std::cell::Cell;

use crate::object::ShapeId;

/// How a cell is laid out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Kind {
    /// Storage that its owner traces, if it holds values at all.
    Payload,
    Float,
    Object,
    Array,
    String,
    Hash,
    Record,
    /// A record in a frame. It is not in the heap, and no cell points to it.
    StackRecord,
    /// A cell that the heap verifier keeps in quarantine.
    Dead,
    // These keep their layouts after they have been moved to another Ractor.
    MovedArray,
    MovedString,
    MovedHash,
    // The rest are `Gc<T>`.
    Native,
    Module,
    Proc,
    BigInteger,
}

pub mod flags {
    /// It has survived a collection.
    pub const OLD: u8 = 1;
    /// It is old and not in the remembered set, so a store into it needs the write barrier.
    pub const WATCHED: u8 = 2;
    pub const FROZEN: u8 = 4;
    /// It has instance variables in the heap's side table.
    pub const SIDE_IVARS: u8 = 8;
    /// A String or an Array whose storage others may be reading.
    pub const SHARED: u8 = 16;
    /// A String from a literal in a file with no `frozen_string_literal` comment.
    pub const CHILLED: u8 = 32;
    /// An exception that is on its way, but has no backtrace yet.
    pub const UNRAISED: u8 = 32;
    /// A Hash of keywords that `ruby2_keywords` packed.
    pub const RUBY2_KEYWORDS: u8 = 32;
    /// A chilled String that `Symbol#to_s` has returned.
    pub const SYMBOL_NAME: u8 = 64;
    /// A Hash that compares by identity.
    pub const BY_IDENTITY: u8 = 64;
    /// A String that a read or an IO::Buffer is writing to, and that a program may not change meanwhile.
    pub const LOCKED: u8 = 128;
    /// A Hash whose default is a Proc.
    pub(crate) const DEFAULT_PROC: u8 = 128;
}

#[repr(C, align(8))]
pub struct Header {
    pub shape: Cell<ShapeId>,
    pub kind: Kind,
    pub flags: Cell<u8>,
    /// Its meaning depends on the kind.
    pub extra: Cell<u16>,
}

impl Header {
    #[inline(always)]
    pub const fn new(shape: ShapeId, kind: Kind, flags: u8, extra: u16) -> Self {
        Self { shape: Cell::new(shape), kind, flags: Cell::new(flags), extra: Cell::new(extra) }
    }

    /// The header as compiled code stores it.
    pub fn bits(&self) -> u64 {
        let rest = self.kind as u64 | u64::from(self.flags.get()) << 8 | u64::from(self.extra.get()) << 16;
        u64::from(self.shape.get().0) | rest << 32
    }

    /// Whether any of these flags is set.
    #[inline(always)]
    pub fn has(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline(always)]
    pub fn set(&self, flag: u8, on: bool) {
        self.flags.set(if on { self.flags.get() | flag } else { self.flags.get() & !flag });
    }
}

/// Declares a `Copy` handle to cells of one kind, its conversion to `Value`, and `Value::$cast`.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $layout:ty, $kind:expr, $cast:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(std::ptr::NonNull<$layout>);

        impl $name {
            #[inline(always)]
            fn cell<'a>(self) -> &'a $layout {
                // SAFETY: a handle is made only for a cell of this layout, and keeps it alive.
                unsafe { self.0.as_ref() }
            }

            #[inline(always)]
            pub fn value(self) -> $crate::Value {
                // SAFETY: the handle addresses a live cell.
                unsafe { $crate::Value::from_bits(self.0.as_ptr() as u64) }
            }
        }

        impl From<$name> for $crate::Value {
            #[inline(always)]
            fn from(handle: $name) -> Self {
                handle.value()
            }
        }

        impl $crate::Trace for $name {
            fn trace(&self, tracer: &mut $crate::Tracer<'_>) {
                tracer.mark(self.value());
            }
        }

        impl $crate::Value {
            #[inline(always)]
            pub fn $cast(self) -> Option<$name> {
                let header = self.header().filter(|header| header.kind == $kind)?;
                Some($name(std::ptr::NonNull::from(header).cast()))
            }
        }
    };
}

pub(crate) use handle;
