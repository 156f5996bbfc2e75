//! Reading numbers from text, and the methods of String that do so.

use dashu_int::IBig;
use jrun_vm::prelude::*;

use crate::number::float_parts::scale_by_power_of_two;
use crate::{Fraction, Int};

/// A larger exponent is read as this one. Its negation underflows to zero, also in a Rational.
const MAX_EXPONENT: i64 = 1 << 60;

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub struct Scanner<'a>(pub &'a [u8]);

/// The parts of a decimal such as `1_000.5e-3`, with their underscores.
struct Decimal<'a> {
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
    text: &'a [u8],
}

fn digit_value(byte: u8, radix: u32) -> Option<u32> {
    char::from(byte).to_digit(radix)
}

fn without_underscores(digits: &[u8]) -> String {
    digits.iter().filter(|&&byte| byte != b'_').map(|&byte| char::from(byte)).collect()
}

#[inline]
fn digits_to_integer(heap: &Heap, digits: &[u8], radix: u32) -> Int {
    let mut values = digits.iter().filter_map(|&byte| digit_value(byte, radix));
    match values.try_fold(0i64, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into())) {
        Some(number) => Int::new(heap, number),
        None => Int::from_big(heap, IBig::from_str_radix(&without_underscores(digits), radix).unwrap_or_default()),
    }
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn skip_spaces(&mut self) -> &mut Self {
        while let [b' ' | b'\t'..=b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
        self
    }

    /// Whether only white space is left.
    pub fn is_finished(&mut self) -> bool {
        self.skip_spaces().0.is_empty()
    }

    /// Takes the next byte if it is one of `choices`.
    #[inline]
    pub fn take(&mut self, choices: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| choices.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    /// Takes a sign, and tells whether it was a minus.
    #[inline]
    pub fn sign(&mut self) -> bool {
        self.take(b"+-") == Some(b'-')
    }

    /// Reads with `read`, but consumes nothing if that fails.
    #[inline]
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// One or more digits, with single underscores between them.
    #[inline]
    fn digits(&mut self, radix: u32) -> Option<&'a [u8]> {
        let is_digit = |at: usize| self.0.get(at).is_some_and(|&byte| digit_value(byte, radix).is_some());
        let mut length = 0;
        while is_digit(length) || (length > 0 && self.0.get(length) == Some(&b'_') && is_digit(length + 1)) {
            length += 1;
        }
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        (length > 0).then_some(digits)
    }

    /// A `radix` that is not positive lets a prefix choose, and its negation is the default.
    #[inline]
    pub fn integer(&mut self, heap: &Heap, radix: i32) -> Option<Int> {
        let is_negative = self.skip_spaces().sign();
        let prefixed = match self.0 {
            [b'0', b'x' | b'X', ..] => 16,
            [b'0', b'b' | b'B', ..] => 2,
            [b'0', b'o' | b'O', ..] => 8,
            [b'0', b'd' | b'D', ..] => 10,
            _ => 0,
        };
        let radix = match radix {
            _ if prefixed != 0 && (radix <= 0 || radix == prefixed) => {
                self.0 = &self.0[2..];
                prefixed
            }
            ..=0 if self.0.starts_with(b"0") => 8,
            -1 | 0 => 10,
            _ => radix.abs(),
        } as u32;
        let magnitude = digits_to_integer(heap, self.digits(radix)?, radix);
        Some(if is_negative { magnitude.negate(heap) } else { magnitude })
    }

    fn exponent(&mut self, markers: &[u8]) -> Option<i64> {
        self.attempt(|scanner| {
            scanner.take(markers)?;
            let is_negative = scanner.sign();
            let values = scanner.digits(10)?.iter().filter_map(|&byte| digit_value(byte, 10));
            let size =
                values.fold(0i64, |sum, digit| sum.saturating_mul(10).saturating_add(digit.into())).min(MAX_EXPONENT);
            Some(if is_negative { -size } else { size })
        })
    }

    /// The digits on both sides of a point, of which one side may have none.
    fn mantissa(&mut self, radix: u32) -> Option<(&'a [u8], &'a [u8])> {
        self.attempt(|scanner| {
            let whole = scanner.digits(radix);
            let fraction = scanner.take(b".").and_then(|_| scanner.digits(radix));
            whole.or(fraction).map(|_| (whole.unwrap_or_default(), fraction.unwrap_or_default()))
        })
    }

    fn decimal(&mut self) -> Option<Decimal<'a>> {
        let start = self.0;
        let (whole, fraction) = self.mantissa(10)?;
        let exponent = self.exponent(b"eE").unwrap_or(0);
        Some(Decimal { whole, fraction, exponent, text: &start[..start.len() - self.0.len()] })
    }

    fn hexadecimal_float(&mut self, heap: &Heap) -> Option<f64> {
        self.take(b"0").and_then(|_| self.take(b"xX"))?;
        let (whole, fraction) = self.mantissa(16)?;
        let exponent = self.exponent(b"pP").unwrap_or(0) - 4 * without_underscores(fraction).len() as i64;
        let mantissa = digits_to_integer(heap, &[whole, fraction].concat(), 16);
        let excess = (mantissa.magnitude_bits() as i64 - 1000).max(0);
        Some(scale_by_power_of_two(mantissa.shift(heap, -excess).ok()?.to_f64(), exponent + excess))
    }

    pub fn float(&mut self, heap: &Heap, allows_hexadecimal: bool) -> Option<f64> {
        let is_negative = self.skip_spaces().sign();
        let hexadecimal =
            if allows_hexadecimal { self.attempt(|scanner| scanner.hexadecimal_float(heap)) } else { None };
        let magnitude = hexadecimal.or_else(|| self.decimal()?.to_f64())?;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    /// A fraction without a sign, such as `1.5e3/4`.
    fn fraction(&mut self, heap: &Heap) -> Option<Result<Fraction>> {
        let start = self.0;
        let mut numerator = self.decimal()?;
        if numerator.has_bare_point() {
            (self.0, numerator.exponent) = (&start[numerator.whole.len() + 1..], 0);
        }
        let denominator = self.attempt(|scanner| scanner.take(b"/").and_then(|_| scanner.decimal()));
        Some(numerator.to_fraction(heap).and_then(|numerator| match denominator {
            Some(denominator) => Ok(numerator.multiply(heap, denominator.to_fraction(heap)?.reciprocal(heap)?)),
            None => Ok(numerator),
        }))
    }

    pub fn rational(&mut self, heap: &Heap) -> Option<Result<Fraction>> {
        let is_negative = self.skip_spaces().sign();
        Some(self.fraction(heap)?.map(|magnitude| if is_negative { magnitude.negate(heap) } else { magnitude }))
    }

    /// A part of a Complex, whose spelling decides its class.
    pub fn real(&mut self, heap: &Heap) -> Option<Result> {
        self.attempt(|scanner| {
            let mut ahead = *scanner;
            ahead.sign();
            let decimal = ahead.decimal()?;
            if ahead.take(b"/").and_then(|_| ahead.digits(10)).is_some() {
                let text = &scanner.0[..scanner.0.len() - ahead.0.len()];
                *scanner = ahead;
                Some(Scanner(text).rational(heap)?.into_value(heap))
            } else if decimal.text.len() == decimal.whole.len() || decimal.has_bare_point() {
                Some(scanner.integer(heap, 10).into_value(heap))
            } else {
                Some(scanner.float(heap, false).into_value(heap))
            }
        })
    }
}

