//! Modules and classes: their ancestors, names, singleton classes and instance layouts.
//!
//! Each module keeps its own *segment* of the ancestor list: its prepends, itself and its includes. The ancestors of a
//! class are its segment followed by those of its superclasses.

mod ancestry;
mod builtin;
mod class_variable;
mod constant;
mod lookup;
mod method;

use std::cell::{Cell, Ref, RefCell};

pub(crate) use ancestry::SubclassIndex;
pub use constant::{Autoload, Constant, ConstantSearch};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jrun_bytecode::{Instruction, Symbol, sym};
pub(crate) use lookup::MethodCache;
pub use method::{Body, DefaultVisibility, Method, Visibility};
use smallvec::SmallVec;

use crate::heap::{Header, Kind, flags};
use crate::object::ShapeId;
use crate::{Gc, Heap, RObject, Result, Trace, Tracer, Value, Vm};

pub type RModule = Gc<Module>;
pub type Table<T> = IndexMap<Symbol, T, RandomState>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleKind {
    Module,
    Class,
    /// The singleton class of this object.
    Singleton(Value),
    /// It refines this module.
    Refinement(RModule),
}

/// How `allocate` makes an instance. A subclass inherits it.
#[derive(Clone, Copy)]
pub enum Allocator {
    Object,
    Native(fn(&Heap, RModule) -> Value),
    Undefined,
}

pub struct Module {
    pub kind: Cell<ModuleKind>,
    /// The full path, and whether it is permanent.
    name: Cell<Option<(Symbol, bool)>>,
    /// What `name` last gave, and for which path.
    pub name_string: Cell<Option<(Symbol, crate::RString)>>,
    superclass: Cell<Option<RModule>>,
    segment: RefCell<SmallVec<RModule, 2>>,
    /// Some other module has it among its ancestors.
    is_mixed_in: Cell<bool>,
    methods: RefCell<Table<Gc<Method>>>,
    /// The built-in methods that are not in the table yet.
    unloaded: RefCell<Vec<builtin::Batch>>,
    pub constants: RefCell<Table<Constant>>,
    class_variables: RefCell<Table<Value>>,
    /// The ancestor that held each class variable, as of a version.
    known_holders: RefCell<foldhash::HashMap<Symbol, (u64, RModule)>>,
    allocator: Cell<Allocator>,
    fields: RefCell<Box<[Symbol]>>,
    /// The shapes with no variables, by their number of inline slots.
    roots: RefCell<SmallVec<(u16, ShapeId), 2>>,
    /// The shape and the inline slots of a new plain instance, once there has been one.
    layout: Cell<(ShapeId, u16)>,
}

impl Trace for Module {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        match self.kind.get() {
            ModuleKind::Singleton(object) => tracer.mark(object),
            ModuleKind::Refinement(target) => target.trace(tracer),
            ModuleKind::Module | ModuleKind::Class => {}
        }
        self.name_string.trace(tracer);
        self.superclass.trace(tracer);
        self.segment.borrow().iter().for_each(|module| module.trace(tracer));
        self.methods.trace(tracer);
        self.constants.trace(tracer);
        self.class_variables.trace(tracer);
    }
}

/// More variables than this go to the overflow, however many a class mentions.
const MOST_INLINE_SLOTS: usize = 240;

/// The key of the root shape that singleton classes get, so that the shape of an ordinary class identifies it.
const SINGLETON_ROOT: u16 = u16::MAX;

impl Module {
    fn with_shape(heap: &Heap, shape: ShapeId, kind: ModuleKind, superclass: Option<RModule>) -> RModule {
        let module = Gc::with_header(
            heap,
            Header::new(shape, Kind::Module, 0, 0),
            Self {
                kind: Cell::new(kind),
                name: Cell::new(None),
                name_string: Cell::new(None),
                superclass: Cell::new(superclass),
                segment: RefCell::default(),
                is_mixed_in: Cell::new(false),
                methods: RefCell::default(),
                unloaded: RefCell::default(),
                constants: RefCell::default(),
                class_variables: RefCell::default(),
                known_holders: RefCell::default(),
                allocator: Cell::new(superclass.map_or(Allocator::Object, |parent| parent.allocator.get())),
                fields: RefCell::new(superclass.map(|parent| parent.fields.borrow().clone()).unwrap_or_default()),
                roots: RefCell::default(),
                layout: Cell::new((ShapeId::NONE, 0)),
            },
        );
        module.segment.borrow_mut().push(module);
        heap.subclass_index.take();
        module
    }

    /// An instance of `class`, which is Module or one of its subclasses.
    pub fn allocate(heap: &Heap, class: RModule, kind: ModuleKind, superclass: Option<RModule>) -> RModule {
        Self::with_shape(heap, class.bare_shape(heap), kind, superclass)
    }

    /// An anonymous class. Every class has its singleton class from the start, since class methods are inherited.
    pub fn allocate_class(heap: &Heap, superclass: RModule) -> RModule {
        let class = Self::with_shape(heap, ShapeId::HIDDEN, ModuleKind::Class, Some(superclass));
        let parent = heap.class_of(superclass.value());
        Self::add_metaclass(heap, class, parent, parent.real_class());
        class
    }

