//! `set_trace_func`, the interface that TracePoint replaced. A trace function is a hidden TracePoint.

use std::cell::Cell;

use jrun_vm::NativeCall;
use jrun_vm::prelude::*;

use super::{Filter, RTracePoint, TracePoint, Tracing};

const EVENTS: [&str; 8] = ["line", "call", "return", "c_call", "c_return", "class", "end", "raise"];

/// Calls `function` with the six arguments that describe the event being handled.
pub(super) fn call_trace_function(vm: &mut Vm, function: RProc) -> Result {
    let occurrence = super::current(vm)?;
    let owner = occurrence.method.map(|method| method.home.attached_object().unwrap_or(method.home.value()));
    let arguments: [Value; 6] = [
        RString::binary(vm, occurrence.event.replace('_', "-")).value(),
        super::path(vm)?.into(),
        occurrence.line.into(),
        super::method_name(vm)?.into(),
        super::binding(vm)?.into(),
        owner.into(),
    ];
    vm.call_block(function.into(), &arguments)
}

/// Removes the trace functions of `thread`, or those of the whole process if it is `None`.
pub(super) fn remove_trace_functions(heap: &Heap, thread: Option<Value>) {
    let enabled = heap.state::<Tracing>().get(heap).enabled.clone();
    for point in enabled {
        if point.is_trace_function && point.filter.get().thread == thread {
            super::set_enabled(heap, point, None);
        }
    }
}

/// Applies `change` to the trace functions. If it turns tracing on, reports the return of the running native method,
/// whose call started untraced.
fn change_trace_functions(
    vm: &mut Vm,
    receiver: Value,
    function: Value,
    change: impl FnOnce(&mut Vm) -> Result<()>,
) -> Result {
    let was_tracing = vm.assumptions.tracing.get();
    change(vm)?;
    if !was_tracing
        && vm.assumptions.tracing.get()
        && let Some(method) = vm.walk(|activity| activity.method)
    {
        super::dispatch(vm, "c_return", function, Some(NativeCall { method, receiver }))?;
    }
    Ok(function)
}

fn add_trace_function(vm: &mut Vm, function: Value, thread: Option<Value>) -> Result<()> {
    let handler = function.as_proc().ok_or_else(|| vm.type_error("trace_func needs to be Proc"))?;
    super::install_hooks(vm);
    let point = TracePoint {
        ractor_id: vm.get_ractor_id(),
        events: EVENTS.to_vec(),
        handler,
        filter: Cell::default(),
        is_trace_function: true,
    };
    let point: RTracePoint = Gc::hidden(vm, point);
    super::set_enabled(vm, point, Some(Filter { thread, ..Filter::default() }));
    Ok(())
}

fn replace_trace_functions(vm: &mut Vm, receiver: Value, function: Value, thread: Option<Value>) -> Result {
    change_trace_functions(vm, receiver, function, |vm| {
        remove_trace_functions(vm, thread);
        if function.is_nil() { Ok(()) } else { add_trace_function(vm, function, thread) }
    })
}

#[method(Kernel, "set_trace_func", module_function)]
fn set_global_trace_function(vm: &mut Vm, this: Value, function: Value) -> Result {
    replace_trace_functions(vm, this, function, None)
}

#[method(Thread, "set_trace_func")]
fn set_thread_trace_function(vm: &mut Vm, this: Value, function: Value) -> Result {
    replace_trace_functions(vm, this, function, Some(this))
}

#[method(Thread, "add_trace_func")]
fn add_thread_trace_function(vm: &mut Vm, this: Value, function: Value) -> Result {
    change_trace_functions(vm, this, function, |vm| add_trace_function(vm, function, Some(this)))
}
