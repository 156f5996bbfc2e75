//! TracePoint. While any is enabled everything is interpreted, and the interpreter reports what it does.

mod trace_function;

use std::cell::Cell;
use std::rc::Rc;

use jrun_vm::bytecode::{Chunk, ChunkKind, Instruction};
use jrun_vm::frame::Activity;
use jrun_vm::module::{Allocator, Body};
use jrun_vm::prelude::*;
use jrun_vm::ractor::RactorId;
use jrun_vm::thread::ThreadContext;
use jrun_vm::{Event, Method, NativeCall};

use crate::binding::Binding;
use crate::callable::parameters::{describe_parameters, parameter_list};

const EVENTS: [&str; 15] = [
    "line",
    "class",
    "end",
    "call",
    "return",
    "c_call",
    "c_return",
    "raise",
    "b_call",
    "b_return",
    "thread_begin",
    "thread_end",
    "fiber_switch",
    "script_compiled",
    "rescue",
];

struct TracePoint {
    events: Vec<&'static str>,
    handler: RProc,
    filter: Cell<Filter>,
    /// The Ractor that has created it, which is the only one whose events it receives.
    ractor_id: RactorId,
    /// Whether `handler` takes the arguments of `set_trace_func` instead of the TracePoint.
    is_trace_function: bool,
}

trace_fields!(TracePoint: handler, filter);

type RTracePoint = Gc<TracePoint>;

/// Where an enabled TracePoint looks.
#[derive(Clone, Copy, Default)]
struct Filter {
    /// A Thread, or the context of one.
    thread: Option<Value>,
    code: Option<Gc<jrun_vm::frame::Function>>,
    /// The targeted method, if `define_method` made it. Several such methods can share `code`.
    block_method: Option<Gc<Method>>,
    line: Option<i32>,
}

trace_fields!(Filter: thread, code, block_method);

/// An event that is being handled. Its frame is on the stack of the Thread that handles it.
#[derive(Clone, Copy)]
struct Occurrence {
    event: &'static str,
    /// The frame of the program's own code that it happened in or was called from.
    frame: Option<Activity>,
    method: Option<Gc<Method>>,
    receiver: Value,
    line: i32,
    /// What is returned, raised or compiled.
    value: Value,
    thread: Gc<ThreadContext>,
    allows_reentry: bool,
}

impl Occurrence {
    fn function(self) -> Option<Gc<jrun_vm::frame::Function>> {
        self.frame?.function
    }
}

#[derive(Default)]
struct Tracing {
    enabled: Vec<RTracePoint>,
    occurrences: Vec<Occurrence>,
}

trace_fields!(Tracing: enabled);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "TracePoint", |vm| {
        vm.define_class("TracePoint", vm.classes().object).set_allocator(Allocator::Undefined);
        install_hooks(vm);
        Ok(())
    });
}

fn install_hooks(vm: &mut Vm) {
    vm.hooks.on_event = Some(on_event);
    vm.hooks.on_raise = Some(|vm, exception| report(vm, "raise", exception.value()));
}

/// Returns whether `frame` runs a block as the body of a method that `define_method` made.
fn is_block_method_frame(frame: Activity) -> bool {
    match frame.method.map(|method| method.loaded_body()) {
        Some(Body::Proc(body)) => body.block.is_some_and(|block| Some(block.function) == frame.function),
        _ => false,
    }
}

/// Returns the line at which `frame` ends: its last one, unless a `return`, a `break` or an exception ends it.
fn get_exit_line(frame: Activity, chunk: &Chunk) -> i32 {
    match chunk.code.get(frame.pc as usize).zip(chunk.positions.get(frame.pc as usize)) {
        Some((Instruction::Return { .. }, position)) if !position.is_in_return => chunk.last_line,
        Some((_, position)) => position.line,
        None => chunk.last_line,
    }
}

