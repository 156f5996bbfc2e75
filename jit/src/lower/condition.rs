//! Conditions, as branches and as values.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};
use jrun_exec::Operator;
use jrun_vm::Value;
use jrun_vm::heap::{Header, Kind};

use super::{Lowering, TRUSTED};
use crate::ir::{Id, Op};

/// A block to branch to. An exit also takes the origin of the guard.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub block: clif::Block,
    pub origin: Option<u32>,
}

impl From<clif::Block> for Destination {
    fn from(block: clif::Block) -> Self {
        Self { block, origin: None }
    }
}

fn condition_codes(operator: Operator) -> (IntCC, FloatCC) {
    match operator {
        Operator::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        Operator::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Operator::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        Operator::GreaterOrEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        Operator::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
        _ => (IntCC::Equal, FloatCC::Equal),
    }
}

impl Lowering<'_, '_> {
    /// Ends the block with a branch on whether `test` is not zero.
    pub(super) fn branch_on(&mut self, test: clif::Value, yes: Destination, no: Destination) {
        let [yes_args, no_args] =
            [yes, no].map(|destination| destination.origin.map(|origin| BlockArg::Value(self.word(origin.into()))));
        self.b.ins().brif(test, yes.block, yes_args.as_slice(), no.block, no_args.as_slice());
    }

    pub(super) fn leave_if(&mut self, test: clif::Value, destination: Destination) {
        let next = self.b.create_block();
        self.branch_on(test, destination, next.into());
        self.b.switch_to_block(next);
    }

    pub(super) fn leave_unless(&mut self, test: clif::Value, destination: Destination) {
        let next = self.b.create_block();
        self.branch_on(test, next.into(), destination);
        self.b.switch_to_block(next);
    }

    pub(super) fn leave_unless_pointer(&mut self, value: clif::Value, destination: Destination) {
        let tag = self.b.ins().band_imm_s(value, 7);
        self.leave_if(tag, destination);
        self.leave_unless(value, destination);
    }

    pub(super) fn is_flonum(&mut self, value: clif::Value) -> clif::Value {
        let tag = self.b.ins().band_imm_s(value, 3);
        self.b.ins().icmp_imm_s(IntCC::Equal, tag, 2)
    }

    pub(super) fn has_kind(&mut self, pointer: clif::Value, kind: Kind) -> clif::Value {
        let actual = self.b.ins().uload8(I64, TRUSTED, pointer, offset_of!(Header, kind) as i32);
        self.b.ins().icmp_imm_s(IntCC::Equal, actual, kind as i64)
    }

    pub(super) fn branch(&mut self, id: Id, yes: Destination, no: Destination) {
        let node = &self.graph[id];
        match node.op {
            Op::Not => self.branch(node.args[0], no, yes),
            Op::Or => {
                let second = self.b.create_block();
                self.branch(node.args[0], yes, second.into());
                self.b.switch_to_block(second);
                self.branch(node.args[1], yes, no);
            }
            Op::IsPointer => {
                let value = self.value(node.args[0]);
                let tag = self.b.ins().band_imm_s(value, 7);
                self.leave_if(tag, no);
                self.branch_on(value, yes, no);
            }
            Op::IsFloat => {
                let value = self.value(node.args[0]);
                let is_flonum = self.is_flonum(value);
                self.leave_if(is_flonum, yes);
                self.leave_unless_pointer(value, no);
                let is_float = self.has_kind(value, Kind::Float);
                self.branch_on(is_float, yes, no);
            }
            _ => {
                let test = self.masked(id).unwrap_or_else(|| self.value(id));
                self.branch_on(test, yes, no);
            }
        }
    }

    /// For a condition that tests bits, those bits.
    fn masked(&mut self, id: Id) -> Option<clif::Value> {
        let mask = match self.graph[id].op {
            Op::IsTruthy => !Value::NIL.bits(),
            Op::IsFixnum => 1,
            Op::HasBits(mask) => mask,
            _ => return None,
        };
        let value = self.value(self.graph[id].args[0]);
        Some(self.b.ins().band_imm_s(value, mask as i64))
    }

    pub(super) fn condition(&mut self, id: Id) -> clif::Value {
        if let Some(bits) = self.masked(id) {
            return self.b.ins().icmp_imm_s(IntCC::NotEqual, bits, 0);
        }
        let node = &self.graph[id];
        if matches!(node.op, Op::IsPointer | Op::IsFloat) {
            let (blocks, next) = ([self.b.create_block(), self.b.create_block()], self.b.create_block());
            self.branch(id, blocks[1].into(), blocks[0].into());
            for (truth, block) in (0..).zip(blocks) {
                self.b.switch_to_block(block);
                let truth = self.b.ins().iconst(clif::types::I8, truth);
                self.jump(next, &[truth]);
            }
            let truth = self.b.append_block_param(next, clif::types::I8);
            self.b.switch_to_block(next);
            return truth;
        }
        let args = self.values_of(&node.args);
        match node.op {
            Op::Not => self.b.ins().bxor_imm_s(args[0], 1),
            Op::Or => self.b.ins().bor(args[0], args[1]),
            Op::IsSymbol => {
                let tag = self.b.ins().band_imm_s(args[0], 0xff);
                self.b.ins().icmp_imm_s(IntCC::Equal, tag, Value::SYMBOL_TAG as i64)
            }
            Op::IntCompare(operator) => self.b.ins().icmp(condition_codes(operator).0, args[0], args[1]),
            Op::FloatCompare(operator) => self.b.ins().fcmp(condition_codes(operator).1, args[0], args[1]),
            Op::Below => self.b.ins().icmp(IntCC::UnsignedLessThan, args[0], args[1]),
            _ => self.b.ins().icmp(IntCC::Equal, args[0], args[1]),
        }
    }
}
