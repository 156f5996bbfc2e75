//! The C library's mathematics, whose last digits CRuby's results depend on. Any thread may call these.

// SAFETY: these are the C library's signatures, and the functions accept every argument.
unsafe extern "C" {
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    // Rust links a `cbrt` of its own, which rounds otherwise.
    #[cfg_attr(target_env = "gnu", link_name = "cbrtf64")]
    pub safe fn cbrt(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn tgamma(x: f64) -> f64;
    pub safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
    pub safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    pub safe fn ldexp(x: f64, exponent: i32) -> f64;
}
