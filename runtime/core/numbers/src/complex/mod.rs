//! Complex. Its parts may be any real numbers, so its arithmetic goes through theirs.

mod construct;

use std::f64::consts::{FRAC_PI_2, PI};

use jrun_vm::prelude::*;

use crate::arithmetic::{Operator, add, multiply, subtract};
use crate::coercion::{coerce_and_call, coerce_and_compare, holds};
use crate::kernel::to_float;
use crate::numeric::{is_negative, is_zero};
use crate::{Fraction, Int, Number, is_numeric};

pub(crate) fn install(vm: &mut Vm) {
    let class = vm.classes().complex;
    class.define_constant(vm, "I", vm.complex(0.into(), 1.into()));
    for name in
        "% div divmod floor ceil modulo remainder round step truncate i positive? negative? < <= > >= between? clamp"
            .split(' ')
    {
        class.undefine_builtin(vm, name);
    }
}

#[derive(Clone, Copy)]
struct Complex {
    real: Value,
    imaginary: Value,
}

impl FromValue for Complex {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        heap.complex_parts(value).map(|(real, imaginary)| Self { real, imaginary })
    }
}

impl IntoValue for Complex {
    #[inline]
    fn into_value(self, heap: &Heap) -> Result {
        Ok(heap.complex(self.real, self.imaginary))
    }
}

impl Complex {
    fn of_real(real: Value) -> Self {
        Self { real, imaginary: 0.into() }
    }

    fn map(self, vm: &mut Vm, change: impl Fn(&mut Vm, Value) -> Result) -> Result<Self> {
        Ok(Self { real: change(vm, self.real)?, imaginary: change(vm, self.imaginary)? })
    }

    fn floats(self) -> Option<(f64, f64)> {
        self.real.as_float().zip(self.imaginary.as_float())
    }

    fn times(self, vm: &mut Vm, other: Self) -> Result<Self> {
        if let Some(((a, b), (c, d))) = self.floats().zip(other.floats())
            && (a * c + b * d + a * d + b * c).is_finite()
        {
            return Ok(Self { real: vm.float(a * c - b * d), imaginary: vm.float(a * d + b * c) });
        }
        if let [Some(a), Some(b), Some(c), Some(d)] =
            [self.real, self.imaginary, other.real, other.imaginary].map(Int::of)
            && [sym!("*"), sym!("+"), sym!("-")].into_iter().all(|name| vm.has_builtin_method(a, name))
        {
            let real = a.multiply(vm, c).subtract(vm, b.multiply(vm, d)).value();
            return Ok(Self { real, imaginary: a.multiply(vm, d).add(vm, b.multiply(vm, c)).value() });
        }
        let (reals, imaginaries) = (product(vm, self.real, other.real)?, product(vm, self.imaginary, other.imaginary)?);
        let real = subtract(vm, reals, imaginaries)?;
        let (first, second) = (product(vm, self.real, other.imaginary)?, product(vm, self.imaginary, other.real)?);
        Ok(Self { real, imaginary: sum(vm, first, second)? })
    }
}

/// Adding an exact zero changes nothing, not even the sign of a zero.
fn sum(vm: &mut Vm, left: Value, right: Value) -> Result {
    match (left.as_fixnum(), right.as_fixnum()) {
        (Some(0), _) if right.as_float().is_some() && vm.has_builtin_method(left, sym!("+")) => Ok(right),
        (_, Some(0)) if left.as_float().is_some() && vm.has_builtin_method(left, sym!("+")) => Ok(left),
        _ => add(vm, left, right),
    }
}

/// A product in which zero times infinity is zero.
fn product(vm: &mut Vm, left: Value, right: Value) -> Result {
    let tamed = |vm: &Vm, factor: Value, other: Value| match (factor.as_float(), Number::of(vm, other)) {
        (Some(float), Some(other)) if float.is_infinite() && other.to_f64() == 0.0 => vm.float(float.signum()),
        _ => factor,
    };
    multiply(vm, tamed(vm, left, right), tamed(vm, right, left))
}

fn is_real(vm: &mut Vm, value: Value) -> Result<bool> {
    Ok(Number::of(vm, value).is_some() || (is_numeric(vm, value) && vm.call(value, sym!("real?"), &[])?.is_truthy()))
}

fn is_exact_zero(vm: &mut Vm, value: Value) -> Result<bool> {
    Ok(value.as_float().is_none() && is_numeric(vm, value) && is_zero(vm, value)?)
}

