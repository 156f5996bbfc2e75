//! What a program can read and set on a Thread, and ThreadGroup.

use jrun_vm::prelude::*;

use super::{RThread, Status, create_thread_error, current, get_settings, has_ended};
use crate::fiber::{self, RFiber};
use crate::ractor::{self, list_threads};

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "ThreadGroup", |vm| {
        default_group(vm);
        Ok(())
    });
}

#[method(Thread, "current", singleton)]
fn current_thread(vm: &mut Vm) -> RThread {
    current(vm)
}

#[method(Thread, "main", singleton)]
fn main_thread(vm: &mut Vm) -> RThread {
    ractor::get_main_thread(vm, current(vm))
}

#[method(Thread, "list", singleton)]
fn list(vm: &mut Vm) -> Vec<RThread> {
    list_threads(vm)
}

#[method(Thread, "alive?")]
fn is_alive(heap: &Heap, this: RThread) -> bool {
    !has_ended(heap, this)
}

#[method(Thread, "stop?")]
fn is_stopped(heap: &Heap, this: RThread) -> bool {
    this.get(heap).status != Status::Runnable
}

fn status_name(heap: &Heap, thread: RThread) -> &'static str {
    match thread.get(heap).status {
        Status::Runnable if thread.get(heap).is_aborting => "aborting",
        Status::Runnable => "run",
        Status::Sleeping | Status::SleepingForever | Status::WaitingForThread | Status::InSystemCall => "sleep",
        Status::Dead => "dead",
    }
}

#[method(Thread, "status")]
fn status(heap: &Heap, this: RThread) -> Result {
    match is_alive(heap, this) {
        true => status_name(heap, this).into_value(heap),
        false => Ok(if this.get(heap).failure.is_some() { Value::NIL } else { Value::FALSE }),
    }
}

#[method(Thread, "inspect", "to_s")]
pub fn inspect(heap: &Heap, this: RThread) -> String {
    let thread = this.get(heap);
    let name = thread.name.as_string().map(|name| format!("@{}", name.text(heap))).unwrap_or_default();
    let location = fiber::format_location(heap, thread.root.and_then(|root| root.get(heap).body));
    let forever =
        if matches!(thread.status, Status::SleepingForever | Status::WaitingForThread) { "_forever" } else { "" };
    format!(
        "{}{name}{location} {}{forever}>",
        heap.default_to_s(this.value()).trim_end_matches('>'),
        status_name(heap, this)
    )
}

#[method(Thread, "name")]
fn name(heap: &Heap, this: RThread) -> Value {
    this.get(heap).name
}

#[method(Thread, "name=")]
fn set_name(vm: &mut Vm, this: RThread, name: Value) -> Result {
    let text = name.non_nil().map(|name| vm.coerce::<RString>(name)).transpose()?;
    if let Some(text) = text.filter(|text| !text.encoding().is_ascii_compatible()) {
        return Err(vm.argument_error(format!("ASCII incompatible encoding ({})", text.encoding().name())));
    }
    if text.is_some_and(|text| text.bytes(vm).contains(&0)) {
        return Err(vm.argument_error("string contains null byte"));
    }
    this.get_mut(vm).name = text.map(|text| vm.freeze(text.copy(vm))).into();
    publish_name(vm, this);
    Ok(name)
}

/// Gives the name of `thread` to its native thread, if that has started.
pub fn publish_name(heap: &Heap, thread: RThread) {
    if let (Some(thread_id), Some(name)) = (get_native_thread_id(heap, thread), thread.get(heap).name.as_string()) {
        // The name is only a hint for other tools, and `/proc` may be absent.
        _ = jrun_os::thread::set_thread_name(thread_id, name.bytes(heap));
    }
}

#[method(Thread, "priority")]
fn priority(heap: &Heap, this: RThread) -> i32 {
    this.get(heap).priority
}

