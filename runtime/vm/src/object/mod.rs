//! The layouts of the built-in kinds of object, with the operations that the VM itself needs on them.
//!
//! A handle is `Copy` and mutates through a shared reference. A slice of its contents borrows from the [`crate::Heap`],
//! so it cannot span a call that runs Ruby code. Mutators do not check for freezing unless they return a `Result`.

mod array;
pub mod characters;
mod chilled;
mod class;
mod hash;
mod ivars;
pub(crate) mod moved;
mod number;
mod pinned_bytes;
mod plain;
mod proc;
mod range;
mod shape;
mod string;
pub(crate) mod sum;
mod symbol;

pub use array::{ArrayCell, RArray};
pub use hash::{HashCell, RHash};
pub use ivars::IvarLocation;
pub use number::{FloatCell, RBigInteger, divide_floats, divide_rounded_parts};
pub(crate) use plain::Overflow;
pub use plain::{ObjectCell, RObject};
pub use proc::{NativeProc, Proc, ProcBlock, ProcBody, RProc};
pub use range::RRange;
pub use shape::{ShapeId, Shapes};
pub(crate) use string::InternedStrings;
pub use string::{CodeRange, RString, StringCell};
pub(crate) use symbol::BorrowedSymbols;
pub use symbol::Spelling;