fn simplified(heap: &Heap, value: Value) -> Value {
    Fraction::of(heap, value)
        .filter(|fraction| fraction.is_whole())
        .map_or(value, |fraction| fraction.numerator.value())
}

#[method(Complex, "real", effect = pure)]
fn real(this: Complex) -> Value {
    this.real
}

#[method(Complex, "imaginary", "imag", effect = pure)]
fn imaginary(this: Complex) -> Value {
    this.imaginary
}

#[method(Complex, "real?", effect = pure)]
fn is_never_real() -> bool {
    false
}

#[method(Complex, "to_c", effect = pure)]
fn to_c(this: Value) -> Value {
    this
}

#[method(Complex, "rectangular", "rect")]
fn rectangular(this: Complex) -> (Value, Value) {
    (this.real, this.imaginary)
}

#[method(Complex, "marshal_dump", private)]
fn marshal_dump(this: Complex) -> (Value, Value) {
    rectangular(this)
}

#[method(Complex, "-@")]
fn negate(vm: &mut Vm, this: Complex) -> Result<Complex> {
    this.map(vm, |vm, part| vm.call(part, sym!("-@"), &[]))
}

#[method(Complex, "conjugate", "conj")]
fn conjugate(vm: &mut Vm, this: Complex) -> Result<Complex> {
    Ok(Complex { imaginary: vm.call(this.imaginary, sym!("-@"), &[])?, ..this })
}

/// An operator with an operand that is neither a Complex nor real.
fn coerced(vm: &mut Vm, this: Complex, name: Symbol, other: Value) -> Result {
    coerce_and_call(vm, this.into_value(vm)?, name, other)
}

#[inline(always)]
fn partwise(
    vm: &mut Vm,
    this: Complex,
    other: Value,
    name: Symbol,
    operate: fn(&mut Vm, Value, Value) -> Result,
) -> Result {
    match Complex::exactly(vm, other) {
        Some(other) => Complex {
            real: operate(vm, this.real, other.real)?,
            imaginary: operate(vm, this.imaginary, other.imaginary)?,
        },
        None if is_real(vm, other)? => Complex { real: operate(vm, this.real, other)?, ..this },
        None => return coerced(vm, this, name, other),
    }
    .into_value(vm)
}

#[method(Complex, "+")]
fn plus(vm: &mut Vm, this: Complex, other: Value) -> Result {
    partwise(vm, this, other, sym!("+"), sum)
}

#[method(Complex, "-")]
fn minus(vm: &mut Vm, this: Complex, other: Value) -> Result {
    partwise(vm, this, other, sym!("-"), subtract)
}

#[method(Complex, "*")]
fn times(vm: &mut Vm, this: Complex, other: Value) -> Result {
    match Complex::exactly(vm, other) {
        Some(other) => this.times(vm, other).into_value(vm),
        None if is_real(vm, other)? => this.map(vm, |vm, part| multiply(vm, part, other)).into_value(vm),
        None => coerced(vm, this, sym!("*"), other),
    }
}

/// Smith's division, which divides by the larger part first so as not to overflow. `name` divides real numbers.
fn divide(vm: &mut Vm, this: Complex, other: Value, name: Symbol) -> Result {
    let over =
        |vm: &mut Vm, dividend, divisor| vm.call(dividend, name, &[divisor]).map(|quotient| simplified(vm, quotient));
    let Some(Complex { real, imaginary }) = Complex::exactly(vm, other) else {
        return if is_real(vm, other)? {
            this.map(vm, |vm, part| over(vm, part, other)).into_value(vm)
        } else {
            coerced(vm, this, name, other)
        };
    };
    let sizes = (vm.call(real, sym!("abs"), &[])?, vm.call(imaginary, sym!("abs"), &[])?);
    let is_wide = holds(vm, sizes.0, sym!(">"), sizes.1)?;
    let (larger, smaller) = if is_wide { (real, imaginary) } else { (imaginary, real) };
    let ratio = vm.call(smaller, name, &[larger])?;
    let growth = multiply(vm, ratio, ratio).and_then(|square| add(vm, 1.into(), square))?;
    let divisor = multiply(vm, larger, growth)?;
    let scaled = this.map(vm, |vm, part| multiply(vm, part, ratio))?;
    let (first, second) = if is_wide { (this, scaled) } else { (scaled, this) };
    let dividend = Complex {
        real: sum(vm, first.real, second.imaginary)?,
        imaginary: subtract(vm, first.imaginary, second.real)?,
    };
    dividend.map(vm, |vm, part| over(vm, part, divisor)).into_value(vm)
}

