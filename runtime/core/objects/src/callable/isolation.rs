//! Isolated Procs: those whose environment is a private copy that holds only shareable values.

use jrun_vm::bytecode::{CallKind, Chunk, ChunkKind, Instruction, Variable};
use jrun_vm::frame::{Record, state};
use jrun_vm::prelude::*;

/// What a block or an eval uses of the scopes around it. Depth 0 is its parent.
#[derive(Default)]
struct OuterUses {
    /// In the order of their first use.
    variables: Vec<Variable>,
    written: Vec<Variable>,
    has_yield: bool,
}

impl OuterUses {
    fn find_in(chunk: &Chunk) -> Self {
        let mut uses = Self::default();
        uses.add_chunk(chunk, 1);
        uses
    }

    /// `distance` is the depth of the parent scope, as `chunk` counts it.
    fn add_chunk(&mut self, chunk: &Chunk, distance: u16) {
        for instruction in &chunk.code {
            let variable = match *instruction {
                Instruction::GetOuter { variable, .. }
                | Instruction::SetOuter { variable, .. }
                | Instruction::PeekBlockParameter { variable, .. }
                | Instruction::GetBlockParameter { variable, .. } => variable,
                Instruction::Call(ref call) => {
                    self.has_yield |= matches!(call.kind, CallKind::Yield { .. });
                    continue;
                }
                _ => continue,
            };
            let Some(depth) = variable.depth.checked_sub(distance) else { continue };
            let variable = Variable { depth, slot: variable.slot };
            if !self.variables.contains(&variable) {
                self.variables.push(variable);
            }
            if matches!(instruction, Instruction::SetOuter { .. }) && !self.written.contains(&variable) {
                self.written.push(variable);
            }
        }
        for child in chunk.children.iter().filter(|child| child.kind == ChunkKind::Block) {
            self.add_chunk(child, distance + 1);
        }
    }
}

fn get_variable_name(parent: Record, variable: Variable) -> Symbol {
    parent.ancestor(variable.depth).function.chunk.local(variable.slot).map_or(sym!("?"), |local| local.name)
}

/// Fails if there are `forbidden` variables or a `yield`. `action` completes the message `can not ...`.
fn reject_uses(heap: &Heap, parent: Record, forbidden: &[Variable], has_yield: bool, action: &str) -> Result<()> {
    let names: Vec<_> = forbidden.iter().map(|&variable| get_variable_name(parent, variable).to_string()).collect();
    let reason = match (names.is_empty(), has_yield) {
        (true, false) => return Ok(()),
        (true, true) => "uses 'yield'".to_owned(),
        (false, false) => format!("accesses outer variables ({})", names.join(", ")),
        (false, true) => format!("accesses outer variables ({}) and uses 'yield'", names.join(", ")),
    };
    Err(heap.argument_error(format!("can not {action} because it {reason}.")))
}

fn read_variable(heap: &Heap, parent: Record, variable: Variable) -> Value {
    if parent.ancestor(variable.depth).function.chunk.block_parameter == Some(variable.slot) {
        return parent.block_parameter(heap, variable);
    }
    parent.get(variable).defined().into()
}

/// Copies the chain of records from `parent` outwards, with `receiver` as `self` and with only the values of `variables`.
fn copy_environment(heap: &Heap, parent: Record, receiver: Value, variables: &[Variable]) -> Record {
    let originals: Vec<_> = parent.chain().collect();
    let mut innermost = None;
    for original in originals.into_iter().rev() {
        let outer = innermost.map_or(Value::NIL, Record::value);
        let copy = Record::allocate(heap, original.function, original.context, receiver, outer);
        copy.finish(heap);
        copy.set_state(state::ISOLATED, true);
        innermost = Some(copy);
    }
    let copy = innermost.unwrap_or(parent);
    for &variable in variables {
        copy.set(heap, variable, read_variable(heap, parent, variable));
    }
    copy
}

/// Returns a copy of `body` that sees no outer variable, and has `receiver` as `self`.
pub fn isolate_proc(heap: &Heap, body: RProc, receiver: Value) -> Result<RProc> {
    let copy = body.copy(heap);
    if let Some(block) = body.block {
        let uses = OuterUses::find_in(&block.function.chunk);
        reject_uses(heap, block.record, &uses.variables, uses.has_yield, "isolate a Proc")?;
        copy.replace_environment(heap, copy_environment(heap, block.record, receiver, &[]));
    }
    Ok(copy)
}

/// Detaches `body` from its outer variables, which must be constant and shareable, and makes `receiver` its `self`.
pub fn detach_proc(vm: &mut Vm, body: RProc, receiver: Option<Value>) -> Result<()> {
    let Some(block) = body.block.filter(|block| !block.function.is_builtin()) else {
        let is_symbol = Block::from(body).as_symbol().is_some();
        return if is_symbol { Ok(()) } else { Err(vm.runtime_error("not supported yet")) };
    };
    let parent = block.record;
    let receiver = receiver.unwrap_or(parent.self_value());
    if !vm.is_shareable(receiver) {
        let description = vm.stringify(body.value())?.text(vm).into_owned();
        return Err(vm.create_isolation_error(format!("Proc's self is not shareable: {description}")));
    }
    let uses = OuterUses::find_in(&block.function.chunk);
    reject_uses(vm, parent, &uses.written, uses.has_yield, "make a Proc shareable")?;
    for &variable in &uses.variables {
        let name = get_variable_name(parent, variable);
        if parent.ancestor(variable.depth).function.chunk.is_reassigned(variable.slot) {
            return Err(vm.create_isolation_error(format!(
                "cannot make a shareable Proc because the outer variable '{name}' may be reassigned."
            )));
        }
        let value = read_variable(vm, parent, variable);
        if !vm.is_shareable(value) {
            let description = vm.inspect_text(value)?;
            return Err(vm.create_isolation_error(format!(
                "cannot make a shareable Proc because it can refer unshareable object {description} from variable '{name}'"
            )));
        }
    }
    body.replace_environment(vm, copy_environment(vm, parent, receiver, &uses.variables));
    Ok(())
}

pub fn is_isolated(body: RProc) -> bool {
    body.block.is_some_and(|block| block.record.has(state::ISOLATED))
}

/// Fails if the eval `chunk`, whose parent scope is `parent`, names a variable outside an isolated Proc.
pub fn check_eval(heap: &Heap, chunk: &Chunk, parent: Record) -> Result<()> {
    let Some(boundary) = parent.chain().position(|record| record.has(state::ISOLATED)) else { return Ok(()) };
    let uses = OuterUses::find_in(chunk);
    let problem = match uses.variables.iter().find(|variable| usize::from(variable.depth) >= boundary) {
        Some(&variable) => format!("can not access variable '{}'", get_variable_name(parent, variable)),
        None if uses.has_yield => "can not yield".to_owned(),
        None => return Ok(()),
    };
    let path = String::from_utf8_lossy(&chunk.source.path);
    Err(heap.error(heap.classes().syntax_error, format!("{path}:{}: {problem} from isolated Proc", chunk.first_line)))
}
