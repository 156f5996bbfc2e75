//! The four operations and the comparisons of Integer, Float and Rational.

use std::cmp::Ordering;

use jrun_vm::prelude::*;

use crate::coercion::{coerce_and_call, coerce_and_compare, holds};
use crate::comparable::comparison_error;
use crate::{Fraction, Int, Number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    #[inline]
    pub fn name(self) -> Symbol {
        match self {
            Self::Add => sym!("+"),
            Self::Subtract => sym!("-"),
            Self::Multiply => sym!("*"),
            Self::Divide => sym!("/"),
        }
    }

    #[inline(always)]
    pub fn on_numbers(self, heap: &Heap, left: Number, right: Number) -> Result {
        if let (Number::Integer(left), Number::Integer(right)) = (left, right) {
            return self.on_integers(heap, left, right).map(Int::value);
        }
        match (left.exact(), right.exact()) {
            (Some(left), Some(right)) => Ok(self.on_fractions(heap, left, right)?.value(heap)),
            _ => Ok(heap.float(self.on_floats(left.to_f64(), right.to_f64()))),
        }
    }

    #[inline(always)]
    fn on_integers(self, heap: &Heap, left: Int, right: Int) -> Result<Int> {
        match self {
            Self::Add => Ok(left.add(heap, right)),
            Self::Subtract => Ok(left.subtract(heap, right)),
            Self::Multiply => Ok(left.multiply(heap, right)),
            Self::Divide => Ok(left.divide(heap, right.divisor(heap)?)),
        }
    }

    fn on_fractions(self, heap: &Heap, left: Fraction, right: Fraction) -> Result<Fraction> {
        match self {
            Self::Add => Ok(left.add(heap, right)),
            Self::Subtract => Ok(left.add(heap, right.negate(heap))),
            Self::Multiply => Ok(left.multiply(heap, right)),
            Self::Divide => Ok(left.multiply(heap, right.reciprocal(heap)?)),
        }
    }

    #[inline(always)]
    pub fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => jrun_vm::object::divide_floats(left, right),
        }
    }

    #[inline(always)]
    fn shortcut(self, heap: &Heap, this: Value, other: Value) -> Option<Value> {
        let (left, right) = Number::both(heap, this, other)?;
        if self.needs_vm(left, right) {
            return None;
        }
        self.on_numbers(heap, left, right).ok()
    }

    /// Returns whether the operation needs safepoints, or warns of an Integer that is too large for a Float.
    #[inline(always)]
    fn needs_vm(self, left: Number, right: Number) -> bool {
        match (left, right) {
            (Number::Integer(left), Number::Integer(right)) => self == Self::Divide && left.is_long_division(right),
            (Number::Integer(integer), Number::Float(_)) | (Number::Float(_), Number::Integer(integer)) => {
                integer.as_small().is_none() && integer.to_f64().is_infinite()
            }
            _ => false,
        }
    }

    /// The operation on numbers for which [`Self::needs_vm`] is true.
    #[cold]
    fn run_slow_path(self, vm: &mut Vm, left: Number, right: Number) -> Result {
        match (left, right) {
            (Number::Integer(left), Number::Integer(right)) => {
                return Ok(left.divmod_interruptibly(vm, right)?.0.value());
            }
            (Number::Integer(integer), _) | (_, Number::Integer(integer)) => {
                crate::integer::to_f(vm, integer).map(drop)?
            }
            _ => {}
        }
        self.on_numbers(vm, left, right)
    }

    /// The built-in method of a real number.
    #[inline(always)]
    pub fn run(self, vm: &mut Vm, this: Value, other: Value) -> Result {
        match Number::both(vm, this, other) {
            Some((left, right)) if self.needs_vm(left, right) => self.run_slow_path(vm, left, right),
            Some((left, right)) => self.on_numbers(vm, left, right),
            // Coercing would multiply by a zero imaginary part too, which can change the type of the result's.
            None if self == Self::Multiply && this.is_fixnum() && vm.is_a(other, vm.classes().complex) => {
                vm.call(other, self.name(), &[this])
            }
            None => coerce_and_call(vm, this, self.name(), other),
        }
    }

    /// The operation on any two values, as Ruby code would do it.
    #[inline]
    pub fn call(self, vm: &mut Vm, left: Value, right: Value) -> Result {
        match Number::both(vm, left, right) {
            Some((a, b)) if vm.has_builtin_method(left, self.name()) => self.on_numbers(vm, a, b),
            _ => vm.call(left, self.name(), &[right]),
        }
    }
}

