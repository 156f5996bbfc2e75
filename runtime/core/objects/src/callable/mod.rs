//! Proc, Method and UnboundMethod. A Proc can wrap a method, and a method can have a Proc as its body.

pub mod isolation;
pub mod method;
pub mod parameters;
pub mod procs;
mod signatures;
