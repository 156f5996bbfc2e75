//! ObjectSpace, finalizers and GC.

mod weak;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use jrun_vm::Interrupt;
use jrun_vm::heap::{Collection, Liveness};
use jrun_vm::module::Module;
use jrun_vm::prelude::*;

pub fn install(vm: &mut Vm) {
    let object = vm.classes().object;
    vm.autoload_builtin(object, "ObjectSpace", |vm| {
        vm.define_module("ObjectSpace");
        weak::define_classes(vm);
        Ok(())
    });
    let collector = vm.define_module("GC");
    vm.autoload_builtin(collector, "Profiler", |vm| {
        vm.run_builtin("profiler.rb", include_str!("profiler.rb")).map(drop)
    });
    vm.define_ruby_methods("gc.rb", include_str!("gc.rb"));
}

/// An Enumerator over a call of `method`.
fn enumerator(vm: &mut Vm, receiver: Value, method: Symbol, argument: Option<Value>) -> Result {
    vm.call(receiver, sym!("to_enum"), &[method.into(), argument.into()][..1 + argument.iter().len()])
}

#[method(ObjectSpace, "each_object", module_function)]
fn each_object(vm: &mut Vm, this: Value, kind: Option<Value>, block: Option<Block>) -> Result {
    let Some(block) = block else { return enumerator(vm, this, sym!("each_object"), kind) };
    let kind =
        kind.map(|kind| kind.as_module().ok_or_else(|| vm.type_error("class or module required"))).transpose()?;
    let objects = match kind {
        Some(kind) if kind.has_ancestor(vm.classes().module) => vm.all::<Module>().into_iter().map(Gc::value).collect(),
        _ => vm.live_objects(),
    };
    let (classes, visible) = (vm.classes(), RArray::hidden(vm, 0));
    let is_internal = |module: RModule| {
        let subject = module.attached_object().and_then(Value::as_module).unwrap_or(module);
        subject == classes.primitive
            || (subject.name().is_none()
                && subject.superclass() == Some(classes.basic_object)
                && subject.method_names(vm).is_empty())
    };
    let is_wanted =
        |object: &Value| kind.is_none_or(|kind| vm.is_a(*object, kind)) && !object.as_module().is_some_and(is_internal);
    let is_accessible = |object: &Value| vm.is_main_ractor() || vm.is_shareable(*object);
    objects.into_iter().filter(is_wanted).filter(is_accessible).for_each(|object| visible.push(vm, object));
    visible.iter().try_for_each(|object| vm.call_block(block, &[object]).map(drop)).map(|()| visible.len().into())
}

#[method(ObjectSpace, "count_objects", module_function)]
fn count_objects(vm: &mut Vm, counts: Option<RHash>) -> Result<RHash> {
    let counts = counts.unwrap_or_else(|| RHash::new(vm));
    let stale_keys = RArray::collect(vm, counts.iter().map(|(key, _)| key));
    stale_keys.iter().try_for_each(|key| counts.insert(vm, key, Value::fixnum(0)))?;
    let objects = vm.live_objects();
    let count = |test: fn(Value) -> bool| objects.iter().filter(|&&object| test(object)).count();
    for (name, count) in [
        ("TOTAL", objects.len()),
        ("FREE", 0),
        ("T_OBJECT", count(|object| object.as_object().is_some())),
        ("T_CLASS", count(|object| object.as_module().is_some_and(|module| module.is_class()))),
        ("T_MODULE", count(|object| object.as_module().is_some_and(|module| !module.is_class()))),
        ("T_STRING", count(|object| object.as_string().is_some())),
        ("T_ARRAY", count(|object| object.as_array().is_some())),
        ("T_HASH", count(|object| object.as_hash().is_some())),
    ] {
        counts.insert_plain(vm, Symbol::new(name), count);
    }
    Ok(counts)
}

#[method(ObjectSpace, "_id2ref", module_function)]
fn object_with_id(vm: &mut Vm, id: Value) -> Result {
    vm.warn_deprecated("ObjectSpace._id2ref is deprecated")?;
    let id = vm.to_integer(id)?;
    let bits = id.to_big().and_then(|bits| i64::try_from(bits).ok()).unwrap_or(2);
    let immediates = [Value::NIL, Value::TRUE, Value::FALSE, Value::fixnum(bits >> 1)];
    let has_id = |object: &Value| vm.object_id(*object).to_big() == id.to_big();
    let found = immediates.into_iter().find(has_id).or_else(|| vm.find_object_by_id(bits));
    let found = found.or_else(|| if bits & 0xff == 0x0c { vm.all_symbols().into_iter().find(has_id) } else { None });
    if found.is_some_and(|object| !vm.is_main_ractor() && !vm.is_shareable(object)) {
        return Err(vm.range_error(format!("\"{bits}\" is the id of an unshareable object on multi-ractor")));
    }
    found.ok_or_else(|| vm.range_error(format!("{} is not id value", id.to_big().unwrap_or_default())))
}

