//! How a VM is set up, and what it counts while it runs.

use std::cell::Cell;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum TierChoice {
    /// Profile, and compile what is hot.
    #[default]
    Auto,
    Interpreter,
    /// Compile at the first call.
    Compiled,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Boxing {
    #[default]
    Selective,
    /// Every local of every frame lives in a heap scope.
    All,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dump {
    pub bytecode: bool,
    pub ir: bool,
    pub clif: bool,
    pub assembly: bool,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub tier: TierChoice,
    /// Calls, or loop iterations, before compiling.
    pub threshold: u32,
    /// The most bytes of machine code at any time.
    pub code_limit: usize,
    pub synchronous: bool,
    /// Called on the compile thread with the time that each compilation has taken.
    pub after_compiling: fn(Duration),
    /// Turn SIGINT, SIGTERM and their kin into exceptions, as `ruby` does. Otherwise only `trap` changes what a signal does.
    pub handles_signals: bool,
    pub on_stack_replacement: bool,
    pub inlining: bool,
    pub boxing: Boxing,
    pub gc_stress: Option<usize>,
    /// Check the heap at every collection. It is on in a build with debug assertions.
    pub verifies_heap: bool,
    pub deopt_stress: Option<usize>,
    /// Make every so many stages of the compiler panic.
    pub panic_stress: Option<usize>,
    pub dump: Dump,
    /// Report each compilation on standard error.
    pub log_compilation: bool,
    /// Report each deoptimisation on standard error.
    pub log_deoptimization: bool,
    /// Report each collection on standard error.
    pub log_collection: bool,
    /// Keep what `Vm::finish_profile` reports.
    pub profiles: bool,
    /// Name compiled code for Linux perf.
    pub perf_map: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tier: TierChoice::Auto,
            threshold: 1000,
            code_limit: 256 << 20,
            synchronous: false,
            after_compiling: |_| {},
            handles_signals: false,
            on_stack_replacement: true,
            inlining: true,
            boxing: Boxing::Selective,
            gc_stress: None,
            verifies_heap: cfg!(debug_assertions),
            deopt_stress: None,
            panic_stress: None,
            dump: Dump::default(),
            log_compilation: false,
            log_deoptimization: false,
            log_collection: false,
            profiles: false,
            perf_map: false,
        }
    }
}

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Default)]
        pub struct Statistics {
            $($(#[$doc])* pub $name: Cell<u64>,)*
        }

        impl Statistics {
            pub fn rows(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name.get()),)*]
            }
        }
    };
}

statistics! {
    compiled_units,
    /// Units that the compiler gave up on through a fault of its own. Their functions stay in the interpreter.
    failed_units,
    code_bytes,
    freed_code_bytes,
    compile_micros,
    /// Times that a guard failed.
    deopts,
    /// Units that were discarded because something that they assumed changed.
    invalidations,
    /// Heap records and boxed scopes.
    heap_scopes,
    heap_scope_bytes,
    /// Counted a free run at a time.
    allocated_bytes,
    minor_collections,
    major_collections,
    collection_micros,
}
