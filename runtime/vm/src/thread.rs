//! Native threads that run Ruby code, and the hand-over of the VM between them.
//!
//! The VM holds the [`Execution`] of the thread that has the global lock. A thread that releases the lock suspends its
//! running coroutine, so the collector and stack walks treat it like a suspended Fiber.
//!
//! Invariant: a coroutine runs on one native thread only.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::Instant;

use jrun_os::thread::JoinHandle;

use crate::fiber::{Coroutine, Execution};
use crate::global_lock::GlobalLock;
pub use crate::global_lock::ThreadHandle;
use crate::heap::with_registers_saved;
use crate::ractor::RactorContext;
use crate::{Gc, Trace, Tracer, Value, Vm};

/// What a native thread runs, with the lock held. It gets the owner of its root coroutine.
pub type ThreadBody = fn(&mut Vm, Value);

/// The state of one native thread.
pub struct ThreadContext {
    pub handle: Arc<ThreadHandle>,
    /// The coroutine on the thread's own stack.
    pub root: Gc<Coroutine>,
    /// The Thread that it belongs to.
    pub owner: Cell<Value>,
    /// The Ractor that it runs in, unless that is the main one. It is inherited from the thread that starts it.
    pub ractor: Cell<Option<Gc<RactorContext>>>,
    /// The coroutine that the thread was running when it last released the lock.
    suspended: Cell<Gc<Coroutine>>,
    join_handle: Cell<Option<JoinHandle>>,
}

crate::trace_fields!(ThreadContext: root, owner, ractor, suspended);

#[derive(Default)]
pub(crate) struct Threads {
    /// The holder of the lock.
    current: Cell<Option<Gc<ThreadContext>>>,
    /// The threads that have started and not finished.
    living: RefCell<foldhash::HashSet<Gc<ThreadContext>>>,
    /// The threads that have finished with the VM, and may still be exiting.
    exiting: RefCell<Vec<JoinHandle>>,
}

impl Trace for Threads {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.living.borrow().iter().for_each(|context| context.trace(tracer));
    }
}

impl Threads {
    fn free_exited_threads(&self) {
        let mut exiting = self.exiting.borrow_mut();
        *exiting = exiting.drain(..).filter_map(JoinHandle::try_join).collect();
    }
}

/// What a new thread needs. It uses the pointers only while it holds the lock.
struct StartArguments {
    vm: *mut Vm,
    context: Gc<ThreadContext>,
    salvage: crate::heap::Salvage,
}

// SAFETY: see the type.
unsafe impl Send for StartArguments {}

impl Vm {
    fn register_thread(&self, root: Gc<Coroutine>) -> Gc<ThreadContext> {
        let context = ThreadContext {
            handle: Arc::default(),
            root,
            owner: Cell::new(Value::NIL),
            ractor: Cell::new(self.get_ractor_context()),
            suspended: Cell::new(root),
            join_handle: Cell::new(None),
        };
        let context = Gc::hidden(self, context);
        self.threads.living.borrow_mut().insert(context);
        context
    }

    /// Registers the calling thread, whose coroutine is `root`, as the first holder of the lock.
    pub(crate) fn register_main_thread(&self, root: Gc<Coroutine>) {
        let context = self.register_thread(root);
        context.handle.interrupter.attach_to_current_thread();
        self.threads.current.set(Some(context));
        self.interrupts.set_main_thread(&context.handle);
    }

    /// Returns the context of the calling thread.
    #[inline]
    pub fn get_thread_context(&self) -> Gc<ThreadContext> {
        self.threads.current.get().unwrap_or_else(|| unreachable!("`enter` registers the main thread"))
    }

    /// Returns whether no other native thread runs Ruby code, so that the lock is never contended.
    #[inline]
    pub fn is_single_threaded(&self) -> bool {
        self.threads.living.borrow().len() == 1
    }

    /// Starts a native thread that runs `body` when its turn comes. Its root coroutine belongs to `owner`.
    pub fn spawn_thread(&mut self, stack_size: usize, owner: Value, body: ThreadBody) -> io::Result<Gc<ThreadContext>> {
        let lock = self.global_lock;
        lock.start_timer(self.shared_interrupts())?;
        self.threads.free_exited_threads();
        let context = self.register_thread(Coroutine::for_thread(self, owner));
        let handle = context.handle.clone();
        let arguments = StartArguments { vm: self, context, salvage: crate::heap::get_salvage() };
        let spawned = jrun_os::thread::spawn(Execution::get_mapping_size(stack_size), move |stack| {
            let arguments = arguments;
            handle.interrupter.attach_to_current_thread();
            lock.wait_for_grant(&handle);
            crate::heap::set_salvage(arguments.salvage);
            // SAFETY: the VM is never freed, and this thread holds the lock.
            unsafe { &mut *arguments.vm }.run_thread(arguments.context, Execution::in_mapping(stack), body);
            lock.release();
        });
        match spawned {
            Ok(join_handle) => {
                context.join_handle.set(Some(join_handle));
                lock.admit(&context.handle);
                Ok(context)
            }
            Err(error) => {
                self.threads.living.borrow_mut().remove(&context);
                Err(error)
            }
        }
    }

