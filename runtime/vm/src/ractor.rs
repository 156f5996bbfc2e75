//! Which Ractor is running, and what it may access.
//!
//! Until [`Vm::enable_isolation`], only the main Ractor exists and the tiers cache everything. From then on, they cache
//! an access that only one Ractor may make behind a test of the running Ractor, and no longer cache the instance
//! variables of objects that are shareable and mutable.
//!
//! The runtime's own Ruby code is exempt, because its state corresponds to the C variables of CRuby.

use std::cell::{Cell, OnceCell, RefCell};

use jrun_bytecode::{Symbol, sym};

use crate::object::ShapeId;
use crate::tier::Assumption;
use crate::{Error, Gc, Heap, Method, RModule, Result, Trace, Tracer, Value, Verbosity, Vm};

/// The number of a Ractor. Numbers are never reused.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RactorId(pub u32);

impl RactorId {
    pub const MAIN: Self = Self(1);
}

/// The global variables of which each Ractor has a value of its own.
fn list_local_globals() -> [Symbol; 4] {
    [sym!("$stdin"), sym!("$stdout"), sym!("$stderr"), sym!("$DEBUG")]
}

/// The other global variables that every Ractor may access. Aliases follow their originals.
const UNRESTRICTED_GLOBALS: [&str; 18] = [
    "$!", "$@", "$_", "$~", "$&", "$`", "$'", "$+", "$$", "$?", "$/", "$VERBOSE", "$-W", "$-a", "$-i", "$-l", "$-p",
    "$-0",
];

/// The VM's state for one Ractor. While the Ractor runs, the VM holds the current values.
pub struct RactorContext {
    pub id: RactorId,
    /// The Ractor object.
    pub owner: Value,
    saved_globals: [Cell<Value>; 4],
    saved_verbosity: Cell<Verbosity>,
}

impl Trace for RactorContext {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(self.owner);
        self.saved_globals[..].trace(tracer);
    }
}

/// What the class Ractor provides to the VM.
pub struct IsolationRules {
    pub error_class: RModule,
    pub is_shareable: fn(&Heap, Value) -> bool,
}

#[derive(Default)]
pub struct Isolation {
    rules: OnceCell<IsolationRules>,
    main: Cell<Option<Gc<RactorContext>>>,
    /// The running Ractor, unless it is the main one.
    current: Cell<Option<Gc<RactorContext>>>,
    /// The classes, apart from Module, whose instances are shareable without being frozen.
    shareable_classes: RefCell<Vec<RModule>>,
}

impl Trace for Isolation {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.rules.get().map(|rules| rules.error_class).trace(tracer);
        self.main.trace(tracer);
        self.current.trace(tracer);
        self.shareable_classes.trace(tracer);
    }
}

impl Heap {
    /// Returns whether a second Ractor has ever been started.
    #[inline]
    pub fn is_isolation_enabled(&self) -> bool {
        self.isolation.main.get().is_some()
    }

    #[inline]
    pub fn is_main_ractor(&self) -> bool {
        self.isolation.current.get().is_none()
    }

    /// Returns the context of the running Ractor, unless it is the main one.
    #[inline]
    pub fn get_ractor_context(&self) -> Option<Gc<RactorContext>> {
        self.isolation.current.get()
    }

    #[inline]
    pub fn get_ractor_id(&self) -> RactorId {
        self.isolation.current.get().map_or(RactorId::MAIN, |context| context.id)
    }

    pub fn set_isolation_rules(&self, rules: IsolationRules) {
        self.isolation.rules.get_or_init(|| rules);
    }

    /// Returns whether every Ractor may refer to `value`. Before the class Ractor is loaded, no object counts.
    pub fn is_shareable(&self, value: Value) -> bool {
        !value.is_pointer() || self.isolation.rules.get().is_some_and(|rules| (rules.is_shareable)(self, value))
    }

    /// Makes the instances of `class` shareable without being frozen. No code may have cached their variables yet.
    pub fn declare_shareable_class(&self, class: RModule) {
        self.isolation.shareable_classes.borrow_mut().push(class);
    }

