//! Value numbering: removes repeated computations, guards and loads, and the checks that earlier tests make needless.
//!
//! A pure node equals an identical one that dominates it. A condition holds wherever a guard or a branch on it
//! dominates. A load equals what was last loaded from or stored to the same place of the same object, if that is so on
//! every path and nothing on the way, including the rest of a loop, may have overwritten such places.

use foldhash::HashMap;
use jrun_exec::Operator;
use smallvec::SmallVec;

use crate::ir::{BlockId, Cfg, Effects, Graph, Id, Ids, Op, Place, Terminator};

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    place: Place,
    offset: i32,
    base: Id,
    index: Option<Id>,
}

type Memory = Vec<(Cell, Id)>;
/// The blocks from which on something is known, with what.
type Scoped<T> = SmallVec<(BlockId, T), 1>;

struct Numbering<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    block: BlockId,
    computed: HashMap<(Op, Ids), Scoped<Id>>,
    conditions: HashMap<Id, Scoped<bool>>,
    /// For an Int, the Ints that it is less than.
    bounds: HashMap<Id, Scoped<Id>>,
    memory: Memory,
}

pub fn run(graph: &mut Graph) {
    let cfg = &Cfg::new(graph);
    let mut memories: Vec<Memory> = vec![Vec::new(); graph.blocks.len()];
    let (computed, conditions, bounds, memory) = Default::default();
    let mut pass = Numbering { graph, cfg, block: Graph::ENTRY, computed, conditions, bounds, memory };
    for &block in &cfg.order {
        pass.enter(block, &memories);
        let mut nodes = std::mem::take(&mut pass.graph[block].nodes);
        nodes.retain(|&id| pass.visit(id));
        pass.graph[block].nodes = nodes;
        pass.finish();
        memories[block.index()] = std::mem::take(&mut pass.memory);
    }
}

