//! Loops, and the jumps that stay within a frame or end it.
//!
//! A local jump runs what it passes on its way out: it leaves each handler's range, runs a copy of each `ensure`
//! body, and puts back the `$!` of each `rescue` clause.
//!
//! A class body is a frame of its own, but `break`, `next` and `redo` in it refer to the loop or the block around it.
//! There the body returns an Array of its value and one flag for each [`IterationJump`], and its opener makes the jump.

use jrun_bytecode::{ChunkKind, Condition, HandlerKind, Immediate, Instruction, Operand, Operation, Register};
use ruby_prism::{ArgumentsNode, Node, StatementsNode};

use super::Compiler;
use super::arguments::argument_nodes;
use super::builder::{Label, Region};
use super::collections::is_splat;
use super::operands::{AsOperand, NIL, TRUE, Target};

/// A construct that a jump may have to leave.
pub enum Control<'a> {
    Loop(Loop),
    /// The body of a block, which `redo` starts again.
    Block {
        redo: Label,
    },
    /// Code that a handler covers.
    Covered {
        region: Region,
        ensure: Option<StatementsNode<'a>>,
        retry: Option<Label>,
    },
}

#[derive(Clone, Copy)]
pub struct Loop {
    exit: Label,
    next: Label,
    redo: Label,
    target: Target,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IterationJump {
    Break,
    Next,
    Redo,
}

const ITERATION_JUMPS: [IterationJump; 3] = [IterationJump::Break, IterationJump::Next, IterationJump::Redo];

/// Whether a class body contains each of [`ITERATION_JUMPS`].
pub type OuterJumps = [bool; 3];

/// The value that a jump carries.
pub enum JumpValue<'a> {
    Arguments(Option<ArgumentsNode<'a>>),
    Evaluated(Register),
}

impl<'a> Compiler<'a> {
    /// `while` when `truth` holds, and `until` when it does not.
    pub fn repeat(
        &mut self,
        predicate: &Node<'a>,
        truth: bool,
        body: Option<StatementsNode<'a>>,
        body_first: bool,
        target: Target,
    ) {
        let [exit, next, redo, finished] = std::array::from_fn(|_| self.code.label());
        self.controls.push(Control::Loop(Loop { exit, next, redo, target }));
        let head = self.code.here();
        if !body_first {
            self.jump_if(predicate, !truth, finished);
        }
        let body_start = self.code.here();
        self.statements(body, Target::Discard);
        if body_first {
            self.code.bind(next);
            // A `next` in the test itself goes backwards.
            let (retest, test_start) = (self.code.label(), self.code.here());
            self.controls.pop();
            self.controls.push(Control::Loop(Loop { exit, next: retest, redo, target }));
            self.jump_if(predicate, !truth, finished);
            self.code.repeat_from(retest, test_start);
        }
        self.code.repeat_from(redo, body_start);
        if !body_first {
            self.code.bind(next);
        }
        self.code.emit(Instruction::Loop { target: head });
        self.controls.pop();
        self.code.bind(finished);
        self.deliver(NIL, target);
        self.code.bind(exit);
    }

    /// The part of a block after its parameters.
    pub fn block_body(&mut self, body: Option<Node<'a>>) {
        let (redo, start) = (self.code.label(), self.code.here());
        self.controls.push(Control::Block { redo });
        self.optional(body, Target::Return);
        self.controls.pop();
        self.code.repeat_from(redo, start);
    }

    /// The innermost loop, and how many controls stay open for a jump within it.
    fn innermost_loop(&self) -> Option<(Loop, usize)> {
        self.controls.iter().enumerate().rev().find_map(|(index, control)| match control {
            Control::Loop(innermost) => Some((*innermost, index + 1)),
            _ => None,
        })
    }

    pub fn return_(&mut self, value: Option<ArgumentsNode<'a>>) {
        if value.is_some() && matches!(self.scope().kind, ChunkKind::Main | ChunkKind::File) {
            let message = b"argument of top-level return is ignored".to_vec();
            self.warnings.push(jrun_bytecode::Warning { line: self.code.line, message, verbose: false });
        }
        let value = JumpValue::Arguments(value);
        match self.scope().kind {
            ChunkKind::Method | ChunkKind::Main | ChunkKind::File => {
                let was_in_return = std::mem::replace(&mut self.code.is_in_return, true);
                self.leave(0, value, Target::Return, None);
                self.code.is_in_return = was_in_return;
            }
            _ => {
                let value = self.carried_value(value);
                self.code.emit(Instruction::ReturnFromMethod { value });
            }
        }
    }

