//! The elementary functions, written so that a loop over them is vectorised.
//!
//! Each function has a *usual* form: straight arithmetic, with no tables and no loops, for the
//! arguments that models have. It gives NaN for any other argument, such as a huge angle or a
//! subnormal number, and `libm` then answers. Nothing is fused or reordered, so one value and many
//! lanes have the same bits on every instruction set.
//!
//! The methods, their coefficients and the order of their roundings are those of fdlibm, as are
//! `libm`'s, and the tests hold each usual form to `libm`'s bits. fdlibm comes with this notice:
//!
//! > Copyright (C) 1993, 2004 by Sun Microsystems, Inc. All rights reserved. Permission to use,
//! > copy, modify, and distribute this software is freely granted, provided that this notice is
//! > preserved.

mod bits;
mod exponential;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod remainder;
#[cfg(test)]
mod tests;
mod trigonometric;

pub use power::WholePower;

/// The forms that give NaN for a rare argument.
pub mod usual {
    pub use super::exponential::{cosh, exp, sinh, tanh};
    pub use super::inverse_trigonometric::{acos, asin, atan, atan2};
    pub use super::logarithm::{log, log10};
    pub use super::power::{half_power, power};
    pub use super::remainder::remainder;
    pub use super::trigonometric::{cos, sin, sin_cos, tan};
}

macro_rules! completed_by_libm {
    ($($name:ident($($argument:ident),*);)*) => {$(
        pub fn $name($($argument: f64),*) -> f64 {
            let value = usual::$name($($argument),*);
            if value.is_nan() { libm::$name($($argument),*) } else { value }
        }
    )*};
}

completed_by_libm! {
    exp(x);
    sinh(x);
    cosh(x);
    tanh(x);
    log(x);
    log10(x);
    tan(x);
    asin(x);
    acos(x);
    atan(x);
    atan2(y, x);
}

/// For one value, `libm`'s branches are quicker than the usual forms of these two, by a sixth to a third.
pub use libm::{cos, sin};

/// A small whole power is a product: see [`WholePower`].
pub fn power(base: f64, exponent: f64) -> f64 {
    if let Some(whole) = WholePower::new(exponent) {
        return whole.of_number(base);
    }
    let value =
        if exponent == 0.5 { usual::half_power(base) } else { usual::power(base, exponent) };
    if value.is_nan() { libm::pow(base, exponent) } else { value }
}

/// Takes the divisor's sign, and never equals the divisor.
pub fn remainder(dividend: f64, divisor: f64) -> f64 {
    let value = usual::remainder(dividend, divisor);
    if value.is_nan() { remainder::of_any(dividend, divisor) } else { value }
}