    /// Returns whether the instances of `class` are shareable even if they are not frozen.
    pub fn has_shareable_instances(&self, class: RModule) -> bool {
        let declared = self.isolation.shareable_classes.borrow();
        class
            .find_ancestor(|module| (module == self.classes().module || declared.contains(&module)).then_some(()))
            .is_some()
    }

    /// Returns whether the instance variables of objects of `shape` must be accessed through the checked paths.
    #[inline]
    pub fn is_restricted_shape(&self, shape: ShapeId) -> bool {
        self.is_isolation_enabled()
            && self.shapes.class_if_alive(shape).is_some_and(|class| self.has_shareable_instances(class))
    }

    /// Returns whether only the main Ractor may read a constant that holds `value`.
    #[inline]
    pub fn is_restricted_constant(&self, value: Value) -> bool {
        self.is_isolation_enabled() && !self.is_shareable(value)
    }

    #[cold]
    pub fn create_isolation_error(&self, message: impl AsRef<[u8]>) -> Error {
        self.error(self.isolation.rules.get().map_or(self.classes().runtime_error, |rules| rules.error_class), message)
    }

    /// Returns the instance variable `name` of `object`, or `nil`. Fails if the running Ractor may not read it.
    #[inline]
    pub fn read_ivar(&self, object: Value, name: Symbol) -> Result {
        let value = self.ivar(object, name).unwrap_or(Value::NIL);
        if self.is_main_ractor() { Ok(value) } else { self.check_ivar_read(object, name, value).map(|()| value) }
    }

    /// Like [`Self::set_ivar`], but fails if the running Ractor may not write the variable.
    #[inline]
    pub fn write_ivar(&self, object: Value, name: Symbol, value: Value) -> Result<()> {
        self.check_ivar_write(object)?;
        self.set_ivar(object, name, value)
    }

    #[inline(never)]
    fn check_ivar_read(&self, object: Value, name: Symbol, value: Value) -> Result<()> {
        match object.as_module() {
            Some(_) if self.is_shareable(value) => Ok(()),
            Some(module) => Err(self.create_isolation_error(format!(
                "can not get unshareable values from instance variables of classes/modules from non-main Ractors ({name} from {})",
                module.display_name(self)
            ))),
            None => self.check_ivar_owner(object),
        }
    }

    /// Fails if the running Ractor may not change the instance variables of `object`.
    #[inline]
    pub fn check_ivar_write(&self, object: Value) -> Result<()> {
        if self.is_main_ractor() { Ok(()) } else { self.check_ivar_owner(object) }
    }

    #[inline(never)]
    fn check_ivar_owner(&self, object: Value) -> Result<()> {
        if object.is_frozen() || !self.is_restricted_shape(object.shape()) {
            return Ok(());
        }
        Err(self.create_isolation_error(match object.as_module() {
            Some(_) => "can not set instance variables of classes/modules by non-main Ractors",
            None => "can not access instance variables of shareable objects from non-main Ractors",
        }))
    }

    /// Fails unless the main Ractor is running.
    #[inline]
    pub fn check_class_variable_access(&self, module: RModule, name: Symbol) -> Result<()> {
        if self.is_main_ractor() {
            return Ok(());
        }
        let module = module.display_name(self);
        Err(self.create_isolation_error(format!(
            "can not access class variables from non-main Ractors ({name} from {module})"
        )))
    }

    /// Fails if the body of `method` is an unshareable Proc of another Ractor.
    #[inline]
    pub(crate) fn check_method_access(&self, method: Gc<Method>) -> Result<()> {
        match method.ractor_id {
            Some(id) if id != self.get_ractor_id() => {
                Err(self.runtime_error("defined with an un-shareable Proc in a different Ractor"))
            }
            _ => Ok(()),
        }
    }
}

