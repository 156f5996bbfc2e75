//! The operations of the SSA form, with their results and their effects.

use jrun_exec::Operator;
use jrun_vm::Value;
use jrun_vm::bytecode::Symbol;
use jrun_vm::heap::Kind;
use jrun_vm::object::ShapeId;

use super::{Graph, Id, ScopeId};

/// How a result is held in a register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Repr {
    Nothing,
    /// A Ruby value, or the word of a block or a record.
    Tagged,
    /// A small Integer, doubled, so that the processor's overflow is Ruby's.
    Int,
    Float,
    Bool,
    Word,
}

/// What is known about a tagged value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    Any,
    Fixnum,
    Float,
    /// `nil`, `true`, `false`, a Symbol or the undefined marker.
    Special,
    /// A pointer to something other than a Float.
    Cell(Kind),
    Pointer,
    /// The word of a block, or `nil`.
    Block,
}

/// A class of memory. Different places never overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Place {
    /// It never changes.
    Fixed,
    Kind,
    Shape,
    /// A shape that is only compared with stable ones, among them this.
    StableShape(ShapeId),
    Flags,
    Ivar(Symbol),
    /// A hidden variable, by its slot.
    Field(u32),
    Overflow,
    /// Of an Array or a Hash.
    Length,
    Items,
    Element,
    ByteLength,
    Bytes,
    Byte,
    Global,
    /// A slot of a record.
    Local(u16),
    /// Where a record has moved to.
    Forward,
    /// The block that a record's frame is passing.
    Link,
    /// The number of arguments that a function takes as they are.
    Arity,
}

/// How a new object is laid out. Its slots or elements are the node's operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Layout {
    Object {
        shape: ShapeId,
        frozen: bool,
    },
    Array,
    /// A `break` or a `return` that an `ensure` body has interrupted: its target record and its value. It is only
    /// ever virtual.
    Jump {
        returns: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatFunction {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    /// A pure function of one or two Floats at this address.
    External(usize),
}

/// What a node may write.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Effects {
    None,
    /// It must stay where it is, but changes nothing that a load can see.
    Hidden,
    Place(Place),
    /// The length, the storage and the elements of Arrays.
    Arrays,
    /// Any object, but no record.
    Objects,
    Everything,
}

/// What a call that may run Ruby code does. Values are the function or the method.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Action {
    /// `context, self, outer, parameters...`: enters a known function.
    Ruby(Value),
    /// `function, context, self, outer, parameters...`: enters a function that is known only at run time.
    Function,
    /// `receiver, block, arguments...`: a native method.
    Native(Value),
    /// The same for any method.
    Method(Value),
    /// `receiver, block, arguments...`: looks the name up, and calls it, if it is public or `private` is set.
    Send { name: Symbol, private: bool },
    /// `block, arguments...`
    Yield,
    /// `block`: makes it a Proc.
    ToProc,
    /// `context, self, extra, block, operands...`: the current instruction by its slow path. `extra` is the receiver,
    /// the block of a `yield` or the record of an operation.
    Instruction,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    // Floating values
    Constant(Value),
    Int(i64),
    Float(u64),
    Bool(bool),
    Word(u64),
    /// Tags an Int, a Float or a Bool.
    Box,
    /// The stack record of a scope.
    RecordOf(ScopeId),
    /// The same, as the block that the scope passes. The value is the block's function.
    BlockOf(ScopeId, Value),
    /// In a frame state only: an object that is allocated if the state is ever needed.
    Virtual(Layout),

    // Floating conditions
    Not,
    Or,
    IsTruthy,
    IsFixnum,
    IsFloat,
    IsSymbol,
    IsPointer,
    /// Two words are the same.
    Same,
    /// A word has any of these bits.
    HasBits(u64),
    IntCompare(Operator),
    /// `0 <= a < b`, for a `b` that is not negative.
    Below,
    FloatCompare(Operator),

    /// A word of the calling convention.
    Argument(u8),
    Phi,
    /// `condition` or `condition, value`: exits unless the condition holds, and gives the value.
    Guard,
    /// `condition, value`: gives the value, in a block that is reached only if the condition holds.
    Refine,
    /// These two exit if the value is of another class, unless they have no state.
    ToInt,
    ToFloat,
    /// It exits on overflow, unless it has no state. A divisor is positive, and a shift is by 0 to 61.
    IntArithmetic(Operator),
    FloatArithmetic(Operator),
    FloatFunction(FloatFunction),
    IntToFloat,
    /// Truncates, and exits unless the result is a small Integer.
    FloatToInt,
    /// `condition, then, else`
    Select,

    /// `base`
    Load(Place, i32),
    /// `base, value`
    Store(Place, i32),
    /// `storage, index`: an element or a byte.
    LoadIndexed(Place),
    /// `storage, index, value`
    StoreElement,
    /// `owner, value`
    Barrier,
    /// `array, storage, index, value`
    ElementBarrier,
    /// `array, value`
    Push,
    Allocate(Layout),
    /// `block`: its function, or zero; and its parent record.
    BlockFunction,
    BlockParent,

    /// Clears the `$~` of a scope that has one.
    EnterScope(ScopeId),
    /// `context, self, outer`: writes the head of the scope's record.
    FillRecord(ScopeId),
    /// Calls the function at this address with the heap and the operands. It runs no Ruby code.
    Helper(usize, Effects),
    Call(Action),
    /// Exits if any code may have been invalidated since the last check.
    CheckValid,
    /// At the start of a function it also checks the stack.
    Poll {
        at_entry: bool,
    },
    /// Collects and installs code if that is due. It never exits, so it has no state.
    PollQuietly,
    /// Ends the block before a loop, and holds a state that guards may be moved to.
    LoopEntry,
}

