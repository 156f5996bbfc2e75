//! The compiled tier as the VM sees it: making, installing and discarding units.

pub mod explain;
#[allow(unsafe_code)]
mod memory;
mod policy;
#[allow(unsafe_code)]
mod queue;
mod registry;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::Write;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use jrun_os::stack::SpareStack;
use jrun_vm::bytecode::Pc;
use jrun_vm::frame::{Activity, Anchor, CompiledFrame, Frame, Function, Record, SpecialSlot};
use jrun_vm::heap::Liveness;
use jrun_vm::profile::{Chore, CodePoint};
use jrun_vm::tier::{Assumption, CompiledTier, LoopOutcome};
use jrun_vm::{Gc, Heap, Tracer, Value, Vm};

use self::policy::is_synchronous;
use self::queue::{Job, Outcome, Queue};
use self::registry::Registry;
use crate::build::{Built, Trust, build};
use crate::lower::{Backend, Target};
use crate::runtime::{Mailbox, Rebuilt};
use crate::unit::{Dependents, Entrance, FunctionData, Slot, Unit};
use crate::{Pass, fault};

/// What a unit weighs with its sites, roughly.
const BYTES_PER_CODE_BYTE: usize = 2;

#[derive(Default)]
pub struct Jit {
    pub(crate) mailbox: Mailbox,
    dependents: RefCell<Dependents>,
    pub(crate) registry: Registry,
    /// The heat of the hottest slot that has lately had to wait for room in the queue.
    waiting_heat: Cell<u32>,
    /// The frames that have been rebuilt for a Binding, and that have not been returned to yet.
    pub(crate) rebuilt: RefCell<Vec<Rebuilt>>,
    /// It changes whenever a running frame may have to leave its code.
    pub(crate) epoch: Cell<u64>,
    queue: OnceCell<&'static Queue>,
    /// For the work that is done on the Ruby thread, whose own stack may be a Fiber's.
    stack: SpareStack<{ 16 << 20 }>,
    backend: RefCell<Option<Backend>>,
}

impl Jit {
    pub fn new() -> &'static Self {
        Box::leak(Box::default())
    }

    fn target(&self, vm: &Vm) -> Target {
        Target::new(vm, &self.mailbox)
    }

    fn compile(&self, vm: &Vm, slot: &Rc<Slot>) {
        let (trust, started) = (slot.trust(), std::time::Instant::now());
        slot.compilations.update(|count| count + 1);
        fault::set_stress(vm.options.panic_stress);
        let built = self.stack.run(|| fault::contain(|| build(vm, slot.function, slot.entrance, trust)));
        let Built { graph, dependencies, size } = match built.map_err(|error| error.to_string()).flatten() {
            Ok(built) => built,
            Err(fault) => {
                if vm.options.log_compilation {
                    eprintln!("jit: failed: {fault}");
                }
                slot.compilations.set(u32::MAX);
                return vm.statistics.failed_units.update(|count| count + 1);
            }
        };
        vm.statistics.compile_micros.update(|total| total + started.elapsed().as_micros() as u64);
        let mut roots = graph.embedded_values();
        roots.extend(dependencies.iter().flat_map(|dependency| dependency.values()).filter(|value| value.is_pointer()));
        let unit = Gc::hidden(vm, Unit::new(slot.clone(), size, roots.into()));
        self.registry.hold(unit);
        dependencies.into_iter().for_each(|dependency| self.dependents.borrow_mut().add(unit, dependency));
        if slot.entrance == Entrance::Call {
            FunctionData::of(slot.function).inlined_size.set(size);
        }
        let job = Job { unit, graph, after: vm.options.after_compiling };
        slot.pending.set(Some(unit));
        if is_synchronous(&vm.options) {
            let compile = || {
                let mut backend = self.backend.borrow_mut();
                job.compile(backend.get_or_insert_with(|| Backend::new(self.target(vm))), vm.options.dump)
            };
            self.install(vm, self.stack.run(compile).into_iter().collect());
        } else {
            self.queue().push(job, self.target(vm), vm.shared_interrupts());
        }
    }

    fn queue(&self) -> &'static Queue {
        self.queue.get_or_init(|| Box::leak(Box::default()))
    }

    fn install(&self, vm: &Vm, outcomes: Vec<Outcome>) {
        let mut ready = Vec::new();
        for Outcome { unit, code, time } in outcomes {
            vm.statistics.compile_micros.update(|total| total + time.as_micros() as u64);
            unit.is_in_queue.set(false);
            unit.slot.pending.update(|pending| pending.filter(|&pending| pending != unit));
            if vm.options.log_compilation {
                let result = code
                    .as_ref()
                    .map_or_else(|fault| format!("failed: {fault}"), |code| format!("{} bytes", code.bytes.len()));
                eprintln!(
                    "jit: {}: {} instructions, {result}, {:.1} ms",
                    unit.name(),
                    unit.size,
                    time.as_secs_f64() * 1e3
                );
            }
            match code {
                Ok(code) => ready.push((unit, code)),
                Err(_) => {
                    unit.slot.compilations.set(u32::MAX);
                    vm.statistics.failed_units.update(|count| count + 1);
                }
            }
        }
        if let Some([preserving, interpreting]) = ready.iter().find_map(|(_, code)| code.stubs.as_ref())
            && let [Some(preserving), Some(interpreting)] = &self.registry.place(vm, &[preserving, interpreting])[..]
        {
            self.mailbox.preserving_stub.set(preserving.start);
            self.mailbox.interpreting_stub.set(interpreting.start);
        }
        ready.retain(|(unit, _)| unit.is_valid.get() && self.mailbox.interpreting_stub.get() != 0);
        if ready.is_empty() {
            return;
        }
        let places = self.registry.place(vm, &ready.iter().map(|(_, code)| &code.bytes[..]).collect::<Vec<_>>());
        for ((unit, code), place) in ready.into_iter().zip(places) {
            let Some(place) = place else {
                unit.slot.compilations.set(u32::MAX);
                continue;
            };
            vm.statistics.compiled_units.update(|count| count + 1);
            vm.statistics.code_bytes.update(|bytes| bytes + code.bytes.len() as u64);
            if vm.options.perf_map {
                let map = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(format!("/tmp/perf-{}.map", std::process::id()));
                drop(map.and_then(|mut map| {
                    writeln!(map, "{:x} {:x} {}", place.start, code.bytes.len(), unit.name().replace('\n', " "))
                }));
            }
            vm.add_outside_bytes(place.len() * BYTES_PER_CODE_BYTE);
            self.registry.activate(unit, place, code);
        }
    }

    fn recheck(&self, heap: &Heap, assumption: Assumption) {
        // Checking may load built-in methods, which comes back here.
        let dependents = self.dependents.borrow_mut().take(assumption);
        for (unit, dependency) in dependents.into_iter().filter(|dependent| dependent.0.is_valid.get()) {
            if dependency.survives(heap) {
                self.dependents.borrow_mut().add(unit, dependency);
            } else {
                self.invalidate(heap, unit, assumption);
            }
        }
    }

    /// Stops a unit from being entered, and makes its running frames leave it when control returns to them.
    pub(crate) fn invalidate(&self, heap: &Heap, unit: Gc<Unit>, cause: Assumption) {
        let slot = &unit.slot;
        unit.is_valid.set(false);
        if slot.pending.get() == Some(unit) {
            return slot.pending.set(None);
        }
        if slot.installed.get() == Some(unit) {
            slot.installed.set(None);
            slot.function.entry.update(|entry| entry.filter(|_| slot.entrance != Entrance::Call));
            heap.statistics.invalidations.update(|count| count + 1);
            if heap.options.profiles {
                explain::note_invalidation(heap, unit, cause);
            }
            if heap.options.log_deoptimization {
                eprintln!("deopt: {} is invalidated by {cause:?}", unit.name());
            }
        }
        self.alert();
    }

    pub(crate) fn alert(&self) {
        self.epoch.update(|epoch| epoch + 1);
        self.mailbox.is_suspect.set(1);
    }
}

