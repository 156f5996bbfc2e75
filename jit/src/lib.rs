//! The compiled tier: bytecode and profile -> our own SSA -> passes -> Cranelift -> machine code.
//!
//! The graph is built on the Ruby thread, which alone reads the heap. The passes and Cranelift run on the compile
//! thread. The Ruby thread installs the code at a poll, unless something that it assumed has changed meanwhile.
//!
//! Start at `tier`, which decides what to compile and takes it through `build`, `passes` and `lower`. They work on `ir`
//! and make a `unit`, whose code calls `runtime`.

#![deny(unsafe_code)]

mod build;
mod fault;
mod ir;
mod liveness;
mod lower;
mod passes;
#[allow(unsafe_code)]
mod runtime;
mod tier;
#[allow(unsafe_code)]
mod unit;

pub use passes::Pass;
pub use tier::{Jit, describe};
