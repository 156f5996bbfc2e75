//! Records what an instruction is about to see, and rewrites it to the form that is fast for that.

use std::rc::Rc;

use jrun_vm::bytecode::{
    BlockArgument, Call, CallKeywords, CallKind, Condition, Instruction, Operand, Operation, Pc, Register, Symbol, sym,
};
use jrun_vm::call::native::Role;
use jrun_vm::call::{BindingPlan, Resolution};
use jrun_vm::frame::{Frame, Function, Record};
use jrun_vm::module::{Allocator, Body, ConstantSearch};
use jrun_vm::object::{IvarLocation, ShapeId};
use jrun_vm::{Block, Gc, Heap, Method, Value};

use crate::Operator;
use crate::code::{Code, MOST_OPERANDS, Op, Opcode};
use crate::general::{immediate, read};
use crate::profile::{BlockSource, Callee, Kinds, Site, Source, Target};

struct Specializer<'a> {
    heap: &'a Heap,
    function: Gc<Function>,
    code: &'a Code,
    record: Record,
    pc: Pc,
}

pub(crate) fn specialize(heap: &Heap, frame: Frame) {
    let (function, pc) = (frame.function(), frame.pc());
    let code = Code::of(function);
    let specializer = Specializer { heap, function, code, record: frame.record().current(), pc };
    let general = Op { code: Opcode::General, ..Op::default() };
    function.write(heap);
    let op = if heap.assumptions.tracing.get() { general } else { specializer.choose().unwrap_or(general) };
    let dst = function.chunk.code[pc as usize].destination().map_or(op.dst, |dst| dst.0);
    code.ops[pc as usize].set(Op { dst, ..op });
}

fn op(code: Opcode, a: Register, b: u16, payload: u64) -> Op {
    Op { code, flag: 0, dst: 0, a: a.0, b, payload }
}

fn address(site: &Site) -> u64 {
    std::ptr::from_ref(site) as u64
}

