//! Blocks, which cost no allocation until they become Procs.

use std::num::NonZeroU64;

use jrun_bytecode::{Symbol, sym};

use crate::frame::{Context, Definee, Function, Lexical, Record};
use crate::object::{Proc, ProcBody};
use crate::{Arguments, Gc, Heap, RProc, Result, Value, Vm};

/// The block of a call: the stack record of the frame that passes it, a Symbol, or a Proc.
///
/// It is valid only during that call. To keep it, keep [`Self::to_proc`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Block(NonZeroU64);

/// The code of a block that is written in Ruby, and the record that it sees.
#[derive(Clone, Copy)]
pub struct BlockTarget {
    pub function: Gc<Function>,
    pub parent: Record,
}

impl BlockTarget {
    /// Returns whether it is a built-in block `|*forwarded|`, which reports the arity of the block that it yields to.
    fn is_forwarder(self) -> bool {
        self.function.is_builtin()
            && matches!(*self.function.chunk.parameters.described, [(_, Some(name))] if name == sym!("forwarded"))
    }
}

impl Block {
    /// From a word that is `nil` or came from [`Self::to_slot`].
    #[inline(always)]
    pub fn from_slot(value: Value) -> Option<Self> {
        NonZeroU64::new(value.non_nil()?.bits()).map(Self)
    }

    /// The word that a frame keeps. It must not be stored in the heap.
    #[inline(always)]
    pub fn to_slot(block: Option<Self>) -> Value {
        block.map_or(Value::NIL, Self::word)
    }

    #[inline(always)]
    fn word(self) -> Value {
        // SAFETY: it was made from a value that lives as long as the call.
        unsafe { Value::from_bits(self.0.get()) }
    }

    /// The block `function`, which the frame of the stack record `record` is about to pass.
    #[inline(always)]
    pub fn literal(record: Record, function: Gc<Function>) -> Option<Self> {
        record.link.set(function.value());
        Self::from_slot(record.value())
    }

    #[inline(always)]
    pub fn target(self) -> Option<BlockTarget> {
        match self.word().as_stack_record() {
            Some(record) => Some(BlockTarget { function: record.passed_block(), parent: record }),
            None => self.as_proc()?.block.map(|block| BlockTarget { function: block.function, parent: block.record }),
        }
    }

    /// The Proc, if it is one already.
    #[inline(always)]
    pub fn as_proc(self) -> Option<RProc> {
        self.word().as_proc()
    }

    /// The name in `&:name`.
    #[inline]
    pub fn as_symbol(self) -> Option<Symbol> {
        self.word()
            .as_symbol()
            .or_else(|| if let ProcBody::Symbol(name) = self.as_proc()?.body.get() { Some(name) } else { None })
    }

    pub fn to_proc(self, heap: &Heap) -> RProc {
        match (self.as_proc(), self.target()) {
            (Some(existing), _) => existing,
            (None, Some(target)) => Proc::of_block(heap, target.function, target.parent.to_heap(heap)),
            (None, None) => Proc::of_symbol(heap, self.as_symbol().unwrap_or(sym!("call"))),
        }
    }

    /// A new Proc in which the block is a lambda. A Proc that is not a block stays as it is.
    pub fn to_lambda(self, heap: &Heap) -> RProc {
        match self.target() {
            Some(target) => Proc::of_block(heap, target.function.as_lambda(heap), target.parent.to_heap(heap)),
            None => self.to_proc(heap),
        }
    }

    pub fn arity(self) -> i32 {
        match (self.target(), self.as_proc().map(|block| block.body.get())) {
            (Some(target), _) if target.is_forwarder() => target.parent.block().map_or(-1, Self::arity),
            (Some(target), _) => target.function.arity(),
            (None, Some(ProcBody::Native { arity, .. })) => arity,
            (None, _) => -2,
        }
    }

    pub fn is_lambda(self) -> bool {
        self.as_proc().map_or(self.word().is_symbol(), |block| block.is_lambda())
    }
}

impl From<RProc> for Block {
    #[inline]
    fn from(block: RProc) -> Self {
        Self(NonZeroU64::new(block.value().bits()).unwrap_or(NonZeroU64::MAX))
    }
}

impl From<Symbol> for Block {
    fn from(name: Symbol) -> Self {
        Self(NonZeroU64::new(Value::from(name).bits()).unwrap_or(NonZeroU64::MAX))
    }
}

