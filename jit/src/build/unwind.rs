//! Leaving levels: by returning, by `break` and `return` in a block, and by exceptions.
//!
//! Within a unit each of these is a jump. An exception goes to a handler that has run before, and joins the other paths
//! there. For `break` and `return`, each `ensure` body on the way is compiled once more, so that where it leads
//! afterwards is known. A jump out of a block that is not inlined comes back as a failed call, and is caught like an exception.

use jrun_exec::Code;
use jrun_vm::bytecode::{BlockArgument, ChunkKind, Handler, HandlerKind, Instruction, Pc, Register};
use jrun_vm::frame::Function;
use jrun_vm::heap::Kind;
use jrun_vm::tier::FAILED;
use jrun_vm::{Gc, Value};

use super::Builder;
use super::path::Edge;
use crate::ir::{Action, Catch, Effects, ExitReason, Id, Layout, Op, Place, Terminator, Type};
use crate::runtime::helpers;

/// Past this size, copying an `ensure` body is left to the interpreter.
const LARGEST_COPYING_UNIT: usize = 2000;

#[derive(Clone, Copy)]
pub(super) enum Unwinding {
    Exception(Id),
    /// Ends every level from `target` on. Unless it `returns`, the value is that of a `break`, even under `new`.
    Jump {
        target: usize,
        returns: bool,
        value: Id,
    },
}

