//! What `#[method]` declares, and the helpers that its expansion calls.

use linkme::distributed_slice;

use crate::{Arguments, Block, FromValue, Heap, OrNil, Result, Value, Visibility, Vm};

/// Every native method that is linked in. A module takes its own when its method table is first needed.
#[distributed_slice]
pub static NATIVE_METHODS: [NativeMethod];

pub struct NativeMethod {
    pub owner: &'static str,
    /// The [`group_key`] of its owner and its feature.
    pub group: u64,
    /// The name, followed by its aliases.
    pub names: &'static [&'static str],
    pub placement: Placement,
    pub visibility: Visibility,
    pub effect: Effect,
    pub role: Role,
    pub arity: i8,
    pub entry: fn(&mut Vm, Value, &Arguments<'_>) -> Result,
    pub direct: Option<DirectEntry>,
}

impl NativeMethod {
    /// The direct entry for a call with `count` arguments. See `Call::continues_sum`.
    pub fn direct_entry(&self, count: usize, continues_sum: bool) -> Option<DirectEntry> {
        let opens_sum = continues_sum && matches!((self.owner, self.names[0]), ("String" | "Array", "+"));
        let direct = if opens_sum { Some(crate::object::sum::OPENING_SUM) } else { self.direct };
        direct.filter(|direct| (direct.least.into()..=direct.most.into()).contains(&count))
    }
}

/// An entry that runs no Ruby code. Missing arguments are undefined. Where it would have to coerce or raise, it gives
/// the undefined marker and has changed nothing.
#[derive(Clone, Copy)]
pub struct DirectEntry {
    pub call: extern "C" fn(&Heap, Value, Value, Value, Value) -> Value,
    pub least: u8,
    pub most: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Instance,
    Singleton,
    ModuleFunction,
}

/// What the body of a native method may do once its arguments are coerced.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Effect {
    /// The result depends on the arguments only.
    Pure,
    /// It also reads the heap.
    Reads,
    /// It may write, allocate or fail, but runs no Ruby code.
    Leaf,
    Any,
}

/// The methods that only pass a call on or look at their caller. They leave no frame, and the tiers bypass their body.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Ordinary,
    Send,
    CallProc,
    New,
    BlockGiven,
}

pub const fn group_key(owner: &str, feature: &str) -> u64 {
    const fn fold(mut hash: u64, bytes: &[u8]) -> u64 {
        let mut index = 0;
        while index < bytes.len() {
            hash = (hash ^ bytes[index] as u64).wrapping_mul(0x0100_0000_01b3);
            index += 1;
        }
        hash
    }
    fold(fold(fold(0xcbf2_9ce4_8422_2325, owner.as_bytes()), b" "), feature.as_bytes())
}

#[inline(always)]
pub fn receiver<T: FromValue>(heap: &Heap, this: Value) -> Result<T> {
    T::exactly(heap, this).ok_or_else(|| uninitialized(heap, this))
}

#[cold]
fn uninitialized(heap: &Heap, this: Value) -> crate::Error {
    heap.type_error(format!("uninitialized {}", heap.class_name(this)))
}

#[inline(always)]
pub fn optional<T: FromValue>(vm: &mut Vm, values: &[Value], index: usize) -> Result<Option<T>> {
    values.get(index).map(|&value| vm.coerce(value)).transpose()
}

#[inline(always)]
pub fn or_nil<T: FromValue>(vm: &mut Vm, values: &[Value], index: usize) -> Result<OrNil<T>> {
    values.get(index).and_then(|value| value.non_nil()).map(|value| vm.coerce(value)).transpose().map(OrNil)
}

#[inline(always)]
pub fn optional_exactly<T: FromValue>(heap: &Heap, value: Value) -> Option<Option<T>> {
    if value.is_undefined() { Some(None) } else { T::exactly(heap, value).map(Some) }
}

#[inline(always)]
pub fn or_nil_exactly<T: FromValue>(heap: &Heap, value: Value) -> Option<OrNil<T>> {
    optional_exactly(heap, value.non_nil().unwrap_or(Value::UNDEFINED)).map(OrNil)
}

#[inline(always)]
pub fn required_block(heap: &Heap, block: Option<Block>) -> Result<Block> {
    block.ok_or_else(|| heap.no_block_error())
}
