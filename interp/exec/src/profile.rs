//! What one instruction has seen: the interpreter's inline cache, and the compiled tier's profile.

use std::cell::{Cell, UnsafeCell};
use std::rc::Rc;

use jrun_vm::bytecode::{Instruction, Register, Symbol};
use jrun_vm::call::BindingPlan;
use jrun_vm::call::native::{DirectEntry, NativeMethod};
use jrun_vm::frame::{Context, Function};
use jrun_vm::object::ShapeId;
use jrun_vm::{Gc, Heap, Method, Trace, Tracer, Value};
use smallvec::SmallVec;

use crate::Operator;

/// Past this many shapes a site is megamorphic, and uses the VM's global caches.
pub(crate) const MOST_SHAPES: usize = 8;

/// The kinds of value that an operand has had.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Kinds(u8);

impl Kinds {
    pub const FIXNUM: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const NUMBERS: Self = Self(3);
    pub const OTHER: Self = Self(4);

    #[inline(always)]
    pub fn of(value: Value) -> Self {
        match value.shape() {
            ShapeId::FIXNUM => Self::FIXNUM,
            ShapeId::FLOAT => Self::FLOAT,
            _ => Self::OTHER,
        }
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.with(other) == other
    }
}

/// An operand that needs no decoding: an immediate's bits, or a register's offset plus eight.
#[derive(Clone, Copy)]
pub(crate) struct Source(u64);

impl Source {
    pub fn register(register: Register) -> Self {
        Self(register.index() as u64 * 8 + 8)
    }

    /// None for a value in the heap.
    pub fn constant(value: Value) -> Option<Self> {
        (!value.is_pointer()).then_some(Self(value.bits()))
    }

    /// # Safety
    /// `window` must be that of a frame of the site's function.
    #[inline(always)]
    pub unsafe fn read(self, window: *const Value) -> Value {
        // SAFETY: the caller's promise, and what is not an offset is an immediate.
        unsafe {
            let value = Value::from_bits(self.0);
            if value.is_pointer() { *window.byte_add(self.0 as usize - 8) } else { value }
        }
    }
}

/// A Ruby method that a call enters without leaving the dispatch loop.
#[derive(Clone)]
pub(crate) struct Callee {
    pub function: Gc<Function>,
    pub context: Gc<Context>,
    /// None if the operands are the parameters.
    pub plan: Option<Rc<BindingPlan>>,
}

/// What to do for receivers of one shape.
#[derive(Clone)]
pub(crate) enum Target {
    Ruby(Callee),
    /// `new` with an `initialize` in Ruby, while the name `initialize` has this version.
    Construct {
        callee: Callee,
        version: u32,
    },
    Native(Gc<Method>, &'static NativeMethod),
    Direct(Gc<Method>, &'static NativeMethod, DirectEntry),
    /// Reads this slot; `nil` if the shape has none.
    Read(Option<u32>),
    /// Writes this slot, and moves the object to this shape.
    Write(u32, ShapeId),
    /// Whether the receiver is the operand.
    Identity,
    Not,
    CallProc,
    BlockGiven(u16),
    /// Any other method, and any other way of passing arguments.
    Method(Gc<Method>),
    /// Nothing can be cached.
    Uncached,
}

#[derive(Clone)]
pub(crate) struct Case {
    /// The shape, and in the high half the version of the method's name.
    pub key: u64,
    pub hits: Cell<u32>,
    pub target: Target,
}

/// The block of a call.
#[derive(Clone, Copy, Default)]
pub(crate) enum BlockSource {
    #[default]
    None,
    Literal(Gc<Function>),
    /// It must be evaluated.
    Other,
}

pub struct Site {
    /// Written only when an instruction is specialised and in a collection, which no reference spans.
    cases: UnsafeCell<SmallVec<Case, 1>>,
    pub(crate) name: Symbol,
    pub(crate) operands: Box<[Source]>,
    pub(crate) block: BlockSource,
    /// It lies in the chunk of the function that owns the site.
    pub(crate) instruction: *const Instruction,
    pub(crate) operator: Option<Operator>,
    /// For `super`, the context that the cases hold for. For a scoped constant, the scope.
    pub(crate) guard: Cell<Value>,
    pub(crate) constant: Cell<(Value, u32)>,
    /// For a `Switch`, the distance to jump for each value, sorted by its bits.
    pub(crate) jumps: Box<[(u64, u32)]>,
    pub(crate) called_block: Cell<Option<Gc<Function>>>,
    pub(crate) many_blocks: Cell<bool>,
    pub(crate) megamorphic: Cell<bool>,
    pub(crate) receiver_kinds: Cell<Kinds>,
    pub(crate) argument_kinds: Cell<Kinds>,
    pub(crate) unusual: Cell<bool>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            cases: UnsafeCell::default(),
            name: Symbol::from_id(0),
            operands: Box::default(),
            block: BlockSource::None,
            instruction: std::ptr::null(),
            operator: None,
            guard: Cell::new(Value::UNDEFINED),
            constant: Cell::new((Value::UNDEFINED, 0)),
            jumps: Box::default(),
            called_block: Cell::new(None),
            many_blocks: Cell::new(false),
            megamorphic: Cell::new(false),
            receiver_kinds: Cell::default(),
            argument_kinds: Cell::default(),
            unusual: Cell::new(false),
        }
    }
}

