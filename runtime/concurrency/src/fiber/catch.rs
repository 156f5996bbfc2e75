//! `catch` and `throw`, whose tags belong to a Fiber.

use jrun_vm::JumpKind;
use jrun_vm::prelude::*;

use super::current;

#[method(Kernel, "catch", module_function)]
fn catch(vm: &mut Vm, tag: Option<Value>, block: Option<Block>) -> Result {
    let block = jrun_objects::block::given_block(vm, block)?;
    let tag = tag.unwrap_or_else(|| RObject::new(vm, vm.classes().object).value());
    let fiber = current(vm);
    fiber.get_mut(vm).catch_tags.push(tag);
    let result = vm.call_block(block, &[tag]);
    fiber.get_mut(vm).catch_tags.pop();
    result.or_else(|error| error.caught_by(tag).ok_or(error))
}

#[method(Kernel, "throw", module_function)]
fn throw(vm: &mut Vm, tag: Value, value: Option<Value>) -> Result {
    if current(vm).get(vm).catch_tags.contains(&tag) {
        return Err(Error::jump(vm, JumpKind::Native, tag, value.into()));
    }
    let message = format!("uncaught throw {}", vm.inspect_text(tag)?);
    let error = vm.error(vm.classes().uncaught_throw_error, message);
    Err(error.with(vm, sym!("tag"), tag).with(vm, sym!("value"), value))
}
