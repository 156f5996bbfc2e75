//! The general path of every instruction, for its first run, for cache misses and for tracing.

use jrun_vm::bytecode::{BlockArgument, Call, CallKind, Condition, Immediate, Instruction, Operand, Pc, Register};
use jrun_vm::call::CallSite;
use jrun_vm::frame::{Frame, Record};
use jrun_vm::module::ConstantSearch;
use jrun_vm::operation::Performer;
use jrun_vm::{Block, Error, Event, Heap, RArray, Result, Value, Vm};
use smallvec::SmallVec;

/// What comes after an instruction.
pub(crate) enum Flow {
    Next,
    Jump(Pc),
    Return(Value),
}

pub fn immediate(heap: &Heap, immediate: Immediate) -> Value {
    match immediate {
        Immediate::Nil => Value::NIL,
        Immediate::True => Value::TRUE,
        Immediate::False => Value::FALSE,
        Immediate::Undefined => Value::UNDEFINED,
        Immediate::Integer(number) => heap.integer(number),
        Immediate::Float(number) => heap.float(number),
        Immediate::Symbol(symbol) => symbol.into(),
    }
}

pub(crate) fn read(heap: &Heap, record: Record, operand: Operand) -> Value {
    match operand {
        Operand::Register(register) => record.slot(register).get(),
        Operand::Immediate(constant) => immediate(heap, constant),
    }
}

/// Runs `body` on the values of `operands`, which stay alive meanwhile.
fn with_operands(
    vm: &mut Vm,
    record: Record,
    operands: &[Operand],
    body: impl FnOnce(&mut Vm, &[Value]) -> Result,
) -> Result {
    let values: SmallVec<Value, 8> = operands.iter().map(|&operand| read(vm, record, operand)).collect();
    let holder = values.spilled().then(|| RArray::from_slice(vm, &values));
    let result = body(vm, &values);
    std::hint::black_box(holder);
    result
}

/// What a call has after `&`, or the word of its block.
#[inline]
fn block_operand(heap: &Heap, frame: Frame, call: &Call) -> Value {
    let record = frame.record();
    match call.block {
        BlockArgument::None => Value::NIL,
        BlockArgument::Literal(index) => Block::to_slot(Block::literal(record, record.function.child(heap, index))),
        BlockArgument::Symbol(name) => name.into(),
        BlockArgument::Value(register) => record.current().slot(register).get(),
        BlockArgument::Inherited { depth } => record.ancestor(depth).outer.get(),
    }
}

/// The block that a call passes, if it needs no conversion.
#[inline(never)]
pub(crate) fn plain_block_of(heap: &Heap, frame: Frame, call: &Call) -> Option<Option<Block>> {
    heap.plain_block_from(block_operand(heap, frame, call))
}

fn call_site(frame: Frame, call: &Call) -> CallSite<'_> {
    let record = frame.record();
    CallSite { call, function: record.function, pc: frame.pc(), context: record.context, caller: record.self_value() }
}

#[inline(never)]
pub(crate) fn call_megamorphic(
    vm: &mut Vm,
    frame: Frame,
    call: &Call,
    receiver: Value,
    operands: &[Value],
    block: Option<Block>,
) -> Result {
    vm.perform_call(call_site(frame, call), receiver, operands, block)
}

fn call(vm: &mut Vm, frame: Frame, call: &Call) -> Result {
    let record = frame.record().current();
    let receiver = record.slot(call.receiver).get();
    with_operands(vm, record, &call.operands, |vm, operands| {
        if let CallKind::Yield { depth } = call.kind {
            return vm.perform_yield(call, operands, Block::from_slot(record.ancestor(depth).outer.get()));
        }
        let block = vm.block_from(block_operand(vm, frame, call))?;
        if block.is_some() {
            vm.check_block_use(call_site(frame, call), receiver)?;
        }
        vm.perform_call(call_site(frame, call), receiver, operands, block)
    })
}

pub(crate) fn performer(frame: Frame) -> Performer {
    let record = frame.record();
    Performer { function: record.function, context: record.context, this: record.self_value(), record: Some(record) }
}

