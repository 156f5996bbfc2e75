//! The interpreter's form of a function: one [`Op`] for each instruction, and a [`Site`] for those that have run.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

use jrun_vm::bytecode::{Pc, Register};
use jrun_vm::frame::{Function, STEP, TierData};
use jrun_vm::{Gc, Heap, Trace, Tracer};

use crate::profile::Site;

/// Instructions with more operands than this take the general path.
pub(crate) const MOST_OPERANDS: usize = 16;

/// What an [`Op`] does. `R(x)` is a register, and `rhs` is the payload if `flag` is set, and otherwise `R(b)`.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
#[repr(u8)]
pub(crate) enum Opcode {
    /// It has never run.
    #[default]
    Fresh,
    /// It has run, but must be specialised again.
    Stale,
    /// It always takes the general path.
    General,
    /// `R(dst) = R(a)`
    Move,
    /// `R(dst) = payload`
    Load,
    /// `R(dst)` = slot `a` at depth `b`
    GetOuter,
    /// slot `dst` at depth `b` = `R(a)`
    SetOuter,
    /// `R(dst)` = the word at offset `b` of `self`, if its shape is the payload
    GetIvar,
    /// The same for any shape that the site knows.
    GetIvarPolymorphic,
    /// The word at offset `b` of `self` = `R(a)`, if its shape is the payload's low half. It gets the high half.
    SetIvar,
    SetIvarPolymorphic,
    /// `R(dst)` = the site's constant, in the scope `R(a)` if `flag` is set
    GetConstant,
    /// The same, if the main Ractor is running
    GetUnshareableConstant,
    /// `R(dst)` = whether the frame at depth `b` has a block
    BlockGiven,
    /// `R(dst)` = a copy of the String in the payload, chilled if `flag` is set
    NewString,
    /// `R(dst)` = the site's operands
    NewArray,
    /// `R(dst)` = the length of `R(a)`
    ArrayLength,
    /// `R(dst) = R(a)[rhs]`, for any kind of Array
    ArrayAt,
    /// `R(a) << R(b)`
    ArrayPush,
    /// `R(dst) = R(a)`, if it is an Array
    Destructure,
    /// `R(dst)` = the site's operation on its operands
    Perform,
    /// Moves by the payload, in instructions.
    Jump,
    /// The same if the truth of `R(a)` is `flag`.
    BranchOnTruth,
    /// The same if whether `R(a)` has the bits `b` is `flag`.
    BranchOnIdentity,
    Switch,
    Loop,
    /// Ends the frame with `R(a)`.
    Return,
    /// `R(dst)` = a call on `R(a)`, through the site's cache
    Call,
    /// `R(dst)` = a call of the block of the frame at depth `b`
    Yield,
    // `R(dst) = R(a) op rhs`, for small Integers
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// True if the outcome is among `Operator::outcomes`, which is the high part of `flag`.
    Compare,
    /// The same, and it runs the branch that follows.
    CompareAndBranch,
    // The same for immediate Floats
    AddFloats,
    SubtractFloats,
    MultiplyFloats,
    DivideFloats,
    CompareFloats,
    /// The site's operator on any mix of the two. The right side is the site's operand.
    Arithmetic,
    /// `R(dst) = R(a)[rhs]`, for a plain Array and an index inside it
    Index,
    /// `R(a)[first operand] = second operand`, likewise
    SetIndex,
    /// `R(dst) = R(a) << rhs`, for a plain Array
    Append,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Op {
    pub code: Opcode,
    pub flag: u8,
    pub dst: u16,
    pub a: u16,
    pub b: u16,
    /// A value, a distance, or the address of the site.
    pub payload: u64,
}

const _: () = assert!(size_of::<Op>() == STEP);

pub struct Code {
    pub(crate) ops: Box<[Cell<Op>]>,
    pub(crate) sites: Box<[OnceCell<Box<Site>>]>,
    unusual: RefCell<BTreeSet<Pc>>,
}

impl TierData for Code {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.sites.iter().flat_map(OnceCell::get).for_each(|site| site.trace(tracer));
    }
}

impl Code {
    /// The code of `function`, which is made now if it has never run.
    #[inline]
    pub fn of<'a>(function: Gc<Function>) -> &'a Self {
        let data: &dyn Any = &**function.data().interpreter_data.get_or_init(|| {
            let length = function.chunk.code.len();
            // A frame that compiled code has left can be returned to at an instruction that has never run here.
            let fresh = |dst: Option<Register>| Cell::new(Op { dst: dst.map_or(0, |dst| dst.0), ..Op::default() });
            let code = Self {
                ops: function.chunk.code.iter().map(|instruction| fresh(instruction.destination())).collect(),
                sites: (0..length).map(|_| OnceCell::new()).collect(),
                unusual: RefCell::default(),
            };
            function.code.set(code.ops.as_ptr() as usize);
            Box::new(code)
        });
        // SAFETY: only this function fills the cell.
        unsafe { &*std::ptr::from_ref(data).cast() }
    }

    pub fn has_run(&self, pc: Pc) -> bool {
        self.ops[pc as usize].get().code != Opcode::Fresh
    }

    pub fn site(&self, pc: Pc) -> Option<&Site> {
        self.sites[pc as usize].get().map(|site| &**site)
    }

    /// It changes whenever the profile learns something about the instruction, or about where it leads.
    pub fn fingerprint(&self, function: &Function, pc: Pc) -> u32 {
        let mut reached = 0;
        let instruction = &function.chunk.code[pc as usize];
        instruction.for_each_successor(pc, |next| {
            reached += u32::from(instruction.destination().is_none() && self.has_run(next))
        });
        reached + self.site(pc).map_or(0, Site::fingerprint)
    }

    /// Notes that compiled code has met something at `pc` that it did not expect, and that a profile cannot show.
    pub fn mark_unusual(&self, pc: Pc) {
        self.unusual.borrow_mut().insert(pc);
    }

    /// Whether the instruction has left its common case: an overflow, an index out of range, a value of another kind.
    pub fn is_unusual(&self, pc: Pc) -> bool {
        self.unusual.borrow().contains(&pc) || self.site(pc).is_some_and(|site| site.unusual.get())
    }
}

fn code_that_has_run(heap: &Heap) -> impl Iterator<Item = &Code> {
    heap.all::<Function>().into_iter().filter(|function| function.code.get() != 0).map(Code::of)
}

/// Drops the cases for shapes whose class has died, so that their ids can be reused.
pub fn forget_dead_shapes(heap: &Heap) {
    for (op, site) in code_that_has_run(heap).flat_map(|code| code.ops.iter().zip(&code.sites)) {
        if site.get().is_some_and(|site| site.forget_dead_shapes(heap)) {
            op.set(Op { code: Opcode::Stale, ..op.get() });
        }
    }
}

/// Makes every instruction take the general path once more, as when an operator is redefined. Profiles are kept.
pub fn despecialize(heap: &Heap) {
    for op in code_that_has_run(heap).flat_map(|code| &code.ops).filter(|op| op.get().code != Opcode::Fresh) {
        op.set(Op { code: Opcode::Stale, ..op.get() });
    }
    if heap.is_isolation_enabled() {
        let sites = code_that_has_run(heap).flat_map(|code| &code.sites).filter_map(|site| site.get());
        sites.for_each(|site| site.clear_restricted_targets(heap));
    }
}
