//! Removes the nodes and the block parameters that nothing needs.
//!
//! A node that can exit is needed even if its result is not: the builder has chosen code on the strength of its test.

use crate::ir::{Cfg, Effects, Graph, Id, Op, StateId, Terminator};

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut owners = foldhash::HashMap::default();
    let (mut pending, mut states): (Vec<Id>, Vec<StateId>) = Default::default();
    for &block in &cfg.order {
        owners.extend(graph[block].params.iter().enumerate().map(|(index, &param)| (param, (block, index))));
        pending.extend(graph[block].nodes.iter().filter(|&&id| is_essential(graph, id)));
        match &graph[block].terminator {
            Terminator::Jump(..) => {}
            Terminator::Exit(state, _) => states.push(*state),
            other => pending.extend(other.args()),
        }
    }
    let (mut needed, mut seen_states) = (vec![false; graph.node_count()], vec![false; graph.states.len()]);
    loop {
        for state in states.drain(..).filter(|state| !std::mem::replace(&mut seen_states[state.index()], true)) {
            pending.extend(graph.states[state.index()].values.iter().filter(|&&id| id != Id::DEAD));
        }
        let Some(id) = pending.pop() else { break };
        if std::mem::replace(&mut needed[id.index()], true) {
            continue;
        }
        pending.extend(&graph[id].args);
        states.extend(graph[id].state);
        if let Some(&(block, index)) = owners.get(&id) {
            pending.extend(cfg.predecessors(block).iter().map(|&from| graph[from].terminator.args()[index]));
        }
    }

    for &block in &cfg.order {
        graph[block].nodes.retain(|id| needed[id.index()]);
        let kept: Vec<_> = graph[block].params.iter().map(|param| needed[param.index()]).collect();
        graph[block].params.retain(|param| needed[param.index()]);
        for &from in cfg.predecessors(block).iter().filter(|_| kept.contains(&false)) {
            let mut keep = kept.iter();
            graph.jump_args(from).retain(|_| keep.next() == Some(&true));
        }
    }
    for (_, block) in (0..).zip(&mut graph.blocks).filter(|(index, _)| !cfg.is_reachable(crate::ir::BlockId(*index))) {
        (block.nodes, block.terminator) = (Vec::new(), Terminator::Unfinished);
    }
    graph.states.iter_mut().zip(seen_states).filter(|(_, seen)| !seen).for_each(|(state, _)| state.values.clear());
}

fn is_essential(graph: &Graph, id: Id) -> bool {
    match graph[id].op {
        Op::EnterScope(scope) => graph.scopes[scope.index()].has_special,
        op => op.effects() != Effects::None || graph[id].state.is_some(),
    }
}
