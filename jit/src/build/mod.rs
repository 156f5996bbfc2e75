//! Builds a graph by running bytecode abstractly, guided by the profile.
//!
//! Inlined calls are run in place, so one pass sees a method, an iterator and its block together. What the profile has
//! never seen becomes an exit to the interpreter. A method that gives `None` has ended the current path.

mod call;
mod dispatch;
mod flow;
mod inline;
mod instruction;
mod intrinsic;
mod path;
mod record;
mod unwind;
mod variable;

use std::rc::Rc;

use jrun_exec::{Code, Site};
use jrun_vm::bytecode::Pc;
use jrun_vm::frame::{Function, Homes};
use jrun_vm::{Gc, Value, Vm};
use path::{Edge, Path};

use crate::ir::{BlockId, Graph, Id, Op, Place, ScopeId};
use crate::liveness::Liveness;
use crate::unit::{Dependency, Entrance};

/// How far the profile is trusted. It falls as a function is compiled again and again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Trust {
    /// No guard can fail.
    Nothing,
    /// Code that has never run is compiled too.
    Types,
    Everything,
}

/// An activation that is being run abstractly.
struct Level {
    scope: ScopeId,
    function: Gc<Function>,
    code: &'static Code,
    liveness: Rc<Liveness>,
    homes: Homes,
    /// Where its window starts in the path's slots.
    base: usize,
    pc: Pc,
    context: Id,
    /// Its parent record, or the word of its block.
    outer: Id,
    /// The heap record of a boxed scope.
    boxed: Option<Id>,
    /// The paths that have left it, each with the value of the call that entered it.
    exits: Vec<Edge>,
    /// The paths on which its current instruction has raised, each with the handler that it leads to.
    caught: Vec<(Pc, Edge)>,
    open_loops: usize,
    /// How often it runs for each time that the unit's hottest code does, from 0 to 1.
    frequency: f32,
}

pub(crate) struct Builder<'a> {
    vm: &'a Vm,
    graph: Graph,
    /// None while no path is being followed.
    block: Option<BlockId>,
    path: Path,
    levels: Vec<Level>,
    trust: Trust,
    dependencies: Vec<Dependency>,
    /// The word of the block that a unit for a loop is specialised on, and its function.
    known_block: Option<(Id, Gc<Function>)>,
    /// The instructions that have been run so far.
    size: usize,
}

pub struct Built {
    pub graph: Graph,
    pub dependencies: Vec<Dependency>,
    pub size: usize,
}

/// Larger functions stay in the interpreter, where they cost less than compiling them would.
const MOST_INSTRUCTIONS: usize = 6000;
const MOST_REGISTERS: u16 = 600;

pub fn can_compile(function: &Function) -> bool {
    function.chunk.code.len() <= MOST_INSTRUCTIONS && function.chunk.window_size <= MOST_REGISTERS
}

pub fn build(vm: &Vm, function: Gc<Function>, entrance: Entrance, trust: Trust) -> Built {
    let mut graph = Graph::default();
    graph.is_loop_entry = entrance != Entrance::Call;
    let block = Some(graph.new_block());
    let mut builder = Builder {
        vm,
        graph,
        block,
        path: Path::default(),
        levels: Vec::new(),
        trust,
        dependencies: vec![Dependency::Everything],
        known_block: None,
        size: 0,
    };
    match entrance {
        Entrance::Call => builder.enter_by_call(function),
        Entrance::Loop { header, block } => builder.enter_in_loop(function, header, block),
    }
    crate::fault::checkpoint("building");
    let Builder { mut graph, dependencies, size, .. } = builder;
    // Without calls the stack cannot overflow, and the callers' loops poll.
    if !graph.blocks.iter().flat_map(|block| &block.nodes).any(|&id| matches!(graph[id].op, Op::Call(_))) {
        let mut nodes = std::mem::take(&mut graph[Graph::ENTRY].nodes);
        nodes.retain(|&id| graph[id].op != Op::Poll { at_entry: true });
        graph[Graph::ENTRY].nodes = nodes;
    }
    Built { graph, dependencies, size }
}

impl Builder<'_> {
    fn enter_by_call(&mut self, function: Gc<Function>) {
        let [context, this, outer, words @ ..] = [0, 1, 2, 3, 4, 5].map(|index| self.emit(Op::Argument(index), &[]));
        let count = function.parameter_end as usize - 1;
        let parameter = |index: usize| match index.checked_sub(2).filter(|_| count > 3) {
            Some(beyond) => self.emit(Op::Load(Place::Global, beyond as i32 * 8), &[words[2]]),
            None => words[index],
        };
        let parameters: Vec<_> = (0..count).map(parameter).collect();
        if !function.chunk.kind.is_nested() {
            self.graph[outer].ty = crate::ir::Type::Block;
        }
        self.push_level(function, context, this, outer, &parameters, 1.0);
        self.emit_guarded(Op::Poll { at_entry: true }, &[]);
        self.run_level(0);
    }

    fn enter_in_loop(&mut self, function: Gc<Function>, header: Pc, block: Option<Gc<Function>>) {
        let stub = self.emit(Op::Argument(0), &[]);
        self.adopt_frame(function, stub, header);
        if let Some(block) = block {
            self.value(block.value());
            self.known_block = Some((self.level().outer, block));
        }
        self.run_level(header);
    }

    fn level(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    fn level_mut(&mut self) -> &mut Level {
        let top = self.levels.len() - 1;
        &mut self.levels[top]
    }

    /// The profile of the current instruction.
    fn site(&self) -> Option<&'static Site> {
        self.level().code.site(self.level().pc).filter(|_| self.trust > Trust::Nothing)
    }

    /// Whether the current instruction may be compiled for its common case alone.
    fn may_speculate(&self) -> bool {
        self.trust > Trust::Nothing && !self.level().code.is_unusual(self.level().pc)
    }

    /// A constant, with what the heap says about it.
    fn value(&mut self, value: Value) -> Id {
        if let Some(number) = value.as_float() {
            let number = self.graph.float(Op::Float(number.to_bits()), &[]);
            return self.graph.boxed(number);
        }
        let id = self.graph.constant(value.pin_symbol());
        value.header().into_iter().for_each(|header| self.graph[id].ty = crate::ir::Type::Cell(header.kind));
        id
    }

    fn depend(&mut self, dependency: Dependency) {
        if !self.dependencies.contains(&dependency) {
            self.dependencies.push(dependency);
        }
    }
}
