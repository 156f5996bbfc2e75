//! The instructions that are neither jumps nor calls.

use jrun_exec::Kinds;
use jrun_vm::bytecode::{Instruction, Operand, Operation, Register, Symbol, Variable, sym};
use jrun_vm::heap::Kind;
use jrun_vm::module::Body;
use jrun_vm::object::ShapeId;
use jrun_vm::{RArray, Value, Visibility};
use smallvec::SmallVec;

use super::Builder;
use crate::ir::{Action, Effects, ExitReason, Id, Layout, Op, Place, Repr, Type};
use crate::runtime::helpers;

impl Builder<'_> {
    pub(super) fn operand(&mut self, operand: Operand) -> Id {
        match operand {
            Operand::Register(register) => self.read(register),
            Operand::Immediate(constant) => self.value(jrun_exec::immediate(self.vm, constant)),
        }
    }

    pub(super) fn operands(&mut self, operands: &[Operand]) -> Vec<Id> {
        operands.iter().map(|&operand| self.operand(operand)).collect()
    }

    /// Runs the current instruction by the path that it shares with the interpreter.
    pub(super) fn slow_instruction(&mut self, extra: Option<Id>, block: Option<Id>, operands: &[Id]) -> Option<Id> {
        let (nil, this) = (self.value(Value::NIL), self.read(Register::SELF));
        let mut args = [&[self.level().context, this, extra.unwrap_or(nil), block.unwrap_or(nil)], operands].concat();
        if let Instruction::Call(call) = &self.level().function.chunk.code[self.level().pc as usize] {
            // A `**` that was found empty has been left out.
            args.resize(4 + call.operands.len(), nil);
        }
        Some(self.call(Action::Instruction, &args, None))
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) -> Option<()> {
        let value = match *instruction {
            Instruction::Move { src, .. } => self.operand(src),
            Instruction::GetOuter { variable, .. } => self.read_variable(variable),
            Instruction::SetOuter { variable, src } => {
                let value = self.read(src);
                self.write_variable(variable, value);
                value
            }
            Instruction::GetIvar { name, .. } => {
                let this = self.read(Register::SELF);
                self.get_ivar(this, name, self.profiled_shapes(), |builder| builder.slow_instruction(None, None, &[]))?
            }
            Instruction::SetIvar { name, src } => {
                let (this, value) = (self.read(Register::SELF), self.read(src));
                self.set_ivar(this, name, value, self.profiled_shapes(), |builder| {
                    builder.slow_instruction(None, None, &[value])
                })?
            }
            Instruction::GetConstant { scope, name, .. } => {
                let scope = scope.map(|scope| self.read(scope));
                self.get_constant(scope, name)?
            }
            Instruction::BlockGiven { depth, .. } => self.is_block_given(depth),
            Instruction::PeekBlockParameter { variable, .. } => self.peek_block_parameter(variable)?,
            Instruction::GetBlockParameter { variable, .. } => self.block_parameter(variable)?,
            Instruction::NewArray { ref items, .. } => {
                let items = self.operands(items);
                if items.len() <= RArray::MOST_INLINE {
                    self.new_array(&items)
                } else {
                    self.slow_instruction(None, None, &items)?
                }
            }
            Instruction::ArrayLength { array, .. } => {
                let array = self.read(array);
                let array = self.require_kind(array, Kind::Array, &mut None)?;
                let length = self.array_length(array);
                self.graph.boxed(length)
            }
            Instruction::ArrayAt { array, index, .. } => {
                let (array, index) = (self.read(array), self.operand(index));
                let (array, index) =
                    (self.require_kind(array, Kind::Array, &mut None)?, self.unbox(index, Repr::Int, &mut None)?);
                self.array_at(array, index)?
            }
            Instruction::ArrayPush { array, item } => {
                let (array, item) = (self.read(array), self.read(item));
                let array = self.require_kind(array, Kind::Array, &mut None)?;
                self.emit(Op::Push, &[array, item])
            }
            Instruction::Destructure { src, .. } => {
                let value = self.read(src);
                self.speculate(
                    |builder, misses| builder.require_kind(value, Kind::Array, misses),
                    |builder| builder.slow_instruction(None, None, &[value]),
                )?
            }
            Instruction::Call(ref call) => self.call_instruction(call)?,
            Instruction::Perform { operation, ref operands, .. } => {
                let operands = self.operands(operands);
                self.operation(operation, &operands)?
            }
            Instruction::Return { value } => {
                let value = self.read(value);
                return self.leave(value, true);
            }
            Instruction::ReturnFromMethod { value } => return self.leave_block(value, false),
            Instruction::Break { value } => return self.leave_block(value, true),
            Instruction::Rethrow { error } => {
                let error = self.read(error);
                return self.rethrow(error);
            }
            _ => return self.exit(ExitReason::Planned),
        };
        instruction.destination().into_iter().for_each(|slot| self.write_variable(Variable { depth: 0, slot }, value));
        Some(())
    }

    pub(super) fn new_array(&mut self, items: &[Id]) -> Id {
        let array = self.emit(Op::Allocate(Layout::Array), items);
        self.learn(array, array, SmallVec::from([ShapeId::ARRAY]));
        array
    }

    pub(super) fn is_block_given(&mut self, depth: u16) -> Id {
        let word = self.block_word(depth);
        let given = self.is_not_value(word, Value::NIL);
        self.graph.boxed(given)
    }

    fn peek_block_parameter(&mut self, variable: Variable) -> Option<Id> {
        let (parameter, word) = (self.read_variable(variable), self.block_word(variable.depth));
        let (is_lazy, is_symbol) = (self.is_value(parameter, Value::UNDEFINED), self.emit(Op::IsSymbol, &[word]));
        let is_certain = self.graph.as_bool(is_lazy) == Some(true) && self.graph.as_bool(is_symbol) == Some(false);
        if !is_certain
            && (!self.may_speculate()
                || self.graph.as_bool(is_lazy) == Some(false)
                || self.graph.as_bool(is_symbol) == Some(true))
        {
            return self.block_parameter(variable);
        }
        let is_other = self.graph.not(is_symbol);
        self.guard(is_lazy)?;
        self.guard(is_other)?;
        Some(word)
    }

    fn block_parameter(&mut self, variable: Variable) -> Option<Id> {
        let parameter = self.read_variable(variable);
        let is_made = self.is_not_value(parameter, Value::UNDEFINED);
        let make = |builder: &mut Self| {
            let word = builder.block_word(variable.depth);
            let is_ready =
                builder.graph.as_constant(word) == Some(Value::NIL) || builder.graph[word].ty == Type::Cell(Kind::Proc);
            let block = if is_ready { word } else { builder.call(Action::ToProc, &[word], None) };
            builder.write_variable(variable, block);
            Some(block)
        };
        self.with_fallback(|builder, misses| builder.require(is_made, misses).map(|()| parameter), make)
    }

    /// What a pattern takes apart. An object of the shape `usual` gives itself, unless a program has changed that.
    fn deconstruct(
        &mut self,
        subject: Id,
        usual: ShapeId,
        name: Symbol,
        slow: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let gives_itself = |builder: &mut Self, shape| {
            let class = builder
                .vm
                .shapes
                .class_if_alive(shape)
                .filter(|_| shape == usual && !builder.vm.may_be_refined(name))?;
            let method = builder.lookup(class, name).filter(|method| method.visibility == Visibility::Public)?;
            let is_own =
                matches!(method.body(builder.vm), Body::Native(native) if native.names.contains(&&*name.text()));
            (is_own && builder.lookup(class, sym!("respond_to?")).is_none_or(|hook| hook.is_builtin())).then_some(())
        };
        self.dispatch(subject, (SmallVec::from([usual]), false), gives_itself, |_, (), subject| Some(subject), slow)
    }

    fn operation(&mut self, operation: Operation, operands: &[Id]) -> Option<Id> {
        let function = self.level().function;
        let cell = |index: usize| function.cells[index].get().defined();
        let slow = |builder: &mut Self| builder.slow_instruction(None, None, operands);
        let has_only = |builder: &Self, kinds: Kinds| {
            builder.may_speculate() && builder.site().is_some_and(|site| site.argument_kinds() == kinds)
        };
        match operation {
            Operation::Literal(index) if let Some(value) = cell(index as usize) => Some(self.value(value)),
            Operation::GetOnce(index) if let Some(value) = cell(function.chunk.literals.len() + index as usize) => {
                Some(self.value(value))
            }
            Operation::PrimitiveModule => Some(self.value(self.vm.classes().primitive.value())),
            Operation::ObjectClass => Some(self.value(self.vm.classes().object.value())),
            Operation::NewString { literal, chilled } if let Some(template) = cell(literal as usize) => {
                let args = [self.value(template), self.value(chilled.into())];
                let string = self.emit(Op::Helper(helpers::new_string as *const () as usize, Effects::None), &args);
                self.graph[string].ty = Type::Cell(Kind::String);
                self.learn(string, string, SmallVec::from([ShapeId::STRING]));
                Some(string)
            }
            Operation::Stringify if has_only(self, Kinds::FIXNUM) && !self.vm.assumptions.operators_redefined.get() => {
                self.with_fallback(
                    |builder, misses| builder.unbox(operands[0], Repr::Int, misses).map(|_| operands[0]),
                    slow,
                )
            }
            Operation::Stringify => {
                self.with_fallback(|builder, misses| builder.require_kind(operands[0], Kind::String, misses), slow)
            }
            Operation::NewRange { exclusive } if has_only(self, Kinds::FIXNUM) => {
                let mut fields = Vec::new();
                for &end in operands {
                    let number = self.unbox(end, Repr::Int, &mut None)?;
                    fields.push(self.graph.boxed(number));
                }
                fields.push(self.value(exclusive.into()));
                let shape = self.vm.classes().frozen_range_shape;
                let range = self.emit(Op::Allocate(Layout::Object { shape, frozen: true }), &fields);
                self.learn(range, range, SmallVec::from([shape]));
                Some(range)
            }
            Operation::GetGlobal(name) if let Some((cell, offset)) = self.plain_global(name) => {
                let load = |builder: &mut Self| Some(builder.emit(Op::Load(Place::Global, offset), &[cell]));
                self.restrict_to_ractor(self.find_global_owner(name), load, slow)
            }
            Operation::SetGlobal(name) if let Some((cell, offset)) = self.plain_global(name) => {
                let store = |builder: &mut Self| {
                    builder.store(Place::Global, offset, cell, operands[0]);
                    Some(operands[0])
                };
                self.restrict_to_ractor(self.find_global_owner(name), store, slow)
            }
            Operation::GetClassVariable(name) | Operation::SetClassVariable(name) => self
                .with_fallback(|builder, misses| builder.class_variable(name, operands.first().copied(), misses), slow),
            Operation::IsDefined(definition) if let Some(answer) = self.is_defined(definition, operands) => {
                Some(answer)
            }
            Operation::Deconstruct => self.deconstruct(operands[0], ShapeId::ARRAY, sym!("deconstruct"), slow),
            Operation::DeconstructKeys => self.deconstruct(operands[0], ShapeId::HASH, sym!("deconstruct_keys"), slow),
            Operation::RestoreErrorInfo => Some(self.swap_error_info(operands[0])),
            Operation::NewLambda(_) | Operation::AtExit(_) => {
                let record = self.emit(Op::RecordOf(self.level().scope), &[]);
                self.slow_instruction(Some(record), None, operands)
            }
            _ => slow(self),
        }
    }
}
