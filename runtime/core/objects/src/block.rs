//! What a native method asks of the block that it is given.

use jrun_vm::bytecode::{BlockArgument, Instruction};
use jrun_vm::prelude::*;

/// For the methods that keep their block as a Proc.
pub fn block_for_proc(heap: &Heap, block: Option<Block>) -> Result<Block> {
    block.ok_or_else(|| heap.argument_error("tried to create Proc object without a block"))
}

/// For the methods that complain of a missing block before they would yield to it.
pub fn given_block(heap: &Heap, block: Option<Block>) -> Result<Block> {
    block.ok_or_else(|| heap.local_jump_error("no block given", sym!("noreason"), Value::NIL))
}

/// Whether the block of the running native method is written at its call.
pub fn is_literal_block(vm: &Vm) -> bool {
    let is_literal =
        |call: &Instruction| matches!(call, Instruction::Call(call) if matches!(call.block, BlockArgument::Literal(_)));
    vm.walk(|activity| activity.instruction().map(is_literal)) == Some(true)
}
