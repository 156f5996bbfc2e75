//! When to compile, and when to compile again.

use std::rc::Rc;
use std::sync::LazyLock;

use jrun_exec::Code;
use jrun_vm::bytecode::{CallKind, ChunkKind, Instruction, Pc};
use jrun_vm::frame::{Frame, Function, state};
use jrun_vm::profile::Chore;
use jrun_vm::{Block, Gc, Options, TierChoice, Vm};

use super::Jit;
use crate::build::Trust;
use crate::ir::ExitReason;
use crate::unit::{Entrance, FunctionData, Site, Slot, Unit};

/// The exits at one place that it takes to compile again. It doubles each time, which bounds the work.
const EXITS_BEFORE_RECOMPILING: u32 = 12;
const COMPILATIONS_BEFORE_KEEPING_COLD_CODE: u32 = 6;
const COMPILATIONS_BEFORE_GENERIC_CODE: u32 = 14;
/// Code that is invalidated this often is not worth compiling.
const MOST_COMPILATIONS: u32 = 40;
/// With one core the program waits for the compiler, so code must first have run for about as long as compiling it takes.
const HEAT_ON_ONE_CORE: u32 = 24;

/// Whether the Ruby thread compiles by itself, at once.
pub fn is_synchronous(options: &Options) -> bool {
    let dump = options.dump;
    options.synchronous || options.tier == TierChoice::Compiled || dump.ir || dump.clif || dump.assembly
}

impl Slot {
    pub fn trust(&self) -> Trust {
        match self.compilations.get() {
            COMPILATIONS_BEFORE_GENERIC_CODE.. => Trust::Nothing,
            COMPILATIONS_BEFORE_KEEPING_COLD_CODE.. => Trust::Types,
            _ if Code::of(self.function).has_run(0) => Trust::Everything,
            _ => Trust::Types,
        }
    }
}

impl Jit {
    /// Compiles the slot's code, if its turn has come.
    fn want(&self, vm: &Vm, slot: &Rc<Slot>) {
        if slot.pending.get().is_none()
            && slot.compilations.get() < MOST_COMPILATIONS
            && crate::build::can_compile(&slot.function)
            && !vm.assumptions.tracing.get()
            && (is_synchronous(&vm.options) || self.admits(slot))
        {
            slot.heat.set(0);
            vm.as_chore(Chore::Compiling, || self.compile(vm, slot));
        }
    }

    /// Whether the queue takes the slot now. One that it refuses asks again when it has run as long once more, so heat
    /// is a measure of use, and the hottest go first.
    fn admits(&self, slot: &Slot) -> bool {
        static HAS_ONE_CORE: LazyLock<bool> =
            LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1));
        slot.heat.update(|heat| heat.saturating_add(1));
        let (heat, rival) = (slot.heat.get(), self.waiting_heat.get());
        if heat < HEAT_ON_ONE_CORE && *HAS_ONE_CORE {
            return false;
        }
        let has_room = self.queue().has_room();
        // The rival may have gone cold, so its claim fades while there is room.
        self.waiting_heat.set(if has_room { rival * 3 / 4 } else { rival.max(heat).min(1 << 20) });
        has_room && heat * 2 >= rival
    }

    pub(crate) fn consider_function(&self, vm: &Vm, function: Gc<Function>) {
        if function.entry.get().is_none() && matches!(function.chunk.kind, ChunkKind::Method | ChunkKind::Block) {
            self.want(vm, &Slot::of(vm, function, Entrance::Call));
        }
    }

    /// The code to enter, if there is any, for a frame that has used up its countdown in a loop.
    pub(crate) fn consider_loop(&self, vm: &Vm, frame: Frame, header: Pc) -> Option<Gc<Unit>> {
        let (function, record) = (frame.function(), frame.record());
        let yields = |instruction: &Instruction| matches!(instruction, Instruction::Call(call) if call.kind == CallKind::Yield { depth: 0 });
        let is_iterator = !function.chunk.kind.is_nested() && function.chunk.code[header as usize..].iter().any(yields);
        let block = Block::from_slot(record.current().outer.get()).filter(|_| is_iterator).and_then(Block::target);
        let slot = Slot::of(vm, function, Entrance::Loop { header, block: block.map(|block| block.function) });
        if !record.has(state::SAMPLED) {
            // One activation may be all there is. After a second, calls are worth compiling, and for a shared iterator
            // those are the calls of the function that wrote its block.
            record.set_state(state::SAMPLED, true);
            let owner = block.filter(|_| function.is_builtin()).map_or(function, |block| block.parent.function);
            let activations = &FunctionData::of(owner).looping_activations;
            activations.update(|count| count.saturating_add(1));
            if activations.get() > 1 {
                self.consider_function(vm, owner);
            }
        } else if slot.installed.get().is_none() && vm.options.on_stack_replacement {
            self.want(vm, &slot);
        }
        slot.installed.get()
    }

    /// Counts an exit, and compiles the unit again once the interpreter has shown the profile what it had missed.
    pub(crate) fn consider_exit(&self, vm: &Vm, site: &Site, origin: usize) {
        let (unit, slot) = (site.unit(), &site.unit().data().slot);
        site.exits.update(|exits| exits.saturating_add(1));
        let patience = vm.options.threshold.clamp(2, EXITS_BEFORE_RECOMPILING)
            << slot.compilations.get().saturating_sub(1).min(12);
        if site.exits.get() < patience || slot.installed.get() != Some(unit) {
            return;
        }
        if let (Some(&(function, pc, profile)), ExitReason::Guard, None) =
            (site.origins.get(origin), site.reason, slot.pending.get())
        {
            let is_unexplained = if site.is_speculative {
                slot.distrusts_hoisting.replace(true)
            } else {
                Code::of(function).fingerprint(&function, pc) == profile
            };
            if is_unexplained {
                Code::of(function).mark_unusual(pc);
            }
        }
        self.want(vm, slot);
    }
}
