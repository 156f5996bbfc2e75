//! Removes the block parameters that can only ever have one value.
//!
//! If every argument of a parameter is either one value or the parameter itself, that value's definition dominates the
//! block, since it dominates each predecessor through which the block is first reached.

use crate::ir::{Cfg, Graph};

pub fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for index in (0..graph[block].params.len()).rev() {
                let param = graph[block].params[index];
                let mut distinct = Vec::new();
                for &from in cfg.predecessors(block) {
                    let arg = graph.jump_args(from)[index];
                    let arg = graph.resolve(arg);
                    // What a test has refined is the same value, if nothing else is.
                    distinct.extend((graph.identity(arg) != param && !distinct.contains(&arg)).then_some(arg));
                }
                let only = match distinct[..] {
                    [only] => only,
                    [first, ..]
                        if distinct.iter().all(|&arg| graph.identity(arg) == graph.identity(first))
                            && !graph[first].op.is_floating() =>
                    {
                        graph.identity(first)
                    }
                    _ => continue,
                };
                graph.replace(param, only);
                graph[block].params.remove(index);
                for &from in cfg.predecessors(block) {
                    graph.jump_args(from).remove(index);
                }
                changed = true;
            }
        }
    }
}
