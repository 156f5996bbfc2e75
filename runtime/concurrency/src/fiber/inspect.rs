//! What a Fiber shows of itself: `inspect` and its backtrace.

use jrun_objects::exception::location::{self, Selection};
use jrun_vm::prelude::*;

use super::{RFiber, State};

#[method(Fiber, "inspect", "to_s")]
fn inspect(heap: &Heap, this: RFiber) -> String {
    let fiber = this.get(heap);
    let state = match fiber.state {
        State::Created => "created",
        State::Running => "resumed",
        State::Away if fiber.resumed.is_some() => "suspended by resuming",
        State::Yielding | State::Away => "suspended",
        State::Terminated => "terminated",
    };
    format!("{}{} ({state})>", heap.default_to_s(this.value()).trim_end_matches('>'), format_location(heap, fiber.body))
}

/// Returns the source location of `body`, after a space.
pub fn format_location(heap: &Heap, body: Option<RProc>) -> String {
    let function = body.and_then(|body| jrun_objects::get_proc_function(heap, body));
    function
        .map(|f| format!(" {}:{}", String::from_utf8_lossy(&f.chunk.source.path), f.chunk.first_line))
        .unwrap_or_default()
}

fn capture(vm: &mut Vm, fiber: RFiber, selection: Selection) -> Result<Option<RArray>> {
    let (state, coroutine) = (fiber.get(vm).state, fiber.get(vm).coroutine);
    match coroutine {
        Some(coroutine) => selection.capture(vm, coroutine, 0, 0),
        None => Ok((state == State::Created).then(|| RArray::hidden(vm, 0))),
    }
}

#[method(Fiber, "backtrace")]
pub fn backtrace(vm: &mut Vm, this: RFiber, start: Option<Value>, length: Option<Value>) -> Result<Option<RArray>> {
    Ok(capture(vm, this, Selection { start, length })?.map(|captured| location::lines(vm, captured)))
}

#[method(Fiber, "backtrace_locations")]
pub fn backtrace_locations(
    vm: &mut Vm,
    this: RFiber,
    start: Option<Value>,
    length: Option<Value>,
) -> Result<Option<RArray>> {
    Ok(capture(vm, this, Selection { start, length })?.map(|captured| location::objects(vm, captured)))
}
