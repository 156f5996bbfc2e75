//! The instructions. Those that a tier gains from treating itself stand here; the rest are [`Operation`]s.
//!
//! A frame is a window of registers: `self`, the parameters, the other locals, then temporaries.
//!
//! Invariant: any instruction that can run Ruby code can also change any local, through a closure or a Binding. So a
//! local is named directly as an operand only if nothing that may run Ruby code, or assign it, lies between the point
//! where Ruby evaluates the operand and the instruction. Otherwise it is first copied to a temporary.
//!
//! Invariant: an instruction reads all its operands before it writes its destination, and writes nothing if it raises.
//!
//! Invariant: only [`Instruction::Loop`] jumps backwards, and a loop is entered only at its first instruction.

use crate::{Operation, Symbol};

/// A slot of the frame's window.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(pub u16);

impl Register {
    pub const SELF: Self = Self(0);

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The index of an instruction in its chunk.
pub type Pc = u32;

/// The index of a nested chunk in [`crate::Chunk::children`].
pub type ChildIndex = u32;

/// A local of the frame that lies `depth` lexical levels out. Depth 0 is the running frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable {
    pub depth: u16,
    pub slot: Register,
}

/// A constant that needs no object.
#[derive(Clone, Copy, PartialEq)]
pub enum Immediate {
    Nil,
    True,
    False,
    /// Marks a parameter that was not given, or a block parameter that is not a Proc yet. Ruby code never sees it.
    Undefined,
    /// Within 63 bits.
    Integer(i64),
    Float(f64),
    Symbol(Symbol),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(Register),
    Immediate(Immediate),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Condition {
    Truthy,
    Falsy,
    Nil,
    NotNil,
    /// The value is not [`Immediate::Undefined`].
    Given,
}

#[derive(Clone)]
pub enum Instruction {
    /// `dst = src`
    Move { dst: Register, src: Operand },
    /// `dst = variable`, at depth 1 or more.
    GetOuter { dst: Register, variable: Variable },
    /// `variable = src`, at depth 1 or more.
    SetOuter { variable: Variable, src: Register },
    /// `dst = @name`
    GetIvar { dst: Register, name: Symbol },
    /// `@name = src`
    SetIvar { name: Symbol, src: Register },
    /// `dst = Name` by lexical lookup, or `dst = scope::Name`.
    GetConstant { dst: Register, scope: Option<Register>, name: Symbol },
    /// `dst` = whether the method frame `depth` levels out was given a block.
    BlockGiven { dst: Register, depth: u16 },
    /// `dst` = the block that was given to the method frame `variable.depth` levels out, without making it a Proc; or
    /// the `&block` parameter `variable` once that is no longer undefined. The result may only be tested by a
    /// [`Self::Branch`], passed as a [`BlockArgument::Value`], or be the receiver of `call`.
    PeekBlockParameter { dst: Register, variable: Variable },
    /// `dst` = a method's `&block` parameter, which becomes a Proc now if it is still undefined.
    GetBlockParameter { dst: Register, variable: Variable },
    /// `dst = [items...]`
    NewArray { dst: Register, items: Box<[Operand]> },
    /// `dst` = the length of `array`, with no dispatch.
    ArrayLength { dst: Register, array: Register },
    /// `dst = array[index]` for an Integer index, with no dispatch. A negative index counts from the end.
    ArrayAt { dst: Register, array: Register, index: Operand },
    /// `array << item`, with no dispatch.
    ArrayPush { array: Register, item: Register },
    /// `dst` = `src` if it is an Array, else its `to_ary`, else `[src]`: the right side of a multiple assignment.
    Destructure { dst: Register, src: Register },
    /// Calls a method, a block or `super`. Operators are ordinary calls.
    Call(Box<Call>),
    /// `dst = operation(operands...)`, through the slow path that both tiers share.
    Perform { dst: Register, operation: Operation, operands: Box<[Operand]> },
    /// Jumps forwards.
    Jump { target: Pc },
    /// Jumps forwards if `value` meets `condition`.
    Branch { condition: Condition, value: Register, target: Pc },
    /// A shortcut for `case` over Integer and Symbol literals. When `value` is a small Integer or a Symbol and `===` is
    /// not redefined, jumps forwards to its case or to `otherwise`. If not, goes on to the ordinary tests, which follow.
    Switch { value: Register, cases: Box<[(Immediate, Pc)]>, otherwise: Pc },
    /// Jumps backwards. It polls, and counts towards on-stack replacement.
    Loop { target: Pc },
    /// Ends the running frame with `value`: `return` in a method, `next` in a block, or the end of either.
    Return { value: Register },
    /// `return` in a block, an eval or a singleton class body: ends the nearest enclosing lambda or method. It unwinds
    /// through [`crate::Handler`]s, so `ensure` bodies are not copied before it.
    ReturnFromMethod { value: Register },
    /// `break` in a block: ends the call that was given the block, or the block itself if it is a lambda. It unwinds
    /// like [`Self::ReturnFromMethod`].
    Break { value: Register },
    /// Goes on unwinding with what a [`crate::Handler`] caught.
    Rethrow { error: Register },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CallKind {
    /// `receiver.name`: only public methods, and protected ones from inside.
    Explicit,
    /// `name()` or `self.name`, and the implicit calls that ignore visibility, such as `===` for `when`.
    Functional,
    /// A bare `name`, which fails with NameError instead of NoMethodError.
    Variable,
    /// `super`. For the bare form the compiler spells out the arguments and sets `implicit`.
    Super { implicit: bool },
    /// `yield` to the block of the method frame `depth` levels out. The receiver is ignored.
    Yield { depth: u16 },
}

/// How the trailing operands of a call are keywords.
#[derive(Clone, PartialEq, Eq)]
pub enum CallKeywords {
    None,
    /// The last operands are the values of these distinct keywords.
    Named(Box<[Symbol]>),
    /// The last operand is `**value`: a Hash, `nil`, or something with `to_hash`. It is never changed or kept.
    Splat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockArgument {
    None,
    /// `{ ... }`
    Literal(ChildIndex),
    /// `&:name`
    Symbol(Symbol),
    /// `&value`
    Value(Register),
    /// The block of the method frame `depth` levels out, as `super` passes it on.
    Inherited {
        depth: u16,
    },
}

#[derive(Clone)]
pub struct Call {
    pub dst: Register,
    pub kind: CallKind,
    pub receiver: Register,
    pub name: Symbol,
    /// The positional arguments, then the keywords' operands.
    pub operands: Box<[Operand]>,
    /// The last positional operand is `*value`: an Array or something with `to_a`. It is never changed or kept.
    pub splat: bool,
    pub keywords: CallKeywords,
    pub block: BlockArgument,
    /// It is a `+` whose result is used only as the receiver of another `+`, which may therefore grow it in place.
    pub continues_sum: bool,
}

impl Call {
    /// How many operands are positional, a splat counting as one.
    pub fn positional_count(&self) -> usize {
        match &self.keywords {
            CallKeywords::None => self.operands.len(),
            CallKeywords::Named(names) => self.operands.len() - names.len(),
            CallKeywords::Splat => self.operands.len() - 1,
        }
    }