impl CompiledTier for Jit {
    fn function_is_hot(&self, vm: &mut Vm, function: Gc<Function>) {
        self.consider_function(vm, function);
    }

    fn enter_loop(&self, vm: &mut Vm, frame: Frame, header: Pc) -> LoopOutcome {
        self.consider_loop(vm, frame, header).map_or(LoopOutcome::NotEntered, |unit| self.run_loop(vm, frame, unit))
    }

    fn install_finished(&self, vm: &mut Vm) {
        let finished = self.queue.get().map(|queue| queue.take_finished()).unwrap_or_default();
        vm.as_chore(Chore::Compiling, || self.install(vm, finished));
    }

    fn assumption_broken(&self, heap: &Heap, assumption: Assumption) {
        self.recheck(heap, assumption);
    }

    fn walk(&self, anchor: &Anchor, visit: &mut dyn FnMut(Activity) -> ControlFlow<()>) -> ControlFlow<()> {
        self.machine_frames(anchor).try_for_each(|frame| self.visit_levels(frame, visit))
    }

    fn special_slot(&self, anchor: &Anchor) -> Option<SpecialSlot> {
        self.find_special(anchor)
    }

    fn has_block(&self, frame: CompiledFrame) -> bool {
        self.finds_block(frame)
    }

    fn box_frame(&self, heap: &Heap, frame: CompiledFrame) -> Record {
        self.move_to_heap(heap, frame)
    }

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.registry.trace(tracer);
    }

    fn functions_at(&self, point: CodePoint) -> Vec<Gc<Function>> {
        self.describe_point(point)
    }

    fn code_addresses(&self) -> Range<usize> {
        self.registry.addresses()
    }

    fn owner_of_code(&self, address: usize) -> Option<Value> {
        self.registry.unit_at(address).map(Gc::value)
    }

    fn forget_dead(&self, heap: &Heap, liveness: &Liveness<'_>) {
        if liveness.is_major() {
            self.dependents.borrow_mut().forget_dead(liveness);
            let freed = self.registry.forget_dead(liveness);
            heap.statistics.freed_code_bytes.update(|bytes| bytes + freed as u64);
        }
    }

    fn scan_rebuilt_frames(&self, tracer: &mut Tracer<'_>) {
        self.rebuilt.borrow().iter().for_each(|rebuilt| rebuilt.scan(tracer));
    }

    fn while_still(&self, vm: &Vm, fork: &mut dyn FnMut()) {
        self.queue().while_idle(fork, self.target(vm), vm.shared_interrupts());
    }
}

/// The graph of a function as its profile stands, after these passes, as text.
pub fn describe(vm: &Vm, function: Gc<Function>, passes: &[Pass]) -> Result<String, String> {
    let mut graph = build(vm, function, Entrance::Call, Trust::Everything).graph;
    passes.iter().for_each(|pass| pass.run(&mut graph));
    graph.verify().map(|()| graph.to_string())
}
