//! Backtraces as Strings and as Thread::Backtrace::Location.

use jrun_vm::fiber::Coroutine;
use jrun_vm::frame::BacktraceEntry;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;

type Location = Gc<BacktraceEntry>;

/// What `--backtrace-limit` has chosen.
#[derive(Default)]
pub struct BacktraceLimit(pub Option<usize>);

trace_fields!(BacktraceLimit);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().thread, "Backtrace", |vm| {
        location_class(vm);
        Ok(())
    });
}

fn location_class(vm: &Vm) -> RModule {
    vm.define_class("Thread::Backtrace", vm.classes().object);
    let class = vm.define_class("Thread::Backtrace::Location", vm.classes().object);
    class.set_allocator(Allocator::Undefined);
    class
}

pub fn lines(heap: &Heap, captured: RArray) -> RArray {
    RArray::collect(heap, BacktraceEntry::all(heap, captured).iter().map(|entry| RString::utf8(heap, entry.describe())))
}

pub fn objects(vm: &Vm, captured: RArray) -> RArray {
    let class = location_class(vm);
    RArray::collect(vm, BacktraceEntry::all(vm, captured).into_iter().map(|entry| Gc::new(vm, class, entry)))
}

/// The lines of an Array that holds only Locations.
pub fn lines_of_objects(heap: &Heap, locations: RArray) -> Option<RArray> {
    let lines: Option<Vec<_>> = locations.iter().map(|location| Some(to_s(heap, location.as_gc()?))).collect();
    Some(RArray::collect(heap, lines?))
}

/// Which frames are asked for, by a start and a length or by a Range.
pub struct Selection {
    pub start: Option<Value>,
    pub length: Option<Value>,
}

impl Selection {
    /// The frames of a coroutine, counted after the first `hidden`. None if it has too few.
    pub fn capture(
        self,
        vm: &mut Vm,
        coroutine: Gc<Coroutine>,
        hidden: usize,
        default_start: i64,
    ) -> Result<Option<RArray>> {
        let depth =
            |vm: &Vm| BacktraceEntry::all(vm, vm.capture_backtrace_of(coroutine, hidden, usize::MAX)).len() as i64;
        let range = self.start.and_then(|start| RRange::from_value(vm, start)).filter(|_| self.length.is_none());
        let (start, length) = if let Some(range) = range {
            let mut bound = |end: Value, default: i64| {
                let index = end.non_nil().map_or(Ok(default), |end| vm.coerce::<i64>(end))?;
                Ok(if index < 0 { index + depth(vm) } else { index })
            };
            let (start, end) = (bound(range.begin(), 0)?, bound(range.end(), -1)?);
            if start < 0 {
                return Ok(None);
            }
            (start, (end - start).saturating_add(i64::from(!range.is_exclusive() || range.end().is_nil())).max(0))
        } else {
            let start = self.start.map_or(Ok(default_start), |start| vm.coerce(start))?;
            (start, self.length.and_then(Value::non_nil).map_or(Ok(i64::MAX), |length| vm.coerce(length))?)
        };
        if start < 0 || length < 0 {
            let (what, number) = if start < 0 { ("level", start) } else { ("size", length) };
            return Err(vm.argument_error(format!("negative {what} ({number})")));
        }
        let captured = vm.capture_backtrace_of(coroutine, hidden + start as usize, length as usize);
        Ok((!captured.is_empty() || length == 0 && range.is_none() || start <= depth(vm)).then_some(captured))
    }
}

#[method(Kernel, "caller", module_function)]
fn caller(vm: &mut Vm, start: Option<Value>, length: Option<Value>) -> Result<Option<RArray>> {
    Ok(Selection { start, length }.capture(vm, vm.coroutine(), 1, 1)?.map(|captured| lines(vm, captured)))
}

#[method(Kernel, "caller_locations", module_function)]
fn caller_locations(vm: &mut Vm, start: Option<Value>, length: Option<Value>) -> Result<Option<RArray>> {
    Ok(Selection { start, length }.capture(vm, vm.coroutine(), 1, 1)?.map(|captured| objects(vm, captured)))
}

#[method(Thread, "each_caller_location", singleton)]
fn each_caller_location(
    vm: &mut Vm,
    start: Option<Value>,
    length: Option<Value>,
    keywords: Keywords,
    block: Option<Block>,
) -> Result<()> {
    let block = crate::block::given_block(vm, block)?;
    keywords.take(vm, [])?;
    let locations = caller_locations(vm, start, length)?;
    locations.into_iter().flat_map(RArray::iter).try_for_each(|location| vm.call_block(block, &[location]).map(drop))
}

#[method(Thread::Backtrace, "limit", singleton)]
fn limit(heap: &Heap) -> i64 {
    heap.state::<BacktraceLimit>().get(heap).0.map_or(-1, |limit| limit as i64)
}

#[method(Thread::Backtrace::Location, "to_s")]
fn to_s(heap: &Heap, this: Location) -> RString {
    RString::utf8(heap, this.describe())
}

#[method(Thread::Backtrace::Location, "inspect")]
fn inspect(vm: &mut Vm, this: Location) -> Result<RString> {
    vm.inspect(to_s(vm, this).value())
}

#[method(Thread::Backtrace::Location, "lineno")]
fn line(this: Location) -> i32 {
    this.line
}

#[method(Thread::Backtrace::Location, "label")]
fn label(this: Location) -> String {
    this.label()
}

#[method(Thread::Backtrace::Location, "base_label")]
fn base_label(this: Location) -> String {
    this.base_label()
}

#[method(Thread::Backtrace::Location, "path")]
fn path(heap: &Heap, this: Location) -> Option<RString> {
    Some(RString::utf8(heap, &this.source()?.path))
}

#[method(Thread::Backtrace::Location, "absolute_path")]
fn absolute_path(heap: &Heap, this: Location) -> Option<RString> {
    Some(RString::utf8(heap, this.source()?.real_path.as_ref()?))
}
