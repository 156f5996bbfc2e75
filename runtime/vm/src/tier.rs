//! What the VM knows of the compiler and the tiers, and how it tells them that something they rely on has changed.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::{ControlFlow, Range};

use foldhash::HashSet;
use jrun_bytecode::{Compiler, Encoding, Pc, RegexpOptions, Symbol};

use crate::frame::{Activity, Anchor, CompiledFrame, Frame, Function, Record, SpecialSlot};
use crate::heap::Liveness;
use crate::object::ShapeId;
use crate::profile::CodePoint;
use crate::{Gc, Heap, Result, Tracer, Value, Vm};

/// Takes the fields of a `Literal::Regexp` and whether `$VERBOSE` is true. Returns the messages of the literal's warnings,
/// or that of its error.
pub type RegexpChecker = fn(&[u8], Encoding, RegexpOptions, bool) -> Result<Vec<Vec<u8>>, Vec<u8>>;

#[derive(Clone, Copy)]
pub struct Tiers {
    pub compile: Compiler,
    pub check_regexp: RegexpChecker,
    /// Runs the frame on top of the stack from its start, and pops it.
    pub interpret: fn(&mut Vm, Frame) -> Result,
    /// Makes the interpreter specialise every instruction anew.
    pub despecialize: fn(&Heap),
    /// Makes the interpreter's caches drop the shapes whose class has died.
    pub forget_dead_shapes: fn(&Heap),
    pub compiled: Option<&'static dyn CompiledTier>,
}

/// Compiled code: the context, `self`, the block or the parent record, and the bound parameters. If there are more than
/// three, the last word points to those from the third on. It gives [`FAILED`] with the error in `Vm::pending`.
pub type Entry = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64;

/// Not a value.
pub const FAILED: u64 = 0x34;

/// How compiled code that was entered in a loop has ended.
pub enum LoopOutcome {
    /// There is no code for the loop yet.
    NotEntered,
    /// The frame has returned this value.
    Returned(Value),
    /// The interpreter is to go on in the frame that is now on top.
    Resume(Resumption),
}

/// Where the interpreter picks up a frame that compiled code has left.
#[derive(Clone, Copy)]
pub enum Resumption {
    /// At its current instruction.
    Retry,
    /// After its current instruction, which gave this result.
    After(Result),
}

pub trait CompiledTier {
    /// The function has been called often.
    fn function_is_hot(&self, vm: &mut Vm, function: Gc<Function>);

    /// The frame on top is in a hot loop that starts at `header`.
    fn enter_loop(&self, vm: &mut Vm, frame: Frame, header: Pc) -> LoopOutcome;

    fn install_finished(&self, vm: &mut Vm);

    /// Discards the code that no longer holds.
    fn assumption_broken(&self, heap: &Heap, assumption: Assumption);

    /// Visits the compiled frames below `anchor`, inlined ones included, innermost first.
    fn walk(&self, anchor: &Anchor, visit: &mut dyn FnMut(Activity) -> ControlFlow<()>) -> ControlFlow<()>;

    /// Where `$~` is kept for the innermost of the frames below `anchor` that runs a program's own code.
    fn special_slot(&self, anchor: &Anchor) -> Option<SpecialSlot>;

    /// What `block_given?` answers in the frame.
    fn has_block(&self, frame: CompiledFrame) -> bool;

    /// Puts all the frame's locals in a heap record. Unless they live there anyway, the frame will go on in the
    /// interpreter when control returns to it.
    fn box_frame(&self, heap: &Heap, frame: CompiledFrame) -> Record;

    fn trace(&self, tracer: &mut Tracer<'_>);

    /// The function whose code has this point, followed by those that are inlined there.
    fn functions_at(&self, point: CodePoint) -> Vec<Gc<Function>>;

    /// Where machine code can lie. A signal handler may ask.
    fn code_addresses(&self) -> Range<usize>;

    /// The object that keeps the machine code at this address.
    fn owner_of_code(&self, address: usize) -> Option<Value>;

    /// Called after marking, to free the code that nothing can run any more.
    fn forget_dead(&self, heap: &Heap, liveness: &Liveness<'_>);

    /// Marks, conservatively, what only the frames that [`Self::box_frame`] rebuilt hold.
    fn scan_rebuilt_frames(&self, tracer: &mut Tracer<'_>);

    /// Runs a `fork`, which only the calling thread survives, while no other holds a lock.
    fn while_still(&self, vm: &Vm, fork: &mut dyn FnMut());
}

/// A fact that compiled code may rely on without testing it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Assumption {
    /// Methods of this name resolve as they did.
    Method(Symbol),
    /// Constants of this name resolve as they did.
    Constant(Symbol),
    StableShape(ShapeId),
    /// No class has gained this module as an ancestor.
    Ancestor(Value),
    /// The hints of this function, on where its locals live, are as they were.
    Homes(Value),
    /// Nothing is being traced, and `Assumptions::operators_redefined` is as it was.
    Everything,
}

/// A counter for each name, which caches compare to see that nothing of that name has changed.
#[derive(Default)]
pub struct Versions(RefCell<Vec<u32>>);

impl Versions {
    #[inline(always)]
    pub fn of(&self, name: Symbol) -> u32 {
        self.0.borrow().get(name.id() as usize).copied().unwrap_or(0)
    }

    fn bump(&self, name: Symbol) {
        let versions = &mut *self.0.borrow_mut();
        versions.resize(versions.len().max(name.id() as usize + 1), 0);
        versions[name.id() as usize] += 1;
    }
}

#[derive(Default)]
pub struct Assumptions {
    pub methods: Versions,
    pub constants: Versions,
    /// `==`, `===`, `<`, `>` or `to_s` of a class of immediates or of String is no longer the built-in one.
    pub operators_redefined: Cell<bool>,
    /// `using` has been called.
    pub has_refinements: Cell<bool>,
    /// The names that some refinement defines.
    pub(crate) refined_names: RefCell<HashSet<Symbol>>,
    /// It changes when a class variable may have got another holder.
    pub(crate) class_variables: Cell<u64>,
    /// A TracePoint is enabled.
    pub tracing: Cell<bool>,
    pub(crate) tiers: OnceCell<Tiers>,
}

impl Heap {
    #[inline(always)]
    pub fn tiers(&self) -> &Tiers {
        self.assumptions.tiers.get().unwrap_or_else(|| unreachable!("`Vm::new` sets them first"))
    }

    #[inline]
    pub fn compiled_tier(&self) -> Option<&'static dyn CompiledTier> {
        self.tiers().compiled
    }

    /// Call it after the change, with no table borrowed.
    pub fn break_assumption(&self, assumption: Assumption) {
        self.close_sum();
        match assumption {
            Assumption::Method(name) => self.assumptions.methods.bump(name),
            Assumption::Constant(name) => self.assumptions.constants.bump(name),
            Assumption::Everything => (self.tiers().despecialize)(self),
            Assumption::StableShape(_) | Assumption::Ancestor(_) | Assumption::Homes(_) => {}
        }
        if let Some(tier) = self.compiled_tier() {
            tier.assumption_broken(self, assumption);
        }
    }

    /// While tracing is on, everything runs in the interpreter, which reports to `Hooks::on_event`.
    pub fn set_tracing(&self, tracing: bool) {
        if self.assumptions.tracing.replace(tracing) != tracing {
            self.break_assumption(Assumption::Everything);
        }
    }
}
