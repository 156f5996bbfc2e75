//! Rust closures as Ruby methods.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jrun_vm::object::{Proc, ProcBody};
use jrun_vm::prelude::{Arguments, Gc, Vm, sym, trace_fields};

use super::{Call, Error, FromArguments, Result, Runtime, ToRuby, Value};

type Body = dyn Fn(&mut Runtime<'_>, &[Value]) -> Result<Value>;

/// The values that it captures are handles, which are roots by themselves.
struct Closure(Box<Body>);

trace_fields!(Closure);

impl Drop for Closure {
    fn drop(&mut self) {
        drop_without_unwinding(std::mem::replace(&mut self.0, Box::new(|ruby, _| ().to_ruby(ruby))));
    }
}

/// A destructor of the user's may panic, in the middle of a collection or above compiled code.
fn drop_without_unwinding<T>(value: T) {
    std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(value))));
}

const DEFINE: &str =
    "->(owner, name, closure) { owner.define_method(name) { |*values, &block| closure.(self, block, *values) } }";

impl Runtime<'_> {
    /// Defines an instance method of a class or a module. The closure's parameters fix the method's, and the runtime that it
    /// is given has the call's [`receiver`](Self::receiver) and [`block`](Self::block). Keywords arrive as a Hash.
    ///
    /// An error that it returns is raised in Ruby. So is a panic, as a RuntimeError.
    ///
    /// ```
    /// # let mut ruby = jrun::Runtime::new(Default::default())?;
    /// let string: jrun::Value = ruby.eval("String")?;
    /// ruby.define_method(&string, "shout", |ruby, (marks,): (usize,)| {
    ///     let text: String = ruby.convert(&ruby.receiver())?;
    ///     Ok(text.to_uppercase() + &"!".repeat(marks))
    /// })?;
    /// assert_eq!(ruby.eval::<String>("'hello'.shout(2)")?, "HELLO!!");
    /// # Ok::<(), jrun::Error>(())
    /// ```
    pub fn define_method<A: FromArguments, R: ToRuby>(
        &mut self,
        owner: &Value,
        name: &str,
        closure: impl Fn(&mut Runtime<'_>, A) -> Result<R> + 'static,
    ) -> Result<()> {
        let closure = Closure(Box::new(move |ruby, values| {
            let arguments = A::from_arguments(values, ruby)?;
            closure(ruby, arguments)?.to_ruby(ruby)
        }));
        let name = self.symbol(name)?;
        self.run(|vm| {
            let (define, data) = (vm.run_builtin("embed", DEFINE)?, Gc::hidden(vm, closure).value());
            let closure = Proc::of_body(vm, ProcBody::Native { call: invoke, data, lambda: true, arity: -1 });
            vm.call(define, sym!("call"), &[owner.raw(), name.raw(), closure.value()]).map(drop)
        })
    }

    /// Defines a method that any code can call with no receiver, as `def` at the top of a file does.
    pub fn define_function<A: FromArguments, R: ToRuby>(
        &mut self,
        name: &str,
        closure: impl Fn(&mut Runtime<'_>, A) -> Result<R> + 'static,
    ) -> Result<()> {
        let object = Value::hold(self.vm, self.vm.classes().object);
        self.define_method(&object, name, closure)?;
        self.call(&object, "private", (name,))
    }
}

fn invoke(vm: &mut Vm, closure: jrun_vm::Value, arguments: Arguments<'_>) -> jrun_vm::Result {
    let values: Vec<_> = arguments.values.iter().map(|&value| Value::hold(vm, value)).collect();
    let (Some(body), [receiver, block, values @ ..]) = (closure.as_gc::<Closure>(), &values[..]) else {
        return Err(vm.argument_error("a closure needs its receiver and its block"));
    };
    // The collector frees a Fiber without unwinding it, which it must not do to the closure's own frames.
    let _kept = [closure, vm.coroutine().value()].map(|value| Value::hold(vm, value));
    let call = Call { receiver: receiver.clone(), block: block.clone(), jump: None };
    let mut ruby = Runtime { vm, call: Some(call) };
    jrun_system::io::flush_output(ruby.vm);
    // A panic cannot unwind through compiled code.
    let result =
        catch_unwind(AssertUnwindSafe(|| (body.0)(&mut ruby, values))).unwrap_or_else(|panic| Err(describe(panic)));
    match (ruby.call.as_ref().and_then(|call| call.jump.as_ref()), result) {
        (Some(jump), _) => Err(jrun_vm::Error::from_value(jump.raw())),
        (None, Ok(value)) => Ok(value.raw()),
        (None, Err(error)) => error.raise(ruby.vm),
    }
}

fn describe(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    let error = Error::new("RuntimeError", format!("Rust panicked: {}", message.unwrap_or("with no message")));
    drop_without_unwinding(panic);
    error
}
