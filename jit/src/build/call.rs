//! Calls: finding the methods that a site can reach, and calling each in the most direct way.

use jrun_vm::bytecode::{BlockArgument, Call, CallKeywords, CallKind, Instruction, Register, Symbol, sym};
use jrun_vm::call::Resolution;
use jrun_vm::call::native::{Effect, NativeMethod, Role};
use jrun_vm::frame::Context;
use jrun_vm::module::{Allocator, Body};
use jrun_vm::object::ShapeId;
use jrun_vm::{Gc, Method, RModule, Value};
use smallvec::SmallVec;

use super::Builder;
use super::path::{Misses, Shapes};
use crate::ir::{Action, Effects, Id, Layout, Op, Place, Type};
use crate::runtime::{Mailbox, helpers};
use crate::unit::Dependency;

/// A call with its operands evaluated.
#[derive(Clone, Copy)]
pub(super) struct Send<'a> {
    pub name: Symbol,
    pub kind: CallKind,
    pub args: &'a [Id],
    /// The names of the last arguments.
    pub keywords: &'a [Symbol],
    /// The last positional argument is to be spread.
    pub splat: bool,
    pub block: Id,
    /// It is the current instruction itself, not a call that this leads to.
    pub is_instruction: bool,
    /// The new object, if it is the `initialize` under a `new`.
    pub constructs: Option<Id>,
}

impl Send<'_> {
    pub fn is_plain(&self) -> bool {
        !self.splat && self.keywords.is_empty()
    }
}

