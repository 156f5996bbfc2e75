//! The heap: generational, non-moving, and conservative about stacks.
//!
//! Invariant: allocation never collects. It asks for a collection, which happens at the next poll, and only code that
//! holds `&mut Vm` polls. So no object is ever seen half-built.
//!
//! Invariant: every pointer from an old cell to a young one is recorded by a write barrier.

mod cell;
mod collect;
mod exhaustion;
mod gc;
mod space;
mod trace;
mod verify;
mod weak;

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;

pub(crate) use cell::handle;
pub use cell::{Header, Kind, flags};
pub use collect::Collection;
pub(crate) use collect::with_registers_saved;
pub use exhaustion::{ExitWhenExhausted, out_of_memory};
pub(crate) use exhaustion::{Salvage, get_salvage, set_salvage};
use foldhash::HashMap;
pub use gc::{Gc, GcCell, Native};
pub use space::reserve;
pub use space::{LARGEST_EXACT, Run, cell_size};
pub use trace::{Liveness, Trace, Tracer};
pub(crate) use verify::used_after_death;
use weak::WeakList;
pub use weak::WeakTable;

use crate::global_lock::GlobalLock;
use crate::module::MethodCache;
use crate::object::{BorrowedSymbols, InternedStrings, Shapes};
use crate::profile::Profiler;
use crate::ractor::Isolation;
use crate::tier::Assumptions;
use crate::{Classes, Interrupt, Interrupts, Options, RObject, Result, Statistics, Value};

/// Everything that code may use without running Ruby code.
#[repr(C)]
pub struct Heap {
    pub interrupts: Interrupts,
    space: space::Space,
    pub shapes: Shapes,
    pub(crate) builtin_classes: OnceCell<Classes>,
    pub assumptions: Assumptions,
    pub statistics: Statistics,
    /// `Warning[:deprecated]`
    pub warns_of_deprecation: Cell<bool>,
    /// `Warning[:strict_unused_block]`
    pub is_strict_about_unused_blocks: Cell<bool>,
    pub(crate) method_cache: MethodCache,
    /// The running coroutine, which a record that moves to the heap belongs to.
    pub running: Cell<Value>,
    pub options: Options,
    /// See [`crate::object::sum`].
    pub(crate) open_sum: Cell<Value>,
    pub(crate) hasher: foldhash::fast::RandomState,
    pub(crate) interned: RefCell<InternedStrings>,
    pub(crate) symbols: RefCell<BorrowedSymbols>,
    pub(crate) side_ivars: RefCell<WeakTable<RObject>>,
    pub(crate) subclass_index: crate::module::SubclassIndex,
    object_ids: RefCell<WeakTable<u64>>,
    last_object_id: Cell<u64>,
    /// The cells that own Rust memory.
    destructible: RefCell<WeakList>,
    weak_holders: RefCell<WeakList>,
    remembered: RefCell<Vec<Value>>,
    /// Single slots of large objects, which stand in for cards.
    remembered_slots: RefCell<Vec<*const Value>>,
    states: RefCell<HashMap<TypeId, Value>>,
    permanent: RefCell<Vec<Value>>,
    policy: collect::Policy,
    pub profiler: Profiler,
    /// It is leaked, so that the threads which wait for it do not refer to the VM.
    pub(crate) global_lock: &'static GlobalLock,
    pub(crate) isolation: Isolation,
}

