//! Copying the stack in a signal handler, so that a sample falls wherever the time goes and not only at polls.
//!
//! Invariant: the chain of activations is whole at every instruction, because compiler fences stand around each change to
//! its head. Compiled frames are not in that chain. They are followed by frame pointer, and nothing is read through a
//! pointer that does not lie in the running stack.

use std::cell::{Cell, UnsafeCell};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Chore, CodePoint};
use crate::frame::{Activation, Function, Link};
use crate::{Gc, Interrupt, Method, Vm};

/// The innermost frames that a sample keeps.
const MOST_FRAMES: usize = 512;
const CAPACITY: usize = 128 * MOST_FRAMES;

#[derive(Clone, Copy)]
pub(super) enum RawFrame {
    Chore(Chore),
    Native(Gc<Method>),
    Interpreted(Gc<Function>),
    Compiled(CodePoint),
}

#[derive(Default)]
pub(super) struct Samples {
    /// Innermost first, with `None` after each sample. It never grows, since the handler must not allocate.
    frames: UnsafeCell<Vec<Option<RawFrame>>>,
    is_in_use: AtomicBool,
    is_enabled: Cell<bool>,
}

impl Samples {
    /// Does nothing if this interrupts another use.
    fn with_frames(&self, body: impl FnOnce(&mut Vec<Option<RawFrame>>)) {
        if !self.is_in_use.swap(true, Ordering::SeqCst) {
            // SAFETY: only the holder of the global lock and its signal handler come here, and the flag keeps them apart.
            body(unsafe { &mut *self.frames.get() });
            self.is_in_use.store(false, Ordering::SeqCst);
        }
    }

    pub fn drain(&self, mut visit: impl FnMut(&[RawFrame])) {
        self.with_frames(|frames| {
            let samples = frames.split(Option::is_none).filter(|sample| !sample.is_empty());
            samples.for_each(|sample| visit(&sample.iter().flatten().copied().collect::<Vec<_>>()));
            frames.clear();
        });
    }
}

thread_local! {
    static SAMPLED: Cell<*const Vm> = const { Cell::new(std::ptr::null()) };
}

/// Where the signal has interrupted the thread.
struct Registers {
    instruction: usize,
    stack_pointer: usize,
    frame_pointer: usize,
}

struct Walker<'a> {
    frames: &'a mut Vec<Option<RawFrame>>,
    end: usize,
    /// The part of the running stack that is in use.
    stack: Range<usize>,
    code: Range<usize>,
}

impl Walker<'_> {
    fn push(&mut self, frame: RawFrame) {
        if self.frames.len() < self.end {
            self.frames.push(Some(frame));
        }
    }

    fn word(&self, address: usize) -> Option<usize> {
        // SAFETY: it is an aligned address in the running stack.
        (address.is_multiple_of(8) && self.stack.contains(&address))
            .then(|| unsafe { (address as *const usize).read_volatile() })
    }

    /// The compiled frames that have called the one at `frame_pointer`.
    fn push_callers(&mut self, mut frame_pointer: usize) {
        while let Some((caller, address)) = self.word(frame_pointer).zip(self.word(frame_pointer.wrapping_add(8)))
            && self.code.contains(&address)
            && self.frames.len() < self.end
        {
            self.push(RawFrame::Compiled(CodePoint::Address(address)));
            frame_pointer = caller;
        }
    }

    fn walk(&mut self, vm: &Vm, registers: &Registers) {
        // SAFETY: see the invariant. Nothing runs on this thread until the handler returns.
        let chain = || unsafe { Activation::chain(vm.execution.activation.get()) }.take(MOST_FRAMES);
        vm.profiler.chore.get().into_iter().for_each(|chore| self.push(RawFrame::Chore(chore)));
        let outcall = || {
            let (stack_pointer, frame) =
                (vm.profiler.outcall.stack_pointer.get(), vm.profiler.outcall.frame_pointer.get());
            let is_linked = |link| matches!(link, Link::Compiled(anchor) if anchor.frame_pointer <= frame);
            self.word(stack_pointer.wrapping_sub(8)).filter(|_| !chain().any(is_linked)).map(|address| (address, frame))
        };
        let running =
            self.code.contains(&registers.instruction).then_some((registers.instruction, registers.frame_pointer));
        if let Some((address, frame_pointer)) = running.or_else(outcall) {
            self.push(RawFrame::Compiled(CodePoint::Address(address)));
            self.push_callers(frame_pointer);
        }
        for link in chain() {
            match link {
                Link::Interpreted(frame) => self.push(RawFrame::Interpreted(frame.function())),
                Link::Native(frame) => self.push(RawFrame::Native(frame.method)),
                Link::Compiled(anchor) => {
                    if anchor.site != 0 {
                        self.push(RawFrame::Compiled(CodePoint::Site(anchor.site)));
                    }
                    self.push_callers(anchor.frame_pointer);
                }
            }
        }
    }
}

