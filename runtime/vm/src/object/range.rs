//! Ranges: plain objects with three fields.

use crate::{Heap, RObject, Result, Value, Vm};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RRange(RObject);

impl RRange {
    pub const FIELDS: [&str; 3] = ["begin", "end", "exclusive"];

    /// A frozen Range whose ends are known to be comparable.
    #[inline]
    pub fn new(heap: &Heap, begin: Value, end: Value, exclusive: bool) -> Self {
        let range = RObject::with_shape(heap, heap.classes().frozen_range_shape, Self::FIELDS.len() as u16);
        [begin, end, exclusive.into()].into_iter().enumerate().for_each(|(at, field)| range.set_field(heap, at, field));
        range.header().set(crate::heap::flags::FROZEN, true);
        Self(range)
    }

    /// `value` as a Range, if it is an instance of that class or of a subclass.
    #[inline]
    pub fn from_value(heap: &Heap, value: Value) -> Option<Self> {
        let classes = heap.classes();
        value
            .as_object()
            .filter(|_| value.shape() == classes.frozen_range_shape || heap.is_a(value, classes.range))
            .map(Self)
    }

    /// Fails unless the two can be the ends of a Range.
    pub fn check_ends(vm: &mut Vm, begin: Value, end: Value) -> Result<()> {
        let obvious = (begin.is_fixnum() && end.is_fixnum()) || begin.is_nil() || end.is_nil();
        if obvious || !vm.call(begin, jrun_bytecode::sym!("<=>"), &[end])?.is_nil() {
            return Ok(());
        }
        Err(vm.argument_error("bad value for range"))
    }

    #[inline]
    pub fn begin(self) -> Value {
        self.0.field(0)
    }

    #[inline]
    pub fn end(self) -> Value {
        self.0.field(1)
    }

    #[inline]
    pub fn is_exclusive(self) -> bool {
        self.0.field(2).is_truthy()
    }

    pub fn object(self) -> RObject {
        self.0
    }

    pub fn value(self) -> Value {
        self.0.value()
    }
}

impl From<RRange> for Value {
    fn from(range: RRange) -> Self {
        range.value()
    }
}