fn on_event(vm: &mut Vm, event: Event) -> Result<()> {
    let Some(top) = vm.walk(Some) else { return Ok(()) };
    let kind = top.function.map(|function| function.chunk.kind);
    let (name, value) = match (event, kind) {
        (Event::EnterNative(call), _) => return report_native(vm, "c_call", Value::NIL, call, top),
        (Event::LeaveNative(call, value), _) => return report_native(vm, "c_return", value, call, top),
        _ if top.user_function().is_none() => return Ok(()),
        (Event::Enter, Some(ChunkKind::Method)) => ("call", Value::NIL),
        (Event::Leave(value), Some(ChunkKind::Method)) => ("return", value),
        (Event::Line, _) => ("line", Value::NIL),
        (Event::Rescue(exception), _) => ("rescue", exception),
        (Event::Enter, Some(ChunkKind::Block)) if is_block_method_frame(top) => {
            report(vm, "call", Value::NIL)?;
            ("b_call", Value::NIL)
        }
        (Event::Leave(value), Some(ChunkKind::Block)) if is_block_method_frame(top) => {
            report(vm, "b_return", value)?;
            ("return", value)
        }
        (Event::Enter, Some(ChunkKind::Block)) => ("b_call", Value::NIL),
        (Event::Leave(value), Some(ChunkKind::Block)) => ("b_return", value),
        (Event::Enter, Some(ChunkKind::ClassBody | ChunkKind::SingletonClassBody)) => ("class", Value::NIL),
        (Event::Leave(_), Some(ChunkKind::ClassBody | ChunkKind::SingletonClassBody)) => ("end", Value::NIL),
        _ => return Ok(()),
    };
    report(vm, name, value)
}

/// What the runtime's own Ruby code calls is as invisible as what a C function calls, and so is TracePoint itself.
fn report_native(vm: &mut Vm, event: &'static str, value: Value, call: NativeCall, caller: Activity) -> Result<()> {
    let home = call.method.home;
    let class = home.attached_object().and_then(Value::as_module).unwrap_or(home);
    let is_hidden =
        caller.function.is_some_and(|function| function.is_builtin()) || class.name() == Some(sym!("TracePoint"));
    if is_hidden { Ok(()) } else { dispatch(vm, event, value, Some(call)) }
}

/// Tells the enabled TracePoints of an event in the innermost frame of the program's own code.
#[inline]
pub fn report(vm: &mut Vm, event: &'static str, value: Value) -> Result<()> {
    if vm.assumptions.tracing.get() { dispatch(vm, event, value, None) } else { Ok(()) }
}

fn contains(outer: &Rc<Chunk>, inner: &Rc<Chunk>) -> bool {
    Rc::ptr_eq(outer, inner) || outer.children.iter().any(|child| contains(child, inner))
}

fn dispatch(vm: &mut Vm, event: &'static str, value: Value, native: Option<NativeCall>) -> Result<()> {
    let (state, thread) = (vm.state::<Tracing>(), vm.get_thread_context());
    let frame = vm.caller();
    let function = frame.and_then(|frame| frame.function);
    if current(vm).is_ok_and(|handled| !handled.allows_reentry) {
        return Ok(());
    }
    let line = frame.zip(function).map_or(0, |(frame, function)| match event {
        "call" | "b_call" | "class" => function.chunk.first_line,
        "end" => function.chunk.last_line,
        "return" | "b_return" => get_exit_line(frame, &function.chunk),
        _ => function.line(frame.pc),
    });
    let (method, receiver) = match native {
        Some(call) => (Some(call.method), call.receiver),
        None => frame.map_or((None, thread.owner.get()), |frame| (frame.method, frame.receiver)),
    };
    let is_block_method_event = matches!(event, "call" | "return") && frame.is_some_and(is_block_method_frame);
    let is_same_method = |target: Gc<Method>| {
        method.is_some_and(|method| method.home == target.home && method.original_name == target.original_name)
    };
    let wants = |point: &&RTracePoint| {
        let filter = point.filter.get();
        point.events.contains(&event)
            && point.ractor_id == vm.get_ractor_id()
            && filter.thread.is_none_or(|only| only == thread.value() || only == thread.owner.get())
            && filter.line.is_none_or(|only| only == line)
            && (!is_block_method_event || filter.code.is_none() || filter.block_method.is_some_and(is_same_method))
            && filter.code.is_none_or(|code| {
                native.is_none() && function.is_some_and(|function| contains(&code.chunk, &function.chunk))
            })
    };
    // The latest TracePoint runs first, but those with a target run after all others.
    let mut points: Vec<_> = state.get(vm).enabled.iter().rev().filter(wants).copied().collect();
    points.sort_by_key(|point| point.filter.get().code.is_some());
    let points = RArray::collect(vm, points);
    state.get_mut(vm).occurrences.push(Occurrence {
        event,
        frame,
        method,
        receiver,
        line,
        value,
        thread,
        allows_reentry: false,
    });
    let mut points = points.iter().filter_map(Value::as_gc::<TracePoint>);
    let result = points.try_for_each(|point| {
        if !is_enabled(vm, point) {
            Ok(())
        } else if point.is_trace_function {
            trace_function::call_trace_function(vm, point.handler).map(drop)
        } else {
            vm.call_block(point.handler.into(), &[point.value()]).map(drop)
        }
    });
    if event == "thread_end" {
        trace_function::remove_trace_functions(vm, Some(thread.owner.get()));
    }
    let occurrences = &mut state.get_mut(vm).occurrences;
    occurrences.iter().rposition(|handled| handled.thread == thread).map(|index| occurrences.remove(index));
    std::hint::black_box(value);
    result
}

