//! The virtual machine: values, the heap, classes and dispatch, frames, errors and fibers.
//!
//! Each piece of Ruby's semantics that a tier needs is written here, once. The VM knows the compiler and the tiers only
//! through [`Tiers`], and the core classes only through [`Hooks`].
//!
//! Two types grant access. With a [`Heap`] code may read, write and allocate. Only with `&mut` [`Vm`] can it run Ruby
//! code, and only then can the collector run. So values may sit in a `Vec` until the next use of `&mut Vm`; across one,
//! they must be on the native stack, in an [`RArray`], or in a [`Native`] object.
//!
//! Start at `value` and [`heap`] for the data, then [`frame`] and [`call`] for how code runs.

#![deny(unsafe_code)]

extern crate self as jrun_vm;

mod builtins;
#[allow(unsafe_code)]
pub mod call;
mod convert;
mod error;
#[allow(unsafe_code)]
pub mod fiber;
#[allow(unsafe_code)]
pub mod frame;
mod global_lock;
mod globals;
#[allow(unsafe_code)]
pub mod heap;
#[allow(unsafe_code)]
mod interrupt;
pub mod module;
#[allow(unsafe_code)]
pub mod object;
pub mod operation;
mod options;
pub mod profile;
mod protocol;
pub mod ractor;
mod source;
#[allow(unsafe_code)]
pub mod thread;
pub mod tier;
#[allow(unsafe_code)]
mod value;
mod vm;

pub use builtins::Classes;
pub use call::{Arguments, Block, Keywords};
pub use convert::{FromValue, IntoValue, OrNil};
pub use error::{Error, Jump, JumpKind, Result};
pub use globals::Global;
pub use heap::{Gc, Heap, Native, Trace, Tracer};
pub use interrupt::{Interrupt, Interrupts};
pub use jrun_bytecode as bytecode;
pub use module::{Method, RModule, Visibility};
pub use object::{RArray, RHash, RObject, RProc, RRange, RString};
pub use options::{Boxing, Dump, Options, Statistics, TierChoice};
pub use source::{Loader, Program};
pub use tier::Tiers;
pub use value::Value;
pub use vm::{Event, Hooks, NativeCall, Verbosity, Vm};

/// What nearly every file of a core class needs.
pub mod prelude {
    pub use jrun_bytecode::{Encoding, Symbol, sym};
    pub use jrun_macros::method;

    pub use crate::{
        Arguments, Block, Error, FromValue, Gc, Heap, IntoValue, Keywords, Native, OrNil, RArray, RHash, RModule,
        RObject, RProc, RRange, RString, Result, Trace, Tracer, Value, Vm, trace_fields,
    };
}

/// What the expansion of `#[method]` refers to.
#[doc(hidden)]
pub mod declare {
    pub use linkme;

    pub use crate::call::native::*;
    pub use crate::{FromValue, Heap, IntoValue, Value, Visibility};
}