    /// It is not inlined, so that all values that `body` keeps on the stack lie in the range that `execution` covers.
    #[inline(never)]
    fn run_thread(&mut self, context: Gc<ThreadContext>, execution: Execution, body: ThreadBody) {
        context.root.set_saved_execution(execution);
        self.resume_thread(context);
        let _profiler_timer = crate::profile::start_thread_timer(self);
        body(self, context.root.owner.get());
        crate::profile::pause_sampling();
        self.execution = Execution::default();
        self.threads.living.borrow_mut().remove(&context);
        self.threads.free_exited_threads();
        self.threads.exiting.borrow_mut().extend(context.join_handle.take());
    }

    fn resume_thread(&mut self, context: Gc<ThreadContext>) {
        self.threads.current.set(Some(context));
        self.switch_ractor(context.ractor.get());
        self.load_execution(context.suspended.get());
        self.interrupts.set_limit(self.execution.stack_limit);
        crate::profile::resume_sampling(self);
    }

    /// Suspends the running coroutine, and calls `body`, which releases the lock and acquires it again.
    ///
    /// It is not inlined, so that each value of the caller is on the stack or in a register that it saves.
    #[inline(never)]
    fn suspend_during(&mut self, body: &mut dyn FnMut(&GlobalLock, &Arc<ThreadHandle>)) {
        with_registers_saved(|stack_pointer| {
            let context = self.get_thread_context();
            let lock = self.global_lock;
            crate::profile::pause_sampling();
            context.write(self).suspended.set(self.coroutine());
            self.save_execution(stack_pointer);
            // The context is a root, and nothing changes its handle.
            body(lock, &context.handle);
            self.resume_thread(context);
        });
    }

    /// Runs `call` without the lock, so it cannot use the heap. [`Self::wake_thread`] and [`ThreadHandle::notify`] make
    /// its system calls fail with EINTR. It is not called if `is_cancelled`, which is checked once they take effect.
    #[inline]
    pub fn run_without_lock<T: Send>(
        &mut self,
        is_cancelled: impl FnOnce() -> bool,
        call: impl FnOnce() -> T + Send,
    ) -> Option<T> {
        if self.is_single_threaded() {
            return self.get_thread_context().handle.interrupter.run(|| (!is_cancelled()).then(call));
        }
        let mut steps = Some((is_cancelled, call));
        let mut result = None;
        self.suspend_during(&mut |lock, handle| {
            let Some((is_cancelled, call)) = steps.take() else { return };
            result = handle.interrupter.run(|| {
                if is_cancelled() {
                    return None;
                }
                lock.release();
                Some(call())
            });
            if result.is_some() {
                lock.acquire(handle);
            }
        });
        result
    }

    /// Releases the lock until [`Self::wake_thread`], [`ThreadHandle::notify`] or `deadline`. It may return earlier.
    pub fn sleep_until(&mut self, deadline: Option<Instant>) {
        self.suspend_during(&mut |lock, handle| lock.sleep(handle, deadline));
    }

    /// Lets the threads that are waiting for the lock run first.
    pub fn yield_lock(&mut self) {
        if self.global_lock.has_waiters() {
            self.suspend_during(&mut |lock, handle| lock.requeue(handle));
        }
    }

    /// Returns the coroutines that the other threads are running.
    pub(crate) fn list_other_coroutines(&self) -> Vec<Gc<Coroutine>> {
        let living = self.threads.living.borrow();
        living
            .iter()
            .filter(|&&context| context != self.get_thread_context())
            .map(|context| context.suspended.get())
            .collect()
    }

    /// Returns whether the calling thread has used up its time slice while another waits.
    pub fn is_time_slice_over(&self) -> bool {
        self.global_lock.is_slice_over()
    }

    /// Calls `fork`, which returns whether it is in the child, at a moment when no other thread holds a lock of the
    /// runtime. In the child, only the calling thread remains.
    pub fn fork_with(&self, mut fork: impl FnMut() -> bool) {
        // An exiting thread takes locks of the allocator.
        self.threads.exiting.take().into_iter().for_each(JoinHandle::join);
        let mut is_child = false;
        let mut fork_under_lock = || {
            self.global_lock.fork(|| {
                is_child = fork();
                is_child
            });
        };
        match self.compiled_tier() {
            Some(tier) => tier.while_still(self, &mut fork_under_lock),
            None => fork_under_lock(),
        }
        if is_child {
            let survivor = self.get_thread_context();
            survivor.handle.interrupter.attach_to_current_thread();
            survivor.join_handle.take();
            self.interrupts.set_main_thread(&survivor.handle);
            // The C library has reclaimed the stacks of the other threads.
            for context in self.threads.living.borrow_mut().extract_if(|&context| context != survivor) {
                context.root.set_saved_execution(Execution::default());
            }
        }
    }
}

impl crate::Heap {
    /// Ends the sleep of the thread of `context`, or interrupts its system call.
    pub fn wake_thread(&self, context: Gc<ThreadContext>) {
        self.global_lock.wake(&context.handle);
    }
}
