//! Where `break` and `return` in a block lead, and what a frame does with an error that reaches it.

use std::rc::Rc;

use jrun_bytecode::{BlockArgument, ChunkKind, HandlerKind, Instruction, Pc, Register, sym};

use super::{Frame, Record};
use crate::{Error, JumpKind, Value, Vm};

/// What a frame does with an error.
pub enum Handling {
    /// It goes on at this instruction.
    Resume(Pc),
    Return(Value),
    Propagate,
}

impl Vm {
    /// The error with which `return` unwinds from the frame of `record`.
    pub fn return_from(&self, record: Record, value: Value) -> Error {
        let target = record.chain().find(|record| record.function.is_lambda).unwrap_or_else(|| record.home());
        let target = match target.function.chunk.kind {
            ChunkKind::SingletonClassBody if target == record.current() => {
                let opener = self.walk(|activity| (activity.record != Some(target)).then_some(activity));
                return match opener.and_then(|opener| self.box_activity(opener)) {
                    Some(opener) => self.return_from(opener, value),
                    None => self.local_jump_error("unexpected return", sym!("return"), value),
                };
            }
            ChunkKind::ClassBody | ChunkKind::SingletonClassBody => None,
            ChunkKind::Main | ChunkKind::File if record.function.chunk.kind == ChunkKind::Eval => None,
            _ => Some(target).filter(|target| !target.is_in_heap() || target.link.get() == self.running.get()),
        };
        match target {
            Some(target) => Error::jump(self, JumpKind::Return, target.value(), value),
            None => self.local_jump_error("unexpected return", sym!("return"), value),
        }
    }

    /// The error with which `break` unwinds from the block frame of `record`.
    pub fn break_from(&self, record: Record, value: Value) -> Error {
        let block = record.function;
        if block.is_lambda {
            return Error::jump(self, JumpKind::Return, record.current().value(), value);
        }
        let parent = record.ancestor(1);
        let passes_this_block = |instruction: &Instruction| match instruction {
            Instruction::Call(call) => matches!(call.block, BlockArgument::Literal(index)
                if Rc::ptr_eq(&parent.function.chunk.children[index as usize], &block.chunk)),
            _ => false,
        };
        let is_waiting = !parent.is_in_heap()
            || self.walk(|activity| {
                (activity.record == Some(parent)).then(|| activity.instruction().is_some_and(passes_this_block))
            }) == Some(true);
        if is_waiting {
            Error::jump(self, JumpKind::Break, parent.value(), value)
        } else {
            self.local_jump_error("break from proc-closure", sym!("break"), value)
        }
    }

    /// Applies an error to the innermost frame, whose current instruction has failed with it.
    pub fn handle(&self, frame: Frame, error: Error) -> Handling {
        let (record, pc) = (frame.record().current(), frame.pc());
        let chunk = &record.function.chunk;
        let arrived = error.as_jump().filter(|jump| {
            // SAFETY: the frame that a jump leads to is still running.
            jump.kind != JumpKind::Native
                && unsafe { Record::at(jump.target.get().bits() as usize) }.current() == record
        });
        if let Some(jump) = arrived.filter(|jump| jump.kind == JumpKind::Break)
            && let Some(dst) = chunk.code[pc as usize].destination()
        {
            record.slot(dst).set(jump.value);
            return Handling::Resume(pc + 1);
        }
        for handler in chunk.handlers_at(pc) {
            let saved = record.slot(Register(handler.register.0 + 1));
            match handler.kind {
                HandlerKind::RestoreErrorInfo => self.set_error_info(saved.get()),
                HandlerKind::Rescue if error.exception().is_none() => {}
                HandlerKind::Rescue | HandlerKind::Ensure => {
                    record.slot(handler.register).set(error.value());
                    saved.set(self.error_info());
                    error.exception().into_iter().for_each(|exception| self.set_error_info(exception.value()));
                    return Handling::Resume(handler.target);
                }
            }
        }
        arrived.map_or(Handling::Propagate, |jump| Handling::Return(jump.value))
    }
}
