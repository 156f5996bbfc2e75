//! The compile thread and its queue.
//!
//! The queue is short, and the policy lets the hottest code into it. A graph that waited long would hold memory, and be
//! built on an older profile than it need be.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jrun_vm::{Dump, Gc, Interrupt, Interrupts};

use crate::ir::Graph;
use crate::lower::{Backend, Target};
use crate::unit::{Lowered, Unit};

const MOST_WAITING: usize = 3;

pub struct Job {
    pub unit: Gc<Unit>,
    pub graph: Graph,
    /// See `Options::after_compiling`.
    pub after: fn(Duration),
}

pub struct Outcome {
    pub unit: Gc<Unit>,
    pub code: Result<Lowered, String>,
    pub time: Duration,
}

// SAFETY: the compile thread treats the unit and every heap value in a graph as plain numbers, and never follows them.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Send for Outcome {}

impl Job {
    /// A panic in the compiler fails only this job.
    pub fn compile(mut self, backend: &mut Backend, dump: Dump) -> Outcome {
        let started = Instant::now();
        let attempt = crate::fault::contain(|| {
            let verified = crate::passes::optimize(&mut self.graph, backend.is_checked());
            if dump.ir {
                eprintln!("{}:\n{}", self.unit.name(), self.graph);
            }
            verified.and_then(|()| backend.compile(&self.graph, dump))
        });
        Outcome { unit: self.unit, code: attempt.flatten(), time: started.elapsed() }
    }
}

#[derive(Default)]
struct Shared {
    waiting: VecDeque<Job>,
    finished: Vec<Outcome>,
    /// The process that the thread runs in, if it has been started.
    process: Option<u32>,
    is_busy: bool,
    is_parked: bool,
}

#[derive(Default)]
pub struct Queue {
    shared: Mutex<Shared>,
    changed: Condvar,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&'static self, job: Job, target: Target, interrupts: &'static Interrupts) {
        let mut shared = self.lock();
        shared.waiting.push_back(job);
        self.wake(&mut shared, target, interrupts);
    }

    fn wake(&'static self, shared: &mut Shared, target: Target, interrupts: &'static Interrupts) {
        if shared.process.replace(std::process::id()) != Some(std::process::id()) {
            let thread = std::thread::Builder::new().name("jrun compiler".to_owned()).stack_size(16 << 20);
            // Starting up takes locks too. Without the thread the program is only slower.
            shared.is_busy = thread.spawn(move || self.work(target, interrupts)).is_ok();
        }
        self.changed.notify_all();
    }

    pub fn has_room(&self) -> bool {
        self.lock().waiting.len() < MOST_WAITING
    }

    pub fn take_finished(&self) -> Vec<Outcome> {
        std::mem::take(&mut self.lock().finished)
    }

    /// Runs `fork` while the thread is between jobs. The queue stays locked meanwhile, since a child could never unlock it
    /// for a thread that it does not have. A child goes on with the jobs that are waiting.
    pub fn while_idle(&'static self, fork: &mut dyn FnMut(), target: Target, interrupts: &'static Interrupts) {
        let mut shared = self.lock();
        shared.is_parked = true;
        shared = self.changed.wait_while(shared, |shared| shared.is_busy).unwrap_or_else(PoisonError::into_inner);
        fork();
        shared.is_parked = false;
        if !shared.waiting.is_empty() {
            self.wake(&mut shared, target, interrupts);
        }
    }

    fn work(&self, target: Target, interrupts: &Interrupts) {
        let mut backend = Backend::new(target);
        let mut shared = self.lock();
        loop {
            shared.is_busy = false;
            self.changed.notify_all();
            shared = self
                .changed
                .wait_while(shared, |shared| shared.is_parked || shared.waiting.is_empty())
                .unwrap_or_else(PoisonError::into_inner);
            let Some(job) = shared.waiting.pop_front() else { continue };
            shared.is_busy = true;
            drop(shared);
            let after = job.after;
            let outcome = job.compile(&mut backend, Dump::default());
            after(outcome.time);
            shared = self.lock();
            shared.finished.push(outcome);
            interrupts.request(Interrupt::Install);
        }
    }
}
