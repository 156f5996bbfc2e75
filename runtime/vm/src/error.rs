//! Errors: exceptions and non-local jumps on their way up the stack, and the constructors of the common exceptions.
//!
//! Making an exception needs only a [`Heap`]. It gets its backtrace and its cause from the first frame that it leaves.

use std::cell::Cell;

use jrun_bytecode::{Symbol, sym};

use crate::heap::flags;
use crate::{Gc, Heap, RModule, RObject, RString, Trace, Tracer, Value, Vm};

pub type Result<T = Value, E = Error> = std::result::Result<T, E>;

/// The fields of every exception. `backtrace` is what the program has set or read, and `locations` what was captured.
/// The subclasses keep their further attributes in hidden variables that are named like the readers, such as `receiver`.
pub(crate) const FIELDS: [&str; 4] = ["message", "backtrace", "locations", "cause"];

/// An exception or a [`Jump`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Error(Value);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum JumpKind {
    /// Ends the call that the frame of the target record is making.
    Break,
    /// Ends the frame of the target record.
    Return,
    /// Taken by native code that knows the target: `catch`, a closure that stops early, or the end of a killed Thread.
    Native,
}

/// Unwinding that `rescue` does not see and `ensure` does.
pub struct Jump {
    pub kind: JumpKind,
    /// For `Break` and `Return` it may be a record on the stack.
    pub target: Cell<Value>,
    pub value: Value,
}

impl Trace for Jump {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        // The frame that a record belongs to keeps it alive, and it may be gone when a stale copy of this is traced.
        if self.kind == JumpKind::Native {
            tracer.mark(self.target.get());
        }
        tracer.mark(self.value);
    }
}

impl Error {
    pub const MESSAGE: usize = 0;
    pub const BACKTRACE: usize = 1;
    pub const LOCATIONS: usize = 2;
    /// It is `nil` until the exception is raised, and then `false` if there was none.
    pub const CAUSE: usize = 3;

    /// Unwinds with an exception that has been raised before, or with what [`Self::value`] gave.
    #[inline]
    pub fn from_value(value: Value) -> Self {
        Self(value)
    }

    #[inline]
    pub fn value(self) -> Value {
        self.0
    }

    pub fn jump(heap: &Heap, kind: JumpKind, target: Value, value: Value) -> Self {
        Self(Gc::hidden(heap, Jump { kind, target: Cell::new(target), value }).value())
    }

    /// The exception, unless this is a jump.
    #[inline]
    pub fn exception(self) -> Option<RObject> {
        self.0.as_object()
    }

    #[inline]
    pub fn as_jump(self) -> Option<Gc<Jump>> {
        self.0.as_gc()
    }

    /// The value of a native jump to `target`.
    pub fn caught_by(self, target: Value) -> Option<Value> {
        self.as_jump()
            .filter(|jump| jump.kind == JumpKind::Native && jump.target.get() == target)
            .map(|jump| jump.value)
    }

    /// Whether `rescue class` would take it.
    pub fn is_a(self, heap: &Heap, class: RModule) -> bool {
        self.exception().is_some() && heap.is_a(self.0, class)
    }

    /// Sets a hidden attribute of the exception, such as `key` or `receiver`.
    pub fn with(self, heap: &Heap, attribute: Symbol, value: impl Into<Value>) -> Self {
        heap.force_ivar(self.0, attribute, value);
        self
    }
}

impl Trace for Error {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(self.0);
    }
}

macro_rules! simple_errors {
    ($($class:ident),*) => {$(
        #[cold]
        pub fn $class(&self, message: impl AsRef<[u8]>) -> Error {
            self.error(self.classes().$class, message)
        }
    )*};
}

impl Heap {
    simple_errors!(
        argument_error,
        type_error,
        runtime_error,
        range_error,
        index_error,
        io_error,
        not_implemented_error
    );

    /// A new exception of `class`, made without calling `initialize`.
    #[cold]
    pub fn error(&self, class: RModule, message: impl AsRef<[u8]>) -> Error {
        self.error_with(class, RString::utf8(self, message).value())
    }

    /// The same with a message that is already an object.
    #[cold]
    pub fn error_with(&self, class: RModule, message: Value) -> Error {
        let exception = RObject::with_fields(self, class, &[message]);
        exception.header().set(flags::UNRAISED, true);
        Error(exception.value())
    }

    #[cold]
    pub fn no_memory_error(&self) -> Error {
        self.error(self.classes().no_memory_error, "failed to allocate memory")
    }

    #[cold]
    pub fn zero_division_error(&self) -> Error {
        self.error(self.classes().zero_division_error, "divided by 0")
    }

    #[cold]
    pub fn name_error(&self, message: impl AsRef<[u8]>, receiver: impl Into<Value>, name: impl Into<Value>) -> Error {
        self.error(self.classes().name_error, message).with(self, sym!("name"), name).with(
            self,
            sym!("receiver"),
            receiver,
        )
    }

    #[cold]
    pub fn local_jump_error(&self, message: &str, reason: Symbol, value: Value) -> Error {
        let error = self.error(self.classes().local_jump_error, message);
        error.with(self, sym!("reason"), reason).with(self, sym!("exit_value"), value)
    }

