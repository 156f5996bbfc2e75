#![doc = include_str!("../docs/embedding.md")]
#![forbid(unsafe_code)]

mod embed;
mod prism;
mod repl;
pub mod settings;

pub use embed::{Error, FromArguments, FromRuby, Result, Runtime, ToArguments, ToRuby, Value};
pub use jrun_vm::{Boxing, Options, TierChoice};
use jrun_vm::{Tiers, Vm};

/// Wires the parts together: a VM with both tiers and the core classes. It is for the command, the tests and the benchmarks,
/// which keep the VM's own rules.
#[doc(hidden)]
pub fn new_vm(options: Options) -> &'static mut Vm {
    let tiers = Tiers {
        compile: jrun_compiler::compile,
        check_regexp: jrun_text::regexp::check_literal,
        interpret: jrun_exec::interpret,
        despecialize: jrun_exec::despecialize,
        forget_dead_shapes: jrun_exec::forget_dead_shapes,
        compiled: (options.tier != TierChoice::Interpreter).then(|| jrun_jit::Jit::new() as _),
    };
    let vm = Vm::new(options, tiers);
    vm.enter(|vm| {
        jrun_numbers::install(vm);
        jrun_text::install(vm);
        jrun_collections::install(vm);
        jrun_objects::install(vm);
        jrun_concurrency::install(vm);
        jrun_loader::install(vm);
        jrun_system::install(vm);
        jrun_marshal::install(vm);
        jrun_stdlib::install(vm);
        jrun_time::install(vm);
        prism::install(vm);
        repl::install(vm);
    });
    vm
}