impl Site {
    #[inline(always)]
    pub(crate) fn cases(&self) -> &[Case] {
        // SAFETY: see the field. The dispatch loop copies what it needs from a case before it runs Ruby code.
        unsafe { &*self.cases.get() }
    }

    #[inline(always)]
    pub(crate) fn case(&self, key: u64) -> Option<&Case> {
        self.cases().iter().find(|case| case.key == key)
    }

    /// Replaces the case for the same shape, or adds one if there is room.
    pub(crate) fn add_case(&self, key: u64, target: Target) {
        // SAFETY: see the field.
        let cases = unsafe { &mut *self.cases.get() };
        match cases.iter().position(|case| case.key as u32 == key as u32) {
            Some(index) => (cases[index].key, cases[index].target) = (key, target),
            None if cases.len() < MOST_SHAPES => cases.push(Case { key, hits: Cell::new(1), target }),
            None => self.megamorphic.set(true),
        }
    }

    /// Empties the cache, but keeps the shapes for the profile.
    pub(crate) fn forget_targets(&self) {
        // SAFETY: see the field.
        unsafe { &mut *self.cases.get() }.iter_mut().for_each(|case| case.key |= u64::MAX << 32);
    }

    /// Returns the cached constant, if it is still valid. `scope` is the left side of `::`.
    #[inline(always)]
    pub(crate) fn get_constant(&self, heap: &Heap, scope: Option<Value>) -> Option<Value> {
        let (value, version) = self.constant.get();
        let is_valid =
            version == heap.assumptions.constants.of(self.name) && scope.is_none_or(|scope| scope == self.guard.get());
        is_valid.then_some(value)
    }

    /// Stops caching the instance variables that not every Ractor may access.
    pub(crate) fn clear_restricted_targets(&self, heap: &Heap) {
        // SAFETY: see the field.
        for case in unsafe { &mut *self.cases.get() }.iter_mut() {
            let is_variable = matches!(case.target, Target::Read(_) | Target::Write(..));
            if is_variable && heap.is_restricted_shape(ShapeId(case.key as u32)) {
                case.target = Target::Uncached;
            }
        }
    }

    /// Tells whether it had any.
    pub(crate) fn forget_dead_shapes(&self, heap: &Heap) -> bool {
        // SAFETY: see the field. A collection counts as running Ruby code.
        let cases = unsafe { &mut *self.cases.get() };
        let count = cases.len();
        cases.retain(|case| heap.shapes.class_if_alive(ShapeId(case.key as u32)).is_some());
        cases.len() < count
    }

    /// The shapes of the receivers, each with how often it was seen, most frequent first.
    pub fn shapes(&self) -> Vec<(ShapeId, u32)> {
        let mut shapes: Vec<_> = self.cases().iter().map(|case| (ShapeId(case.key as u32), case.hits.get())).collect();
        shapes.sort_by_key(|shape| std::cmp::Reverse(shape.1));
        shapes
    }

    /// How often it has run, as far as its cache has counted.
    pub fn hits(&self) -> u32 {
        self.cases().iter().fold(0, |total, case| total.saturating_add(case.hits.get()))
    }

    /// The context that `super` last ran in, or the scope that a constant was last looked up in.
    pub fn guard(&self) -> Option<Value> {
        self.guard.get().defined()
    }

    /// It grows whenever the profile learns something.
    pub(crate) fn fingerprint(&self) -> u32 {
        let flags = [&self.megamorphic, &self.many_blocks, &self.unusual].into_iter().filter(|flag| flag.get()).count();
        (self.cases().len() + flags) as u32 + u32::from(self.argument_kinds.get().0)
    }

    /// Whether it has seen more shapes than [`Self::shapes`] lists.
    pub fn is_megamorphic(&self) -> bool {
        self.megamorphic.get()
    }

    /// The kinds of the first argument.
    pub fn argument_kinds(&self) -> Kinds {
        self.argument_kinds.get()
    }

    /// For `block_given?`, how many levels out the method is.
    pub fn home_depth(&self) -> Option<u16> {
        self.cases()
            .iter()
            .find_map(|case| if let Target::BlockGiven(depth) = case.target { Some(depth) } else { None })
    }

    /// The one block that a `yield` or a `call` has run.
    pub fn only_block(&self) -> Option<Gc<Function>> {
        self.called_block.get().filter(|_| !self.many_blocks.get())
    }
}

impl Trace for Site {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark_all(&[self.guard.get(), self.constant.get().0]);
        self.called_block.trace(tracer);
        for case in self.cases() {
            match &case.target {
                Target::Ruby(callee) | Target::Construct { callee, .. } => {
                    tracer.mark_all(&[callee.function.value(), callee.context.value()])
                }
                Target::Native(method, _) | Target::Direct(method, ..) | Target::Method(method) => method.trace(tracer),
                _ => {}
            }
        }
    }
}
