//! What compiled code takes for granted, and which units to discard when that changes.

use foldhash::HashMap;
use jrun_vm::bytecode::Symbol;
use jrun_vm::frame::Function;
use jrun_vm::heap::Liveness;
use jrun_vm::module::ConstantSearch;
use jrun_vm::object::ShapeId;
use jrun_vm::tier::Assumption;
use jrun_vm::{Gc, Heap, Method, RModule, Value};

use super::Unit;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dependency {
    /// The class has this method under the name.
    Method(RModule, Symbol, Option<Gc<Method>>),
    /// No method of this name is defined, removed or refined anywhere.
    Name(Symbol),
    Constant(ConstantSearch, Symbol, Value),
    /// No constant of this name is defined or removed anywhere.
    ConstantName(Symbol),
    StableShape(ShapeId),
    Ancestor(RModule),
    Homes(Gc<Function>),
    Everything,
}

impl Dependency {
    fn assumption(self) -> Assumption {
        match self {
            Self::Method(_, name, _) | Self::Name(name) => Assumption::Method(name),
            Self::Constant(_, name, _) | Self::ConstantName(name) => Assumption::Constant(name),
            Self::StableShape(shape) => Assumption::StableShape(shape),
            Self::Ancestor(module) => Assumption::Ancestor(module.value()),
            Self::Homes(function) => Assumption::Homes(function.value()),
            Self::Everything => Assumption::Everything,
        }
    }

    /// Whether it holds although something of its name has changed, as when another class defines that name.
    pub fn survives(self, heap: &Heap) -> bool {
        match self {
            Self::Method(class, name, method) => heap.find_method(class, name) == method && !heap.may_be_refined(name),
            Self::Constant(search, name, value) => search.settled(heap, name) == Some(value),
            _ => false,
        }
    }

    /// The objects that must stay alive for it to be checked.
    pub fn values(self) -> [Value; 2] {
        match self {
            Self::Method(class, _, method) => [class.value(), method.into()],
            Self::Constant(search, _, value) => [search.module().value(), value],
            Self::Ancestor(module) => [module.value(), Value::NIL],
            _ => [Value::NIL; 2],
        }
    }
}

#[derive(Default)]
pub struct Dependents(HashMap<Assumption, Vec<(Gc<Unit>, Dependency)>>);

impl Dependents {
    pub fn add(&mut self, unit: Gc<Unit>, dependency: Dependency) {
        self.0.entry(dependency.assumption()).or_default().push((unit, dependency));
    }

    pub fn forget_dead(&mut self, liveness: &Liveness<'_>) {
        self.0.retain(|_, dependents| {
            dependents.retain(|(unit, _)| liveness.is_alive(unit.value()));
            !dependents.is_empty()
        });
    }

    pub fn take(&mut self, assumption: Assumption) -> Vec<(Gc<Unit>, Dependency)> {
        if self.0.is_empty() { Vec::new() } else { self.0.remove(&assumption).unwrap_or_default() }
    }
}
