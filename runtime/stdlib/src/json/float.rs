//! Floats as CRuby's JSON writes them. It uses Loitsch's Grisu2, whose digits always read back as the same number but
//! are now and then not the shortest, so the same algorithm is needed for the same text.

use std::fmt::NumBuffer;
use std::io::Write;
use std::sync::OnceLock;

use dashu_int::UBig;
use dashu_int::ops::BitTest;

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;

/// One of every eighth power of ten, as a rounded 64-bit mantissa and a binary exponent.
fn cached_power(index: i32) -> (u64, i32) {
    static POWERS: [OnceLock<(u64, i32)>; 87] = [const { OnceLock::new() }; 87];
    *POWERS[index as usize].get_or_init(|| {
        const SCALE: usize = 1400;
        let exponent = FIRST_POWER + index * POWER_STEP;
        let power = UBig::from(10u8).pow(exponent.unsigned_abs() as usize);
        let scaled = if exponent < 0 { (UBig::ONE << SCALE) / power } else { power << SCALE };
        let dropped = scaled.bit_len() - 64;
        (u64::try_from(((scaled >> (dropped - 1)) + 1u8) >> 1).unwrap_or(u64::MAX), dropped as i32 - SCALE as i32)
    })
}

/// The digits of a positive, finite number as an integer, and the power of ten that it is multiplied by.
fn grisu(number: f64) -> (u64, i32) {
    let (fraction, biased) = (number.to_bits() & ((1 << 52) - 1), (number.to_bits() >> 52) as i32);
    let (mantissa, exponent) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    // The number, and the points halfway to its neighbours, with the upper one filling 64 bits.
    let shift = mantissa.leading_zeros();
    let (middle, half_step, exponent) = (mantissa << shift, 1 << (shift - 1), exponent - shift as i32);
    let bounds = [middle - if mantissa == 1 << 52 { half_step / 2 } else { half_step }, middle, middle + half_step];
    let mut index = ((f64::from(-(exponent + 87)) * std::f64::consts::LOG10_2) as i32 - FIRST_POWER) / POWER_STEP;
    let (power, fraction_bits) = loop {
        let (power, power_exponent) = cached_power(index);
        match exponent + power_exponent + 64 {
            ..-60 => index += 1,
            -31.. => index -= 1,
            fitting => break (power, -fitting),
        }
    };
    let scale = |bound: u64| ((u128::from(bound) * u128::from(power) + (1 << 63)) >> 64) as u64;
    let (lower, middle, upper) = (scale(bounds[0]) + 1, scale(bounds[1]), scale(bounds[2]) - 1);
    let (mut slack, mut distance, mut unit) = (upper - lower, upper - middle, 1 << fraction_bits);
    let (mut digits, mut rest, mut place) = (upper >> fraction_bits, upper & (unit - 1), 0);
    if rest <= slack {
        // The whole part alone is close enough: drop digits from it for as long as that stays so.
        while digits >= 10 && rest + digits % 10 * unit <= slack {
            (digits, rest, unit, place) = (digits / 10, rest + digits % 10 * unit, unit * 10, place + 1);
        }
    } else {
        while rest >= slack {
            (digits, rest) = (digits * 10 + ((rest * 10) >> fraction_bits), (rest * 10) & (unit - 1));
            (slack, distance, place) = (slack * 10, distance * 10, place - 1);
        }
    }
    while rest < distance
        && slack - rest >= unit
        && (rest + unit < distance || distance - rest > rest + unit - distance)
    {
        (digits, rest) = (digits - 1, rest + unit);
    }
    (digits, place - (FIRST_POWER + index * POWER_STEP))
}

/// Appends a finite number.
pub fn push(output: &mut Vec<u8>, number: f64) {
    output.extend(number.is_sign_negative().then_some(b'-'));
    let (digits, scale) = if number == 0.0 { (0, 0) } else { grisu(number.abs()) };
    let mut buffer = NumBuffer::new();
    let digits = digits.format_into(&mut buffer).as_bytes();
    let (point, zeros) = (digits.len() as i32 + scale, |count: i32| std::iter::repeat_n(&b'0', count as usize));
    if scale >= 0 && point <= 15 {
        output.extend(digits.iter().chain(zeros(scale)).chain(b".0"));
    } else if scale >= 0 || (scale <= -7 && (point - 1).abs() >= 10) {
        output.extend(digits[..1].iter().chain(if digits.len() > 1 { &b"."[..] } else { b"" }).chain(&digits[1..]));
        drop(write!(output, "e{:+}", point - 1));
    } else if point <= 0 {
        output.extend(b"0.".iter().chain(zeros(-point)).chain(digits));
    } else {
        let (whole, fraction) = digits.split_at(point as usize);
        output.extend_from_slice(whole);
        output.push(b'.');
        output.extend_from_slice(fraction);
    }
}