    fn add_metaclass(heap: &Heap, class: RModule, parent: RModule, class_class: RModule) -> RModule {
        let metaclass = Self::allocate(heap, class_class, ModuleKind::Singleton(class.value()), Some(parent));
        class.header().shape.set(metaclass.bare_shape(heap));
        metaclass
    }

    /// BasicObject, Object, Module and Class.
    pub(crate) fn bootstrap(heap: &Heap) -> [RModule; 4] {
        let mut parent = None;
        let classes =
            [(); 4].map(|()| *parent.insert(Self::with_shape(heap, ShapeId::HIDDEN, ModuleKind::Class, parent)));
        classes.iter().fold(classes[3], |parent, &class| Self::add_metaclass(heap, class, parent, classes[3]));
        classes
    }

    #[inline]
    pub fn superclass(&self) -> Option<RModule> {
        self.superclass.get()
    }

    /// Whether it is a class, singleton or not.
    #[inline]
    pub fn is_class(&self) -> bool {
        matches!(self.kind.get(), ModuleKind::Class | ModuleKind::Singleton(_))
    }

    #[inline]
    pub fn is_singleton(&self) -> bool {
        self.attached_object().is_some()
    }

    #[inline]
    pub fn attached_object(&self) -> Option<Value> {
        if let ModuleKind::Singleton(object) = self.kind.get() { Some(object) } else { None }
    }

    pub fn name(&self) -> Option<Symbol> {
        self.name.get().map(|name| name.0)
    }

    /// Its name, if it can be reached by it from Object.
    pub fn permanent_name(&self) -> Option<Symbol> {
        self.name.get().filter(|name| name.1).map(|name| name.0)
    }

    pub fn set_name(&self, name: Option<Symbol>, permanent: bool) {
        self.name.set(name.map(|name| (name, permanent)));
    }

    pub fn allocator(&self) -> Allocator {
        self.allocator.get()
    }

    /// It affects only subclasses that are made later.
    pub fn set_allocator(&self, allocator: Allocator) {
        self.allocator.set(allocator);
    }

    /// The hidden variables that fill the first slots of every instance.
    pub fn fields(&self) -> Ref<'_, [Symbol]> {
        Ref::map(self.fields.borrow(), |fields| &**fields)
    }

    /// It affects only instances and subclasses that are made later.
    pub fn set_fields(&self, fields: &[Symbol]) {
        *self.fields.borrow_mut() = fields.into();
        self.layout.set((ShapeId::NONE, 0));
    }

    /// An instance has outgrown its inline slots, so give the next ones more.
    pub(crate) fn expect_slots(&self, count: usize) {
        let (shape, slots) = self.layout.get();
        if count > slots as usize && count <= MOST_INLINE_SLOTS && shape != ShapeId::NONE {
            self.layout.set((ShapeId::NONE, (count + count / 2).min(MOST_INLINE_SLOTS) as u16));
        }
    }

    pub(crate) fn forget_shapes(&self, heap: &Heap) {
        self.roots.borrow().iter().for_each(|root| heap.shapes.forget(root.1));
    }
}

impl RModule {
    /// Itself, or for a singleton class the nearest superclass that is not one.
    #[inline]
    pub fn real_class(self) -> Self {
        let mut class = self;
        while let Some(parent) = class.superclass().filter(|_| class.is_singleton()) {
            class = parent;
        }
        class
    }

    /// As `Module#to_s` shows it, without calling any method.
    pub fn display_name(self, heap: &Heap) -> String {
        match (self.name(), self.attached_object()) {
            (Some(name), None) => name.to_string(),
            (_, Some(object)) => {
                format!(
                    "#<Class:{}>",
                    object.as_module().map_or_else(|| heap.default_to_s(object), |m| m.display_name(heap))
                )
            }
            (None, None) => heap.default_to_s(self.value()),
        }
    }

    pub(crate) fn root_shape(self, heap: &Heap, inline_slots: u16) -> ShapeId {
        let mut roots = self.roots.borrow_mut();
        roots.iter().find(|root| root.0 == inline_slots).map(|root| root.1).unwrap_or_else(|| {
            let shape = heap.shapes.new_root(self, if inline_slots == SINGLETON_ROOT { 0 } else { inline_slots });
            roots.push((inline_slots, shape));
            shape
        })
    }

    /// The shape of an instance that is not a plain object.
    #[inline]
    pub fn bare_shape(self, heap: &Heap) -> ShapeId {
        self.root_shape(heap, 0)
    }

    pub(crate) fn adopt_bare_shape(self, heap: &Heap, shape: ShapeId) {
        self.roots.borrow_mut().push((0, shape));
        heap.shapes.set_class(shape, Some(self));
    }

    /// The shape of a new plain instance, and its number of inline slots.
    #[inline]
    pub fn instance_layout(self, heap: &Heap) -> (ShapeId, u16) {
        if self.layout.get().0 == ShapeId::NONE {
            self.choose_layout(heap);
        }
        self.layout.get()
    }

