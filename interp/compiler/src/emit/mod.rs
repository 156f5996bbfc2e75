//! The one walk over the tree that emits code. Each file adds one family of constructs to [`Compiler`].
//!
//! This one holds the state of a compilation, its limits, and the opening and closing of chunks.

mod arguments;
mod assignment;
mod builder;
mod calls;
mod collections;
mod conditions;
mod defined;
mod definitions;
mod exceptions;
mod expressions;
mod jumps;
mod literals;
mod operands;
mod parameters;
mod patterns;
mod places;
mod primitives;
mod scopes;
mod shareable;

use std::mem;
use std::rc::Rc;

use foldhash::HashMap;
use jrun_bytecode::{ChildIndex, Chunk, ChunkKind, CompileError, CompileRequest, Encoding, Symbol, Warning, sym};
use ruby_prism::{ConstantId, Location, ProgramNode, StatementsNode};

use self::builder::Builder;
use self::jumps::{Control, OuterJumps};
use self::operands::Target;
use self::scopes::Scope;
use crate::lines::Lines;
use crate::parse::Parsed;

/// How deeply expressions may nest. Each link of a chain such as `a + b + c` is one level.
const MAX_NESTING: u32 = 10_000;
/// How deeply blocks, methods and classes may nest. Chunks are dropped recursively, on any stack.
const MAX_SCOPE_NESTING: usize = 500;

pub struct Compiler<'a> {
    pub request: &'a CompileRequest<'a>,
    pub encoding: Encoding,
    pub frozen_string_literals: Option<bool>,
    pub lines: Lines<'a>,
    /// The lexical scopes, outermost first: those that an eval sees, then the chunks that are open.
    pub scopes: Vec<Scope>,
    /// The code of the innermost scope.
    pub code: Builder,
    /// What a jump out of the current position has to pass, outermost first.
    pub controls: Vec<Control<'a>>,
    pub ensure_copies: u32,
    /// The jumps out of each class body that lies in a loop or a block, by the source offset of the body.
    pub outer_jumps: HashMap<usize, OuterJumps>,
    /// Prism keeps one copy of each name, so its address and length identify it.
    symbols: HashMap<*const [u8], Symbol>,
    nesting: u32,
    pub warnings: Vec<Warning>,
    /// The first error. Once it is set, the walk only unwinds.
    error: Option<CompileError>,
}

impl<'a> Compiler<'a> {
    pub fn new(request: &'a CompileRequest<'a>, parsed: &'a Parsed) -> Self {
        Self {
            request,
            encoding: parsed.get_encoding(),
            frozen_string_literals: if request.source.builtin {
                Some(true)
            } else {
                parsed.get_frozen_string_literals()
            },
            lines: Lines::new(parsed.get_line_offsets(), parsed.get_first_line()),
            scopes: request
                .enclosing
                .iter()
                .rev()
                .filter(|_| request.kind == ChunkKind::Eval)
                .map(|chunk| Scope::of_running(chunk))
                .collect(),
            code: Builder::default(),
            controls: Vec::new(),
            ensure_copies: 0,
            outer_jumps: HashMap::default(),
            symbols: HashMap::default(),
            nesting: 0,
            warnings: Vec::new(),
            error: None,
        }
    }

    pub fn program(&mut self, program: &ProgramNode<'a>) -> Result<Rc<Chunk>, CompileError> {
        let kind = self.request.kind;
        let mut scope = match self.scopes.last() {
            Some(parent) => Scope::new(kind, parent.label, parent.block_depth),
            None => {
                Scope::new(kind, if kind == ChunkKind::File { sym!("<top (required)>") } else { sym!("<main>") }, 0)
            }
        };
        for name in
            self.request.enclosing.iter().filter(|_| kind == ChunkKind::Main).flat_map(|chunk| chunk.visible_names())
        {
            scope.add(name);
            scope.parameters.required += 1;
        }
        self.declare_locals(&mut scope, &program.locals());
        let lines = (self.request.first_line, self.last_line(&program.location()));
        let chunk = self.chunk(scope, lines, |this| {
            this.begin_blocks(&program.statements());
            this.statements(Some(program.statements()), Target::Return);
        });
        self.error.take().map_or(Ok(chunk), Err)
    }