#[method(Complex, "/", "quo")]
fn quotient(vm: &mut Vm, this: Complex, other: Value) -> Result {
    divide(vm, this, other, sym!("quo"))
}

#[method(Complex, "fdiv")]
fn fdiv(vm: &mut Vm, this: Complex, other: Value) -> Result {
    divide(vm, this, other, sym!("fdiv"))
}

fn whole_power(vm: &mut Vm, base: Complex, exponent: i64) -> Result {
    if exponent < 0 {
        let one = Complex::of_real(Fraction::from(Int::ONE).value(vm));
        let reciprocal = quotient(vm, one, base.into_value(vm)?).and_then(|reciprocal| vm.coerce(reciprocal))?;
        return whole_power(vm, reciprocal, -exponent);
    }
    // Exact parts gain at least a bit for each unit of the exponent, since the powers of the units are dealt with apart.
    let is_exact = |part| Number::of(vm, part).and_then(Number::exact).is_some();
    if exponent > u32::MAX.into() && is_exact(base.real) && is_exact(base.imaginary) {
        return Err(vm.argument_error("exponent is too large"));
    }
    let (mut square, mut power, mut left) = (base, base, exponent - 1);
    while left > 0 {
        while left % 2 == 0 {
            let (reals, imaginaries) =
                (multiply(vm, square.real, square.real)?, multiply(vm, square.imaginary, square.imaginary)?);
            let doubled = multiply(vm, 2.into(), square.real)?;
            square = Complex {
                real: subtract(vm, reals, imaginaries)?,
                imaginary: multiply(vm, doubled, square.imaginary)?,
            };
            left /= 2;
            vm.poll()?;
        }
        (power, left) = (power.times(vm, square)?, left - 1);
    }
    power.into_value(vm)
}

/// The exact power of a number on an axis or a diagonal, where the exponent may be huge.
fn power_by_eighths(vm: &mut Vm, base: Complex, exponent: Int) -> Result<Option<Complex>> {
    const DIRECTIONS: [(i32, i32); 8] = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)];
    let opposite = vm.call(base.imaginary, sym!("-@"), &[])?;
    let (mut size, mut eighths) = match () {
        () if is_zero(vm, base.imaginary)? => (base.real, 0),
        () if is_zero(vm, base.real)? => (base.imaginary, 2),
        () if vm.is_equal(base.real, base.imaginary)? => (base.real, 1),
        () if vm.is_equal(base.real, opposite)? => (base.imaginary, 3),
        () => return Ok(None),
    };
    if is_negative(vm, size)? {
        (size, eighths) = (vm.call(size, sym!("-@"), &[])?, eighths + 4);
    }
    let length = if eighths % 2 == 0 {
        vm.call(size, sym!("**"), &[exponent.value()])?
    } else {
        let square = multiply(vm, 2.into(), size).and_then(|doubled| multiply(vm, doubled, size))?;
        let even = vm.call(square, sym!("**"), &[exponent.divide(vm, Int::small(2)).value()])?;
        if exponent.is_odd() { multiply(vm, even, size)? } else { even }
    };
    let (x, y) = DIRECTIONS[eighths * exponent.modulo(vm, Int::small(8)).as_small().unwrap_or(0) as usize % 8];
    let direction = Complex { real: x.into(), imaginary: y.into() };
    let zero = subtract(vm, length, length).map(|zero| if zero.as_float().is_some() { vm.float(0.0) } else { zero })?;
    direction.map(vm, |vm, unit| if unit == 0.into() { Ok(zero) } else { multiply(vm, length, unit) }).map(Some)
}

#[method(Complex, "**")]
fn power(vm: &mut Vm, this: Complex, other: Value) -> Result {
    if is_exact_zero(vm, other)? {
        return Complex::of_real(1.into()).into_value(vm);
    }
    let other = match Complex::exactly(vm, other) {
        Some(complex) if is_exact_zero(vm, complex.imaginary)? => complex.real,
        _ => simplified(vm, other),
    };
    if other == 1.into() {
        return this.into_value(vm);
    } else if Complex::exactly(vm, other).is_some() && is_zero(vm, this.real)? && is_zero(vm, this.imaginary)? {
        return Complex { real: vm.float(0.0), imaginary: vm.float(0.0) }.into_value(vm);
    } else if let Some(exponent) = Int::of(other)
        && let Some(power) = power_by_eighths(vm, this, exponent)?
    {
        return power.into_value(vm);
    } else if let Some(exponent) = other.as_fixnum() {
        return whole_power(vm, this, exponent);
    }
    let (radius, angle) = polar(vm, this)?;
    let radius = to_float(vm, radius)?;
    let (radius, angle) = match Complex::exactly(vm, other) {
        Some(exponent) => {
            let (real, imaginary) = (to_float(vm, exponent.real)?, to_float(vm, exponent.imaginary)?);
            (vm.float((real * radius.ln() - imaginary * angle).exp()), vm.float(angle * real + imaginary * radius.ln()))
        }
        None if is_real(vm, other)? => {
            (vm.call(vm.float(radius), sym!("**"), &[other])?, multiply(vm, vm.float(angle), other)?)
        }
        None => return coerced(vm, this, sym!("**"), other),
    };
    from_polar(vm, radius, angle).into_value(vm)
}

