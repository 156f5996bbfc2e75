//! Records: a frame's locals, with what its blocks need to know about it.
//!
//! A record starts in its frame. When one of the frame's blocks becomes a Proc, or something asks for its Binding, it
//! moves to the heap and leaves a forwarding pointer, which everyone reads again after a call or a poll. A heap record
//! has room for the whole register window, so the interpreter simply goes on in it, and a boxed scope is the same object.
//!
//! Invariant: no cell in the heap points to a record on the stack. Moving a record therefore moves its lexical parents,
//! and turns the block that its method was given into a Proc.

use std::cell::Cell;
use std::ptr::NonNull;

use jrun_bytecode::{Capture, Register, Variable};
use smallvec::SmallVec;

use super::{Context, Function, Homes};
use crate::heap::{Header, Kind};
use crate::object::{Proc, ShapeId};
use crate::{Block, Gc, Heap, Tracer, Value};

/// The bits of a record's `extra`.
pub mod state {
    /// Its frame is compiled, and keeps the uncaptured locals in registers. Their slots here mean nothing.
    pub const PARTIAL: u16 = 1;
    /// A Binding can reach every local, so none may be kept in a register again.
    pub const BOXED: u16 = 2;
    /// The frame is an `initialize` that `new` has called: it gives `self`.
    pub const CONSTRUCTOR: u16 = 4;
    /// The compiled tier has found the frame in a hot loop before.
    pub const SAMPLED: u16 = 8;
    /// It is the private copy of a scope that an isolated Proc has, and lacks the variables that the Proc does not name.
    pub const ISOLATED: u16 = 16;
}

/// The register window follows.
#[repr(C)]
pub struct RecordCell {
    pub header: Header,
    /// The record itself, until it moves.
    pub forward: Cell<Record>,
    pub function: Gc<Function>,
    pub context: Gc<Context>,
    /// The parent record of a block or an eval. For a method, the block that it was given, or `nil`.
    pub outer: Cell<Value>,
    /// `$~` and its kin. Only a record that has no parent uses it.
    pub special: Cell<Value>,
    /// On the stack, the function of the block that the frame is passing. In the heap, the coroutine in which the frame
    /// runs, and `nil` once it has ended.
    pub link: Cell<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Record(NonNull<RecordCell>);

impl std::ops::Deref for Record {
    type Target = RecordCell;

    #[inline(always)]
    fn deref(&self) -> &RecordCell {
        // SAFETY: a record is used only while its frame runs or while it is reachable in the heap.
        unsafe { self.0.as_ref() }
    }
}

impl Record {
    #[inline(always)]
    pub const fn stack_header(state: u16) -> Header {
        Header::new(ShapeId::STACK_BLOCK, Kind::StackRecord, 0, state)
    }

    /// # Safety
    /// `address` must be that of a record, which is used only while it exists.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(address as *mut _) })
    }

    /// Writes the head of a stack record. `link` is written before it is read.
    ///
    /// # Safety
    /// `address` must have room for the record, and the result is used only while it does.
    #[inline(always)]
    pub unsafe fn initialize(
        address: usize,
        function: Gc<Function>,
        context: Gc<Context>,
        outer: Value,
        state: u16,
    ) -> Self {
        let cell = address as *mut RecordCell;
        // SAFETY: the caller's promise.
        let record = unsafe {
            (&raw mut (*cell).header).write(Self::stack_header(state));
            (&raw mut (*cell).function).write(function);
            (&raw mut (*cell).context).write(context);
            Self::at(address)
        };
        record.forward.set(record);
        record.outer.set(outer);
        record.special.set(Value::NIL);
        record
    }

