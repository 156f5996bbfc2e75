//! The numeric directives of `format`.

use std::fmt::NumBuffer;
use std::io::Write;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use jrun_vm::prelude::*;

use super::tie::{self, Cut};
use super::{Buffer, Specification};

/// A number in parts, before it is padded.
#[derive(Default)]
struct Numeral {
    is_negative: bool,
    prefix: &'static str,
    /// Whether it is in two's complement, so that the highest digit repeats without end.
    endless_digit: Option<u8>,
    digits: Buffer,
}

impl Numeral {
    /// Pads the digits to `least_digits`, and the whole to the width.
    fn pad(self, specification: Specification, least_digits: usize) -> Buffer {
        let sign = if self.is_negative { Some(b'-') } else { specification.sign };
        let dots = if self.endless_digit.is_some() { ".." } else { "" };
        let zeros = least_digits.saturating_sub(dots.len() + self.digits.len());
        let length = sign.iter().len() + self.prefix.len() + dots.len() + zeros + self.digits.len();
        let missing = specification.width.unwrap_or(0).saturating_sub(length);
        let (before, zeros, after) = match specification {
            Specification { left: true, .. } => (0, zeros, missing),
            Specification { zero: true, .. } => (0, zeros + missing, 0),
            _ => (missing, zeros, 0),
        };
        if before + zeros + after == 0 && length == self.digits.len() {
            return self.digits;
        }
        let (mut output, mut at) = (Buffer::from_iter(std::iter::repeat_n(b' ', length + missing)), before);
        for part in
            [sign.as_slice(), self.prefix.as_bytes(), dots.as_bytes()].into_iter().filter(|part| !part.is_empty())
        {
            output[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        }
        output[at..at + zeros].fill(self.endless_digit.unwrap_or(b'0'));
        output[at + zeros..length + missing - after].copy_from_slice(&self.digits);
        output
    }
}

/// Lets `write!` append to a buffer.
struct Appender<'a>(&'a mut Buffer);

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn render(text: std::fmt::Arguments<'_>) -> Buffer {
    let mut buffer = Buffer::new();
    drop(Appender(&mut buffer).write_fmt(text));
    buffer
}

pub fn format(vm: &mut Vm, value: Value, letter: u8, specification: Specification) -> Result<Buffer> {
    let kernel = vm.classes().kernel.value();
    let mut output = match letter.to_ascii_lowercase() {
        b'f' if value.is_integer() || vm.rational_parts(value).is_some() => exact_fraction(vm, value, specification),
        letter @ (b'f' | b'e' | b'g' | b'a') => {
            let number = f64::exactly(vm, value)
                .map_or_else(|| vm.call(kernel, sym!("Float"), &[value]).and_then(|float| vm.coerce(float)), Ok)?;
            if !number.is_finite() {
                let digits = Buffer::from(if number.is_nan() { b"NaN" } else { b"Inf" });
                return Ok(Numeral { is_negative: number < 0.0, digits, ..Numeral::default() }
                    .pad(Specification { zero: false, ..specification }, 0));
            }
            float(number, letter, specification)
        }
        letter => {
            let value = if value.is_integer() { value } else { vm.call(kernel, sym!("Integer"), &[value])? };
            integer(value, letter, specification)
        }
    };
    if letter.is_ascii_uppercase() {
        output.make_ascii_uppercase();
    }
    Ok(output)
}

