//! The global lock: one native thread at a time may use the VM.
//!
//! The lock is fair. Its holder hands it directly to the first thread in the queue. Waking a sleeping thread only adds it
//! to the queue, so its native thread is woken once, when it gets the lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jrun_os::thread::{CallInterrupter, wait_on_word, wake_word};

use crate::{Interrupt, Interrupts};

/// The period of the timer that ends time slices.
const TICK: Duration = Duration::from_micros(12_500);
/// The time slice of a thread of priority 0. Each step of priority doubles or halves it.
const DEFAULT_SLICE_TICKS: u32 = 4;
/// How long the first thread in line spins before it sleeps. It is about the cost of sleeping and being woken.
const SPIN_TIME: Duration = Duration::from_micros(15);
/// A spin fails if the other thread was asleep, and nearly always while other processes keep the cores busy. After this
/// many failures in a row, a thread skips some spins, up to the maximum.
const TOLERATED_FAILED_SPINS: u32 = 4;
const MAX_SKIPPED_SPINS: u32 = 256;
const TIMER_STACK_SIZE: usize = 64 << 10;

/// The bits of [`ThreadHandle::signals`].
const GRANTED: u32 = 1;
const NOTIFIED: u32 = 2;
const IN_FUTEX: u32 = 4;

/// The part of a thread that other threads and signal handlers may use without the lock.
pub struct ThreadHandle {
    signals: AtomicU32,
    /// Whether it is in [`GlobalLock::sleep`] and not yet in the queue. It changes only under the mutex.
    is_sleeping: AtomicBool,
    slice_ticks: AtomicU32,
    /// How many of its next waits do not spin. Only the thread itself uses this and the next field.
    skipped_spins: AtomicU32,
    consecutive_failed_spins: AtomicU32,
    pub(crate) interrupter: CallInterrupter,
}

impl Default for ThreadHandle {
    fn default() -> Self {
        Self {
            signals: AtomicU32::new(0),
            is_sleeping: AtomicBool::new(false),
            slice_ticks: AtomicU32::new(DEFAULT_SLICE_TICKS),
            skipped_spins: AtomicU32::new(0),
            consecutive_failed_spins: AtomicU32::new(0),
            interrupter: CallInterrupter::default(),
        }
    }
}

impl ThreadHandle {
    fn signal(&self, bit: u32) {
        if self.signals.fetch_or(bit, Ordering::SeqCst) & IN_FUTEX != 0 {
            wake_word(&self.signals);
        }
    }

    /// Ends the thread's current or next sleep, and interrupts its system call. A signal handler may call it.
    pub fn notify(&self) {
        self.signal(NOTIFIED);
        self.interrupter.interrupt();
    }

    /// Returns the kernel's id of the thread, or 0 if that has not started.
    pub fn get_thread_id(&self) -> i32 {
        self.interrupter.get_thread_id()
    }

    /// Sets the length of its time slices from a `Thread#priority` of -3 to 3.
    pub fn set_priority(&self, priority: i32) {
        self.slice_ticks.store((DEFAULT_SLICE_TICKS << (priority.clamp(-3, 3) + 3) >> 3).max(1), Ordering::Relaxed);
    }

    /// Spins until `is_signalled` or for [`SPIN_TIME`], with an exponential back-off after failures.
    fn spin_until(&self, is_signalled: impl Fn() -> bool) {
        if let Some(remaining) = self.skipped_spins.load(Ordering::Relaxed).checked_sub(1) {
            return self.skipped_spins.store(remaining, Ordering::Relaxed);
        }
        let start = Instant::now();
        while start.elapsed() < SPIN_TIME {
            if is_signalled() {
                return self.consecutive_failed_spins.store(0, Ordering::Relaxed);
            }
            std::hint::spin_loop();
        }
        let failure_count = self.consecutive_failed_spins.fetch_add(1, Ordering::Relaxed);
        if let Some(exponent) = failure_count.checked_sub(TOLERATED_FAILED_SPINS) {
            self.skipped_spins.store(2u32.saturating_pow(exponent).min(MAX_SKIPPED_SPINS), Ordering::Relaxed);
        }
    }