impl Builder<'_> {
    pub(super) fn call_instruction(&mut self, call: &Call) -> Option<Id> {
        let (receiver, args) = (self.read(call.receiver), self.operands(&call.operands));
        let block = match call.block {
            BlockArgument::None => self.value(Value::NIL),
            BlockArgument::Literal(index) => {
                let block = self.level().function.child(self.vm, index);
                self.emit(Op::BlockOf(self.level().scope, block.value()), &[])
            }
            BlockArgument::Symbol(name) => self.value(name.into()),
            BlockArgument::Value(register) => self.read(register),
            BlockArgument::Inherited { depth } => self.block_word(depth),
        };
        let extra = if let CallKind::Yield { depth } = call.kind { self.block_word(depth) } else { receiver };
        let slow = |builder: &mut Self| builder.slow_instruction(Some(extra), Some(block), &args);
        if self.may_warn_of_unused_block(call) || !self.is_plain_block(block)? {
            return slow(self);
        }
        match (&call.keywords, args.split_last()) {
            (CallKeywords::Named(names), _) => self.call_spelled(call, extra, &args, names, block),
            // Code that passes on whatever it is given is seldom given keywords.
            (CallKeywords::Splat, _) if matches!(call.kind, CallKind::Yield { .. }) => slow(self),
            (CallKeywords::Splat, Some((&keywords, others))) => {
                let without = |builder: &mut Self, misses: &mut Misses<'_>| {
                    let is_empty = builder
                        .emit(Op::Helper(helpers::is_empty_hash as *const () as usize, Effects::None), &[keywords]);
                    let condition = builder.emit(Op::IsTruthy, &[is_empty]);
                    builder.require(condition, misses)?;
                    builder.call_spelled(call, extra, others, &[], block)
                };
                self.with_fallback(without, slow)
            }
            _ => self.call_spelled(call, extra, &args, &[], block),
        }
    }

    /// Returns whether `call` must take the general path, which checks for an unused block. The interpreter has already done
    /// that for a call that has run.
    fn may_warn_of_unused_block(&self, call: &Call) -> bool {
        let is_enabled =
            self.vm.verbosity.get() == jrun_vm::Verbosity::Verbose || self.vm.is_strict_about_unused_blocks.get();
        let level = self.level();
        is_enabled
            && !matches!(call.block, BlockArgument::None)
            && !level.function.is_builtin()
            && !level.code.has_run(level.pc)
    }

    /// `target` is the receiver, or the block that is yielded to.
    fn call_spelled(&mut self, call: &Call, target: Id, args: &[Id], keywords: &[Symbol], block: Id) -> Option<Id> {
        let send = Send {
            name: call.name,
            kind: call.kind,
            args,
            keywords,
            splat: call.splat,
            block,
            is_instruction: true,
            constructs: None,
        };
        match call.kind {
            CallKind::Yield { .. } => self.call_block(target, send),
            _ => self.send(target, send, self.profiled_shapes()),
        }
    }

    /// Whether `&value` needs no conversion, after a guard if that is worth it.
    fn is_plain_block(&mut self, value: Id) -> Option<bool> {
        if let Some(constant) = self.graph.as_constant(value).filter(|constant| constant.is_symbol()) {
            return Some(
                self.lookup(self.vm.classes().symbol, sym!("to_proc")).is_some()
                    && self.vm.plain_block_from(constant).is_some(),
            );
        }
        if self.is_block_word(value) || !self.may_speculate() {
            return Some(self.is_block_word(value));
        }
        let plain = self.emit(Op::Helper(helpers::is_plain_block as *const () as usize, Effects::None), &[value]);
        let condition = self.emit(Op::IsTruthy, &[plain]);
        self.guard(condition).map(|()| true)
    }

    /// The method that the class has under this name, which the code then relies on.
    pub(super) fn lookup(&mut self, class: RModule, name: Symbol) -> Option<Gc<Method>> {
        let method = self.vm.find_method(class, name);
        self.depend(Dependency::Method(class, name, method));
        method
    }

    fn resolve(&mut self, send: Send<'_>, context: Option<Gc<Context>>, shape: ShapeId) -> Option<Gc<Method>> {
        let (class, function, pc) = (self.vm.shapes.class_if_alive(shape)?, self.level().function, self.level().pc);
        let resolution = match send.kind {
            CallKind::Super { implicit } => {
                self.depend(Dependency::Name(context?.method?.original_name));
                self.vm.resolve_super(context?, implicit, class).ok()?
            }
            kind => {
                self.lookup(class, send.name);
                if self.vm.may_be_refined(send.name) {
                    self.depend(Dependency::Name(send.name));
                }
                self.vm.resolve(function, pc, kind, class, send.name)
            }
        };
        match resolution {
            Resolution::Found(method) => Some(method),
            Resolution::Protected(method) if send.is_instruction => {
                let this = self.read(Register::SELF);
                let callers = self.known_shapes(this)?;
                callers
                    .iter()
                    .all(|&shape| {
                        self.vm
                            .shapes
                            .class_if_alive(shape)
                            .is_some_and(|class| self.vm.may_call_protected(method, class))
                    })
                    .then_some(method)
            }
            _ => None,
        }
    }

    /// The context that `super` starts from, if it is known or has always been the same.
    fn super_context(&mut self) -> Option<Gc<Context>> {
        let context = self.level().context;
        let expected =
            self.graph.as_constant(context).or_else(|| self.site().filter(|_| self.may_speculate())?.guard())?;
        let is_same = self.is_value(context, expected);
        self.guard(is_same)?;
        expected.as_gc()
    }

    pub(super) fn send(&mut self, receiver: Id, send: Send<'_>, expected: (Shapes, bool)) -> Option<Id> {
        if let Some(result) = self.universal_method(receiver, send) {
            return Some(result);
        }
        let context = if matches!(send.kind, CallKind::Super { .. }) { self.super_context() } else { None };
        self.block?;
        let classify = |builder: &mut Self, shape| builder.resolve(send, context, shape);
        let case = |builder: &mut Self, &method: &Gc<Method>, receiver| builder.invoke(method, receiver, send);
        self.dispatch(receiver, expected, classify, case, |builder| builder.send_to_any(receiver, send))
    }

    pub(super) fn is_refined(&self) -> bool {
        !self.level().function.lexical.refinements.borrow().is_empty()
    }

    /// A call on a receiver of any class, through the VM's global cache.
    fn send_to_any(&mut self, receiver: Id, send: Send<'_>) -> Option<Id> {
        let is_refined = self.is_refined();
        let is_ordinary =
            send.is_plain() && !matches!(send.kind, CallKind::Super { .. }) && self.level_behind(receiver).is_none();
        // The word of a block would have to become a Proc first.
        if !is_ordinary || is_refined || send.name == sym!("call") {
            return self.send_slowly(receiver, send);
        }
        let direct = |builder: &mut Self, misses: &mut Misses<'_>| {
            let details = [send.name.into(), send.args.len().into(), (send.kind != CallKind::Explicit).into()]
                .map(|detail| builder.value(detail));
            let lookup = Op::Helper(helpers::find_plain_method as *const () as usize, Effects::Place(Place::Global));
            let function = builder.emit(lookup, &[&[receiver], &details[..]].concat());
            let is_found = builder.is_not_value(function, Value::FALSE);
            builder.require(is_found, misses)?;
            let mailbox = builder.graph.word(Mailbox::of(builder.vm).result.as_ptr() as u64);
            let context = builder.emit(Op::Load(Place::Global, 0), &[mailbox]);
            Some(builder.call(
                Action::Function,
                &[&[function, context, receiver, send.block], send.args].concat(),
                send.constructs,
            ))
        };
        self.with_fallback(direct, |builder| builder.send_slowly(receiver, send))
    }

    fn send_slowly(&mut self, receiver: Id, send: Send<'_>) -> Option<Id> {
        if send.is_instruction {
            return self.slow_instruction(Some(receiver), Some(send.block), send.args);
        }
        let action = Action::Send { name: send.name, private: send.kind != CallKind::Explicit };
        Some(self.call(action, &[&[receiver, send.block], send.args].concat(), send.constructs))
    }

    /// Calls a method by the VM's general path.
    pub(super) fn invoke_slowly(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Option<Id> {
        if !send.is_plain() || self.graph[receiver].ty == Type::Cell(jrun_vm::heap::Kind::StackRecord) {
            return self.send_slowly(receiver, send);
        }
        let action = if matches!(method.body(self.vm), Body::Native(_)) { Action::Native } else { Action::Method };
        Some(self.call(action(method.value()), &[&[receiver, send.block], send.args].concat(), send.constructs))
    }

    pub(super) fn invoke(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Option<Id> {
        let slow = |builder: &mut Self| builder.invoke_slowly(method, receiver, send);
        let unknown = || (Shapes::new(), false);
        // Only the VM makes a Proc of a block's word, and knows how a block takes an empty `**`.
        let instruction = &self.level().function.chunk.code[self.level().pc as usize];
        let is_for_vm = match method.role() {
            Role::CallProc => matches!(instruction, Instruction::Call(call) if call.keywords == CallKeywords::Splat),
            _ => self.known_shape(receiver) == Some(ShapeId::STACK_BLOCK),
        };
        if is_for_vm {
            return self.send_slowly(receiver, send);
        }
        match (method.body(self.vm), send.args) {
            (Body::Ruby(function), _) => {
                let context = self.value(method.context(self.vm).value());
                self.enter(function, context, receiver, send.block, send, slow)
            }
            (Body::Proc(body), _)
                if let Some(block) = body.block.filter(|block| !block.function.chunk.parameters.block) =>
            {
                let (context, parent) = (self.value(method.context(self.vm).value()), self.value(block.record.value()));
                let enter = |builder: &mut Self| builder.enter(block.function, context, receiver, parent, send, slow);
                self.restrict_to_ractor(method.ractor_id, enter, slow)
            }
            (Body::Reader(name), []) if send.constructs.is_none() => self.get_ivar(receiver, name, unknown(), slow),
            (Body::Writer(name), &[value]) if send.is_plain() && send.constructs.is_none() => {
                self.set_ivar(receiver, name, value, unknown(), slow)
            }
            (Body::Native(native), _) => self.invoke_native(method, native, receiver, send),
            _ => slow(self),
        }
    }

    fn invoke_native(&mut self, method: Gc<Method>, native: &NativeMethod, receiver: Id, send: Send<'_>) -> Option<Id> {
        let has_block = self.graph.as_constant(send.block) != Some(Value::NIL);
        let special = match native.role {
            Role::New => self.construct(receiver, send),
            Role::CallProc if !has_block && send.is_instruction => Some(self.call_block(receiver, send)),
            Role::BlockGiven if send.args.is_empty() && !self.level().function.is_builtin() => {
                let profiled = || self.site().filter(|_| send.is_instruction)?.home_depth();
                self.home_depth().or_else(profiled).map(|depth| Some(self.is_block_given(depth)))
            }
            Role::Send
                if send.is_plain()
                    && let Some(name) =
                        send.args.first().and_then(|&name| self.graph.as_constant(name)?.as_symbol()) =>
            {
                let forwarded =
                    Send { name, kind: CallKind::Functional, args: &send.args[1..], is_instruction: false, ..send };
                Some(self.send(receiver, forwarded, (Shapes::new(), false)))
            }
            Role::Ordinary if send.is_plain() && !has_block && send.constructs.is_none() => {
                self.intrinsic(method, native, receiver, send)
            }
            _ => None,
        };
        special.unwrap_or_else(|| self.call_native(method, receiver, send))
    }

    /// How many levels out the method is, if they are all part of the unit.
    fn home_depth(&self) -> Option<u16> {
        let mut chain =
            std::iter::successors(Some(self.levels.len() - 1), |&index| self.level_behind(self.levels[index].outer));
        chain.position(|index| !self.levels[index].function.chunk.kind.is_nested()).map(|depth| depth as u16)
    }

    /// Calls a native method with no frame and no state, if it runs no Ruby code and has never needed more.
    pub(super) fn call_native(&mut self, method: Gc<Method>, receiver: Id, send: Send<'_>) -> Option<Id> {
        let Body::Native(native) = method.body(self.vm) else { return self.invoke_slowly(method, receiver, send) };
        let is_simple = send.is_plain()
            && self.graph.as_constant(send.block) == Some(Value::NIL)
            && self.trust > super::Trust::Nothing;
        let instruction = &self.level().function.chunk.code[self.level().pc as usize];
        let continues_sum = send.is_instruction && matches!(instruction, Instruction::Call(call) if call.continues_sum);
        let Some(direct) = native.direct_entry(send.args.len(), continues_sum).filter(|_| is_simple) else {
            return self.invoke_slowly(method, receiver, send);
        };
        let undefined = self.value(Value::UNDEFINED);
        let mut args = [&[receiver], send.args].concat();
        args.resize(4, undefined);
        let effects = if native.effect <= Effect::Reads { Effects::None } else { Effects::Objects };
        let attempt = |builder: &mut Self, misses: &mut Misses<'_>| {
            // If it gives up it has changed nothing, so a state from before it still holds.
            let before = misses.is_none().then(|| builder.checkpoint());
            let result = builder.emit(Op::Helper(direct.call as usize, effects), &args);
            let after = std::mem::replace(&mut builder.path.checkpoint, before);
            let succeeded = builder.is_not_value(result, Value::UNDEFINED);
            builder.require(succeeded, misses)?;
            builder.path.checkpoint = after;
            let result = send.constructs.unwrap_or(result);
            if effects != Effects::None {
                builder.emit_completing(Op::CheckValid, &[], &[], Some(result));
            }
            Some(result)
        };
        self.speculate(attempt, |builder| builder.invoke_slowly(method, receiver, send))
    }

    /// `new`, if the class is known and the object can be allocated inline.
    fn construct(&mut self, receiver: Id, send: Send<'_>) -> Option<Option<Id>> {
        let metaclass = self.known_shape(receiver).and_then(|shape| self.vm.shapes.class_if_alive(shape))?;
        let class = metaclass.attached_object()?.as_module().filter(|class| {
            !class.is_singleton() && class.value().shape() == self.known_shape(receiver).unwrap_or(ShapeId::NONE)
        })?;
        let initialize = self.lookup(class, sym!("initialize"))?;
        let send = Send { name: sym!("initialize"), kind: CallKind::Functional, is_instruction: false, ..send };
        if !send.is_plain()
            && !matches!(initialize.body(self.vm), Body::Ruby(function) if !send.splat && self.plan(function, send).is_some())
        {
            return None;
        }
        let object = match class.allocator() {
            _ if class == self.vm.classes().array => self.new_array(&[]),
            Allocator::Object => {
                let (shape, slots) = class.instance_layout(self.vm);
                (size_of::<jrun_vm::object::ObjectCell>() + slots as usize * 8 <= jrun_vm::heap::LARGEST_EXACT)
                    .then_some(())?;
                let nil = self.value(Value::NIL);
                let object =
                    self.emit(Op::Allocate(Layout::Object { shape, frozen: false }), &vec![nil; slots as usize]);
                self.learn(object, object, SmallVec::from([shape]));
                object
            }
            _ => return None,
        };
        self.value(class.value());
        Some(
            self.initialize_natively(initialize, class, object, send)
                .or_else(|| self.invoke(initialize, object, Send { constructs: Some(object), ..send })),
        )
    }
}