/// Most programs define no finalizer, and then nothing needs to look for one.
static HAS_FINALIZERS: AtomicBool = AtomicBool::new(false);

/// An object's id, and what is to be called with it.
type Finalization = (Value, Vec<Value>);

#[derive(Default)]
struct Finalizers {
    /// The keys are weak.
    waiting: RefCell<IndexMap<Value, Finalization>>,
    due: RefCell<Vec<Finalization>>,
    /// The coroutine that is running a finalizer.
    runner: Option<Value>,
}

impl Trace for Finalizers {
    const HAS_WEAK_REFERENCES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.waiting.borrow().values().for_each(|finalization| finalization.trace(tracer));
        self.due.trace(tracer);
        self.runner.trace(tracer);
    }

    fn forget_dead(&self, liveness: &Liveness<'_>) {
        let mut due = self.due.borrow_mut();
        due.extend(
            self.waiting.borrow_mut().extract_if(.., |&object, _| !liveness.is_alive(object)).map(|entry| entry.1),
        );
        if !due.is_empty() {
            liveness.interrupts().request(Interrupt::Attend);
        }
    }
}

#[method(ObjectSpace, "define_finalizer", module_function)]
fn define_finalizer(
    vm: &mut Vm,
    object: Value,
    finalizer: Option<Value>,
    block: Option<Block>,
) -> Result<(i32, Value)> {
    if !object.is_pointer() {
        return Err(vm.argument_error(format!("cannot define finalizer for {}", vm.class_name(object))));
    }
    vm.check_frozen(object)?;
    let finalizer =
        finalizer.map_or_else(|| crate::block::block_for_proc(vm, block).map(|block| block.to_proc(vm).value()), Ok)?;
    if !vm.responds_to_including(finalizer, sym!("call"), true)? {
        return Err(vm.argument_error(format!("wrong type argument {} (should be callable)", vm.class_name(finalizer))));
    }
    let bound = finalizer.as_gc::<crate::callable::method::MethodObject>().and_then(|method| method.receiver);
    if bound.or(finalizer.as_proc().and_then(|block| Some(block.environment()?.0))).unwrap_or(finalizer) == object {
        vm.warn("finalizer references object to be finalized")?;
    }
    let earlier =
        vm.state::<Finalizers>().get(vm).waiting.borrow().get(&object).map(|entry| RArray::from_slice(vm, &entry.1));
    for other in earlier.into_iter().flat_map(RArray::iter) {
        if vm.is_equal(other, finalizer)? {
            return Ok((0, other));
        }
    }
    HAS_FINALIZERS.store(true, Ordering::Relaxed);
    let state = vm.state::<Finalizers>().get_mut(vm);
    let mut waiting = state.waiting.borrow_mut();
    let finalizers = &mut waiting.entry(object).or_insert_with(|| (vm.object_id(object), Vec::new())).1;
    finalizers.push(finalizer);
    Ok((0, finalizer))
}

#[method(ObjectSpace, "undefine_finalizer", module_function)]
fn undefine_finalizer(heap: &Heap, object: Value) -> Result {
    heap.check_frozen(object)?;
    heap.state::<Finalizers>().get(heap).waiting.borrow_mut().swap_remove(&object);
    Ok(object)
}

pub fn copy_finalizers(heap: &Heap, from: Value, to: Value) {
    if HAS_FINALIZERS.load(Ordering::Relaxed) {
        let state = heap.state::<Finalizers>().get_mut(heap);
        let mut waiting = state.waiting.borrow_mut();
        let copied = waiting.get(&from).map(|(_, finalizers)| (to, (heap.object_id(to), finalizers.clone())));
        waiting.extend(copied);
    }
}

/// Returns whether the current Fiber is running a finalizer.
pub fn is_running_finalizer(heap: &Heap) -> bool {
    HAS_FINALIZERS.load(Ordering::Relaxed) && heap.state::<Finalizers>().get(heap).runner == Some(heap.running.get())
}

/// Runs the finalizers of the objects that have been collected. The interrupts that arrive meanwhile are deferred.
pub fn run_due_finalizers(vm: &mut Vm) {
    if !HAS_FINALIZERS.load(Ordering::Relaxed) || is_running_finalizer(vm) {
        return;
    }
    let state = vm.state::<Finalizers>();
    if !state.get(vm).due.borrow().is_empty() {
        state.get_mut(vm).runner = Some(vm.running.get());
        drain_due_finalizers(vm);
        state.get_mut(vm).runner = None;
        vm.interrupts.request(Interrupt::Attend);
    }
}