    /// Waits until one of `bits` is set or `deadline` has passed. Returns those that were set, and clears them.
    fn wait_for(&self, bits: u32, deadline: Option<Instant>, should_spin: bool) -> u32 {
        let is_signalled = || self.signals.load(Ordering::SeqCst) & bits != 0;
        if should_spin {
            self.spin_until(is_signalled);
        }
        while !is_signalled() {
            let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if timeout == Some(Duration::ZERO) {
                break;
            }
            let signals = self.signals.fetch_or(IN_FUTEX, Ordering::SeqCst) | IN_FUTEX;
            if signals & bits == 0 {
                wait_on_word(&self.signals, signals, timeout);
            }
        }
        self.signals.fetch_and(!(bits | IN_FUTEX), Ordering::SeqCst) & bits
    }
}

struct LockState {
    is_held: bool,
    queue: VecDeque<Arc<ThreadHandle>>,
    /// The ticks that the holder may still run while another thread waits.
    remaining_ticks: u32,
    timer: TimerState,
}

#[derive(Clone, Copy, PartialEq)]
enum TimerState {
    NotStarted,
    Ticking,
    /// It waits for a thread to join the queue.
    Idle,
}

pub(crate) struct GlobalLock {
    state: Mutex<LockState>,
    timer_wakeup: Condvar,
    is_slice_over: AtomicBool,
    /// With one core, the holder cannot make progress while another thread spins.
    may_spin: AtomicBool,
}

impl Default for GlobalLock {
    /// The creating thread holds it.
    fn default() -> Self {
        let state = LockState {
            is_held: true,
            queue: VecDeque::new(),
            remaining_ticks: DEFAULT_SLICE_TICKS,
            timer: TimerState::NotStarted,
        };
        Self {
            state: Mutex::new(state),
            timer_wakeup: Condvar::new(),
            is_slice_over: AtomicBool::new(false),
            may_spin: AtomicBool::new(false),
        }
    }
}