    /// Whether each operand is one positional argument.
    pub fn is_plain(&self) -> bool {
        !self.splat && self.keywords == CallKeywords::None
    }
}

impl Instruction {
    /// The register that this instruction writes.
    pub fn destination(&self) -> Option<Register> {
        match self {
            Self::Move { dst, .. }
            | Self::GetOuter { dst, .. }
            | Self::GetIvar { dst, .. }
            | Self::GetConstant { dst, .. }
            | Self::BlockGiven { dst, .. }
            | Self::PeekBlockParameter { dst, .. }
            | Self::GetBlockParameter { dst, .. }
            | Self::NewArray { dst, .. }
            | Self::ArrayLength { dst, .. }
            | Self::ArrayAt { dst, .. }
            | Self::Destructure { dst, .. }
            | Self::Perform { dst, .. } => Some(*dst),
            Self::Call(call) => Some(call.dst),
            _ => None,
        }
    }

    /// Visits each register that this instruction names as an input.
    pub fn for_each_input(&self, mut visit: impl FnMut(Register)) {
        let mut operands = |operands: &[Operand]| {
            for operand in operands {
                if let Operand::Register(register) = operand {
                    visit(*register);
                }
            }
        };
        match self {
            Self::Move { src, .. } => operands(&[*src]),
            Self::SetOuter { src: input, .. }
            | Self::SetIvar { src: input, .. }
            | Self::GetConstant { scope: Some(input), .. }
            | Self::ArrayLength { array: input, .. }
            | Self::Destructure { src: input, .. }
            | Self::Branch { value: input, .. }
            | Self::Switch { value: input, .. }
            | Self::Return { value: input }
            | Self::ReturnFromMethod { value: input }
            | Self::Break { value: input }
            | Self::Rethrow { error: input } => operands(&[Operand::Register(*input)]),
            Self::NewArray { items, .. } | Self::Perform { operands: items, .. } => operands(items),
            Self::ArrayAt { array, index, .. } => operands(&[Operand::Register(*array), *index]),
            Self::ArrayPush { array, item } => operands(&[Operand::Register(*array), Operand::Register(*item)]),
            Self::Call(call) => {
                operands(&[Operand::Register(call.receiver)]);
                operands(&call.operands);
                if let BlockArgument::Value(block) = call.block {
                    operands(&[Operand::Register(block)]);
                }
            }
            Self::GetOuter { .. }
            | Self::GetIvar { .. }
            | Self::GetConstant { scope: None, .. }
            | Self::BlockGiven { .. }
            | Self::PeekBlockParameter { .. }
            | Self::GetBlockParameter { .. }
            | Self::Jump { .. }
            | Self::Loop { .. } => {}
        }
    }

    /// Visits each instruction that can run after this one, which stands at `pc`, when nothing is raised.
    pub fn for_each_successor(&self, pc: Pc, mut visit: impl FnMut(Pc)) {
        match self {
            Self::Jump { target } | Self::Loop { target } => visit(*target),
            Self::Branch { target, .. } => [pc + 1, *target].into_iter().for_each(visit),
            Self::Switch { cases, otherwise, .. } => {
                cases.iter().map(|case| case.1).chain([pc + 1, *otherwise]).for_each(visit);
            }
            Self::Return { .. } | Self::ReturnFromMethod { .. } | Self::Break { .. } | Self::Rethrow { .. } => {}
            _ => visit(pc + 1),
        }
    }
}
