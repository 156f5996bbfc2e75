//! Constants: lookup, assignment, autoloading, and the names that modules get from them.

use std::rc::Rc;

use jrun_bytecode::{Source, Symbol, sym};

use crate::frame::Lexical;
use crate::source::Loader;
use crate::tier::Assumption;
use crate::{Gc, Heap, RModule, RString, Result, Trace, Tracer, Value, Vm};

#[derive(Clone, Copy)]
pub enum Autoload {
    /// `loading` is the coroutine that is requiring `path`, or `nil`.
    File {
        path: RString,
        loading: Value,
    },
    /// The file was loaded and did not define the constant. It is loaded again if the program forgets the feature.
    Spent(RString),
    Builtin(Loader),
}

#[derive(Clone)]
pub struct Constant {
    /// Undefined while it is only an autoload. Until its file has ended, only the loader may see it.
    pub value: Value,
    pub autoload: Option<Autoload>,
    pub private: bool,
    pub deprecated: bool,
    pub position: Option<(Rc<Source>, i32)>,
}

impl Constant {
    pub fn new(value: Value, position: Option<(Rc<Source>, i32)>) -> Self {
        Self { value, autoload: None, private: false, deprecated: false, position }
    }
}

impl Trace for Constant {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(self.value);
        match self.autoload {
            Some(Autoload::File { path, loading }) => tracer.mark_all(&[path.value(), loading]),
            Some(Autoload::Spent(path)) => tracer.mark(path.value()),
            Some(Autoload::Builtin(_)) | None => {}
        }
    }
}

/// Where a constant is looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ConstantSearch {
    /// `Name`
    Lexical(Gc<Lexical>),
    /// `Module::Name`: its ancestors, but not Object's constants on behalf of another class; nothing private.
    Scoped(RModule),
    /// As `const_get`: its ancestors, and for a module also Object.
    Inherited(RModule),
    /// The module alone.
    Own(RModule),
}

impl ConstantSearch {
    /// The module that is asked for `const_missing`.
    pub fn module(self) -> RModule {
        match self {
            Self::Lexical(lexical) => lexical.module,
            Self::Scoped(module) | Self::Inherited(module) | Self::Own(module) => module,
        }
    }

    /// The modules to look in, in order.
    pub fn modules(self, heap: &Heap) -> Vec<RModule> {
        let (module, object) = (self.module(), heap.classes().object);
        let mut modules = match self {
            Self::Own(_) => return vec![module],
            Self::Lexical(lexical) => lexical.constant_holders().collect(),
            Self::Scoped(_) | Self::Inherited(_) => Vec::new(),
        };
        // A module's own constants come before those of its prepends.
        modules.push(module);
        modules.extend(module.ancestors());
        match self {
            Self::Scoped(_) if module != object => modules.retain(|&ancestor| ancestor != object),
            Self::Lexical(_) if let Some(attached) = module.attached_object().and_then(Value::as_module) => {
                let shared = modules.iter().rposition(|ancestor| ancestor.is_singleton()).map_or(0, |last| last + 1);
                modules.splice(shared..shared, attached.ancestors());
            }
            Self::Lexical(_) | Self::Inherited(_) if !module.is_class() => modules.extend(object.ancestors()),
            _ => {}
        }
        modules
    }

    /// The value, if getting it has no side effect and needs no warning: what a cache may hold.
    pub fn settled(self, heap: &Heap, name: Symbol) -> Option<Value> {
        let constant = self.modules(heap).into_iter().find_map(|module| module.own_constant(name))?;
        constant.value.defined().filter(|_| {
            constant.autoload.is_none()
                && !constant.deprecated
                && !(constant.private && matches!(self, Self::Scoped(_)))
        })
    }
}

impl RModule {
    #[inline]
    pub fn own_constant(self, name: Symbol) -> Option<Constant> {
        self.constants.borrow().get(&name).cloned()
    }

    /// Stores or deletes an entry, with no check and no hook.
    pub fn put_constant(self, heap: &Heap, name: Symbol, constant: Option<Constant>) {
        match constant {
            Some(constant) => self.write(heap).constants.borrow_mut().insert(name, constant),
            None => self.constants.borrow_mut().shift_remove(&name),
        };
        heap.break_assumption(Assumption::Constant(name));
    }

    /// Defines a built-in constant.
    pub fn define_constant(self, heap: &Heap, name: &str, value: impl Into<Value>) {
        self.put_constant(heap, Symbol::new(name), Some(Constant::new(value.into(), None)));
    }

