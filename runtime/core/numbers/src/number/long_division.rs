//! Division of Integers with millions of digits, in steps with a safepoint between them.
//!
//! The steps are those of Burnikel and Ziegler's recursive division.

use dashu_int::ops::{Abs, BitTest, DivRem};
use dashu_int::{IBig, UBig};
use jrun_vm::prelude::*;

/// A division takes a few milliseconds if the divisor or the quotient has at most this many bits.
const MAX_STEP_BITS: usize = 1 << 21;

/// Returns whether the division takes long enough to need safepoints.
#[inline]
pub fn is_long(dividend_bits: usize, divisor_bits: usize) -> bool {
    divisor_bits.min(dividend_bits.saturating_sub(divisor_bits)) > MAX_STEP_BITS
}

/// Returns the quotient rounded towards zero, and the remainder. Calls `safepoint` between the steps.
pub fn divide(dividend: &IBig, divisor: &IBig, safepoint: &mut dyn FnMut() -> Result<()>) -> Result<(IBig, IBig)> {
    let (quotient, remainder) = divide_positive(dividend.abs(), &divisor.abs(), safepoint)?;
    Ok((quotient * (dividend.sign() * divisor.sign()), remainder * dividend.sign()))
}

/// Returns the high part and the low `bit_count` bits of `number`, which is not negative.
fn split_bits(number: IBig, bit_count: usize) -> (IBig, IBig) {
    let (low, high): (UBig, UBig) = number.into_parts().1.split_bits(bit_count);
    (high.into(), low.into())
}

fn divide_positive(dividend: IBig, divisor: &IBig, safepoint: &mut dyn FnMut() -> Result<()>) -> Result<(IBig, IBig)> {
    safepoint()?;
    if !is_long(dividend.bit_len(), divisor.bit_len()) {
        return Ok(dividend.div_rem(divisor));
    }
    let quotient_bits = dividend.bit_len() - divisor.bit_len();
    if quotient_bits * 3 > divisor.bit_len() * 2 {
        let low_bits = quotient_bits / 128 * 64;
        let (high, low) = split_bits(dividend, low_bits);
        let (high_quotient, remainder) = divide_positive(high, divisor, safepoint)?;
        let (low_quotient, remainder) = divide_positive((remainder << low_bits) + low, divisor, safepoint)?;
        return Ok(((high_quotient << low_bits) + low_quotient, remainder));
    }
    // The leading bits of the divisor, a word more than the quotient has, give a quotient that is at most one too high.
    let low_bits = (divisor.bit_len() - quotient_bits) / 64 * 64 - 64;
    let (high, low) = split_bits(dividend, low_bits);
    let (divisor_high, divisor_low) = split_bits(divisor.clone(), low_bits);
    let (quotient, remainder) = divide_positive(high, &divisor_high, safepoint)?;
    let remainder = (remainder << low_bits) + low - &quotient * &divisor_low;
    Ok(if remainder < IBig::ZERO { (quotient - IBig::ONE, remainder + divisor) } else { (quotient, remainder) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corrects_an_estimate_that_is_too_high() {
        let divisor = (IBig::ONE << (MAX_STEP_BITS * 2)) + (IBig::ONE << MAX_STEP_BITS) - 1u8;
        for quotient_bits in [MAX_STEP_BITS + 64, MAX_STEP_BITS * 5 / 2] {
            let quotient = (IBig::ONE << quotient_bits) - 2u8;
            let remainder = &divisor - 1u8;
            let dividend = &quotient * &divisor + &remainder;
            let mut safepoint_count = 0;
            let result = divide(&-dividend, &divisor, &mut || {
                safepoint_count += 1;
                Ok(())
            });
            assert!(result.ok() == Some((-quotient, -remainder)));
            assert!(safepoint_count > 1);
        }
    }
}
