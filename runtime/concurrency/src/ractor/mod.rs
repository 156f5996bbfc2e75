//! Ractor: a group of Threads that shares only immutable objects with other groups.
//!
//! All Ractors take turns under the global lock. The VM enforces what each may access (`jrun_vm::ractor`). Start at
//! `lifecycle`, then `port` for messages, `sharing` for what can be shared, and `transfer` for the rest.

mod lifecycle;
mod loading;
mod port;
mod references;
mod sharing;
mod storage;
mod transfer;

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jrun_vm::module::Allocator;
use jrun_vm::prelude::*;
use jrun_vm::ractor::{IsolationRules, RactorId};
pub(crate) use lifecycle::{add_thread, finish_if_main_thread, remove_thread};
pub use loading::wrap_require_override;

use self::port::RPort;
use crate::thread::{self, RThread, Status, registry};

/// How a Ractor's block has ended.
#[derive(Clone, Copy)]
enum Outcome {
    Returned(Value),
    Raised(RObject),
}

pub(crate) struct Ractor {
    id: RactorId,
    name: Option<RString>,
    /// The source location of the call that has created it.
    location: Option<String>,
    /// Its living Threads, the first of which is its main Thread. The list is empty while isolation is not enabled.
    threads: IndexSet<RThread, RandomState>,
    default_port: Option<RPort>,
    port_count: u64,
    /// The standard output and the standard error that it has started with.
    output_streams: Vec<Value>,
    storage: storage::Storage,
    outcome: Option<Outcome>,
    /// The only Ractor that may take the outcome, once one has.
    successor: Option<RactorId>,
    /// The ports to notify when it ends, and the Threads to wake.
    monitors: Vec<RPort>,
    waiters: Vec<RThread>,
}

impl Trace for Ractor {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.name.trace(tracer);
        self.threads.iter().for_each(|thread| thread.trace(tracer));
        self.default_port.trace(tracer);
        self.output_streams.trace(tracer);
        self.storage.trace(tracer);
        match self.outcome {
            Some(Outcome::Returned(value)) => value.trace(tracer),
            Some(Outcome::Raised(exception)) => exception.trace(tracer),
            None => {}
        }
        self.monitors.trace(tracer);
        self.waiters.trace(tracer);
    }
}

pub(crate) type RRactor = Native<Ractor>;

#[derive(Default)]
struct Ractors {
    main: Option<RRactor>,
    last_id: u32,
    /// How many, apart from the main one, have a living Thread.
    running_count: usize,
}

trace_fields!(Ractors: main);

/// What Ractors need from IO, whose crate depends on this one.
pub struct StreamOperations {
    /// Creates new IO objects for the descriptors 0, 1 and 2.
    pub create_standard_streams: fn(&Heap) -> [Value; 3],
    /// Returns a new IO that has taken over the descriptor and the buffers of the given one.
    pub take_stream: fn(&Heap, Value) -> Option<Value>,
}

pub static STREAM_OPERATIONS: OnceLock<StreamOperations> = OnceLock::new();

pub(crate) fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "Ractor", |vm| {
        load_ractor_class(vm);
        Ok(())
    });
}

/// Returns the class Ractor. The first call defines it, with the classes in it.
fn load_ractor_class(vm: &Vm) -> RModule {
    if let Some(class) = vm.builtin("Ractor") {
        return class;
    }
    let classes = vm.classes();
    let class = vm.define_class("Ractor", classes.object);
    class.set_allocator(Allocator::Undefined);
    vm.declare_shareable_class(class);
    let error = vm.define_class("Ractor::Error", classes.runtime_error);
    let error_class = vm.define_class("Ractor::IsolationError", error);
    for path in ["Ractor::RemoteError", "Ractor::MovedError", "Ractor::UnsafeError"] {
        vm.define_class(path, error);
    }
    vm.define_class("Ractor::ClosedError", classes.stop_iteration);
    vm.define_class("Ractor::MovedObject", classes.basic_object).set_allocator(Allocator::Undefined);
    port::define_port_class(vm);
    vm.set_isolation_rules(IsolationRules { error_class, is_shareable: sharing::is_shareable });
    class
}

/// Returns the class at `path`, which [`load_ractor_class`] defines.
fn get_class(vm: &Vm, path: &str) -> RModule {
    load_ractor_class(vm);
    vm.builtin(path).unwrap_or_else(|| unreachable!("{path} is defined with Ractor"))
}

fn create_ractor_error(vm: &Vm, message: impl AsRef<[u8]>) -> Error {
    vm.error(get_class(vm, "Ractor::Error"), message)
}