    /// A heap record for a frame in the running coroutine, with `nil` in every local. `outer` is not on the stack.
    pub fn allocate(heap: &Heap, function: Gc<Function>, context: Gc<Context>, this: Value, outer: Value) -> Self {
        let slots = function.chunk.window_size as usize * 8;
        heap.statistics.heap_scopes.update(|count| count + 1);
        heap.statistics.heap_scope_bytes.update(|bytes| bytes + (size_of::<RecordCell>() + slots) as u64);
        let record = Self(heap.allocate(slots, |window, _| RecordCell {
            header: Header::new(ShapeId::HIDDEN, Kind::Record, 0, 0),
            // SAFETY: the cell ends where the window starts.
            forward: Cell::new(unsafe { Self::at(window as usize - size_of::<RecordCell>()) }),
            function,
            context,
            outer: Cell::new(outer),
            special: Cell::new(Value::NIL),
            link: Cell::new(heap.running.get()),
        }));
        record.slot(Register::SELF).set(this);
        (1..function.local_end).for_each(|index| record.slot(Register(index)).set(Value::NIL));
        record
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// For a record on the stack, this is also the block that its frame is passing. It must not be stored in the heap.
    #[inline(always)]
    pub fn value(self) -> Value {
        // SAFETY: a record starts with a header.
        unsafe { Value::from_bits(self.address() as u64) }
    }

    /// Where the record is now.
    #[inline(always)]
    pub fn current(self) -> Self {
        self.forward.get()
    }

    #[inline(always)]
    pub fn is_in_heap(self) -> bool {
        self.header.kind == Kind::Record
    }

    #[inline(always)]
    pub fn has(self, state: u16) -> bool {
        self.header.extra.get() & state != 0
    }

    #[inline(always)]
    pub fn set_state(self, state: u16, on: bool) {
        self.header.extra.update(|extra| if on { extra | state } else { extra & !state });
    }

    #[inline(always)]
    pub fn window(self) -> *mut Value {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// A slot of this very record, which comes from its function's bytecode. A store needs the write barrier unless the
    /// frame is being interpreted.
    #[inline(always)]
    pub fn slot<'a>(self, register: Register) -> &'a Cell<Value> {
        // SAFETY: the compiler names only registers within the window.
        unsafe { &*self.window().add(register.index()).cast() }
    }

    #[inline(always)]
    pub fn self_value(self) -> Value {
        self.slot(Register::SELF).get()
    }

    #[inline(always)]
    pub fn context(self) -> Gc<Context> {
        self.context
    }

    #[inline]
    pub fn parent(self) -> Option<Self> {
        self.function.chunk.kind.is_nested().then(|| self.ancestor(1))
    }

    /// The current record `depth` levels out, which the compiler knows to exist.
    #[inline(always)]
    pub fn ancestor(self, depth: u16) -> Self {
        // SAFETY: the `outer` of a nested frame is a record.
        (0..depth).fold(self.current(), |record, _| unsafe { Self::at(record.outer.get().bits() as usize) }.current())
    }

    /// The current record and its ancestors.
    #[inline]
    pub fn chain(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.current()), |record| record.parent())
    }

    /// The record of the method, the class body or the file.
    #[inline]
    pub fn home(self) -> Self {
        self.chain().last().unwrap_or(self)
    }

    /// The block that the method was given.
    #[inline]
    pub fn block(self) -> Option<Block> {
        Block::from_slot(self.home().outer.get())
    }

    #[inline(always)]
    pub fn get(self, variable: Variable) -> Value {
        self.ancestor(variable.depth).slot(variable.slot).get()
    }

    #[inline(always)]
    pub fn set(self, heap: &Heap, variable: Variable, value: Value) {
        let record = self.ancestor(variable.depth);
        record.slot(variable.slot).set(value);
        heap.write_barrier(&record.header, value);
    }

    /// A method's `&block` parameter or, while that is undefined, the word of the block itself.
    pub fn peek_block_parameter(self, heap: &Heap, variable: Variable) -> Value {
        let word = self.get(variable).defined().unwrap_or_else(|| self.ancestor(variable.depth).outer.get());
        if word.is_symbol() { self.block_parameter(heap, variable) } else { word }
    }

    /// A method's `&block` parameter, which becomes a Proc if it is not one yet.
    pub fn block_parameter(self, heap: &Heap, variable: Variable) -> Value {
        self.get(variable).defined().unwrap_or_else(|| {
            let block = Block::from_slot(self.ancestor(variable.depth).outer.get());
            let value = block.map(|block| block.to_proc(heap)).into();
            self.set(heap, variable, value);
            value
        })
    }

