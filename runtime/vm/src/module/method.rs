//! Methods, and changing a module's method table.

use std::cell::Cell;
use std::rc::Rc;

use jrun_bytecode::{Source, Symbol, sym};

use super::ModuleKind;
use super::builtin::RubyText;
use crate::call::native::{NativeMethod, Role};
use crate::frame::{Context, Definee, Function};
use crate::ractor::RactorId;
use crate::tier::Assumption;
use crate::{Block, Gc, Heap, RModule, RProc, Result, Trace, Tracer, Vm};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Visibility {
    Public,
    Protected,
    Private,
}

/// What `def` makes, as chosen by `private` and its kin with no arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultVisibility {
    Public,
    Protected,
    Private,
    ModuleFunction,
}

#[derive(Clone, Copy)]
pub enum Body {
    Ruby(Gc<Function>),
    Native(&'static NativeMethod),
    /// Reads an instance variable or a field.
    Reader(Symbol),
    Writer(Symbol),
    /// From `define_method`. A block in it is a lambda.
    Proc(RProc),
    /// From `undef`: it ends the search.
    Undefined,
    /// It only changes the visibility of what the ancestors define. Lookup never gives it.
    Inherited,
    /// A built-in Ruby method that is not compiled yet. `Method::body` never gives it.
    Unloaded(&'static RubyText),
}

/// An entry of a method table. It never changes; a table gets a new entry instead.
#[derive(Clone)]
pub struct Method {
    pub name: Symbol,
    /// The name that it was defined with, which an alias keeps.
    pub original_name: Symbol,
    /// Whether `alias` made it. Programs alias a method to itself so that they can redefine it without a warning.
    pub is_alias: bool,
    pub visibility: Visibility,
    /// The module whose table holds it.
    pub owner: RModule,
    /// The module that it was defined in, after which `super` goes on.
    pub home: RModule,
    /// How many times `home` stands earlier among the ancestors in which it was found.
    pub occurrence: u16,
    /// Where a `def` in its body defines.
    pub definee: Definee,
    /// Where an accessor was declared.
    pub position: Option<(Rc<Source>, i32)>,
    /// If its body is an unshareable Proc, the only Ractor that may call it.
    pub ractor_id: Option<RactorId>,
    body: Cell<Body>,
    context: Cell<Option<Gc<Context>>>,
}

impl Trace for Method {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        [self.owner, self.home].trace(tracer);
        self.definee.trace(tracer);
        self.context.trace(tracer);
        match self.body.get() {
            Body::Ruby(function) => function.trace(tracer),
            Body::Proc(block) => block.trace(tracer),
            _ => {}
        }
    }
}

impl Method {
    /// `Gc::hidden` or [`RModule::put_method`] puts it in the heap.
    pub fn new(owner: RModule, name: Symbol, visibility: Visibility, body: Body) -> Self {
        let (definee, body, context) = (Definee::Module(owner), Cell::new(body), Cell::new(None));
        Self {
            name,
            original_name: name,
            is_alias: false,
            visibility,
            owner,
            home: owner,
            occurrence: 0,
            position: None,
            ractor_id: None,
            definee,
            body,
            context,
        }
    }

    /// A copy to change some fields of.
    pub fn derived(&self) -> Self {
        Self { context: Cell::new(None), ..self.clone() }
    }

    /// The body as it stands, which may be [`Body::Unloaded`].
    #[inline(always)]
    pub fn loaded_body(&self) -> Body {
        self.body.get()
    }

    #[inline]
    pub fn role(&self) -> Role {
        if let Body::Native(native) = self.body.get() { native.role } else { Role::Ordinary }
    }

    /// Whether it is one of the runtime's own, in Rust or in Ruby.
    pub fn is_builtin(&self) -> bool {
        match self.body.get() {
            Body::Native(_) | Body::Unloaded(_) => true,
            Body::Ruby(function) => function.is_builtin(),
            _ => false,
        }
    }

    /// Whether the two run the same code.
    pub fn has_same_body(&self, other: &Self) -> bool {
        match (self.body.get(), other.body.get()) {
            (Body::Ruby(a), Body::Ruby(b)) => a == b,
            (Body::Native(a), Body::Native(b)) => std::ptr::eq(a, b),
            (Body::Reader(a), Body::Reader(b)) | (Body::Writer(a), Body::Writer(b)) => a == b,
            (Body::Proc(a), Body::Proc(b)) => {
                a == b
                    || (a.block.is_some()
                        && a.block.map(|b| (b.function, b.record)) == b.block.map(|b| (b.function, b.record)))
            }
            (Body::Unloaded(a), Body::Unloaded(b)) => std::ptr::eq(a, b),
            (Body::Unloaded(text), Body::Ruby(function)) | (Body::Ruby(function), Body::Unloaded(text)) => {
                text.is_compiled_as(function)
            }
            _ => false,
        }
    }

