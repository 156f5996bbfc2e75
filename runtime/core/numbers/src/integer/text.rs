//! The digits of an Integer.

use dashu_int::ops::BitTest;
use jrun_vm::prelude::*;

use super::Int;
use super::decimal::decimal;

/// Writes the digits at the end of `buffer`, and gives them.
#[inline(always)]
fn small_digits(buffer: &mut [u8; 65], number: i64, radix: u64) -> &[u8] {
    let (mut rest, mut start) = (number.unsigned_abs(), buffer.len());
    loop {
        start -= 1;
        buffer[start] = b"0123456789abcdefghijklmnopqrstuvwxyz"[(rest % radix) as usize];
        rest /= radix;
        if rest == 0 {
            break;
        }
    }
    buffer[start - 1] = b'-';
    &buffer[start - usize::from(number < 0)..]
}

#[method(Integer, "to_s", "inspect")]
fn to_s(heap: &Heap, this: Int, radix: Option<i32>) -> Result<RString> {
    let buffer = &mut [0; 65];
    Ok(match (this.as_small(), radix.unwrap_or(10)) {
        (Some(number), 10) => RString::ascii(heap, small_digits(buffer, number, 10)),
        (Some(number), radix @ 2..=36) => RString::ascii(heap, small_digits(buffer, number, radix as u64)),
        (None, 10) => RString::ascii(heap, decimal(&this.big())),
        (None, radix @ 2..=36) => RString::ascii(heap, this.big().in_radix(radix as _).to_string()),
        (_, radix) => return Err(heap.argument_error(format!("invalid radix {radix}"))),
    })
}

/// Taking off one digit at a time would leave a nearly whole copy of `number` behind for each.
fn digits_by_halving(heap: &Heap, number: Int, radix: Int) -> Vec<Int> {
    let squares = std::iter::successors(Some(radix), |&power| (power <= number).then(|| power.multiply(heap, power)));
    let powers: Vec<_> = squares.take_while(|&power| power <= number).collect();
    powers.into_iter().rfold(vec![number], |pieces, power| {
        let halves = pieces.into_iter().map(|piece| piece.divmod(heap, power));
        let mut pieces: Vec<_> = halves.flat_map(|(high, low)| [low, high]).collect();
        pieces.pop_if(|highest| highest.is_zero());
        pieces
    })
}

#[method(Integer, "digits")]
fn digits(heap: &Heap, this: Int, radix: Option<Int>) -> Result<RArray> {
    let radix = radix.unwrap_or(Int::small(10));
    if radix.is_negative() {
        return Err(heap.argument_error("negative radix"));
    } else if radix <= Int::ONE {
        return Err(heap.argument_error(format!("invalid radix {radix}")));
    } else if this.is_negative() {
        return Err(heap.error(crate::math::domain_error_class(heap), "out of domain"));
    }
    if let (None, Some(radix @ ..=36)) = (this.as_small(), radix.as_small()) {
        let text = this.big().in_radix(radix as _).to_string();
        return Ok(RArray::collect(heap, text.chars().rev().map(|digit| digit.to_digit(36))));
    }
    if this.as_small().is_none() && this.big().bit_len() > 2048 {
        return Ok(RArray::collect(heap, digits_by_halving(heap, this, radix)));
    }
    let (digits, mut rest) = (RArray::new(heap), this);
    while !rest.is_zero() || digits.is_empty() {
        let (quotient, digit) = rest.divmod(heap, radix);
        digits.push(heap, digit);
        rest = quotient;
    }
    Ok(digits)
}
