//! The main Thread of a new Ractor, which inherits nothing from the Thread that starts it.

use jrun_vm::prelude::*;
use jrun_vm::ractor::RactorContext;

use super::{Thread, initialize};

/// Starts a Thread that calls `body` with `arguments` in the Ractor of `context`.
pub(crate) fn start_ractor_thread(
    vm: &mut Vm,
    context: Gc<RactorContext>,
    body: RProc,
    arguments: RArray,
) -> Result<()> {
    let thread = Native::new(vm, vm.classes().thread, Thread::default());
    let values = arguments.items(vm).to_vec();
    let creator = vm.get_ractor_context();
    // A new Thread joins the running Ractor. No Ruby code runs in between.
    vm.enter_ractor(Some(context));
    let started = initialize(vm, thread, Arguments::new(&values).with_block(Some(body.into())));
    vm.enter_ractor(creator);
    let state = &mut *started?.get_mut(vm);
    state.group = RObject::new(vm, vm.define_class("ThreadGroup", vm.classes().object)).value();
    state.interrupt_masks.clear();
    if let Some(root) = state.root {
        root.get_mut(vm).storage = None;
    }
    Ok(())
}
