//! Boxing, unboxing and arithmetic. An Int is twice its number, so tagging it is adding one.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use jrun_exec::Operator;
use jrun_vm::Value;
use jrun_vm::heap::Kind;
use jrun_vm::object::FloatCell;

use super::{Lowering, TRUSTED};
use crate::ir::{ExitReason, FloatFunction, Id, Op, Repr};
use crate::runtime::helpers;

impl Lowering<'_, '_> {
    pub(super) fn boxed(&mut self, id: Id) -> clif::Value {
        let node = &self.graph[id];
        if node.op == Op::ToFloat {
            return self.value(node.args[0]);
        }
        if let Some(&(_, boxed)) = self.boxes.get(&id).filter(|known| self.cfg.dominates(known.0, self.block)) {
            return boxed;
        }
        let value = self.value(id);
        match node.repr {
            Repr::Int => self.b.ins().iadd_imm_s(value, 1),
            Repr::Bool => {
                let [yes, no] = [Value::TRUE, Value::FALSE].map(|flag| self.word(flag.bits()));
                self.b.ins().select(value, yes, no)
            }
            _ => {
                let (bits, bias) =
                    (self.b.ins().bitcast(I64, MemFlagsData::new(), value), self.word(Value::FLOAT_BIAS));
                let biased = self.b.ins().iadd(bits, bias);
                let flonum = self.b.ins().rotl_imm_s(biased, i64::from(Value::FLOAT_ROTATION));
                let fits = self.is_flonum(flonum);
                self.unless_cold(fits, flonum, |lowering| {
                    let bits = lowering.b.ins().bitcast(I64, MemFlagsData::new(), value);
                    lowering.call_preserving(helpers::box_float as _, &[bits])
                })
            }
        }
    }

    /// Notes that a box has been computed on the block's main path, where later uses can share it.
    pub(super) fn share_boxes(&mut self, ids: &[Id]) {
        for inner in ids
            .iter()
            .filter(|&&id| self.graph.as_constant(id).is_none())
            .filter_map(|&id| self.graph.unboxed(id, Repr::Float))
            .collect::<Vec<_>>()
        {
            let boxed = self.boxed(inner);
            if self.boxes.get(&inner).is_none_or(|known| known.1 != boxed) {
                self.boxes.insert(inner, (self.block, boxed));
            }
        }
    }

    /// `usual` if `test` holds, and otherwise what `rare` computes out of line.
    pub(super) fn unless_cold(
        &mut self,
        test: clif::Value,
        usual: clif::Value,
        rare: impl FnOnce(&mut Self) -> clif::Value,
    ) -> clif::Value {
        let (cold, next) = (self.cold_block(), self.b.create_block());
        let result = self.b.append_block_param(next, self.b.func.dfg.value_type(usual));
        self.b.ins().brif(test, next, &[usual.into()], cold, &[]);
        self.b.switch_to_block(cold);
        let value = rare(self);
        self.jump(next, &[value]);
        self.b.switch_to_block(next);
        result
    }

    pub(super) fn unbox_int(&mut self, id: Id, value: clif::Value) -> clif::Value {
        if self.graph[id].state.is_some() {
            let exit = self.exit_of(id, ExitReason::Guard);
            let tag = self.b.ins().band_imm_s(value, 1);
            self.leave_unless(tag, exit);
        }
        self.b.ins().iadd_imm_s(value, -1)
    }