impl Vm {
    /// Creates the context of a Ractor that has the standard `streams`, and the running one's `$DEBUG` and `$VERBOSE`.
    pub fn create_ractor_context(&self, id: RactorId, owner: Value, streams: [Value; 3]) -> Gc<RactorContext> {
        let [input, output, error] = streams;
        let saved_globals = [input, output, error, self.global_variable(sym!("$DEBUG")).value.get()].map(Cell::new);
        Gc::hidden(self, RactorContext { id, owner, saved_globals, saved_verbosity: self.verbosity.clone() })
    }

    /// Prepares for a second Ractor, by discarding all that the tiers have cached without a check.
    pub fn enable_isolation(&self, main_ractor: Value) {
        for name in UNRESTRICTED_GLOBALS.map(Symbol::new).into_iter().chain(list_local_globals()) {
            self.global_variable(name).is_unrestricted.set(true);
        }
        self.isolation.main.set(Some(self.create_ractor_context(RactorId::MAIN, main_ractor, [Value::NIL; 3])));
        self.break_assumption(Assumption::Everything);
    }

    /// Makes `next` the running Ractor. `None` stands for the main one.
    #[inline]
    pub(crate) fn switch_ractor(&self, next: Option<Gc<RactorContext>>) {
        if next != self.isolation.current.get() {
            self.exchange_ractor_state(next);
        }
    }

    #[inline(never)]
    fn exchange_ractor_state(&self, next: Option<Gc<RactorContext>>) {
        let main = self.isolation.main.get();
        let Some((previous, next)) = self.isolation.current.replace(next).or(main).zip(next.or(main)) else { return };
        for (index, name) in list_local_globals().into_iter().enumerate() {
            let value = self.global_variable(name).write(self).value.replace(next.saved_globals[index].get());
            previous.write(self).saved_globals[index].set(value);
        }
        previous.saved_verbosity.set(self.verbosity.replace(next.saved_verbosity.get()));
    }

    /// Moves the calling thread to the Ractor `next`. `None` stands for the main one.
    pub fn enter_ractor(&self, next: Option<Gc<RactorContext>>) {
        self.get_thread_context().write(self).ractor.set(next);
        self.switch_ractor(next);
    }

    /// Runs `body` on behalf of the main Ractor, which is the one that loads libraries.
    pub fn run_in_main_ractor<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let Some(context) = self.get_ractor_context() else { return body(self) };
        self.enter_ractor(None);
        let result = body(self);
        self.enter_ractor(Some(context));
        result
    }

    /// Returns whether the innermost frame belongs to the runtime's own Ruby code.
    fn is_running_builtin_code(&self) -> bool {
        self.walk(Some).and_then(|activity| activity.function).is_some_and(|function| function.is_builtin())
    }

    /// `Instruction::GetIvar`
    #[inline]
    pub fn load_ivar(&self, this: Value, name: Symbol) -> Result {
        match self.read_ivar(this, name) {
            Err(_) if self.is_running_builtin_code() => Ok(self.ivar(this, name).unwrap_or(Value::NIL)),
            result => result,
        }
    }

    /// `Instruction::SetIvar`
    #[inline]
    pub fn store_ivar(&self, this: Value, name: Symbol, value: Value) -> Result<()> {
        match self.check_ivar_write(this) {
            Err(error) if !self.is_running_builtin_code() => Err(error),
            _ => self.set_ivar(this, name, value),
        }
    }

    /// Returns whether the running code may read or write a constant that holds `value`.
    #[inline]
    pub(crate) fn may_access_constant(&self, value: Value) -> bool {
        self.is_main_ractor() || self.is_shareable(value) || self.is_running_builtin_code()
    }

    /// Fails if the running code may not access the global variable `name`.
    #[inline]
    pub(crate) fn check_global_access(&self, name: Symbol) -> Result<()> {
        if self.is_main_ractor() || self.global_variable(name).is_unrestricted.get() || self.is_running_builtin_code() {
            return Ok(());
        }
        Err(self.create_isolation_error(format!("can not access global variable {name} from non-main Ractor")))
    }
}
