//! Frames: functions, the records that hold their locals, the chain of activations, and what reaches into them.

mod activation;
mod backtrace;
mod function;
mod record;
mod scope;
mod special;
mod unwind;
mod walk;

pub(crate) use activation::Link;
pub use activation::{Activation, Anchor, Frame, FrameCell, NativeFrame, STEP};
pub use backtrace::BacktraceEntry;
pub use function::{Function, Homes, TierData};
pub use record::{Record, RecordCell, state};
pub use scope::{Context, Definee, Lexical};
pub use special::SpecialSlot;
pub use unwind::Handling;
pub use walk::{Activity, CompiledFrame, Place};
