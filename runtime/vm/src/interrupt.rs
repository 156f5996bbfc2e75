//! Polls. One comparison of the stack pointer with a limit finds both a stack overflow and a request for attention,
//! because a request raises the limit above every address.

use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering};

use crate::thread::ThreadHandle;
use crate::{Error, Result, Value, Vm};

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Interrupt {
    Collect = 1,
    /// The compile thread has finished some code.
    Install = 2,
    /// Something wants to run Ruby code: another Thread, a signal handler or a finalizer. See `Hooks::on_interrupt`.
    Attend = 4,
    /// The heap is so nearly full that the program is to get NoMemoryError.
    Exhausted = 8,
    /// The profiler's buffer is filling up.
    NameSamples = 16,
}

#[derive(Default)]
#[repr(C)]
pub struct Interrupts {
    pub limit: AtomicUsize,
    pending: AtomicU32,
    /// The thread that runs signal handlers, or null. The handle is leaked.
    main_thread: AtomicPtr<ThreadHandle>,
}

impl Interrupts {
    /// It may be called from any thread, and from a signal handler.
    pub fn request(&self, interrupt: Interrupt) {
        self.pending.fetch_or(interrupt as u32, Ordering::SeqCst);
        self.limit.store(usize::MAX, Ordering::SeqCst);
    }

    pub(crate) fn set_main_thread(&self, handle: &Arc<ThreadHandle>) {
        self.main_thread.store(Arc::into_raw(handle.clone()).cast_mut(), Ordering::SeqCst);
    }

    /// Ends the wait of the main thread. A signal handler may call it.
    pub fn notify_main_thread(&self) {
        // SAFETY: see the field.
        if let Some(handle) = unsafe { self.main_thread.load(Ordering::SeqCst).as_ref() } {
            handle.notify();
        }
    }

    fn take(&self, interrupt: Interrupt) -> bool {
        self.pending.fetch_and(!(interrupt as u32), Ordering::SeqCst) & interrupt as u32 != 0
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Ordering::SeqCst);
        if self.pending.load(Ordering::SeqCst) != 0 {
            self.limit.store(usize::MAX, Ordering::SeqCst);
        }
    }

    /// The same without the fence, which is an eighth of a Fiber's switch. A request from a signal handler on this thread
    /// is never missed. One that another thread makes in the same instant stays pending until the next request or switch,
    /// and the timer and the compile thread make more.
    #[inline(always)]
    pub(crate) fn set_limit_quickly(&self, limit: usize) {
        self.limit.store(limit, Ordering::Relaxed);
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
        if self.pending.load(Ordering::Relaxed) != 0 {
            self.limit.store(usize::MAX, Ordering::Relaxed);
        }
    }
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let pointer: usize;
    // SAFETY: it only reads a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, pure));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, pure));
    }
    pointer
}

impl Vm {
    /// The handle through which other threads and signal handlers ask for attention.
    pub fn shared_interrupts(&self) -> &'static Interrupts {
        // SAFETY: a VM is never freed.
        unsafe { &*std::ptr::from_ref(&self.interrupts) }
    }

    #[inline(always)]
    pub fn must_poll(&self) -> bool {
        stack_pointer() < self.interrupts.limit.load(Ordering::Relaxed)
    }

    /// Fails if the stack is nearly full, and lets the collector, other Threads and signal handlers run.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<()> {
        if self.must_poll() { self.attend() } else { Ok(()) }
    }

    /// Does what needs no Ruby code, and tells whether a full [`Self::poll`] is still due.
    #[cold]
    pub fn poll_quietly(&mut self) -> bool {
        if stack_pointer() < self.execution.stack_limit && !self.has_room_to_recover() {
            return true;
        }
        if self.interrupts.take(Interrupt::Collect) {
            self.collect_as_due();
        }
        if self.options.profiles && self.interrupts.take(Interrupt::NameSamples) {
            self.name_samples();
        }
        if self.interrupts.take(Interrupt::Install)
            && let Some(tier) = self.compiled_tier()
        {
            tier.install_finished(self);
        }
        self.interrupts.set_limit(self.execution.stack_limit);
        self.interrupts.pending.load(Ordering::SeqCst) & (Interrupt::Attend as u32 | Interrupt::Exhausted as u32) != 0
    }

    #[cold]
    #[inline(never)]
    fn attend(&mut self) -> Result<()> {
        if !self.poll_quietly() {
            return Ok(());
        }
        if !self.has_stack_room() {
            return Err(self.stack_overflow_error());
        }
        if self.interrupts.take(Interrupt::Exhausted) {
            return Err(self.no_memory_error());
        }
        self.interrupts.take(Interrupt::Attend);
        self.interrupts.set_limit(self.execution.stack_limit);
        self.hooks.on_interrupt.map_or(Ok(()), |hook| hook(self))
    }

    /// For recursion that cannot poll.
    #[inline(never)]
    pub(crate) fn has_stack_room(&self) -> bool {
        // The slack covers the difference between the frames in which two checks in a row are made.
        stack_pointer() >= self.execution.stack_limit + 1024 || self.has_room_to_recover()
    }

    /// The `rescue` and `ensure` clauses that a SystemStackError passes may go a little past the limit. Otherwise the
    /// deepest of them would each overflow again, and take a backtrace of the whole stack.
    #[cold]
    fn has_room_to_recover(&self) -> bool {
        const RECOVERY_STACK: usize = 32 << 10;
        stack_pointer() + RECOVERY_STACK >= self.execution.stack_limit
            && self.class_of(self.error_info()) == self.classes().system_stack_error
    }

    #[cold]
    pub fn stack_overflow_error(&self) -> Error {
        let error = self.error(self.classes().system_stack_error, "stack level too deep");
        // As under CRuby it has no cause, so an earlier overflow and its backtrace can be collected.
        error.exception().into_iter().for_each(|exception| exception.set_field(self, Error::CAUSE, Value::FALSE));
        error
    }
}