fn drain_due_finalizers(vm: &mut Vm) {
    while HAS_FINALIZERS.load(Ordering::Relaxed) {
        let Some((id, finalizers)) = vm.state::<Finalizers>().get(vm).due.borrow_mut().pop() else { return };
        for finalizer in RArray::from_slice(vm, &finalizers).iter() {
            if let Some(exception) = vm.call(finalizer, sym!("call"), &[id]).err().and_then(Error::exception)
                && vm.verbosity.get() != jrun_vm::Verbosity::Silent
                && vm
                    .inspect_text(finalizer)
                    .and_then(|shown| vm.warn(format!("Exception in finalizer {shown}")))
                    .is_ok()
            {
                crate::exception::write_error_report(vm, exception.value());
            }
        }
    }
}

pub fn run_all_finalizers(vm: &mut Vm) {
    while HAS_FINALIZERS.load(Ordering::Relaxed) {
        {
            let state = vm.state::<Finalizers>().get(vm);
            state.due.borrow_mut().extend(state.waiting.take().into_values());
            if state.due.borrow().is_empty() {
                return;
            }
        }
        drain_due_finalizers(vm);
    }
}

#[method(GC, "start", singleton)]
#[method(GC, "garbage_collect")]
#[method(ObjectSpace, "garbage_collect", module_function)]
fn collect(vm: &mut Vm, keywords: Keywords) -> Result<()> {
    let [full, ..] = keywords.take(vm, [sym!("full_mark"), sym!("immediate_mark"), sym!("immediate_sweep")])?;
    vm.collect(if full.is_none_or(Value::is_truthy) { Collection::Major } else { Collection::Minor });
    run_due_finalizers(vm);
    Ok(())
}

#[method(GC, "disable", singleton)]
fn disable(heap: &Heap) -> bool {
    heap.set_collection_disabled(true)
}

#[method(GC, "enable", singleton)]
fn enable(heap: &Heap) -> bool {
    heap.set_collection_disabled(false)
}

#[method(GC, "count", singleton)]
fn count(heap: &Heap) -> u64 {
    heap.statistics.minor_collections.get() + heap.statistics.major_collections.get()
}

#[method(GC, "total_time", singleton)]
fn total_time(heap: &Heap) -> u64 {
    heap.statistics.collection_micros.get() * 1000
}

/// Objects are not counted one by one, so the figures that are about slots are bytes in units of CRuby's smallest.
#[method(GC, "stat", singleton)]
fn statistics(heap: &Heap, request: OrNil<Value>) -> Result {
    const SLOT: u64 = 40;
    let (counts, live) = (&heap.statistics, heap.live_bytes() as u64 / SLOT);
    let rows = [
        ("count", count(heap)),
        ("time", counts.collection_micros.get() / 1000),
        ("heap_live_slots", live),
        ("heap_free_slots", 0),
        ("total_allocated_objects", counts.allocated_bytes.get() / SLOT),
        ("total_freed_objects", (counts.allocated_bytes.get() / SLOT).saturating_sub(live)),
        ("minor_gc_count", counts.minor_collections.get()),
        ("major_gc_count", counts.major_collections.get()),
    ];
    if let Some(name) = request.0.and_then(Value::as_symbol) {
        let row = rows.iter().find(|row| row.0.as_bytes() == name.bytes());
        return row
            .map(|row| row.1)
            .ok_or_else(|| heap.argument_error(format!("unknown key: {name}")))
            .into_value(heap);
    }
    let table = request
        .0
        .map_or(Some(RHash::new(heap)), Value::as_hash)
        .ok_or_else(|| heap.type_error("non-hash or symbol given"))?;
    rows.into_iter()
        .for_each(|(name, number)| table.insert_plain(heap, Symbol::new(name), heap.integer(number as i64)));
    Ok(table.value())
}

/// Settings that tune CRuby's collector. They are kept for programs that read them back, and change no result.
macro_rules! hints {
    ($($getter:literal $setter:literal = $default:literal;)*) => {$(
        const _: () = {
            #[method(GC, $getter, singleton)]
            fn get(heap: &Heap, this: Value) -> Value {
                heap.ivar(this, sym!($getter)).unwrap_or($default.into())
            }

            #[method(GC, $setter, singleton)]
            fn set(heap: &Heap, this: Value, value: Value) -> Value {
                heap.force_ivar(this, sym!($getter), value);
                value
            }
        };
    )*};
}

hints! {
    "stress" "stress=" = false;
    "auto_compact" "auto_compact=" = false;
    "measure_total_time" "measure_total_time=" = true;
}
