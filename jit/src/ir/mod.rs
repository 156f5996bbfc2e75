//! The SSA form that the optimiser works on.
//!
//! Blocks take parameters in place of phis. A node is either *pinned* in a block, or *floating*: constants, boxes and
//! conditions belong to no block, are unique for their operands, and are computed again wherever they are used. So a
//! box that only a frame state needs costs nothing.
//!
//! Invariant: a branch leads only to blocks that have no other predecessor, so every merge is reached by a jump.
//!
//! Invariant: a node that is safe only after a test takes its operand from that test's `Guard` or `Refine`. Nothing
//! else keeps it from being moved above the test.
//!
//! Nothing here reads the heap, so a graph can be optimised on another thread.

mod cfg;
mod op;
mod print;
mod simplify;
mod verify;

pub use cfg::{Cfg, Loop};
use foldhash::HashMap;
use jrun_vm::bytecode::Pc;
use jrun_vm::frame::{Function, Homes, RecordCell};
use jrun_vm::{Gc, Value};
pub use op::{Action, Effects, FloatFunction, Layout, Op, Place, Repr, Type};
use smallvec::SmallVec;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices!(Id, BlockId, StateId, ScopeId);

impl Id {
    /// In a frame state, a register that holds nothing.
    pub const DEAD: Self = Self(u32::MAX);
}

pub type Ids = SmallVec<Id, 3>;

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub args: Ids,
    pub repr: Repr,
    pub ty: Type,
    /// Where the interpreter takes over if the node fails.
    pub state: Option<StateId>,
    /// The index of its instruction among the origins of that state.
    pub origin: u32,
    /// The activation that it was built for. A node that a pass has added has none.
    pub scope: Option<ScopeId>,
}

/// A failure of a call that the code handles itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Catch {
    Exception,
    /// A `return` from this level, or a `break` out of the call that it is making.
    Jump {
        level: usize,
        returns: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ExitReason {
    /// A guard has failed.
    Guard,
    /// The profile had never seen this code run.
    Unreached,
    /// The instruction is one that only the interpreter performs.
    Planned,
    Poll,
    /// The poll before the first instruction, where no handler of the frame applies yet.
    EntryPoll,
    /// A call has failed, or the code has been invalidated during it.
    AfterCall,
}

#[derive(Clone)]
pub enum Terminator {
    Jump(BlockId, Vec<Id>),
    Branch(Id, [BlockId; 2]),
    /// On a tagged value. The last block is the default.
    Switch(Id, Vec<(Value, u32)>, Vec<BlockId>),
    Return(Id),
    Exit(StateId, ExitReason),
    Unfinished,
}

#[derive(Clone)]
pub struct Block {
    pub params: Vec<Id>,
    pub nodes: Vec<Id>,
    pub terminator: Terminator,
    pub cold: bool,
}

/// One activation of a function in the unit: the root, or an inlined call.
#[derive(Clone)]
pub struct Scope {
    pub function: Gc<Function>,
    /// The one that it is inlined into.
    pub caller: Option<ScopeId>,
    pub homes: Homes,
    /// It gives `self`, as the `initialize` under a `new`.
    pub constructor: bool,
    /// The bytes of its record.
    pub record_size: u32,
    /// Its record is filled in at some point.
    pub has_record: bool,
    /// Something may set its `$~`, so that word of the record is kept valid throughout.
    pub has_special: bool,
}

/// Of a register in a record.
pub const fn slot_offset(index: usize) -> i32 {
    (size_of::<RecordCell>() + index * 8) as i32
}

#[derive(Clone, Copy, PartialEq)]
pub struct Level {
    pub scope: ScopeId,
    pub pc: Pc,
    /// The record is filled in, and holds the true values of the captured locals.
    pub in_record: bool,
    /// Where its values start: the context, the outer word, then the register window.
    pub start: u32,
}

/// All that is needed to rebuild the interpreter's frames.
#[derive(Clone, Default)]
pub struct State {
    /// Outermost first.
    pub levels: Vec<Level>,
    pub values: Vec<Id>,
    /// The last value is the result of the current instruction, which is complete.
    pub has_result: bool,
    /// If its call fails in this way, the code goes on with `FAILED` as the result.
    pub catches: Option<Catch>,
    /// The instructions whose speculation can exit here, each with the fingerprint of its profile.
    pub origins: Vec<(Gc<Function>, Pc, u32)>,
    /// Guards were moved here, so the interpreter may never meet what made one fail.
    pub is_speculative: bool,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// What each node has been replaced by; itself if it has not.
    aliases: Vec<Id>,
    floating: HashMap<(Op, Ids), Id>,
    pub blocks: Vec<Block>,
    pub states: Vec<State>,
    pub scopes: Vec<Scope>,
    /// It is entered in a loop, with the record of an interpreted frame as its argument.
    pub is_loop_entry: bool,
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl std::ops::IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl std::ops::Index<BlockId> for Graph {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}

impl std::ops::IndexMut<BlockId> for Graph {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.index()]
    }
}

