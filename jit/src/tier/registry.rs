//! The units that have machine code, by its address.
//!
//! A unit is an object in the collected heap. It lives while its function can enter it, or while a stack holds an
//! address in its code, which every stopped frame's return address is. Its code and its sites go with it.
//!
//! Invariant: a unit is marked by the first collection after it was made. So it is old before anything else has to keep
//! it, storing it needs no write barrier, and only a major collection frees it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use jrun_vm::heap::Liveness;
use jrun_vm::{Gc, Heap, Trace, Tracer};

use super::memory::CodeMemory;
use crate::lower::host_isa;
use crate::unit::{Lowered, Site, Unit};

#[derive(Default)]
pub struct Registry {
    memory: OnceCell<Option<CodeMemory>>,
    /// Apart from the memory, whose lock a signal handler must not take.
    addresses: Cell<(usize, usize)>,
    by_address: RefCell<BTreeMap<usize, Gc<Unit>>>,
    /// The call that each return address in compiled code belongs to.
    return_sites: RefCell<HashMap<usize, &'static Site>>,
    /// The units that are being compiled, and those that no collection has seen.
    held: RefCell<Vec<Gc<Unit>>>,
}

impl Registry {
    /// Keeps a new unit alive until it has been compiled.
    pub fn hold(&self, unit: Gc<Unit>) {
        self.held.borrow_mut().push(unit);
    }

    /// Makes code executable. Past the budget it has no place.
    pub fn place(&self, heap: &Heap, functions: &[&[u8]]) -> Vec<Option<Range<usize>>> {
        match self.memory.get_or_init(|| CodeMemory::new(heap.options.code_limit)) {
            Some(memory) => {
                self.addresses.set((memory.addresses().start, memory.addresses().end));
                memory.install(host_isa(false), functions)
            }
            None => vec![None; functions.len()],
        }
    }

    /// Makes the code, which now lies in `place`, the one that the unit's slot enters.
    pub fn activate(&self, unit: Gc<Unit>, place: Range<usize>, code: Lowered) {
        self.by_address.borrow_mut().insert(place.start, unit);
        self.return_sites.borrow_mut().extend(Unit::activate(unit, place, code));
    }

    #[inline]
    pub fn site_returning_to(&self, address: usize) -> Option<&'static Site> {
        self.return_sites.borrow().get(&address).copied()
    }

    pub fn addresses(&self) -> Range<usize> {
        let (start, end) = self.addresses.get();
        // It may interrupt the one store of the two.
        if start == 0 { 0..0 } else { start..end }
    }

    pub fn unit_at(&self, address: usize) -> Option<Gc<Unit>> {
        let unit = *self.by_address.borrow().range(..=address).next_back()?.1;
        unit.installed().place.contains(&address).then_some(unit)
    }

    pub fn trace(&self, tracer: &mut Tracer<'_>) {
        self.held.trace(tracer);
        self.held.borrow_mut().retain(|unit| unit.is_in_queue.get());
    }

    /// Frees the code of the units that have died, and gives its size.
    pub fn forget_dead(&self, liveness: &Liveness<'_>) -> usize {
        let Some(Some(memory)) = self.memory.get() else { return 0 };
        let mut by_address = self.by_address.borrow_mut();
        let dead = by_address.extract_if(.., |_, unit| !liveness.is_alive(unit.value()));
        let places = dead.map(|(_, unit)| unit.installed().place.clone());
        let freed = places.inspect(|place| memory.free(place.clone())).map(|place| place.len()).sum();
        if freed > 0 {
            self.return_sites.borrow_mut().retain(|_, site| liveness.is_alive(site.unit().value()));
        }
        freed
    }
}
