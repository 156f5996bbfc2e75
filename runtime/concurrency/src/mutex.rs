//! Mutex, ConditionVariable and Monitor.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use crate::blocking::Wait;
use crate::fiber::{self, RFiber};
use crate::fiber_scheduler::{self, get_current_scheduler, unblock};
use crate::thread::sleep::sleep_until_woken;
use crate::thread::{self, RThread, convert_interval, create_thread_error, current};

/// The Fibers that wait for something, in the order in which they came.
#[derive(Default)]
pub struct Waiters(pub VecDeque<RFiber>);

trace_fields!(Waiters: 0);

impl Waiters {
    /// Returns how many belong to a living Thread. After a fork, the others remain listed.
    pub fn count_living(&self, heap: &Heap) -> usize {
        self.0
            .iter()
            .filter_map(|fiber| fiber.get(heap).thread)
            .filter(|&thread| thread::is_alive(heap, thread))
            .count()
    }

    pub fn wake_all(&self, heap: &Heap) {
        self.0.iter().for_each(|&fiber| _ = unblock(heap, fiber));
    }

    /// Wakes the first that is not already about to run.
    pub fn wake_one(&self, heap: &Heap) {
        self.0.iter().any(|&fiber| unblock(heap, fiber));
    }
}

/// Makes the current Fiber wait among some waiters of `object`. If it is interrupted, it passes its turn on.
pub fn wait_among<T: Trace + 'static>(
    vm: &mut Vm,
    object: Native<T>,
    waiters: fn(&mut T) -> &mut Waiters,
    deadline: Option<Instant>,
) -> Result<()> {
    let fiber = fiber::current(vm);
    waiters(&mut object.get_mut(vm)).0.push_back(fiber);
    let parked = fiber_scheduler::block(vm, object.value(), deadline);
    let mut object = object.get_mut(vm);
    let waiters = waiters(&mut object);
    waiters.0.iter().position(|&other| other == fiber).map(|index| waiters.0.remove(index));
    parked.inspect_err(|_| waiters.wake_one(vm))
}

#[derive(Default)]
pub struct Mutex {
    owner: Option<RFiber>,
    /// How many times the owner of a Monitor has entered it.
    entries: usize,
    waiters: Waiters,
}

trace_fields!(Mutex: owner, waiters);

pub type RMutex = Native<Mutex>;

const ALLOCATOR: Allocator = Allocator::Native(|heap, class| Native::new(heap, class, Mutex::default()).value());

pub fn install(vm: &mut Vm) {
    let object = vm.classes().object;
    let mutex = vm.define_class("Thread::Mutex", object);
    mutex.set_allocator(ALLOCATOR);
    object.define_constant(vm, "Mutex", mutex);
    let condition = vm.define_class("Thread::ConditionVariable", object);
    condition.set_allocator(Allocator::Native(|heap, class| Native::new(heap, class, Waiters::default()).value()));
    condition.undefine_builtin(vm, "initialize_copy");
    object.define_constant(vm, "ConditionVariable", condition);
    vm.autoload_builtin(object, "Monitor", |vm| {
        vm.call(vm.main, sym!("require"), &[RString::utf8(vm, "monitor").value()]).map(drop)
    });
    vm.autoload_builtin(object, "MonitorMixin", |vm| {
        vm.call(vm.main, sym!("require"), &[RString::utf8(vm, "monitor").value()]).map(drop)
    });
    vm.provide_feature("monitor", |vm| {
        vm.define_class("Monitor", vm.classes().object).set_allocator(ALLOCATOR);
        vm.define_module("MonitorMixin");
        vm.run_builtin("monitor.rb", include_str!("monitor.rb")).map(drop)
    });
}

fn release(heap: &Heap, mutex: RMutex) {
    let released = &mut *mutex.get_mut(heap);
    if let Some(thread) = released.owner.take().and_then(|owner| owner.get(heap).thread) {
        thread.get_mut(heap).held_mutexes.retain(|&other| other != mutex);
    }
    released.waiters.wake_one(heap);
}

/// Unlocks what a Thread that has ended still holds.
pub fn release_all(heap: &Heap, thread: RThread) {
    let held = std::mem::take(&mut thread.get_mut(heap).held_mutexes);
    held.into_iter().for_each(|mutex| release(heap, mutex));
}