fn from_polar(vm: &mut Vm, radius: Value, angle: Value) -> Result<Complex> {
    let zero = vm.float(0.0);
    if is_zero(vm, radius)? || is_zero(vm, angle)? {
        return Ok(Complex { real: radius, imaginary: zero });
    }
    match vm.coerce::<f64>(angle)? {
        PI => Ok(Complex { real: vm.call(radius, sym!("-@"), &[])?, imaginary: zero }),
        FRAC_PI_2 => Ok(Complex { real: zero, imaginary: radius }),
        angle => Complex { real: vm.float(angle.cos()), imaginary: vm.float(angle.sin()) }
            .map(vm, |vm, unit| multiply(vm, radius, unit)),
    }
}

#[method(Complex, "abs", "magnitude")]
fn abs(vm: &mut Vm, this: Complex) -> Result {
    for (part, other) in [(this.real, this.imaginary), (this.imaginary, this.real)] {
        if part.as_float().is_none() && is_zero(vm, part)? {
            return vm.call(other, sym!("abs"), &[]);
        }
    }
    to_float(vm, this.real)?.hypot(to_float(vm, this.imaginary)?).into_value(vm)
}

#[method(Complex, "abs2")]
fn abs2(vm: &mut Vm, this: Complex) -> Result {
    let squares = this.map(vm, |vm, part| multiply(vm, part, part))?;
    add(vm, squares.real, squares.imaginary)
}

#[method(Complex, "arg", "angle", "phase")]
fn angle(vm: &mut Vm, this: Complex) -> Result<f64> {
    Ok(to_float(vm, this.imaginary)?.atan2(to_float(vm, this.real)?))
}

#[method(Complex, "polar")]
fn polar(vm: &mut Vm, this: Complex) -> Result<(Value, f64)> {
    Ok((abs(vm, this)?, angle(vm, this)?))
}

#[method(Complex, "==")]
fn is_equal(vm: &mut Vm, this: Complex, other: Value) -> Result<bool> {
    match Complex::exactly(vm, other) {
        Some(other) => {
            Ok(holds(vm, this.real, sym!("=="), other.real)? && holds(vm, this.imaginary, sym!("=="), other.imaginary)?)
        }
        None if is_real(vm, other)? => Ok(holds(vm, this.real, sym!("=="), other)? && is_zero(vm, this.imaginary)?),
        None => holds(vm, other, sym!("=="), this.into_value(vm)?),
    }
}

#[method(Complex, "eql?")]
fn is_eql(vm: &mut Vm, this: Complex, other: Value) -> Result<bool> {
    let classes = |complex: Complex| [complex.real, complex.imaginary].map(|part| vm.real_class_of(part));
    Ok(Complex::exactly(vm, other).is_some_and(|other| classes(this) == classes(other)) && is_equal(vm, this, other)?)
}

#[method(Complex, "hash")]
fn hash(vm: &mut Vm, this: Complex) -> Result<u64> {
    let parts = vm.hash_of(this.real)?.rotate_left(17) ^ vm.hash_of(this.imaginary)?;
    Ok(vm.hash_word(parts) >> 2)
}

#[method(Complex, "<=>")]
fn compare(vm: &mut Vm, this: Complex, other: Value) -> Result {
    match Complex::exactly(vm, other) {
        _ if !is_numeric(vm, other) => coerce_and_compare(vm, this.into_value(vm)?, sym!("<=>"), other),
        _ if !is_zero(vm, this.imaginary)? => Ok(Value::NIL),
        Some(other) if is_zero(vm, other.imaginary)? => vm.call(this.real, sym!("<=>"), &[other.real]),
        Some(_) => Ok(Value::NIL),
        None => vm.call(this.real, sym!("<=>"), &[other]),
    }
}

