//! The operators that have fast paths on small Integers and Floats. Each gives up on whatever is not the common case.

use jrun_vm::bytecode::Symbol;
use jrun_vm::{Heap, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// One of the bits of [`Operator::outcomes`].
#[inline(always)]
pub(crate) fn outcome<T: PartialOrd>(left: T, right: T) -> u8 {
    let ordered = u8::from(left < right) * LESS + u8::from(left == right) * EQUAL + u8::from(left > right) * GREATER;
    if ordered == 0 { UNORDERED } else { ordered }
}

impl Operator {
    pub fn named(name: Symbol) -> Option<Self> {
        Some(match name.bytes() {
            b"+" => Self::Add,
            b"-" => Self::Subtract,
            b"*" => Self::Multiply,
            b"/" => Self::Divide,
            b"%" => Self::Modulo,
            b"&" => Self::And,
            b"|" => Self::Or,
            b"^" => Self::Xor,
            b"<<" => Self::ShiftLeft,
            b">>" => Self::ShiftRight,
            b"<" => Self::Less,
            b"<=" => Self::LessOrEqual,
            b">" => Self::Greater,
            b">=" => Self::GreaterOrEqual,
            b"==" | b"===" => Self::Equal,
            b"!=" => Self::NotEqual,
            _ => return None,
        })
    }

    /// For a comparison, the outcomes for which it is true.
    #[inline]
    pub fn outcomes(self) -> Option<u8> {
        match self {
            Self::Less => Some(LESS),
            Self::LessOrEqual => Some(LESS | EQUAL),
            Self::Greater => Some(GREATER),
            Self::GreaterOrEqual => Some(GREATER | EQUAL),
            Self::Equal => Some(EQUAL),
            Self::NotEqual => Some(LESS | GREATER | UNORDERED),
            _ => None,
        }
    }

    /// The result for two small Integers, if it is small too.
    #[inline(always)]
    pub fn on_integers(self, left: i64, right: i64) -> Option<Value> {
        match self {
            Self::Add => Value::try_fixnum(left + right),
            Self::Subtract => Value::try_fixnum(left - right),
            Self::Multiply => Value::try_fixnum(left.checked_mul(right)?),
            Self::Divide => (right > 0).then(|| Value::fixnum(left.div_euclid(right))),
            Self::Modulo => (right > 0).then(|| Value::fixnum(left.rem_euclid(right))),
            Self::And => Some(Value::fixnum(left & right)),
            Self::Or => Some(Value::fixnum(left | right)),
            Self::Xor => Some(Value::fixnum(left ^ right)),
            Self::ShiftLeft => Value::try_fixnum(left.checked_mul(1 << (0..62).contains(&right).then_some(right)?)?),
            Self::ShiftRight => (0..64).contains(&right).then(|| Value::fixnum(left >> right)),
            _ => Some((self.outcomes()? & outcome(left, right) != 0).into()),
        }
    }

    /// The result for any two of the small Integers and the Floats.
    #[inline]
    pub fn on_numbers(self, heap: &Heap, left: Value, right: Value) -> Option<Value> {
        if let (Some(left), Some(right)) = (left.as_fixnum(), right.as_fixnum()) {
            return self.on_integers(left, right);
        }
        // A comparison must not see an Integer rounded.
        let exact = |number: &i64| self.outcomes().is_none() || number.unsigned_abs() < 1 << 53;
        let widen = |value: Value| value.as_float().or_else(|| Some(value.as_fixnum().filter(exact)? as f64));
        let (left, right) = (widen(left)?, widen(right)?);
        Some(match self {
            Self::Add => heap.float(left + right),
            Self::Subtract => heap.float(left - right),
            Self::Multiply => heap.float(left * right),
            Self::Divide => heap.float(jrun_vm::object::divide_floats(left, right)),
            _ => (self.outcomes()? & outcome(left, right) != 0).into(),
        })
    }
}
