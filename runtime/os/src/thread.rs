//! Native threads, and the interruption of their system calls.
//!
//! A blocked thread is interrupted by a signal whose handler does not restart system calls. That signal can arrive just
//! before the call starts, so its handler starts a timer that repeats it until the call has returned.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering};
use std::time::Duration;

/// How often the signal is repeated while an interrupted call has not returned.
const SIGNAL_REPEAT_NANOSECONDS: i64 = 2_000_000;
const NO_TIMER: i32 = -1;

/// Returns the signal that interrupts system calls. A program must not trap it.
pub fn get_interruption_signal() -> i32 {
    libc::SIGRTMAX()
}

/// Returns the kernel's id of the calling thread. Any thread may call it.
pub fn get_thread_id() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

/// Sleeps until `word` is woken or differs from `expected`, or until `timeout`. It may also return for no reason.
pub fn wait_on_word(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: timeout.subsec_nanos().into(),
    });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads `word` and `timeout`.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, expected, timeout) };
}

/// Wakes the thread that is in [`wait_on_word`]. A signal handler may call it.
pub fn wake_word(word: &AtomicU32) {
    // SAFETY: the kernel only uses the address.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

/// Lets other threads and signal handlers interrupt the system calls of one thread.
pub struct CallInterrupter {
    state: AtomicU32,
    thread_id: AtomicI32,
    /// The kernel's id of the timer that repeats the signal.
    timer: AtomicI32,
}

const IDLE: u32 = 0;
const IN_CALL: u32 = 1;
const INTERRUPTED: u32 = 2;

thread_local! {
    /// The interrupter whose [`CallInterrupter::run`] the thread is in.
    static ACTIVE_INTERRUPTER: Cell<*const CallInterrupter> = const { Cell::new(std::ptr::null()) };
}

/// Runs `body`, which is part of a signal handler, and then restores `errno`.
pub(crate) fn preserve_errno(body: impl FnOnce()) {
    // SAFETY: the location is that of the calling thread's own `errno`.
    unsafe {
        let saved = *libc::__errno_location();
        body();
        *libc::__errno_location() = saved;
    }
}

extern "C" fn handle_interruption_signal(_: i32) {
    // SAFETY: `run` clears the pointer before its borrow of the interrupter ends.
    if let Some(interrupter) = unsafe { ACTIVE_INTERRUPTER.get().as_ref() } {
        preserve_errno(|| interrupter.start_timer());
    }
}

fn install_interruption_handler() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(Ordering::Acquire) {
        // SAFETY: all zeroes is a valid `sigaction`, and the handler makes only system calls.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle_interruption_signal as extern "C" fn(i32) as usize;
            libc::sigaction(get_interruption_signal(), &raw const action, std::ptr::null_mut());
        }
        IS_INSTALLED.store(true, Ordering::Release);
    }
}

impl Default for CallInterrupter {
    fn default() -> Self {
        Self { state: AtomicU32::new(IDLE), thread_id: AtomicI32::new(0), timer: AtomicI32::new(NO_TIMER) }
    }
}

impl CallInterrupter {
    /// Makes it refer to the calling thread.
    pub fn attach_to_current_thread(&self) {
        self.thread_id.store(get_thread_id(), Ordering::SeqCst);
    }

    /// Returns the kernel's id of its thread, or 0 if that has not started.
    pub fn get_thread_id(&self) -> i32 {
        self.thread_id.load(Ordering::SeqCst)
    }

