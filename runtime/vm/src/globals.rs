//! Global variables.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use jrun_bytecode::{MatchPart, Symbol, sym};

use crate::{Gc, RArray, Result, Trace, Tracer, Value, Vm};

pub type Getter = fn(&mut Vm, Symbol) -> Result;
pub type Setter = fn(&mut Vm, Symbol, Value) -> Result<()>;

/// One variable, which aliases share.
pub struct Global {
    /// Undefined until it is assigned.
    pub value: Cell<Value>,
    /// For a special variable. Without a setter it is read-only.
    pub accessors: Cell<Option<(Getter, Option<Setter>)>>,
    /// The callbacks of `trace_var`.
    pub observers: Cell<Option<RArray>>,
    /// Whether Ractors other than the main one may access it.
    pub is_unrestricted: Cell<bool>,
}

crate::trace_fields!(Global: value, observers);

#[derive(Default)]
pub(crate) struct Globals(RefCell<HashMap<Symbol, Gc<Global>>>);

impl Trace for Globals {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.trace(tracer);
    }
}

impl Vm {
    pub fn global_variable(&self, name: Symbol) -> Gc<Global> {
        let unset = || Global {
            value: Cell::new(Value::UNDEFINED),
            accessors: Cell::new(None),
            observers: Cell::new(None),
            is_unrestricted: Cell::new(false),
        };
        *self.globals.0.borrow_mut().entry(name).or_insert_with(|| Gc::hidden(self, unset()))
    }

    pub fn global_names(&self) -> Vec<Symbol> {
        self.globals.0.borrow().keys().copied().collect()
    }

    /// Defines a special variable. The accessors get the name that the program used.
    pub fn define_global(&self, name: &str, getter: Getter, setter: Option<Setter>) {
        self.global_variable(Symbol::new(name)).accessors.set(Some((getter, setter)));
    }

    pub fn alias_global(&self, new: Symbol, old: Symbol) {
        let variable = self.global_variable(old);
        let match_part: Option<Getter> = match old.bytes() {
            b"$&" => Some(|vm, _| vm.match_part(MatchPart::Group(0))),
            b"$`" => Some(|vm, _| vm.match_part(MatchPart::Before)),
            b"$'" => Some(|vm, _| vm.match_part(MatchPart::After)),
            b"$+" => Some(|vm, _| vm.match_part(MatchPart::LastGroup)),
            _ => None,
        };
        variable.accessors.update(|accessors| match_part.map(|getter| (getter, None)).or(accessors));
        self.globals.0.borrow_mut().insert(new, variable);
        self.break_assumption(crate::tier::Assumption::Everything);
    }

    /// `$1`, `$&` and the like, which have no entry unless they are aliased.
    pub(crate) fn match_part(&mut self, part: MatchPart) -> Result {
        match (self.last_match().non_nil(), self.hooks.match_part) {
            (Some(found), Some(hook)) => hook(self, found, part),
            _ => Ok(Value::NIL),
        }
    }

    pub(crate) fn is_global_defined(&self, name: Symbol) -> bool {
        let variable = self.global_variable(name);
        variable.accessors.get().is_some() || !variable.value.get().is_undefined()
    }

    pub fn global(&mut self, name: Symbol) -> Result {
        let variable = self.global_variable(name);
        match (variable.accessors.get(), variable.value.get().defined()) {
            (Some((getter, _)), _) => getter(self, name),
            (None, Some(value)) => Ok(value),
            (None, None) => self.warn_verbose(format!("global variable '{name}' not initialized")).map(|()| Value::NIL),
        }
    }

    pub fn set_global(&mut self, name: Symbol, value: Value) -> Result<()> {
        let variable = self.global_variable(name);
        match variable.accessors.get() {
            Some((_, Some(setter))) => setter(self, name, value)?,
            Some((_, None)) => {
                return Err(self.name_error(format!("{name} is a read-only variable"), Value::NIL, name));
            }
            None => variable.write(self).value.set(value),
        }
        let Some(observers) = variable.observers.get() else { return Ok(()) };
        // An observer may assign the variable again, which is not observed.
        let notify = |vm: &mut Self| {
            observers.iter().try_for_each(|observer| match observer.as_string() {
                Some(_) => vm.call(vm.main, sym!("eval"), &[observer]).map(drop),
                None => vm.call(observer, sym!("call"), &[value]).map(drop),
            })
        };
        self.guard_recursion(sym!("trace_var"), variable.value(), Value::NIL, notify).map(drop)
    }
}
