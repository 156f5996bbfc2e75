//! Calling methods and functions from Rust, and the methods that only pass a call on.

use jrun_bytecode::{Symbol, sym};
use jrun_macros::method;
use smallvec::SmallVec;

use super::MissReason;
use super::native::NativeMethod;
use crate::frame::{Context, Frame, Function, Place};
use crate::module::Body;
use crate::tier::{Entry, FAILED};
use crate::{
    Arguments, Block, Error, Event, Gc, Heap, Method, NativeCall, RModule, RObject, Result, Value, Visibility, Vm,
};

impl Vm {
    /// Runs a function. `outer` is the record that a nested one sees, and for a method the word of its block.
    #[inline]
    pub fn invoke(
        &mut self,
        function: Gc<Function>,
        context: Gc<Context>,
        this: Value,
        outer: Value,
        arguments: &Arguments<'_>,
    ) -> Result {
        self.poll()?;
        if arguments.values.len() == function.plain_arity as usize {
            self.invoke_bound(function, context, this, outer, arguments.values)
        } else {
            self.bind_and_invoke(function, context, this, outer, arguments)
        }
    }

    #[inline(never)]
    fn bind_and_invoke(
        &mut self,
        function: Gc<Function>,
        context: Gc<Context>,
        this: Value,
        outer: Value,
        arguments: &Arguments<'_>,
    ) -> Result {
        let mut slots = SmallVec::new();
        match self.bind(&function, arguments, &mut slots) {
            Ok(()) => self.invoke_bound(function, context, this, outer, &slots),
            Err(error) => Err(self.raise_at_entry(error, function, context.method)),
        }
    }

    /// Runs a function whose parameters have these values.
    #[inline(always)]
    pub fn invoke_bound(
        &mut self,
        function: Gc<Function>,
        context: Gc<Context>,
        this: Value,
        outer: Value,
        slots: &[Value],
    ) -> Result {
        debug_assert_eq!(slots.len() + 1, function.parameter_end as usize);
        if let Some(entry) = function.entry.get() {
            return self.call_entry(entry, context, this, outer, slots);
        }
        let frame: Frame = self.next_frame(function)?;
        for (index, &value) in slots.iter().enumerate() {
            // SAFETY: the window has a slot for each parameter. A volatile write keeps this short loop a loop.
            unsafe { frame.record().window().add(1 + index).write_volatile(value) };
        }
        self.push_frame(frame, function, context, this, outer, 0);
        (self.tiers().interpret)(self, frame)
    }

    /// Runs the compiled code of a function whose parameters have these values.
    #[inline(always)]
    pub fn call_entry(
        &mut self,
        entry: Entry,
        context: Gc<Context>,
        this: Value,
        outer: Value,
        slots: &[Value],
    ) -> Result {
        let word = |index: usize| slots.get(index).map_or(0, |value| value.bits());
        let last = if slots.len() > 3 { slots[2..].as_ptr() as u64 } else { word(2) };
        // The code changes the VM through its own copy of the address.
        std::hint::black_box(&mut *self);
        // SAFETY: the arguments follow the convention of `Entry`, which gives a value or `FAILED`.
        match unsafe { entry(context.value().bits(), this.bits(), outer.bits(), word(0), word(1), last) } {
            FAILED => Err(Error::from_value(self.pending.get())),
            // SAFETY: see above.
            bits => Ok(unsafe { Value::from_bits(bits) }),
        }
    }

    #[inline(always)]
    pub fn call_native(
        &mut self,
        method: Gc<Method>,
        native: &NativeMethod,
        receiver: Value,
        arguments: &Arguments<'_>,
    ) -> Result {
        self.with_native_frame(method, receiver, |vm| (native.entry)(vm, receiver, arguments))
    }

    pub fn call_method(&mut self, method: Gc<Method>, receiver: Value, arguments: &Arguments<'_>) -> Result {
        if self.assumptions.tracing.get() {
            return self.call_traced(method, receiver, arguments);
        }
        self.call_body(method, receiver, arguments)
    }

