//! The VM: the heap, the running fiber's stacks, and the tables that only code with the right to run Ruby uses.

use std::cell::{Cell, RefCell};
use std::marker::PhantomPinned;
use std::ops::Deref;

use foldhash::HashMap;
use jrun_bytecode::{Encoding, MatchPart, RegexpOptions, Symbol, sym};

use crate::call::MissReason;
use crate::fiber::{Execution, Fibers};
use crate::frame::{Context, Lexical};
use crate::globals::Globals;
use crate::source::Loader;
use crate::thread::Threads;
use crate::{
    Arguments, Gc, Heap, Method, Options, RHash, RModule, RObject, RProc, RString, Result, Tiers, Trace, Tracer, Value,
};

/// `$VERBOSE`
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Silent,
    Normal,
    Verbose,
}

/// What happens to the activation on top of the stack, as TracePoint sees it.
#[derive(Clone, Copy)]
pub enum Event {
    Line,
    /// A frame has started. Its chunk tells whether it is a method, a block or a class body.
    Enter,
    Leave(Value),
    Rescue(Value),
    EnterNative(NativeCall),
    LeaveNative(NativeCall, Value),
}

/// A call of a built-in method or of an attribute.
#[derive(Clone, Copy)]
pub struct NativeCall {
    pub method: Gc<Method>,
    pub receiver: Value,
}

type Hook<T> = Option<T>;

/// What the VM needs from the core classes.
#[derive(Default)]
#[allow(clippy::type_complexity)]
pub struct Hooks {
    /// The frozen Regexp of a literal, from the parts of its source. The flag says that it is interpolated.
    pub new_regexp: Hook<fn(&mut Vm, &[Value], RegexpOptions, bool) -> Result>,
    /// A part of what `$~` holds, which is not `nil`.
    pub match_part: Hook<fn(&mut Vm, Value, MatchPart) -> Result>,
    /// The object for an encoding.
    pub new_encoding: Hook<fn(&Heap, Encoding) -> Value>,
    /// Answers `Interrupt::Attend`.
    pub on_interrupt: Hook<fn(&mut Vm) -> Result<()>>,
    pub on_raise: Hook<fn(&mut Vm, RObject) -> Result<()>>,
    /// Called while `Heap::set_tracing` is on.
    pub on_event: Hook<fn(&mut Vm, Event) -> Result<()>>,
    /// Ends the process as if the main program had given this result.
    pub end_process: Hook<fn(&mut Vm, Result)>,
    /// Called when the program has ended and its output is flushed, also if a signal is about to end the process.
    pub before_exit: Hook<Box<dyn FnOnce(&Vm)>>,
    /// Registers the block of `END`.
    pub at_exit: Hook<fn(&mut Vm, RProc)>,
}

#[repr(C)]
pub struct Vm {
    heap: Heap,
    pub execution: Execution,
    /// The error, or the result, that compiled code is leaving with.
    pub pending: Cell<Value>,
    pub hooks: Hooks,
    pub verbosity: Cell<Verbosity>,
    /// What `--enable=frozen-string-literal` or its opposite has chosen.
    pub frozen_string_literals: Option<bool>,
    pub(crate) fibers: Fibers,
    pub(crate) threads: Threads,
    pub(crate) globals: Globals,
    pub(crate) builtin_modules: RefCell<HashMap<&'static str, RModule>>,
    pub(crate) features: RefCell<HashMap<&'static str, Loader>>,
    /// Why `method_missing` was last called.
    pub last_miss: Cell<MissReason>,
    /// The top-level `self`.
    pub main: Value,
    /// Suspended fibers and threads hold references to the VM too, so `&mut Vm` must not promise the optimiser that it is unique.
    _aliased: PhantomPinned,
}

impl Deref for Vm {
    type Target = Heap;

    #[inline(always)]
    fn deref(&self) -> &Heap {
        &self.heap
    }
}

