//! What a profile calls methods and blocks.

use std::rc::Rc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jrun_bytecode::{Chunk, ChunkKind, Symbol};

use super::Chore;
use crate::frame::Function;
use crate::{Gc, Heap, Method, RModule};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub path: String,
    pub line: i32,
}

impl Place {
    pub(super) fn in_function(function: &Function, line: i32) -> Self {
        Self { path: String::from_utf8_lossy(&function.chunk.source.path).into_owned(), line }
    }
}

/// A method, a block or a chore. The runtime's own have no place.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Routine {
    pub name: String,
    pub place: Option<Place>,
}

#[derive(Default)]
pub(super) struct Names {
    routines: IndexSet<Routine, RandomState>,
    /// Holding the chunk keeps its address from being reused.
    of_chunks: HashMap<*const Chunk, (Rc<Chunk>, usize)>,
}

fn qualified(heap: &Heap, owner: RModule, name: Symbol) -> String {
    match owner.attached_object() {
        Some(object) => {
            object.as_module().map_or(name.to_string(), |module| format!("{}.{name}", module.display_name(heap)))
        }
        None => format!("{}#{name}", owner.display_name(heap)),
    }
}

pub(super) fn label_of_native(heap: &Heap, method: Gc<Method>) -> String {
    qualified(heap, method.home, method.original_name)
}

/// A sample of compiled code does not show which method ran a function, so its owner is sought where it is written.
pub(super) fn label_of(heap: &Heap, function: Gc<Function>) -> String {
    let (chunk, module) = (&function.chunk, function.lexical.module);
    let owner = [module, heap.class_of(module.value())].into_iter().find(|owner| owner.has_loaded_method(chunk.label));
    let name = owner.map_or(chunk.label.to_string(), |owner| qualified(heap, owner, chunk.label));
    match chunk.kind {
        ChunkKind::Block => format!("block in {name}"),
        ChunkKind::Eval => format!("eval in {name}"),
        _ => name,
    }
}

impl Names {
    pub(crate) fn of_function(&mut self, heap: &Heap, function: Gc<Function>) -> usize {
        let name = || {
            let place = (!function.is_builtin()).then(|| Place::in_function(&function, function.chunk.first_line));
            (function.chunk.clone(), self.routines.insert_full(Routine { name: label_of(heap, function), place }).0)
        };
        self.of_chunks.entry(Rc::as_ptr(&function.chunk)).or_insert_with(name).1
    }

    pub(crate) fn of_native(&mut self, heap: &Heap, method: Gc<Method>) -> usize {
        self.routines.insert_full(Routine { name: label_of_native(heap, method), place: None }).0
    }

    pub(crate) fn of_chore(&mut self, chore: Chore) -> usize {
        let name = if chore == Chore::Collecting { "(garbage collection)" } else { "(compilation)" };
        self.routines.insert_full(Routine { name: name.to_owned(), place: None }).0
    }

    pub(crate) fn into_routines(self) -> Vec<Routine> {
        self.routines.into_iter().collect()
    }
}