    pub fn emit_iteration_jump(&mut self, jump: IterationJump, value: JumpValue<'a>) {
        let block_redo = self.controls.iter().find_map(|control| match control {
            Control::Block { redo } => Some(*redo),
            _ => None,
        });
        let is_in_block = self.scope().kind == ChunkKind::Block;
        match (jump, self.innermost_loop()) {
            (IterationJump::Break, Some((inner, kept))) => self.leave(kept, value, inner.target, Some(inner.exit)),
            (IterationJump::Next, Some((inner, kept))) => self.leave(kept, value, Target::Discard, Some(inner.next)),
            (IterationJump::Redo, Some((inner, kept))) => self.leave(kept, value, Target::Discard, Some(inner.redo)),
            (IterationJump::Break, None) if is_in_block => {
                let value = self.carried_value(value);
                self.code.emit(Instruction::Break { value });
            }
            (IterationJump::Next, None) if is_in_block => self.leave(0, value, Target::Return, None),
            (IterationJump::Redo, None) if block_redo.is_some() => self.leave(1, value, Target::Discard, block_redo),
            _ if let Some(offset) = self.scope().iterated_body_offset => {
                self.outer_jumps.entry(offset).or_default()[jump as usize] = true;
                let value = self.carried_value(value).operand();
                let flags = ITERATION_JUMPS.map(|other| if other == jump { TRUE } else { NIL });
                let result = self.new_array([&[value], &flags[..]].concat());
                self.leave(0, JumpValue::Evaluated(result), Target::Return, None);
            }
            (IterationJump::Break, None) => self.fail("Invalid break"),
            (IterationJump::Next, None) => self.fail("Invalid next"),
            (IterationJump::Redo, None) => self.fail("Invalid redo"),
        }
    }

    /// Returns whether an [`IterationJump`] at the current position has a destination.
    pub fn is_in_iteration(&mut self) -> bool {
        let scope = self.scope();
        scope.kind == ChunkKind::Block || scope.iterated_body_offset.is_some() || self.innermost_loop().is_some()
    }

    /// Takes the `result` of the class body at `offset`: makes the jump that it asks for, or delivers its value.
    pub fn resume_after_body(&mut self, offset: usize, result: Register, target: Target) {
        let load_element = |this: &mut Self, index: usize| {
            let dst = this.code.temporary();
            let index = Operand::Immediate(Immediate::Integer(index as i64));
            this.code.emit(Instruction::ArrayAt { dst, array: result, index });
            dst
        };
        let value = load_element(self, 0);
        let outer_jumps = self.outer_jumps.get(&offset).copied().unwrap_or_default();
        for jump in ITERATION_JUMPS.into_iter().filter(|&jump| outer_jumps[jump as usize]) {
            let not_taken = self.code.label();
            let flag = load_element(self, 1 + jump as usize);
            self.code.branch(Condition::Nil, flag, not_taken);
            self.emit_iteration_jump(jump, JumpValue::Evaluated(value));
            self.code.bind(not_taken);
        }
        self.deliver(value, target);
    }

    pub fn retry(&mut self) {
        let found = self.controls.iter().enumerate().rev().find_map(|(index, control)| match control {
            Control::Covered { retry, .. } => Some((index, (*retry)?)),
            _ => None,
        });
        match found {
            Some((kept, retry)) => self.leave(kept, JumpValue::Arguments(None), Target::Discard, Some(retry)),
            None => self.fail("Invalid retry"),
        }
    }

    fn carried_value(&mut self, value: JumpValue<'a>) -> Register {
        let arguments = match value {
            JumpValue::Arguments(arguments) => arguments,
            JumpValue::Evaluated(register) => return register,
        };
        match &argument_nodes(arguments)[..] {
            [] => self.in_register(NIL),
            [only] if !is_splat(only) => self.register(only),
            several => self.array_of(several),
        }
    }

    /// Leaves all but the outermost `kept` controls, hands `value` to `target`, and goes on at `label`.
    fn leave(&mut self, kept: usize, value: JumpValue<'a>, target: Target, label: Option<Label>) {
        let passes_handlers = self.controls[kept..].iter().any(|control| matches!(control, Control::Covered { .. }));
        if !passes_handlers {
            self.jump_value(value, target);
            return label.into_iter().for_each(|label| self.code.jump(label));
        }
        let holder = self.holder(target);
        self.jump_value(value, holder);
        let mut left = Vec::new();
        while self.controls.len() > kept {
            let control = self.controls.pop().expect("more than `kept` remain");
            if let Control::Covered { region, ensure, .. } = &control {
                self.code.close_region(region);
                if region.kind == HandlerKind::RestoreErrorInfo {
                    self.restore_error_info(region.register);
                }
                if let Some(body) = ensure {
                    self.ensure_body(body);
                }
            }
            left.push(control);
        }
        self.release(holder, target);
        if let Some(label) = label {
            self.code.jump(label);
        }
        for mut control in left.into_iter().rev() {
            if let Control::Covered { region, .. } = &mut control {
                self.code.reopen_region(region);
            }
            self.controls.push(control);
        }
    }

    /// Puts back the `$!` that was saved when a handler caught `error`.
    pub fn restore_error_info(&mut self, error: Register) {
        let saved = Register(error.0.wrapping_add(1));
        self.perform(Operation::RestoreErrorInfo, [saved.operand()], Target::Discard);
    }
}