#[method(Complex, "coerce")]
fn coerce(vm: &mut Vm, this: Value, other: Value) -> Result<(Value, Value)> {
    match Complex::exactly(vm, other) {
        Some(_) => Ok((other, this)),
        None if is_real(vm, other)? => Ok((vm.complex(other, 0.into()), this)),
        None => Err(vm.type_error(format!("{} can't be coerced into Complex", vm.class_name(other)))),
    }
}

#[method(Complex, "finite?")]
fn is_finite(vm: &mut Vm, this: Complex) -> Result<bool> {
    let answers = this.map(vm, |vm, part| vm.call(part, sym!("finite?"), &[]))?;
    Ok(answers.real.is_truthy() && answers.imaginary.is_truthy())
}

#[method(Complex, "infinite?")]
fn infinity(vm: &mut Vm, this: Complex) -> Result<Option<i32>> {
    let answers = this.map(vm, |vm, part| vm.call(part, sym!("infinite?"), &[]))?;
    Ok((answers.real.is_truthy() || answers.imaginary.is_truthy()).then_some(1))
}

#[method(Complex, "denominator")]
fn denominator(vm: &mut Vm, this: Complex) -> Result {
    let denominators = this.map(vm, |vm, part| vm.call(part, sym!("denominator"), &[]))?;
    vm.call(denominators.real, sym!("lcm"), &[denominators.imaginary])
}

#[method(Complex, "numerator")]
fn numerator(vm: &mut Vm, this: Complex) -> Result<Complex> {
    let common = denominator(vm, this)?;
    this.map(vm, |vm, part| {
        let (numerator, own) = (vm.call(part, sym!("numerator"), &[])?, vm.call(part, sym!("denominator"), &[])?);
        Operator::Divide.call(vm, common, own).and_then(|factor| multiply(vm, numerator, factor))
    })
}

fn spell(vm: &mut Vm, this: Complex, show: fn(&mut Vm, Value) -> Result<RString>) -> Result<String> {
    let is_minus = match this.imaginary.as_float() {
        Some(float) => float.is_sign_negative() && !float.is_nan(),
        None => is_negative(vm, this.imaginary)?,
    };
    let (real, size) = (show(vm, this.real)?, vm.call(this.imaginary, sym!("abs"), &[])?);
    let size = show(vm, size)?;
    let star = if size.bytes(vm).last().is_some_and(u8::is_ascii_digit) { "" } else { "*" };
    Ok(format!("{}{}{}{star}i", real.text(vm), if is_minus { '-' } else { '+' }, size.text(vm)))
}

#[method(Complex, "to_s")]
fn to_s(vm: &mut Vm, this: Complex) -> Result<RString> {
    spell(vm, this, Vm::stringify).map(|text| RString::ascii(vm, text))
}

#[method(Complex, "inspect")]
fn inspect(vm: &mut Vm, this: Complex) -> Result<RString> {
    spell(vm, this, Vm::inspect).map(|text| RString::ascii(vm, format!("({text})")))
}

/// Returns whether `value` has a `to_r` that returns zero.
fn is_rational_zero(vm: &mut Vm, value: Value) -> Result<bool> {
    if let Some(float) = value.as_float() {
        return Ok(float == 0.0);
    }
    Ok(vm
        .try_convert::<Fraction>(value, "Rational", sym!("to_r"))?
        .is_some_and(|fraction| fraction.numerator.is_zero()))
}

/// Converts the real part, if there is no other.
fn convert(vm: &mut Vm, this: Complex, class: &str, name: Symbol, arguments: &[Value]) -> Result {
    if is_exact_zero(vm, this.imaginary)? || (name == sym!("to_r") && is_rational_zero(vm, this.imaginary)?) {
        return vm.call(this.real, name, arguments);
    }
    let shown = spell(vm, this, Vm::stringify)?;
    Err(vm.range_error(format!("can't convert {shown} into {class}")))
}

#[method(Complex, "to_i")]
fn to_i(vm: &mut Vm, this: Complex) -> Result {
    convert(vm, this, "Integer", sym!("to_i"), &[])
}

#[method(Complex, "to_f")]
fn to_f(vm: &mut Vm, this: Complex) -> Result {
    convert(vm, this, "Float", sym!("to_f"), &[])
}

#[method(Complex, "to_r")]
fn to_r(vm: &mut Vm, this: Complex) -> Result {
    convert(vm, this, "Rational", sym!("to_r"), &[])
}

#[method(Complex, "rationalize")]
fn rationalize(vm: &mut Vm, this: Complex, tolerance: Option<Value>) -> Result {
    convert(vm, this, "Rational", sym!("rationalize"), tolerance.as_slice())
}