impl Heap {
    /// The block that `&value` passes, if that takes no conversion.
    #[inline]
    pub fn plain_block_from(&self, value: Value) -> Option<Option<Block>> {
        let is_plain_symbol = || {
            value.is_symbol()
                && !self.assumptions.has_refinements.get()
                && self.has_builtin_method(value, sym!("to_proc"))
        };
        let is_plain =
            value.is_nil() || value.as_stack_record().is_some() || value.as_proc().is_some() || is_plain_symbol();
        is_plain.then(|| Block::from_slot(value))
    }
}

impl Vm {
    /// The block that `&value` passes.
    #[inline]
    pub fn block_from(&mut self, value: Value) -> Result<Option<Block>> {
        if let Some(block) = self.plain_block_from(value) {
            return Ok(block);
        }
        if value.is_symbol() && self.has_builtin_method(value, sym!("to_proc")) {
            return Ok(self.refined_symbol_block(value).map(Block::from).or(Block::from_slot(value)));
        }
        let refined = self.caller().and_then(|caller| {
            let function = caller.function?;
            self.find_refined_method(self.class_of(value), sym!("to_proc"), function.lexical, function.line(caller.pc))
        });
        let converted = match refined {
            Some(method) => Some(self.call_method(method, value, &Arguments::default())?),
            None => self.try_call(value, sym!("to_proc"), &[])?,
        };
        match converted {
            Some(result) if result.as_proc().is_some() => Ok(Block::from_slot(result)),
            Some(result) if !result.is_nil() => Err(self.bad_conversion(value, "Proc", sym!("to_proc"), result)),
            _ => Err(self.conversion_error(value, "Proc")),
        }
    }

    /// A Proc that calls the method `name` as the caller's refinements have it, if any of them defines one.
    #[cold]
    fn refined_symbol_block(&self, name: Value) -> Option<RProc> {
        let (symbol, caller) = (name.as_symbol()?, self.caller()?);
        let function = caller.function?;
        let line = function.line(caller.pc);
        function
            .lexical
            .refinements
            .borrow()
            .iter()
            .find(|active| active.0 <= line && active.1.own_method(self, symbol).is_some())?;
        let call = |vm: &mut Self, data: Value, arguments: Arguments<'_>| {
            let (name, lexical) = *vm.coerce::<Gc<(Symbol, Gc<Lexical>)>>(data)?;
            let receiver = *arguments.values.first().ok_or_else(|| vm.argument_error("no receiver given"))?;
            match vm
                .find_refined_method(vm.class_of(receiver), name, lexical, i32::MAX)
                .filter(|m| m.visibility == crate::Visibility::Public)
            {
                Some(method) => vm.call_method(method, receiver, &arguments.skip(1)),
                None => vm.call_public(receiver, name, arguments.skip(1)),
            }
        };
        let data = Gc::hidden(self, (symbol, function.lexical.copy_at(self, line))).value();
        Some(Proc::of_body(self, ProcBody::Native { call, data, lambda: true, arity: -2 }))
    }

    #[inline]
    pub fn call_block(&mut self, block: Block, values: &[Value]) -> Result {
        self.call_block_with(block, Arguments::new(values))
    }

    #[inline]
    pub fn call_block_with(&mut self, block: Block, arguments: Arguments<'_>) -> Result {
        match block.target() {
            Some(BlockTarget { function, parent }) => {
                self.invoke(function, parent.context, parent.self_value(), parent.value(), &arguments)
            }
            None => self.call_foreign_block(block, arguments),
        }
    }

    /// Calls the block with another `self` and another place for `def`, as `instance_exec` and `class_exec` do.
    pub fn call_block_as(&mut self, block: Block, this: Value, definee: Definee, arguments: Arguments<'_>) -> Result {
        let Some(BlockTarget { function, parent }) = block.target() else {
            return self.call_foreign_block(block, arguments);
        };
        let context = Context::new(self, parent.context.method, definee, false);
        self.invoke(function, context, this, parent.value(), &arguments)
    }

    fn call_foreign_block(&mut self, block: Block, arguments: Arguments<'_>) -> Result {
        self.poll()?;
        if let Some(name) = block.as_symbol() {
            let receiver = *arguments.values.first().ok_or_else(|| self.argument_error("no receiver given"))?;
            if self.may_be_refined(name)
                && self.walk(Some).is_some_and(|yielder| yielder.user_function().is_some())
                && let Some(method) = self.find_method_for_caller(receiver, name)
                && method.visibility == crate::Visibility::Public
            {
                return self.call_method(method, receiver, &arguments.skip(1));
            }
            return self.call_public(receiver, name, arguments.skip(1));
        }
        match block.as_proc().map(|block| block.body.get()) {
            Some(ProcBody::Native { call, data, .. }) => call(self, data, arguments),
            _ => Err(self.local_jump_error("no block given (yield)", sym!("noreason"), Value::NIL)),
        }
    }
}