#[method(Thread::Mutex, "try_lock")]
fn try_lock(vm: &mut Vm, this: RMutex) -> bool {
    let mutex = &mut *this.get_mut(vm);
    let is_free = mutex.owner.is_none();
    if is_free {
        (mutex.owner, mutex.entries) = (Some(fiber::current(vm)), 1);
        current(vm).get_mut(vm).held_mutexes.push(this);
    }
    is_free
}

#[method(Thread::Mutex, "lock")]
fn lock(vm: &mut Vm, this: RMutex) -> Result<RMutex> {
    if crate::signal::is_handling() && current(vm) == thread::main(vm) {
        return Err(create_thread_error(vm, "can't be called from trap context"));
    }
    acquire(vm, this)
}

fn acquire(vm: &mut Vm, this: RMutex) -> Result<RMutex> {
    while !try_lock(vm, this) {
        if is_owned(vm, this) {
            return Err(create_thread_error(vm, "deadlock; recursive locking"));
        }
        let is_sibling = this.get(vm).owner.is_some_and(|owner| owner.get(vm).thread == Some(current(vm)));
        if is_sibling && get_current_scheduler(vm).is_none() {
            return Err(create_thread_error(
                vm,
                "deadlock; lock already owned by another fiber belonging to the same thread",
            ));
        }
        wait_among(vm, this, |mutex| &mut mutex.waiters, None)?;
    }
    Ok(this)
}

/// Creates a Mutex for [`with_internal_lock`].
pub fn create_internal_lock(vm: &Vm) -> RMutex {
    Native::new(vm, vm.define_class("Thread::Mutex", vm.classes().object), Mutex::default())
}

/// Runs `body` while holding `mutex`. A signal handler may call it, also while the code that it interrupted holds `mutex`.
pub fn with_internal_lock<T>(vm: &mut Vm, mutex: RMutex, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    if is_owned(vm, mutex) {
        return body(vm);
    }
    acquire(vm, mutex)?;
    let result = body(vm);
    release(vm, mutex);
    result
}

#[method(Thread::Mutex, "unlock")]
fn unlock(vm: &mut Vm, this: RMutex) -> Result<RMutex> {
    if !is_owned(vm, this) {
        let state = if is_locked(vm, this) { "locked by another thread/fiber" } else { "not locked" };
        return Err(create_thread_error(vm, format!("Attempt to unlock a mutex which is {state}")));
    }
    release(vm, this);
    Ok(this)
}

#[method(Thread::Mutex, "locked?")]
#[method(Monitor, "mon_locked?")]
pub fn is_locked(heap: &Heap, this: RMutex) -> bool {
    this.get(heap).owner.is_some()
}

#[method(Thread::Mutex, "owned?")]
#[method(Monitor, "mon_owned?")]
pub fn is_owned(vm: &mut Vm, this: RMutex) -> bool {
    this.get(vm).owner == Some(fiber::current(vm))
}

#[method(Thread::Mutex, "synchronize")]
fn synchronize(vm: &mut Vm, this: RMutex, block: Option<Block>) -> Result {
    let block = block.ok_or_else(|| create_thread_error(vm, "must be called with a block"))?;
    lock(vm, this)?;
    let result = vm.call_block(block, &[]);
    unlock(vm, this).and(result)
}

#[method(Thread::Mutex, "sleep")]
fn sleep(vm: &mut Vm, this: RMutex, duration: OrNil<Value>) -> Result<Option<i64>> {
    let timeout = Value::from(duration.0);
    let duration = duration.0.map(|duration| convert_interval(vm, duration)).transpose()?;
    let (start, entries) = (Instant::now(), this.get(vm).entries);
    unlock(vm, this)?;
    let mut woken = match get_current_scheduler(vm) {
        Some(scheduler) => fiber_scheduler::wait_in_scheduler(vm, this.value(), |vm| {
            vm.call(scheduler, sym!("kernel_sleep"), &[timeout])
        })
        .map(|_| true),
        None => sleep_until_woken(vm, Wait::until(start.checked_add(duration.unwrap_or(Duration::MAX)))),
    };
    // Whatever interrupts it, the caller expects to hold the lock again.
    while !try_lock(vm, this) {
        if let Err(error) = wait_among(vm, this, |mutex| &mut mutex.waiters, None) {
            woken = Err(error);
            if vm.is_single_threaded() || thread::registry::is_deadlock_error(vm, error) {
                break;
            }
        }
    }
    this.get_mut(vm).entries = entries;
    Ok(woken?.then(|| start.elapsed().as_secs_f64().round() as i64))
}