impl Numbering<'_> {
    fn visible<T: Copy>(&self, known: Option<&Scoped<T>>) -> impl Iterator<Item = T> {
        known.into_iter().flatten().filter(|entry| self.cfg.dominates(entry.0, self.block)).map(|entry| entry.1)
    }

    fn enter(&mut self, block: BlockId, memories: &[Memory]) {
        self.block = block;
        let mut forward = self.cfg.predecessors(block).iter().filter(|&&from| !self.cfg.is_backward(from, block));
        self.memory = forward.next().map(|first| memories[first.index()].clone()).unwrap_or_default();
        forward.for_each(|from| self.memory.retain(|known| memories[from.index()].contains(known)));
        if let Some(looping) = self.cfg.loop_at(block) {
            looping.effects(self.graph).into_iter().for_each(|effects| self.forget(effects));
        }
        if let [from] = self.cfg.predecessors(block)
            && let Terminator::Branch(condition, targets) = self.graph[*from].terminator
        {
            self.learn(condition, targets[0] == block);
        }
    }

    fn finish(&mut self) {
        self.graph.resolve_terminator(self.block);
        let taken = match &self.graph[self.block].terminator {
            Terminator::Branch(condition, targets) => self.truth(*condition).map(|truth| targets[usize::from(!truth)]),
            Terminator::Switch(value, cases, targets) => self.graph.as_constant(*value).map(|value| {
                targets[cases.iter().find(|case| case.0 == value).map_or(targets.len() - 1, |case| case.1 as usize)]
            }),
            _ => None,
        };
        taken.into_iter().for_each(|target| self.graph[self.block].terminator = Terminator::Jump(target, Vec::new()));
    }

    fn forget(&mut self, effects: Effects) {
        self.memory.retain(|known| !effects.overwrites(known.0.place));
    }

    fn learn(&mut self, condition: Id, truth: bool) {
        let node = &self.graph[condition];
        let ordered = match (node.op, truth) {
            (Op::Not, _) => return self.learn(node.args[0], !truth),
            (Op::IntCompare(Operator::Less) | Op::Below, true) | (Op::IntCompare(Operator::GreaterOrEqual), false) => {
                Some((0, 1))
            }
            (Op::IntCompare(Operator::Greater), true) | (Op::IntCompare(Operator::LessOrEqual), false) => Some((1, 0)),
            _ => None,
        };
        if let Some((less, greater)) = ordered {
            self.bounds.entry(self.graph.identity(node.args[less])).or_default().push((self.block, node.args[greater]));
        }
        self.conditions.entry(condition).or_default().push((self.block, truth));
    }

    fn truth(&self, condition: Id) -> Option<bool> {
        let node = &self.graph[condition];
        match node.op {
            Op::Bool(truth) => Some(truth),
            Op::Not => self.truth(node.args[0]).map(|truth| !truth),
            Op::Below
                if self.upper_bounds(node.args[0]).any(|bound| bound == node.args[1])
                    && self.is_natural(node.args[0], 4) =>
            {
                Some(true)
            }
            _ => self.visible(self.conditions.get(&condition)).next(),
        }
    }

    fn upper_bounds(&self, number: Id) -> impl Iterator<Item = Id> {
        self.visible(self.bounds.get(&self.graph.identity(number)))
    }

    /// Whether an Int is never negative: by its range, or as a counter that starts so and only grows.
    fn is_natural(&self, number: Id, depth: u32) -> bool {
        let graph = &*self.graph;
        if graph.range(number).0 >= 0 {
            return true;
        }
        let owner = || {
            self.cfg
                .order
                .iter()
                .find_map(|&block| Some((block, graph[block].params.iter().position(|&param| param == number)?)))
        };
        let Some((block, index)) = (graph[number].op == Op::Phi && depth > 0).then(owner).flatten() else {
            return false;
        };
        self.cfg.predecessors(block).iter().all(|&from| {
            let arg = graph[from].terminator.args().get(index).copied().unwrap_or(number);
            let grows = graph[arg].op == Op::IntArithmetic(Operator::Add)
                && graph[arg].args[0] == number
                && graph.range(graph[arg].args[1]).0 >= 0;
            arg == number || grows || self.is_natural(arg, depth - 1)
        })
    }

    /// Tells whether the node stays.
    fn visit(&mut self, id: Id) -> bool {
        self.graph.resolve_args(id);
        let (op, args) = (self.graph[id].op, self.graph[id].args.clone());
        if let Some(equal) = self.graph.fold(op, &args).or_else(|| self.reuse(id, op, &args)) {
            self.graph.replace(id, equal);
            return false;
        }
        match op {
            Op::Guard if self.truth(args[0]) == Some(true) => {
                (self.graph[id].op, self.graph[id].state) = (Op::Refine, None);
                return args.len() == 2;
            }
            Op::Guard => self.learn(args[0], true),
            Op::Barrier | Op::ElementBarrier => {
                return args.last().is_some_and(|&value| self.graph[value].ty.may_be_pointer());
            }
            // One more than a number that is less than another cannot overflow.
            Op::IntArithmetic(Operator::Add)
                if self.graph.as_int(args[1]) == Some(1) && self.upper_bounds(args[0]).next().is_some() =>
            {
                self.graph[id].state = None;
            }
            _ if self.graph.cannot_fail(op, &args) => self.graph[id].state = None,
            _ => {}
        }
        true
    }

    fn cell(&self, op: Op, args: &[Id]) -> Option<Cell> {
        let (place, offset, index) = match op {
            Op::Load(place, offset) | Op::Store(place, offset) => (place, offset, None),
            Op::LoadIndexed(place) => (place, 0, Some(self.graph.identity(args[1]))),
            Op::StoreElement => (Place::Element, 0, Some(self.graph.identity(args[1]))),
            _ => return None,
        };
        Some(Cell { place, offset, base: self.graph.identity(args[0]), index })
    }

    /// An earlier node with the same result. If there is none, this one is remembered.
    fn reuse(&mut self, id: Id, op: Op, args: &Ids) -> Option<Id> {
        if op.is_pure() {
            // A guard's result says which test it has passed, so only the other nodes may look through refinements.
            let key =
                (op, args.iter().map(|&arg| if op == Op::Guard { arg } else { self.graph.identity(arg) }).collect());
            let is_checked =
                |id: Id| self.graph[id].state.is_some() || self.graph.cannot_fail(op, &self.graph[id].args);
            let earlier = self
                .visible(self.computed.get(&key))
                .find(|&other| is_checked(other) || self.graph[id].state.is_none());
            self.computed.entry(key).or_default().extend(earlier.is_none().then_some((self.block, id)));
            return earlier;
        }
        let cell = self.cell(op, args);
        if op.reads().is_some() {
            let known = self.memory.iter().find(|known| Some(known.0) == cell).map(|known| known.1);
            self.memory.extend(cell.filter(|_| known.is_none()).map(|cell| (cell, id)));
            return known;
        }
        self.forget(op.effects());
        self.memory.extend(cell.zip(args.last().copied()));
        None
    }
}