    /// A method with no Ruby code of the program's is reported from the caller's frame, which is where CRuby does it.
    #[cold]
    #[inline(never)]
    fn call_traced(&mut self, method: Gc<Method>, receiver: Value, arguments: &Arguments<'_>) -> Result {
        if !method.is_builtin() && !matches!(method.body(self), Body::Reader(_) | Body::Writer(_)) {
            return self.call_body(method, receiver, arguments);
        }
        let call = NativeCall { method, receiver };
        self.report(Event::EnterNative(call))?;
        let result = self.call_body(method, receiver, arguments).map_err(|error| self.finish_raising(error));
        self.report(Event::LeaveNative(call, result.unwrap_or(Value::NIL))).and(result)
    }

    #[inline(always)]
    fn call_body(&mut self, method: Gc<Method>, receiver: Value, arguments: &Arguments<'_>) -> Result {
        match method.body(self) {
            Body::Ruby(function) => {
                self.invoke(function, method.context(self), receiver, Block::to_slot(arguments.block), arguments)
            }
            Body::Native(native) => {
                self.poll()?;
                self.call_native(method, native, receiver, arguments)
            }
            Body::Reader(name) => {
                self.check_arity(arguments.values.len(), 0, 0)?;
                self.read_ivar(receiver, name)
            }
            Body::Writer(name) => {
                self.check_arity(arguments.values.len(), 1, 1)?;
                self.write_ivar(receiver, name, arguments.values[0]).map(|()| arguments.values[0])
            }
            Body::Proc(body) => match self.check_method_access(method).map(|()| body.block)? {
                Some(block) => {
                    self.invoke(block.function, method.context(self), receiver, block.record.value(), arguments)
                }
                None => self.call_block_with(body.into(), *arguments),
            },
            Body::Undefined | Body::Inherited | Body::Unloaded(_) => {
                self.call_missing(receiver, method.name, MissReason::Undefined, arguments)
            }
        }
    }

    /// Calls a method whatever its visibility.
    #[inline]
    pub fn call(&mut self, receiver: Value, name: Symbol, values: &[Value]) -> Result {
        self.call_with(receiver, name, Arguments::new(values))
    }

    pub fn call_with(&mut self, receiver: Value, name: Symbol, arguments: Arguments<'_>) -> Result {
        match self.find_method(self.class_of(receiver), name) {
            Some(method) => self.call_method(method, receiver, &arguments),
            None => self.call_missing(receiver, name, MissReason::Undefined, &arguments),
        }
    }

    pub fn call_public(&mut self, receiver: Value, name: Symbol, arguments: Arguments<'_>) -> Result {
        let reason = match self.find_method(self.class_of(receiver), name) {
            Some(method) if method.visibility == Visibility::Public => {
                return self.call_method(method, receiver, &arguments);
            }
            Some(method) if method.visibility == Visibility::Private => MissReason::Private,
            Some(_) => MissReason::Protected,
            None => MissReason::Undefined,
        };
        self.call_missing(receiver, name, reason, &arguments)
    }

    /// A method of the receiver that a program has defined in place of the built-in one.
    fn override_of(&self, receiver: Value, name: Symbol) -> Option<Gc<Method>> {
        self.find_method(self.class_of(receiver), name).filter(|method| !method.is_builtin())
    }

    fn ask_respond_to(
        &mut self,
        method: Gc<Method>,
        receiver: Value,
        name: Symbol,
        include_private: bool,
    ) -> Result<bool> {
        let values = [name.into(), Value::TRUE];
        let arity = method.arity(self);
        if arity > 2 {
            return Err(self.argument_error(format!("respond_to? must accept 1 or 2 arguments (requires {arity})")));
        }
        let count = if include_private && arity != 1 { 2 } else { 1 };
        Ok(self.call_method(method, receiver, &Arguments::new(&values[..count]))?.is_truthy())
    }