impl Vm {
    /// A VM lives until the process ends, because compiled code and signal handlers hold its address.
    pub fn new(options: Options, tiers: Tiers) -> &'static mut Self {
        let vm = Box::leak(Box::new(Self {
            heap: Heap::new(options),
            execution: Execution::default(),
            pending: Cell::new(Value::NIL),
            hooks: Hooks::default(),
            verbosity: Cell::new(Verbosity::Normal),
            frozen_string_literals: None,
            fibers: Fibers::default(),
            threads: Threads::default(),
            globals: Globals::default(),
            builtin_modules: RefCell::default(),
            features: RefCell::default(),
            last_miss: Cell::new(MissReason::Undefined),
            main: Value::NIL,
            _aliased: PhantomPinned,
        }));
        vm.assumptions.tiers.get_or_init(|| tiers);
        let paths = crate::builtins::create_classes(vm);
        vm.publish_classes(&paths);
        vm.main = RObject::with_shape(vm, vm.classes().object.root_shape(vm, 8), 8).value();
        vm
    }

    /// The lexical scope and the context at the top of a file.
    pub fn top_level(&self) -> (Gc<Lexical>, Gc<Context>) {
        let object = self.classes().object;
        let context = Context::for_body(self, object);
        context.default_visibility.set(crate::module::DefaultVisibility::Private);
        (Lexical::new(self, object, None), context)
    }

    /// `$!`
    #[inline]
    pub fn error_info(&self) -> Value {
        self.execution.error_info.get()
    }

    #[inline]
    pub fn set_error_info(&self, exception: Value) {
        self.execution.error_info.set(exception);
    }

    #[inline]
    pub fn report(&mut self, event: Event) -> Result<()> {
        match self.hooks.on_event.filter(|_| self.assumptions.tracing.get()) {
            Some(hook) => hook(self, event),
            None => Ok(()),
        }
    }

    /// Warns with the place in the program, unless `$VERBOSE` is `nil`.
    pub fn warn(&mut self, message: impl AsRef<[u8]>) -> Result<()> {
        self.warn_here(message.as_ref(), None)
    }

    pub fn warn_verbose(&mut self, message: impl AsRef<[u8]>) -> Result<()> {
        if self.verbosity.get() == Verbosity::Verbose { self.warn(message) } else { Ok(()) }
    }

    pub fn warn_deprecated(&mut self, message: impl AsRef<[u8]>) -> Result<()> {
        if self.warns_of_deprecation.get() {
            self.warn_here(message.as_ref(), Some(sym!("deprecated")))
        } else {
            Ok(())
        }
    }

    fn warn_here(&mut self, message: &[u8], category: Option<Symbol>) -> Result<()> {
        let place =
            self.source_position().map(|(source, line)| [&source.path, format!(":{line}: ").as_bytes()].concat());
        self.write_warning(&[&place.unwrap_or_default(), &b"warning: "[..], message, b"\n"].concat(), category)
    }

    /// Passes a complete line to `Warning.warn`, unless `$VERBOSE` is `nil`.
    pub(crate) fn write_warning(&mut self, line: &[u8], category: Option<Symbol>) -> Result<()> {
        self.pass_warning(RString::utf8(self, line), category)
    }

    /// The same for a line that is a String already.
    pub fn pass_warning(&mut self, line: RString, category: Option<Symbol>) -> Result<()> {
        if self.verbosity.get() == Verbosity::Silent {
            return Ok(());
        }
        let warning = self.classes().warning.value();
        let keywords = RHash::new(self);
        keywords.insert_plain(self, sym!("category"), category);
        let values = [line.value(), keywords.value()];
        let takes_category = self.find_method(self.class_of(warning), sym!("warn")).is_some_and(|m| m.arity(self) != 1);
        let arguments =
            Arguments { values: &values[..1 + takes_category as usize], keywords: takes_category, block: None };
        self.call_with(warning, sym!("warn"), arguments).map(drop)
    }

    pub(crate) fn trace_roots(&self, tracer: &mut Tracer<'_>, major: bool) {
        tracer.mark_all(&[self.main, self.pending.get(), self.running.get()]);
        self.fibers.trace(tracer);
        self.threads.trace(tracer);
        self.globals.trace(tracer);
        self.isolation.trace(tracer);
        self.builtin_modules.borrow().values().for_each(|module| module.trace(tracer));
        if major {
            self.method_cache.clear()
        } else {
            self.method_cache.trace(tracer)
        }
        self.compiled_tier().into_iter().for_each(|tier| tier.trace(tracer));
    }
}
