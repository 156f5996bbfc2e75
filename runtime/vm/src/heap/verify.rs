//! The heap verifier, which makes a fault in the runtime's own use of the heap stop the process at once.
//!
//! - **A missed write barrier.** After a minor collection has marked, every old cell is scanned again. None may lead to
//!   a cell that is unmarked.
//! - **An unrooted value.** A cell that dies is overwritten, and is not reused before the next major collection. Marking
//!   it is a fault, and so in a checked build is any look at its header.

use super::{Header, Heap, Kind, Tracer};
use crate::Value;
use crate::object::ShapeId;

/// Not an address, not a length that memory could have, and not an immediate.
const POISON: u8 = 0xe8;

fn header_of<'a>(cell: usize) -> &'a Header {
    // SAFETY: every caller has the address of an allocated cell.
    unsafe { &*(cell as *const Header) }
}

impl Heap {
    /// The cells that may die in the collection that is starting. A major one frees those in quarantine. For a minor one
    /// they lose their marks and die again, so that marking would scan any that is still held.
    pub(super) fn mortal_cells(&self, major: bool) -> Vec<usize> {
        let (mut cells, mut old) = (self.space.young_cells(), self.space.marked_cells());
        old.retain(|&cell| self.is_in_quarantine(cell) != major);
        if !major {
            old.iter().for_each(|&cell| self.space.unmark(cell));
        }
        cells.append(&mut old);
        cells
    }

    /// `cell` must be allocated.
    pub(super) fn is_in_quarantine(&self, cell: usize) -> bool {
        header_of(cell).kind == Kind::Dead
    }

    pub(super) fn verify_barriers(&self, tracer: &mut Tracer<'_>) {
        tracer.ignores_stacks = true;
        for cell in self.space.marked_cells().into_iter().filter(|&cell| !self.is_in_quarantine(cell)) {
            // SAFETY: a marked cell that is not in quarantine is alive.
            let owner = unsafe { Value::from_bits(cell as u64) };
            if let Some(missed) = tracer.first_unmarked_in(owner) {
                panic!("a write barrier is missing: an old {} holds a young {missed}", self.describe_cell(owner));
            }
        }
    }

    pub(super) fn quarantine_dead(&self, cells: Vec<usize>) {
        for cell in cells.into_iter().filter(|&cell| self.space.mark(cell)) {
            // SAFETY: the cell is dead, has been dropped, and is this long.
            unsafe {
                (cell as *mut u8).write_bytes(POISON, self.space.size_of_cell(cell));
                (cell as *mut Header).write(Header::new(ShapeId::HIDDEN, Kind::Dead, 0, 0));
            }
        }
    }

    pub(super) fn describe_cell(&self, cell: Value) -> String {
        let class = self.shapes.class_if_alive(cell.shape()).map(|class| class.display_name(self));
        let kind = || cell.header().map(|header| format!("{:?}", header.kind));
        super::gc::type_name(cell).map(str::to_owned).or(class).or_else(kind).unwrap_or_default()
    }
}

#[cold]
#[track_caller]
pub fn used_after_death() -> ! {
    panic!("a value was not rooted: it is in use after a collection has freed it")
}
