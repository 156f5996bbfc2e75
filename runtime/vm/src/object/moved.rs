//! What remains of an object that has been moved to another Ractor.
//!
//! Invariant: the cell keeps its layout, because a running method may still hold a typed handle to it. A String, an
//! Array or a Hash gets a kind of its own, so that no new handle is made.

use crate::heap::{Header, Kind, flags};
use crate::{Heap, RModule, Tracer, Value};

/// Each kind that has a moved form, with that form.
const MOVED_KINDS: [(Kind, Kind); 3] =
    [(Kind::Array, Kind::MovedArray), (Kind::String, Kind::MovedString), (Kind::Hash, Kind::MovedHash)];

/// `kind` has the same layout as the present kind of `cell`.
fn set_kind(cell: Value, kind: Kind) {
    // SAFETY: `cell` addresses a live cell, whose layout `kind` describes. The callers hold no reference to its header.
    unsafe { (&raw mut (*(cell.bits() as *mut Header)).kind).write(kind) };
}

impl Heap {
    /// Makes `object` a frozen instance of `moved_class` with no variables, and gives its `object_id` to `successor`.
    pub fn invalidate_moved_object(&self, object: Value, successor: Value, moved_class: RModule) {
        self.close_sum();
        self.transfer_object_id(object, successor);
        let Some(header) = object.header() else { return };
        header.set(flags::SIDE_IVARS, false);
        self.clear_ivars(object, moved_class);
        self.freeze(object);
        if let Some(&(_, moved)) = MOVED_KINDS.iter().find(|kinds| object.is_kind(kinds.0)) {
            set_kind(object, moved);
        }
    }
}

/// Marks what `cell` holds, if it is a moved String, Array or Hash.
#[cold]
pub(crate) fn trace_moved_contents(cell: Value, tracer: &mut Tracer<'_>) {
    if let Some(&(original, moved)) = MOVED_KINDS.iter().find(|kinds| cell.is_kind(kinds.1)) {
        set_kind(cell, original);
        tracer.scan(cell);
        set_kind(cell, moved);
    }
}