impl GlobalLock {
    fn lock_state(&self) -> MutexGuard<'_, LockState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(&self, state: &mut LockState, thread: &Arc<ThreadHandle>) {
        thread.is_sleeping.store(false, Ordering::Relaxed);
        state.queue.push_back(thread.clone());
        if state.timer == TimerState::Idle {
            state.timer = TimerState::Ticking;
            self.timer_wakeup.notify_one();
        }
    }

    fn start_slice(&self, state: &mut LockState, holder: &ThreadHandle) {
        state.is_held = true;
        state.remaining_ticks = holder.slice_ticks.load(Ordering::Relaxed);
        self.is_slice_over.store(false, Ordering::Relaxed);
    }

    /// Passes the lock to the first thread in the queue, or frees it. Returns whether a thread got it and none waits.
    fn hand_over(&self, mut state: MutexGuard<'_, LockState>) -> bool {
        let Some(next) = state.queue.pop_front() else {
            state.is_held = false;
            return false;
        };
        self.start_slice(&mut state, &next);
        let is_queue_empty = state.queue.is_empty();
        drop(state);
        next.signal(GRANTED);
        is_queue_empty
    }

    fn acquire_with_state(&self, mut state: MutexGuard<'_, LockState>, thread: &Arc<ThreadHandle>) {
        if !state.is_held {
            thread.is_sleeping.store(false, Ordering::Relaxed);
            return self.start_slice(&mut state, thread);
        }
        let is_first = state.queue.is_empty();
        self.enqueue(&mut state, thread);
        drop(state);
        thread.wait_for(GRANTED, None, is_first && self.may_spin.load(Ordering::Relaxed));
    }

    pub fn acquire(&self, thread: &Arc<ThreadHandle>) {
        self.acquire_with_state(self.lock_state(), thread);
    }

    pub fn release(&self) {
        self.hand_over(self.lock_state());
    }

    /// The holder adds a new `thread` to the queue. That thread must start with [`Self::wait_for_grant`].
    pub fn admit(&self, thread: &Arc<ThreadHandle>) {
        self.enqueue(&mut self.lock_state(), thread);
    }

    pub fn wait_for_grant(&self, thread: &ThreadHandle) {
        thread.wait_for(GRANTED, None, false);
    }

    pub fn has_waiters(&self) -> bool {
        !self.lock_state().queue.is_empty()
    }

    /// Lets the threads in the queue run before the holder `thread` continues.
    pub fn requeue(&self, thread: &Arc<ThreadHandle>) {
        let mut state = self.lock_state();
        let is_next = state.queue.len() <= 1;
        self.enqueue(&mut state, thread);
        self.hand_over(state);
        thread.wait_for(GRANTED, None, is_next && self.may_spin.load(Ordering::Relaxed));
    }

    /// Releases the lock until [`Self::wake`], [`ThreadHandle::notify`] or `deadline`, and acquires it again.
    pub fn sleep(&self, thread: &Arc<ThreadHandle>, deadline: Option<Instant>) {
        let state = self.lock_state();
        thread.is_sleeping.store(true, Ordering::Relaxed);
        // A thread that has just woken another often gets the lock straight back.
        let should_spin = self.hand_over(state) && self.may_spin.load(Ordering::Relaxed);
        if thread.wait_for(GRANTED | NOTIFIED, deadline, should_spin) & GRANTED != 0 {
            return;
        }
        let state = self.lock_state();
        if thread.is_sleeping.load(Ordering::Relaxed) {
            return self.acquire_with_state(state, thread);
        }
        drop(state);
        self.wait_for_grant(thread);
    }

    /// The holder ends the sleep or the system call of `thread`.
    pub fn wake(&self, thread: &Arc<ThreadHandle>) {
        let mut state = self.lock_state();
        if thread.is_sleeping.load(Ordering::Relaxed) {
            return self.enqueue(&mut state, thread);
        }
        drop(state);
        thread.interrupter.interrupt();
    }

    /// Returns whether the holder has used up its time slice while another thread waits.
    pub fn is_slice_over(&self) -> bool {
        self.is_slice_over.load(Ordering::Relaxed)
    }

    /// Starts the thread that ends time slices, unless it is running.
    pub fn start_timer(&'static self, interrupts: &'static Interrupts) -> std::io::Result<()> {
        if self.lock_state().timer == TimerState::NotStarted {
            let core_count = std::thread::available_parallelism().map_or(1, usize::from);
            self.may_spin.store(core_count > 1, Ordering::Relaxed);
            jrun_os::thread::spawn(TIMER_STACK_SIZE, move |_| self.run_timer(interrupts))?;
            self.lock_state().timer = TimerState::Ticking;
        }
        Ok(())
    }

    fn run_timer(&self, interrupts: &Interrupts) {
        loop {
            std::thread::sleep(TICK);
            let mut state = self.lock_state();
            if state.queue.is_empty() {
                state.timer = TimerState::Idle;
                drop(self.timer_wakeup.wait_while(state, |state| state.timer == TimerState::Idle));
                continue;
            }
            state.remaining_ticks = state.remaining_ticks.saturating_sub(1);
            if state.remaining_ticks == 0 {
                self.is_slice_over.store(true, Ordering::Relaxed);
                interrupts.request(Interrupt::Attend);
            }
        }
    }

    /// Calls `fork` while no other thread is changing the queue. In the child, which is when it returns true, the
    /// other threads and the timer no longer exist.
    pub fn fork(&self, fork: impl FnOnce() -> bool) {
        let mut state = self.lock_state();
        if fork() {
            state.queue.clear();
            state.timer = TimerState::NotStarted;
            self.is_slice_over.store(false, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn one_thread_holds_the_lock_at_a_time() {
        const THREAD_COUNT: usize = 4;
        const ROUND_COUNT: usize = 2_000;
        let lock = GlobalLock::default();
        let counter = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..THREAD_COUNT {
                scope.spawn(|| {
                    let thread = Arc::default();
                    lock.acquire(&thread);
                    for round in 0..ROUND_COUNT {
                        let count = counter.load(Ordering::Relaxed);
                        std::hint::spin_loop();
                        counter.store(count + 1, Ordering::Relaxed);
                        match round % 3 {
                            0 => lock.requeue(&thread),
                            1 => lock.sleep(&thread, Some(Instant::now())),
                            _ => {
                                lock.release();
                                lock.acquire(&thread);
                            }
                        }
                    }
                    lock.release();
                });
            }
            lock.release();
        });
        assert_eq!(counter.into_inner(), THREAD_COUNT * ROUND_COUNT);
    }

    #[test]
    fn a_notification_before_a_sleep_ends_it() {
        let lock = GlobalLock::default();
        let thread = Arc::<ThreadHandle>::default();
        thread.notify();
        lock.sleep(&thread, None);
        assert!(lock.lock_state().is_held);
    }
}
