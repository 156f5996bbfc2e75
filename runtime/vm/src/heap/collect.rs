//! When to collect, and the phases of a collection.

use std::cell::Cell;
use std::io::Write;
use std::time::Instant;

use super::{Heap, Liveness, Trace, Tracer, gc};
use crate::object::ShapeId;
use crate::profile::Chore;
use crate::{Interrupt, Value, Vm};

/// Small enough to stay in the cache of most processors.
const SMALLEST_NURSERY: usize = 2 << 20;
const LARGEST_NURSERY: usize = 32 << 20;
const SMALLEST_OLD_LIMIT: usize = 4 << 20;
/// A guess at the Rust memory of an object that has any, such as the tables of a class or the caches of a function.
const BYTES_PER_OWNER: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collection {
    /// Frees the objects that died young.
    Minor,
    Major,
}

pub(super) struct Policy {
    /// Under stress, budgets count allocations instead of bytes.
    stress: Option<usize>,
    spent: Cell<usize>,
    nursery: Cell<usize>,
    old_bytes: Cell<usize>,
    old_limit: Cell<usize>,
    spent_since_major: Cell<usize>,
    /// Memory outside the heap that young objects have taken since then. They may have been promoted with it.
    unaccounted_bytes: Cell<usize>,
    /// What old objects are known to have gained outside the heap since the last major collection.
    outside_bytes: Cell<usize>,
    disabled: Cell<bool>,
}

impl Policy {
    pub fn new(stress: Option<usize>) -> Self {
        Self {
            stress,
            spent: Cell::new(0),
            nursery: Cell::new(SMALLEST_NURSERY),
            old_bytes: Cell::new(0),
            old_limit: Cell::new(SMALLEST_OLD_LIMIT),
            spent_since_major: Cell::new(0),
            outside_bytes: Cell::new(0),
            unaccounted_bytes: Cell::new(0),
            disabled: Cell::new(false),
        }
    }

    pub(crate) fn is_stressed(&self) -> bool {
        self.stress.is_some()
    }

    /// Tells whether a collection is due.
    pub(crate) fn spend(&self, bytes: usize) -> bool {
        self.spent.update(|spent| spent + if self.is_stressed() { 1 } else { bytes });
        self.spent.get() >= self.stress.unwrap_or(self.nursery.get()) && !self.disabled.get()
    }

    /// Tells whether a collection is due.
    pub(crate) fn add_outside(&self, bytes: usize) -> bool {
        self.outside_bytes.update(|outside| outside + bytes);
        self.is_old_space_full() && !self.disabled.get()
    }

    pub(crate) fn add_unaccounted(&self, bytes: usize) {
        self.unaccounted_bytes.update(|unaccounted| unaccounted + bytes);
    }

    fn is_old_space_full(&self) -> bool {
        self.old_bytes.get() + self.outside_bytes.get() > self.old_limit.get()
    }

    fn next(&self) -> Collection {
        let patience = self.stress.map_or(self.old_limit.get() * 128, |period| period * 64);
        let due = self.is_old_space_full()
            || self.spent_since_major.get() > patience
            || self.unaccounted_bytes.get() > self.old_limit.get() * 8;
        if due { Collection::Major } else { Collection::Minor }
    }

    fn record(&self, collection: Collection, old_bytes: usize, capacity: usize) {
        let promoted = old_bytes.saturating_sub(self.old_bytes.replace(old_bytes));
        let spent = self.spent.take();
        self.spent_since_major.update(|total| total + spent);
        if collection == Collection::Major {
            self.spent_since_major.set(0);
            self.outside_bytes.set(0);
            self.unaccounted_bytes.set(0);
            // Near the end of the space, the garbage must go before it is what fills it.
            let growth = (old_bytes * 3 / 4).min((capacity - old_bytes) / 3);
            self.old_limit.set(SMALLEST_OLD_LIMIT.max(old_bytes + growth));
        } else if promoted > spent / 16 {
            // Much survived, so give objects more time to die, in proportion to the memory that is in use anyway.
            let ceiling = (old_bytes / 2).clamp(SMALLEST_NURSERY, LARGEST_NURSERY);
            self.nursery.update(|nursery| ceiling.min(nursery * 2));
        } else if promoted < spent / 256 {
            self.nursery.update(|nursery| SMALLEST_NURSERY.max(nursery * 7 / 8));
        }
    }
}

/// Runs `body` with every callee-saved register copied to the stack, and gives it an address below that copy. A
/// value that `body` has only in a register is not seen.
#[inline(always)]
pub(crate) fn with_registers_saved<T>(body: impl FnOnce(usize) -> T) -> T {
    let mut registers = [0usize; 12];
    // SAFETY: it only stores registers into the array.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12", "mov [rax + 24], r13",
            "mov [rax + 32], r14", "mov [rax + 40], r15",
            in("rax") registers.as_mut_ptr(),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]", "stp x25, x26, [x0, 48]",
            "stp x27, x28, [x0, 64]", "str x29, [x0, 80]",
            in("x0") registers.as_mut_ptr(),
        );
    }
    let result = body(crate::interrupt::stack_pointer());
    std::hint::black_box(&registers);
    result
}

