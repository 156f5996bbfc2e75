//! The embedding API. Rust code never sees a bare value of the VM's, only handles that the collector knows of.

mod closure;
mod convert;
mod error;
mod value;

use std::sync::atomic::{AtomicBool, Ordering};

pub use convert::{FromArguments, FromRuby, ToArguments, ToRuby};
pub use error::{Error, Result};
use jrun_vm::Options;
use jrun_vm::module::ConstantSearch;
use jrun_vm::prelude::{RString, Symbol, Vm, sym};
pub use value::Value;

/// A Ruby runtime. The one that [`Runtime::new`] gives owns it, and a closure borrows it for the length of a call.
///
/// Dropping the owner ends the Ruby program: it runs the `at_exit` blocks and flushes every file.
pub struct Runtime<'vm> {
    vm: &'vm mut Vm,
    /// The call from Ruby that this one is lent for.
    call: Option<Call>,
}

struct Call {
    receiver: Value,
    block: Value,
    /// A `break`, `return` or `throw` on its way through the closure. Its target is a frame that is still running, so it
    /// never leaves this call as an [`Error`] could.
    jump: Option<Value>,
}

impl Runtime<'static> {
    /// Starts Ruby. As with CRuby, a process can do so once, and the runtime stays on the thread that did.
    ///
    /// ```
    /// use jrun::{Options, Runtime, TierChoice};
    ///
    /// let mut ruby = Runtime::new(Options { tier: TierChoice::Interpreter, ..Options::default() })?;
    /// assert_eq!(ruby.eval::<String>("RUBY_ENGINE")?, "ruby");
    /// assert!(Runtime::new(Options::default()).is_err());
    /// # Ok::<(), jrun::Error>(())
    /// ```
    pub fn new(options: Options) -> Result<Self> {
        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        if HAS_STARTED.swap(true, Ordering::Relaxed) {
            return Err(Error::new("RuntimeError", "this process has started Ruby already"));
        }
        let vm = crate::new_vm(options);
        vm.enter(|vm| jrun_system::set_script(vm, b"jrun", &[]));
        Ok(Self { vm, call: None })
    }
}

impl Runtime<'_> {
    /// Runs source text at the top level, and converts its result. Local variables last from one text to the next.
    ///
    /// ```
    /// # let mut ruby = jrun::Runtime::new(Default::default())?;
    /// ruby.eval::<()>("squares = (1..4).map { it * it }")?;
    /// assert_eq!(ruby.eval::<Vec<i64>>("squares.reverse")?, [16, 9, 4, 1]);
    /// # Ok::<(), jrun::Error>(())
    /// ```
    pub fn eval<T: FromRuby>(&mut self, source: &str) -> Result<T> {
        let top =
            self.run_for_object(|vm| vm.constant(ConstantSearch::Own(vm.classes().object), sym!("TOPLEVEL_BINDING")))?;
        self.call(&top, "eval", (source, "(eval)"))
    }

    /// Calls a method, even a private one, and converts its result.
    ///
    /// ```
    /// # let mut ruby = jrun::Runtime::new(Default::default())?;
    /// assert_eq!(ruby.call::<String>("ruby", "center", (8, "*"))?, "**ruby**");
    /// ruby.eval::<()>("def double(n) = n * 2")?;
    /// assert_eq!(ruby.call::<i64>(ruby.receiver(), "double", (21,))?, 42);
    /// # Ok::<(), jrun::Error>(())
    /// ```
    pub fn call<T: FromRuby>(&mut self, receiver: impl ToRuby, name: &str, arguments: impl ToArguments) -> Result<T> {
        let (receiver, arguments) = (receiver.to_ruby(self)?, arguments.to_arguments(self)?);
        let values: Vec<_> = arguments.iter().map(Value::raw).collect();
        let result = self.run_for_object(|vm| vm.call(receiver.raw(), Symbol::new(name), &values))?;
        T::from_ruby(&result, self)
    }

    /// Converts a Rust value or a handle to another, by way of a Ruby object.
    pub fn convert<T: FromRuby>(&mut self, value: impl ToRuby) -> Result<T> {
        T::from_ruby(&value.to_ruby(self)?, self)
    }

    pub fn symbol(&mut self, name: &str) -> Result<Value> {
        self.run_for_object(|vm| vm.call(RString::utf8(vm, name).value(), sym!("to_sym"), &[]))
    }

    /// `self`: in a closure the receiver of its call, and otherwise the top-level object.
    pub fn receiver(&self) -> Value {
        self.call.as_ref().map_or_else(|| Value::hold(self.vm, self.vm.main), |call| call.receiver.clone())
    }

    /// In a closure, the block of its call as a Proc.
    pub fn block(&self) -> Option<Value> {
        self.call.as_ref().map(|call| call.block.clone()).filter(|block| !block.is_nil())
    }

    /// Runs `body` where Ruby code can run. What it gives must hold no bare value.
    fn run<T>(&mut self, body: impl FnOnce(&mut Vm) -> jrun_vm::Result<T>) -> Result<T> {
        let (is_lent, jump) = (self.call.is_some(), self.call.as_mut().map(|call| &mut call.jump));
        let leaving = || Error::new("LocalJumpError", "Ruby is leaving this call by a break, a return or a throw");
        if jump.as_ref().is_some_and(|jump| jump.is_some()) {
            return Err(leaving());
        }
        let guarded = |vm: &mut Vm| {
            let outer = vm.error_info();
            let result = vm.poll().and_then(|()| body(vm)).map_err(|error| {
                let error = vm.finish_raising(error);
                if error.exception().is_some() {
                    return Error::of_exception(vm, error.value());
                }
                jump.into_iter().for_each(|jump| *jump = Some(Value::hold(vm, error.value())));
                leaving()
            });
            vm.set_error_info(outer);
            jrun_system::io::flush_output(vm);
            result
        };
        if is_lent { guarded(self.vm) } else { self.vm.enter(guarded) }
    }

    fn run_for_object(&mut self, body: impl FnOnce(&mut Vm) -> jrun_vm::Result) -> Result<Value> {
        self.run(|vm| body(vm).map(|value| Value::hold(vm, value)))
    }
}

impl Drop for Runtime<'_> {
    fn drop(&mut self) {
        if self.call.is_none() {
            self.vm.enter(|vm| jrun_system::finish(vm, Ok(jrun_vm::Value::NIL)));
        }
    }
}
