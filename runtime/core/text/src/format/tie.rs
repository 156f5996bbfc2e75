//! Floats that CRuby rounds as ties although they are not.
//!
//! For up to 14 digits it finds them in floating point, with a bound on the error. A remainder within that bound of a
//! half goes to the even digit, so `"%.2f" % 2.675` is `2.68` though the Float lies below 2.675. The same operations are
//! done here, in the same order, since their rounding errors decide the doubtful cases.

const MOST_DIGITS: i32 = 14;

const TENS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

/// Where a number is cut.
#[derive(Clone, Copy)]
pub enum Cut {
    AfterPoint(usize),
    AfterFirstDigit(usize),
}

/// The decimal exponent, or one more.
fn estimate_exponent(number: f64) -> i32 {
    let mut twos = 0;
    let fraction = jrun_os::math::frexp(number, &mut twos);
    #[expect(clippy::approx_constant, reason = "the last digits matter")]
    let estimate =
        (fraction * 2.0 - 1.5) * 0.289529654602168 + 0.1760912590558 + f64::from(twos - 1) * 0.301029995663981;
    let estimate = estimate.floor() as i32;
    estimate - i32::from(TENS.get(estimate as usize).is_some_and(|&power| number < power))
}

/// `number / 10^exponent`, and a count of the roundings in it.
fn normalise(mut number: f64, exponent: i32) -> (f64, f64) {
    let size = exponent.unsigned_abs() as usize;
    let large = [1e16, 1e32, 1e64, 1e128, 1e256].into_iter().enumerate();
    let large = large.filter(|&(bit, _)| size >> (4 + bit) & 1 == 1).map(|(_, power)| power);
    let roundings = f64::from(2 + (size >> 4).count_ones());
    if exponent <= 0 {
        return (large.fold(number * TENS[size % 16], |number, power| number * power), roundings);
    } else if size >= 256 {
        number /= 1e256;
    }
    (number / large.filter(|&power| power < 1e256).fold(TENS[size % 16], |divisor, power| divisor * power), roundings)
}

/// The digits of a positive number up to the cut, rounded to even, and the exponent of the first before that rounding.
/// It is `None` unless the rest counts as a half.
#[inline]
pub fn round(number: f64, cut: Cut) -> Option<(u64, i32)> {
    // Most numbers are nowhere near.
    if let Cut::AfterPoint(places @ ..23) = cut {
        let scaled = number * TENS[places];
        ((scaled - (scaled as u64) as f64 - 0.5).abs() <= scaled * 1e-13).then_some(())?;
    }
    let mut exponent = (number > 0.0).then(|| estimate_exponent(number))?;
    let count = |exponent: i32| {
        let count = match cut {
            Cut::AfterPoint(places) => i32::try_from(places).ok()?.checked_add(exponent + 1)?,
            Cut::AfterFirstDigit(places) => i32::try_from(places).ok()?.checked_add(1)?,
        };
        Some(count).filter(|count| (1..=MOST_DIGITS).contains(count))
    };
    count(exponent)?;
    let (mut rest, mut roundings) = normalise(number, exponent);
    if rest < 1.0 && !(0..TENS.len() as i32).contains(&exponent) {
        (rest, roundings, exponent) = (rest * 10.0, roundings + 1.0, exponent - 1);
    }
    let count = count(exponent)?;
    let (bound, mut digits) = ((roundings * rest + 7.0) * f64::EPSILON * TENS[count as usize - 1], 0);
    for index in 0..count {
        rest *= if index == 0 { 1.0 } else { 10.0 };
        (digits, rest) = (digits * 10 + rest as u64, rest - (rest as u64) as f64);
    }
    (0.5 - bound..=0.5 + bound).contains(&rest).then_some((digits + digits % 2, exponent))
}
