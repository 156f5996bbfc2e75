//! The abstract state along one path, and the ways to extend, split and merge paths.

use jrun_vm::frame::Homes;
use jrun_vm::object::ShapeId;
use smallvec::SmallVec;

use super::Builder;
use crate::ir::{self, BlockId, Effects, ExitReason, Id, Op, Repr, State, StateId, Terminator, Type};

pub(super) type Shapes = SmallVec<ShapeId, 2>;

/// A value has one of these shapes. `refined` is the same value as the test for that gave it.
#[derive(Clone, PartialEq)]
pub(super) struct Fact {
    pub value: Id,
    pub refined: Id,
    pub shapes: Shapes,
    /// It holds across calls.
    pub is_stable: bool,
}

#[derive(Clone, Default)]
pub(super) struct Path {
    /// The windows of all levels. A local that lives only in its record is dead here.
    pub slots: Vec<Id>,
    pub facts: Vec<Fact>,
    /// A state since which nothing has had an effect, so that the interpreter can simply run the rest again.
    pub checkpoint: Option<StateId>,
}

/// A path that waits to be continued, with a value that it carries.
pub(super) struct Edge {
    pub block: BlockId,
    pub path: Path,
    pub value: Id,
}

/// What to do when a test fails: exit, or go on along a path that is collected here.
pub(super) type Misses<'a> = Option<&'a mut Vec<Edge>>;

impl Path {
    pub fn refined(&self, graph: &ir::Graph, id: Id) -> Id {
        let identity = if id == Id::DEAD { id } else { graph.identity(id) };
        self.facts.iter().rev().find(|fact| fact.value == identity).map_or(id, |fact| fact.refined)
    }
}