fn current(vm: &Vm) -> Result<Occurrence> {
    let thread = vm.get_thread_context();
    let handled = vm.state::<Tracing>().get(vm).occurrences.iter().rfind(|handled| handled.thread == thread).copied();
    handled.ok_or_else(|| vm.runtime_error("access from outside"))
}

#[method(TracePoint, "new", singleton)]
fn new(vm: &mut Vm, this: RModule, names: &[Value], block: Option<Block>) -> Result<RTracePoint> {
    let mut events = if names.is_empty() { EVENTS.to_vec() } else { Vec::new() };
    for &name in names {
        let symbol = if name.is_symbol() { Some(name) } else { vm.try_call(name, sym!("to_sym"), &[])? };
        let symbol = symbol.and_then(Value::as_symbol).filter(|_| name.as_string().is_none());
        let symbol = symbol.ok_or_else(|| vm.conversion_error(name, "Symbol"))?;
        match &*symbol.text() {
            "a_call" => events.extend(["call", "b_call", "c_call"]),
            "a_return" => events.extend(["return", "b_return", "c_return"]),
            name => events.push(
                EVENTS
                    .into_iter()
                    .find(|&known| known == name)
                    .ok_or_else(|| vm.argument_error(format!("unknown event: {name}")))?,
            ),
        }
    }
    let handler = block.ok_or_else(|| vm.argument_error("must be called with a block"))?.to_proc(vm);
    Ok(Gc::new(
        vm,
        this,
        TracePoint {
            ractor_id: vm.get_ractor_id(),
            events,
            handler,
            filter: Cell::default(),
            is_trace_function: false,
        },
    ))
}

#[method(TracePoint, "trace", singleton)]
fn trace(vm: &mut Vm, this: RModule, names: &[Value], block: Option<Block>) -> Result<RTracePoint> {
    new(vm, this, names, block).inspect(|&point| set_enabled(vm, point, Some(Filter::default())))
}

/// The format is up to the implementation: one entry, with the numbers of enabled and of deleted hooks.
#[method(TracePoint, "stat", singleton)]
fn get_statistics(vm: &mut Vm) -> RHash {
    let enabled_count = vm.state::<Tracing>().get(vm).enabled.len();
    let statistics = RHash::new(vm);
    statistics.insert_plain(vm, sym!("jrun"), RArray::pair(vm, enabled_count, 0));
    statistics
}

#[method(TracePoint, "enabled?")]
fn is_enabled(heap: &Heap, this: RTracePoint) -> bool {
    heap.state::<Tracing>().get(heap).enabled.contains(&this)
}

fn set_enabled(heap: &Heap, point: RTracePoint, filter: Option<Filter>) {
    let state = heap.state::<Tracing>();
    state.get_mut(heap).enabled.retain(|&other| other != point);
    state.get_mut(heap).enabled.extend(filter.map(|_| point));
    point.write(heap).filter.set(filter.unwrap_or_default());
    let is_any = !state.get(heap).enabled.is_empty();
    heap.set_tracing(is_any);
}