fn integer(value: Value, letter: u8, specification: Specification) -> Buffer {
    let (radix, prefix) = match letter {
        b'x' => (16, "0x"),
        b'o' => (8, "0"),
        b'b' => (2, "0b"),
        _ => (10, ""),
    };
    let mut numeral = Numeral::default();
    match value.as_fixnum() {
        Some(number) if radix == 10 => {
            (numeral.is_negative, numeral.digits) =
                (number < 0, number.unsigned_abs().format_into(&mut NumBuffer::new()).as_bytes().into())
        }
        Some(number @ 0..) if radix == 16 => numeral.digits = render(format_args!("{number:x}")),
        _ => {
            let number = value.to_big().unwrap_or_default();
            let (is_negative, mut magnitude) = (number < IBig::ZERO, number.unsigned_abs());
            if is_negative && radix != 10 && specification.sign.is_none() {
                let digit_bits = u32::ilog2(radix) as usize;
                magnitude = (UBig::ONE << ((magnitude.bit_len() / digit_bits + 2) * digit_bits)) - magnitude;
                numeral.endless_digit = char::from_digit(radix - 1, radix).map(|digit| digit as u8);
            }
            numeral.is_negative = is_negative && numeral.endless_digit.is_none();
            numeral.digits = render(format_args!("{}", magnitude.in_radix(radix as _)));
            let repeats = numeral.digits.iter().take_while(|&&digit| Some(digit) == numeral.endless_digit).count();
            numeral.digits.drain(..repeats.saturating_sub(1));
        }
    }
    let (is_zero, least_digits) = (numeral.digits[..] == *b"0", specification.precision.unwrap_or(0));
    let starts_with_zero = radix == 8 && (numeral.endless_digit.is_some() || least_digits > numeral.digits.len());
    if specification.alternate && !is_zero && !starts_with_zero {
        numeral.prefix = prefix;
    }
    if is_zero && specification.precision == Some(0) && !(specification.alternate && radix == 8) {
        numeral.digits.clear();
    }
    numeral.pad(
        Specification { zero: specification.zero && specification.precision.is_none(), ..specification },
        least_digits,
    )
}

/// `%f` of an Integer or a Rational, which loses nothing.
fn exact_fraction(heap: &Heap, value: Value, specification: Specification) -> Buffer {
    let (numerator, denominator) = heap.rational_parts(value).unwrap_or((value, Value::fixnum(1)));
    let [numerator, denominator] = [numerator, denominator].map(|part| part.to_big().unwrap_or(IBig::ONE));
    let (is_negative, precision, denominator) =
        (numerator < IBig::ZERO, specification.precision.unwrap_or(6), denominator.unsigned_abs());
    let scaled = (numerator.unsigned_abs() * UBig::from(10u8).pow(precision) + (&denominator >> 1)) / denominator;
    let digits = with_point(scaled.to_string().as_bytes(), precision);
    Numeral { is_negative, digits, ..Numeral::default() }.pad(specification, 0)
}

/// No Float has more digits than this, and Rust takes no precision of any size.
const MOST_DIGITS: usize = 1100;

