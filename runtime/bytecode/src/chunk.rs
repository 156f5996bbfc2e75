//! A chunk is the compiled form of one scope: a file, an eval, a class body, a method or a block.

use std::rc::Rc;

use crate::{Instruction, Literal, Pc, Register, Symbol};

/// Where a chunk's text came from.
#[derive(Debug)]
pub struct Source {
    /// As `__FILE__` gives it.
    pub path: Box<[u8]>,
    /// The absolute path with links resolved; none for `-e`, standard input and evals.
    pub real_path: Option<Box<[u8]>>,
    /// One of the runtime's own Ruby files, whose methods must look native.
    pub builtin: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ChunkKind {
    /// The main program.
    Main,
    /// A file that is required or loaded.
    File,
    /// Evaluated text. Its lexical parent is the Binding's frame.
    Eval,
    /// The body of a class or a module.
    ClassBody,
    /// The body of `class << object`.
    SingletonClassBody,
    Method,
    /// A block, a lambda literal, the body of `for`, or `END`.
    Block,
}

impl ChunkKind {
    /// Whether a frame of this kind sees the locals of a lexical parent.
    #[inline]
    pub const fn is_nested(self) -> bool {
        matches!(self, Self::Block | Self::Eval)
    }
}

/// The strictest use that any nested block makes of a local.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Capture {
    Uncaptured,
    Read,
    /// A nested block assigns it, or may turn a `&block` parameter into a Proc.
    Written,
}

#[derive(Clone, Debug)]
pub struct Local {
    /// Anonymous parameters are named `*`, `**`, `&` and `...`; slots that Ruby cannot name at all are named `?`.
    pub name: Symbol,
    pub capture: Capture,
    /// How many assignments in the source name it. It saturates.
    pub assignment_count: u8,
    /// The line of the use that decided `capture`, and the first line of the block that it is in.
    pub capture_line: i32,
    pub block_line: i32,
}

/// A piece of the source that tells where a frame's locals will have to live.
#[derive(Clone, Copy, Debug)]
pub struct Hint {
    /// The name of a method, or a token such as `->`.
    pub cause: Symbol,
    pub line: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum KeywordRest {
    #[default]
    None,
    /// `**name`, which has a slot.
    Collect,
    /// `**nil`
    Forbid,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct KeywordParameter {
    pub name: Symbol,
    pub required: bool,
}

/// One entry of `Method#parameters`, as a lambda reports it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ParameterKind {
    Required,
    Optional,
    Rest,
    RequiredKeyword,
    Keyword,
    KeywordRest,
    NoKeywords,
    Block,
}

/// The arity contract.
///
/// The caller binds arguments to the slots from 1 on: required, optional, rest, post, keywords, the keyword rest, and
/// in a block its `&block`. An optional parameter that is not given is left undefined, and the chunk's own code tests
/// it and evaluates its default. Destructuring is the chunk's own code too.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    pub required: u16,
    pub optional: u16,
    pub rest: bool,
    pub post: u16,
    pub keywords: Box<[KeywordParameter]>,
    pub keyword_rest: KeywordRest,
    /// A block's own `&block`, which its caller binds to a Proc or `nil`. A method has [`Chunk::block_parameter`].
    pub block: bool,
    /// As a block that is not a lambda, it spreads a single Array over its parameters: `|a, b|` or `|a,|`.
    pub spreads: bool,
    /// It receives several arguments as one Array. In the runtime's own files, the block `|packed|` does.
    pub packs: bool,
    /// What reflection reports.
    pub described: Box<[(ParameterKind, Option<Symbol>)]>,
}

impl Parameters {
    /// How many slots the positional parameters take.
    #[inline]
    pub fn positional_slots(&self) -> usize {
        self.required as usize + self.optional as usize + self.rest as usize + self.post as usize
    }

    /// How many slots the caller binds, `self` apart.
    #[inline]
    pub fn slots(&self) -> usize {
        let keyword_rest = self.keyword_rest == KeywordRest::Collect;
        self.positional_slots() + self.keywords.len() + keyword_rest as usize + self.block as usize
    }

    #[inline]
    pub fn accepts_keywords(&self) -> bool {
        !self.keywords.is_empty() || self.keyword_rest == KeywordRest::Collect
    }