impl Builder<'_> {
    fn append(&mut self, op: Op, args: &[Id], state: Option<StateId>) -> Id {
        let id = self.graph.add(op, args, state);
        self.graph[id].scope = self.levels.last().map(|level| level.scope);
        self.block.into_iter().for_each(|block| self.graph[block].nodes.push(id));
        if !matches!(op.effects(), Effects::None | Effects::Hidden) {
            self.path.checkpoint = None;
        }
        if op.effects().overwrites(ir::Place::Shape) && op.effects() != Effects::Place(ir::Place::Shape) {
            self.path.facts.retain(|fact| fact.is_stable);
        }
        id
    }

    /// Adds a node that cannot exit.
    pub(super) fn emit(&mut self, op: Op, args: &[Id]) -> Id {
        if op.is_floating() {
            return self.graph.float(op, args);
        }
        self.graph.fold(op, args).unwrap_or_else(|| self.append(op, args, None))
    }

    /// Adds a node that can exit, in which case the current instruction is run again.
    pub(super) fn emit_guarded(&mut self, op: Op, args: &[Id]) -> Id {
        if let Some(simpler) = self.graph.fold(op, args) {
            return simpler;
        }
        let state = (!self.graph.cannot_fail(op, args)).then(|| self.checkpoint());
        self.append(op, args, state)
    }

    /// Adds a node after which the current instruction is complete, with `result` if that is not the node's own.
    pub(super) fn emit_completing(&mut self, op: Op, args: &[Id], exposed: &[usize], result: Option<Id>) -> Id {
        let mut state = self.snapshot(true, exposed);
        state.has_result = result.is_some();
        state.values.extend(result);
        let state = self.graph.add_state(state);
        self.append(op, args, Some(state))
    }

    /// The state in the current instruction, or before it. The records of the levels in `exposed` are filled in.
    pub(super) fn snapshot(&self, across: bool, exposed: &[usize]) -> State {
        let mut state = State::default();
        for (index, level) in self.levels.iter().enumerate() {
            let in_record = level.homes != Homes::Stack || exposed.contains(&index);
            state.levels.push(ir::Level {
                scope: level.scope,
                pc: level.pc,
                in_record,
                start: state.values.len() as u32,
            });
            state.values.extend([level.context, level.outer]);
            let across = across || index + 1 < self.levels.len();
            for register in 0..level.function.chunk.window_size as usize {
                let is_needed = level.liveness.is_live(level.pc, register, across)
                    && !(in_record && self.is_in_record(index, register));
                let value = if is_needed { self.path.slots[level.base + register] } else { Id::DEAD };
                // A number is described by its unboxed form, so that the box need not be kept.
                let refined = self.path.refined(&self.graph, value);
                state.values.push(if value != Id::DEAD && self.graph.unboxed(refined, Repr::Int).is_some() {
                    refined
                } else {
                    value
                });
            }
        }
        state
    }

    pub(super) fn checkpoint(&mut self) -> StateId {
        let state = self.path.checkpoint.unwrap_or_else(|| self.graph.add_state(self.snapshot(false, &[])));
        self.path.checkpoint = Some(state);
        let level = self.level();
        let origin = (level.function, level.pc, level.code.fingerprint(&level.function, level.pc));
        let origins = &mut self.graph.states[state.index()].origins;
        if origins.last() != Some(&origin) {
            origins.push(origin);
        }
        state
    }

    pub(super) fn terminate(&mut self, terminator: Terminator) {
        self.block.take().into_iter().for_each(|block| self.graph[block].terminator = terminator.clone());
    }

    /// Leaves the current instruction to the interpreter.
    pub(super) fn exit<T>(&mut self, reason: ExitReason) -> Option<T> {
        if reason != ExitReason::Unreached {
            self.path.checkpoint = None;
        }
        let state = self.checkpoint();
        self.block.into_iter().for_each(|block| self.graph[block].cold = true);
        self.terminate(Terminator::Exit(state, reason));
        None
    }

    pub(super) fn guard(&mut self, condition: Id) -> Option<()> {
        self.require(condition, &mut None)
    }

    /// Goes on only where `condition` holds.
    pub(super) fn require(&mut self, condition: Id, misses: &mut Misses<'_>) -> Option<()> {
        match (misses, self.graph.as_bool(condition)) {
            (_, Some(true)) => {}
            (Some(misses), _) => misses.extend(self.fork(condition)),
            (None, Some(false)) => return self.exit(ExitReason::Guard),
            (None, None) => _ = self.emit_guarded(Op::Guard, &[condition]),
        }
        self.block.map(drop)
    }

    /// The same, and gives `value` in a form that depends on the test.
    pub(super) fn refine(&mut self, condition: Id, value: Id, ty: Type, misses: &mut Misses<'_>) -> Option<Id> {
        let refined = match self.graph.as_bool(condition) {
            Some(_) => return self.require(condition, misses).map(|()| value),
            None if misses.is_some() => {
                self.require(condition, misses).map(|()| self.emit(Op::Refine, &[condition, value]))?
            }
            None => self.emit_guarded(Op::Guard, &[condition, value]),
        };
        self.graph[refined].ty = ty;
        Some(refined)
    }

    /// Goes on where `condition` holds, and gives the path where it does not.
    pub(super) fn fork(&mut self, condition: Id) -> Option<Edge> {
        match self.graph.as_bool(condition) {
            Some(true) => None,
            Some(false) => self.suspend(Id::DEAD),
            None => {
                self.block?;
                let targets = [self.graph.new_block(), self.graph.new_block()];
                self.terminate(Terminator::Branch(condition, targets));
                self.block = Some(targets[0]);
                Some(Edge { block: targets[1], path: self.path.clone(), value: Id::DEAD })
            }
        }
    }

    pub(super) fn suspend(&mut self, value: Id) -> Option<Edge> {
        Some(Edge { block: self.block.take()?, path: std::mem::take(&mut self.path), value })
    }

    /// Adds the current path to `edges`, if it has given a value.
    pub(super) fn collect(&mut self, edges: &mut Vec<Edge>, value: Option<Id>) {
        edges.extend(value.and_then(|value| self.suspend(value)));
    }

    /// Continues all the edges as one path, and gives the value that they carry.
    pub(super) fn merge(&mut self, edges: impl IntoIterator<Item = Edge>) -> Option<Id> {
        let mut edges: Vec<Edge> = edges.into_iter().collect();
        if edges.len() < 2 {
            let Edge { block, path, value } = edges.pop()?;
            (self.block, self.path) = (Some(block), path);
            return Some(value);
        }
        let block = self.graph.new_block();
        edges.iter().for_each(|edge| self.graph[edge.block].terminator = Terminator::Jump(block, Vec::new()));
        let mut path = edges[0].path.clone();
        for (index, slot) in path.slots.iter_mut().enumerate() {
            *slot = self.join(block, &edges, |edge| edge.path.slots[index]);
        }
        path.facts.retain(|fact| edges.iter().all(|edge| edge.path.facts.contains(fact)));
        path.checkpoint = path.checkpoint.filter(|&state| edges.iter().all(|edge| edge.path.checkpoint == Some(state)));
        (self.block, self.path) = (Some(block), path);
        Some(self.join(block, &edges, |edge| edge.value))
    }

    fn join(&mut self, block: BlockId, edges: &[Edge], pick: impl Fn(&Edge) -> Id) -> Id {
        let first = pick(&edges[0]);
        if edges.iter().all(|edge| pick(edge) == first) {
            return first;
        }
        if edges.iter().any(|edge| pick(edge) == Id::DEAD) {
            return Id::DEAD;
        }
        let param = self.graph.add_param(block, Repr::Tagged);
        let args: Vec<_> = edges.iter().map(|edge| edge.path.refined(&self.graph, pick(edge))).collect();
        if args.iter().all(|&arg| self.graph[arg].ty == self.graph[args[0]].ty) {
            self.graph[param].ty = self.graph[args[0]].ty;
        }
        edges.iter().zip(args).for_each(|(edge, arg)| self.graph.jump_args(edge.block).push(arg));
        param
    }

    /// `fast` may miss; where it does, `slow` gives the value instead.
    pub(super) fn with_fallback(
        &mut self,
        fast: impl FnOnce(&mut Self, &mut Misses<'_>) -> Option<Id>,
        slow: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        let (mut misses, mut results) = (Vec::new(), Vec::new());
        let value = fast(self, &mut Some(&mut misses));
        self.collect(&mut results, value);
        if self.merge(misses).is_some() {
            let value = slow(self);
            self.collect(&mut results, value);
        }
        self.merge(results)
    }

    /// Like [`Self::with_fallback`], but a miss exits as long as the instruction has never had one.
    pub(super) fn speculate(
        &mut self,
        fast: impl FnOnce(&mut Self, &mut Misses<'_>) -> Option<Id>,
        slow: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<Id> {
        if self.may_speculate() { fast(self, &mut None) } else { self.with_fallback(fast, slow) }
    }

    /// Whether the word `id` is `expected`.
    pub(super) fn is_word(&mut self, id: Id, expected: u64) -> Id {
        let expected = self.graph.word(expected);
        self.emit(Op::Same, &[id, expected])
    }

    pub(super) fn is_value(&mut self, id: Id, expected: jrun_vm::Value) -> Id {
        let expected = self.value(expected);
        self.emit(Op::Same, &[id, expected])
    }

    pub(super) fn is_not_value(&mut self, id: Id, expected: jrun_vm::Value) -> Id {
        let same = self.is_value(id, expected);
        self.graph.not(same)
    }
}
