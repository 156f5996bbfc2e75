//! Coroutines: the stacks that Fibers run on. Who runs next is decided by the core classes.
//!
//! Any coroutine can switch to any other of its native thread. Underneath, the thread's root coroutine resumes the others
//! and they yield back to it.
//!
//! Invariant: a suspended coroutine is never unwound, because its stack may hold compiled frames.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{CoroutineResult, Yielder};
use foldhash::HashSet;
use jrun_bytecode::Symbol;

use crate::frame::Activation;
use crate::heap::{reserve, with_registers_saved};
use crate::{Gc, Heap, Result, Trace, Tracer, Value, Vm};

/// What native code may use between two polls.
const RESERVED_STACK: usize = 160 << 10;

/// The register windows of a coroutine take this fraction of the size of its machine stack.
const WINDOW_SIZE_DIVISOR: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackKind {
    Fiber,
    Thread,
    MainThread,
}

impl StackKind {
    /// Returns the size of the machine stack in bytes. CRuby's variables for stack sizes can raise it.
    pub fn get_size(self) -> usize {
        /// The bytes of machine stack that allow the same depth of calls as one byte of CRuby's VM stack.
        const VM_STACK_FACTOR: usize = 16;
        const MAX_SIZE: usize = 1 << 36;
        const ALIGNMENT: usize = 1 << 18;
        static SIZES: LazyLock<[usize; 3]> = LazyLock::new(|| {
            [("FIBER", 2 << 20), ("THREAD", 8 << 20), ("THREAD", 16 << 20)].map(|(kind, default_size)| {
                let read_variable = |stack: &str| -> Option<usize> {
                    std::env::var(format!("RUBY_{kind}_{stack}_STACK_SIZE")).ok()?.parse().ok()
                };
                let vm_size = read_variable("VM").unwrap_or(0).saturating_mul(VM_STACK_FACTOR);
                let requested_size = vm_size.max(read_variable("MACHINE").unwrap_or(0));
                requested_size.clamp(default_size, MAX_SIZE).next_multiple_of(ALIGNMENT)
            })
        });
        SIZES[self as usize]
    }
}

/// The state of one coroutine. That of the running one lies in the VM.
#[repr(C)]
pub struct Execution {
    /// The innermost activation.
    pub activation: Cell<*const Activation>,
    /// The end of the innermost register window. Windows grow upwards, and never move.
    pub top: Cell<usize>,
    pub window_limit: usize,
    window_base: usize,
    stack_base: usize,
    stack_size: usize,
    pub(crate) stack_limit: usize,
    /// While it is suspended, an address below all that its stack holds.
    stack_pointer: usize,
    pub(crate) error_info: Cell<Value>,
    /// The frame whose `$~` this coroutine keeps on its own stack instead, and where.
    pub(crate) own_specials: Cell<Option<(crate::frame::Record, *const Cell<Value>)>>,
}

impl Default for Execution {
    fn default() -> Self {
        Self {
            activation: Cell::new(std::ptr::null()),
            top: Cell::new(0),
            window_limit: 0,
            window_base: 0,
            stack_base: 0,
            stack_size: 0,
            stack_limit: 0,
            stack_pointer: 0,
            error_info: Cell::new(Value::NIL),
            own_specials: Cell::new(None),
        }
    }
}

impl Execution {
    fn on(stack: &DefaultStack, windows: &Windows) -> Self {
        Self::with_ranges(stack.limit().get()..stack.base().get(), windows.base..windows.base + windows.bytes)
    }

    fn with_ranges(stack: Range<usize>, windows: Range<usize>) -> Self {
        Self {
            top: Cell::new(windows.start),
            window_base: windows.start,
            window_limit: windows.end,
            stack_base: stack.end,
            stack_size: stack.len(),
            stack_limit: stack.start + RESERVED_STACK,
            ..Self::default()
        }
    }

    /// Returns the bytes that a machine stack of `stack_size` and its register windows need together.
    pub(crate) fn get_mapping_size(stack_size: usize) -> usize {
        stack_size + stack_size / WINDOW_SIZE_DIVISOR
    }

    /// Creates the state of a coroutine that keeps its register windows at the unused end of its machine stack.
    pub(crate) fn in_mapping(mapping: Range<usize>) -> Self {
        let window_start = mapping.start.next_multiple_of(16);
        let window_end = window_start + mapping.len() / (WINDOW_SIZE_DIVISOR + 1);
        Self::with_ranges(window_end..mapping.end, window_start..window_end)
    }

    /// The part of its stack that is in use, or nothing if `stack_pointer` is not in that stack.
    pub(crate) fn stack_above(&self, stack_pointer: usize) -> std::ops::Range<usize> {
        // In the middle of a switch, the two bounds may be those of different stacks.
        let bottom = self.stack_limit.saturating_sub(RESERVED_STACK);
        let is_whole = self.stack_base.wrapping_sub(bottom) == self.stack_size;
        if is_whole && (bottom..self.stack_base).contains(&stack_pointer) {
            stack_pointer..self.stack_base
        } else {
            0..0
        }
    }

