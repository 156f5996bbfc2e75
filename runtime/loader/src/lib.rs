//! Loads what `ruby` would load: `require`, `load` and `autoload`, from the user's Ruby installation and its gems.
//!
//! Start at `require`. `resolution` maps a feature name to a file or a built-in library, [`installation`] finds the Ruby
//! that supplies the standard library, and `rubygems` decides when RubyGems must be loaded.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod autoload;
mod builtin_gems;
mod identity;
pub mod installation;
mod installed_gems;
mod load_path;
mod loaded_features;
mod require;
mod resolution;
mod rubygems;
mod suggestions;

use jrun_vm::prelude::*;
pub use load_path::add_load_path;
pub use rubygems::{disable_gems, load_bundle_from_environment};
pub use suggestions::disable_suggestions;

/// Defines the loader's globals and constants. It runs at every start, so it does not search for the installation.
pub fn install(vm: &mut Vm) {
    installation::capture_startup_environment();
    identity::install(vm);
    rubygems::install(vm);
    suggestions::install(vm);
    vm.define_global("$:", |vm, _| Ok(load_path::get_load_path(vm).value()), None);
    vm.define_global("$\"", |vm, _| Ok(loaded_features::get_list(vm).value()), None);
    for (alias, original) in [("$LOAD_PATH", "$:"), ("$-I", "$:"), ("$LOADED_FEATURES", "$\"")] {
        vm.alias_global(Symbol::new(alias), Symbol::new(original));
    }
}