fn take_sample(registers: &Registers) {
    // SAFETY: a VM is never freed, and the handler reads only what the invariant keeps whole.
    let Some(vm) = (unsafe { SAMPLED.get().as_ref() }) else { return };
    vm.profiler.samples.with_frames(|frames| {
        let end = frames.len() + MOST_FRAMES;
        if end < CAPACITY {
            let code = vm.compiled_tier().map_or(0..0, |tier| tier.code_addresses());
            Walker { frames, end, stack: vm.execution.stack_above(registers.stack_pointer), code }.walk(vm, registers);
            frames.push(None);
        }
        if end > CAPACITY / 2 {
            vm.interrupts.request(Interrupt::NameSamples);
        }
    });
}

pub(super) fn start(vm: &Vm) -> io::Result<()> {
    vm.profiler.samples.with_frames(|frames| frames.reserve(CAPACITY));
    vm.profiler.samples.is_enabled.set(true);
    resume_sampling(vm);
    // The timer of the main thread lasts as long as the process.
    start_timer().map(std::mem::forget)
}

/// The timers go on, to no effect.
pub(super) fn stop(vm: &Vm) {
    vm.profiler.samples.is_enabled.set(false);
    pause_sampling();
}

/// Called when the thread has acquired the global lock.
pub(crate) fn resume_sampling(vm: &Vm) {
    if vm.profiler.samples.is_enabled.get() {
        SAMPLED.set(vm);
    }
}

/// Called before the thread releases the global lock.
pub(crate) fn pause_sampling() {
    SAMPLED.set(std::ptr::null());
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// Samples a new thread for as long as the result lives. Without a timer, the thread is only missing from the profile.
pub(crate) fn start_thread_timer(vm: &Vm) -> Option<Timer> {
    vm.profiler.samples.is_enabled.get().then(start_timer)?.ok()
}

pub(crate) struct Timer(libc::timer_t);

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: `start_timer` created it.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// It counts the thread's processor time, so it never interrupts a wait. Ruby code cannot trap its signal, and a child
/// process does not inherit it.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn start_timer() -> io::Result<Timer> {
    extern "C" fn on_tick(_: i32, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
        let [instruction, stack_pointer, frame_pointer] =
            [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|name| context.uc_mcontext.gregs[name as usize] as usize);
        take_sample(&Registers { instruction, stack_pointer, frame_pointer });
    }
    let period = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    let schedule = libc::itimerspec { it_interval: period, it_value: period };
    let mut timer: libc::timer_t = std::ptr::null_mut();
    // SAFETY: all zeroes is valid for each structure, and `on_tick` neither allocates nor takes a lock.
    let failed = unsafe {
        let (mut action, mut event): (libc::sigaction, libc::sigevent) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_tick as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGVTALRM);
        event.sigev_notify_thread_id = libc::gettid();
        libc::sigaction(libc::SIGVTALRM, &action, std::ptr::null_mut()) != 0
            || libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0
            || libc::timer_settime(timer, 0, &schedule, std::ptr::null_mut()) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(Timer(timer)) }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn start_timer() -> io::Result<Timer> {
    Err(io::ErrorKind::Unsupported.into())
}