    /// Runs the `BEGIN` blocks first. Under `-n` and `-p` they lie in the loop that Prism puts around the program.
    fn begin_blocks(&mut self, statements: &StatementsNode<'a>) {
        for statement in &statements.body() {
            if let Some(block) = statement.as_pre_execution_node() {
                self.nested(|this| block.statements().iter().for_each(|inner| this.begin_blocks(inner)));
                self.statements(block.statements(), Target::Discard);
            } else if let Some(body) = statement.as_while_node().and_then(|each_line| each_line.statements()) {
                self.nested(|this| this.begin_blocks(&body));
            }
        }
    }

    /// Compiles a scope nested in the current one. `body` must end every path.
    pub fn child(&mut self, scope: Scope, location: &Location<'_>, body: impl FnOnce(&mut Self)) -> ChildIndex {
        if let Some(&index) = self.code.child_indices.get(&location.start_offset()) {
            return index;
        }
        if self.scopes.len() > self.request.enclosing.len() + MAX_SCOPE_NESTING {
            self.fail(&format!("scopes are nested more than {MAX_SCOPE_NESTING} deep"));
        }
        let chunk = self.chunk(scope, (self.line(location), self.last_line(location)), body);
        let index = self.code.children.len() as ChildIndex;
        self.code.children.push(chunk);
        self.code.child_indices.insert(location.start_offset(), index);
        index
    }

    fn chunk(&mut self, scope: Scope, (first_line, last_line): (i32, i32), body: impl FnOnce(&mut Self)) -> Rc<Chunk> {
        let outer_code = mem::replace(&mut self.code, Builder::new(1 + scope.locals.len(), first_line));
        let outer_controls = mem::take(&mut self.controls);
        self.scopes.push(scope);
        self.scope().first_line = first_line;
        body(self);
        if self.code.window_size > u16::MAX as usize {
            self.fail(&format!("a scope needs more than {} variables and intermediate values", u16::MAX));
        }
        let scope = self.scopes.pop().expect("the scope was pushed above");
        self.controls = outer_controls;
        let mut code = mem::replace(&mut self.code, outer_code);
        if self.error.is_none() {
            code.resolve_labels();
        }
        Rc::new(Chunk {
            kind: scope.kind,
            label: scope.label,
            block_depth: scope.block_depth,
            source: self.request.source.clone(),
            first_line,
            last_line,
            parameters: scope.parameters,
            locals: scope.locals.into(),
            visible_locals: scope.visible.into(),
            block_parameter: scope.block_parameter,
            window_size: code.window_size as u16,
            code: code.instructions.into(),
            positions: code.positions.into(),
            handlers: code.handlers.into(),
            literals: code.literals.into(),
            children: code.children.into(),
            once_cells: code.once_cells.len() as u32,
            boxing_hint: scope.boxing_hint,
            proc_hint: scope.proc_hint,
        })
    }

    /// Runs one level of the walk, and then frees its temporaries and puts the line back.
    #[inline]
    pub fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.nesting >= MAX_NESTING {
            self.fail(&format!("expressions are nested more than {MAX_NESTING} deep"));
        }
        if self.error.is_some() {
            return;
        }
        let (top, line) = (self.code.top, self.code.line);
        self.nesting += 1;
        walk(self);
        self.nesting -= 1;
        (self.code.top, self.code.line) = (top, line);
    }

    /// Records a SyntaxError at the current line.
    #[cold]
    pub fn fail(&mut self, message: &str) {
        let text = [&self.request.source.path, format!(":{}: {message}", self.code.line).as_bytes()].concat();
        self.error.get_or_insert(CompileError::Syntax(text));
    }

    pub fn symbol(&mut self, name: ConstantId<'_>) -> Symbol {
        let bytes = name.as_slice();
        *self.symbols.entry(bytes).or_insert_with(|| Symbol::from_bytes(bytes, self.encoding))
    }

    pub fn line(&self, location: &Location<'_>) -> i32 {
        self.lines.at(location.start_offset())
    }

    fn last_line(&self, location: &Location<'_>) -> i32 {
        self.lines.at(location.end_offset().saturating_sub(1).max(location.start_offset()))
    }

    /// Attributes the next instructions to the line where `location` starts.
    pub fn locate(&mut self, location: &Location<'_>) {
        self.code.line = self.line(location);
    }
}
