//! The core classes Integer, Float, Rational, Complex, Math and Random, and the module Comparable.
//!
//! Start at `number`, which has the values and their arithmetic, then [`arithmetic`], which makes operators of that.

#![forbid(unsafe_code)]

pub mod arithmetic;
pub mod coercion;
pub mod comparable;
mod complex;
mod float;
mod integer;
pub mod kernel;
mod math;
mod number;
pub mod numeric;
pub mod parse;
pub mod random;
mod rational;

use jrun_vm::prelude::*;
pub use number::float_text::ShortestDigits;
pub use number::{Fraction, Int, Number, Rounding, is_numeric};

/// Defines this crate's classes, constants and Ruby methods. It runs at every start, so it does no work per method.
pub fn install(vm: &mut Vm) {
    let classes = vm.classes();
    for class in [classes.integer, classes.float, classes.rational, classes.complex] {
        class.set_allocator(jrun_vm::module::Allocator::Undefined);
        if let Ok(singleton) = vm.singleton_class(class.value()) {
            singleton.undefine_builtin(vm, "new");
        }
    }
    complex::install(vm);
    float::install(vm);
    random::install(vm);
    math::install(vm);
    vm.define_ruby_methods("integer/iteration.rb", include_str!("integer/iteration.rb"));
    vm.define_ruby_methods("numeric/step.rb", include_str!("numeric/step.rb"));
}
