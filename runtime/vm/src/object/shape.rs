//! Shapes: an object's class, and the map from its instance variables to its slots.
//!
//! Objects of one class that gained the same variables in the same order share a shape, so one comparison serves both
//! a method cache and a variable access.
//!
//! Invariant: a shape never changes. Adding a variable, freezing a plain object or giving it a singleton class moves
//! the object to another shape.
//!
//! Invariant: an id is reused only after its class has died and the interpreter's caches have forgotten it. Compiled code
//! keeps alive the class of every shape that it embeds.

use std::cell::{Cell, RefCell, UnsafeCell};

use foldhash::HashMap;
use jrun_bytecode::Symbol;
use smallvec::SmallVec;

use crate::tier::Assumption;
use crate::{Heap, RModule, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
#[repr(transparent)]
pub struct ShapeId(pub u32);

impl ShapeId {
    /// Cells that Ruby code never sees.
    pub const HIDDEN: Self = Self(0);
    pub const FIXNUM: Self = Self(1);
    /// Immediate and heap Floats alike.
    pub const FLOAT: Self = Self(2);
    pub const SYMBOL: Self = Self(3);
    pub const NIL: Self = Self(4);
    pub const TRUE: Self = Self(5);
    pub const FALSE: Self = Self(6);
    pub const BIG_INTEGER: Self = Self(7);
    /// A block that is not a Proc yet.
    pub const STACK_BLOCK: Self = Self(8);
    // Direct instances of these classes, with no singleton class.
    pub const ARRAY: Self = Self(9);
    pub const STRING: Self = Self(10);
    pub const HASH: Self = Self(11);
    pub const PROC: Self = Self(12);
    const FIXED_COUNT: usize = 13;
    /// What an empty cache holds: no value has it.
    pub const NONE: Self = Self(u32::MAX);
}

/// How a shape differs from its parent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Add(Symbol),
    Freeze,
}

#[derive(Default)]
struct Shape {
    origin: Option<(ShapeId, Step)>,
    slot_count: u32,
    inline_slots: u16,
    /// Some object has had this shape and then another.
    unstable: bool,
    children: SmallVec<ShapeId, 2>,
}

const LOOKUP_CACHE_SIZE: usize = 512;
const MOST_SEARCHED_CHILDREN: usize = 8;
/// Clearing the caches visits every function, so it waits until this many ids can be reused.
const FEWEST_RECYCLED: usize = 256;
/// The shapes of a class go only with it, so a program that makes up the names of variables without end must be stopped.
const MOST_SHAPES: usize = 1 << 26;

pub struct Shapes {
    /// Apart from the rest because dispatch and marking read it for every object. None once the class is collected.
    classes: UnsafeCell<Vec<Option<RModule>>>,
    shapes: RefCell<Vec<Shape>>,
    /// The steps from the shapes that have more children than are worth searching.
    crowded: RefCell<HashMap<(ShapeId, Step), ShapeId>>,
    /// The ids whose class has died, which a cache may still hold, and those that none holds.
    dead: RefCell<Vec<ShapeId>>,
    free: RefCell<Vec<ShapeId>>,
    lookups: [Cell<(ShapeId, Symbol, Option<u32>)>; LOOKUP_CACHE_SIZE],
}

impl Default for Shapes {
    fn default() -> Self {
        Self {
            classes: UnsafeCell::new(vec![None; ShapeId::FIXED_COUNT]),
            shapes: RefCell::new((0..ShapeId::FIXED_COUNT).map(|_| Shape::default()).collect()),
            crowded: RefCell::default(),
            dead: RefCell::default(),
            free: RefCell::default(),
            lookups: std::array::from_fn(|_| Cell::new((ShapeId::NONE, Symbol::from_id(0), None))),
        }
    }
}

impl Shapes {
    #[inline(always)]
    fn with_classes<T>(&self, access: impl FnOnce(&mut Vec<Option<RModule>>) -> T) -> T {
        // SAFETY: no closure in this file re-enters, and no reference leaves one.
        access(unsafe { &mut *self.classes.get() })
    }

    /// The class, or singleton class, of objects with this shape. A shape from a profile may have outlived it.
    #[inline(always)]
    pub fn class_if_alive(&self, shape: ShapeId) -> Option<RModule> {
        self.with_classes(|classes| classes.get(shape.0 as usize).copied().flatten())
    }

    pub(crate) fn set_class(&self, shape: ShapeId, class: Option<RModule>) {
        self.with_classes(|classes| classes[shape.0 as usize] = class);
    }

    fn add(&self, class: Option<RModule>, shape: Shape) -> ShapeId {
        let mut shapes = self.shapes.borrow_mut();
        let id = self.free.borrow_mut().pop().unwrap_or_else(|| {
            if shapes.len() == MOST_SHAPES {
                crate::heap::out_of_memory();
            }
            self.with_classes(|classes| classes.push(None));
            shapes.push(Shape::default());
            ShapeId(shapes.len() as u32 - 1)
        });
        shapes[id.0 as usize] = shape;
        self.set_class(id, class);
        id
    }

    pub(crate) fn new_root(&self, class: RModule, inline_slots: u16) -> ShapeId {
        self.add(Some(class), Shape { inline_slots, ..Shape::default() })
    }