/// Runs the frame's current instruction.
pub(crate) fn execute(vm: &mut Vm, frame: Frame) -> Result<Flow> {
    let (function, pc) = (frame.function(), frame.pc());
    let instruction = &function.data().chunk.code[pc as usize];
    if vm.assumptions.tracing.get() && function.chunk.positions[pc as usize].starts_statement && !function.is_builtin()
    {
        vm.report(Event::Line)?;
    }
    let record = frame.record().current();
    let get = |register: Register| record.slot(register).get();
    let value = match *instruction {
        Instruction::Move { src, .. } => read(vm, record, src),
        Instruction::GetOuter { variable, .. } => record.get(variable),
        Instruction::SetOuter { variable, src } => {
            record.set(vm, variable, get(src));
            Value::NIL
        }
        Instruction::GetIvar { name, .. } => vm.load_ivar(record.self_value(), name)?,
        Instruction::SetIvar { name, src } => {
            vm.store_ivar(record.self_value(), name, get(src)).map(|()| Value::NIL)?
        }
        Instruction::GetConstant { scope: None, name, .. } => {
            vm.constant(ConstantSearch::Lexical(function.lexical), name)?
        }
        Instruction::GetConstant { scope: Some(scope), name, .. } => {
            let scope = vm.constant_scope(get(scope))?;
            vm.constant(ConstantSearch::Scoped(scope), name)?
        }
        Instruction::BlockGiven { depth, .. } => (!record.ancestor(depth).outer.get().is_nil()).into(),
        Instruction::PeekBlockParameter { variable, .. } => record.peek_block_parameter(vm, variable),
        Instruction::GetBlockParameter { variable, .. } => record.block_parameter(vm, variable),
        Instruction::NewArray { ref items, .. } => {
            with_operands(vm, record, items, |vm, items| Ok(RArray::from_slice(vm, items).value()))?
        }
        Instruction::ArrayLength { array, .. } => vm.coerce::<RArray>(get(array))?.len().into(),
        Instruction::ArrayAt { array, index, .. } => vm.array_at(get(array), read(vm, record, index))?,
        Instruction::ArrayPush { array, item } => {
            let item = get(item);
            vm.coerce::<RArray>(get(array))?.push(vm, item);
            Value::NIL
        }
        Instruction::Destructure { src, .. } => vm.destructure(get(src))?.value(),
        Instruction::Call(ref site) => call(vm, frame, site)?,
        Instruction::Perform { operation, ref operands, .. } => {
            with_operands(vm, record, operands, |vm, operands| vm.perform(performer(frame), operation, operands))?
        }
        Instruction::Jump { target } => return Ok(Flow::Jump(target)),
        Instruction::Branch { condition, value, target } => {
            let taken = match condition {
                Condition::Truthy => get(value).is_truthy(),
                Condition::Falsy => !get(value).is_truthy(),
                Condition::Nil => get(value).is_nil(),
                Condition::NotNil => !get(value).is_nil(),
                Condition::Given => !get(value).is_undefined(),
            };
            return Ok(if taken { Flow::Jump(target) } else { Flow::Next });
        }
        Instruction::Switch { value, ref cases, otherwise } => {
            let value = get(value);
            if !vm.can_switch_on(value) {
                return Ok(Flow::Next);
            }
            return Ok(Flow::Jump(
                cases.iter().find(|case| immediate(vm, case.0) == value).map_or(otherwise, |case| case.1),
            ));
        }
        Instruction::Loop { target } => return vm.poll().map(|()| Flow::Jump(target)),
        Instruction::Return { value } => return Ok(returning(vm, get(value))),
        Instruction::ReturnFromMethod { value } | Instruction::Break { value }
            if function.is_lambda && function.chunk.handlers.is_empty() =>
        {
            return Ok(returning(vm, get(value)));
        }
        Instruction::ReturnFromMethod { value } => return Err(vm.return_from(record, get(value))),
        Instruction::Break { value } => return Err(vm.break_from(record, get(value))),
        Instruction::Rethrow { error } => return Err(Error::from_value(get(error))),
    };
    instruction.destination().into_iter().for_each(|dst| frame.record().current().slot(dst).set(value));
    Ok(Flow::Next)
}

/// A recursion that only returns passes no other poll. An interrupt still waits, because the frame's `ensure` has run.
fn returning(vm: &mut Vm, value: Value) -> Flow {
    if vm.must_poll() {
        vm.poll_quietly();
    }
    Flow::Return(value)
}