pub fn add(vm: &mut Vm, left: Value, right: Value) -> Result {
    Operator::Add.call(vm, left, right)
}

pub fn subtract(vm: &mut Vm, left: Value, right: Value) -> Result {
    Operator::Subtract.call(vm, left, right)
}

pub fn multiply(vm: &mut Vm, left: Value, right: Value) -> Result {
    Operator::Multiply.call(vm, left, right)
}

/// The order of two built-in numbers.
#[inline(always)]
pub(crate) fn known_order(heap: &Heap, left: Value, right: Value) -> Option<Ordering> {
    Number::of(heap, left)?.compare(heap, Number::of(heap, right)?)
}

#[inline(always)]
fn relation(vm: &mut Vm, this: Value, name: Symbol, other: Value, test: fn(Ordering) -> bool) -> Result {
    match Number::both(vm, this, other) {
        Some((left, right)) => Ok(left.compare(vm, right).is_some_and(test).into()),
        None => coerce_and_compare(vm, this, name, other)?.non_nil().ok_or_else(|| comparison_error(vm, this, other)),
    }
}

/// `this == other` for a built-in real number, which asks any other kind of object for its opinion.
#[inline]
fn equals(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
    match Number::both(vm, this, other) {
        Some((left, right)) => Ok(left.compare(vm, right) == Some(Ordering::Equal)),
        None => holds(vm, other, sym!("=="), this),
    }
}

#[inline]
fn order(vm: &mut Vm, this: Value, other: Value) -> Result {
    if let Some((left, right)) = Number::both(vm, this, other) {
        return left.compare(vm, right).into_value(vm);
    }
    if let Some(infinity) = this.as_float().filter(|float| float.is_infinite())
        && let Some(answer) = vm.try_call(other, sym!("infinite?"), &[])?
    {
        let is_alike =
            answer.is_truthy() && crate::comparable::sign_of(vm, answer, this, other)?.is_lt() == (infinity < 0.0);
        return Ok(Value::fixnum(if is_alike { 0 } else { infinity.signum() as i64 }));
    }
    coerce_and_compare(vm, this, sym!("<=>"), other)
}

macro_rules! operators {
    ($($module:ident $class:ident [$($equal:literal),*] [$($divide:literal),*] $({$($name:literal $test:ident)*})?)*) => {$(
        mod $module {
            use super::*;

            operators!(@one $class Add add "+");
            operators!(@one $class Subtract subtract "-");
            operators!(@one $class Multiply multiply "*");
            operators!(@one $class Divide divide $($divide)*);

            #[method($class, $($equal),*, shortcut = |heap, this, [other, ..]| Some(known_order(heap, this, other)?.is_eq()))]
            fn is_equal(vm: &mut Vm, this: Value, other: Value) -> Result<bool> {
                equals(vm, this, other)
            }

            #[method($class, "<=>", shortcut = |heap, this, [other, ..]| Some(known_order(heap, this, other)? as i32))]
            fn compare(vm: &mut Vm, this: Value, other: Value) -> Result {
                order(vm, this, other)
            }

            $($(#[method($class, $name, shortcut = |heap, this, [other, ..]| Some(known_order(heap, this, other)?.$test()))]
            fn $test(vm: &mut Vm, this: Value, other: Value) -> Result {
                relation(vm, this, sym!($name), other, Ordering::$test)
            })*)?
        }
    )*};
    (@one $class:ident $operator:ident $function:ident $($name:literal)*) => {
        #[method($class, $($name),*, shortcut = |heap, this, [other, ..]| Operator::$operator.shortcut(heap, this, other))]
        fn $function(vm: &mut Vm, this: Value, other: Value) -> Result {
            Operator::$operator.run(vm, this, other)
        }
    };
}

operators! {
    integer Integer ["==", "==="] ["/"] { "<" is_lt "<=" is_le ">" is_gt ">=" is_ge }
    float Float ["==", "==="] ["/"] { "<" is_lt "<=" is_le ">" is_gt ">=" is_ge }
    rational Rational ["=="] ["/", "quo"]
}
