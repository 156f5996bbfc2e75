//! Looking at running frames in the same way whichever tier runs them, and boxing them.

use std::ops::ControlFlow;
use std::rc::Rc;

use jrun_bytecode::{Instruction, Pc, Source};

use super::activation::Link;
use super::{Activation, Context, Frame, Function, Homes, Record, state};
use crate::fiber::Coroutine;
use crate::{Gc, Method, Value, Vm};

/// One of the frames that a compiled machine frame stands for. Only the compiled tier can interpret it.
#[derive(Clone, Copy)]
pub struct CompiledFrame {
    pub frame_pointer: usize,
    pub site: usize,
    pub level: usize,
}

#[derive(Clone, Copy)]
pub enum Place {
    Native,
    Interpreted(Frame),
    Compiled(CompiledFrame),
}

/// A running method or block. It is valid until that returns.
#[derive(Clone, Copy)]
pub struct Activity {
    /// None for a native method.
    pub function: Option<Gc<Function>>,
    pub context: Option<Gc<Context>>,
    pub method: Option<Gc<Method>>,
    pub pc: Pc,
    /// Undefined if compiled code has optimised the object away; boxing the frame brings it back.
    pub receiver: Value,
    /// Its current record, if it has one.
    pub record: Option<Record>,
    pub place: Place,
}

impl Activity {
    /// Its function, if it runs a program's own Ruby code.
    pub fn user_function(&self) -> Option<Gc<Function>> {
        self.function.filter(|function| !function.is_builtin())
    }

    pub fn instruction(&self) -> Option<&Instruction> {
        self.function.as_ref()?.chunk.code.get(self.pc as usize)
    }
}

impl Vm {
    /// Visits the activities of a coroutine, innermost first, until `visit` gives something.
    pub fn walk_coroutine<T>(
        &self,
        coroutine: Gc<Coroutine>,
        mut visit: impl FnMut(Activity) -> Option<T>,
    ) -> Option<T> {
        let execution = if coroutine == self.coroutine() { &self.execution } else { coroutine.suspended() };
        let mut found = None;
        let mut step = |activity| {
            found = visit(activity);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        // SAFETY: no Ruby code runs meanwhile, so no activation ends.
        let _ = unsafe { Activation::chain(execution.activation.get()) }.try_for_each(|link| match link {
            Link::Interpreted(frame) => {
                let record = frame.record().current();
                step(Activity {
                    function: Some(record.function),
                    context: Some(record.context),
                    method: record.context.method,
                    pc: frame.pc(),
                    receiver: record.self_value(),
                    record: Some(record),
                    place: Place::Interpreted(frame),
                })
            }
            Link::Native(frame) => step(Activity {
                function: None,
                context: None,
                method: Some(frame.method),
                pc: 0,
                receiver: frame.receiver,
                record: None,
                place: Place::Native,
            }),
            Link::Compiled(anchor) => {
                self.compiled_tier().map_or(ControlFlow::Continue(()), |tier| tier.walk(anchor, &mut step))
            }
        });
        found
    }

    /// The same for the running coroutine.
    pub fn walk<T>(&self, visit: impl FnMut(Activity) -> Option<T>) -> Option<T> {
        self.walk_coroutine(self.coroutine(), visit)
    }

    /// The innermost frame of a program's own Ruby code: the caller of the running native method.
    pub fn caller(&self) -> Option<Activity> {
        self.walk(|activity| activity.user_function().map(|_| activity))
    }

    /// The file and the line of [`Self::caller`].
    pub fn source_position(&self) -> Option<(Rc<Source>, i32)> {
        self.walk(|activity| activity.user_function().map(|f| (f.chunk.source.clone(), f.line(activity.pc))))
    }

    /// The boxed scope of a frame of the running coroutine. None for a native method.
    pub fn box_activity(&self, activity: Activity) -> Option<Record> {
        let record = match activity.place {
            Place::Native => return None,
            Place::Interpreted(frame) => frame.record().to_heap(self),
            Place::Compiled(frame) => self.compiled_tier()?.box_frame(self, frame),
        };
        self.box_record(record);
        Some(record)
    }

    /// Makes a heap record and its ancestors hold every local from now on, whether their frames run or have ended.
    pub fn box_record(&self, record: Record) {
        for record in record.chain().take_while(|record| !record.has(state::BOXED)) {
            if let Some(coroutine) = record.link.get().as_gc::<Coroutine>() {
                if record.has(state::PARTIAL) {
                    self.box_owner(record, coroutine);
                }
                record.function.require_homes(self, Homes::Boxed);
            }
            record.set_state(state::BOXED, true);
            if self.options.profiles {
                self.note_boxing(record);
            }
        }
    }

    fn box_owner(&self, record: Record, coroutine: Gc<Coroutine>) {
        let owner =
            self.walk_coroutine(coroutine, |activity| (activity.record == Some(record)).then_some(activity.place));
        if let (Some(Place::Compiled(frame)), Some(tier)) = (owner, self.compiled_tier()) {
            // The records that this moves belong to the owner's coroutine.
            let running = self.running.replace(coroutine.value());
            tier.box_frame(self, frame);
            self.running.set(running);
        }
    }
}