/// Switches a TracePoint for good, giving its former state, or only while the block runs.
fn switch(vm: &mut Vm, point: RTracePoint, filter: Option<Filter>, block: Option<Block>) -> Result {
    let former = is_enabled(vm, point).then(|| point.filter.get());
    set_enabled(vm, point, filter);
    let Some(block) = block else { return Ok(former.is_some().into()) };
    let result = vm.call_block(block, &[]);
    set_enabled(vm, point, former);
    result
}

/// Whether `event` can happen in a chunk or in those that are written in it, at `line` if one is given.
fn can_happen(chunk: &Chunk, event: &str, line: Option<i32>) -> bool {
    let is_here = match event {
        "line" => chunk
            .positions
            .iter()
            .any(|position| position.starts_statement && line.is_none_or(|line| line == position.line)),
        "call" | "return" => chunk.kind == ChunkKind::Method,
        "b_call" | "b_return" => chunk.kind == ChunkKind::Block,
        _ => false,
    };
    is_here || chunk.children.iter().any(|child| can_happen(child, event, line))
}

#[method(TracePoint, "enable")]
fn enable(vm: &mut Vm, this: RTracePoint, keywords: Keywords, block: Option<Block>) -> Result {
    let [target, line, thread] = keywords.take(vm, [sym!("target"), sym!("target_line"), sym!("target_thread")])?;
    let (target, line) =
        (target.and_then(Value::non_nil), line.and_then(Value::non_nil).map(|line| vm.coerce(line)).transpose()?);
    let thread = match thread {
        Some(other) if !other.is_nil() && !vm.is_a(other, vm.classes().thread) => {
            return Err(vm.wrong_type_error(other, "VM/thread"));
        }
        Some(thread) => thread.non_nil(),
        None => (block.is_some() && target.is_none()).then(|| vm.get_thread_context().value()),
    };
    let code = target.and_then(|target| match target.as_gc::<crate::callable::method::MethodObject>() {
        Some(object) => crate::callable::method::function_of(vm, object.method),
        None => crate::callable::procs::function_of(vm, target.as_proc()?),
    });
    let method = target.and_then(Value::as_gc::<crate::callable::method::MethodObject>).map(|object| object.method);
    let block_method = method.filter(|method| matches!(method.loaded_body(), Body::Proc(_)));
    let has_method_events =
        block_method.is_some() && this.events.iter().any(|&event| matches!(event, "call" | "return"));
    let refusal = match code {
        _ if is_enabled(vm, this) && (target.is_some() || this.filter.get().code.is_some()) => {
            "can't nest-enable a targeting TracePoint"
        }
        None if target.is_some() => "specified target is not supported",
        None if line.is_some() => "only target_line is specified",
        Some(_) if line.is_some() && !this.events.contains(&"line") => {
            "target_line is specified, but line event is not specified"
        }
        Some(code) if !has_method_events && !this.events.iter().any(|event| can_happen(&code.chunk, event, line)) => {
            "can not enable any hooks"
        }
        _ => return switch(vm, this, Some(Filter { thread, code, block_method, line }), block),
    };
    Err(vm.argument_error(refusal))
}

#[method(TracePoint, "disable")]
fn disable(vm: &mut Vm, this: RTracePoint, block: Option<Block>) -> Result {
    if block.is_some() && this.filter.get().code.is_some() {
        return Err(vm.argument_error("can't disable a targeting TracePoint in a block"));
    }
    switch(vm, this, None, block)
}

#[method(TracePoint, "allow_reentry", singleton)]
fn allow_reentry(vm: &mut Vm, block: Option<Block>) -> Result {
    let block = block.ok_or_else(|| vm.argument_error("no block given"))?;
    let handled = current(vm).ok().filter(|handled| !handled.allows_reentry);
    let thread = handled.ok_or_else(|| vm.runtime_error("no need to allow reentrance."))?.thread;
    let allow = |vm: &Vm, allowed| {
        let occurrences = &mut vm.state::<Tracing>().get_mut(vm).occurrences;
        occurrences
            .iter_mut()
            .rfind(|handled| handled.thread == thread)
            .into_iter()
            .for_each(|handled| handled.allows_reentry = allowed);
    };
    allow(vm, true);
    let result = vm.call_block(block, &[]);
    allow(vm, false);
    result
}

