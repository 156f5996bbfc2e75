//! The optimiser. Each pass leaves a graph that verifies, with every replacement applied.

mod dead_code;
mod escape;
mod hoist;
mod numbering;
mod trivial_phis;
mod unbox;

use crate::ir::Graph;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Pass {
    TrivialPhis,
    Unbox,
    Numbering,
    Escape,
    Hoist,
    DeadCode,
}

impl Pass {
    /// Scalar replacement and hoisting both uncover more for the passes before them, so those run again.
    pub const PIPELINE: [Self; 11] = [
        Self::TrivialPhis,
        Self::Unbox,
        Self::Numbering,
        Self::DeadCode,
        Self::Escape,
        Self::Numbering,
        Self::TrivialPhis,
        Self::Unbox,
        Self::Hoist,
        Self::Numbering,
        Self::DeadCode,
    ];

    pub fn run(self, graph: &mut Graph) {
        match self {
            Self::TrivialPhis => trivial_phis::run(graph),
            Self::Unbox => unbox::run(graph),
            Self::Numbering => numbering::run(graph),
            Self::Escape => escape::run(graph),
            Self::Hoist => hoist::run(graph),
            Self::DeadCode => dead_code::run(graph),
        }
        graph.resolve_all();
    }
}

/// With `checked`, the graph is verified after each pass; otherwise only at the end.
pub fn optimize(graph: &mut Graph, checked: bool) -> Result<(), String> {
    for pass in Pass::PIPELINE {
        if checked {
            graph.verify().map_err(|fault| format!("before {pass:?}: {fault}"))?;
        }
        pass.run(graph);
    }
    crate::fault::checkpoint("the passes");
    graph.verify()
}