    /// Whether every parameter is a required positional one.
    pub fn is_plain(&self) -> bool {
        self.slots() == self.required as usize && self.keyword_rest == KeywordRest::None
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum HandlerKind {
    /// Takes exceptions. The VM stores the exception in `register` and the old `$!` in the next one, sets `$!`, and
    /// jumps to `target`.
    Rescue,
    /// Takes exceptions and non-local jumps alike, in the same way. A jump leaves `$!` as it is.
    Ensure,
    /// Covers the code that one of the others jumped to. Whatever unwinds out of it has the VM put back the `$!` saved
    /// after `register`, and go on to the next handler. `target` is unused.
    RestoreErrorInfo,
}

/// What happens when an instruction in `start..end` raises. The handlers of a chunk are listed innermost first.
#[derive(Clone, Copy, Debug)]
pub struct Handler {
    pub kind: HandlerKind,
    pub start: Pc,
    pub end: Pc,
    pub target: Pc,
    pub register: Register,
}

/// The source position of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: i32,
    /// It is the first instruction of a statement: where TracePoint reports a `:line` event.
    pub starts_statement: bool,
    /// Whether the instruction belongs to a `return` expression.
    pub is_in_return: bool,
}

pub struct Chunk {
    pub kind: ChunkKind,
    /// A method's name; `<main>`, `<top (required)>`, `<class:Name>`, `<module:Name>` or `singleton class`. A block
    /// or an eval has the label of the scope around it.
    pub label: Symbol,
    /// How many blocks deep it lies in that scope, for `block (2 levels) in`.
    pub block_depth: u16,
    pub source: Rc<Source>,
    pub first_line: i32,
    pub last_line: i32,
    pub parameters: Parameters,
    /// The slots from 1 on that hold locals, parameters first. Those that are not parameters start as `nil`.
    pub locals: Box<[Local]>,
    /// The locals that `local_variables` lists, in its order.
    pub visible_locals: Box<[Register]>,
    /// A method's `&block`: a local that the chunk's first instruction makes undefined.
    pub block_parameter: Option<Register>,
    /// `self`, the locals and the temporaries. A temporary holds garbage until it is written.
    pub window_size: u16,
    pub code: Box<[Instruction]>,
    /// One for each instruction.
    pub positions: Box<[Position]>,
    pub handlers: Box<[Handler]>,
    pub literals: Box<[Literal]>,
    pub children: Box<[Rc<Chunk>]>,
    /// How many cells `GetOnce` and `SetOnce` use.
    pub once_cells: u32,
    /// A call named like `eval` or `binding`, here or in a nested block. It is only a hint to start boxed.
    pub boxing_hint: Option<Hint>,
    /// A block, at any depth, that is written to become a Proc. Only reports read it; the record moves when one is made.
    pub proc_hint: Option<Hint>,
}

impl Chunk {
    /// The locals of a running frame that an eval can name.
    pub fn nameable_locals(&self) -> impl Iterator<Item = (Symbol, Register)> {
        let locals = self.visible_locals.iter().filter_map(|&slot| Some((self.local(slot)?.name, slot)));
        locals.filter(|(name, _)| !name.is_numbered_parameter())
    }

    /// The names of its `visible_locals`.
    pub fn visible_names(&self) -> impl Iterator<Item = Symbol> {
        self.visible_locals.iter().filter_map(|&slot| Some(self.local(slot)?.name))
    }

    /// The index of the first temporary.
    #[inline]
    pub fn local_end(&self) -> usize {
        1 + self.locals.len()
    }

    /// The local in `register`; none for `self` and temporaries.
    pub fn local(&self, register: Register) -> Option<&Local> {
        self.locals.get(register.index().wrapping_sub(1))
    }

    /// Returns whether the source gives the local in `register` a value more than once. Binding a parameter counts.
    pub fn is_reassigned(&self, register: Register) -> bool {
        let is_parameter = register.index() <= self.parameters.slots() || self.block_parameter == Some(register);
        self.local(register).is_some_and(|local| local.assignment_count > u8::from(!is_parameter))
    }

    /// The handlers that cover `pc`, innermost first.
    pub fn handlers_at(&self, pc: Pc) -> impl Iterator<Item = &Handler> {
        self.handlers.iter().filter(move |handler| (handler.start..handler.end).contains(&pc))
    }
}