    /// Runs `body` on the attached thread. After an [`Self::interrupt`] meanwhile, its blocking calls fail with EINTR.
    #[inline]
    pub fn run<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Guard<'a>(&'a CallInterrupter);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.state.store(IDLE, Ordering::SeqCst);
                ACTIVE_INTERRUPTER.set(std::ptr::null());
                let timer = self.0.timer.load(Ordering::Relaxed);
                if timer != NO_TIMER {
                    self.0.timer.store(NO_TIMER, Ordering::Relaxed);
                    // SAFETY: `start_timer` created this timer.
                    unsafe { libc::syscall(libc::SYS_timer_delete, timer) };
                }
            }
        }
        ACTIVE_INTERRUPTER.set(self);
        self.state.store(IN_CALL, Ordering::SeqCst);
        let _guard = Guard(self);
        body()
    }

    /// Interrupts the thread if it is in [`Self::run`]. Any thread, and a signal handler, may call it.
    pub fn interrupt(&self) {
        if self.state.compare_exchange(IN_CALL, INTERRUPTED, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
            install_interruption_handler();
            // SAFETY: it takes no pointer.
            unsafe { libc::tgkill(libc::getpid(), self.get_thread_id(), get_interruption_signal()) };
        }
    }

    /// The C library's timer functions may allocate, so a signal handler must make the system calls directly.
    fn start_timer(&self) {
        if self.state.load(Ordering::SeqCst) != INTERRUPTED || self.timer.load(Ordering::Relaxed) != NO_TIMER {
            return;
        }
        let period = libc::timespec { tv_sec: 0, tv_nsec: SIGNAL_REPEAT_NANOSECONDS };
        let schedule = libc::itimerspec { it_interval: period, it_value: period };
        let mut timer = NO_TIMER;
        // SAFETY: all zeroes is a valid `sigevent`, and the kernel writes only `timer`.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = get_interruption_signal();
            event.sigev_notify_thread_id = self.get_thread_id();
            if libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer) == 0 {
                self.timer.store(timer, Ordering::Relaxed);
                libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const schedule, std::ptr::null_mut::<c_void>());
            }
        }
    }
}

/// A native thread that has not been joined.
pub struct JoinHandle(libc::pthread_t);

impl JoinHandle {
    /// Waits for the end of the thread, and frees its stack.
    pub fn join(self) {
        // SAFETY: the handle is consumed, so the thread is joined once.
        unsafe { libc::pthread_join(self.0, std::ptr::null_mut()) };
    }

    /// Frees the stack of the thread if that has ended. Otherwise returns the handle.
    pub fn try_join(self) -> Option<Self> {
        // SAFETY: as for `join`.
        (unsafe { libc::pthread_tryjoin_np(self.0, std::ptr::null_mut()) } != 0).then_some(self)
    }
}

/// Starts a thread that runs `body`, with `stack_size` bytes that `body` may use below its own frame. `body` gets the
/// addresses of those bytes. The thread does not call the allocator before `body` does.
pub fn spawn<F: FnOnce(Range<usize>) + Send + 'static>(stack_size: usize, body: F) -> io::Result<JoinHandle> {
    /// The C library keeps the thread's descriptor and its thread-local variables in the same mapping.
    const STACK_OVERHEAD: usize = 128 << 10;

    extern "C" fn start<F: FnOnce(Range<usize>)>(argument: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passes a `Box` of this type to this thread alone.
        let boxed = unsafe { Box::from_raw(argument.cast::<(usize, F)>()) };
        let marker = 0usize;
        let stack_base = std::hint::black_box(&raw const marker).addr();
        let stack = stack_base - boxed.0..stack_base;
        (boxed.1)(stack);
        std::ptr::null_mut()
    }

    let argument = Box::into_raw(Box::new((stack_size, body)));
    let mut thread: libc::pthread_t = 0;
    // SAFETY: the attributes are initialised before use, and `argument` is freed here only if no thread has received it.
    unsafe {
        let mut attributes: libc::pthread_attr_t = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        let mut status = libc::pthread_attr_setstacksize(&raw mut attributes, stack_size + STACK_OVERHEAD);
        if status == 0 {
            status = libc::pthread_create(&raw mut thread, &raw const attributes, start::<F>, argument.cast());
        }
        libc::pthread_attr_destroy(&raw mut attributes);
        if status != 0 {
            drop(Box::from_raw(argument));
            return Err(io::Error::from_raw_os_error(status));
        }
    }
    Ok(JoinHandle(thread))
}

/// Sets the name that `ps` and debuggers show for the thread `thread_id`. The kernel keeps the first 15 bytes.
pub fn set_thread_name(thread_id: i32, name: &[u8]) -> io::Result<()> {
    std::fs::write(format!("/proc/self/task/{thread_id}/comm"), CString::new(name)?.as_bytes())
}
