//! The register bytecode: plain, printable data that the compiler writes and both tiers read.
//!
//! Nothing here knows about values, the heap or a running program. Start at [`Chunk`], then [`Instruction`].

#![forbid(unsafe_code)]

mod chunk;
mod encoding;
mod instruction;
mod operation;
mod print;
mod request;
mod symbol;
pub mod unicode;

pub use chunk::*;
pub use encoding::Encoding;
pub use instruction::*;
pub use operation::*;
pub use request::*;
pub use symbol::{Symbol, SymbolCache, is_identifier};
