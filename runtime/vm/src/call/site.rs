//! A call in bytecode, in its general form: spreading its operands, finding its method, and `method_missing`.

use jrun_bytecode::{Call, CallKeywords, CallKind, Pc, Symbol, sym};
use smallvec::SmallVec;

use super::native::{NATIVE_METHODS, NativeMethod, Role};
use crate::frame::{Context, Function};
use crate::heap::flags;
use crate::module::{Body, ModuleKind};
use crate::{Arguments, Block, Error, Gc, Heap, Method, RArray, RHash, Result, Value, Visibility, Vm};

/// Why a call found no method that it may call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissReason {
    Undefined,
    /// The same for a call with no explicit receiver.
    UndefinedFunction,
    Variable,
    Private,
    Protected,
    Super,
}

#[derive(Clone, Copy)]
pub enum Resolution {
    /// It holds for every receiver of the same shape and, for `super`, the same context.
    Found(Gc<Method>),
    /// The same, if the caller's `self` is an instance of the method's owner.
    Protected(Gc<Method>),
    Missing(MissReason),
}

/// A call instruction in a running frame.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub call: &'a Call,
    pub function: Gc<Function>,
    pub pc: Pc,
    pub context: Gc<Context>,
    pub caller: Value,
}

impl Heap {
    /// What a call, which is not `super` or `yield`, finds under `name` in `class`.
    #[inline]
    pub fn resolve(
        &self,
        function: Gc<Function>,
        pc: Pc,
        kind: CallKind,
        class: crate::RModule,
        name: Symbol,
    ) -> Resolution {
        match self.find_refined_method(class, name, function.lexical, function.line(pc)) {
            Some(method)
                if function.is_builtin()
                    && !method.is_builtin()
                    && let Some(original) = self.original_operator(class, name) =>
            {
                Resolution::Found(original)
            }
            Some(method) if method.visibility == Visibility::Public || kind != CallKind::Explicit => {
                Resolution::Found(method)
            }
            Some(method) if method.visibility == Visibility::Protected => Resolution::Protected(method),
            Some(_) => Resolution::Missing(MissReason::Private),
            None if kind == CallKind::Variable => Resolution::Missing(MissReason::Variable),
            None if kind == CallKind::Functional => Resolution::Missing(MissReason::UndefinedFunction),
            None => Resolution::Missing(MissReason::Undefined),
        }
    }

    /// The runtime's own Ruby counts with the built-in operators of Integer and Float, whatever a program redefines.
    #[cold]
    fn original_operator(&self, class: crate::RModule, name: Symbol) -> Option<Gc<Method>> {
        let is_number = class == self.classes().integer || class == self.classes().float;
        let owner =
            class.name().filter(|_| is_number && name.bytes().first().is_some_and(u8::is_ascii_punctuation))?.text();
        let is_original = |native: &&NativeMethod| native.owner == owner && native.names.contains(&&*name.text());
        let native = NATIVE_METHODS.iter().find(is_original)?;
        Some(Gc::hidden(self, Method::new(class, name, Visibility::Public, Body::Native(native))))
    }

    /// What `super` finds for an instance of `class`.
    pub fn resolve_super(&self, context: Gc<Context>, implicit: bool, class: crate::RModule) -> Result<Resolution> {
        let method = context.method.ok_or_else(|| self.runtime_error("super called outside of method"))?;
        if implicit && matches!(method.loaded_body(), Body::Proc(_)) {
            return Err(self.runtime_error(
                "implicit argument passing of super from method defined by define_method() is not supported. Specify all arguments explicitly.",
            ));
        }
        if method.home.is_class() && !class.has_ancestor(method.home) && !class.has_ancestor(method.owner) {
            let (actual, expected) = (class.real_class().display_name(self), method.home.display_name(self));
            return Err(self.type_error(format!(
                "self has wrong type to call super in this context: {actual} (expected {expected})"
            )));
        }
        Ok(self.find_super_method(class, method).map_or(Resolution::Missing(MissReason::Super), Resolution::Found))
    }

    /// Whether `caller` may call a protected method.
    pub fn may_call_protected(&self, method: Gc<Method>, caller: crate::RModule) -> bool {
        let owner = if let ModuleKind::Refinement(target) = method.owner.kind.get() { target } else { method.owner };
        caller.has_ancestor(owner) || caller.has_ancestor(method.home)
    }
}

impl Vm {
    /// Like `Heap::find_method`, with the refinements that the caller of the running native method sees.
    #[inline]
    pub fn find_method_for_caller(&self, receiver: Value, name: Symbol) -> Option<Gc<Method>> {
        let class = self.class_of(receiver);
        let caller = if self.may_be_refined(name) { self.caller() } else { None };
        match caller.and_then(|caller| Some((caller.function?, caller.pc))) {
            Some((function, pc)) => self.find_refined_method(class, name, function.lexical, function.line(pc)),
            None => self.find_method(class, name),
        }
    }

