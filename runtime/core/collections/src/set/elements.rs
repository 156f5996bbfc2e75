//! Visiting the elements of any enumerable.

use std::cell::Cell;

use jrun_vm::JumpKind;
use jrun_vm::object::{Proc, ProcBody};
use jrun_vm::prelude::*;

use super::Set;

/// What a visit works on. It captures nothing, because an `each` may keep its block for longer than its call lasts.
#[derive(Clone, Copy)]
pub struct Operands {
    pub set: Set,
    pub other: Set,
    pub block: Option<Block>,
}

impl From<Set> for Operands {
    fn from(set: Set) -> Self {
        Self { set, other: set, block: None }
    }
}

/// It gives true to stop.
type Visit = fn(&mut Vm, Operands, Value) -> Result<bool>;

/// The data of the Proc that a program's own `each` is given.
struct Visitor {
    set: Value,
    other: Value,
    block: Option<RProc>,
    visit: Visit,
    /// The coroutine that has called `each`, until that returns.
    caller: Cell<Value>,
}

trace_fields!(Visitor: set, other, block, caller);

fn visit_yielded(vm: &mut Vm, data: Value, arguments: Arguments<'_>) -> Result {
    let visitor: Gc<Visitor> = vm.coerce(data)?;
    let operands = Operands {
        set: vm.coerce(visitor.set)?,
        other: vm.coerce(visitor.other)?,
        block: visitor.block.map(Block::from),
    };
    match (visitor.visit)(vm, operands, arguments.values.first().copied().into())? {
        false => Ok(Value::NIL),
        true if visitor.caller.get() == vm.coroutine().value() => {
            Err(Error::jump(vm, JumpKind::Native, data, Value::NIL))
        }
        true => Err(vm.local_jump_error("break from proc-closure", sym!("break"), Value::NIL)),
    }
}

/// Visits the elements until `visit` gives true, and tells whether it did.
#[inline(always)]
pub fn any_element(vm: &mut Vm, source: Value, operands: Operands, visit: Visit) -> Result<bool> {
    let stops = |outcome: &Result<bool>| *outcome != Ok(false);
    if let Some(array) = source.as_array() {
        array.iter().map(|item| visit(vm, operands, item)).find(stops).unwrap_or(Ok(false))
    } else if let Some(set) = Set::exactly(vm, source) {
        set.iter().map(|item| visit(vm, operands, item)).find(stops).unwrap_or(Ok(false))
    } else {
        any_yielded(vm, source, operands, visit)
    }
}

fn any_yielded(vm: &mut Vm, source: Value, operands: Operands, visit: Visit) -> Result<bool> {
    let name = if vm.responds_to(source, sym!("each_entry"))? { sym!("each_entry") } else { sym!("each") };
    if name == sym!("each") && !vm.responds_to(source, name)? {
        return Err(vm.argument_error("value must be enumerable"));
    }
    let (block, caller) = (operands.block.map(|block| block.to_proc(vm)), Cell::new(vm.coroutine().value()));
    let visitor =
        Gc::hidden(vm, Visitor { set: operands.set.value(), other: operands.other.value(), block, visit, caller });
    let block =
        Proc::of_body(vm, ProcBody::Native { call: visit_yielded, data: visitor.value(), lambda: false, arity: -1 });
    let result = vm.call_with(source, name, Arguments::default().with_block(Some(block.into())));
    visitor.caller.set(Value::NIL);
    result.map(|_| false).or_else(|error| error.caught_by(visitor.value()).map(|_| true).ok_or(error))
}
