//! Follows the control flow of one level's bytecode.
//!
//! Instructions are run in order, so every forward jump to one has been seen before it is reached. A unit that is
//! entered in an inner loop first runs the rest of each enclosing loop's iteration, and then that loop as a whole, so
//! every loop in the graph has one entry.

use std::collections::BTreeMap;

use jrun_vm::Value;
use jrun_vm::bytecode::{Capture, Condition, Immediate, Instruction, Pc, Register};
use jrun_vm::frame::Homes;

use super::path::Edge;
use super::{Builder, Trust};
use crate::ir::{BlockId, ExitReason, Id, Op, Repr, Terminator};

struct OpenLoop {
    header: Pc,
    end: Pc,
    block: BlockId,
    /// The slots that are the block's parameters.
    slots: Vec<usize>,
}

#[derive(Default)]
struct Flow {
    pending: BTreeMap<Pc, Vec<Edge>>,
    loops: Vec<OpenLoop>,
    /// Jumps back to loops that were entered in the middle, by the end and the start of those.
    deferred: BTreeMap<(Pc, Pc), Vec<Edge>>,
}

impl Builder<'_> {
    /// Runs the top level from `start` until every path has left it.
    pub(super) fn run_level(&mut self, start: Pc) {
        let mut flow = Flow::default();
        self.jump(&mut flow, start);
        loop {
            let next = flow.pending.keys().next().copied();
            if let Some(entry) =
                flow.deferred.first_entry().filter(|entry| next.is_none_or(|next| next > entry.key().0))
            {
                let ((_, header), edges) = entry.remove_entry();
                flow.loops.clear();
                flow.pending.entry(header).or_default().extend(edges);
                continue;
            }
            let Some((pc, edges)) = flow.pending.pop_first() else { break };
            flow.loops.retain(|open| open.end >= pc);
            self.merge(edges);
            self.run_from(&mut flow, pc);
        }
    }

    fn jump(&mut self, flow: &mut Flow, target: Pc) {
        if self.block.is_some() {
            self.drop_dead_temporaries(target);
            flow.pending.entry(target).or_default().extend(self.suspend(Id::DEAD));
        }
    }

    fn drop_dead_temporaries(&mut self, pc: Pc) {
        let level = &self.levels[self.levels.len() - 1];
        let window = self.path.slots[level.base..].iter_mut().enumerate();
        window
            .filter(|(register, _)| !level.liveness.is_live(pc, *register, false))
            .for_each(|(_, slot)| *slot = Id::DEAD);
    }

    fn is_unreached(&self, pc: Pc) -> bool {
        self.trust == Trust::Everything && !self.level().code.has_run(pc)
    }

    /// Runs instructions up to the next one that another path leads to.
    fn run_from(&mut self, flow: &mut Flow, start: Pc) -> Option<()> {
        let function = self.level().function;
        for pc in start.. {
            let loop_end = self.level().liveness.loop_end(pc);
            if pc != start && (flow.pending.contains_key(&pc) || loop_end.is_some()) {
                self.jump(flow, pc);
                break;
            }
            self.level_mut().pc = pc;
            if self.is_unreached(pc) {
                return self.exit(ExitReason::Unreached);
            }
            loop_end.into_iter().for_each(|end| self.open_loop(flow, pc, end));
            self.level_mut().open_loops = flow.loops.len();
            self.size += 1;
            match function.chunk.code[pc as usize] {
                Instruction::Jump { target } => self.jump(flow, target),
                Instruction::Branch { condition, value, target } => self.branch(flow, condition, value, target),
                Instruction::Switch { value, ref cases, otherwise } => self.switch(flow, value, cases, otherwise),
                Instruction::Loop { target } => self.close_loop(flow, target),
                ref instruction => drop(self.instruction(instruction)),
            }
            for (handler, edge) in std::mem::take(&mut self.level_mut().caught) {
                let current = self.suspend(Id::DEAD);
                self.merge([edge]);
                self.jump(flow, handler);
                self.merge(current);
            }
            self.block?;
        }
        None
    }

    fn branch(&mut self, flow: &mut Flow, condition: Condition, value: Register, target: Pc) {
        let value = self.read(value);
        let (test, sense) = match condition {
            Condition::Truthy | Condition::Falsy => (self.emit(Op::IsTruthy, &[value]), condition == Condition::Truthy),
            Condition::Nil | Condition::NotNil => (self.is_value(value, Value::NIL), condition == Condition::Nil),
            Condition::Given => (self.is_value(value, Value::UNDEFINED), false),
        };
        let stays = if sense { self.graph.not(test) } else { test };
        let (next, may_prune) = (self.level().pc + 1, self.may_speculate());
        if may_prune && self.is_unreached(target) && !self.is_unreached(next) {
            self.guard(stays);
        } else if may_prune && self.is_unreached(next) && !self.is_unreached(target) {
            let leaves = self.graph.not(stays);
            self.guard(leaves);
            self.jump(flow, target);
        } else if let Some(taken) = self.fork(stays) {
            let staying = self.suspend(Id::DEAD);
            self.merge([taken]);
            self.jump(flow, target);
            self.merge(staying);
        }
    }

    fn switch(&mut self, flow: &mut Flow, value: Register, cases: &[(Immediate, Pc)], otherwise: Pc) {
        if self.vm.assumptions.operators_redefined.get() {
            return;
        }
        let (value, tests) = (self.read(value), self.level().pc + 1);
        // The ordinary tests give the right answer for any value, so they are the default wherever they have been needed.
        let default = if self.is_unreached(tests) && self.may_speculate() { otherwise } else { tests };
        if default == otherwise {
            let kinds = [self.emit(Op::IsFixnum, &[value]), self.emit(Op::IsSymbol, &[value])];
            let is_switchable = self.emit(Op::Or, &kinds);
            self.guard(is_switchable);
        }
        let mut keys: Vec<_> = cases.iter().map(|case| (jrun_exec::immediate(self.vm, case.0), case.1)).collect();
        if let Some(known) = self.graph.as_constant(value) {
            return self.jump(flow, keys.iter().find(|key| key.0 == known).map_or(default, |key| key.1));
        }
        keys.sort_by_key(|key| key.0.bits() as i64);
        keys.dedup_by_key(|key| key.0);
        let mut targets: Vec<Pc> = keys.iter().map(|key| key.1).collect();
        targets.sort_unstable();
        targets.dedup();
        let keys = keys.iter().map(|key| (key.0, targets.partition_point(|&target| target < key.1) as u32)).collect();
        targets.push(default);
        let blocks: Vec<_> = targets.iter().filter_map(|_| self.block.map(|_| self.graph.new_block())).collect();
        self.terminate(Terminator::Switch(value, keys, blocks.clone()));
        let path = self.path.clone();
        for (block, target) in blocks.into_iter().zip(targets) {
            (self.block, self.path) = (Some(block), path.clone());
            self.jump(flow, target);
        }
    }

    /// The slots that the loop may assign: directly, or through the blocks that it runs.
    fn loop_slots(&self, header: Pc, end: Pc) -> Vec<usize> {
        let top = self.level();
        let body = &top.function.chunk.code[header as usize..=end as usize];
        let mut slots: Vec<usize> =
            body.iter().filter_map(Instruction::destination).map(|dst| top.base + dst.index()).collect();
        for level in self.levels.iter().filter(|level| level.homes == Homes::Stack) {
            let locals = (1..).zip(&level.function.chunk.locals).filter(|(_, local)| local.capture == Capture::Written);
            slots.extend(locals.map(|(register, _)| level.base + register));
            slots.extend(level.function.chunk.block_parameter.map(|register| level.base + register.index()));
        }
        slots.sort_unstable();
        slots.dedup();
        slots.retain(|&slot| self.path.slots[slot] != Id::DEAD);
        slots
    }

    fn loop_args(&self, slots: &[usize]) -> Vec<Id> {
        slots.iter().map(|&slot| self.path.refined(&self.graph, self.path.slots[slot])).collect()
    }

    fn open_loop(&mut self, flow: &mut Flow, header: Pc, end: Pc) {
        if self.trust > Trust::Nothing && !self.level().code.is_unusual(end) {
            let mut state = self.snapshot(false, &[]);
            (state.is_speculative, state.origins) = (true, vec![(self.level().function, end, 0)]);
            self.path.checkpoint = Some(self.graph.add_state(state));
            let entry = self.graph.add(Op::LoopEntry, &[], self.path.checkpoint);
            self.block.into_iter().for_each(|block| self.graph[block].nodes.push(entry));
        }
        let (slots, block) = (self.loop_slots(header, end), self.graph.new_block());
        self.terminate(Terminator::Jump(block, self.loop_args(&slots)));
        slots.iter().for_each(|&slot| self.path.slots[slot] = self.graph.add_param(block, Repr::Tagged));
        self.path.facts.retain(|fact| fact.is_stable);
        (self.block, self.path.checkpoint) = (Some(block), None);
        self.emit_guarded(Op::Poll { at_entry: false }, &[]);
        flow.loops.push(OpenLoop { header, end, block, slots });
    }

    fn close_loop(&mut self, flow: &mut Flow, header: Pc) {
        match flow.loops.iter().find(|open| open.header == header) {
            Some(open) => self.terminate(Terminator::Jump(open.block, self.loop_args(&open.slots))),
            // A unit does not come back into a loop that lies inside one of its own.
            None if !flow.loops.is_empty() => drop(self.exit::<()>(ExitReason::Planned)),
            None => {
                self.drop_dead_temporaries(header);
                let end = self.level().liveness.loop_end(header).unwrap_or(header);
                flow.deferred.entry((end, header)).or_default().extend(self.suspend(Id::DEAD));
            }
        }
    }
}
