//! Powers of big Integers, with polls between their long multiplications.

use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};
use jrun_vm::prelude::*;

/// A power of this many bits takes a few milliseconds.
pub const BRIEF_BITS: u64 = 1 << 20;

/// `base` is not zero.
pub fn power(base: &IBig, exponent: u64, mut poll: impl FnMut() -> Result<()>) -> Result<IBig> {
    let twos = base.trailing_zeros().unwrap_or(0);
    let get_root_bits = |halvings: u32| (base.bit_len() - twos) as u64 * (exponent >> halvings >> 1);
    let squarings = (0..u64::BITS).take_while(|&halvings| get_root_bits(halvings) >= BRIEF_BITS).count();
    if squarings == 0 || base.bit_len() <= twos + 1 {
        return Ok(base.pow(exponent as usize));
    }
    let odd = base >> twos;
    let mut power = odd.pow((exponent >> squarings) as usize);
    for bit in (0..squarings).rev() {
        poll()?;
        power = power.sqr().into();
        if exponent >> bit & 1 == 1 {
            power *= &odd;
        }
    }
    Ok(power << (twos * exponent as usize))
}

/// `modulus` is more than one.
pub fn modular_power(vm: &mut Vm, base: IBig, exponent: UBig, modulus: UBig) -> Result<UBig> {
    const WINDOW: usize = 5;
    let is_brief = exponent.bit_len().saturating_mul(modulus.bit_len().div_ceil(64).pow(2)) < 1 << 25;
    let ring = ConstDivisor::new(modulus);
    let base = ring.reduce(base);
    if is_brief {
        return Ok(base.pow(&exponent).residue());
    }
    let (mut power, mut table) = (ring.reduce(1u8), vec![ring.reduce(1u8)]);
    for window in (0..exponent.bit_len().div_ceil(WINDOW)).rev() {
        let mut digit = 0;
        for bit in (0..WINDOW).rev() {
            vm.poll()?;
            (power, digit) = (power.sqr(), digit * 2 + usize::from(exponent.bit(window * WINDOW + bit)));
        }
        while table.len() <= digit {
            table.push(&table[table.len() - 1] * &base);
        }
        power *= &table[digit];
    }
    Ok(power.residue())
}
