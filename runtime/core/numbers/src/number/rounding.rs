//! The ways to round, for each kind of real number.

use std::cmp::Ordering;

use jrun_vm::prelude::*;

use super::{Fraction, Int};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Floor,
    Ceiling,
    Truncate,
    HalfUp,
    HalfDown,
    HalfEven,
}

impl Rounding {
    /// What the keyword `half:` asks for.
    #[inline]
    pub(crate) fn from_keywords(vm: &mut Vm, keywords: Keywords) -> Result<Self> {
        if keywords.0.is_none() {
            return Ok(Self::HalfUp);
        }
        let Some(half) = keywords.take(vm, [sym!("half")])?[0].and_then(Value::non_nil) else {
            return Ok(Self::HalfUp);
        };
        let name = match half.as_symbol() {
            Some(symbol) => Some(RString::from_symbol(vm, symbol)),
            None => vm.try_string(half)?,
        };
        match name
            .map(|name| crate::parse::scan(vm, name))
            .transpose()?
            .map(|name| name.0.to_ascii_lowercase())
            .as_deref()
        {
            Some(b"up") => Ok(Self::HalfUp),
            Some(b"down") => Ok(Self::HalfDown),
            Some(b"even") => Ok(Self::HalfEven),
            _ => {
                let shown = vm.stringify(half)?;
                Err(vm.argument_error(format!("invalid rounding mode: {}", shown.text(vm))))
            }
        }
    }

    /// `dividend / divisor`, rounded. The divisor is positive.
    pub fn quotient(self, heap: &Heap, dividend: Int, divisor: Int) -> Int {
        let (floor, rest) = dividend.divmod(heap, divisor);
        let goes_up = match self {
            _ if rest.is_zero() => false,
            Self::Floor => false,
            Self::Ceiling => true,
            Self::Truncate => dividend.is_negative(),
            _ => match rest.add(heap, rest).cmp(&divisor) {
                Ordering::Equal if self == Self::HalfEven => floor.is_odd(),
                Ordering::Equal => dividend.is_negative() == (self == Self::HalfDown),
                order => order.is_gt(),
            },
        };
        if goes_up { floor.add(heap, Int::ONE) } else { floor }
    }

    #[inline]
    pub fn integer(self, heap: &Heap, number: Int, digits: i32) -> Result<Int> {
        if digits >= 0 {
            return Ok(number);
        }
        let leaves_zero = self == if number.is_negative() { Self::Floor } else { Self::Ceiling };
        if number.is_zero() || (!leaves_zero && digits.unsigned_abs() as usize > number.magnitude_bits()) {
            return Ok(Int::ZERO);
        }
        let unit = Int::power_of_ten(heap, digits.unsigned_abs().into())?;
        Ok(self.quotient(heap, number, unit).multiply(heap, unit))
    }

    pub fn fraction(self, heap: &Heap, number: Fraction, digits: i64) -> Result<Fraction> {
        let scale = Fraction::from(Int::small(10)).power(heap, Int::new(heap, digits))?;
        let scaled = number.multiply(heap, scale);
        Ok(Fraction::from(self.quotient(heap, scaled.numerator, scaled.denominator))
            .multiply(heap, scale.reciprocal(heap)?))
    }

    #[inline(always)]
    fn whole_float(self, number: f64) -> f64 {
        match self {
            Self::Floor => number.floor(),
            Self::Ceiling => number.ceil(),
            Self::Truncate => number.trunc(),
            Self::HalfDown if number.fract().abs() == 0.5 => number.trunc(),
            Self::HalfUp | Self::HalfDown => number.round(),
            Self::HalfEven => number.round_ties_even(),
        }
    }

    /// An Integer unless `digits` is positive.
    #[inline(always)]
    pub fn float(self, heap: &Heap, number: f64, digits: i32) -> Result {
        match digits {
            0 => Int::from_f64(heap, self.whole_float(number)).map(Int::value),
            1.. => Ok(heap.float(self.decimals(heap, number, digits)?)),
            _ => {
                let first = if matches!(self, Self::Floor | Self::Ceiling) { self } else { Self::Truncate };
                self.integer(heap, Int::from_f64(heap, first.whole_float(number))?, digits).map(Int::value)
            }
        }
    }

    fn decimals(self, heap: &Heap, number: f64, digits: i32) -> Result<f64> {
        const SIGNIFICANT_DIGITS: i32 = 17;
        const MOST_SCALED_EXACTLY: i32 = 14;
        let exponent = super::float_parts::split_exponent(number).1;
        let (least_magnitude, most_magnitude) =
            if exponent > 0 { (exponent / 4, exponent / 3 + 1) } else { (exponent / 3 - 1, exponent / 4) };
        if number == 0.0 || !number.is_finite() || digits >= SIGNIFICANT_DIGITS - least_magnitude {
            return Ok(number);
        }
        if digits < -most_magnitude && self != if number < 0.0 { Self::Floor } else { Self::Ceiling } {
            return Ok(0.0);
        }
        if digits > MOST_SCALED_EXACTLY {
            return Ok(self.fraction(heap, Fraction::from_f64(heap, number)?, digits.into())?.to_f64());
        }
        // Scaling may round across a boundary, so each candidate is checked against the number itself.
        let (scale, size) = (10f64.powi(digits), number.abs());
        let scaled = size * scale;
        let whole = match self {
            Self::HalfUp => scaled.round() + f64::from((scaled.round() + 0.5) / scale <= size),
            Self::HalfDown => scaled.round() - f64::from((scaled.round() - 0.5) / scale >= size),
            Self::HalfEven if (scaled.trunc() + 0.5) / scale == size => scaled.trunc() + scaled.trunc() % 2.0,
            Self::HalfEven => scaled.round(),
            // CRuby does not check a result that it has rounded upward.
            Self::Ceiling | Self::Truncate if number < 0.0 => scaled.floor(),
            Self::Ceiling => scaled.ceil(),
            _ if number < 0.0 => scaled.ceil() - f64::from((scaled.ceil() - 1.0) / scale >= size),
            _ => scaled.floor() + f64::from((scaled.floor() + 1.0) / scale <= size),
        };
        Ok((whole / scale).copysign(number))
    }
}
