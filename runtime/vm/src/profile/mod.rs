//! What `--profile` gathers: samples of the stack, and the places that left compiled code or were boxed.
//!
//! A signal handler copies each stack as raw addresses. They get their names before the next collection, which could free
//! what they point to.

mod names;
#[allow(unsafe_code)]
mod sampler;

use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jrun_bytecode::Pc;
pub use names::{Place, Routine};
use sampler::RawFrame;
pub(crate) use sampler::{pause_sampling, resume_sampling, start_thread_timer};

use crate::frame::{Function, Record};
use crate::{Gc, Heap, Vm};

/// What was running a frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Tier {
    Interpreted,
    Compiled,
    /// Compiled as a part of its caller.
    Inlined,
    Native,
    /// The collector or the compiler, on the program's own thread.
    Runtime,
}

/// Work that the runtime does in the middle of the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chore {
    Collecting,
    Compiling,
}

/// A point in compiled code, which only the compiled tier can interpret.
#[derive(Clone, Copy)]
pub enum CodePoint {
    Address(usize),
    /// The `site` of an anchor.
    Site(usize),
}

/// While compiled code that is being profiled calls Rust, it keeps its stack pointer and its frame pointer here.
#[derive(Default)]
#[repr(C)]
pub struct Outcall {
    /// Zero between calls.
    pub stack_pointer: Cell<usize>,
    pub frame_pointer: Cell<usize>,
}

/// Outermost first. Each frame has an index in [`Report::routines`].
pub type Stack = Vec<(usize, Tier)>;

/// Something that happened at a line, and how often.
pub struct Finding {
    pub place: Place,
    pub routine: String,
    pub reason: String,
    pub count: u64,
}

pub struct Report {
    pub routines: Vec<Routine>,
    /// With the number of samples of each.
    pub stacks: Vec<(Stack, u64)>,
    pub deoptimizations: Vec<Finding>,
    pub boxings: Vec<Finding>,
}

/// It is asked at the end, when the profile has seen what the compiled code had not.
type Explanation = Box<dyn Fn(&Heap) -> String>;

/// An instruction, and the kind of reason for which compiled code was left there.
type Deoptimization = (Gc<Function>, Pc, &'static str);

#[derive(Default)]
struct Gathered {
    names: names::Names,
    stacks: HashMap<Stack, u64>,
    deoptimizations: IndexMap<Deoptimization, (Explanation, u64), RandomState>,
    boxings: IndexMap<(Place, String, String), u64, RandomState>,
}

#[derive(Default)]
pub struct Profiler {
    pub outcall: Outcall,
    chore: Cell<Option<Chore>>,
    samples: sampler::Samples,
    gathered: RefCell<Gathered>,
}

impl Heap {
    /// Runs `work`, whose samples are not the program's.
    #[inline]
    pub fn as_chore<T>(&self, chore: Chore, work: impl FnOnce() -> T) -> T {
        let outer = self.profiler.chore.replace(Some(chore));
        let result = work();
        self.profiler.chore.set(outer);
        result
    }

    /// Counts a departure from compiled code. Those of one `kind` at one instruction share the first's explanation.
    pub fn note_deoptimization(
        &self,
        (function, pc): (Gc<Function>, Pc),
        kind: &'static str,
        explain: impl Fn(&Heap) -> String + 'static,
    ) {
        let deoptimizations = &mut self.profiler.gathered.borrow_mut().deoptimizations;
        let first = || {
            self.make_permanent(function);
            (Box::new(explain) as Explanation, 0)
        };
        deoptimizations.entry((function, pc, kind)).or_insert_with(first).1 += 1;
    }

    /// Gives names to the samples that have none yet.
    pub(crate) fn name_samples(&self) {
        let Gathered { names, stacks, .. } = &mut *self.profiler.gathered.borrow_mut();
        self.profiler.samples.drain(|frames| {
            let mut stack = Stack::new();
            for &frame in frames {
                match frame {
                    RawFrame::Chore(chore) => stack.push((names.of_chore(chore), Tier::Runtime)),
                    RawFrame::Native(method) => stack.push((names.of_native(self, method), Tier::Native)),
                    RawFrame::Interpreted(function) => {
                        stack.push((names.of_function(self, function), Tier::Interpreted))
                    }
                    RawFrame::Compiled(point) => {
                        let functions = self.compiled_tier().map(|tier| tier.functions_at(point)).unwrap_or_default();
                        for (depth, function) in functions.into_iter().enumerate().rev() {
                            stack.push((
                                names.of_function(self, function),
                                if depth == 0 { Tier::Compiled } else { Tier::Inlined },
                            ));
                        }
                    }
                }
            }
            stack.reverse();
            *stacks.entry(stack).or_default() += 1;
        });
    }
}

impl Vm {
    /// Samples the threads that run Ruby code until [`Self::finish_profile`]. `Options::profiles` must be on.
    pub fn start_profile(&self) -> std::io::Result<()> {
        sampler::start(self)
    }

    pub fn finish_profile(&self) -> Report {
        sampler::stop(self);
        self.name_samples();
        let Gathered { names, stacks, deoptimizations, boxings } = self.profiler.gathered.take();
        let deoptimizations = deoptimizations.into_iter().map(|((function, pc, _), (explain, count))| Finding {
            place: Place::in_function(&function, function.line(pc)),
            routine: names::label_of(self, function),
            reason: explain(self),
            count,
        });
        let boxings =
            boxings.into_iter().map(|((place, routine, reason), count)| Finding { place, routine, reason, count });
        Report {
            routines: names.into_routines(),
            stacks: stacks.into_iter().collect(),
            deoptimizations: deoptimizations.collect(),
            boxings: boxings.collect(),
        }
    }

    /// The running native method has made `record` a boxed scope.
    #[cold]
    pub(crate) fn note_boxing(&self, record: Record) {
        let chunk = &record.function.chunk;
        let is_surprise = !record.function.is_builtin() && !chunk.code.is_empty() && chunk.boxing_hint.is_none();
        let Some(caller) = self.caller().filter(|_| is_surprise) else { return };
        let Some(function) = caller.function else { return };
        let cause = self.walk(|activity| activity.method.filter(|_| activity.function.is_none()));
        let reason = cause.map_or("a Binding".to_owned(), |method| names::label_of_native(self, method));
        let key =
            (Place::in_function(&function, function.line(caller.pc)), names::label_of(self, record.function), reason);
        *self.profiler.gathered.borrow_mut().boxings.entry(key).or_default() += 1;
    }
}
