//! Checks what every pass must leave true:
//!
//! - every reachable block is finished, and a jump passes one argument of the right representation for each parameter;
//! - a block with several predecessors is reached only by jumps, and a loop has one entry;
//! - whatever a node, a terminator or a frame state uses is defined on every path to it;
//! - no floating node stands in a block, and a virtual object is used only by frame states.

use foldhash::{HashMap, HashSet};

use super::{BlockId, Cfg, Graph, Id, Op, StateId, Terminator};

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    homes: HashMap<Id, BlockId>,
}

impl Verifier<'_> {
    fn check_use(&self, id: Id, block: BlockId, virtuals: &mut Option<HashSet<Id>>) -> Result<(), String> {
        let node = &self.graph[id];
        match (node.op, &mut *virtuals) {
            (Op::Virtual(_), None) => return Err(format!("the virtual {id:?} is used in {block:?}")),
            (Op::Virtual(_), Some(seen)) => {
                if !seen.insert(id) {
                    return Ok(());
                }
            }
            (op, _) if op.is_floating() => {}
            _ if self.homes.get(&id).is_some_and(|&home| self.cfg.dominates(home, block)) => return Ok(()),
            (op, _) => {
                return Err(format!("{id:?} ({op:?}) is used in {block:?}, which its definition does not dominate"));
            }
        }
        node.args.iter().try_for_each(|&arg| self.check_use(arg, block, virtuals))
    }

    fn check_uses(&self, args: &[Id], state: Option<StateId>, block: BlockId) -> Result<(), String> {
        args.iter().try_for_each(|&arg| self.check_use(arg, block, &mut None))?;
        let mut virtuals = Some(HashSet::default());
        let values = state.iter().flat_map(|state| &self.graph.states[state.index()].values);
        values.filter(|&&id| id != Id::DEAD).try_for_each(|&id| self.check_use(id, block, &mut virtuals))
    }

    fn check_block(&mut self, block: BlockId) -> Result<(), String> {
        let (graph, cfg) = (self.graph, self.cfg);
        self.homes.extend(graph[block].params.iter().map(|&param| (param, block)));
        for &id in &graph[block].nodes {
            self.check_uses(&graph[id].args, graph[id].state, block)?;
            if graph[id].op.is_floating() || self.homes.insert(id, block).is_some() {
                return Err(format!("{id:?} must not stand in {block:?}"));
            }
        }
        let terminator = &graph[block].terminator;
        self.check_uses(
            terminator.args(),
            if let Terminator::Exit(state, _) = terminator { Some(*state) } else { None },
            block,
        )?;
        let reprs = |ids: &[Id]| ids.iter().map(|&id| graph[id].repr).collect::<Vec<_>>();
        let is_sound = match terminator {
            Terminator::Unfinished => false,
            Terminator::Jump(target, args) => {
                let is_second_entry = !cfg.is_backward(block, *target)
                    && cfg.predecessors(*target)[0] != block
                    && cfg.loop_at(*target).is_some();
                reprs(args) == reprs(&graph[*target].params)
                    && !is_second_entry
                    && (!cfg.is_backward(block, *target) || cfg.dominates(*target, block))
            }
            _ => terminator
                .successors()
                .iter()
                .all(|&next| cfg.predecessors(next).len() == 1 && graph[next].params.is_empty()),
        };
        is_sound.then_some(()).ok_or_else(|| format!("{block:?} ends wrongly"))
    }
}

impl Graph {
    pub fn verify(&self) -> Result<(), String> {
        let cfg = Cfg::new(self);
        let mut verifier = Verifier { graph: self, cfg: &cfg, homes: HashMap::default() };
        cfg.order.iter().try_for_each(|&block| verifier.check_block(block))
    }
}
