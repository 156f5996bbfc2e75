//! `TOPLEVEL_BINDING`, and the variables that it shares with the main program.

use std::rc::Rc;

use jrun_vm::bytecode::{Chunk, ChunkKind};
use jrun_vm::frame::{Activity, Record};
use jrun_vm::prelude::*;

use super::{Binding, enclosing_chunks};

/// Makes `TOPLEVEL_BINDING` find the main program when it is next used.
pub fn await_main_scope(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "TOPLEVEL_BINDING", |vm| {
        let binding = Binding { line: 0, ..Binding::of_main(vm)? }.wrap(vm);
        vm.classes().object.define_constant(vm, "TOPLEVEL_BINDING", binding);
        Ok(())
    });
}

/// The variables that libraries have put into `TOPLEVEL_BINDING` before the main program, which starts with them.
pub struct MainVariables {
    pub chunks: Vec<Rc<Chunk>>,
    pub values: RArray,
}

impl MainVariables {
    pub fn new(heap: &Heap) -> Self {
        let constant = heap.classes().object.own_constant(sym!("TOPLEVEL_BINDING"));
        let binding = constant.and_then(|constant| constant.value.defined()?.as_gc::<Binding>());
        let values = binding
            .iter()
            .flat_map(|binding| binding.scopes().flatten().map(|(_, variable)| binding.read(heap, variable)));
        let values = RArray::collect(heap, values);
        Self {
            chunks: binding
                .filter(|_| !values.is_empty())
                .map(|binding| enclosing_chunks(&binding))
                .unwrap_or_default(),
            values,
        }
    }
}

/// The heap record of the main program, if one of its blocks has been seen to outlive it.
#[derive(Default)]
struct MainScope(Option<Record>);

trace_fields!(MainScope: 0);

/// Keeps the main program's variables for `TOPLEVEL_BINDING`, if `block` sees them and will run after it has ended.
pub fn remember_main_scope(heap: &Heap, block: RProc) {
    let home = block.block.map(|block| block.record.home()).filter(|home| home.function.chunk.kind == ChunkKind::Main);
    let scope = heap.state::<MainScope>();
    let known = scope.get(heap).0;
    scope.get_mut(heap).0 = known.or(home);
}

impl Binding {
    fn of_main(vm: &mut Vm) -> Result<Self> {
        let coroutine = vm.get_main_coroutine();
        let is_main = |activity: &Activity| activity.function.is_some_and(|f| f.chunk.kind == ChunkKind::Main);
        let running = vm.walk_coroutine(coroutine, |activity| Some(activity).filter(is_main)).and_then(|activity| {
            // The records that boxing makes belong to the coroutine that runs the frame.
            let current = vm.running.replace(coroutine.value());
            let record = vm.box_activity(activity);
            vm.running.set(current);
            record
        });
        let record = running.or(vm.state::<MainScope>().get(vm).0);
        Ok(record.map_or_else(|| Self::empty(vm, vm.main), |record| Self::of_record(vm, record, 0)))
    }
}