    /// As in `Outer::Name`, or just `Name` for Object.
    pub(crate) fn qualify(self, heap: &Heap, name: Symbol) -> Symbol {
        if self == heap.classes().object { name } else { name.affixed(&format!("{}::", self.display_name(heap)), "") }
    }

    /// Gives `module`, which has become its constant `name`, and the modules in that, their paths.
    fn christen(self, heap: &Heap, name: Symbol, module: RModule) {
        let permanent = self.permanent_name().is_some();
        if module.permanent_name().is_some() || (module.name().is_some() && !permanent) {
            return;
        }
        module.set_name(Some(self.qualify(heap, name)), permanent);
        let inner: Vec<_> =
            module.constants.borrow().iter().filter_map(|(&name, c)| Some((name, c.value.as_module()?))).collect();
        inner.into_iter().filter(|_| permanent).for_each(|(name, inner)| module.christen(heap, name, inner));
    }
}

impl Vm {
    /// Makes `loader` define the constant `name` of `outer` when a program first refers to it.
    pub fn autoload_builtin(&self, outer: RModule, name: &str, loader: Loader) {
        let constant = Constant { autoload: Some(Autoload::Builtin(loader)), ..Constant::new(Value::UNDEFINED, None) };
        outer.put_constant(self, Symbol::new(name), Some(constant));
    }

    /// Removes the constant `name` of `outer` if it is still waiting for its built-in loader.
    pub fn cancel_builtin_autoload(&self, outer: RModule, name: Symbol) {
        if outer.own_constant(name).is_some_and(|constant| matches!(constant.autoload, Some(Autoload::Builtin(_)))) {
            outer.put_constant(self, name, None);
        }
    }

    /// The entry with its value, after running its autoload if that is due.
    pub fn load_constant(&mut self, module: RModule, name: Symbol) -> Result<Option<Constant>> {
        let Some(constant) = module.own_constant(name) else { return Ok(None) };
        match constant.autoload {
            None => {}
            Some(_) if !self.is_main_ractor() => return self.run_in_main_ractor(|vm| vm.load_constant(module, name)),
            Some(Autoload::Builtin(loader)) => {
                module.put_constant(self, name, None);
                loader(self)?;
            }
            Some(Autoload::File { loading, .. }) if loading == self.running.get() => {}
            // It waits for whoever is loading the file.
            Some(Autoload::File { path, loading }) if !loading.is_nil() => {
                self.call(self.main, sym!("require"), &[path.value()])?;
            }
            Some(waiting @ (Autoload::File { path, .. } | Autoload::Spent(path))) => {
                let autoload = Some(Autoload::File { path, loading: self.running.get() });
                module.put_constant(self, name, Some(Constant { autoload, ..constant }));
                let required = self.call(self.main, sym!("require"), &[path.value()]);
                let Some(entry) = module.own_constant(name) else { return required.map(|_| None) };
                let is_missing = entry.value.is_undefined();
                let autoload = is_missing.then_some(waiting);
                module.put_constant(self, name, Some(Constant { autoload, ..entry }));
                if required?.is_truthy() && is_missing {
                    module.put_constant(self, name, None);
                    let (file, name) = (path.text(self), module.qualify(self, name));
                    self.warn_verbose(format!("Expected {file} to define {name} but it didn't"))?;
                }
            }
        }
        Ok(module.own_constant(name).filter(|constant| !constant.value.is_undefined()))
    }

    /// The constant and the module that holds it, autoloading as needed.
    pub fn find_constant(&mut self, search: ConstantSearch, name: Symbol) -> Result<Option<(RModule, Constant)>> {
        // The modules stay alive meanwhile, as ancestors of the search's own. An autoload may add to them.
        let mut tried = Vec::new();
        while let Some(module) =
            search.modules(self).into_iter().find(|m| !tried.contains(m) && m.constants.borrow().contains_key(&name))
        {
            if let Some(constant) = self.load_constant(module, name)? {
                return Ok(Some((module, constant)));
            }
            tried.push(module);
        }
        Ok(None)
    }

