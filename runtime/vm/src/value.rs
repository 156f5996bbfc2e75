//! A Ruby value in one 64-bit word.
//!
//! | Low bits | Meaning |
//! | --- | --- |
//! | `1` | An Integer of 63 bits. |
//! | `10` | A Float whose exponent is near zero or at either extreme. Others live in the heap. |
//! | `100` | `nil`, `true`, the undefined marker, or a Symbol with its id in the high half. |
//! | `000` | A pointer to a cell, or `false` if all bits are zero. |

use std::fmt;

use jrun_bytecode::Symbol;

use crate::heap::{Header, Kind, flags};

/// Equality is identity, as in `equal?`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(u64);

impl Value {
    pub const FALSE: Self = Self(0);
    pub const NIL: Self = Self(0x04);
    pub const TRUE: Self = Self(0x14);
    /// Marks absence inside the runtime. Ruby code never sees it.
    pub const UNDEFINED: Self = Self(0x24);

    pub const FIXNUM_MAX: i64 = i64::MAX >> 1;
    pub const FIXNUM_MIN: i64 = i64::MIN >> 1;
    pub const SYMBOL_TAG: u64 = 0x0c;
    /// Added to a Float's bits, this turns two bits of the common exponents into the tag, so no value is special.
    pub const FLOAT_BIAS: u64 = (128 + 512) << 52;
    pub const FLOAT_ROTATION: u32 = 4;

    #[inline(always)]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// # Safety
    /// `bits` must be an immediate, or the address of a live cell.
    #[inline(always)]
    pub const unsafe fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The Integer `number`, which must fit in 63 bits. `Heap::integer` takes any.
    #[inline(always)]
    pub const fn fixnum(number: i64) -> Self {
        debug_assert!(number >= Self::FIXNUM_MIN && number <= Self::FIXNUM_MAX);
        Self((number << 1) as u64 | 1)
    }

    #[inline(always)]
    pub const fn try_fixnum(number: i64) -> Option<Self> {
        match number.checked_add(number) {
            Some(doubled) => Some(Self(doubled as u64 | 1)),
            None => None,
        }
    }

    #[inline(always)]
    pub const fn try_flonum(number: f64) -> Option<Self> {
        let bits = number.to_bits().wrapping_add(Self::FLOAT_BIAS).rotate_left(Self::FLOAT_ROTATION);
        if bits & 3 == 2 { Some(Self(bits)) } else { None }
    }

    #[inline(always)]
    pub const fn is_truthy(self) -> bool {
        self.0 & !Self::NIL.0 != 0
    }

    #[inline(always)]
    pub const fn is_nil(self) -> bool {
        self.0 == Self::NIL.0
    }

    #[inline(always)]
    pub const fn is_undefined(self) -> bool {
        self.0 == Self::UNDEFINED.0
    }

    #[inline(always)]
    pub const fn is_fixnum(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub const fn is_flonum(self) -> bool {
        self.0 & 3 == 2
    }

    /// Whether it points to a cell.
    #[inline(always)]
    pub const fn is_pointer(self) -> bool {
        self.0 & 7 == 0 && self.0 != 0
    }

    #[inline(always)]
    pub const fn as_fixnum(self) -> Option<i64> {
        if self.is_fixnum() { Some(self.0 as i64 >> 1) } else { None }
    }

    #[inline(always)]
    pub const fn as_flonum(self) -> Option<f64> {
        let bits = self.0.rotate_right(Self::FLOAT_ROTATION).wrapping_sub(Self::FLOAT_BIAS);
        if self.is_flonum() { Some(f64::from_bits(bits)) } else { None }
    }

    #[inline(always)]
    pub const fn is_symbol(self) -> bool {
        self.0 & 0xff == Self::SYMBOL_TAG
    }

    /// It makes the Symbol permanent. `Heap::spelling` does not.
    #[inline(always)]
    pub fn as_symbol(self) -> Option<Symbol> {
        self.symbol_id().map(Symbol::from_id)
    }

    #[inline(always)]
    pub(crate) const fn symbol_id(self) -> Option<u32> {
        if self.is_symbol() { Some((self.0 >> 32) as u32) } else { None }
    }

    #[inline(always)]
    pub(crate) const fn from_symbol_id(id: u32) -> Self {
        Self((id as u64) << 32 | Self::SYMBOL_TAG)
    }

    /// The id in these bits, if they are those of a Symbol that may be collected.
    #[inline(always)]
    pub(crate) const fn mortal_symbol_in(bits: u64) -> Option<u32> {
        if bits & 0x1_ffff_ffff == 1 << 32 | Self::SYMBOL_TAG { Some((bits >> 32) as u32) } else { None }
    }

    /// For a place that the collector does not see: a Symbol is made permanent.
    #[inline]
    pub fn pin_symbol(self) -> Self {
        self.as_symbol().map_or(self, Self::from)
    }

    /// `None` for `nil`.
    #[inline(always)]
    pub const fn non_nil(self) -> Option<Self> {
        if self.is_nil() { None } else { Some(self) }
    }

    /// `None` for the undefined marker.
    #[inline(always)]
    pub const fn defined(self) -> Option<Self> {
        if self.is_undefined() { None } else { Some(self) }
    }

    #[inline(always)]
    pub fn header<'a>(self) -> Option<&'a Header> {
        // SAFETY: a pointer value addresses a cell, which starts with a header and lives while the value is reachable.
        let header = self.is_pointer().then(|| unsafe { &*(self.0 as *const Header) });
        if cfg!(debug_assertions) && header.is_some_and(|header| header.kind == Kind::Dead) {
            crate::heap::used_after_death();
        }
        header
    }

    #[inline(always)]
    pub fn is_kind(self, kind: Kind) -> bool {
        self.header().is_some_and(|header| header.kind == kind)
    }

    #[inline]
    pub fn is_frozen(self) -> bool {
        self.header().is_none_or(|header| header.has(flags::FROZEN))
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::NIL
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(flag: bool) -> Self {
        if flag { Self::TRUE } else { Self::FALSE }
    }
}

impl From<Symbol> for Value {
    #[inline(always)]
    fn from(symbol: Symbol) -> Self {
        Self::from_symbol_id(symbol.id())
    }
}

macro_rules! from_small_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            #[inline(always)]
            fn from(number: $integer) -> Self {
                Self::fixnum(number as i64)
            }
        }
    )*};
}

// A `usize` is a length or an index, which always fits.
from_small_integers!(u8, u16, u32, i32, usize);

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline(always)]
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::NIL, Into::into)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NIL => f.write_str("nil"),
            Self::TRUE => f.write_str("true"),
            Self::FALSE => f.write_str("false"),
            Self::UNDEFINED => f.write_str("undefined"),
            _ => match (self.as_fixnum(), self.as_flonum(), self.as_symbol()) {
                (Some(number), ..) => write!(f, "{number}"),
                (_, Some(number), _) => write!(f, "{number:?}"),
                (.., Some(symbol)) => write!(f, "{symbol:?}"),
                _ => f.write_str("object"),
            },
        }
    }
}
