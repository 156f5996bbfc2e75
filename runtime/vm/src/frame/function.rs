//! A function is a chunk in one lexical scope, with everything that running it has taught the tiers.
//!
//! A class body that runs twice makes two functions, and so does a block that is used both as a lambda and not. So
//! constant lookup and the meaning of `return` are fixed for each.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use jrun_bytecode::{ChildIndex, Chunk, ChunkKind, KeywordRest, Pc};

use super::{FrameCell, Lexical};
use crate::tier::{Assumption, Entry};
use crate::{Boxing, Gc, Heap, TierChoice, Trace, Tracer, Value};

/// What a tier keeps about a function. Storing a value in it takes the function's write barrier.
pub trait TierData: Any {
    fn trace(&self, tracer: &mut Tracer<'_>);
}

/// Where the locals of a function's frames have needed to live so far. It only ever rises.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Homes {
    /// No record has left the stack, so compiled code keeps even captured locals in registers.
    Stack,
    /// A block has become a Proc, so captured locals are kept in the record.
    Heap,
    /// Something has reached into a frame, so all locals are kept in a heap record.
    Boxed,
}

#[repr(C)]
pub struct Function {
    /// Its compiled code, if there is any.
    pub entry: Cell<Option<Entry>>,
    /// The address of the interpreter's first instruction, or zero before the first call.
    pub code: Cell<usize>,
    /// Calls and loop iterations left until the compiled tier is told.
    pub countdown: Cell<i32>,
    /// The bytes of an interpreted frame.
    pub frame_size: u32,
    /// The number of arguments that need no binding but a copy, or `u16::MAX` if no number does.
    pub plain_arity: u16,
    /// The index of the first slot that is not a parameter, and of the first that is not a local.
    pub parameter_end: u16,
    pub local_end: u16,
    pub is_lambda: bool,
    /// The interpreter moves each of its frames to the heap at once.
    pub starts_boxed: bool,
    pub homes: Cell<Homes>,
    pub ruby2_keywords: Cell<bool>,
    pub chunk: Rc<Chunk>,
    pub lexical: Gc<Lexical>,
    children: Box<[Cell<Option<Gc<Function>>>]>,
    lambda: Cell<Option<Gc<Function>>>,
    /// The literals' objects, then the cells of `GetOnce`. Each is undefined until it is needed.
    pub cells: Box<[Cell<Value>]>,
    pub interpreter_data: OnceCell<Box<dyn TierData>>,
    pub compiler_data: OnceCell<Box<dyn TierData>>,
}

impl Trace for Function {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.lexical.trace(tracer);
        self.children.trace(tracer);
        self.lambda.trace(tracer);
        self.cells.trace(tracer);
        [&self.interpreter_data, &self.compiler_data]
            .into_iter()
            .flat_map(OnceCell::get)
            .for_each(|data| data.trace(tracer));
    }
}

impl Function {
    pub fn new(heap: &Heap, chunk: Rc<Chunk>, lexical: Gc<Lexical>, is_lambda: bool) -> Gc<Self> {
        let parameters = &chunk.parameters;
        let starts_boxed = heap.options.boxing == Boxing::All;
        let boxed = starts_boxed || chunk.boxing_hint.is_some() || chunk.kind == ChunkKind::Eval;
        let spreads_one = parameters.spreads && !is_lambda && parameters.required == 1;
        Gc::hidden(
            heap,
            Self {
                entry: Cell::new(None),
                code: Cell::new(0),
                countdown: Cell::new(Self::first_countdown(heap)),
                frame_size: (size_of::<FrameCell>() + chunk.window_size as usize * 8) as u32,
                plain_arity: if parameters.is_plain() && !spreads_one { parameters.required } else { u16::MAX },
                parameter_end: 1 + parameters.slots() as u16,
                local_end: chunk.local_end() as u16,
                is_lambda,
                starts_boxed,
                homes: Cell::new(if boxed { Homes::Boxed } else { Homes::Stack }),
                ruby2_keywords: Cell::new(false),
                children: chunk.children.iter().map(|_| Cell::new(None)).collect(),
                lambda: Cell::new(None),
                cells: vec![Cell::new(Value::UNDEFINED); chunk.literals.len() + chunk.once_cells as usize].into(),
                interpreter_data: OnceCell::new(),
                compiler_data: OnceCell::new(),
                chunk,
                lexical,
            },
        )
    }

    pub fn first_countdown(heap: &Heap) -> i32 {
        match heap.options.tier {
            TierChoice::Auto => heap.options.threshold.try_into().unwrap_or(i32::MAX),
            TierChoice::Interpreter => i32::MAX,
            TierChoice::Compiled => 1,
        }
    }

    #[inline]
    pub fn line(&self, pc: Pc) -> i32 {
        self.chunk.positions.get(pc as usize).map_or(self.chunk.first_line, |position| position.line)
    }

    #[inline]
    pub fn is_builtin(&self) -> bool {
        self.chunk.source.builtin
    }

    /// Whether missing and surplus arguments are errors.
    #[inline]
    pub fn is_strict(&self) -> bool {
        self.is_lambda || self.chunk.kind != ChunkKind::Block
    }

    pub fn arity(&self) -> i32 {
        let parameters = &self.chunk.parameters;
        let required = i32::from(parameters.required + parameters.post);
        let needs_keyword = parameters.keywords.iter().any(|keyword| keyword.required);
        let has_keywords = !parameters.keywords.is_empty() || parameters.keyword_rest == KeywordRest::Collect;
        let optional = parameters.optional > 0 || (has_keywords && !needs_keyword);
        let least = required + i32::from(needs_keyword);
        if parameters.packs {
            -1
        } else if !(parameters.rest || optional && self.is_strict()) {
            least
        } else if self.is_builtin() && self.chunk.kind == ChunkKind::Method {
            -1
        } else {
            -least - 1
        }
    }
}

impl Gc<Function> {
    /// The block or method that is written at this index in the function.
    #[inline]
    pub fn child(self, heap: &Heap, index: ChildIndex) -> Self {
        self.children[index as usize].get().unwrap_or_else(|| {
            let child = Function::new(heap, self.chunk.children[index as usize].clone(), self.lexical, false);
            self.write(heap).children[index as usize].set(Some(child));
            child
        })
    }

    /// The same block as a lambda.
    pub(crate) fn as_lambda(self, heap: &Heap) -> Self {
        self.lambda.get().or(self.is_lambda.then_some(self)).unwrap_or_else(|| {
            let lambda = Function::new(heap, self.chunk.clone(), self.lexical, true);
            lambda.ruby2_keywords.set(self.ruby2_keywords.get());
            self.write(heap).lambda.set(Some(lambda));
            lambda
        })
    }

    #[inline]
    pub(crate) fn require_homes(self, heap: &Heap, homes: Homes) {
        if self.homes.get() < homes {
            self.homes.set(homes);
            heap.break_assumption(Assumption::Homes(self.value()));
        }
    }
}
