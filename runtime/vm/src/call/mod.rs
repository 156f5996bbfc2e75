//! Calling: arguments, blocks, native methods, and the binding of arguments to parameters.

mod bind;
mod block;
mod invoke;
pub mod native;
mod site;
mod unused_block;

pub use bind::{BindingPlan, SlotSource};
pub use block::{Block, BlockTarget};
use jrun_bytecode::Symbol;
pub use site::{CallSite, MissReason, Resolution};

use crate::{Heap, RHash, Result, Value, Vm};

/// The arguments of a call. The values lie on a stack or in an Array that nothing changes, so they stay alive.
#[derive(Clone, Copy, Default)]
pub struct Arguments<'a> {
    pub values: &'a [Value],
    /// The last value is a Hash of keywords that is not empty, and that the callee may keep or change.
    pub keywords: bool,
    pub block: Option<Block>,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn new(values: &'a [Value]) -> Self {
        Self { values, keywords: false, block: None }
    }

    #[inline(always)]
    pub fn with_block(self, block: Option<Block>) -> Self {
        Self { block, ..self }
    }

    /// The same without the first `count` values.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        let values = self.values.get(count..).unwrap_or_default();
        Self { values, keywords: self.keywords && !values.is_empty(), block: self.block }
    }

    #[inline]
    pub fn split_keywords(self) -> (&'a [Value], Keywords) {
        match self.values.split_last().filter(|_| self.keywords) {
            Some((last, positional)) => (positional, Keywords(last.as_hash())),
            None => (self.values, Keywords(None)),
        }
    }
}

/// The keyword arguments of a native method.
#[derive(Clone, Copy, Default)]
pub struct Keywords(pub Option<RHash>);

impl Keywords {
    pub fn get(self, heap: &Heap, name: Symbol) -> Option<Value> {
        self.0?.get_plain(heap, name)
    }

    /// The values of the keywords in `names`. Any other keyword is an error.
    #[inline]
    pub fn take<const N: usize>(self, vm: &mut Vm, names: [Symbol; N]) -> Result<[Option<Value>; N]> {
        let values = names.map(|name| self.get(vm, name));
        match self.0.filter(|hash| hash.len() > values.iter().flatten().count()) {
            Some(hash) => Err(vm.unknown_keywords_error(hash, |name| names.contains(&name))),
            None => Ok(values),
        }
    }
}
