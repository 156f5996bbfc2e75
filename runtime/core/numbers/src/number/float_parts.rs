//! Taking a Float apart into a mantissa and a power of two, and putting it together.

use jrun_os::math as c;
use jrun_vm::prelude::*;

use super::float_text::to_text;

#[cold]
fn domain_error(heap: &Heap, number: f64) -> Error {
    heap.error(heap.classes().float_domain_error, to_text(number))
}

/// A whole mantissa of 53 bits, and the power of two that it is multiplied by.
pub fn decompose(heap: &Heap, number: f64) -> Result<(i64, i32)> {
    if !number.is_finite() {
        return Err(domain_error(heap, number));
    }
    let (fraction, exponent) = split_exponent(number);
    Ok(((fraction * (1u64 << f64::MANTISSA_DIGITS) as f64) as i64, exponent - f64::MANTISSA_DIGITS as i32))
}

/// A fraction of magnitude in `0.5..1`, and the power of two that it is multiplied by.
pub(crate) fn split_exponent(number: f64) -> (f64, i32) {
    let mut exponent = 0;
    (c::frexp(number, &mut exponent), exponent)
}

pub(crate) fn scale_by_power_of_two(number: f64, exponent: i64) -> f64 {
    c::ldexp(number, exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}