impl Builder<'_> {
    /// `return` in a block, or `break` if `breaks`.
    pub(super) fn leave_block(&mut self, value: Register, breaks: bool) -> Option<()> {
        let returns = !breaks || self.level().function.is_lambda;
        let top = self.levels.len() - 1;
        let target =
            if returns { self.home_of(top) } else { self.level_behind(self.level().outer).map(|parent| parent + 1) };
        let value = self.read(value);
        match target.filter(|_| self.size < LARGEST_COPYING_UNIT) {
            Some(target) => self.unwind(Unwinding::Jump { target, returns, value }),
            None => {
                let record = self.emit(Op::RecordOf(self.level().scope), &[]);
                self.slow_instruction(Some(record), None, &[value])?;
                self.exit(ExitReason::Planned)
            }
        }
    }

    /// The level that a `return` written in the level `index`, or in one of its blocks, ends.
    fn home_of(&self, index: usize) -> Option<usize> {
        let mut chain = std::iter::successors(Some(index), |&index| self.level_behind(self.levels[index].outer));
        let function = |index: usize| self.levels[index].function;
        let home = chain.find(|&index| function(index).is_lambda || !function(index).chunk.kind.is_nested());
        home.filter(|&index| matches!(function(index).chunk.kind, ChunkKind::Method | ChunkKind::Block))
    }

    /// Whether `block` has run a `return`, also in its own blocks, or a `break`.
    fn has_jumped(&self, block: Gc<Function>, returns: bool) -> bool {
        let has_jumped = |(instruction, pc): (&Instruction, Pc)| match *instruction {
            _ if !Code::of(block).has_run(pc) => false,
            Instruction::ReturnFromMethod { .. } => returns,
            Instruction::Break { .. } => !returns,
            _ => returns && self.literal_block(block, pc).is_some_and(|inner| self.has_jumped(inner, true)),
        };
        block.code.get() != 0 && block.chunk.code.iter().zip(0..).any(has_jumped)
    }

    fn literal_block(&self, function: Gc<Function>, pc: Pc) -> Option<Gc<Function>> {
        let Instruction::Call(call) = &function.chunk.code[pc as usize] else { return None };
        let BlockArgument::Literal(index) = call.block else { return None };
        Some(function.child(self.vm, index))
    }

    /// What the code is to handle of a failing call that can reach the blocks of the `exposed` levels.
    pub(super) fn expected_failure(&self, exposed: &[usize]) -> Option<Catch> {
        let jump_from = |&index: &usize| {
            let block = self.literal_block(self.levels[index].function, self.levels[index].pc)?;
            let home = self
                .home_of(index)
                .filter(|_| self.has_jumped(block, true))
                .map(|level| Catch::Jump { level, returns: true });
            home.or_else(|| self.has_jumped(block, false).then_some(Catch::Jump { level: index, returns: false }))
        };
        match self.exception_handler() {
            Some(true) => Some(Catch::Exception),
            _ => exposed.iter().find_map(jump_from).filter(|_| self.size < LARGEST_COPYING_UNIT),
        }
    }

    pub(super) fn rethrow(&mut self, error: Id) -> Option<()> {
        let node = self.graph[error].clone();
        if let (Op::Virtual(Layout::Jump { returns }), &[record, value]) = (node.op, &node.args[..]) {
            let target = self.level_behind(record)? + usize::from(!returns);
            return self.unwind(Unwinding::Jump { target, returns, value });
        }
        match self.exception_handler() {
            _ if node.ty != Type::Cell(Kind::Object) => self.exit(ExitReason::Planned),
            Some(false) => self.exit(ExitReason::Unreached),
            None if self.graph.is_loop_entry => self.exit(ExitReason::Planned),
            _ => self.unwind(Unwinding::Exception(error)),
        }
    }

    /// Whether the handler that an exception would reach in this unit has ever run; `None` if there is none.
    pub(super) fn exception_handler(&self) -> Option<bool> {
        self.levels.iter().rev().find_map(|level| {
            let handler = level
                .function
                .chunk
                .handlers_at(level.pc)
                .find(|handler| handler.kind != HandlerKind::RestoreErrorInfo)?;
            Some(level.code.has_run(handler.target))
        })
    }

    /// Goes on where the call that has given `outcome` has failed as expected. Otherwise the instruction's value is `result`.
    pub(super) fn catch_from(&mut self, outcome: Id, catch: Catch, result: Id) -> Id {
        let failed = self.is_word(outcome, FAILED);
        let mut results: Vec<_> = self.fork(failed).map(|edge| Edge { value: result, ..edge }).into_iter().collect();
        self.block.into_iter().for_each(|block| self.graph[block].cold = catch == Catch::Exception);
        let pending = self.graph.word(self.vm.pending.as_ptr() as u64);
        let value = self.emit(Op::Load(Place::Global, 0), &[pending]);
        match catch {
            Catch::Exception => {
                self.graph[value].ty = Type::Cell(Kind::Object);
                self.unwind(Unwinding::Exception(value));
            }
            Catch::Jump { level, returns: false } if level + 1 == self.levels.len() => {
                self.collect(&mut results, Some(value))
            }
            Catch::Jump { level, returns } => {
                self.unwind(Unwinding::Jump { target: level + usize::from(!returns), returns, value });
            }
        }
        self.merge(results).unwrap_or(result)
    }

    /// Sets `$!`, or with the undefined marker leaves it, and gives what it was.
    pub(super) fn swap_error_info(&mut self, exception: Id) -> Id {
        self.emit(
            Op::Helper(helpers::swap_error_info as *const () as usize, Effects::Place(Place::Global)),
            &[exception],
        )
    }

    fn unwind(&mut self, unwinding: Unwinding) -> Option<()> {
        let (top, function, pc) = (self.levels.len() - 1, self.level().function, self.level().pc);
        for handler in function.chunk.handlers_at(pc) {
            match (handler.kind, unwinding) {
                (HandlerKind::RestoreErrorInfo, _) => {
                    let saved = self.read(Register(handler.register.0 + 1));
                    self.swap_error_info(saved);
                }
                (HandlerKind::Rescue, Unwinding::Jump { .. }) => {}
                _ => return self.enter_handler(handler, unwinding),
            }
        }
        match unwinding {
            Unwinding::Jump { target, returns, value } if target == top => return self.leave(value, returns),
            Unwinding::Exception(exception) if top == 0 => {
                let (pending, failed) = (self.graph.word(self.vm.pending.as_ptr() as u64), self.graph.word(FAILED));
                self.emit(Op::Store(Place::Global, 0), &[pending, exception]);
                return self.leave(failed, false);
            }
            _ => self.finish_level(top),
        }
        // The level is only set aside: other paths are still running in it.
        let level = self.levels.pop()?;
        self.path.slots.truncate(level.base);
        self.unwind(unwinding);
        self.levels.push(level);
        None
    }

    fn enter_handler(&mut self, handler: &Handler, unwinding: Unwinding) -> Option<()> {
        let (error, error_info) = match unwinding {
            Unwinding::Exception(exception) => (exception, exception),
            Unwinding::Jump { target, returns, value } => {
                let record = self.emit(Op::RecordOf(self.levels[target - usize::from(!returns)].scope), &[]);
                (
                    self.graph.add(Op::Virtual(Layout::Jump { returns }), &[record, value], None),
                    self.value(Value::UNDEFINED),
                )
            }
        };
        let (saved, slot) = (self.swap_error_info(error_info), self.level().base + handler.register.index());
        self.path.slots[slot..slot + 2].copy_from_slice(&[error, saved]);
        if let Unwinding::Exception(_) = unwinding {
            let edge = self.suspend(Id::DEAD)?;
            self.level_mut().caught.push((handler.target, edge));
            return None;
        }
        let level = self.level_mut();
        let interrupted = (level.pc, level.open_loops, std::mem::take(&mut level.caught));
        self.run_level(handler.target);
        let level = self.level_mut();
        (level.pc, level.open_loops, level.caught) = interrupted;
        None
    }

    /// Ends the top level with `value`.
    pub(super) fn leave(&mut self, mut value: Id, returns: bool) -> Option<()> {
        let (top, base) = (self.levels.len() - 1, self.level().base);
        if returns && self.graph.scopes[self.level().scope.index()].constructor {
            value = self.path.slots[base];
        }
        self.finish_level(top);
        if top == 0 {
            if self.may_allocate_while_unwinding() {
                self.emit(Op::PollQuietly, &[]);
            }
            self.terminate(Terminator::Return(value));
        } else {
            self.path.slots.truncate(base);
            let edge = self.suspend(value);
            self.level_mut().exits.extend(edge);
        }
        None
    }

    /// A recursion that only returns passes no entry and no loop, so nothing else would collect what it makes on the way
    /// back. What the code allocates by itself is small, and so is bounded by the depth.
    fn may_allocate_while_unwinding(&self) -> bool {
        let recursion = Op::Call(Action::Ruby(self.levels[0].function.value()));
        let mut ops = self.graph.blocks.iter().flat_map(|block| &block.nodes).map(|&id| self.graph[id].op);
        ops.clone().any(|op| matches!(op, Op::Call(_)))
            && ops.any(|op| matches!(op, Op::Helper(..) | Op::Call(_)) && op != recursion)
    }
}
