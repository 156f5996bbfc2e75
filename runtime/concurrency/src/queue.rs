//! Queue and SizedQueue.

use std::time::Instant;

use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

use crate::mutex::{Waiters, wait_among};
use crate::thread::create_thread_error;
use crate::thread::sleep::{compute_deadline, has_passed};

struct Queue {
    items: RArray,
    capacity: usize,
    is_closed: bool,
    consumers: Waiters,
    producers: Waiters,
}

trace_fields!(Queue: items, consumers, producers);

type RQueue = Native<Queue>;

pub fn install(vm: &mut Vm) {
    let object = vm.classes().object;
    let queue = vm.define_class("Thread::Queue", object);
    queue.set_allocator(Allocator::Native(|heap, class| {
        let (consumers, producers) = Default::default();
        Native::new(
            heap,
            class,
            Queue { items: RArray::hidden(heap, 0), capacity: usize::MAX, is_closed: false, consumers, producers },
        )
        .value()
    }));
    queue.undefine_builtin(vm, "initialize_copy");
    object.define_constant(vm, "Queue", queue);
    object.define_constant(vm, "SizedQueue", vm.define_class("Thread::SizedQueue", queue));
}

#[method(Thread::Queue, "initialize")]
fn initialize(vm: &mut Vm, this: RQueue, items: Option<Value>) -> Result<()> {
    if let Some(items) = items {
        let items: RArray = vm.convert(items, "Array", sym!("to_a"))?;
        this.get(vm).items.extend(vm, items.items(vm));
    }
    Ok(())
}

#[method(Thread::SizedQueue, "initialize", "max=")]
fn set_capacity(heap: &Heap, this: RQueue, capacity: i64) -> Result<i64> {
    if capacity <= 0 {
        return Err(heap.argument_error("queue size must be positive"));
    }
    this.get_mut(heap).capacity = capacity as usize;
    this.get(heap).producers.wake_all(heap);
    Ok(capacity)
}

#[method(Thread::SizedQueue, "max")]
fn capacity(heap: &Heap, this: RQueue) -> u64 {
    this.get(heap).capacity as u64
}

fn deadline(vm: &mut Vm, non_blocking: Option<bool>, keywords: Keywords) -> Result<Option<Instant>> {
    let Some(timeout) = keywords.take(vm, [sym!("timeout")])?[0].and_then(Value::non_nil) else { return Ok(None) };
    if non_blocking == Some(true) {
        return Err(vm.argument_error("can't set a timeout if non_block is enabled"));
    }
    if timeout.as_string().is_some() || matches!(timeout, Value::TRUE | Value::FALSE) {
        return Err(
            vm.type_error(format!("no implicit conversion to float from {}", vm.type_name(timeout).to_lowercase()))
        );
    }
    Ok(compute_deadline(Some(vm.coerce(timeout)?)))
}

#[method(Thread::Queue, "push", "<<", "enq")]
fn push(heap: &Heap, this: RQueue, item: Value) -> Result<RQueue> {
    let queue = this.get(heap);
    if queue.is_closed {
        return Err(heap.error(heap.classes().closed_queue_error, "queue closed"));
    }
    queue.items.push(heap, item);
    queue.consumers.wake_one(heap);
    Ok(this)
}

#[method(Thread::SizedQueue, "push", "<<", "enq")]
fn push_bounded(
    vm: &mut Vm,
    this: RQueue,
    item: Value,
    non_blocking: Option<bool>,
    keywords: Keywords,
) -> Result<Option<RQueue>> {
    let deadline = deadline(vm, non_blocking, keywords)?;
    while length(vm, this) >= this.get(vm).capacity && !is_closed(vm, this) {
        if non_blocking == Some(true) {
            return Err(create_thread_error(vm, "queue full"));
        }
        if has_passed(deadline) {
            return Ok(None);
        }
        wait_among(vm, this, |queue| &mut queue.producers, deadline)?;
    }
    push(vm, this, item).map(Some)
}

#[method(Thread::Queue, "pop", "shift", "deq")]
fn pop(vm: &mut Vm, this: RQueue, non_blocking: Option<bool>, keywords: Keywords) -> Result<Option<Value>> {
    let deadline = deadline(vm, non_blocking, keywords)?;
    while is_empty(vm, this) {
        if non_blocking == Some(true) {
            return Err(create_thread_error(vm, "queue empty"));
        }
        if is_closed(vm, this) || has_passed(deadline) {
            return Ok(None);
        }
        wait_among(vm, this, |queue| &mut queue.consumers, deadline)?;
    }
    let queue = this.get(vm);
    queue.producers.wake_one(vm);
    Ok(queue.items.shift())
}

#[method(Thread::Queue, "close")]
fn close(heap: &Heap, this: RQueue) -> RQueue {
    let queue = &mut *this.get_mut(heap);
    queue.is_closed = true;
    [&queue.consumers, &queue.producers].into_iter().for_each(|waiters| waiters.wake_all(heap));
    this
}

#[method(Thread::Queue, "closed?")]
fn is_closed(heap: &Heap, this: RQueue) -> bool {
    this.get(heap).is_closed
}

#[method(Thread::Queue, "clear")]
fn clear(heap: &Heap, this: RQueue) -> RQueue {
    this.get(heap).items.truncate(0);
    this.get(heap).producers.wake_all(heap);
    this
}

#[method(Thread::Queue, "length", "size")]
fn length(heap: &Heap, this: RQueue) -> usize {
    this.get(heap).items.len()
}

#[method(Thread::Queue, "empty?")]
fn is_empty(heap: &Heap, this: RQueue) -> bool {
    length(heap, this) == 0
}

#[method(Thread::Queue, "num_waiting")]
fn waiting_count(heap: &Heap, this: RQueue) -> usize {
    this.get(heap).consumers.count_living(heap) + this.get(heap).producers.count_living(heap)
}

#[method(Thread::Queue, "freeze")]
fn reject_freeze(vm: &mut Vm, this: Value) -> Result {
    let formatted = vm.inspect_text(this)?;
    Err(vm.type_error(format!("cannot freeze {formatted}")))
}
