//! The order, the dominators and the loops of a graph's blocks.

use super::{BlockId, Effects, Graph};

pub struct Loop {
    pub header: BlockId,
    /// The one block that enters it.
    pub preheader: BlockId,
    /// In the order of [`Cfg::order`].
    pub blocks: Vec<BlockId>,
}

pub struct Cfg {
    /// The reachable blocks. Each comes after its predecessors, but for the jumps back to a loop's header.
    pub order: Vec<BlockId>,
    predecessors: Vec<Vec<BlockId>>,
    position: Vec<u32>,
    dominator: Vec<BlockId>,
}

impl Loop {
    /// The distinct effects of the nodes in it.
    pub fn effects(&self, graph: &Graph) -> Vec<Effects> {
        let all = self.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&id| graph[id].op.effects());
        all.collect::<foldhash::HashSet<_>>().into_iter().collect()
    }
}

impl Cfg {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.blocks.len();
        let (mut order, mut seen, mut stack) = (Vec::new(), vec![false; count], vec![(Graph::ENTRY, 0)]);
        while let Some((block, visited)) = stack.pop() {
            // Going through the successors backwards puts the first one first.
            match graph[block].terminator.successors().iter().rev().nth(visited) {
                Some(&next) => {
                    stack.push((block, visited + 1));
                    stack.extend((!std::mem::replace(&mut seen[next.index()], true)).then_some((next, 0)));
                }
                None => order.push(block),
            }
        }
        order.reverse();
        let mut cfg = Self {
            predecessors: vec![Vec::new(); count],
            position: vec![u32::MAX; count],
            dominator: vec![Graph::ENTRY; count],
            order,
        };
        // The graph is reducible, so jumps backwards never change a dominator, and one pass is enough.
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block.index()] = position as u32;
            let dominator = cfg.predecessors[block.index()].iter().copied().reduce(|a, b| cfg.common_dominator(a, b));
            cfg.dominator[block.index()] = dominator.unwrap_or(block);
            graph[block].terminator.successors().iter().for_each(|next| cfg.predecessors[next.index()].push(block));
        }
        cfg
    }

    fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if self.position[a.index()] > self.position[b.index()] {
                a = self.dominator[a.index()]
            } else {
                b = self.dominator[b.index()]
            }
        }
        a
    }

    pub fn dominates(&self, a: BlockId, mut b: BlockId) -> bool {
        while self.position[b.index()] > self.position[a.index()] {
            b = self.dominator[b.index()];
        }
        a == b
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block.index()] != u32::MAX
    }

    /// In the order of [`Self::order`], so a loop's header has its preheader first.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn is_backward(&self, from: BlockId, to: BlockId) -> bool {
        self.position[from.index()] >= self.position[to.index()]
    }

    /// The loop that starts at `header`, if one does.
    pub fn loop_at(&self, header: BlockId) -> Option<Loop> {
        let (&preheader, latches) = self.predecessors(header).split_first()?;
        let mut pending = latches.iter().any(|&latch| self.is_backward(latch, header)).then(|| latches.to_vec())?;
        let mut members = vec![false; self.position.len()];
        members[header.index()] = true;
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut members[block.index()], true) {
                pending.extend(self.predecessors(block));
            }
        }
        let blocks = self.order.iter().copied().filter(|block| members[block.index()]).collect();
        Some(Loop { header, preheader, blocks })
    }

    /// Every loop, each before those around it.
    pub fn loops(&self) -> Vec<Loop> {
        self.order.iter().rev().filter_map(|&header| self.loop_at(header)).collect()
    }
}