    fn scan(&self, tracer: &mut Tracer<'_>, stack_pointer: usize) {
        // SAFETY: both ranges are the used parts of this coroutine's stacks, and its activations lie in them.
        unsafe {
            if stack_pointer != 0 {
                tracer.mark_conservatively(stack_pointer, self.stack_base);
            }
            tracer.mark_conservatively(self.window_base, self.top.get());
            Activation::scan_moved_windows(self.activation.get(), tracer);
        }
    }
}

struct Windows {
    base: usize,
    bytes: usize,
}

impl Drop for Windows {
    fn drop(&mut self) {
        // SAFETY: it is our own mapping, and its coroutine is gone.
        unsafe { libc::munmap(self.base as _, self.bytes) };
    }
}

fn new_stacks(kind: StackKind) -> Option<(DefaultStack, Windows)> {
    let bytes = kind.get_size() / WINDOW_SIZE_DIVISOR;
    Some((DefaultStack::new(kind.get_size()).ok()?, Windows { base: reserve(bytes)?, bytes }))
}

/// Stacks of the size for Fibers that are not in use.
type Pool = Rc<RefCell<Vec<(DefaultStack, Windows)>>>;

/// What a coroutine runs. It gets its owner, and gives the coroutine that is to run after it has ended.
pub type Body = fn(&mut Vm, Value) -> Gc<Coroutine>;

type Native = corosensei::Coroutine<(), Gc<Coroutine>, Gc<Coroutine>>;

pub struct Coroutine {
    /// The Fiber that it belongs to.
    pub owner: Cell<Value>,
    saved: UnsafeCell<Execution>,
    /// See `Vm::guard_recursion`.
    pub(crate) visiting: RefCell<HashSet<(Symbol, Value, Value)>>,
    /// None for the root of a thread, for the running one, and after the end.
    native: Cell<Option<Native>>,
    windows: Cell<Option<Windows>>,
    yielder: Cell<*const Yielder<(), Gc<Coroutine>>>,
    pool: Option<Pool>,
}

impl Coroutine {
    /// A coroutine that will run `body` when it is first switched to.
    pub fn new(vm: &mut Vm, owner: Value, body: Body) -> Result<Gc<Self>> {
        let pool = vm.fibers.pool.clone();
        let stacks = pool.borrow_mut().pop().or_else(|| {
            vm.add_pressure(32 << 10);
            new_stacks(StackKind::Fiber)
        });
        let (stack, windows) =
            stacks.ok_or_else(|| vm.error(vm.classes().fiber_error, "can't allocate machine stack to fiber"))?;
        let execution = Execution::on(&stack, &windows);
        let shared: *mut Vm = vm;
        let native = Native::with_stack(stack, move |yielder, ()| {
            // SAFETY: the VM is never freed, and only one coroutine runs at a time.
            let vm = unsafe { &mut *shared };
            let this = vm.coroutine();
            this.yielder.set(yielder);
            body(vm, this.owner.get())
        });
        let coroutine = Self::allocate(vm, execution, Some(windows), Some(pool));
        coroutine.owner.set(owner);
        coroutine.native.set(Some(native));
        Ok(coroutine)
    }

    /// Creates the root coroutine of a native thread, which has no stack of its own.
    pub(crate) fn for_thread(heap: &Heap, owner: Value) -> Gc<Self> {
        let coroutine = Self::allocate(heap, Execution::default(), None, None);
        coroutine.owner.set(owner);
        coroutine
    }

    /// Replaces the state of a coroutine that is not running.
    pub(crate) fn set_saved_execution(&self, execution: Execution) {
        // SAFETY: no reference to a saved state spans a call of this.
        unsafe { *self.saved.get() = execution };
    }

    fn allocate(heap: &Heap, execution: Execution, windows: Option<Windows>, pool: Option<Pool>) -> Gc<Self> {
        Gc::hidden(
            heap,
            Self {
                owner: Cell::new(Value::NIL),
                saved: UnsafeCell::new(execution),
                visiting: RefCell::default(),
                native: Cell::new(None),
                windows: Cell::new(windows),
                yielder: Cell::new(std::ptr::null()),
                pool,
            },
        )
    }

    /// Its state while it is not running; otherwise an empty one.
    pub fn suspended(&self) -> &Execution {
        // SAFETY: it is written only during a switch, which no reference spans.
        unsafe { &*self.saved.get() }
    }

    fn release_stacks(&self) {
        const MOST_POOLED: usize = 256;
        let (Some(mut native), Some(windows)) = (self.native.take(), self.windows.take()) else { return };
        // SAFETY: the frames on the stack are abandoned, which leaks what they own but leaves nothing dangling.
        unsafe { native.force_reset() };
        let stack = native.into_stack();
        if let Some(pool) = self.pool.as_ref().filter(|pool| pool.borrow().len() < MOST_POOLED) {
            pool.borrow_mut().push((stack, windows));
        }
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        self.release_stacks();
    }
}

