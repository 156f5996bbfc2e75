//! The two environments of running code besides its locals: the static [`Lexical`] and the dynamic [`Context`].

use std::cell::{Cell, RefCell};

use crate::module::DefaultVisibility;
use crate::{Gc, Heap, Method, RModule, Result, Trace, Tracer, Value};

/// The chain of `class` and `module` bodies around some code, for constants, class variables and refinements.
pub struct Lexical {
    pub module: RModule,
    pub parent: Option<Gc<Lexical>>,
    /// In text given to `instance_eval`, the receiver's class, whose constants come right after those of `module`.
    pub receiver_class: Option<RModule>,
    /// Whether `instance_eval` opened it. `module` is then the receiver's class if that cannot have a singleton class.
    pub is_instance_eval: bool,
    /// Each refinement that is active here, oldest first, with the first line that sees it.
    pub refinements: RefCell<Vec<(i32, RModule)>>,
}

crate::trace_fields!(Lexical: module, parent, receiver_class, refinements);

impl Lexical {
    /// It inherits the refinements that are active in `parent` now.
    pub fn new(heap: &Heap, module: RModule, parent: Option<Gc<Self>>) -> Gc<Self> {
        Gc::hidden(heap, Self::nest(module, parent))
    }

    /// Creates the scope of text that is given to `instance_eval`.
    pub fn for_instance_eval(
        heap: &Heap,
        module: RModule,
        parent: Gc<Self>,
        receiver_class: Option<RModule>,
    ) -> Gc<Self> {
        Gc::hidden(heap, Self { receiver_class, is_instance_eval: true, ..Self::nest(module, Some(parent)) })
    }

    fn nest(module: RModule, parent: Option<Gc<Self>>) -> Self {
        let inherited = parent.iter().flat_map(|parent| parent.refinements.borrow().clone());
        let refinements = RefCell::new(inherited.map(|(_, refinement)| (i32::MIN, refinement)).collect());
        Self { module, parent, receiver_class: None, is_instance_eval: false, refinements }
    }

    /// A scope in the same place, with the refinements that are active at `line`.
    pub fn copy_at(&self, heap: &Heap, line: i32) -> Gc<Self> {
        let active = self.refinements.borrow().iter().filter(|r| r.0 <= line).map(|r| (i32::MIN, r.1)).collect();
        Gc::hidden(heap, Self { refinements: RefCell::new(active), ..*self })
    }

    /// `Module.nesting`: innermost first, without the top level.
    pub fn nesting(&self) -> impl Iterator<Item = RModule> {
        self.bodies().map(|scope| scope.module)
    }

    /// The modules whose own constants come before any inherited one.
    pub(crate) fn constant_holders(&self) -> impl Iterator<Item = RModule> {
        self.bodies().flat_map(|scope| [scope.module].into_iter().chain(scope.receiver_class))
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.map(Gc::data)).filter(|scope| scope.parent.is_some())
    }
}

/// Where `def` puts a method.
#[derive(Clone, Copy)]
pub enum Definee {
    Module(RModule),
    /// As under `instance_eval`. The singleton class is made only if it is needed.
    SingletonOf(Value),
}

impl Definee {
    pub fn module(self, heap: &Heap) -> Result<RModule> {
        match self {
            Self::Module(module) => Ok(module),
            Self::SingletonOf(object) => heap.singleton_class(object),
        }
    }
}

impl Trace for Definee {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark(match *self {
            Self::Module(module) => module.value(),
            Self::SingletonOf(object) => object,
        });
    }
}

/// What a frame was called as. A block shares the context of its parent unless it is run by `instance_eval` or the like.
pub struct Context {
    pub method: Option<Gc<Method>>,
    pub definee: Definee,
    /// What `private` and its kin have chosen for the methods that follow.
    pub default_visibility: Cell<DefaultVisibility>,
    /// It is a method's own, shared by all its calls, so its default visibility stays public.
    pub is_shared: bool,
}

crate::trace_fields!(Context: method, definee);

impl Context {
    pub fn for_body(heap: &Heap, module: RModule) -> Gc<Self> {
        Self::new(heap, None, Definee::Module(module), false)
    }

    pub fn new(heap: &Heap, method: Option<Gc<Method>>, definee: Definee, is_shared: bool) -> Gc<Self> {
        Gc::hidden(heap, Self { method, definee, default_visibility: Cell::new(DefaultVisibility::Public), is_shared })
    }
}
