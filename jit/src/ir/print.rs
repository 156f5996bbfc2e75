//! The text form of a graph. Nodes, blocks and shapes are numbered as they appear, so the text is stable.
//!
//! It reads the names of functions from the heap, so it is made only on the Ruby thread.

use std::fmt::{self, Write};

use foldhash::HashMap;
use jrun_vm::frame::Function;
use jrun_vm::{Method, Value};

use super::{Action, BlockId, Cfg, FloatFunction, Graph, Id, Layout, Op, Place, Repr, StateId, Terminator};

struct Printer<'a> {
    graph: &'a Graph,
    cfg: Cfg,
    numbers: HashMap<Id, usize>,
}

fn name_of(value: Value) -> String {
    let label = value.as_gc::<Function>().map(|function| function.chunk.label);
    let name = label.or_else(|| Some(value.as_gc::<Method>()?.name)).or_else(|| value.as_module()?.name());
    name.map_or_else(|| format!("{value:?}"), |name| name.to_string())
}

fn op_name(op: Op) -> String {
    match op {
        Op::Load(Place::StableShape(_), _) => "Load(StableShape)".to_owned(),
        Op::Load(place, _) => format!("Load({place:?})"),
        Op::Store(place, _) => format!("Store({place:?})"),
        Op::Allocate(Layout::Object { .. }) => "Allocate(Object)".to_owned(),
        Op::Helper(_, effects) => format!("Helper({effects:?})"),
        Op::FloatFunction(FloatFunction::External(_)) => "FloatFunction(External)".to_owned(),
        Op::Call(Action::Ruby(target) | Action::Native(target) | Action::Method(target)) => {
            format!("Call({})", name_of(target))
        }
        Op::EnterScope(scope) => format!("EnterScope({})", scope.0),
        Op::FillRecord(scope) => format!("FillRecord({})", scope.0),
        Op::Poll { .. } => "Poll".to_owned(),
        _ => format!("{op:?}"),
    }
}

impl Printer<'_> {
    fn value(&mut self, id: Id) -> String {
        let node = &self.graph[id];
        match node.op {
            Op::Constant(value) => name_of(value),
            Op::Int(number) => number.to_string(),
            Op::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Op::Bool(flag) => flag.to_string(),
            Op::Word(_) => "word".to_owned(),
            Op::RecordOf(scope) => format!("record{}", scope.0),
            Op::BlockOf(scope, _) => format!("block{}", scope.0),
            op if op.is_floating() => format!("{}({})", op_name(op), self.list(&node.args)),
            _ => {
                let next = self.numbers.len();
                format!("v{}", self.numbers.entry(id).or_insert(next))
            }
        }
    }

    fn list(&mut self, ids: &[Id]) -> String {
        ids.iter().map(|&id| self.value(id)).collect::<Vec<_>>().join(", ")
    }

    fn definition(&mut self, id: Id) -> String {
        match self.graph[id].repr {
            Repr::Tagged => self.value(id),
            repr => format!("{}: {repr:?}", self.value(id)),
        }
    }

    fn block(&self, block: BlockId) -> String {
        format!("b{}", self.cfg.order.iter().position(|&other| other == block).unwrap_or_default())
    }

    fn state(&self, state: StateId) -> String {
        self.graph.states[state.index()].levels.last().map_or_else(String::new, |level| {
            let function = self.graph.scopes[level.scope.index()].function;
            format!("  ; {}:{}", function.chunk.label, function.line(level.pc))
        })
    }

    fn print(&mut self, out: &mut impl Write) -> fmt::Result {
        let graph = self.graph;
        for block in self.cfg.order.clone() {
            let params: Vec<_> = graph[block].params.iter().map(|&param| self.definition(param)).collect();
            writeln!(out, "{}({}):", self.block(block), params.join(", "))?;
            for &id in &graph[block].nodes {
                let node = &graph[id];
                let result = if node.repr == Repr::Nothing { String::new() } else { self.definition(id) + " = " };
                let line = format!("  {result}{} {}", op_name(node.op), self.list(&node.args));
                writeln!(out, "{}{}", line.trim_end(), node.state.map_or_else(String::new, |state| self.state(state)))?;
            }
            let terminator = &graph[block].terminator;
            let args = self.list(terminator.args());
            let targets =
                terminator.successors().iter().map(|&target| self.block(target)).collect::<Vec<_>>().join(", ");
            match terminator {
                Terminator::Jump(..) => writeln!(out, "  Jump {targets}({args})")?,
                Terminator::Branch(..) => writeln!(out, "  Branch {args}, {targets}")?,
                Terminator::Switch(..) => writeln!(out, "  Switch {args}, {targets}")?,
                Terminator::Return(_) => writeln!(out, "  Return {args}")?,
                Terminator::Exit(state, reason) => writeln!(out, "  Exit {reason:?}{}", self.state(*state))?,
                Terminator::Unfinished => writeln!(out, "  Unfinished")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { graph: self, cfg: Cfg::new(self), numbers: HashMap::default() }.print(f)
    }
}