    /// Whether a method of this name is private whatever the default is.
    pub(crate) fn is_always_private(name: Symbol) -> bool {
        matches!(
            name.bytes(),
            b"initialize" | b"initialize_copy" | b"initialize_clone" | b"initialize_dup" | b"respond_to_missing?"
        )
    }
}

impl Gc<Method> {
    #[inline(always)]
    pub fn body(self, heap: &Heap) -> Body {
        if let Body::Unloaded(text) = self.body.get() {
            self.write(heap).body.set(Body::Ruby(text.function(heap)));
        }
        self.body.get()
    }

    /// The context of its frames.
    #[inline(always)]
    pub fn context(self, heap: &Heap) -> Gc<Context> {
        self.context.get().unwrap_or_else(|| {
            let context = Context::new(heap, Some(self), self.definee, true);
            self.write(heap).context.set(Some(context));
            context
        })
    }

    pub fn arity(self, heap: &Heap) -> i32 {
        match self.body(heap) {
            Body::Ruby(function) => function.arity(),
            Body::Native(native) => native.arity.into(),
            Body::Reader(_) => 0,
            Body::Writer(_) => 1,
            Body::Proc(block) => Block::from(block).arity(),
            Body::Undefined | Body::Inherited | Body::Unloaded(_) => -1,
        }
    }
}

impl RModule {
    /// The entry in its own table, which may be [`Body::Undefined`] or [`Body::Inherited`].
    #[inline]
    pub fn own_method(self, heap: &Heap, name: Symbol) -> Option<Gc<Method>> {
        self.load_builtin_methods(heap);
        self.methods.borrow().get(&name).copied()
    }

    pub fn own_methods(self, heap: &Heap) -> Vec<Gc<Method>> {
        self.load_builtin_methods(heap);
        self.methods.borrow().values().copied().collect()
    }

    /// Whether its own table has the name already. Asking loads nothing.
    pub(crate) fn has_loaded_method(self, name: Symbol) -> bool {
        self.methods.borrow().contains_key(&name)
    }

    pub fn method_names(self, heap: &Heap) -> Vec<Symbol> {
        self.load_builtin_methods(heap);
        self.methods.borrow().keys().copied().collect()
    }

    /// Stores an entry, with no check and no hook.
    pub fn put_method(self, heap: &Heap, method: Method) -> Gc<Method> {
        self.load_builtin_methods(heap);
        let method = Gc::hidden(heap, method);
        self.write(heap).methods.borrow_mut().insert(method.name, method);
        self.method_changed(heap, method.name);
        method
    }

    /// Deletes an entry, with no check and no hook.
    pub fn take_method(self, heap: &Heap, name: Symbol) -> Option<Gc<Method>> {
        self.load_builtin_methods(heap);
        let removed = self.methods.borrow_mut().shift_remove(&name)?;
        self.method_changed(heap, name);
        Some(removed)
    }

    /// Tells caches and compiled code that `name` may now resolve differently for this module's instances.
    pub fn method_changed(self, heap: &Heap, name: Symbol) {
        if matches!(self.kind.get(), ModuleKind::Refinement(_)) {
            heap.assumptions.refined_names.borrow_mut().insert(name);
        }
        heap.break_assumption(Assumption::Method(name));
        let is_comparison = matches!(name.bytes(), b"==" | b"===" | b"<" | b">" | b"to_s");
        let is_operator = name.bytes().first().is_some_and(|first| first.is_ascii_punctuation() && *first != b'_')
            || matches!(name.bytes(), b"nil?" | b"size" | b"length");
        if !is_comparison && !is_operator {
            return;
        }
        let target = if let ModuleKind::Refinement(target) = self.kind.get() { target } else { self };
        let c = heap.classes();
        let in_segment = |class: RModule| {
            class.segment.borrow().iter().take_while(|&&m| m != class).any(|&m| m == target) || class == target
        };
        let scalar = [c.integer, c.float, c.symbol, c.string, c.nil_class, c.true_class, c.false_class]
            .into_iter()
            .any(in_segment);
        if scalar || (is_operator && [c.array, c.hash, c.basic_object, c.object, c.kernel].into_iter().any(in_segment))
        {
            heap.assumptions.operators_redefined.update(|redefined| redefined || (scalar && is_comparison));
            heap.break_assumption(Assumption::Everything);
        }
    }
}

impl Vm {
    /// Defines a method as a program does: with the checks, the warnings and the hook.
    pub fn add_method(&mut self, mut method: Method) -> Result<Gc<Method>> {
        let (module, name) = (method.owner, method.name);
        module.check_modifiable(self)?;
        if !module.is_singleton() && Method::is_always_private(name) {
            method.visibility = Visibility::Private;
        }
        self.warn_of_redefinition(&method)?;
        let method = module.put_method(self, method);
        self.call_method_hook(module, "added", name)?;
        Ok(method)
    }

