//! Local variables: where each one lives, and the strictest use that a nested block makes of it.
//!
//! Invariant: every access to an outer local goes through [`Compiler::read_local`], [`Compiler::peek_local`] or
//! [`Compiler::write_local`], which record the capture. So implicit uses, such as those of a bare `super`, count too.

use std::ops::Range;

use foldhash::HashMap;
use jrun_bytecode::{
    Capture, Chunk, ChunkKind, Condition, Hint, Instruction, Local, Operand, Parameters, Register, Symbol, Variable,
    sym,
};
use ruby_prism::{ConstantId, ConstantList, Node};

use super::Compiler;
use super::operands::{NIL, Target};

/// The name of the slot of `it`, which no variable can have.
pub fn it() -> Symbol {
    sym!("<it>")
}

pub struct Scope {
    pub kind: ChunkKind,
    pub label: Symbol,
    pub block_depth: u16,
    pub parameters: Parameters,
    pub locals: Vec<Local>,
    pub visible: Vec<Register>,
    pub block_parameter: Option<Register>,
    pub boxing_hint: Option<Hint>,
    pub proc_hint: Option<Hint>,
    pub first_line: i32,
    /// The body of `for` or `END`: a frame at run time, but not a scope to Prism.
    pub transparent: bool,
    /// The slots of parameters that may still be waiting for their defaults.
    pub unsettled: Range<usize>,
    /// For a class body in a loop or a block, its source offset.
    pub iterated_body_offset: Option<usize>,
    slots: HashMap<Symbol, Register>,
}

impl Scope {
    pub fn new(kind: ChunkKind, label: Symbol, block_depth: u16) -> Self {
        Self {
            kind,
            label,
            block_depth,
            parameters: Parameters::default(),
            locals: Vec::new(),
            visible: Vec::new(),
            block_parameter: None,
            boxing_hint: None,
            proc_hint: None,
            first_line: 0,
            transparent: false,
            unsettled: 0..0,
            iterated_body_offset: None,
            slots: HashMap::default(),
        }
    }

    /// The scope of a frame that an eval sees. The eval may be running inside one of its default values.
    pub fn of_running(chunk: &Chunk) -> Self {
        let parameters = chunk.parameters.clone();
        let has_defaults = parameters.optional > 0 || parameters.keywords.iter().any(|keyword| !keyword.required);
        Self {
            unsettled: if has_defaults { 1 + parameters.required as usize..1 + parameters.slots() } else { 0..0 },
            parameters,
            locals: chunk.locals.to_vec(),
            block_parameter: chunk.block_parameter,
            slots: chunk.nameable_locals().collect(),
            ..Self::new(chunk.kind, chunk.label, chunk.block_depth)
        }
    }

    /// Adds a slot that is not found by name.
    pub fn add_hidden(&mut self, name: Symbol) -> Register {
        self.locals.push(Local {
            name,
            capture: Capture::Uncaptured,
            assignment_count: 0,
            capture_line: 0,
            block_line: 0,
        });
        Register(self.locals.len() as u16)
    }

    /// Adds a slot that is found by name, though `local_variables` does not list it.
    pub fn add_unlisted(&mut self, name: Symbol) -> Register {
        let slot = self.add_hidden(name);
        self.slots.insert(name, slot);
        slot
    }

    pub fn add(&mut self, name: Symbol) -> Register {
        let slot = self.add_unlisted(name);
        self.visible.push(slot);
        slot
    }

    pub fn has(&self, name: Symbol) -> bool {
        self.slots.contains_key(&name)
    }
}

impl<'a> Compiler<'a> {
    pub fn scope(&mut self) -> &mut Scope {
        self.scope_at(0)
    }

    pub fn scope_at(&mut self, depth: u16) -> &mut Scope {
        let index = self.scopes.len() - 1 - depth as usize;
        &mut self.scopes[index]
    }

    /// A scope for a block in the current one.
    pub fn block_scope(&mut self) -> Scope {
        let parent = self.scope();
        Scope::new(ChunkKind::Block, parent.label, parent.block_depth.saturating_add(1))
    }

    /// Adds the locals that are not parameters.
    pub fn declare_locals(&mut self, scope: &mut Scope, names: &ConstantList<'_>) {
        for name in names {
            let name = self.symbol(name);
            if !scope.has(name) {
                scope.add(name);
            }
        }
    }

    /// How many levels out the enclosing method is, if the code is in one.
    pub fn method_depth(&self) -> Option<u16> {
        let (depth, home) = self.scopes.iter().rev().enumerate().find(|(_, scope)| !scope.kind.is_nested())?;
        (home.kind == ChunkKind::Method).then_some(depth as u16)
    }

    /// Suggests that this frame and those that it sees start boxed.
    pub fn hint_boxing(&mut self, cause: Symbol) {
        self.hint(cause, |scope| &mut scope.boxing_hint);
    }

    /// Notes that a block of this frame will become a Proc, which takes the frames that it sees to the heap.
    pub fn hint_proc(&mut self, cause: Symbol) {
        self.hint(cause, |scope| &mut scope.proc_hint);
    }

    fn hint(&mut self, cause: Symbol, kind: fn(&mut Scope) -> &mut Option<Hint>) {
        for scope in self.scopes.iter_mut().rev() {
            kind(scope).get_or_insert(Hint { cause, line: self.code.line });
            if !scope.kind.is_nested() {
                break;
            }
        }
    }