    /// Makes a call that is not a `yield`, with its operands evaluated.
    pub fn perform_call(
        &mut self,
        site: CallSite<'_>,
        mut receiver: Value,
        operands: &[Value],
        block: Option<Block>,
    ) -> Result {
        self.with_spread(site.call, operands, block, |vm, arguments| {
            let class = vm.class_of(receiver);
            let (name, resolution) = match site.call.kind {
                CallKind::Super { implicit } => (
                    site.context.method.map_or(site.call.name, |method| method.original_name),
                    vm.resolve_super(site.context, implicit, class)?,
                ),
                kind => (site.call.name, vm.resolve(site.function, site.pc, kind, class, site.call.name)),
            };
            let passes_block_on = matches!(resolution, Resolution::Found(method) if method.role() == Role::CallProc);
            if let Some(peeked) =
                Block::from_slot(receiver).filter(|_| receiver.as_stack_record().is_some() && !passes_block_on)
            {
                receiver = peeked.to_proc(vm).value();
            }
            match resolution {
                Resolution::Found(method) => vm.call_after_spread(site.call, method, receiver, arguments),
                Resolution::Protected(method) if vm.may_call_protected(method, vm.class_of(site.caller)) => {
                    vm.call_method(method, receiver, &arguments)
                }
                Resolution::Protected(_) => vm.call_missing(receiver, name, MissReason::Protected, &arguments),
                Resolution::Missing(reason) => vm.call_missing(receiver, name, reason, &arguments),
            }
        })
    }

    pub fn perform_yield(&mut self, call: &Call, operands: &[Value], block: Option<Block>) -> Result {
        self.with_spread(call, operands, None, |vm, arguments| {
            let block = block.ok_or_else(|| vm.no_block_error())?;
            match vm.shielded(call, block, &arguments) {
                Some(array) => vm.call_block(block, &[array]),
                None => vm.call_block_with(block, arguments),
            }
        })
    }

    /// Calls `method` with the arguments that [`Self::with_spread`] has made of `call`.
    #[inline(always)]
    pub fn call_after_spread(
        &mut self,
        call: &Call,
        method: Gc<Method>,
        receiver: Value,
        arguments: Arguments<'_>,
    ) -> Result {
        let block = Block::from_slot(receiver)
            .filter(|_| call.keywords == CallKeywords::Splat && method.role() == Role::CallProc);
        match block.and_then(|block| self.shielded(call, block, &arguments)) {
            Some(array) => self.call_method(method, receiver, &Arguments { values: &[array], ..arguments }),
            None => self.call_method(method, receiver, &arguments),
        }
    }

    /// After an empty `**`, only a block with plain parameters spreads a lone argument. For any other that would, this
    /// puts the argument in an Array to be spread in its place.
    fn shielded(&self, call: &Call, block: Block, arguments: &Arguments<'_>) -> Option<Value> {
        let is_lone = call.keywords == CallKeywords::Splat && arguments.values.len() == 1 && !arguments.keywords;
        let function = block.target().filter(|_| is_lone)?.function;
        let parameters = &function.chunk.parameters;
        (parameters.spreads && !parameters.is_plain() && !function.is_strict())
            .then(|| RArray::from_slice(self, arguments.values).value())
    }