impl Specializer<'_> {
    fn get(&self, register: Register) -> Value {
        self.record.slot(register).get()
    }

    fn distance(&self, from: Pc, target: Pc) -> u64 {
        (i64::from(target) - i64::from(from)) as u64
    }

    fn source(&self, operand: Operand) -> Option<Source> {
        match operand {
            Operand::Register(register) => Some(Source::register(register)),
            Operand::Immediate(constant) => Source::constant(immediate(self.heap, constant)),
        }
    }

    /// The instruction's site, which `fill` completes when it is made.
    fn site(&self, name: Option<Symbol>, operands: &[Operand], fill: impl FnOnce(&mut Site)) -> &Site {
        self.code.sites[self.pc as usize].get_or_init(|| {
            let mut site = Box::<Site>::default();
            site.instruction = &self.function.chunk.code[self.pc as usize];
            site.name = name.unwrap_or(site.name);
            site.operands = operands.iter().map_while(|&operand| self.source(operand)).collect();
            fill(&mut site);
            site
        })
    }

    /// An op on the operands of a site, unless one of them is a Float in the heap or there are too many.
    fn with_operands(&self, code: Opcode, a: Register, site: &Site, operands: &[Operand]) -> Option<Op> {
        let usable = site.operands.len() == operands.len() && operands.len() <= MOST_OPERANDS;
        usable.then(|| op(code, a, 0, address(site)))
    }

    fn with_right_side(&self, code: Opcode, a: Register, right: Operand) -> Option<Op> {
        Some(match right {
            Operand::Register(b) => op(code, a, b.0, 0),
            Operand::Immediate(constant) => {
                let value = Some(immediate(self.heap, constant)).filter(|value| !value.is_pointer())?;
                Op { flag: 1, ..op(code, a, 0, value.bits()) }
            }
        })
    }

    fn choose(&self) -> Option<Op> {
        let (heap, this) = (self.heap, Register::SELF);
        Some(match self.function.chunk.code[self.pc as usize] {
            Instruction::Move { src: Operand::Register(src), .. } => op(Opcode::Move, src, 0, 0),
            Instruction::Move { src, .. } => self.with_right_side(Opcode::Load, this, src)?,
            Instruction::GetOuter { variable, .. } => op(Opcode::GetOuter, variable.slot, variable.depth, 0),
            Instruction::SetOuter { variable, src } => {
                Op { dst: variable.slot.0, ..op(Opcode::SetOuter, src, variable.depth, 0) }
            }
            Instruction::GetIvar { name, .. } => self.ivar(name, None)?,
            Instruction::SetIvar { name, src } => self.ivar(name, Some(src))?,
            Instruction::GetConstant { scope, name, .. } => {
                let site = self.site(Some(name), &[], |_| {});
                let search = match scope.map(|scope| self.get(scope)) {
                    Some(scope) => {
                        site.megamorphic
                            .update(|many| many || site.guard.get().defined().is_some_and(|seen| seen != scope));
                        site.guard.set(scope);
                        site.constant.set((Value::UNDEFINED, u32::MAX));
                        ConstantSearch::Scoped(scope.as_module()?)
                    }
                    None => ConstantSearch::Lexical(self.function.lexical),
                };
                let version = heap.assumptions.constants.of(name);
                let value = search.settled(heap, name);
                site.constant.set(value.map_or((Value::UNDEFINED, u32::MAX), |value| (value, version)));
                let is_restricted = value.is_some_and(|value| heap.is_restricted_constant(value));
                let code = if is_restricted && !self.function.is_builtin() {
                    Opcode::GetUnshareableConstant
                } else {
                    Opcode::GetConstant
                };
                Op { flag: scope.is_some().into(), ..op(code, scope.unwrap_or(this), 0, address(site)) }
            }
            Instruction::BlockGiven { depth, .. } => op(Opcode::BlockGiven, this, depth, 0),
            Instruction::NewArray { ref items, .. } => {
                self.with_operands(Opcode::NewArray, this, self.site(None, items, |_| {}), items)?
            }
            Instruction::ArrayLength { array, .. } => op(Opcode::ArrayLength, array, 0, 0),
            Instruction::ArrayAt { array, index, .. } => self.with_right_side(Opcode::ArrayAt, array, index)?,
            Instruction::ArrayPush { array, item } => op(Opcode::ArrayPush, array, item.0, 0),
            Instruction::Destructure { src, .. } => {
                if self.get(src).as_array().is_none() {
                    self.code.mark_unusual(self.pc);
                }
                op(Opcode::Destructure, src, 0, 0)
            }
            Instruction::Call(ref call) => self.call(call)?,
            Instruction::Perform { operation, ref operands, .. } => self.operation(operation, operands)?,
            Instruction::Jump { target } => op(Opcode::Jump, this, 0, self.distance(self.pc, target)),
            Instruction::Branch { .. } => self.branch(self.pc)?,
            Instruction::Switch { value, ref cases, otherwise } => {
                let site = self.site(None, &[], |site| {
                    let mut jumps: Vec<_> =
                        cases.iter().map(|case| (immediate(heap, case.0).bits(), case.1 - self.pc)).collect();
                    jumps.sort_by_key(|jump| jump.0);
                    jumps.dedup_by_key(|jump| jump.0);
                    site.jumps = jumps.into();
                });
                let otherwise = u16::try_from(otherwise - self.pc).ok()?;
                op(Opcode::Switch, value, otherwise, address(site))
            }
            Instruction::Loop { target } => op(Opcode::Loop, this, 0, self.distance(self.pc, target)),
            Instruction::Return { value } => op(Opcode::Return, value, 0, 0),
            _ => return None,
        })
    }

    fn branch(&self, pc: Pc) -> Option<Op> {
        let Instruction::Branch { condition, value, target } = *self.function.chunk.code.get(pc as usize)? else {
            return None;
        };
        let (code, bits, sense) = match condition {
            Condition::Truthy => (Opcode::BranchOnTruth, Value::NIL, true),
            Condition::Falsy => (Opcode::BranchOnTruth, Value::NIL, false),
            Condition::Nil => (Opcode::BranchOnIdentity, Value::NIL, true),
            Condition::NotNil => (Opcode::BranchOnIdentity, Value::NIL, false),
            Condition::Given => (Opcode::BranchOnIdentity, Value::UNDEFINED, false),
        };
        Some(Op { flag: sense.into(), ..op(code, value, bits.bits() as u16, self.distance(pc, target)) })
    }

    fn operation(&self, operation: Operation, operands: &[Operand]) -> Option<Op> {
        let this = Register::SELF;
        let cell = |index: usize| self.function.cells[index].get().defined().map(Value::bits);
        // A literal's object is made by the general path, so this is asked again.
        let stale = Op { code: Opcode::Stale, ..Op::default() };
        let once = self.function.chunk.literals.len();
        Some(match operation {
            Operation::Literal(index) => cell(index as usize).map_or(stale, |bits| op(Opcode::Load, this, 0, bits)),
            Operation::GetOnce(index) => {
                cell(once + index as usize).map_or(stale, |bits| op(Opcode::Load, this, 0, bits))
            }
            Operation::PrimitiveModule => op(Opcode::Load, this, 0, self.heap.classes().primitive.value().bits()),
            Operation::NewString { literal, chilled } => cell(literal as usize)
                .map_or(stale, |bits| Op { flag: chilled.into(), ..op(Opcode::NewString, this, 0, bits) }),
            _ => {
                let site = self.site(None, operands, |_| {});
                let kinds = operands.iter().map(|&operand| Kinds::of(read(self.heap, self.record, operand)));
                site.argument_kinds.set(kinds.fold(site.argument_kinds.get(), Kinds::with));
                self.with_operands(Opcode::Perform, this, site, operands)?
            }
        })
    }

    /// The target that reads or writes `name` in objects like `object`.
    fn variable(&self, object: Value, name: Symbol, writes: bool) -> Target {
        let (shapes, shape) = (&self.heap.shapes, object.shape());
        match (object.as_ivar_holder(), shapes.slot_of(shape, name)) {
            (None, _) => Target::Uncached,
            _ if self.heap.is_restricted_shape(shape) => Target::Uncached,
            (Some(_), slot) if !writes => Target::Read(slot.map(|slot| slot as u32)),
            _ if object.is_frozen() => Target::Uncached,
            (Some(_), Some(slot)) => Target::Write(slot as u32, shape),
            (Some(_), None) => {
                self.heap.destabilize(shape);
                Target::Write(shapes.slot_count(shape) as u32, shapes.with_variable(shape, name))
            }
        }
    }

    fn ivar(&self, name: Symbol, src: Option<Register>) -> Option<Op> {
        let (site, object) = (self.site(Some(name), &[], |_| {}), self.record.self_value());
        let (shape, target) = (object.shape(), self.variable(object, name, src.is_some()));
        site.add_case(shape.0.into(), target.clone());
        let after = if let Target::Write(_, after) = target { after } else { shape };
        let inline = match self.heap.ivar_location(after, name) {
            IvarLocation::Inline(offset) if site.cases().len() == 1 && !matches!(target, Target::Uncached) => {
                u16::try_from(offset).ok()
            }
            _ => None,
        };
        Some(match (src, inline) {
            (None, Some(offset)) => op(Opcode::GetIvar, Register::SELF, offset, shape.0.into()),
            (None, None) => op(Opcode::GetIvarPolymorphic, Register::SELF, 0, address(site)),
            (Some(src), Some(offset)) => {
                op(Opcode::SetIvar, src, offset, u64::from(after.0) << 32 | u64::from(shape.0))
            }
            (Some(src), None) => op(Opcode::SetIvarPolymorphic, src, 0, address(site)),
        })
    }

    fn call(&self, call: &Call) -> Option<Op> {
        let heap = self.heap;
        let is_simple = call.is_plain() && call.block == BlockArgument::None;
        let is_super = matches!(call.kind, CallKind::Super { .. });
        let name = self.record.context.method.filter(|_| is_super).map_or(call.name, |method| method.original_name);
        let site = self.site(Some(name), &call.operands, |site| {
            site.operator = Operator::named(call.name).filter(|_| is_simple && call.operands.len() == 1);
            site.block = match call.block {
                BlockArgument::None => BlockSource::None,
                BlockArgument::Literal(index) => BlockSource::Literal(self.function.child(heap, index)),
                _ => BlockSource::Other,
            };
        });
        let argument = call.operands.first().map(|&operand| read(heap, self.record, operand));
        site.argument_kinds.update(|kinds| argument.map_or(kinds, |argument| kinds.with(Kinds::of(argument))));
        if let CallKind::Yield { depth } = call.kind {
            site.note_block(Block::from_slot(self.record.ancestor(depth).outer.get()));
            let op =
                self.with_operands(Opcode::Yield, Register::SELF, site, &call.operands).filter(|_| call.is_plain())?;
            return Some(Op { b: depth, ..op });
        }

        let receiver = self.get(call.receiver);
        let class = heap.class_of(receiver);
        site.receiver_kinds.update(|kinds| kinds.with(Kinds::of(receiver)));
        let resolution = match call.kind {
            CallKind::Super { implicit } => {
                if site.guard.replace(self.record.context.value()) != self.record.context.value() {
                    site.forget_targets();
                }
                heap.resolve_super(self.record.context, implicit, class).ok().filter(|_| site.name == name)
            }
            kind => Some(heap.resolve(self.function, self.pc, kind, class, name)),
        };
        let method = if let Some(Resolution::Found(method)) = resolution { Some(method) } else { None };
        let key = u64::from(heap.assumptions.methods.of(name)) << 32 | u64::from(receiver.shape().0);
        let target = method.map_or(Target::Uncached, |method| self.target(call, receiver, method));
        if matches!(target, Target::CallProc) {
            site.note_block(Block::from_slot(receiver));
        }
        site.add_case(key, target);
        let quick = if is_simple && !is_super { self.quicken(call, site, receiver, argument) } else { None };
        quick.or_else(|| {
            Some(Op { flag: is_super.into(), ..self.with_operands(Opcode::Call, call.receiver, site, &call.operands)? })
        })
    }

    /// Whether the site's name means the built-in operator for instances of the class of `shape`.
    fn is_builtin_for(&self, call: &Call, shape: ShapeId) -> bool {
        self.heap.shapes.class_if_alive(shape).is_some_and(|class| {
            let is_builtin = |name| {
                let resolution = self.heap.resolve(self.function, self.pc, call.kind, class, name);
                matches!(resolution, Resolution::Found(method) if method.is_builtin() && method.original_name == name)
            };
            is_builtin(call.name) && (call.name != sym!("!=") || is_builtin(sym!("==")))
        })
    }

    /// An op that needs no method cache, because any redefinition that matters to it despecialises all code.
    fn quicken(&self, call: &Call, site: &Site, receiver: Value, argument: Option<Value>) -> Option<Op> {
        let (argument, &right) = (argument?, call.operands.first()?);
        if site.cases().len() == 1 && receiver.shape() == ShapeId::ARRAY && self.is_builtin_for(call, ShapeId::ARRAY) {
            let is_inside = argument
                .as_fixnum()
                .is_some_and(|index| receiver.as_array().is_some_and(|array| (index as usize) < array.len()));
            let (op, is_usual) = match (call.name.bytes(), call.operands.len()) {
                (b"[]", 1) => (self.with_right_side(Opcode::Index, call.receiver, right), is_inside),
                (b"[]=", 2) => (self.with_operands(Opcode::SetIndex, call.receiver, site, &call.operands), is_inside),
                (b"<<", 1) => (self.with_right_side(Opcode::Append, call.receiver, right), true),
                _ => return None,
            };
            site.unusual.update(|unusual| unusual || !is_usual);
            return op.filter(|_| !site.unusual.get());
        }

        let operator = site.operator?;
        let (receivers, arguments) = (site.receiver_kinds.get(), site.argument_kinds.get());
        let all = receivers.with(arguments);
        if !all.is_within(Kinds::NUMBERS)
            || !site.cases().iter().all(|case| self.is_builtin_for(call, ShapeId(case.key as u32)))
        {
            return None;
        }
        site.unusual.update(|unusual| unusual || operator.on_numbers(self.heap, receiver, argument).is_none());
        let flonums = all == Kinds::FLOAT && receiver.is_flonum() && argument.is_flonum();
        let code = match operator {
            _ if site.unusual.get() || (all != Kinds::FIXNUM && !flonums) => {
                let both = [ShapeId::FIXNUM, ShapeId::FLOAT].into_iter().all(|shape| self.is_builtin_for(call, shape));
                return self
                    .with_operands(Opcode::Arithmetic, call.receiver, site, &call.operands)
                    .filter(|_| both && !site.unusual.get());
            }
            Operator::Add => {
                if flonums {
                    Opcode::AddFloats
                } else {
                    Opcode::Add
                }
            }
            Operator::Subtract => {
                if flonums {
                    Opcode::SubtractFloats
                } else {
                    Opcode::Subtract
                }
            }
            Operator::Multiply => {
                if flonums {
                    Opcode::MultiplyFloats
                } else {
                    Opcode::Multiply
                }
            }
            Operator::Divide => {
                if flonums {
                    Opcode::DivideFloats
                } else {
                    Opcode::Divide
                }
            }
            _ if flonums => Opcode::CompareFloats,
            Operator::Modulo => Opcode::Modulo,
            Operator::And => Opcode::And,
            Operator::Or => Opcode::Or,
            Operator::Xor => Opcode::Xor,
            Operator::ShiftLeft => Opcode::ShiftLeft,
            Operator::ShiftRight => Opcode::ShiftRight,
            _ => {
                match self.branch(self.pc + 1).filter(|next| next.code == Opcode::BranchOnTruth && next.a == call.dst.0)
                {
                    Some(next) => {
                        self.code.ops[self.pc as usize + 1].set(next);
                        Opcode::CompareAndBranch
                    }
                    None => Opcode::Compare,
                }
            }
        };
        let op = self.with_right_side(code, call.receiver, right)?;
        Some(Op { flag: op.flag | operator.outcomes().unwrap_or(0) << 1, ..op })
    }

    fn callee(&self, call: &Call, method: Gc<Method>) -> Option<Callee> {
        let Body::Ruby(function) = method.body(self.heap) else { return None };
        let keywords = match &call.keywords {
            _ if call.splat => return None,
            CallKeywords::None => &[][..],
            CallKeywords::Named(names) => names,
            CallKeywords::Splat => return None,
        };
        let plan = match keywords.is_empty() && call.operands.len() == function.plain_arity as usize {
            true => None,
            false => Some(Rc::new(BindingPlan::new(&function, call.positional_count(), keywords)?)),
        };
        Code::of(function);
        Some(Callee { function, context: method.context(self.heap), plan })
    }

    fn target(&self, call: &Call, receiver: Value, method: Gc<Method>) -> Target {
        let (heap, count) = (self.heap, call.operands.len());
        if receiver.as_stack_record().is_some() && method.role() != Role::CallProc {
            return Target::Uncached;
        }
        let native = match method.body(heap) {
            Body::Ruby(_) => return self.callee(call, method).map_or(Target::Method(method), Target::Ruby),
            Body::Native(native) => native,
            Body::Reader(_) | Body::Writer(_) if heap.is_restricted_shape(receiver.shape()) => {
                return Target::Method(method);
            }
            Body::Reader(name) if call.is_plain() && count == 0 => return self.variable(receiver, name, false),
            Body::Writer(name) if call.is_plain() && count == 1 => return self.variable(receiver, name, true),
            _ => return Target::Method(method),
        };
        let class = receiver
            .as_module()
            .filter(|class| !class.is_singleton() && matches!(class.allocator(), Allocator::Object));
        let construct = || {
            let callee = self.callee(call, heap.find_method(class?, sym!("initialize"))?)?;
            Some(Target::Construct { callee, version: heap.assumptions.methods.of(sym!("initialize")) })
        };
        match (native.role, native.owner, native.names[0], count) {
            (Role::New, ..) => construct().unwrap_or(Target::Method(method)),
            _ if !call.is_plain() => Target::Method(method),
            (Role::CallProc, ..) if call.block == BlockArgument::None => Target::CallProc,
            (Role::BlockGiven, _, _, 0) if !self.function.is_builtin() => {
                Target::BlockGiven(self.record.chain().count() as u16 - 1)
            }
            (_, "BasicObject", "==" | "equal?", 1) => Target::Identity,
            (_, "BasicObject", "!", 0) => Target::Not,
            _ => match native.direct_entry(count, call.continues_sum) {
                Some(direct) if call.block == BlockArgument::None => Target::Direct(method, native, direct),
                _ => Target::Native(method, native),
            },
        }
    }
}

impl Site {
    /// The caller has taken the write barrier of the site's function.
    pub(crate) fn note_block(&self, block: Option<Block>) {
        let function = block.and_then(Block::target).map(|target| target.function);
        if function.is_none() || self.called_block.get().is_some_and(|seen| Some(seen) != function) {
            self.many_blocks.set(true);
        } else {
            self.called_block.set(function);
        }
    }
}
