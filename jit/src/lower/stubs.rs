//! The two pieces of machine code that every unit shares.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use jrun_vm::Dump;

use super::{Backend, TRUSTED, signature};
use crate::runtime::{Mailbox, interpret_callee};

fn start(b: &mut FunctionBuilder<'_>) -> Vec<Value> {
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.block_params(entry).to_vec()
}

fn call(b: &mut FunctionBuilder<'_>, convention: CallConv, callee: Value, args: [Value; 3]) -> Value {
    let reference = b.import_signature(signature(convention, &[I64; 3], &[I64]));
    let call = b.ins().call_indirect(reference, callee, &args);
    b.inst_results(call)[0]
}

impl Backend {
    /// See the fields of [`Mailbox`]. Rust can implement neither: one keeps every register, and one needs its own frame
    /// pointer.
    pub(super) fn stubs(&mut self) -> Result<[Vec<u8>; 2], String> {
        let (target, convention) = (self.target, self.isa.default_call_conv());
        let preserving = self.assemble(signature(CallConv::PreserveAll, &[I64; 3], &[]), Dump::default(), |b| {
            let (params, vm) = (start(b), b.ins().iconst(I64, target.vm as i64));
            let result = call(b, convention, params[0], [vm, params[1], params[2]]);
            let mailbox = b.ins().iconst(I64, target.mailbox as i64);
            b.ins().store(TRUSTED, result, mailbox, offset_of!(Mailbox, result) as i32);
            b.ins().return_(&[]);
        })?;
        let preserving = preserving.1.code_buffer().to_vec();
        let interpreting = self.assemble(signature(convention, &[I64; 6], &[I64]), Dump::default(), |b| {
            let (params, slot) =
                (start(b), b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 48, 3)));
            for (index, param) in (0..).zip(params) {
                b.ins().stack_store(I64, param, slot, index * 8);
            }
            let args = [
                b.ins().iconst(I64, target.vm as i64),
                b.ins().get_frame_pointer(I64),
                b.ins().stack_addr(I64, slot, 0),
            ];
            let callee = b.ins().iconst(I64, interpret_callee as *const () as i64);
            let result = call(b, convention, callee, args);
            b.ins().return_(&[result]);
        })?;
        Ok([preserving, interpreting.1.code_buffer().to_vec()])
    }
}