fn wait_for_signal(vm: &mut Vm, condition: Native<Waiters>, sleep: impl FnOnce(&mut Vm) -> Result) -> Result {
    let fiber = fiber::current(vm);
    condition.get_mut(vm).0.push_back(fiber);
    let slept = sleep(vm);
    condition.get_mut(vm).0.retain(|&other| other != fiber);
    slept
}

#[method(Thread::ConditionVariable, "wait")]
fn wait(vm: &mut Vm, this: Native<Waiters>, mutex: Value, timeout: Option<Value>) -> Result {
    wait_for_signal(vm, this, |vm| vm.call(mutex, sym!("sleep"), &[timeout.into()]))
}

#[method(Thread::ConditionVariable, "signal")]
fn signal(heap: &Heap, this: Native<Waiters>) -> Native<Waiters> {
    // After a fork, the first waiters may belong to Threads that no longer exist.
    let is_alive = |fiber: &RFiber| fiber.get(heap).thread.is_some_and(|thread| thread::is_alive(heap, thread));
    if let Some(fiber) = std::iter::from_fn(|| this.get_mut(heap).0.pop_front()).find(is_alive) {
        wake_sleeper(heap, fiber);
    }
    this
}

#[method(Thread::ConditionVariable, "broadcast")]
fn broadcast(heap: &Heap, this: Native<Waiters>) -> Native<Waiters> {
    this.get_mut(heap).0.drain(..).for_each(|fiber| wake_sleeper(heap, fiber));
    this
}

#[method(Thread::ConditionVariable, "marshal_dump")]
#[method(Thread::Queue, "marshal_dump")]
fn reject_dump(heap: &Heap, this: Value) -> Result {
    Err(heap.type_error(format!("can't dump {}", heap.class_name(this))))
}

#[method(Monitor, "try_enter", "try_mon_enter", "mon_try_enter")]
fn try_enter(vm: &mut Vm, this: RMutex) -> bool {
    let is_inside = is_owned(vm, this);
    this.get_mut(vm).entries += usize::from(is_inside);
    is_inside || try_lock(vm, this)
}

#[method(Monitor, "enter", "mon_enter")]
fn enter(vm: &mut Vm, this: RMutex) -> Result<()> {
    if try_enter(vm, this) { Ok(()) } else { lock(vm, this).map(drop) }
}

#[method(Monitor, "mon_check_owner")]
fn check_owner(vm: &mut Vm, this: RMutex) -> Result<()> {
    if is_owned(vm, this) { Ok(()) } else { Err(create_thread_error(vm, "current fiber not owner")) }
}

#[method(Monitor, "exit", "mon_exit")]
fn exit_monitor(vm: &mut Vm, this: RMutex) -> Result<()> {
    check_owner(vm, this)?;
    this.get_mut(vm).entries -= 1;
    if this.get(vm).entries == 0 {
        release(vm, this);
    }
    Ok(())
}

#[method(Monitor, "synchronize", "mon_synchronize")]
fn while_inside(vm: &mut Vm, this: RMutex, block: Block) -> Result {
    enter(vm, this)?;
    let result = vm.call_block(block, &[]);
    exit_monitor(vm, this).and(result)
}

#[method(Monitor, "wait_for_cond")]
fn wait_for_condition(vm: &mut Vm, this: RMutex, condition: Native<Waiters>, timeout: Value) -> Result<bool> {
    wait_for_signal(vm, condition, |vm| sleep(vm, this, OrNil(timeout.non_nil())).into_value(vm)).map(Value::is_truthy)
}

fn wake_sleeper(heap: &Heap, fiber: RFiber) {
    fiber.get(heap).thread.into_iter().for_each(|thread| thread.get_mut(heap).is_woken = true);
    unblock(heap, fiber);
}