#[method(Thread, "priority=")]
fn set_priority(heap: &Heap, this: RThread, priority: i32) -> i32 {
    let thread = &mut *this.get_mut(heap);
    thread.priority = priority.clamp(-3, 3);
    if let Some(context) = thread.context {
        context.handle.set_priority(thread.priority);
    }
    thread.priority
}

#[method(Thread, "native_thread_id")]
fn get_native_thread_id(heap: &Heap, this: RThread) -> Option<i32> {
    Some(this.get(heap).context?.handle.get_thread_id()).filter(|&thread_id| thread_id != 0)
}

macro_rules! switches {
    ($($getter:literal $setter:literal $($placement:ident)?: |$heap:ident, $this:ident: $receiver:ty| $holder:expr, $field:ident ^ $inverted:literal;)*) => {$(
        const _: () = {
            #[method(Thread, $getter $(, $placement)?)]
            fn get($heap: &Heap, $this: $receiver) -> bool {
                $holder.get($heap).$field ^ $inverted
            }

            #[method(Thread, $setter $(, $placement)?)]
            fn set($heap: &Heap, $this: $receiver, value: Value) -> Value {
                $holder.get_mut($heap).$field = value.is_truthy() ^ $inverted;
                value
            }
        };
    )*};
}

switches! {
    "report_on_exception" "report_on_exception=": |heap, this: RThread| this, reports_exception ^ false;
    "abort_on_exception" "abort_on_exception=": |heap, this: RThread| this, aborts_on_exception ^ false;
    "report_on_exception" "report_on_exception=" singleton: |heap, _this: Value| get_settings(heap), hides_exceptions ^ true;
    "abort_on_exception" "abort_on_exception=" singleton: |heap, _this: Value| get_settings(heap), aborts_on_exception ^ false;
    "ignore_deadlock" "ignore_deadlock=" singleton: |heap, _this: Value| get_settings(heap), ignores_deadlock ^ false;
}

fn running_fiber(heap: &Heap, thread: RThread) -> Result<RFiber> {
    thread.get(heap).fiber.ok_or_else(|| create_thread_error(heap, "uninitialized thread"))
}

#[method(Thread, "backtrace")]
fn backtrace(vm: &mut Vm, this: RThread, start: Option<Value>, length: Option<Value>) -> Result<Option<RArray>> {
    fiber::backtrace(vm, running_fiber(vm, this)?, start, length)
}

#[method(Thread, "backtrace_locations")]
fn backtrace_locations(
    vm: &mut Vm,
    this: RThread,
    start: Option<Value>,
    length: Option<Value>,
) -> Result<Option<RArray>> {
    fiber::backtrace_locations(vm, running_fiber(vm, this)?, start, length)
}

fn keys_of(table: Option<RHash>) -> Vec<Value> {
    table.into_iter().flat_map(RHash::iter).map(|entry| entry.0).collect()
}

fn locals(heap: &Heap, thread: RThread) -> Option<RHash> {
    thread.get(heap).fiber?.get(heap).locals
}

fn local_by_symbol(heap: &Heap, this: Value, [key, ..]: [Value; 3]) -> Option<Value> {
    let this = this.as_native().filter(|_| key.is_symbol())?;
    Some(locals(heap, this).and_then(|locals| locals.get_plain(heap, key)).into())
}

#[method(Thread, "[]", shortcut = local_by_symbol)]
fn local(vm: &mut Vm, this: RThread, key: Symbol) -> Option<Value> {
    locals(vm, this)?.get_plain(vm, key)
}

#[method(Thread, "[]=")]
fn set_local(vm: &mut Vm, this: RThread, key: Symbol, value: Value) -> Result {
    check_locals_modifiable(vm, this)?;
    let table = *running_fiber(vm, this)?.get_mut(vm).locals.get_or_insert_with(|| RHash::new(vm));
    fiber::store_or_remove(vm, table, key, value)
}

#[method(Thread, "key?")]
fn has_local(heap: &Heap, this: RThread, key: Symbol) -> bool {
    locals(heap, this).is_some_and(|locals| locals.get_plain(heap, key).is_some())
}