    pub(super) fn unbox_float(&mut self, id: Id, value: clif::Value) -> clif::Value {
        let exit = self.graph[id].state.map(|_| self.exit_of(id, ExitReason::Guard));
        let (rotated, bias) =
            (self.b.ins().rotr_imm_s(value, i64::from(Value::FLOAT_ROTATION)), self.word(Value::FLOAT_BIAS));
        let bits = self.b.ins().isub(rotated, bias);
        let (number, is_flonum) = (self.b.ins().bitcast(F64, MemFlagsData::new(), bits), self.is_flonum(value));
        self.unless_cold(is_flonum, number, |lowering| {
            if let Some(exit) = exit {
                let tag = lowering.b.ins().band_imm_s(value, 7);
                lowering.leave_coldly(tag, true, exit);
                lowering.leave_coldly(value, false, exit);
                let is_float = lowering.has_kind(value, Kind::Float);
                lowering.leave_coldly(is_float, false, exit);
            }
            lowering.b.ins().load(F64, TRUSTED, value, offset_of!(FloatCell, number) as i32)
        })
    }

    /// Leaves if the truth of `test` is `sense`, and otherwise goes on out of line.
    pub(super) fn leave_coldly(&mut self, test: clif::Value, sense: bool, destination: super::condition::Destination) {
        if sense {
            self.leave_if(test, destination)
        } else {
            self.leave_unless(test, destination)
        }
        self.b.current_block().into_iter().for_each(|block| self.b.set_cold_block(block));
    }

    /// The number that an Int stands for.
    pub(super) fn halved(&mut self, id: Id) -> clif::Value {
        match self.graph.as_int(id) {
            Some(number) => self.word(number as u64),
            None => {
                let doubled = self.value(id);
                self.b.ins().sshr_imm_s(doubled, 1)
            }
        }
    }

    pub(super) fn int_arithmetic(&mut self, id: Id, operator: Operator) -> clif::Value {
        let node = &self.graph[id];
        let exit = node.state.map(|_| self.exit_of(id, ExitReason::Guard));
        let swaps = operator == Operator::Multiply && self.graph.as_int(node.args[0]).is_some();
        let (left, right) = (self.value(node.args[usize::from(swaps)]), node.args[usize::from(!swaps)]);
        let right = match operator {
            Operator::Divide | Operator::Modulo => return self.divide(operator, node.args[0], left, right),
            Operator::ShiftLeft if exit.is_some() => match self.graph.as_int(right) {
                Some(count) => self.word(1 << count),
                None => {
                    let (one, count) = (self.word(1), self.halved(right));
                    self.b.ins().ishl(one, count)
                }
            },
            Operator::Multiply | Operator::ShiftLeft | Operator::ShiftRight => self.halved(right),
            _ => self.value(right),
        };
        let ins = self.b.ins();
        let (result, overflowed) = match (operator, exit) {
            (Operator::Add, Some(_)) => ins.sadd_overflow(left, right),
            (Operator::Subtract, Some(_)) => ins.ssub_overflow(left, right),
            (Operator::Multiply | Operator::ShiftLeft, Some(_)) => ins.smul_overflow(left, right),
            (Operator::Add, _) => return ins.iadd(left, right),
            (Operator::Subtract, _) => return ins.isub(left, right),
            (Operator::Multiply, _) => return ins.imul(left, right),
            (Operator::ShiftLeft, _) => return ins.ishl(left, right),
            (Operator::And, _) => return ins.band(left, right),
            (Operator::Or, _) => return ins.bor(left, right),
            (Operator::Xor, _) => return ins.bxor(left, right),
            _ => {
                let shifted = ins.sshr(left, right);
                return self.b.ins().band_imm_s(shifted, -2);
            }
        };
        exit.into_iter().for_each(|exit| self.leave_if(overflowed, exit));
        result
    }