    #[cold]
    pub fn no_block_error(&self) -> Error {
        self.local_jump_error("no block given (yield)", sym!("noreason"), Value::NIL)
    }

    /// Its message needs `inspect`, so it is written when the exception is raised.
    #[cold]
    pub fn frozen_error(&self, object: Value) -> Error {
        self.error_with(self.classes().frozen_error, Value::NIL).with(self, sym!("receiver"), object)
    }

    #[inline(always)]
    pub fn check_arity(&self, given: usize, least: usize, most: usize) -> Result<()> {
        if (least..=most).contains(&given) { Ok(()) } else { Err(self.arity_error(given, least, most, "")) }
    }

    #[cold]
    pub(crate) fn arity_error(&self, given: usize, least: usize, most: usize, note: &str) -> Error {
        let expected = match most {
            usize::MAX => format!("{least}+"),
            _ if most == least => least.to_string(),
            _ => format!("{least}..{most}"),
        };
        self.argument_error(format!("wrong number of arguments (given {given}, expected {expected}{note})"))
    }

    /// `nil`, `true` and `false` by themselves, and any other value by the name of its class.
    pub fn type_name(&self, value: Value) -> String {
        match value {
            Value::NIL | Value::TRUE | Value::FALSE => format!("{value:?}"),
            _ => self.class_name(value),
        }
    }

    pub fn class_name(&self, value: Value) -> String {
        self.real_class_of(value).display_name(self)
    }

    #[cold]
    pub fn conversion_error(&self, value: Value, target: &str) -> Error {
        self.type_error(format!("no implicit conversion of {} into {target}", self.type_name(value)))
    }

    #[cold]
    pub fn wrong_type_error(&self, value: Value, expected: &str) -> Error {
        self.type_error(format!("wrong argument type {} (expected {expected})", self.type_name(value)))
    }
}

impl Vm {
    /// Raises an existing exception from here: it gets a backtrace and a cause unless it has them.
    pub fn raise(&mut self, exception: Value) -> Error {
        exception.as_object().into_iter().for_each(|exception| exception.header().set(flags::UNRAISED, true));
        self.finish_raising(Error(exception))
    }

    /// Gives a new exception its backtrace and its cause. It does nothing to any other error.
    #[inline]
    pub fn finish_raising(&mut self, error: Error) -> Error {
        match error.exception().filter(|exception| exception.header().has(flags::UNRAISED)) {
            Some(exception) => self.stamp(exception).err().unwrap_or(error),
            None => error,
        }
    }

    /// Writes the line that `$DEBUG` requests for each exception but SystemExit.
    #[cold]
    fn log_raise(&mut self, exception: RObject) -> Result<()> {
        if self.is_a(exception, self.classes().system_exit) {
            return Ok(());
        }
        let location = self
            .source_position()
            .map(|(source, line)| [b" at ", &*source.path, format!(":{line}").as_bytes()].concat());
        let write_line = |vm: &mut Self| {
            let message = vm.stringify(exception.value())?;
            let class_name = vm.class_name(exception.value());
            let parts = [
                b"Exception '",
                class_name.as_bytes(),
                b"'",
                &location.unwrap_or_default(),
                b" - ",
                message.bytes(vm),
                b"\n",
            ];
            let line = RString::new(vm, &parts.concat(), message.encoding());
            let stream = vm.global(sym!("$stderr"))?;
            vm.call(stream, sym!("write"), &[line.value()])
        };
        self.guard_recursion(sym!("log_raise"), Value::NIL, Value::NIL, write_line).map(drop)
    }

    #[cold]
    fn stamp(&mut self, exception: RObject) -> Result<()> {
        exception.header().set(flags::UNRAISED, false);
        if exception.field(Error::LOCATIONS).is_nil() && exception.field(Error::BACKTRACE).is_nil() {
            exception.set_field(self, Error::LOCATIONS, self.capture_backtrace(0, usize::MAX));
        }
        let cause = self.error_info();
        if exception.field(Error::CAUSE).is_nil() && cause != exception.value() {
            let mut causes = std::iter::successors(cause.as_object(), |cause| cause.field(Error::CAUSE).as_object());
            let circular = causes.any(|cause| cause == exception);
            exception.set_field(self, Error::CAUSE, cause.non_nil().filter(|_| !circular).unwrap_or(Value::FALSE));
        }
        if exception.field(Error::MESSAGE).is_nil()
            && self.class_of(exception.value()) == self.classes().frozen_error
            && let Some(object) = self.ivar(exception, sym!("receiver"))
        {
            let class = self.stringify(self.real_class_of(object).value())?.text(self).into_owned();
            let shown = self.guard_recursion(sym!("frozen_error"), object, Value::NIL, |vm| vm.inspect_text(object))?;
            let message = format!("can't modify frozen {class}: {}", shown.as_deref().unwrap_or(" ..."));
            exception.set_field(self, Error::MESSAGE, RString::utf8(self, message));
        }
        if self.global_variable(sym!("$DEBUG")).value.get().defined().is_some_and(Value::is_truthy) {
            self.log_raise(exception)?;
        }
        match self.hooks.on_raise {
            Some(hook) => hook(self, exception),
            None => Ok(()),
        }
    }
}
