//! Running out of memory where no exception can be raised.
//!
//! A heap that is nearly full raises NoMemoryError at a poll, and so does a request for an impossible size. What is left
//! is a request that fails in the middle of an operation.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::{Cell, RefCell};
use std::io::Write;

use super::Heap;

/// What [`out_of_memory`] calls first. Only the threads that run Ruby code have one.
pub(crate) type Salvage = Option<&'static dyn Fn()>;

thread_local! {
    static SALVAGE: Cell<Salvage> = const { Cell::new(None) };
}

pub(crate) fn get_salvage() -> Salvage {
    SALVAGE.get()
}

pub(crate) fn set_salvage(salvage: Salvage) {
    SALVAGE.set(salvage);
}

impl Heap {
    /// Has `salvage` see each `Native<T>` before [`out_of_memory`] ends this thread's process. It must not allocate, and
    /// may find a `T` in the middle of a change that has asked for memory.
    pub fn salvage_on_exhaustion<T: 'static>(&self, salvage: fn(&T)) {
        let owners = std::ptr::from_ref(&self.destructible);
        SALVAGE.set(Some(Box::leak(Box::new(move || {
            // SAFETY: a heap is leaked with its VM, and never moves.
            let Ok(owners) = unsafe { &*owners }.try_borrow() else { return };
            for owner in owners.iter().filter_map(crate::Value::as_gc::<RefCell<T>>) {
                // SAFETY: the code that may have borrowed it has called the allocator, and is never returned to.
                salvage(unsafe { &*owner.as_ptr() });
            }
        }))));
    }
}

#[cold]
pub fn out_of_memory() -> ! {
    SALVAGE.take().inspect(|salvage| salvage());
    _ = std::io::stderr().write_all(b"jrun: failed to allocate memory (NoMemoryError)\n");
    std::process::exit(1)
}

/// An allocator that ends the process with [`out_of_memory`], where Rust would abort.
pub struct ExitWhenExhausted<A>(pub A);

#[inline(always)]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { out_of_memory() } else { memory }
}

// SAFETY: each method passes its own contract on to the inner allocator.
unsafe impl<A: GlobalAlloc> GlobalAlloc for ExitWhenExhausted<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { self.0.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline(always)]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above.
        checked(unsafe { self.0.realloc(memory, layout, size) })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { self.0.dealloc(memory, layout) }
    }
}
