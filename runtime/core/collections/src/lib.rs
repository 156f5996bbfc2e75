//! The core classes Array, Hash, Range, Set, Struct, Data and Enumerator, and the module Enumerable.
//!
//! Each class has a folder, with its methods that take a block in Ruby beside the Rust. Start at `array`.

#![forbid(unsafe_code)]

mod array;
mod enumerable;
pub mod enumerator;
mod hash;
pub mod nested;
pub mod range;
mod set;
mod sort;
mod structure;

use jrun_vm::prelude::*;

/// Gives the VM some of this crate's files of Ruby methods.
macro_rules! ruby_methods {
    ($vm:expr, $($path:literal),+) => {
        $($vm.define_ruby_methods($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/", $path)));)+
    };
}
use ruby_methods;

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    ruby_methods!(vm, "array/iteration.rb", "hash/iteration.rb", "range/iteration.rb", "structure/iteration.rb");
    ruby_methods!(vm, "enumerable/collect.rb", "enumerable/search.rb", "enumerable/group.rb");
    enumerator::install(vm);
    set::install(vm);
    structure::install(vm);
}
