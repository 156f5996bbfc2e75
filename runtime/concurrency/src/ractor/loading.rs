//! `require` in a Ractor other than the main one. The calling Thread loads the file on behalf of the main Ractor.

use jrun_vm::prelude::*;

#[derive(Default)]
struct RequireWrapper {
    is_installed: bool,
}

trace_fields!(RequireWrapper);

/// If a library such as RubyGems has replaced `Kernel#require`, makes the replacement run in the main Ractor too.
///
/// The wrapper is prepended no earlier, because the library would take it for the original method and alias it.
pub fn wrap_require_override(vm: &mut Vm) -> Result<()> {
    if !vm.is_isolation_enabled()
        || vm.classes().kernel.own_method(vm, sym!("require")).is_none_or(|method| method.is_builtin())
        || std::mem::replace(&mut vm.state::<RequireWrapper>().get_mut(vm).is_installed, true)
    {
        return Ok(());
    }
    vm.run_builtin("require_wrapper.rb", include_str!("require_wrapper.rb")).map(drop)
}

#[method(Primitive, "run_in_main_ractor", singleton)]
fn run_in_main_ractor(vm: &mut Vm, block: Block) -> Result {
    vm.run_in_main_ractor(|vm| vm.call_block(block, &[]))
}

#[method(Ractor, "_require", singleton)]
fn require_in_main_ractor(vm: &mut Vm, feature: Value) -> Result {
    vm.run_in_main_ractor(|vm| vm.call(vm.main, sym!("require"), &[feature]))
}