    /// Whether the constant is there or can be autoloaded, without loading it.
    pub fn is_constant_defined(&self, search: ConstantSearch, name: Symbol) -> bool {
        let available = |constant: &Constant| match constant.autoload {
            Some(Autoload::File { loading, .. }) if constant.value.is_undefined() => loading != self.running.get(),
            Some(Autoload::Spent(_)) => false,
            autoload => autoload.is_some() || !constant.value.is_undefined(),
        };
        let found = search.modules(self).into_iter().find_map(|module| module.own_constant(name).filter(available));
        found.is_some_and(|constant| !(constant.private && matches!(search, ConstantSearch::Scoped(_))))
    }

    /// The value of a constant, or what `const_missing` gives.
    pub fn constant(&mut self, search: ConstantSearch, name: Symbol) -> Result {
        let module = search.module();
        // The default `const_missing` is called only for a TracePoint to see.
        let is_default = |method: Gc<crate::Method>| method.is_builtin() && method.home == self.classes().module;
        let overrides_missing = self.assumptions.tracing.get()
            || !self.find_method(self.class_of(module.value()), sym!("const_missing")).is_some_and(is_default);
        let is_hidden = |constant: &Constant| constant.private && matches!(search, ConstantSearch::Scoped(_));
        match self.find_constant(search, name)? {
            Some((_, constant)) if is_hidden(&constant) && overrides_missing => {}
            Some((owner, constant)) if is_hidden(&constant) => {
                let message = format!("private constant {}::{name} referenced", owner.display_name(self));
                return Err(self.name_error(message, owner, name));
            }
            Some((owner, constant)) if !self.may_access_constant(constant.value) => {
                let owner = owner.display_name(self);
                return Err(self.create_isolation_error(format!(
                    "can not access non-shareable objects in constant {owner}::{name} by non-main Ractor."
                )));
            }
            Some((owner, constant)) => {
                if constant.deprecated {
                    self.warn_deprecated(format!("constant {}::{name} is deprecated", owner.display_name(self)))?;
                }
                return Ok(constant.value);
            }
            None => {
                if !overrides_missing {
                    return Err(self.uninitialized_constant_error(module, name));
                }
            }
        }
        self.call(module.value(), sym!("const_missing"), &[name.into()])
    }

    pub fn uninitialized_constant_error(&mut self, module: RModule, name: Symbol) -> crate::Error {
        let path = match self.call(module.value(), sym!("name"), &[]).map(Value::as_string) {
            _ if module == self.classes().object => name.to_string(),
            Ok(Some(path)) => format!("{}::{name}", path.text(self)),
            _ => format!("{}::{name}", self.inspect_text(module.value()).unwrap_or_else(|_| module.display_name(self))),
        };
        self.name_error(format!("uninitialized constant {path}"), module, name)
    }

    /// The left side of `::`.
    pub fn constant_scope(&mut self, scope: Value) -> Result<RModule> {
        match scope.as_module() {
            Some(module) => Ok(module),
            None => {
                let shown = self.inspect_text(scope)?;
                Err(self.type_error(format!("{shown} is not a class/module")))
            }
        }
    }

    /// Assigns a constant as a program does, but leaves calling `const_added` to the caller.
    pub(crate) fn store_constant(&mut self, module: RModule, name: Symbol, value: Value) -> Result<()> {
        if !self.may_access_constant(value) {
            return Err(
                self.create_isolation_error("can not set constants with non-shareable objects by non-main Ractors")
            );
        }
        self.check_frozen(module)?;
        let mut constant = Constant::new(value, self.source_position());
        if module.own_constant(name).is_some_and(|old| matches!(old.autoload, Some(Autoload::Builtin(_)))) {
            self.load_constant(module, name)?;
        }
        if let Some(old) = module.own_constant(name) {
            (constant.private, constant.deprecated) = (old.private, old.deprecated);
            constant.autoload = old
                .autoload
                .filter(|old| matches!(old, Autoload::File { loading, .. } if *loading == self.running.get()));
            if !old.value.is_undefined() {
                self.warn(format!("already initialized constant {}", module.qualify(self, name)))?;
                if let Some((source, line)) = old.position {
                    let note = format!(":{line}: warning: previous definition of {name} was here\n");
                    self.write_warning(&[&source.path, note.as_bytes()].concat(), None)?;
                }
            }
        }
        module.put_constant(self, name, Some(constant));
        value.as_module().into_iter().for_each(|named| module.christen(self, name, named));
        Ok(())
    }

    pub fn set_constant(&mut self, module: RModule, name: Symbol, value: Value) -> Result<()> {
        self.store_constant(module, name, value)?;
        self.call(module.value(), sym!("const_added"), &[name.into()]).map(drop)
    }
}