    /// Floored division by a positive Int.
    fn divide(&mut self, operator: Operator, dividend: Id, left: clif::Value, divisor: Id) -> clif::Value {
        let constant = self.graph.as_int(divisor).map(|number| number as u64);
        let quotient = match constant {
            Some(power) if power.is_power_of_two() && operator == Operator::Modulo => {
                return self.b.ins().band_imm_s(left, (power * 2 - 1) as i64);
            }
            Some(power) if power.is_power_of_two() => self.b.ins().sshr_imm_s(left, i64::from(power.ilog2()) + 1),
            _ => {
                // For a negative number, floored division is the complement of the division of its complement.
                let number = self.halved(dividend);
                let sign = (self.graph.range(dividend).0 < 0).then(|| self.b.ins().sshr_imm_s(left, 63));
                let magnitude = sign.map_or(number, |sign| self.b.ins().bxor(number, sign));
                let quotient = match constant {
                    // The magnitude is below 2^62, which makes this rounded-up reciprocal exact.
                    Some(constant) => {
                        let reciprocal = self.word((1u128 << (64 + constant.ilog2())).div_ceil(constant.into()) as u64);
                        let product = self.b.ins().umulhi(magnitude, reciprocal);
                        self.b.ins().ushr_imm_s(product, i64::from(constant.ilog2()))
                    }
                    None => {
                        let divisor = self.halved(divisor);
                        self.b.ins().udiv(magnitude, divisor)
                    }
                };
                sign.map_or(quotient, |sign| self.b.ins().bxor(quotient, sign))
            }
        };
        if operator == Operator::Divide {
            return self.b.ins().iadd(quotient, quotient);
        }
        let divisor = self.value(divisor);
        let multiple = self.b.ins().imul(quotient, divisor);
        self.b.ins().isub(left, multiple)
    }

    pub(super) fn float_arithmetic(
        &mut self,
        operator: Operator,
        left: clif::Value,
        right: clif::Value,
    ) -> clif::Value {
        match operator {
            Operator::Add => self.b.ins().fadd(left, right),
            Operator::Subtract => self.b.ins().fsub(left, right),
            Operator::Multiply => self.b.ins().fmul(left, right),
            _ => {
                // As `divide_floats`. Only a quotient that is NaN needs a second look.
                let quotient = self.b.ins().fdiv(left, right);
                let is_number = self.b.ins().fcmp(FloatCC::Ordered, quotient, quotient);
                let (cold, done) = (self.cold_block(), self.b.create_block());
                let result = self.b.append_block_param(done, clif::types::F64);
                self.b.ins().brif(is_number, done, &[quotient.into()], cold, &[]);
                self.b.switch_to_block(cold);
                let (zero, nan) = (self.b.ins().f64const(0.0), self.b.ins().f64const(f64::NAN));
                let [left, right] = [left, right].map(|operand| self.b.ins().fcmp(FloatCC::Equal, operand, zero));
                let are_zero = self.b.ins().band(left, right);
                let corrected = self.b.ins().select(are_zero, nan, quotient);
                self.jump(done, &[corrected]);
                self.b.switch_to_block(done);
                result
            }
        }
    }

    pub(super) fn float_function(&mut self, function: FloatFunction, args: &[clif::Value]) -> clif::Value {
        match function {
            FloatFunction::Negate => self.b.ins().fneg(args[0]),
            FloatFunction::Abs => self.b.ins().fabs(args[0]),
            FloatFunction::Sqrt => self.b.ins().sqrt(args[0]),
            FloatFunction::Floor => self.b.ins().floor(args[0]),
            FloatFunction::Ceil => self.b.ins().ceil(args[0]),
            FloatFunction::External(address) => {
                let callee = self.word(address as u64);
                self.call_out(callee, self.convention, args, &[F64]).unwrap_or(args[0])
            }
        }
    }

    pub(super) fn float_to_int(&mut self, id: Id, number: clif::Value) -> clif::Value {
        let exit = self.exit_of(id, ExitReason::Guard);
        let (magnitude, bound) = (self.b.ins().fabs(number), self.b.ins().f64const(Value::FIXNUM_MAX as f64));
        let fits = self.b.ins().fcmp(FloatCC::LessThan, magnitude, bound);
        self.leave_unless(fits, exit);
        let whole = self.b.ins().fcvt_to_sint(I64, number);
        self.b.ins().iadd(whole, whole)
    }
}