    /// Makes room for every variable that the methods of the class assign.
    #[cold]
    fn choose_layout(self, heap: &Heap) {
        if !self.has_ancestor(heap.classes().kernel) && self != heap.classes().side_table {
            // Compiled code takes it that every object has `nil?` for as long as that name has never changed.
            heap.break_assumption(crate::tier::Assumption::Method(sym!("nil?")));
        }
        let mut names = foldhash::HashSet::default();
        for module in self.ancestors().into_iter().take_while(|&module| module != heap.classes().object) {
            for method in module.methods.borrow().values() {
                match method.loaded_body() {
                    Body::Writer(name) => names.extend(name.bytes().starts_with(b"@").then_some(name)),
                    Body::Ruby(function) => collect_assigned_ivars(&function.chunk, &mut names),
                    _ => {}
                }
            }
        }
        let fields = self.fields();
        let slots = (fields.len() + names.len().min(MOST_INLINE_SLOTS)).max(self.layout.get().1 as usize);
        let slots = slots.min(SINGLETON_ROOT as usize - 1) as u16;
        let shape =
            fields.iter().fold(self.root_shape(heap, slots), |shape, &name| heap.shapes.with_variable(shape, name));
        self.layout.set((shape, slots));
    }

    /// Fails if the module, or the object whose singleton class it is, is frozen.
    pub fn check_modifiable(self, vm: &mut Vm) -> Result<()> {
        if !self.value().is_frozen() {
            return Ok(());
        }
        let object = self.attached_object().unwrap_or(self.value());
        let kind = vm.class_name(object);
        let shown = vm.stringify(object)?.text(vm).into_owned();
        let error = vm.error(vm.classes().frozen_error, format!("can't modify frozen {kind}: {shown}"));
        Err(error.with(vm, sym!("receiver"), object))
    }
}

fn collect_assigned_ivars(chunk: &jrun_bytecode::Chunk, names: &mut foldhash::HashSet<Symbol>) {
    names.extend(
        chunk.code.iter().filter_map(|i| if let Instruction::SetIvar { name, .. } = i { Some(*name) } else { None }),
    );
    chunk.children.iter().filter(|child| child.kind.is_nested()).for_each(|child| collect_assigned_ivars(child, names));
}

impl Heap {
    pub fn existing_singleton_class(&self, object: Value) -> Option<RModule> {
        Some(self.class_of(object)).filter(|class| class.attached_object() == Some(object))
    }

    /// The singleton class as a program gets it. That of a class has its own in turn, so that it inherits their methods.
    pub fn visible_singleton_class(&self, object: Value) -> Result<RModule> {
        let singleton = self.singleton_class(object)?;
        if object.as_module().is_some_and(|module| module.is_class()) {
            self.singleton_class(singleton.value())?;
        }
        Ok(singleton)
    }

    pub fn singleton_class(&self, object: Value) -> Result<RModule> {
        if let Some(existing) = self.existing_singleton_class(object) {
            return Ok(existing);
        }
        if matches!(object, Value::NIL | Value::TRUE | Value::FALSE) {
            return Ok(self.class_of(object));
        }
        let is_interned = object.as_string().is_some_and(|string| object.is_frozen() && string.is_interned(self));
        if !object.is_pointer() || object.is_integer() || object.is_kind(Kind::Float) || is_interned {
            return Err(self.type_error("can't define singleton"));
        }
        let parent = match object.as_module().and_then(|class| class.superclass()) {
            Some(superclass) => self.singleton_class(superclass.value())?,
            None => self.class_of(object),
        };
        // It answers to the class methods of its superclass.
        let shape = self.class_of(parent.value()).root_shape(self, SINGLETON_ROOT);
        let singleton = Module::with_shape(self, shape, ModuleKind::Singleton(object), Some(parent));
        singleton.header().set(flags::FROZEN, object.is_frozen());
        self.set_class(object, singleton);
        Ok(singleton)
    }
}

impl Vm {
    /// `class.allocate`
    #[inline]
    pub fn allocate_instance(&self, class: RModule) -> Result {
        match class.allocator() {
            _ if class.is_singleton() => Err(self.type_error("can't create instance of singleton class")),
            Allocator::Object => Ok(RObject::new(self, class).value()),
            Allocator::Native(allocate) => Ok(allocate(self, class)),
            Allocator::Undefined => {
                Err(self.type_error(format!("allocator undefined for {}", class.display_name(self))))
            }
        }
    }

    /// `superclass` as a class that may have subclasses.
    pub fn check_inheritable(&self, superclass: Value) -> Result<RModule> {
        match superclass.as_module().filter(|module| module.is_class()) {
            Some(class) if class.is_singleton() => Err(self.type_error("can't make subclass of singleton class")),
            Some(class) if class == self.classes().class => Err(self.type_error("can't make subclass of Class")),
            Some(class) => Ok(class),
            None => {
                let given = match superclass {
                    Value::NIL | Value::TRUE | Value::FALSE => self.type_name(superclass),
                    _ => format!("an instance of {}", self.class_name(superclass)),
                };
                Err(self.type_error(format!("superclass must be an instance of Class (given {given})")))
            }
        }
    }
}