impl Heap {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            interrupts: Interrupts::default(),
            space: space::Space::new(),
            shapes: Shapes::default(),
            builtin_classes: OnceCell::new(),
            assumptions: Assumptions::default(),
            statistics: Statistics::default(),
            warns_of_deprecation: Cell::new(false),
            is_strict_about_unused_blocks: Cell::new(false),
            hasher: Default::default(),
            interned: RefCell::default(),
            symbols: RefCell::default(),
            side_ivars: RefCell::default(),
            subclass_index: RefCell::default(),
            object_ids: RefCell::default(),
            last_object_id: Cell::new(0),
            destructible: RefCell::default(),
            weak_holders: RefCell::default(),
            remembered: RefCell::default(),
            remembered_slots: RefCell::default(),
            states: RefCell::default(),
            permanent: RefCell::default(),
            policy: collect::Policy::new(options.gc_stress),
            method_cache: MethodCache::default(),
            profiler: Profiler::default(),
            global_lock: Box::leak(Box::default()),
            isolation: Isolation::default(),
            running: Cell::new(Value::NIL),
            open_sum: Cell::new(Value::UNDEFINED),
            options,
        }
    }

    /// An uninitialised cell of `size` bytes, which came from [`cell_size`]. The caller writes it before the next poll.
    #[inline(always)]
    pub fn allocate_cell(&self, size: usize) -> NonNull<u8> {
        let cell = self.space.bump(size).unwrap_or_else(|| self.refill(size));
        // SAFETY: the space hands out addresses inside its mapping.
        unsafe { NonNull::new_unchecked(cell as *mut u8) }
    }

    #[cold]
    #[inline(never)]
    fn refill(&self, size: usize) -> usize {
        let (cell, run_bytes) = self.space.refill(size, self.policy.is_stressed());
        self.spend(run_bytes);
        cell
    }

    /// A cell that starts with `head` and has at least `tail` more bytes. `head` gets the address and size of those.
    #[inline(always)]
    pub(crate) fn allocate<T>(&self, tail: usize, head: impl FnOnce(*mut u8, usize) -> T) -> NonNull<T> {
        let size = cell_size(size_of::<T>() + tail);
        let cell = self.allocate_cell(size).cast::<T>();
        // SAFETY: the cell is fresh, aligned to eight bytes and large enough.
        unsafe { cell.write(head(cell.as_ptr().add(1).cast(), size - size_of::<T>())) };
        cell
    }

    /// Uninitialised storage for at least `count` items, and how many fit. Its owner marks it.
    #[inline]
    pub(crate) fn allocate_payload<T>(&self, count: usize) -> (*mut T, usize) {
        let mut storage = (std::ptr::null_mut(), 0);
        self.allocate(count * size_of::<T>(), |start, bytes| {
            storage = (start.cast(), bytes / size_of::<T>());
            Header::new(crate::object::ShapeId::HIDDEN, Kind::Payload, 0, 0)
        });
        storage
    }

    /// The run that compiled code bumps for cells of `size`, which is at most [`LARGEST_EXACT`].
    pub fn run_for(&self, size: usize) -> &Run {
        &self.space.runs[size / 8]
    }

    /// Counts memory that a young object owns outside the heap.
    pub fn add_pressure(&self, bytes: usize) {
        self.policy.add_unaccounted(bytes);
        self.spend(bytes);
    }

    fn spend(&self, bytes: usize) {
        self.statistics.allocated_bytes.update(|total| total + bytes as u64);
        if self.policy.spend(bytes) {
            self.interrupts.request(Interrupt::Collect);
        }
    }

    /// Counts memory outside the heap whose owner is sure to grow old, so that only a major collection can free it.
    pub fn add_outside_bytes(&self, bytes: usize) {
        if self.policy.add_outside(bytes) {
            self.interrupts.request(Interrupt::Collect);
        }
    }

    /// Fails with NoMemoryError if an object of `bytes` could never be allocated.
    pub fn check_allocation(&self, bytes: usize) -> Result<()> {
        if bytes < self.space.capacity / 4 { Ok(()) } else { Err(self.no_memory_error()) }
    }

    /// The write barrier: call it when `value` is stored in `owner`.
    #[inline(always)]
    pub fn write_barrier(&self, owner: &Header, value: Value) {
        if owner.has(flags::WATCHED) && is_young(value) {
            self.remember_slowly(owner);
        }
    }

    /// The write barrier for any number of stores into `owner`.
    #[inline(always)]
    pub fn remember(&self, owner: &Header) {
        if owner.has(flags::WATCHED) {
            self.remember_slowly(owner);
        }
    }

    #[cold]
    fn remember_slowly(&self, owner: &Header) {
        owner.set(flags::WATCHED, false);
        // SAFETY: only cells in the heap are ever watched.
        self.remembered.borrow_mut().push(unsafe { Value::from_bits(std::ptr::from_ref(owner) as u64) });
    }

    /// The write barrier for one slot of an object with `length` of them. A long object is not scanned whole for it, so
    /// whatever moves values between its slots must call [`Self::remember`].
    #[inline(always)]
    pub fn slot_barrier(&self, owner: &Header, length: usize, slot: *const Value, value: Value) {
        const LONG: usize = 128;
        if owner.has(flags::WATCHED) && is_young(value) {
            if length < LONG { self.remember_slowly(owner) } else { self.remember_slot(slot) }
        }
    }

    #[cold]
    fn remember_slot(&self, slot: *const Value) {
        const MOST_SLOTS: usize = 1 << 18;
        let mut slots = self.remembered_slots.borrow_mut();
        slots.push(slot);
        if slots.len() == MOST_SLOTS {
            self.interrupts.request(Interrupt::Collect);
        }
    }

    /// Keeps `value` alive for ever.
    pub fn make_permanent(&self, value: impl Into<Value>) {
        self.permanent.borrow_mut().push(value.into());
    }

    /// The VM's one `T`, made on first use: where a core class keeps its global state.
    pub fn state<T: Trace + Default + 'static>(&self) -> Native<T> {
        let known = self.states.borrow().get(&TypeId::of::<T>()).and_then(|state| state.as_native());
        known.unwrap_or_else(|| {
            let state = Native::hidden(self, T::default());
            self.states.borrow_mut().insert(TypeId::of::<T>(), state.value());
            state
        })
    }

    /// The `object_id` of a value.
    pub fn object_id(&self, value: Value) -> Value {
        match value {
            Value::NIL => Value::fixnum(8),
            _ if !value.is_pointer() => self.integer(value.pin_symbol().bits() as i64),
            _ => Value::fixnum(*self.object_ids.borrow_mut().get_or_insert(value, || {
                self.last_object_id.update(|id| id + 8);
                self.last_object_id.get() + 8
            }) as i64),
        }
    }

    pub(crate) fn transfer_object_id(&self, source: Value, destination: Value) {
        let ids = &mut *self.object_ids.borrow_mut();
        if let Some(id) = ids.entries.remove(&source) {
            ids.get_or_insert(destination, || id);
        }
    }

    /// Returns the heap object whose `object_id` is `id`, unless it has been collected.
    pub fn find_object_by_id(&self, id: i64) -> Option<Value> {
        self.object_ids.borrow().find_key(|&other| other as i64 == id)
    }

    /// Every `Gc<T>` that has not been collected yet, oldest first. `T` must need dropping.
    pub fn all<T: 'static>(&self) -> Vec<Gc<T>> {
        self.destructible.borrow().iter().filter_map(Value::as_gc).collect()
    }
}

#[inline(always)]
fn is_young(value: Value) -> bool {
    value.header().is_some_and(|header| !header.has(flags::OLD))
}