    /// The record in the heap, where it moves now if it has not yet.
    pub fn to_heap(self, heap: &Heap) -> Self {
        // Blocks that yield to blocks make chains as long as the stack is deep, so this does not recurse.
        let mut waiting: SmallVec<Self, 4> = SmallVec::new();
        let mut next = Some(self.current());
        while let Some(record) = next.filter(|record| !record.is_in_heap()) {
            waiting.push(record);
            next = record.outer.get().as_stack_record().map(Self::current);
        }
        waiting.iter().rev().for_each(|record| record.move_alone(heap));
        if heap.options.boxing == crate::Boxing::Selective {
            waiting.iter().for_each(|record| record.function.require_homes(heap, Homes::Heap));
        }
        self.current()
    }

    /// Like [`Self::to_heap`] for a record that has only its head so far: every local is `nil`.
    pub fn start_in_heap(self, heap: &Heap) -> Self {
        if let Some(outer) = self.outer.get().as_stack_record() {
            outer.to_heap(heap);
        }
        self.forward.set(Self::allocate(
            heap,
            self.function,
            self.context,
            self.self_value(),
            self.outer_in_heap(heap),
        ));
        self.current()
    }

    /// What `outer` refers to is in the heap already.
    fn move_alone(self, heap: &Heap) {
        let function = self.function;
        let moved = Self::allocate(heap, function, self.context, self.self_value(), self.outer_in_heap(heap));
        moved.header.extra.set(self.header.extra.get());
        moved.special.set(self.special.get());
        if self.has(state::PARTIAL) {
            let captured = (1..).zip(&function.chunk.locals).filter(|(_, local)| local.capture != Capture::Uncaptured);
            captured.for_each(|(index, _)| moved.slot(Register(index)).set(self.slot(Register(index)).get()));
        } else {
            // SAFETY: both windows have this size.
            unsafe { moved.window().copy_from_nonoverlapping(self.window(), function.chunk.window_size as usize) };
        }
        self.forward.set(moved);
    }

    fn outer_in_heap(self, heap: &Heap) -> Value {
        match self.outer.get().as_stack_record() {
            Some(parent) if self.function.chunk.kind.is_nested() => parent.current().value(),
            Some(passer) => Proc::of_block(heap, passer.passed_block(), passer.current()).value(),
            None => self.outer.get(),
        }
    }

    /// The function of the block that the frame of this stack record is passing.
    #[inline(always)]
    pub(crate) fn passed_block(self) -> Gc<Function> {
        // SAFETY: a stack record is used as a block only after its frame has stored the function.
        unsafe { Gc::from_value(self.link.get()) }
    }

    /// Notes that the frame of this heap record has ended, with the last values of all its locals stored.
    #[inline]
    pub fn finish(self, heap: &Heap) {
        self.link.set(Value::NIL);
        self.set_state(state::PARTIAL, false);
        heap.remember(&self.header);
    }

    /// Marks what the window holds, temporaries included.
    pub fn scan_window(self, tracer: &mut Tracer<'_>) {
        let end = self.window().wrapping_add(self.function.chunk.window_size as usize);
        // SAFETY: the range is the record and its window.
        unsafe { tracer.mark_conservatively(self.address(), end as usize) };
    }

    pub(crate) fn trace_contents(self, tracer: &mut Tracer<'_>) {
        tracer.mark_all(&[
            self.function.value(),
            self.context.value(),
            self.outer.get(),
            self.special.get(),
            self.link.get(),
        ]);
        (0..self.function.local_end).for_each(|index| tracer.mark(self.slot(Register(index)).get()));
    }
}

impl crate::Trace for Record {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        debug_assert!(self.is_in_heap());
        tracer.mark(self.value());
    }
}

impl Value {
    #[inline(always)]
    pub(crate) fn as_heap_record(self) -> Option<Record> {
        // SAFETY: the kind says what the cell is.
        self.is_kind(Kind::Record).then(|| unsafe { Record::at(self.bits() as usize) })
    }

    #[inline(always)]
    pub fn as_stack_record(self) -> Option<Record> {
        // SAFETY: the kind says what the cell is.
        self.is_kind(Kind::StackRecord).then(|| unsafe { Record::at(self.bits() as usize) })
    }
}