    /// The variable that Prism found `levels` of its scopes out.
    pub fn variable(&mut self, name: ConstantId<'_>, levels: u32) -> Variable {
        let name = self.symbol(name);
        self.find_variable(name, levels)
    }

    /// Like [`Self::variable`], for the left side of an assignment.
    pub fn find_assigned_variable(&mut self, name: ConstantId<'_>, levels: u32) -> Variable {
        let variable = self.variable(name, levels);
        if let Some(local) = self.scope_at(variable.depth).locals.get_mut(variable.slot.index().wrapping_sub(1)) {
            local.assignment_count = local.assignment_count.saturating_add(1);
        }
        variable
    }

    pub fn find_variable(&mut self, name: Symbol, levels: u32) -> Variable {
        let scopes = self.scopes.iter().rev().enumerate().filter(|(_, scope)| !scope.transparent);
        let found = scopes
            .skip(levels as usize)
            .find_map(|(depth, scope)| Some(Variable { depth: depth as u16, slot: *scope.slots.get(&name)? }));
        found.unwrap_or_else(|| self.missing_variable(name))
    }

    /// The enclosing method's `*`, `**` or `&`.
    pub fn anonymous_parameter(&mut self, name: Symbol) -> Variable {
        let found = self.method_depth().and_then(|depth| {
            let index = self.scope_at(depth).locals.iter().position(|local| local.name == name)?;
            Some(Variable { depth, slot: Register(index as u16 + 1) })
        });
        found.unwrap_or_else(|| self.missing_variable(name))
    }

    fn missing_variable(&mut self, name: Symbol) -> Variable {
        self.fail(&format!("{name} is not available here"));
        Variable { depth: 0, slot: Register::SELF }
    }

    /// The variable that `node` reads, if that is all it does.
    pub fn variable_read_by(&mut self, node: &Node<'a>) -> Option<Variable> {
        match node {
            _ if let Some(read) = node.as_local_variable_read_node() => Some(self.variable(read.name(), read.depth())),
            Node::ItLocalVariableReadNode { .. } => Some(self.find_variable(it(), 0)),
            _ => None,
        }
    }

    /// Whether it is a method's `&block`, which becomes a Proc only when it must.
    pub fn is_lazy_block(&mut self, variable: Variable) -> bool {
        self.scope_at(variable.depth).block_parameter == Some(variable.slot)
    }

    fn is_unsettled(&mut self, variable: Variable) -> bool {
        self.scope_at(variable.depth).unsettled.contains(&variable.slot.index())
    }

    /// The register that holds the variable's value, if it needs no instruction to read.
    pub fn home_register(&mut self, variable: Variable) -> Option<Register> {
        (variable.depth == 0 && !self.is_lazy_block(variable) && !self.is_unsettled(variable)).then_some(variable.slot)
    }

    pub fn read_local(&mut self, variable: Variable, target: Target) {
        if target == Target::Discard {
            return;
        }
        if self.is_lazy_block(variable) {
            self.capture(variable, Capture::Written);
            self.produce(target, |dst| Instruction::GetBlockParameter { dst, variable });
        } else if self.is_unsettled(variable) {
            let (value, given) = (self.scratch(target), self.code.label());
            self.read_slot(variable, Target::Into(value));
            self.code.branch(Condition::Given, value, given);
            self.code.copy(value, NIL);
            self.code.bind(given);
            self.deliver(value, target);
        } else {
            self.read_slot(variable, target);
        }
    }

    fn read_slot(&mut self, variable: Variable, target: Target) {
        if variable.depth == 0 {
            self.deliver(variable.slot, target);
        } else {
            self.capture(variable, Capture::Read);
            self.produce(target, |dst| Instruction::GetOuter { dst, variable });
        }
    }

    /// The variable's value, valid until Ruby code runs.
    pub fn local_register(&mut self, variable: Variable) -> Register {
        self.home_register(variable).unwrap_or_else(|| {
            let value = self.code.temporary();
            self.read_local(variable, Target::Into(value));
            value
        })
    }

    /// Like [`Self::local_register`], for a use that does not need a `&block` to be a Proc.
    pub fn peek_local(&mut self, variable: Variable) -> Register {
        if !self.is_lazy_block(variable) {
            return self.local_register(variable);
        }
        self.capture(variable, Capture::Written);
        let dst = self.code.temporary();
        self.code.emit(Instruction::PeekBlockParameter { dst, variable });
        dst
    }

    pub fn write_local(&mut self, variable: Variable, value: Operand) {
        if variable.depth == 0 {
            self.code.copy(variable.slot, value);
        } else {
            self.capture(variable, Capture::Written);
            let src = self.in_register(value);
            self.code.emit(Instruction::SetOuter { variable, src });
        }
    }

    fn capture(&mut self, variable: Variable, capture: Capture) {
        let (line, block_line) = (self.code.line, self.scope().first_line);
        if variable.depth > 0
            && let Some(local) = self.scope_at(variable.depth).locals.get_mut(variable.slot.index().wrapping_sub(1))
            && local.capture < capture
        {
            (local.capture, local.capture_line, local.block_line) = (capture, line, block_line);
        }
    }
}