fn during(vm: &Vm, events: &[&str]) -> Result<Occurrence> {
    Some(current(vm)?)
        .filter(|handled| events.contains(&handled.event))
        .ok_or_else(|| vm.runtime_error("not supported by this event"))
}

#[method(TracePoint, "event")]
fn event(vm: &mut Vm) -> Result<Symbol> {
    Ok(Symbol::new(current(vm)?.event))
}

#[method(TracePoint, "lineno")]
fn line(vm: &mut Vm) -> Result<i32> {
    Ok(current(vm)?.line)
}

#[method(TracePoint, "path")]
fn path(vm: &mut Vm) -> Result<Option<RString>> {
    Ok(current(vm)?.function().map(|function| RString::utf8(vm, &function.chunk.source.path)))
}

#[method(TracePoint, "self")]
fn receiver(vm: &mut Vm) -> Result {
    Ok(current(vm)?.receiver)
}

#[method(TracePoint, "method_id")]
fn method_name(vm: &mut Vm) -> Result<Option<Symbol>> {
    Ok(current(vm)?.method.map(|method| method.original_name))
}

#[method(TracePoint, "callee_id")]
fn called_name(vm: &mut Vm) -> Result<Option<Symbol>> {
    Ok(current(vm)?.method.map(|method| method.name))
}

#[method(TracePoint, "defined_class")]
fn defined_class(vm: &mut Vm) -> Result<Option<RModule>> {
    Ok(current(vm)?.method.map(|method| method.home))
}

#[method(TracePoint, "binding")]
fn binding(vm: &mut Vm) -> Result<Option<Gc<Binding>>> {
    let handled = Some(current(vm)?).filter(|handled| !handled.event.starts_with("c_"));
    Ok(handled.and_then(|handled| Binding::of_activity(vm, handled.frame?)).map(|binding| binding.wrap(vm)))
}

#[method(TracePoint, "return_value")]
fn return_value(vm: &mut Vm) -> Result {
    Ok(during(vm, &["return", "b_return", "c_return"])?.value)
}

#[method(TracePoint, "raised_exception")]
fn raised_exception(vm: &mut Vm) -> Result {
    Ok(during(vm, &["raise", "rescue"])?.value)
}

#[method(TracePoint, "eval_script")]
fn evaluated_text(vm: &mut Vm) -> Result {
    Ok(during(vm, &["script_compiled"])?.value)
}

#[method(TracePoint, "parameters")]
fn parameters(vm: &mut Vm) -> Result<RArray> {
    let handled = during(vm, &["call", "return", "b_call", "b_return", "c_call", "c_return"])?;
    let function = handled.function().filter(|_| !handled.event.starts_with("c_"));
    let described = describe_parameters(function, handled.method.map_or(-1, |method| method.arity(vm)));
    Ok(parameter_list(vm, &described, function.is_none_or(|function| function.is_strict())))
}

#[method(TracePoint, "inspect")]
fn inspect(vm: &mut Vm, this: RTracePoint) -> Result<String> {
    let Ok(handled) = current(vm) else {
        return Ok(format!("#<TracePoint:{}abled>", if is_enabled(vm, this) { "en" } else { "dis" }));
    };
    if handled.event.starts_with("thread_") {
        return Ok(format!("#<TracePoint:{} {}>", handled.event, vm.inspect_text(handled.receiver)?));
    }
    let method = handled.method.filter(|_| matches!(handled.event, "call" | "return" | "c_call" | "c_return"));
    let name = method.map(|method| format!(" '{}'", method.original_name)).unwrap_or_default();
    let path = path(vm)?.map(|path| path.text(vm).into_owned()).unwrap_or_default();
    let enclosing = handled.method.filter(|_| handled.event == "line");
    let suffix = enclosing.map(|method| format!(" in '{}'", method.original_name)).unwrap_or_default();
    Ok(format!("#<TracePoint:{}{name} {path}:{}{suffix}>", handled.event, handled.line))
}