    /// Calls a method if the receiver responds to it, in any of the ways in which it can say so.
    pub fn try_call(&mut self, receiver: Value, name: Symbol, values: &[Value]) -> Result<Option<Value>> {
        if let Some(custom) = self.override_of(receiver, sym!("respond_to?"))
            && !self.ask_respond_to(custom, receiver, name, true)?
        {
            return Ok(None);
        }
        if let Some(method) = self.find_method(self.class_of(receiver), name) {
            return self.call_method(method, receiver, &Arguments::new(values)).map(Some);
        }
        let claimed = match self.override_of(receiver, sym!("respond_to_missing?")) {
            Some(custom) => {
                Some(self.call_method(custom, receiver, &Arguments::new(&[name.into(), Value::TRUE]))?.is_truthy())
            }
            None => None,
        };
        if claimed == Some(false) || self.override_of(receiver, sym!("method_missing")).is_none() {
            return Ok(None);
        }
        match self.call_missing(receiver, name, MissReason::Undefined, &Arguments::new(values)) {
            Err(error) if claimed.is_none() && error.is_a(self, self.classes().no_method_error) => Ok(None),
            result => result.map(Some),
        }
    }

    /// `receiver.respond_to?(name)`
    pub fn responds_to(&mut self, receiver: Value, name: Symbol) -> Result<bool> {
        self.responds_to_including(receiver, name, false)
    }

    pub fn responds_to_including(&mut self, receiver: Value, name: Symbol, private: bool) -> Result<bool> {
        match self.override_of(receiver, sym!("respond_to?")) {
            Some(custom) => self.ask_respond_to(custom, receiver, name, private),
            None => self.responds_by_default(receiver, name, private),
        }
    }

    /// What `Kernel#respond_to?` answers.
    #[inline]
    pub fn responds_by_default(&mut self, receiver: Value, name: Symbol, private: bool) -> Result<bool> {
        if self
            .find_method(self.class_of(receiver), name)
            .is_some_and(|method| private || method.visibility == Visibility::Public)
        {
            return Ok(true);
        }
        let Some(custom) = self.override_of(receiver, sym!("respond_to_missing?")) else { return Ok(false) };
        Ok(self.call_method(custom, receiver, &Arguments::new(&[name.into(), private.into()]))?.is_truthy())
    }

    /// Allocates and initialises an instance.
    pub fn new_instance(&mut self, class: RModule, arguments: Arguments<'_>) -> Result {
        let instance = self.allocate_instance(class)?;
        self.call_with(instance, sym!("initialize"), arguments).map(|_| instance)
    }
}

#[method(Class, "new", role = New)]
fn new(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result {
    vm.new_instance(this, arguments)
}

#[method(BasicObject, "__send__", role = Send)]
#[method(Kernel, "send", role = Send)]
fn send(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    let name = *arguments.values.first().ok_or_else(|| vm.argument_error("no method name given"))?;
    let (name, arguments) = (vm.coerce(name)?, arguments.skip(1));
    match vm.find_method_for_caller(this, name) {
        Some(method) => vm.call_method(method, this, &arguments),
        None => vm.call_missing(this, name, MissReason::UndefinedFunction, &arguments),
    }
}

#[method(Proc, "call", "yield", "===", "[]", role = CallProc)]
fn call_proc(vm: &mut Vm, this: Value, arguments: Arguments) -> Result {
    let block = Block::from_slot(this).filter(|_| this.as_proc().is_some() || this.as_stack_record().is_some());
    vm.call_block_with(block.ok_or_else(|| vm.wrong_type_error(this, "Proc"))?, arguments)
}

#[method(Kernel, "block_given?", module_function, role = BlockGiven)]
fn is_block_given(vm: &mut Vm) -> bool {
    vm.caller().is_some_and(|caller| match (caller.place, vm.compiled_tier()) {
        (Place::Compiled(frame), Some(tier)) => tier.has_block(frame),
        _ => caller.record.is_some_and(|record| record.block().is_some()),
    })
}

#[method(Kernel, "iterator?", module_function)]
fn is_iterator(vm: &mut Vm) -> Result<bool> {
    vm.warn_deprecated("iterator? is deprecated; use block_given? instead").map(|()| is_block_given(vm))
}

#[method(Primitive, "field", singleton, effect = reads)]
fn field(object: RObject, index: i64) -> Value {
    object.field(index as usize)
}

#[method(Primitive, "set_field", singleton)]
fn set_field(heap: &Heap, object: RObject, index: i64, value: Value) -> Value {
    object.set_field(heap, index as usize, value);
    value
}
