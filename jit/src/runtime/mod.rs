//! What compiled code needs while it runs: its calls into Rust, the reading of its frames, and the way out.
//!
//! Compiled code links no frame. A machine frame is found by its frame pointer, and described by the `Site` of the call
//! that it is making. After a call it tests only for `FAILED`. To make a frame leave code that has become invalid, the
//! call above it is made to give `FAILED` too, and so is each call between them.

mod calls;
mod exit;
pub mod helpers;
mod rebuild;
mod walk;

use std::cell::Cell;

pub use calls::{call_helper, interpret_callee};
pub use exit::{exit, has_only_raised, take_jump};
use jrun_vm::tier::Resumption;
use jrun_vm::{Value, Vm};
pub use rebuild::Rebuilt;

use crate::Jit;

/// The words through which compiled code and Rust talk outside of calls.
#[derive(Default)]
#[repr(C)]
pub struct Mailbox {
    /// Calls a function and keeps every register. The result is left in `result`.
    pub preserving_stub: Cell<usize>,
    /// Stands in for the code of `callee`, which has none.
    pub interpreting_stub: Cell<usize>,
    pub result: Cell<u64>,
    pub callee: Cell<Value>,
    /// Not zero if a frame in the innermost run of compiled frames may have to leave its code.
    pub is_suspect: Cell<u64>,
    /// Under `JRUN_DEOPT_STRESS`, the guards that may still pass.
    pub guards_left: Cell<i64>,
    /// The last `FAILED` was not an error: `Vm::pending` is the result of the call.
    is_forced: Cell<bool>,
    /// How the interpreter goes on after code for a loop has left.
    resumption: Cell<Option<Resumption>>,
}

impl Mailbox {
    pub fn of(vm: &Vm) -> &'static Self {
        &Jit::of(vm).mailbox
    }
}

impl Jit {
    /// The tier of a VM that is running compiled code.
    #[inline(always)]
    pub(crate) fn of(vm: &Vm) -> &'static Self {
        // SAFETY: compiled code exists only in a VM whose compiled tier is this one.
        unsafe { &*std::ptr::from_ref(vm.compiled_tier().unwrap_unchecked()).cast() }
    }
}
