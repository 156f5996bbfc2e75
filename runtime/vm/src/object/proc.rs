//! Procs: blocks as objects.

use std::cell::Cell;

use jrun_bytecode::Symbol;

use super::ShapeId;
use crate::frame::{Context, Function, Record};
use crate::heap::{GcCell, Header, Kind};
use crate::{Arguments, Gc, Heap, Result, Trace, Tracer, Value, Vm};

/// The code of a Proc that is written in Rust. It gets the value that the Proc was made with.
pub type NativeProc = fn(&mut Vm, Value, Arguments<'_>) -> Result;

#[derive(Clone, Copy)]
pub enum ProcBody {
    /// A block, in [`Proc::block`].
    Block,
    /// `&:name`
    Symbol(Symbol),
    Native {
        call: NativeProc,
        data: Value,
        lambda: bool,
        arity: i32,
    },
}

/// A block with its environment. `record` is in the heap.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ProcBlock {
    pub function: Gc<Function>,
    pub record: Record,
}

#[repr(C)]
pub struct Proc {
    /// The function of `block` once more, where compiled code can tell that there is none.
    pub function: Option<Gc<Function>>,
    pub block: Option<ProcBlock>,
    pub body: Cell<ProcBody>,
}

pub type RProc = Gc<Proc>;

impl Trace for Proc {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        if let Some(block) = self.block {
            tracer.mark_all(&[block.function.value(), block.record.value()]);
        }
        if let ProcBody::Native { data, .. } = self.body.get() {
            tracer.mark(data);
        }
    }
}

const SYMBOL_PROC_CACHE_SIZE: usize = 32;

/// A direct-mapped cache of the Procs of Symbols.
#[derive(Default)]
struct SymbolProcCache([Option<RProc>; SYMBOL_PROC_CACHE_SIZE]);

impl Trace for SymbolProcCache {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.0.iter().flatten().for_each(|cached| tracer.mark(cached.value()));
    }
}

impl Proc {
    fn allocate(heap: &Heap, block: Option<ProcBlock>, body: ProcBody) -> RProc {
        Gc::with_header(
            heap,
            Header::new(ShapeId::PROC, Kind::Proc, 0, 0),
            Self { function: block.map(|block| block.function), block, body: Cell::new(body) },
        )
    }

    /// `record` is in the heap.
    #[inline]
    pub fn of_block(heap: &Heap, function: Gc<Function>, record: Record) -> RProc {
        Self::allocate(heap, Some(ProcBlock { function, record }), ProcBody::Block)
    }

    /// Any other kind than a block.
    pub fn of_body(heap: &Heap, body: ProcBody) -> RProc {
        Self::allocate(heap, None, body)
    }

    /// Returns the Proc of `&:name`, which is the same object for as long as it stays cached.
    pub fn of_symbol(heap: &Heap, name: Symbol) -> RProc {
        let cache = heap.state::<SymbolProcCache>();
        let index = name.id() as usize % SYMBOL_PROC_CACHE_SIZE;
        let cached = cache.get(heap).0[index];
        if let Some(cached) = cached
            && matches!(cached.body.get(), ProcBody::Symbol(cached_name) if cached_name == name)
        {
            return cached;
        }
        let created = Self::of_body(heap, ProcBody::Symbol(name));
        cache.get_mut(heap).0[index] = Some(created);
        created
    }

    /// A new Proc with the same code and environment.
    pub fn copy(&self, heap: &Heap) -> RProc {
        Self::allocate(heap, self.block, self.body.get())
    }

    pub fn is_lambda(&self) -> bool {
        match self.body.get() {
            ProcBody::Block => self.block.is_some_and(|block| block.function.is_lambda),
            ProcBody::Symbol(_) => true,
            ProcBody::Native { lambda, .. } => lambda,
        }
    }

    /// The `self` and the context that the block was made with.
    pub fn environment(&self) -> Option<(Value, Gc<Context>)> {
        self.block.map(|block| (block.record.self_value(), block.record.context()))
    }
}

impl RProc {
    /// Makes a Proc of a block see `record`, which is a copy of its environment in the heap.
    pub fn replace_environment(self, heap: &Heap, record: Record) {
        let block = self.block.map(|block| ProcBlock { record, ..block });
        heap.remember(self.header());
        // SAFETY: the handle addresses a live cell of this type. Readers copy the field, and keep no reference to it.
        unsafe { (&raw mut (*(self.value().bits() as *mut GcCell<Proc>)).data.block).write(block) };
    }
}

impl Value {
    #[inline(always)]
    pub fn as_proc(self) -> Option<RProc> {
        // SAFETY: the kind says what the cell is.
        self.is_kind(Kind::Proc).then(|| unsafe { Gc::from_value(self) })
    }
}