    fn child(&self, parent: ShapeId, step: Step) -> ShapeId {
        let child = {
            let shapes = self.shapes.borrow();
            let shape = &shapes[parent.0 as usize];
            let mut searched = shape.children.iter().copied().take(MOST_SEARCHED_CHILDREN);
            let known = searched.find(|child| shapes[child.0 as usize].origin == Some((parent, step)));
            if let Some(known) = known.or_else(|| self.crowded.borrow().get(&(parent, step)).copied()) {
                return known;
            }
            let slot_count = shape.slot_count + u32::from(step != Step::Freeze);
            Shape { origin: Some((parent, step)), slot_count, inline_slots: shape.inline_slots, ..Shape::default() }
        };
        let child = self.add(self.class_if_alive(parent), child);
        let children = &mut self.shapes.borrow_mut()[parent.0 as usize].children;
        children.push(child);
        if children.len() > MOST_SEARCHED_CHILDREN {
            self.crowded.borrow_mut().insert((parent, step), child);
        }
        child
    }

    pub fn with_variable(&self, shape: ShapeId, name: Symbol) -> ShapeId {
        self.child(shape, Step::Add(name))
    }

    pub fn frozen(&self, shape: ShapeId) -> ShapeId {
        if self.is_frozen(shape) { shape } else { self.child(shape, Step::Freeze) }
    }

    /// Only plain objects show in their shape that they are frozen.
    pub fn is_frozen(&self, shape: ShapeId) -> bool {
        matches!(self.shapes.borrow()[shape.0 as usize].origin, Some((_, Step::Freeze)))
    }

    /// Whether no object has ever left this shape.
    pub fn is_stable(&self, shape: ShapeId) -> bool {
        !self.shapes.borrow()[shape.0 as usize].unstable
    }

    pub fn slot_count(&self, shape: ShapeId) -> usize {
        self.shapes.borrow()[shape.0 as usize].slot_count as usize
    }

    /// How many slots lie in the object itself. It is zero for all but plain objects.
    pub fn inline_slots(&self, shape: ShapeId) -> usize {
        self.shapes.borrow()[shape.0 as usize].inline_slots as usize
    }

    #[inline]
    pub fn slot_of(&self, shape: ShapeId, name: Symbol) -> Option<usize> {
        let cached = &self.lookups[(shape.0.wrapping_mul(31) ^ name.id()) as usize % LOOKUP_CACHE_SIZE];
        if (cached.get().0, cached.get().1) != (shape, name) {
            cached.set((shape, name, self.search(shape, name)));
        }
        cached.get().2.map(|slot| slot as usize)
    }

    fn search(&self, mut shape: ShapeId, name: Symbol) -> Option<u32> {
        let shapes = self.shapes.borrow();
        loop {
            let (parent, step) = shapes[shape.0 as usize].origin?;
            if step == Step::Add(name) {
                return Some(shapes[parent.0 as usize].slot_count);
            }
            shape = parent;
        }
    }

    /// The names of the slots, in order.
    pub fn names(&self, shape: ShapeId) -> Vec<Symbol> {
        let shapes = self.shapes.borrow();
        let steps = std::iter::successors(shapes[shape.0 as usize].origin, |step| shapes[step.0.0 as usize].origin);
        let mut names: Vec<_> =
            steps.filter_map(|step| if let Step::Add(name) = step.1 { Some(name) } else { None }).collect();
        names.reverse();
        names
    }

    /// Detaches a root and all its descendants from their class, which has died.
    pub(crate) fn forget(&self, root: ShapeId) {
        let mut pending = SmallVec::<ShapeId, 8>::from([root]);
        while let Some(shape) = pending.pop() {
            self.set_class(shape, None);
            self.dead.borrow_mut().push(shape);
            let Shape { children, origin, .. } = &mut self.shapes.borrow_mut()[shape.0 as usize];
            pending.extend(std::mem::take(children));
            origin.iter().for_each(|origin| _ = self.crowded.borrow_mut().remove(origin));
        }
    }
}

impl Heap {
    /// Makes the ids of dead shapes available again, if there are enough.
    pub(crate) fn recycle_shapes(&self) {
        let shapes = &self.shapes;
        if shapes.dead.borrow().len() >= FEWEST_RECYCLED {
            (self.tiers().forget_dead_shapes)(self);
            shapes.lookups.iter().for_each(|lookup| lookup.update(|(_, name, _)| (ShapeId::NONE, name, None)));
            shapes.free.borrow_mut().append(&mut shapes.dead.borrow_mut());
        }
    }

    /// Notes that objects may leave `shape`, which compiled code may have assumed that none does.
    pub fn destabilize(&self, shape: ShapeId) {
        if !std::mem::replace(&mut self.shapes.shapes.borrow_mut()[shape.0 as usize].unstable, true) {
            self.break_assumption(Assumption::StableShape(shape));
        }
    }
}

impl Value {
    #[inline(always)]
    pub fn shape(self) -> ShapeId {
        match self.header() {
            Some(header) => header.shape.get(),
            None if self.is_fixnum() => ShapeId::FIXNUM,
            None if self.is_flonum() => ShapeId::FLOAT,
            None if self.is_symbol() => ShapeId::SYMBOL,
            None if self == Self::TRUE => ShapeId::TRUE,
            None if self == Self::FALSE => ShapeId::FALSE,
            None => ShapeId::NIL,
        }
    }
}
