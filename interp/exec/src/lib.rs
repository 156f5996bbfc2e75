//! The interpreter: one dispatch loop over instructions that specialise themselves.
//!
//! Every instruction starts out fresh. Its first run takes the general path, which records what it saw and rewrites the
//! instruction to a form that is fast for that. So the caches are the profile, and a hit records almost nothing.
//!
//! Start at `code` for the forms, then `dispatch`. The general path is `general`, and `specialize` does the rewriting.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod code;
#[allow(unsafe_code)]
mod dispatch;
mod general;
mod operator;
#[allow(unsafe_code)]
mod profile;
mod specialize;

pub use code::{Code, despecialize, forget_dead_shapes};
pub use dispatch::{interpret, resume};
pub use general::immediate;
pub use operator::Operator;
pub use profile::{Kinds, Site};