/// Creates a Ractor that has a default port and no Thread.
fn allocate_ractor(vm: &Vm, class: RModule, id: RactorId) -> RRactor {
    let state = Ractor {
        id,
        name: None,
        location: None,
        threads: IndexSet::default(),
        default_port: None,
        port_count: 0,
        output_streams: Vec::new(),
        storage: storage::Storage::default(),
        outcome: None,
        successor: None,
        monitors: Vec::new(),
        waiters: Vec::new(),
    };
    let ractor = Native::new(vm, class, state);
    let port = port::create_port(vm, ractor);
    ractor.get_mut(vm).default_port = Some(port);
    ractor
}

#[method(Ractor, "main", singleton)]
fn get_main_ractor_method(vm: &mut Vm) -> RRactor {
    get_main_ractor(vm)
}

fn get_main_ractor(vm: &Vm) -> RRactor {
    let ractors = vm.state::<Ractors>();
    let existing = ractors.get(vm).main;
    existing.unwrap_or_else(|| {
        let main = allocate_ractor(vm, load_ractor_class(vm), RactorId::MAIN);
        let ractors = &mut *ractors.get_mut(vm);
        ractors.main = Some(main);
        ractors.last_id = RactorId::MAIN.0;
        main
    })
}

#[method(Ractor, "current", singleton)]
fn get_current_ractor_method(vm: &mut Vm) -> RRactor {
    get_current_ractor(vm)
}

fn get_current_ractor(vm: &Vm) -> RRactor {
    vm.get_ractor_context().and_then(|context| context.owner.as_native()).unwrap_or_else(|| get_main_ractor(vm))
}

#[method(Ractor, "main?", singleton)]
fn is_main_ractor(heap: &Heap) -> bool {
    heap.is_main_ractor()
}

#[method(Ractor, "count", singleton)]
fn count_ractors(heap: &Heap) -> usize {
    heap.state::<Ractors>().get(heap).running_count + 1
}

#[method(Ractor, "name")]
fn get_name(heap: &Heap, this: RRactor) -> Option<RString> {
    this.get(heap).name
}

#[method(Ractor, "inspect", "to_s")]
fn inspect(heap: &Heap, this: RRactor) -> String {
    let ractor = this.get(heap);
    let status = if ractor.threads.is_empty() {
        if ractor.outcome.is_some() { "terminated" } else { "running" }
    } else if ractor.threads.iter().any(|thread| thread.get(heap).status == Status::Runnable) {
        "running"
    } else {
        "blocking"
    };
    let name = ractor.name.map(|name| format!(" {}", name.text(heap))).unwrap_or_default();
    let location = ractor.location.as_ref().map(|location| format!(" {location}")).unwrap_or_default();
    format!("#<Ractor:#{}{name}{location} {status}>", ractor.id.0)
}

/// Returns the Threads of the current Thread's Ractor, its main Thread first.
pub(crate) fn list_threads(vm: &Vm) -> Vec<RThread> {
    match thread::current(vm).get(vm).ractor {
        Some(ractor) => ractor.get(vm).threads.iter().copied().collect(),
        None => registry::list_threads(vm),
    }
}

/// Returns the main Thread of the Ractor of `thread`.
pub(crate) fn get_main_thread(vm: &Vm, thread: RThread) -> RThread {
    let ractor = thread.get(vm).ractor;
    ractor.and_then(|ractor| ractor.get(vm).threads.first().copied()).unwrap_or_else(|| thread::main(vm))
}

/// Returns whether each Thread of `ractor` is waiting for another Thread.
pub(crate) fn is_deadlocked(heap: &Heap, ractor: RRactor) -> bool {
    let threads = &ractor.get(heap).threads;
    !threads.is_empty() && threads.iter().all(|thread| thread.get(heap).status == Status::WaitingForThread)
}

/// Fails unless the main Ractor is running. `action` completes the message `can not ...`.
pub fn require_main_ractor(heap: &Heap, action: &str) -> Result<()> {
    if heap.is_main_ractor() {
        return Ok(());
    }
    Err(heap.create_isolation_error(format!("can not {action} from non-main Ractors")))
}

/// Fails unless the main Ractor is running. It guards the native methods that use process-wide state without a lock.
pub fn reject_unsafe_call(vm: &Vm) -> Result<()> {
    if vm.is_main_ractor() {
        return Ok(());
    }
    Err(vm.error(get_class(vm, "Ractor::UnsafeError"), "ractor unsafe method called from not main ractor"))
}

/// Makes the instances of a class shareable without being frozen, as ENV is.
#[method(Primitive, "declare_shareable_class", singleton)]
fn declare_shareable_class(heap: &Heap, class: RModule) {
    heap.declare_shareable_class(class);
}
