//! BasicObject, Kernel and the top-level object.

pub mod control;
pub mod copy;
mod object;
mod reflection;

use jrun_vm::prelude::*;
pub use object::create_description;

pub fn install(vm: &mut Vm) {
    vm.define_ruby_methods("kernel.rb", include_str!("kernel.rb"));
    vm.hooks.at_exit = Some(control::register_exit_handler);
    if let Ok(main) = vm.singleton_class(vm.main) {
        vm.attach_natives(main, "main", "");
    }
}

#[method("main", "to_s", "inspect")]
fn main_to_s() -> &'static str {
    "main"
}