impl Heap {
    /// Turns automatic collection off or on, and tells whether it was off.
    pub fn set_collection_disabled(&self, disabled: bool) -> bool {
        self.policy.disabled.replace(disabled)
    }

    /// The bytes that were alive after the last collection.
    pub fn live_bytes(&self) -> usize {
        self.policy.old_bytes.get()
    }

    fn mark_remembered(&self, tracer: &mut Tracer<'_>, collection: Collection) {
        let (objects, slots) = (self.remembered.take(), self.remembered_slots.take());
        if collection == Collection::Minor {
            objects.into_iter().for_each(|object| tracer.scan(object));
            // SAFETY: nothing has been freed since the barrier saw the slot, and a slot only ever holds values.
            slots.into_iter().for_each(|slot| tracer.mark(unsafe { *slot }));
        }
    }

    fn release_dead(&self, liveness: &Liveness<'_>, tracer: &mut Tracer<'_>) {
        self.weak_holders.borrow_mut().sweep(liveness);
        self.weak_holders.borrow().iter().for_each(|holder| gc::forget_dead(holder, liveness));
        self.side_ivars.borrow_mut().sweep(liveness);
        self.object_ids.borrow_mut().sweep(liveness);
        self.interned.borrow_mut().sweep(self, liveness);
        self.compiled_tier().into_iter().for_each(|tier| tier.forget_dead(self, liveness));
        let marked_symbols = tracer.symbols.take();
        self.symbols.borrow_mut().sweep(tracer, marked_symbols);
        tracer.drain();
        let old_owners = self.destructible.borrow().settled();
        let dead = self.destructible.borrow_mut().sweep(liveness);
        self.policy.add_outside(self.destructible.borrow().settled().saturating_sub(old_owners) * BYTES_PER_OWNER);
        for value in dead {
            if let Some(module) = value.as_module() {
                module.forget_shapes(self);
            }
            // SAFETY: it is unmarked, and has just left the list.
            unsafe { gc::drop_data(value) };
        }
        if liveness.is_major() {
            self.recycle_shapes();
        }
    }
}

impl Vm {
    pub(crate) fn collect_as_due(&mut self) {
        self.collect(self.policy.next());
    }

    pub fn collect(&mut self, collection: Collection) {
        if self.options.profiles {
            self.name_samples();
        }
        self.as_chore(Chore::Collecting, || self.mark_and_sweep(collection));
    }

    #[inline(never)]
    fn mark_and_sweep(&self, collection: Collection) {
        let started = Instant::now();
        let major = collection == Collection::Major;
        let heap: &Heap = self;
        heap.close_sum();
        heap.subclass_index.take();
        let mut tracer = Tracer::new(heap);
        let mortal_cells = heap.options.verifies_heap.then(|| heap.mortal_cells(major));
        tracer.symbols = major.then(Default::default);
        with_registers_saved(|stack_pointer| {
            if major {
                // Whether a word points to an allocated cell can be told only while the old marks are there.
                (tracer.stack_roots, tracer.gathering) = (Some(Default::default()), true);
                self.scan_all_stacks(&mut tracer, stack_pointer);
                tracer.gathering = false;
                heap.space.clear_marks();
            }
            heap.mark_remembered(&mut tracer, collection);
            self.trace_running_fiber(&mut tracer, stack_pointer);
        });
        self.trace_roots(&mut tracer, major);
        heap.builtin_classes.trace(&mut tracer);
        tracer.mark_all(&heap.permanent.borrow());
        heap.states.borrow().values().for_each(|&state| tracer.mark(state));
        tracer.drain();

        if heap.options.verifies_heap && !major {
            heap.verify_barriers(&mut tracer);
        }

        heap.release_dead(&Liveness { heap, major }, &mut tracer);
        mortal_cells.into_iter().for_each(|cells| heap.quarantine_dead(cells));
        heap.policy.record(collection, heap.space.sweep(major), heap.space.capacity);
        if major && heap.live_bytes() > heap.space.capacity / 8 * 7 {
            heap.interrupts.request(Interrupt::Exhausted);
        }
        if major {
            heap.space.trim(heap.policy.old_limit.get() - heap.live_bytes() + 2 * heap.policy.nursery.get());
        }
        let statistics = &heap.statistics;
        if major { &statistics.major_collections } else { &statistics.minor_collections }.update(|count| count + 1);
        let time = started.elapsed();
        statistics.collection_micros.update(|total| total + time.as_micros() as u64);
        if heap.options.log_collection {
            let (kind, kept) = (if major { "major" } else { "minor" }, heap.live_bytes() / 1024);
            _ = writeln!(std::io::stderr(), "gc: {kind}: {kept} KB kept, {:.2} ms", time.as_secs_f64() * 1e3);
        }
    }

    /// Collects, and gives every object that Ruby code may see. Put them in an Array before running Ruby code.
    pub fn live_objects(&mut self) -> Vec<Value> {
        self.collect(Collection::Major);
        // SAFETY: a marked cell is alive.
        let cells = self
            .space
            .marked_cells()
            .into_iter()
            .filter(|&cell| !self.is_in_quarantine(cell))
            .map(|cell| unsafe { Value::from_bits(cell as u64) });
        cells.filter(|value| value.header().is_some_and(|header| header.shape.get() != ShapeId::HIDDEN)).collect()
    }
}
