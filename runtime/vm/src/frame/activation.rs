//! The chain of activations of a coroutine, innermost first.
//!
//! Interpreted frames lie in the coroutine's window stack. Native methods link a small frame on the machine stack.
//! Compiled code links nothing: when it calls into Rust, an [`Anchor`] says where its machine frames can be found.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

use jrun_bytecode::{Pc, Register};

use super::{Context, Function, Record, RecordCell};
use crate::{Gc, Method, Result, Tracer, Value, Vm};

/// The bytes between two instructions of the interpreter.
pub const STEP: usize = 16;

const NATIVE: usize = 1;
const ANCHOR: usize = 2;

#[repr(C)]
pub struct Activation {
    pub previous: *const Activation,
    /// In an interpreted frame, the address of the current instruction. Otherwise a mark of the kind of activation.
    pub position: Cell<usize>,
}

/// The register window follows.
#[repr(C)]
pub struct FrameCell {
    pub activation: Activation,
    pub record: RecordCell,
}

/// An interpreted frame.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Frame(NonNull<FrameCell>);

#[repr(C)]
pub struct NativeFrame {
    pub activation: Activation,
    pub method: Gc<Method>,
    pub receiver: Value,
}

#[repr(C)]
pub struct Anchor {
    pub activation: Activation,
    pub frame_pointer: usize,
    /// The compiled tier's description of the call that the frame is making.
    pub site: usize,
}

pub(crate) enum Link<'a> {
    Interpreted(Frame),
    Native(&'a NativeFrame),
    Compiled(&'a Anchor),
}

impl Activation {
    /// # Safety
    /// `innermost` must be null or head a chain of activations, none of which ends while the iterator is used.
    pub(crate) unsafe fn chain<'a>(innermost: *const Self) -> impl Iterator<Item = Link<'a>> {
        // SAFETY: the caller's promise; the position says which structure the activation starts.
        std::iter::successors(unsafe { innermost.as_ref() }, |link| unsafe { link.previous.as_ref() }).map(
            |link| unsafe {
                let address = NonNull::from(link);
                match link.position.get() {
                    NATIVE => Link::Native(address.cast().as_ref()),
                    ANCHOR => Link::Compiled(address.cast().as_ref()),
                    _ => Link::Interpreted(Frame(address.cast())),
                }
            },
        )
    }

    /// Scans the windows that have moved to the heap, which the interpreter writes without a barrier.
    ///
    /// # Safety
    /// As for [`Self::chain`].
    pub(crate) unsafe fn scan_moved_windows(innermost: *const Self, tracer: &mut Tracer<'_>) {
        // SAFETY: the caller's promise.
        for link in unsafe { Self::chain(innermost) } {
            if let Link::Interpreted(frame) = link
                && frame.record().current().is_in_heap()
            {
                frame.record().current().scan_window(tracer);
            }
        }
    }
}

impl std::ops::Deref for Frame {
    type Target = Activation;

    #[inline(always)]
    fn deref(&self) -> &Activation {
        // SAFETY: a frame is used only until it is popped.
        unsafe { &self.0.as_ref().activation }
    }
}

impl Frame {
    /// # Safety
    /// `activation` must be that of an interpreted frame, which is used only until it is popped.
    #[inline(always)]
    pub unsafe fn at(activation: *const Activation) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(activation.cast_mut().cast()) })
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// The frame that holds `record`.
    ///
    /// # Safety
    /// `record` must be the one in an interpreted frame.
    pub unsafe fn around(record: Record) -> Self {
        // SAFETY: the activation lies just before the record.
        unsafe { Self::at((record.address() - size_of::<Activation>()) as *const _) }
    }

    /// The record in the frame, which may have moved.
    #[inline(always)]
    pub fn record(self) -> Record {
        // SAFETY: it lies in the frame.
        unsafe { Record::at(self.address() + size_of::<Activation>()) }
    }

    #[inline(always)]
    pub fn function(self) -> Gc<Function> {
        self.record().function
    }

    #[inline]
    pub fn pc(self) -> Pc {
        (self.position.get().saturating_sub(self.function().code.get()) / STEP) as Pc
    }

    #[inline]
    pub fn set_pc(self, pc: Pc) {
        self.position.set(self.function().code.get() + pc as usize * STEP);
    }
}

impl Vm {
    /// The fences cost no instruction. They keep the chain whole for the profiler's signal handler.
    #[inline(always)]
    pub fn set_innermost(&self, activation: *const Activation) {
        compiler_fence(Ordering::SeqCst);
        self.execution.activation.set(activation);
        compiler_fence(Ordering::SeqCst);
    }

    /// The place of the next frame, whose parameters the caller may write. It is valid until Ruby code runs.
    #[inline(always)]
    pub fn next_frame(&self, function: Gc<Function>) -> Result<Frame> {
        let top = self.execution.top.get();
        if top + function.frame_size as usize > self.execution.window_limit {
            return Err(self.stack_overflow_error());
        }
        // SAFETY: the window stack has room, and `push_frame` initialises the frame before anything reads it.
        Ok(unsafe { Frame::at(top as *const _) })
    }

    /// Makes a frame from [`Self::next_frame`], with its parameters written, the innermost activation.
    #[inline(always)]
    pub fn push_frame(
        &self,
        frame: Frame,
        function: Gc<Function>,
        context: Gc<Context>,
        this: Value,
        outer: Value,
        state: u16,
    ) {
        let (cell, record) = (frame.0.as_ptr(), frame.record());
        // SAFETY: `next_frame` has checked that there is room.
        unsafe {
            let activation =
                Activation { previous: self.execution.activation.get(), position: Cell::new(function.code.get()) };
            (&raw mut (*cell).activation).write(activation);
            Record::initialize(record.address(), function, context, outer, state);
        }
        record.slot(Register::SELF).set(this);
        for index in function.parameter_end..function.local_end {
            // SAFETY: the slot is in the window. A volatile write keeps this short loop from being vectorised.
            unsafe { record.slot(Register(index)).as_ptr().write_volatile(Value::NIL) };
        }
        self.set_innermost(cell.cast());
        self.execution.top.set(frame.address() + function.frame_size as usize);
    }

    /// Ends the innermost activation, which is `frame`.
    #[inline(always)]
    pub fn pop_frame(&self, frame: Frame) {
        if frame.record().current() != frame.record() {
            frame.record().current().finish(self);
        }
        self.set_innermost(frame.previous);
        self.execution.top.set(frame.address());
    }

    #[inline(always)]
    pub(crate) fn with_native_frame(
        &mut self,
        method: Gc<Method>,
        receiver: Value,
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let activation = Activation { previous: self.execution.activation.get(), position: Cell::new(NATIVE) };
        let frame = NativeFrame { activation, method, receiver };
        self.set_innermost((&raw const frame).cast());
        let result = body(self).map_err(|error| self.finish_raising(error));
        self.set_innermost(frame.activation.previous);
        result
    }

    /// Runs `body` on behalf of the compiled frame at `frame_pointer`.
    #[inline(always)]
    pub fn with_anchor<T>(
        &mut self,
        frame_pointer: usize,
        site: usize,
        body: impl FnOnce(&mut Self, &Anchor) -> T,
    ) -> T {
        let activation = Activation { previous: self.execution.activation.get(), position: Cell::new(ANCHOR) };
        let anchor = Anchor { activation, frame_pointer, site };
        self.set_innermost((&raw const anchor).cast());
        let result = body(self, &anchor);
        self.set_innermost(anchor.activation.previous);
        result
    }
}
