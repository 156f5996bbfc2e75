//! The native half of Psych: libyaml's parser and emitter. The rest comes from the user's Ruby.

#![allow(unsafe_code, clippy::unsafe_removed_from_name)]

mod emitter;
mod parser;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

pub fn load(vm: &mut Vm) -> Result<()> {
    let object = vm.classes().object;
    // Psych's own files have opened the module already.
    vm.run_builtin("psych/psych.rb", include_str!("psych.rb"))?;
    let emitter = ["Psych", "Emitter"].into_iter().try_fold(object, |scope, name| {
        let found = vm.constant(jrun_vm::module::ConstantSearch::Scoped(scope), Symbol::new(name))?;
        vm.constant_scope(found)
    })?;
    emitter.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, emitter::Emitter::new()).value()));
    Ok(())
}
