//! What the compiled tier keeps for each function: its ways in, and the code for each.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use jrun_vm::bytecode::Pc;
use jrun_vm::frame::{Function, TierData};
use jrun_vm::{Gc, Tracer, Vm};

use super::Unit;
use crate::liveness::Liveness;

/// Where a unit is entered.
#[derive(Clone, Copy, PartialEq)]
pub enum Entrance {
    Call,
    /// In a running frame, at the start of a loop. The code is only for frames that were given this block, if any.
    Loop {
        header: Pc,
        block: Option<Gc<Function>>,
    },
}

/// One way into a function, with the code for it.
pub struct Slot {
    pub function: Gc<Function>,
    pub entrance: Entrance,
    pub installed: Cell<Option<Gc<Unit>>>,
    /// The unit that is being compiled.
    pub pending: Cell<Option<Gc<Unit>>>,
    /// How often it has been wanted since it was last compiled.
    pub heat: Cell<u32>,
    pub compilations: Cell<u32>,
    /// A guard that was moved out of a loop has failed before.
    pub distrusts_hoisting: Cell<bool>,
}

#[derive(Default)]
pub struct FunctionData {
    liveness: OnceCell<Rc<Liveness>>,
    /// Its own, and those of the iterators whose loops are specialised on it.
    slots: RefCell<Vec<Rc<Slot>>>,
    /// How many of its activations have been found in a hot loop.
    pub looping_activations: Cell<u32>,
    /// The instructions in its last unit, inlined ones included.
    pub inlined_size: Cell<usize>,
}

impl TierData for FunctionData {
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.slots
            .borrow()
            .iter()
            .for_each(|slot| tracer.mark_all(&[slot.function.value(), slot.installed.get().into()]));
    }
}

impl FunctionData {
    pub fn of(function: Gc<Function>) -> &'static Self {
        let data: &dyn Any = &**function.data().compiler_data.get_or_init(|| Box::new(Self::default()));
        data.downcast_ref().unwrap_or_else(|| unreachable!("only this function fills the cell"))
    }

    pub fn liveness(&self, function: &Function) -> Rc<Liveness> {
        self.liveness.get_or_init(|| Rc::new(Liveness::new(&function.chunk))).clone()
    }
}

impl Slot {
    pub fn of(vm: &Vm, function: Gc<Function>, entrance: Entrance) -> Rc<Self> {
        let holder = if let Entrance::Loop { block: Some(block), .. } = entrance { block } else { function };
        let mut slots = FunctionData::of(holder).slots.borrow_mut();
        slots.iter().find(|slot| slot.function == function && slot.entrance == entrance).cloned().unwrap_or_else(|| {
            let (installed, pending, heat, compilations, distrusts_hoisting) = Default::default();
            holder.write(vm);
            slots.push(Rc::new(Self {
                function,
                entrance,
                installed,
                pending,
                heat,
                compilations,
                distrusts_hoisting,
            }));
            slots[slots.len() - 1].clone()
        })
    }
}
