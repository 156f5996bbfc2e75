//! The ways in which machine code calls an address, and its side of the `Mailbox`.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_codegen::isa::CallConv;
use jrun_vm::profile::Outcall;

use super::{Lowering, TRUSTED, signature};
use crate::runtime::Mailbox;

impl Lowering<'_, '_> {
    pub(super) fn call_address(
        &mut self,
        callee: clif::Value,
        convention: CallConv,
        args: &[clif::Value],
        returns: &[clif::Type],
    ) -> Option<clif::Value> {
        let params: Vec<_> = args.iter().map(|&arg| self.b.func.dfg.value_type(arg)).collect();
        let reference = *self
            .signatures
            .entry(signature(convention, &params, returns))
            .or_insert_with_key(|key| self.b.import_signature(key.clone()));
        let call = self.b.ins().call_indirect(reference, callee, args);
        self.b.inst_results(call).first().copied()
    }

    /// Calls code that a profiler's sample could not otherwise find this frame from.
    pub(super) fn call_out(
        &mut self,
        callee: clif::Value,
        convention: CallConv,
        args: &[clif::Value],
        returns: &[clif::Type],
    ) -> Option<clif::Value> {
        let Some(outcall) = self.target.outcall else { return self.call_address(callee, convention, args, returns) };
        let note = |lowering: &mut Self, offset: usize, word: clif::Value| {
            let outcall = lowering.word(outcall as u64);
            lowering.b.ins().store(TRUSTED, word, outcall, offset as i32);
        };
        let (frame, stack) = (self.b.ins().get_frame_pointer(I64), self.b.ins().get_stack_pointer(I64));
        note(self, offset_of!(Outcall, frame_pointer), frame);
        note(self, offset_of!(Outcall, stack_pointer), stack);
        let (result, none) = (self.call_address(callee, convention, args, returns), self.word(0));
        note(self, offset_of!(Outcall, stack_pointer), none);
        result
    }

    /// Calls a function that takes the VM, or its heap, and then `args`.
    pub(super) fn call_rust(&mut self, function: usize, args: &[clif::Value]) -> clif::Value {
        let (callee, vm) = (self.word(function as u64), self.word(self.target.vm as u64));
        self.call_out(callee, self.convention, &[&[vm], args].concat(), &[I64]).unwrap_or(vm)
    }

    /// The same from a cold path, with at most two arguments, so that the hot path keeps its registers.
    pub(super) fn call_preserving(&mut self, function: *const (), args: &[clif::Value]) -> clif::Value {
        let (stub, callee) = (self.load_mailbox(offset_of!(Mailbox, preserving_stub)), self.word(function as u64));
        let [first, second] = [0, 1].map(|index| args.get(index).copied().unwrap_or(callee));
        self.call_out(stub, CallConv::PreserveAll, &[callee, first, second], &[]);
        self.load_mailbox(offset_of!(Mailbox, result))
    }

    pub(super) fn load_mailbox(&mut self, offset: usize) -> clif::Value {
        let mailbox = self.word(self.target.mailbox as u64);
        self.b.ins().load(I64, TRUSTED, mailbox, offset as i32)
    }

    pub(super) fn store_mailbox(&mut self, offset: usize, value: clif::Value) {
        let mailbox = self.word(self.target.mailbox as u64);
        self.b.ins().store(TRUSTED, value, mailbox, offset as i32);
    }
}
