//! A unit of machine code, and the descriptions of the places where it can be left or looked into.
//!
//! These are the data that the compiler writes, the tier keeps and the runtime reads. They know none of the three.

mod dependency;
mod slot;

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

pub use dependency::{Dependency, Dependents};
use jrun_vm::bytecode::Pc;
use jrun_vm::frame::Function;
use jrun_vm::tier::Entry;
use jrun_vm::{Gc, Value};
pub use slot::{Entrance, FunctionData, Slot};

use crate::ir::{Action, ExitReason, Layout, Level, Repr, Scope, ScopeId};

/// Where a value of a frame state is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Dead,
    Constant(Value),
    /// The bits of a Float that is not an immediate.
    Float(u64),
    /// At this offset in the frame's own area, or in the one that exits share.
    Stack {
        offset: i32,
        is_scratch: bool,
        repr: Repr,
    },
    /// The stack record of a level, and the block that it is passing if the value is that.
    Record(usize, Option<Value>),
    /// An index in [`Site::virtuals`].
    Virtual(usize),
}

/// An index in [`Installed::locations`]. The sites of a unit mostly repeat each other's locations, and are many.
pub type LocationId = u16;

pub struct ScopeLayout {
    pub scope: Scope,
    /// Of its record in the frame's area. For a frame that was taken over in a loop, of the record's address.
    pub offset: i32,
}

/// A call or an exit, with what is needed to rebuild the interpreter's frames there.
pub struct Site {
    pub unit: Cell<Option<Gc<Unit>>>,
    pub reason: ExitReason,
    /// For a call through a helper, what to do and on how many words.
    pub action: Option<(Action, usize)>,
    pub levels: Box<[Level]>,
    pub values: Box<[LocationId]>,
    pub virtuals: Vec<(Layout, Box<[LocationId]>)>,
    pub has_result: bool,
    /// The instructions whose guards lead here, each with the fingerprint that its profile had.
    pub origins: Box<[(Gc<Function>, Pc, u32)]>,
    pub is_speculative: bool,
    pub exits: Cell<u32>,
}

/// Machine code, with what the runtime needs to know about it.
pub struct Lowered {
    pub bytes: Vec<u8>,
    /// The code embeds their addresses.
    #[allow(clippy::vec_box)]
    pub sites: Vec<Box<Site>>,
    /// For each call of other compiled code, the offset that it returns to and the index of its site.
    pub returns: Vec<(usize, usize)>,
    pub locations: Box<[Location]>,
    pub scopes: Vec<ScopeLayout>,
    pub areas: [isize; 2],
    /// For a profile: the offsets from which on the code is that of another scope.
    pub scope_starts: Box<[(u32, ScopeId)]>,
    /// The preserving and the interpreting stub, with the first code that a backend makes.
    pub stubs: Option<[Vec<u8>; 2]>,
}

pub struct Installed {
    pub entry: Entry,
    pub place: Range<usize>,
    /// The code embeds their addresses.
    #[allow(clippy::vec_box)]
    sites: Vec<Box<Site>>,
    pub locations: Box<[Location]>,
    pub scopes: Vec<ScopeLayout>,
    /// From the frame pointer to the frame's own area, and to the shared one.
    pub areas: [isize; 2],
    scope_starts: Box<[(u32, ScopeId)]>,
}

impl Installed {
    /// The functions whose code is at `address`, outermost first. Unless it was compiled for a profile, only the first.
    pub fn functions_at(&self, address: usize) -> Vec<Gc<Function>> {
        let offset = (address - self.place.start) as u32;
        let started = &self.scope_starts[..self.scope_starts.partition_point(|start| start.0 < offset)];
        let scope = |id: ScopeId| &self.scopes[id.index()].scope;
        let innermost = scope(started.last().map_or(ScopeId(0), |start| start.1));
        let mut functions: Vec<_> = std::iter::successors(Some(innermost), |inner| inner.caller.map(scope))
            .map(|scope| scope.function)
            .collect();
        functions.reverse();
        functions
    }
}

pub struct Unit {
    pub slot: Rc<Slot>,
    /// In instructions.
    pub size: usize,
    pub is_valid: Cell<bool>,
    pub is_in_queue: Cell<bool>,
    /// What its code embeds, and what its dependencies name.
    roots: Box<[Value]>,
    installed: OnceCell<Installed>,
}

jrun_vm::trace_fields!(Unit: roots);

impl Site {
    #[inline]
    pub fn unit(&self) -> Gc<Unit> {
        self.unit.get().unwrap_or_else(|| unreachable!("code runs only once it is installed"))
    }

    #[inline]
    pub fn scope(&self, level: usize) -> &'static ScopeLayout {
        &self.unit().data().installed().scopes[self.levels[level].scope.index()]
    }

    #[inline]
    pub fn location(&self, id: LocationId) -> Location {
        self.unit().installed().locations[usize::from(id)]
    }

    /// The function and the instruction of the innermost level.
    #[inline]
    pub fn position(&self) -> (Gc<Function>, Pc) {
        let top = self.levels.len() - 1;
        (self.scope(top).scope.function, self.levels[top].pc)
    }
}

impl Unit {
    pub fn new(slot: Rc<Slot>, size: usize, roots: Box<[Value]>) -> Self {
        Self { slot, size, is_valid: Cell::new(true), is_in_queue: Cell::new(true), roots, installed: OnceCell::new() }
    }

    #[inline]
    pub fn installed(&self) -> &Installed {
        self.installed.get().unwrap_or_else(|| unreachable!("code runs only once it is installed"))
    }

    pub fn is_loop_entry(&self) -> bool {
        self.slot.entrance != Entrance::Call
    }

    pub fn name(&self) -> String {
        let place = |function: Gc<Function>, line: i32| {
            let (chunk, prefix) = (&function.chunk, if function.chunk.kind.is_nested() { "block in " } else { "" });
            format!("{prefix}{} ({}:{line})", chunk.label, String::from_utf8_lossy(&chunk.source.path))
        };
        let function = self.slot.function;
        match self.slot.entrance {
            Entrance::Call => place(function, function.chunk.first_line),
            Entrance::Loop { header, block: None } => format!("loop in {}", place(function, function.line(header))),
            Entrance::Loop { block: Some(block), .. } => {
                format!("loop of {} with {}", function.chunk.label, place(block, block.chunk.first_line))
            }
        }
    }

    /// Makes the code the one that the unit's slot enters, and gives its return addresses.
    pub fn activate(
        unit: Gc<Self>,
        place: Range<usize>,
        code: Lowered,
    ) -> impl Iterator<Item = (usize, &'static Site)> {
        let (Lowered { sites, locations, scopes, areas, returns, scope_starts, .. }, start) = (code, place.start);
        sites.iter().for_each(|site| site.unit.set(Some(unit)));
        // SAFETY: every unit is compiled with this signature.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(start) };
        let installed = unit.data().installed.get_or_init(|| Installed {
            entry,
            place,
            sites,
            locations,
            scopes,
            areas,
            scope_starts,
        });
        unit.slot.installed.set(Some(unit));
        if !unit.is_loop_entry() {
            unit.slot.function.entry.set(Some(entry));
        }
        returns.into_iter().map(move |(offset, site)| (start + offset, &*installed.sites[site]))
    }
}