    /// Turns a call's operands into arguments, and gives them to `body`.
    #[inline(always)]
    pub fn with_spread(
        &mut self,
        call: &Call,
        operands: &[Value],
        block: Option<Block>,
        body: impl FnOnce(&mut Self, Arguments<'_>) -> Result,
    ) -> Result {
        let mut spread = SmallVec::new();
        let (keywords, holder) =
            if call.is_plain() { (false, None) } else { self.spread(call, operands, &mut spread)? };
        let result =
            body(self, Arguments { values: if call.is_plain() { operands } else { &spread }, keywords, block });
        std::hint::black_box(holder);
        result
    }

    /// Tells whether the last value is a Hash of keywords. If the values do not fit on the stack, also gives an Array
    /// that keeps them alive.
    #[inline(never)]
    fn spread(
        &mut self,
        call: &Call,
        operands: &[Value],
        values: &mut SmallVec<Value, 8>,
    ) -> Result<(bool, Option<RArray>)> {
        let (positional, trailing) = operands.split_at(call.positional_count());
        let splat = match positional.last().filter(|_| call.splat) {
            Some(&value) => Some(self.splat(value)?),
            None => None,
        };
        let mut keywords = match &call.keywords {
            CallKeywords::None => None,
            CallKeywords::Named(names) => {
                let hash = RHash::with_capacity(self, names.len());
                names.iter().zip(trailing).for_each(|(&name, &value)| hash.insert_plain(self, name, value));
                Some(hash)
            }
            CallKeywords::Splat if trailing[0].is_nil() => None,
            CallKeywords::Splat => {
                Some(self.coerce::<RHash>(trailing[0])?).filter(|hash| !hash.is_empty()).map(|hash| hash.copy(self))
            }
        };
        positional[..positional.len() - usize::from(call.splat)].iter().for_each(|&item| values.push(item));
        match splat.map_or(&[][..], |array| array.items(self)) {
            // What `memcpy` has just written is slow to read back.
            few if few.len() <= 4 => few.iter().for_each(|&item| values.push(item)),
            many => values.extend(many),
        }
        if call.keywords == CallKeywords::None
            && splat.is_some_and(|array| !array.is_empty())
            && let Some(packed) =
                values.last().and_then(|last| last.as_hash()).filter(|hash| hash.header().has(flags::RUBY2_KEYWORDS))
        {
            values.pop();
            keywords = Some(packed.copy(self)).filter(|hash| !hash.is_empty());
        }
        keywords.into_iter().for_each(|hash| values.push(hash.value()));
        Ok((keywords.is_some(), values.spilled().then(|| RArray::from_slice(self, values))))
    }

    /// The elements of `*value`, in an Array that may be the value itself.
    #[inline]
    pub fn splat(&mut self, value: Value) -> Result<RArray> {
        if value.is_nil() {
            return Ok(RArray::new(self));
        }
        Ok(self.try_convert(value, "Array", sym!("to_a"))?.unwrap_or_else(|| RArray::from_slice(self, &[value])))
    }

    /// The Array that a multiple assignment takes apart, which may be the value itself.
    #[inline]
    pub fn destructure(&mut self, value: Value) -> Result<RArray> {
        Ok(self.try_array(value)?.unwrap_or_else(|| RArray::from_slice(self, &[value])))
    }

    #[inline(never)]
    pub fn call_missing(
        &mut self,
        receiver: Value,
        name: Symbol,
        reason: MissReason,
        arguments: &Arguments<'_>,
    ) -> Result {
        let handler = self.find_method(self.class_of(receiver), sym!("method_missing"));
        let default_owners = [self.classes().basic_object, self.classes().exception];
        let is_default = |handler: &Gc<Method>| handler.is_builtin() && default_owners.contains(&handler.home);
        // The default `method_missing` is called only for a TracePoint to see.
        let Some(handler) = handler.filter(|handler| !is_default(handler) || self.assumptions.tracing.get()) else {
            return Err(self.missing_method_error(receiver, name, reason, arguments.values));
        };
        self.last_miss.set(reason);
        let values: SmallVec<Value, 8> = std::iter::once(name.into()).chain(arguments.values.iter().copied()).collect();
        self.call_method(handler, receiver, &Arguments { values: &values, ..*arguments })
    }

    #[cold]
    pub fn missing_method_error(
        &mut self,
        receiver: Value,
        name: Symbol,
        reason: MissReason,
        arguments: &[Value],
    ) -> Error {
        let arguments = RArray::from_slice(self, arguments);
        let described = self.describe_receiver(receiver);
        let message = match reason {
            MissReason::Undefined | MissReason::UndefinedFunction => {
                format!("undefined method '{name}' for {described}")
            }
            MissReason::Variable => format!("undefined local variable or method '{name}' for {described}"),
            MissReason::Private => format!("private method '{name}' called for {described}"),
            MissReason::Protected => format!("protected method '{name}' called for {described}"),
            MissReason::Super => format!("super: no superclass method '{name}' for {described}"),
        };
        if reason == MissReason::Variable {
            return self.name_error(message, receiver, name).with(
                self,
                sym!("local_variables"),
                self.caller_local_names(),
            );
        }
        let mut error = self.error(self.classes().no_method_error, message);
        if reason == MissReason::UndefinedFunction {
            error = error.with(self, sym!("private_call"), true);
        }
        error.with(self, sym!("name"), name).with(self, sym!("receiver"), receiver).with(self, sym!("args"), arguments)
    }

    /// The variables that the caller can name. Only a block's frame has to be boxed to find those of its parents.
    fn caller_local_names(&self) -> RArray {
        let caller = self.caller();
        let functions: Vec<_> = match caller.and_then(|caller| caller.function) {
            Some(function) if !function.chunk.kind.is_nested() => vec![function],
            _ => caller
                .and_then(|caller| self.box_activity(caller))
                .iter()
                .flat_map(|record| record.chain())
                .map(|record| record.function)
                .collect(),
        };
        RArray::collect(self, functions.iter().flat_map(|function| function.chunk.visible_names()))
    }

    /// As in `an instance of String` or `class Integer`.
    pub(crate) fn describe_receiver(&mut self, receiver: Value) -> String {
        let name_of = |vm: &mut Self, module: crate::RModule| {
            let custom =
                vm.find_method(vm.class_of(module.value()), sym!("name")).filter(|method| !method.is_builtin());
            let name = custom
                .and_then(|method| vm.call_method(method, module.value(), &Arguments::default()).ok()?.as_string());
            name.map_or_else(|| module.display_name(vm), |name| name.text(vm).into_owned())
        };
        match receiver.as_module() {
            Some(module) => format!("{} {}", if module.is_class() { "class" } else { "module" }, name_of(self, module)),
            None if matches!(receiver, Value::NIL | Value::TRUE | Value::FALSE) => self.type_name(receiver),
            None if receiver == self.main => "main".to_owned(),
            None if self.class_of(receiver).is_singleton() => self.default_to_s(receiver),
            None => format!("an instance of {}", name_of(self, self.class_of(receiver))),
        }
    }
}