impl Trace for Coroutine {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        tracer.mark_all(&[self.owner.get(), self.suspended().error_info.get()]);
        self.suspended().scan(tracer, self.suspended().stack_pointer);
    }
}

#[derive(Default)]
pub(crate) struct Fibers {
    main: Cell<Option<Gc<Coroutine>>>,
    /// They are kept from one `enter` to the next.
    main_stacks: Cell<Option<(DefaultStack, Windows)>>,
    pool: Pool,
}

crate::trace_fields!(Fibers: main);

impl Vm {
    /// Runs `body` on the main coroutine. Ruby code can run only inside it.
    pub fn enter<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let stacks = self.fibers.main_stacks.take().or_else(|| new_stacks(StackKind::MainThread));
        let (mut stack, windows) = stacks.unwrap_or_else(|| crate::heap::out_of_memory());
        let main = self.get_main_coroutine();
        self.running.set(main.value());
        self.execution = Execution::on(&stack, &windows);
        self.interrupts.set_limit(self.execution.stack_limit);
        let result = corosensei::on_stack(&mut stack, || body(self));
        self.execution = Execution::default();
        self.fibers.main_stacks.set(Some((stack, windows)));
        result
    }

    /// Returns the coroutine that [`Self::enter`] runs on.
    pub fn get_main_coroutine(&self) -> Gc<Coroutine> {
        self.fibers.main.get().unwrap_or_else(|| {
            let main = Coroutine::for_thread(self, Value::NIL);
            self.fibers.main.set(Some(main));
            self.register_main_thread(main);
            main
        })
    }

    /// The running coroutine.
    #[inline]
    pub fn coroutine(&self) -> Gc<Coroutine> {
        // SAFETY: `enter` sets it before any Ruby code runs, and it is a root.
        unsafe { Gc::from_value(self.running.get()) }
    }

    /// Suspends the running coroutine and goes on with `target`, which must not have ended.
    ///
    /// It is inlined because the processor mispredicts each return after a switch.
    #[inline(always)]
    pub fn switch_to(&mut self, target: Gc<Coroutine>) {
        let current = self.coroutine();
        with_registers_saved(
            #[inline(always)]
            |stack_pointer| {
                // The switch itself pushes the registers that the caller may have filled since.
                self.execution.stack_pointer = stack_pointer - 64;
                // SAFETY: a coroutine's yielder lives as long as its body runs.
                match unsafe { current.yielder.get().as_ref() } {
                    Some(yielder) => yielder.suspend(target),
                    None => self.run_others(current, target),
                }
            },
        );
    }

    #[inline(always)]
    fn run_others(&mut self, main: Gc<Coroutine>, mut next: Gc<Coroutine>) {
        while let Some(mut native) = next.native.take() {
            self.activate(next);
            let outcome = native.resume(());
            next.native.set(Some(native));
            next = match outcome {
                CoroutineResult::Yield(target) => target,
                CoroutineResult::Return(target) => {
                    self.execution = Execution::default();
                    next.release_stacks();
                    target
                }
            };
        }
        self.activate(main);
    }

    fn activate(&mut self, next: Gc<Coroutine>) {
        self.save_execution(self.execution.stack_pointer);
        self.load_execution(next);
        self.interrupts.set_limit_quickly(self.execution.stack_limit);
    }

    /// Moves the VM's state to the running coroutine, whose values all lie above `stack_pointer`.
    #[inline(always)]
    pub(crate) fn save_execution(&mut self, stack_pointer: usize) {
        let current = self.coroutine();
        // Its stacks have changed, so the next minor collection must scan them.
        self.remember(current.header());
        current.set_saved_execution(Execution { stack_pointer, ..std::mem::take(&mut self.execution) });
    }

    /// Makes `coroutine` the running one. The caller sets the stack limit.
    #[inline(always)]
    pub(crate) fn load_execution(&mut self, coroutine: Gc<Coroutine>) {
        // SAFETY: no reference to a saved state spans a switch.
        self.execution = std::mem::take(unsafe { &mut *coroutine.saved.get() });
        self.running.set(coroutine.value());
    }

    pub(crate) fn trace_running_fiber(&self, tracer: &mut Tracer<'_>, stack_pointer: usize) {
        self.scan_running_stacks(tracer, stack_pointer);
        tracer.mark(self.error_info());
    }

    fn scan_running_stacks(&self, tracer: &mut Tracer<'_>, stack_pointer: usize) {
        self.execution.scan(tracer, stack_pointer);
        self.compiled_tier().into_iter().for_each(|tier| tier.scan_rebuilt_frames(tracer));
    }

    pub(crate) fn scan_all_stacks(&self, tracer: &mut Tracer<'_>, stack_pointer: usize) {
        self.scan_running_stacks(tracer, stack_pointer);
        for coroutine in self.all::<Coroutine>() {
            coroutine.suspended().scan(tracer, coroutine.suspended().stack_pointer);
        }
    }
}
