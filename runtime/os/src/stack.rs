//! Room for deep recursion in Rust, where the caller may be on a Fiber's small stack.

use std::sync::{Mutex, PoisonError};

use corosensei::stack::DefaultStack;

/// A stack of `BYTES`, which is mapped at its first use and then kept. Only the pages that are touched cost memory.
#[derive(Default)]
pub struct SpareStack<const BYTES: usize>(Mutex<Option<DefaultStack>>);

impl<const BYTES: usize> SpareStack<BYTES> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Any thread may call it. If the stack is in use, `work` gets a new one.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> std::io::Result<T> {
        let lock_slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = lock_slot().take();
        let mut stack = kept.map_or_else(|| DefaultStack::new(BYTES), Ok)?;
        let result = corosensei::on_stack(&mut stack, work);
        *lock_slot() = Some(stack);
        Ok(result)
    }
}