impl Decimal<'_> {
    /// Whether it has a point with no digit after it, as in `1.e2`. Only a Float goes on after that.
    fn has_bare_point(&self) -> bool {
        self.fraction.is_empty() && self.text.get(self.whole.len()) == Some(&b'.')
    }

    fn to_f64(&self) -> Option<f64> {
        str::from_utf8(self.text).ok()?.parse().or_else(|_| without_underscores(self.text).parse()).ok()
    }

    fn to_fraction(&self, heap: &Heap) -> Result<Fraction> {
        if self.exponent == -MAX_EXPONENT {
            return Ok(Int::ZERO.into());
        }
        let digits = Fraction::from(digits_to_integer(heap, &[self.whole, self.fraction].concat(), 10));
        let exponent = if digits.numerator.is_zero() {
            0
        } else {
            self.exponent - without_underscores(self.fraction).len() as i64
        };
        Ok(digits.multiply(heap, Fraction::from(Int::small(10)).power(heap, Int::new(heap, exponent))?))
    }
}

/// A scanner for a String, whose encoding must be compatible with ASCII.
#[inline]
pub fn scan(heap: &Heap, string: RString) -> Result<Scanner<'_>> {
    if string.encoding().is_ascii_compatible() {
        return Ok(Scanner(string.bytes(heap)));
    }
    Err(heap.error(
        heap.classes().compatibility_error,
        format!("ASCII incompatible encoding: {}", string.encoding().name()),
    ))
}

pub(crate) fn check_radix(heap: &Heap, radix: i32) -> Result<i32> {
    match radix {
        -36..=0 | 2..=36 => Ok(radix),
        _ => Err(heap.argument_error(format!("invalid radix {}", radix.unsigned_abs()))),
    }
}

#[inline]
fn leading_integer(heap: &Heap, string: RString, radix: i32) -> Result<Int> {
    Ok(scan(heap, string)?.integer(heap, radix).unwrap_or(Int::ZERO))
}

#[method(String, "to_i", effect = reads)]
fn to_i(heap: &Heap, this: RString, radix: Option<i32>) -> Result<Int> {
    match radix.unwrap_or(10) {
        radix @ ..0 => Err(heap.argument_error(format!("invalid radix {radix}"))),
        radix => leading_integer(heap, this, check_radix(heap, radix)?),
    }
}

#[method(String, "hex", effect = reads)]
fn hex(heap: &Heap, this: RString) -> Result<Int> {
    leading_integer(heap, this, 16)
}

#[method(String, "oct", effect = reads)]
fn oct(heap: &Heap, this: RString) -> Result<Int> {
    leading_integer(heap, this, -8)
}

#[method(String, "to_f", effect = reads)]
fn to_f(heap: &Heap, this: RString) -> Result<f64> {
    Ok(scan(heap, this)?.float(heap, false).unwrap_or(0.0))
}

#[method(String, "to_r")]
fn to_r(heap: &Heap, this: RString) -> Result<Fraction> {
    scan(heap, this)?.rational(heap).unwrap_or(Ok(Int::ZERO.into()))
}
