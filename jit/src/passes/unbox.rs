//! Gives block parameters the representation of what flows into them, so that numbers stay in registers across merges
//! and around loops.
//!
//! A parameter is unboxed if every argument is a box of one kind or another such parameter. One speculation is allowed:
//! if a loop uses a variable as a number and keeps it one, the unknown value that it starts with is tested before the loop.

use foldhash::HashMap;

use crate::ir::{BlockId, Cfg, Graph, Id, Op, Repr, Terminator, Type};

struct Param {
    id: Id,
    block: BlockId,
    index: usize,
    /// The `LoopEntry` before the block, if it is a loop that may be speculated on.
    loop_entry: Option<Id>,
}

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut params = Vec::new();
    let mut used_as = HashMap::default();
    for &block in &cfg.order {
        let entry = cfg.predecessors(block).first().and_then(|&from| graph[from].nodes.last().copied());
        let loop_entry = entry.filter(|&id| graph[id].op == Op::LoopEntry);
        let tagged = graph[block].params.iter().enumerate().filter(|(_, id)| graph[**id].repr == Repr::Tagged);
        params.extend(tagged.map(|(index, &id)| Param { id, block, index, loop_entry }));
        for &id in graph[block]
            .nodes
            .iter()
            .filter(|&&id| matches!(graph[id].op, Op::ToInt | Op::ToFloat) && graph[id].state.is_some())
        {
            used_as.insert(graph[id].args[0], graph[id].repr);
        }
    }
    // A use in an inner loop counts for the variable in the loops around it.
    for param in params.iter().rev() {
        if let Some(&repr) = used_as.get(&param.id).filter(|_| param.loop_entry.is_some()) {
            used_as.entry(graph[cfg.predecessors(param.block)[0]].terminator.args()[param.index]).or_insert(repr);
        }
    }

    let chosen = infer(graph, &cfg, &params, &used_as);
    let unboxed: Vec<_> = params
        .iter()
        .filter_map(|param| Some((param, *chosen.get(&param.id).filter(|&&repr| repr != Repr::Tagged)?)))
        .collect();
    for &(param, repr) in &unboxed {
        let number = graph.add(Op::Phi, &[], None);
        graph[number].repr = repr;
        graph[param.block].params[param.index] = number;
        let boxed = graph.boxed(number);
        graph.replace(param.id, boxed);
    }
    for &(param, repr) in &unboxed {
        for &from in cfg.predecessors(param.block) {
            let arg = graph.jump_args(from)[param.index];
            let arg = graph.resolve(arg);
            let number = graph.unboxed(arg, repr).unwrap_or_else(|| convert(graph, from, arg, repr, param.loop_entry));
            graph.jump_args(from)[param.index] = number;
        }
    }
    thread_conditions(graph, &cfg);
}

/// Starts from the hope that every parameter can be unboxed, and gives up on them until nothing changes.
fn infer(graph: &Graph, cfg: &Cfg, params: &[Param], used_as: &HashMap<Id, Repr>) -> HashMap<Id, Repr> {
    let mut chosen: HashMap<Id, Repr> = params.iter().map(|param| (param.id, Repr::Nothing)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for param in params {
            let mut repr = chosen[&param.id];
            for (position, &from) in cfg.predecessors(param.block).iter().enumerate() {
                let arg = graph[from].terminator.args()[param.index];
                let mut incoming = match (graph[arg].op, graph[arg].ty) {
                    (Op::Box, _) => graph[graph[arg].args[0]].repr,
                    (_, Type::Fixnum) => Repr::Int,
                    (_, Type::Float) => Repr::Float,
                    _ => chosen.get(&arg).copied().unwrap_or(Repr::Tagged),
                };
                if position == 0 && incoming == Repr::Tagged && graph[arg].ty == Type::Any && param.loop_entry.is_some()
                {
                    incoming = used_as.get(&param.id).copied().unwrap_or(Repr::Tagged);
                }
                repr = match repr {
                    Repr::Nothing => incoming,
                    _ if incoming == repr || incoming == Repr::Nothing => repr,
                    _ => Repr::Tagged,
                };
            }
            changed |= chosen.insert(param.id, repr) != Some(repr);
        }
    }
    chosen.retain(|_, repr| *repr != Repr::Nothing);
    chosen
}

/// Unboxes `value` at the end of `block`.
fn convert(graph: &mut Graph, block: BlockId, value: Id, repr: Repr, loop_entry: Option<Id>) -> Id {
    let op = if repr == Repr::Int { Op::ToInt } else { Op::ToFloat };
    let state = loop_entry.filter(|_| !graph.cannot_fail(op, &[value])).and_then(|entry| graph[entry].state);
    let number = graph.add(op, &[value], state);
    let at = graph[block].nodes.len()
        - usize::from(loop_entry.is_some() && graph[block].nodes.last().copied() == loop_entry);
    graph[block].nodes.insert(at, number);
    number
}

/// Turns a block that only branches on its one Bool parameter into branches in its predecessors, as after an inlined
/// predicate, provided that nothing else uses the parameter.
fn thread_conditions(graph: &mut Graph, cfg: &Cfg) {
    graph.resolve_all();
    let is_candidate = |graph: &Graph, block: BlockId| {
        graph[block].nodes.is_empty()
            && matches!((&graph[block].params[..], &graph[block].terminator), (&[param], &Terminator::Branch(condition, _)) if param == condition)
    };
    let candidates: Vec<_> = cfg.order.iter().copied().filter(|&block| is_candidate(graph, block)).collect();
    let mut uses: HashMap<Id, usize> = candidates.iter().map(|&block| (graph[block].params[0], 0)).collect();
    if uses.is_empty() {
        return;
    }
    let in_blocks = cfg.order.iter().flat_map(|&block| {
        graph[block].nodes.iter().flat_map(|&id| &graph[id].args[..]).chain(graph[block].terminator.args())
    });
    let in_virtuals = (0..graph.node_count() as u32)
        .map(|id| &graph[Id(id)])
        .filter(|node| matches!(node.op, Op::Virtual(_)))
        .flat_map(|node| &node.args[..]);
    for &id in in_blocks.chain(in_virtuals).chain(graph.states.iter().flat_map(|state| &state.values)) {
        if id != Id::DEAD && !matches!(graph[id].op, Op::Virtual(_)) {
            graph.all_inputs(id, &mut |input| {
                uses.entry(input).and_modify(|count| *count += 1);
                true
            });
        }
    }
    for block in candidates {
        let (&[param], &Terminator::Branch(_, targets)) = (&graph[block].params[..], &graph[block].terminator) else {
            continue;
        };
        if uses[&param] != 1 {
            continue;
        }
        for &from in cfg.predecessors(block) {
            let condition = graph.jump_args(from)[0];
            graph[from].terminator = match graph.as_bool(condition) {
                Some(truth) => Terminator::Jump(targets[usize::from(!truth)], Vec::new()),
                None => Terminator::Branch(
                    condition,
                    targets.map(|target| {
                        let edge = graph.new_block();
                        graph[edge].terminator = Terminator::Jump(target, Vec::new());
                        edge
                    }),
                ),
            };
        }
    }
}
