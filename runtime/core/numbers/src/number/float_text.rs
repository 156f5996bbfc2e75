//! The shortest decimal text that reads back as the same Float.

/// The digits of a finite Float's magnitude, which is `0.digits * 10^point`.
pub struct ShortestDigits {
    /// They have no zero at either end, so zero has none.
    pub digits: String,
    pub point: i32,
}

impl ShortestDigits {
    pub fn of(number: f64) -> Self {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(number.abs());
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let point = significant.len() as i32 - fraction.len() as i32 + exponent.parse().unwrap_or(0);
        Self { digits: significant.trim_end_matches('0').to_owned(), point }
    }
}

/// `Float#to_s`
pub fn to_text(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    match number.abs() {
        0.0 | 1e-4..1e15 => zmij::Buffer::new().format_finite(number).to_owned(),
        f64::INFINITY => format!("{sign}Infinity"),
        _ if number.is_nan() => "NaN".to_owned(),
        _ => {
            let ShortestDigits { digits, point } = ShortestDigits::of(number);
            if point == 16 && digits.len() > 16 {
                return format!("{sign}{}.{}", &digits[..16], &digits[16..]);
            }
            format!("{sign}{}.{:0<1}e{:+03}", &digits[..1], &digits[1..], point - 1)
        }
    }
}
