//! Moves what does not change in a loop to the block before it.
//!
//! A pure node may move once its operands have. A load may too if nothing in the loop writes its place, since whatever
//! makes it safe is among its operands. A node that can exit then exits before the loop, with the state of its entry;
//! that is early but right, and it is done only for nodes that every iteration reaches.

use crate::ir::{Cfg, Graph, Id, Loop, Op};

/// More values than this across a loop would only be spilled.
const MOST_HOISTED: usize = 48;

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    cfg.loops().iter().for_each(|looping| hoist(graph, &cfg, looping));
    for &block in &cfg.order {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&id| graph[id].op != Op::LoopEntry);
        graph[block].nodes = nodes;
    }
}

fn hoist(graph: &mut Graph, cfg: &Cfg, looping: &Loop) {
    let effects = looping.effects(graph);
    let entry = graph[looping.preheader].nodes.last().copied().filter(|&id| graph[id].op == Op::LoopEntry);
    let entry_state = entry.and_then(|entry| graph[entry].state);
    let mut inside = vec![false; graph.node_count()];
    for &block in &looping.blocks {
        graph[block].params.iter().chain(&graph[block].nodes).for_each(|id| inside[id.index()] = true);
    }
    let mut hoisted: Vec<Id> = Vec::new();
    for &block in &looping.blocks {
        let is_always_reached = cfg.predecessors(looping.header)[1..].iter().all(|&latch| cfg.dominates(block, latch));
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&id| {
            let node = &graph[id];
            let is_unchanging = node.op.is_pure()
                || node.op.reads().is_some_and(|place| !effects.iter().any(|effect| effect.overwrites(place)));
            let moves = is_unchanging
                && is_always_reached
                && hoisted.len() < MOST_HOISTED
                && (node.state.is_none() || entry_state.is_some())
                && node.args.iter().all(|&arg| graph.all_inputs(arg, &mut |input| !inside[input.index()]));
            if moves {
                (graph[id].state, graph[id].origin) = (graph[id].state.and(entry_state), 0);
                inside[id.index()] = false;
                hoisted.push(id);
            }
            !moves
        });
        graph[block].nodes = nodes;
    }
    graph[looping.preheader].nodes.extend(hoisted);
}