#[method(Thread, "keys")]
fn local_keys(heap: &Heap, this: RThread) -> Vec<Value> {
    keys_of(locals(heap, this))
}

#[method(Thread, "fetch")]
fn fetch_local(vm: &mut Vm, this: RThread, key: Value, default: Option<Value>, block: Option<Block>) -> Result {
    if default.is_some() && block.is_some() {
        vm.warn("block supersedes default value argument")?;
    }
    let name = vm.coerce(key)?;
    match (local(vm, this, name), block, default) {
        (Some(value), ..) | (None, None, Some(value)) => Ok(value),
        (None, Some(block), _) => vm.call_block(block, &[key]),
        (None, None, None) => {
            let message = format!("key not found: {}", vm.inspect_text(key)?);
            Err(vm.error(vm.classes().key_error, message).with(vm, sym!("receiver"), this).with(vm, sym!("key"), key))
        }
    }
}

#[method(Thread, "thread_variable_get")]
fn variable(heap: &Heap, this: RThread, key: Symbol) -> Option<Value> {
    this.get(heap).variables?.get_plain(heap, key)
}

#[method(Thread, "thread_variable_set")]
fn set_variable(vm: &mut Vm, this: RThread, key: Symbol, value: Value) -> Result {
    check_locals_modifiable(vm, this)?;
    let table = *this.get_mut(vm).variables.get_or_insert_with(|| RHash::new(vm));
    fiber::store_or_remove(vm, table, key, value)
}

#[method(Thread, "thread_variable?")]
fn has_variable(heap: &Heap, this: RThread, key: Symbol) -> bool {
    variable(heap, this, key).is_some()
}

#[method(Thread, "thread_variables")]
fn variable_keys(heap: &Heap, this: RThread) -> Vec<Value> {
    keys_of(this.get(heap).variables)
}

/// The group of the Threads that have not been put in another.
fn default_group(vm: &Vm) -> Value {
    let class = vm.define_class("ThreadGroup", vm.classes().object);
    vm.ivar(class, sym!("default")).unwrap_or_else(|| {
        let group = RObject::new(vm, class).value();
        class.define_constant(vm, "Default", group);
        vm.force_ivar(class, sym!("default"), group);
        group
    })
}

#[method(Thread, "group")]
fn group(vm: &mut Vm, this: RThread) -> Value {
    this.get(vm).group.non_nil().unwrap_or_else(|| default_group(vm))
}

#[method(ThreadGroup, "list")]
fn members(vm: &mut Vm, this: Value) -> Vec<RThread> {
    list_threads(vm).into_iter().filter(|&thread| group(vm, thread) == this).collect()
}

#[method(ThreadGroup, "enclose")]
fn enclose(heap: &Heap, this: Value) -> Value {
    heap.force_ivar(this, sym!("enclosed"), true);
    this
}

#[method(ThreadGroup, "enclosed?")]
fn is_enclosed(heap: &Heap, this: Value) -> bool {
    heap.ivar(this, sym!("enclosed")).is_some()
}

#[method(ThreadGroup, "add")]
fn add(vm: &mut Vm, this: Value, thread: RThread) -> Result {
    for (direction, group) in [("to", this), ("from", group(vm, thread))] {
        if group.is_frozen() || is_enclosed(vm, group) {
            let state = if group.is_frozen() { "frozen" } else { "enclosed" };
            return Err(create_thread_error(vm, format!("can't move {direction} the {state} thread group")));
        }
    }
    thread.get_mut(vm).group = this;
    Ok(this)
}

fn check_locals_modifiable(heap: &Heap, thread: RThread) -> Result<()> {
    let create_error = || heap.error(heap.classes().frozen_error, "can't modify frozen thread locals");
    if thread.value().is_frozen() { Err(create_error().with(heap, sym!("receiver"), thread)) } else { Ok(()) }
}