impl Op {
    pub fn is_floating(self) -> bool {
        use Op::*;
        matches!(
            self,
            Constant(_) | Int(_) | Float(_) | Bool(_) | Word(_) | Box | RecordOf(_) | BlockOf(..) | Virtual(_)
        ) || self.is_condition()
    }

    pub fn is_condition(self) -> bool {
        use Op::*;
        matches!(
            self,
            Not | Or
                | IsTruthy
                | IsFixnum
                | IsFloat
                | IsSymbol
                | IsPointer
                | Same
                | HasBits(_)
                | IntCompare(_)
                | Below
                | FloatCompare(_)
        )
    }

    /// Whether its result depends on its operands alone. It may still exit.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Guard
                | ToInt
                | ToFloat
                | IntArithmetic(_)
                | FloatArithmetic(_)
                | FloatFunction(_)
                | IntToFloat
                | FloatToInt
                | Select
                | BlockParent
        ) || self.reads().is_some_and(Place::is_fixed)
    }

    pub fn reads(self) -> Option<Place> {
        match self {
            Self::Load(place, _) | Self::LoadIndexed(place) => Some(place),
            // A block is the same for as long as the code that was given it runs.
            Self::BlockFunction => Some(Place::Fixed),
            _ => None,
        }
    }

    pub fn effects(self) -> Effects {
        match self {
            Self::Store(place, _) => Effects::Place(place),
            Self::StoreElement => Effects::Place(Place::Element),
            Self::Push => Effects::Arrays,
            Self::Helper(_, effects) => effects,
            Self::Call(_) => Effects::Everything,
            Self::FillRecord(_) => Effects::Place(Place::Forward),
            Self::Barrier
            | Self::ElementBarrier
            | Self::EnterScope(_)
            | Self::CheckValid
            | Self::Poll { .. }
            | Self::PollQuietly
            | Self::LoopEntry => Effects::Hidden,
            _ => Effects::None,
        }
    }

    pub(super) fn result(self, args: &[Id], graph: &Graph) -> (Repr, Type) {
        use Op::*;
        let repr = match self {
            Constant(value) => return (Repr::Tagged, if value.is_pointer() { Type::Pointer } else { Type::Special }),
            Box if graph[args[0]].repr == Repr::Int => return (Repr::Tagged, Type::Fixnum),
            Box if graph[args[0]].repr == Repr::Float => return (Repr::Tagged, Type::Float),
            Box => return (Repr::Tagged, Type::Special),
            RecordOf(_) | BlockOf(..) => return (Repr::Tagged, Type::Cell(Kind::StackRecord)),
            Virtual(Layout::Array) | Allocate(Layout::Array) => return (Repr::Tagged, Type::Cell(Kind::Array)),
            Virtual(Layout::Jump { .. }) => Repr::Tagged,
            Virtual(_) | Allocate(_) => return (Repr::Tagged, Type::Cell(Kind::Object)),
            Guard | Refine => {
                return args.get(1).map_or((Repr::Nothing, Type::Any), |&value| (graph[value].repr, graph[value].ty));
            }
            Select => graph[args[1]].repr,
            Int(_)
            | ToInt
            | IntArithmetic(_)
            | FloatToInt
            | Load(Place::Length | Place::ByteLength, _)
            | LoadIndexed(Place::Byte) => Repr::Int,
            Float(_) | ToFloat | FloatArithmetic(_) | FloatFunction(_) | IntToFloat => Repr::Float,
            Word(_) | Load(Place::Kind | Place::Shape | Place::StableShape(_) | Place::Flags | Place::Arity, _) => {
                Repr::Word
            }
            Load(Place::Overflow | Place::Items | Place::Bytes, _) => Repr::Word,
            Argument(_) | Phi | Load(..) | LoadIndexed(_) | BlockFunction | BlockParent | Helper(..) | Call(_) => {
                Repr::Tagged
            }
            _ if self.is_condition() || matches!(self, Bool(_)) => Repr::Bool,
            _ => Repr::Nothing,
        };
        (repr, Type::Any)
    }
}

impl Place {
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed | Self::Kind | Self::StableShape(_) | Self::Arity)
    }
}

impl Effects {
    pub fn overwrites(self, place: Place) -> bool {
        match self {
            _ if place.is_fixed() => false,
            Self::None | Self::Hidden => false,
            Self::Place(written) => written == place,
            Self::Arrays => matches!(place, Place::Length | Place::Items | Place::Element),
            Self::Objects => !matches!(place, Place::Local(_) | Place::Forward | Place::Link),
            Self::Everything => true,
        }
    }
}

impl Type {
    /// Whether storing such a value can need the write barrier.
    pub fn may_be_pointer(self) -> bool {
        !matches!(self, Self::Fixnum | Self::Special)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Cell(_) | Self::Pointer)
    }
}