/// `number * 10^precision`, rounded half to even, where that takes only machine arithmetic.
fn scaled(number: f64, precision: usize) -> Option<u64> {
    let shift = 1075u32
        .checked_sub((number.to_bits() >> 52) as u32)
        .filter(|shift| (1..128).contains(shift) && precision <= 19)?;
    let exact = u128::from(number.to_bits() & ((1 << 52) - 1) | 1 << 52) * u128::from(10u64.pow(precision as u32));
    ((exact + (1 << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift).try_into().ok()
}

/// Puts a point in front of the last `precision` digits.
fn with_point(digits: &[u8], precision: usize) -> Buffer {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(precision));
    let mut text = Buffer::from(if whole.is_empty() { b"0" } else { whole });
    text.extend((precision > 0).then_some(b'.'));
    text.resize(text.len() + precision - fraction.len(), b'0');
    text.extend(fraction);
    text
}

fn fixed(number: f64, precision: usize) -> Buffer {
    let tie = tie::round(number, Cut::AfterPoint(precision)).map(|(digits, _)| digits);
    if let Some(scaled) = tie.or_else(|| scaled(number, precision)) {
        return with_point(scaled.format_into(&mut NumBuffer::new()).as_bytes(), precision);
    }
    let mut digits = render(format_args!("{number:.*}", precision.min(MOST_DIGITS)));
    digits.resize(digits.len() + precision.saturating_sub(MOST_DIGITS), b'0');
    digits
}

/// The digits of a number that is not negative, as `%e` rounds them, and the decimal exponent.
pub fn scientific(number: f64, precision: usize) -> (Buffer, i32) {
    if let Some((digits, exponent)) = tie::round(number, Cut::AfterFirstDigit(precision)) {
        let carries = digits.checked_ilog10() > Some(precision as u32);
        let digits = if carries { digits / 10 } else { digits };
        return (
            with_point(digits.format_into(&mut NumBuffer::new()).as_bytes(), precision),
            exponent + i32::from(carries),
        );
    }
    let guess = number.log10().floor() as i32;
    let digits = precision.checked_add_signed(-(guess as isize)).and_then(|places| scaled(number, places));
    // Digits that are exactly a power of ten may have been rounded up from a wrong guess.
    if let Some(digits) = digits.filter(|&digits| {
        digits > 1 && (digits - 1).ilog10() as usize == precision && digits.ilog10() as usize == precision
    }) {
        return (with_point(digits.format_into(&mut NumBuffer::new()).as_bytes(), precision), guess);
    }
    let text = format!("{number:.*e}", precision.min(MOST_DIGITS));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (
        digits.bytes().chain(std::iter::repeat_n(b'0', precision.saturating_sub(MOST_DIGITS))).collect(),
        exponent.parse().unwrap_or(0),
    )
}

/// The digits and the binary exponent.
fn hexadecimal(number: f64, precision: Option<usize>) -> (Buffer, i32) {
    if number == 0.0 {
        return (fixed(0.0, precision.unwrap_or(0)), 0);
    }
    let (bits, scale) =
        if number.is_subnormal() { ((number * 2f64.powi(64)).to_bits(), 64) } else { (number.to_bits(), 0) };
    let (mut mantissa, mut exponent) = (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52) as i32 - 1023 - scale);
    if let Some(dropped @ 1..) = precision.map(|precision| 4 * 13usize.saturating_sub(precision)) {
        mantissa = (mantissa + (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped << dropped;
    }
    if mantissa >> 53 != 0 {
        (mantissa, exponent) = (mantissa >> 1, exponent + 1);
    }
    let mut digits = render(format_args!("1.{:013x}", mantissa & ((1 << 52) - 1)));
    match precision {
        Some(precision) => digits.resize(if precision == 0 { 1 } else { precision + 2 }, b'0'),
        None => trim_fraction(&mut digits),
    }
    (digits, exponent)
}

fn trim_fraction(digits: &mut Buffer) {
    while digits.contains(&b'.') && matches!(digits.last(), Some(b'0' | b'.')) {
        digits.pop();
    }
}

fn float(number: f64, letter: u8, specification: Specification) -> Buffer {
    let (magnitude, precision) = (number.abs(), specification.precision.unwrap_or(6));
    let with_exponent = |(digits, exponent): (Buffer, i32)| (digits, Some(exponent));
    let (mut digits, exponent) = match letter {
        b'f' => (fixed(magnitude, precision), None),
        b'e' => with_exponent(scientific(magnitude, precision)),
        b'a' => with_exponent(hexadecimal(magnitude, specification.precision)),
        _ => match scientific(magnitude, precision.max(1) - 1) {
            (mut digits, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                digits.retain(|&byte| byte != b'.');
                (with_point(&digits, (precision.max(1) as i64 - 1 - i64::from(exponent)) as usize), None)
            }
            parts => with_exponent(parts),
        },
    };
    if specification.alternate && !digits.contains(&b'.') {
        digits.push(b'.');
    } else if letter == b'g' && !specification.alternate {
        trim_fraction(&mut digits);
    }
    digits.extend(exponent.into_iter().flat_map(|exponent| {
        if letter == b'a' { render(format_args!("p{exponent:+}")) } else { render(format_args!("e{exponent:+03}")) }
    }));
    Numeral {
        is_negative: number.is_sign_negative(),
        prefix: if letter == b'a' { "0x" } else { "" },
        endless_digit: None,
        digits,
    }
    .pad(specification, 0)
}
