//! The code of one chunk under construction: instructions, labels, temporaries and handler ranges.
//!
//! Temporaries form a stack above the locals. Code that cannot be reached is dropped as it is emitted, so callers
//! need not ask whether the previous construct falls through.

use std::rc::Rc;

use foldhash::HashMap;
use jrun_bytecode::{
    Call, ChildIndex, Chunk, Condition, Handler, HandlerKind, Instruction, Literal, LiteralIndex, Operand, Pc,
    Position, Register,
};

/// A place in the code that forward jumps go to. Until [`Builder::resolve_labels`], jumps hold its number.
#[derive(Clone, Copy)]
pub struct Label(pub Pc);

#[derive(Clone, Copy, Default)]
struct LabelState {
    pc: Pc,
    used: bool,
}

/// The open range of a handler. An inlined `ensure` body splits it into several.
pub struct Region {
    pub kind: HandlerKind,
    pub register: Register,
    pub target: Label,
    start: Pc,
}

#[derive(Default)]
pub struct Builder {
    pub instructions: Vec<Instruction>,
    pub positions: Vec<Position>,
    pub handlers: Vec<Handler>,
    pub literals: Vec<Literal>,
    pub children: Vec<Rc<Chunk>>,
    /// By source offset, so that the copies of an `ensure` body share them.
    pub child_indices: HashMap<usize, ChildIndex>,
    pub once_cells: HashMap<usize, u32>,
    /// The line of the instructions that are emitted now.
    pub line: i32,
    pub starts_statement: bool,
    /// Whether a `return` expression is being emitted.
    pub is_in_return: bool,
    /// The line of the latest statement. Only the first of those that share a line counts as starting one.
    statement_line: Option<i32>,
    /// The first free temporary.
    pub top: usize,
    pub window_size: usize,
    local_end: usize,
    labels: Vec<LabelState>,
    unreachable: bool,
    /// The last position that something refers to. Instructions before it must stay.
    pinned: Pc,
}

impl Builder {
    pub fn new(local_end: usize, line: i32) -> Self {
        Self { line, top: local_end, window_size: local_end, local_end, ..Self::default() }
    }

    /// A new temporary. A window that outgrows the register numbers is refused when its chunk closes.
    pub fn temporary(&mut self) -> Register {
        let register = Register(self.top as u16);
        self.top += 1;
        self.window_size = self.window_size.max(self.top);
        register
    }

    pub fn is_temporary(&self, register: Register) -> bool {
        register.index() >= self.local_end
    }

    /// The last instruction, if it is a call.
    pub fn last_call(&mut self) -> Option<&mut Call> {
        if let Instruction::Call(call) = self.instructions.last_mut()? { Some(call) } else { None }
    }

    pub fn emit(&mut self, instruction: Instruction) {
        if self.unreachable {
            return;
        }
        self.unreachable = matches!(
            instruction,
            Instruction::Jump { .. }
                | Instruction::Loop { .. }
                | Instruction::Return { .. }
                | Instruction::ReturnFromMethod { .. }
                | Instruction::Break { .. }
                | Instruction::Rethrow { .. }
        );
        self.instructions.push(instruction);
        let starts_statement =
            std::mem::take(&mut self.starts_statement) && self.statement_line.replace(self.line) != Some(self.line);
        self.positions.push(Position { line: self.line, starts_statement, is_in_return: self.is_in_return });
    }

    pub fn copy(&mut self, dst: Register, src: Operand) {
        if src != Operand::Register(dst) {
            self.emit(Instruction::Move { dst, src });
        }
    }

    pub fn literal(&mut self, literal: Literal) -> LiteralIndex {
        self.literals.push(literal);
        self.literals.len() as LiteralIndex - 1
    }

    pub fn once_cell(&mut self, offset: usize) -> u32 {
        let next = self.once_cells.len() as u32;
        *self.once_cells.entry(offset).or_insert(next)
    }

    /// The position of the next instruction.
    pub fn here(&mut self) -> Pc {
        self.pinned = self.instructions.len() as Pc;
        self.pinned
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(LabelState::default());
        Label(self.labels.len() as Pc - 1)
    }

    pub fn is_used(&self, label: Label) -> bool {
        self.labels[label.0 as usize].used
    }

    /// The target for a jump to `label` in the next instruction.
    pub fn refer_to(&mut self, label: Label) -> Pc {
        self.labels[label.0 as usize].used |= !self.unreachable;
        label.0
    }

    pub fn bind(&mut self, label: Label) {
        if !self.is_used(label) {
            return;
        }
        let jumps_here = matches!(self.instructions.last(), Some(Instruction::Jump { target }) if *target == label.0);
        if jumps_here && (self.pinned as usize) < self.instructions.len() {
            self.instructions.pop();
            self.positions.pop();
        }
        self.labels[label.0 as usize].pc = self.here();
        self.unreachable = false;
    }

    pub fn jump(&mut self, label: Label) {
        let target = self.refer_to(label);
        self.emit(Instruction::Jump { target });
    }

    pub fn branch(&mut self, condition: Condition, value: Register, label: Label) {
        let target = self.refer_to(label);
        self.emit(Instruction::Branch { condition, value, target });
    }

    /// Has the jumps to `label` go back to `head`, while the code before falls through. One `Loop` at the end of a
    /// construct serves every `redo` or `retry` in it, so loops nest properly.
    pub fn repeat_from(&mut self, label: Label, head: Pc) {
        if self.is_used(label) {
            let after = self.label();
            self.jump(after);
            self.bind(label);
            self.emit(Instruction::Loop { target: head });
            self.bind(after);
        }
    }

    pub fn open_region(&mut self, kind: HandlerKind, register: Register) -> Region {
        Region { kind, register, target: self.label(), start: self.here() }
    }

    /// Ends the region's current range. Inner regions close first, which keeps the handlers innermost first.
    pub fn close_region(&mut self, region: &Region) {
        let Region { kind, register, target, start } = *region;
        let end = self.here();
        if start < end {
            self.labels[target.0 as usize].used = true;
            self.handlers.push(Handler { kind, start, end, target: target.0, register });
        }
    }

    pub fn reopen_region(&mut self, region: &mut Region) {
        region.start = self.here();
    }

    /// Replaces label numbers by positions.
    pub fn resolve_labels(&mut self) {
        let resolve = |target: &mut Pc| *target = self.labels[*target as usize].pc;
        self.handlers.iter_mut().for_each(|handler| resolve(&mut handler.target));
        for instruction in &mut self.instructions {
            match instruction {
                Instruction::Jump { target } | Instruction::Branch { target, .. } => resolve(target),
                Instruction::Switch { cases, otherwise, .. } => {
                    cases.iter_mut().map(|case| &mut case.1).chain([otherwise]).for_each(resolve);
                }
                _ => {}
            }
        }
    }
}