impl Terminator {
    pub fn successors(&self) -> &[BlockId] {
        match self {
            Self::Jump(target, _) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, _, targets) => targets,
            Self::Return(_) | Self::Exit(..) | Self::Unfinished => &[],
        }
    }

    pub fn args(&self) -> &[Id] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(arg, _) | Self::Switch(arg, ..) | Self::Return(arg) => std::slice::from_ref(arg),
            Self::Exit(..) | Self::Unfinished => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Id] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(arg, _) | Self::Switch(arg, ..) | Self::Return(arg) => std::slice::from_mut(arg),
            Self::Exit(..) | Self::Unfinished => &mut [],
        }
    }
}

impl Graph {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block {
            params: Vec::new(),
            nodes: Vec::new(),
            terminator: Terminator::Unfinished,
            cold: false,
        });
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// A node that is in no block yet.
    pub fn add(&mut self, op: Op, args: &[Id], state: Option<StateId>) -> Id {
        let (repr, ty) = op.result(args, self);
        let origin = state.map_or(0, |state| self.states[state.index()].origins.len().saturating_sub(1) as u32);
        self.nodes.push(Node { op, args: args.into(), repr, ty, state, origin, scope: None });
        self.aliases.push(Id(self.aliases.len() as u32));
        Id(self.nodes.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: BlockId, repr: Repr) -> Id {
        let param = self.add(Op::Phi, &[], None);
        self[param].repr = repr;
        self[block].params.push(param);
        param
    }

    pub fn add_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    /// The floating node for an operation, or a simpler one that equals it.
    pub fn float(&mut self, op: Op, args: &[Id]) -> Id {
        debug_assert!(op.is_floating());
        self.fold(op, args).unwrap_or_else(|| {
            let key = (op, Ids::from(args));
            self.floating.get(&key).copied().unwrap_or_else(|| {
                let id = self.add(op, args, None);
                self.floating.insert(key, id);
                id
            })
        })
    }

    /// A tagged constant that is not in the heap, or whose type nobody needs.
    pub fn constant(&mut self, value: Value) -> Id {
        match (value.as_fixnum(), value.as_flonum()) {
            (Some(number), _) => {
                let number = self.int(number);
                self.boxed(number)
            }
            (_, Some(number)) => {
                let number = self.float(Op::Float(number.to_bits()), &[]);
                self.boxed(number)
            }
            _ if value == Value::TRUE || value == Value::FALSE => {
                let flag = self.float(Op::Bool(value == Value::TRUE), &[]);
                self.boxed(flag)
            }
            _ => self.float(Op::Constant(value), &[]),
        }
    }

    pub fn int(&mut self, number: i64) -> Id {
        self.float(Op::Int(number), &[])
    }

    pub fn word(&mut self, word: u64) -> Id {
        self.float(Op::Word(word), &[])
    }

    pub fn boxed(&mut self, id: Id) -> Id {
        if self[id].repr == Repr::Tagged { id } else { self.float(Op::Box, &[id]) }
    }

    pub fn not(&mut self, condition: Id) -> Id {
        self.float(Op::Not, &[condition])
    }

    /// The value of a tagged constant.
    pub fn as_constant(&self, id: Id) -> Option<Value> {
        match self[id].op {
            Op::Constant(value) => Some(value),
            Op::Box => match self[self[id].args[0]].op {
                Op::Int(number) => Some(Value::fixnum(number)),
                Op::Float(bits) => Value::try_flonum(f64::from_bits(bits)),
                Op::Bool(flag) => Some(flag.into()),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn as_int(&self, id: Id) -> Option<i64> {
        if let Op::Int(number) = self[id].op { Some(number) } else { None }
    }

    pub fn as_bool(&self, id: Id) -> Option<bool> {
        if let Op::Bool(flag) = self[id].op { Some(flag) } else { None }
    }

    /// What is in the box, if `id` is a box of this representation.
    pub fn unboxed(&self, id: Id, repr: Repr) -> Option<Id> {
        (self[id].op == Op::Box).then(|| self[id].args[0]).filter(|&inner| self[inner].repr == repr)
    }

    /// The value itself, without the nodes that only say what is known about it.
    pub fn identity(&self, mut id: Id) -> Id {
        while let (Op::Guard | Op::Refine, [_, value]) = (self[id].op, &self[id].args[..]) {
            id = self.follow(*value);
        }
        id
    }

    pub fn replace(&mut self, old: Id, new: Id) {
        self.aliases[old.index()] = new;
    }

    fn follow(&self, mut id: Id) -> Id {
        while self.aliases[id.index()] != id {
            id = self.aliases[id.index()];
        }
        id
    }

    /// What stands for `id` after all replacements, including those of a floating node's operands.
    pub fn resolve(&mut self, id: Id) -> Id {
        if id == Id::DEAD {
            return id;
        }
        let id = self.follow(id);
        let Node { op, ref args, .. } = self[id];
        if args.is_empty() || !op.is_floating() || matches!(op, Op::Virtual(_)) {
            return id;
        }
        let mut args = args.clone();
        args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
        let renewed = if args == self[id].args { self.fold(op, &args).unwrap_or(id) } else { self.float(op, &args) };
        self.aliases[id.index()] = renewed;
        renewed
    }

    pub fn resolve_args(&mut self, id: Id) {
        for index in 0..self[id].args.len() {
            self[id].args[index] = self.resolve(self[id].args[index]);
        }
    }

    pub fn resolve_terminator(&mut self, block: BlockId) {
        for index in 0..self[block].terminator.args().len() {
            self[block].terminator.args_mut()[index] = self.resolve(self[block].terminator.args()[index]);
        }
    }

    /// Applies every replacement, so that no node, terminator or state names a replaced node.
    pub fn resolve_all(&mut self) {
        for block in (0..self.blocks.len() as u32).map(BlockId) {
            for index in 0..self[block].nodes.len() {
                self.resolve_args(self[block].nodes[index]);
            }
            self.resolve_terminator(block);
        }
        for id in (0..self.nodes.len() as u32).map(Id) {
            if matches!(self[id].op, Op::Virtual(_)) {
                self.resolve_args(id);
            }
        }
        // States mostly repeat each other's values.
        let (mut states, mut resolved) = (std::mem::take(&mut self.states), vec![Id::DEAD; self.nodes.len()]);
        for value in states.iter_mut().flat_map(|state| &mut state.values).filter(|value| **value != Id::DEAD) {
            if resolved[value.index()] == Id::DEAD {
                resolved[value.index()] = self.resolve(*value);
            }
            *value = resolved[value.index()];
        }
        self.states = states;
    }

    /// Whether every pinned node that `id` is or is computed from satisfies `test`.
    pub fn all_inputs(&self, id: Id, test: &mut impl FnMut(Id) -> bool) -> bool {
        if self[id].op.is_floating() { self[id].args.iter().all(|&arg| self.all_inputs(arg, test)) } else { test(id) }
    }

    /// The arguments that `block` jumps with.
    pub fn jump_args(&mut self, block: BlockId) -> &mut Vec<Id> {
        match &mut self[block].terminator {
            Terminator::Jump(_, args) => args,
            _ => unreachable!("a merge is reached only by jumps"),
        }
    }

    /// Every value in the heap that the code will embed.
    pub fn embedded_values(&self) -> Vec<Value> {
        let constants = self.nodes.iter().filter_map(|node| match node.op {
            Op::Constant(value)
            | Op::BlockOf(_, value)
            | Op::Call(Action::Ruby(value) | Action::Native(value) | Action::Method(value)) => Some(value),
            _ => None,
        });
        constants
            .chain(self.scopes.iter().map(|scope| scope.function.value()))
            .filter(|value| value.is_pointer())
            .collect()
    }
}