    fn warn_of_redefinition(&mut self, method: &Method) -> Result<()> {
        let name = method.name;
        let critical = matches!(name.bytes(), b"object_id" | b"__id__" | b"__send__");
        if critical && !method.is_builtin() && self.find_method(method.owner, name).is_some_and(|old| old.is_builtin())
        {
            self.warn(format!("redefining '{name}' may cause serious problems"))?;
        }
        if self.verbosity.get() != crate::Verbosity::Verbose {
            return Ok(());
        }
        let Some(old) = method.owner.own_method(self, name) else { return Ok(()) };
        let is_aliased =
            method.owner.own_methods(self).iter().any(|other| other.name != name && other.has_same_body(&old));
        if matches!(old.loaded_body(), Body::Undefined | Body::Inherited)
            || old.has_same_body(method)
            || is_aliased
            || old.original_name != name
            || old.is_alias
            // These only load the library that replaces them.
            || (old.is_builtin() && matches!(name.bytes(), b"pp" | b"irb"))
        {
            return Ok(());
        }
        self.warn(format!("method redefined; discarding old {name}"))?;
        let function = match old.loaded_body() {
            Body::Ruby(function) => Some(function),
            Body::Proc(body) => body.block.map(|block| block.function),
            _ => None,
        };
        match function {
            Some(function) if !function.is_builtin() => {
                let note = format!(":{}: warning: previous definition of {name} was here\n", function.chunk.first_line);
                self.write_warning(&[&function.chunk.source.path, note.as_bytes()].concat(), None)
            }
            _ => Ok(()),
        }
    }

    /// Calls `method_added`, `singleton_method_removed` or the like.
    pub fn call_method_hook(&mut self, module: RModule, change: &str, name: Symbol) -> Result<()> {
        let (receiver, hook) = match (module.attached_object(), change) {
            (None, "added") => (module.value(), sym!("method_added")),
            (None, _) => (module.value(), Symbol::new(&format!("method_{change}"))),
            (Some(object), _) => (object, Symbol::new(&format!("singleton_method_{change}"))),
        };
        self.call(receiver, hook, &[name.into()]).map(drop)
    }

    /// Defines a method with the visibility that `context` has as its default.
    pub fn add_method_in(&mut self, context: Gc<Context>, mut method: Method) -> Result<()> {
        let default = context.default_visibility.get();
        method.visibility = match default {
            DefaultVisibility::Public => Visibility::Public,
            DefaultVisibility::Protected => Visibility::Protected,
            DefaultVisibility::Private | DefaultVisibility::ModuleFunction => Visibility::Private,
        };
        let method = self.add_method(method)?;
        if default == DefaultVisibility::ModuleFunction {
            let owner = self.singleton_class(method.owner.value())?;
            self.add_method(Method { owner, home: owner, visibility: Visibility::Public, ..method.derived() })?;
        }
        Ok(())
    }

    /// The method that `alias`, `undef` or `private` means by `name`. A module also sees the methods of Object.
    pub fn method_to_change(&mut self, module: RModule, name: Symbol) -> Result<Gc<Method>> {
        let fallback = match module.kind.get() {
            ModuleKind::Module => Some(self.classes().object),
            ModuleKind::Refinement(target) => Some(target),
            ModuleKind::Class | ModuleKind::Singleton(_) => None,
        };
        let found = self.find_method(module, name).or_else(|| self.find_method(fallback?, name));
        found.ok_or_else(|| self.undefined_method_error(module, name))
    }

    pub fn undefined_method_error(&self, module: RModule, name: Symbol) -> crate::Error {
        let kind = if module.is_class() { "class" } else { "module" };
        self.name_error(format!("undefined method '{name}' for {kind} '{}'", module.display_name(self)), module, name)
    }

    pub fn alias_method(&mut self, module: RModule, name: Symbol, old_name: Symbol) -> Result<()> {
        module.check_modifiable(self)?;
        let old = self.method_to_change(module, old_name)?;
        self.add_method(Method { name, owner: module, is_alias: true, ..old.derived() }).map(drop)
    }

    pub fn undefine_method(&mut self, module: RModule, name: Symbol) -> Result<()> {
        module.check_modifiable(self)?;
        if matches!(name.bytes(), b"object_id" | b"__id__" | b"__send__" | b"initialize") {
            self.warn(format!("undefining '{name}' may cause serious problems"))?;
        }
        let refined = if let ModuleKind::Refinement(target) = module.kind.get() { Some(target) } else { None };
        if self.find_method(module, name).or_else(|| self.find_method(refined?, name)).is_none() {
            let shown = module.attached_object().and_then(crate::Value::as_module).unwrap_or(module);
            return Err(self.undefined_method_error(shown, name));
        }
        module.put_method(self, Method::new(module, name, Visibility::Public, Body::Undefined));
        self.call_method_hook(module, "undefined", name)
    }
}
