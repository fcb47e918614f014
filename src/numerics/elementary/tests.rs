use std::f64::consts::{FRAC_PI_4, LN_2};

use super::*;

const DRAWS: usize = 20_000;

/// Marsaglia's xorshift.
struct Draws(u64);

impl Draws {
    fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    /// From -1 to 1.
    fn share(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    /// Any float, one of a plain size, or one close to where a method changes.
    fn argument(&mut self) -> f64 {
        const SPECIAL: [f64; 10] =
            [0.0, 0.5, 1.0, 2.0, 20.0, 709.9, 745.1, 5e-324, f64::INFINITY, f64::NAN];
        let closeness = 1.0 + self.share() * libm::exp2(-((self.bits() % 60) as f64));
        let whole = (self.bits() % 40) as f64;
        let size = match self.bits() % 9 {
            0 => f64::from_bits(self.bits()),
            1 => self.share(),
            2 => 30.0 * self.share(),
            3 => libm::exp2(70.0 * self.share()),
            4 => whole * FRAC_PI_4 * closeness,
            5 => (self.bits() % 3_000_000) as f64 * FRAC_PI_4 * closeness,
            6 => whole * LN_2 / 4.0 * closeness,
            7 => whole / 16.0 * closeness,
            _ => SPECIAL[whole as usize % SPECIAL.len()],
        };
        if self.share() < 0.0 { -size } else { size }
    }
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// Checks a usual form against its reference, and that it takes nearly all plain arguments.
#[track_caller]
fn check(usual: impl Fn(f64, f64) -> f64, reference: impl Fn(f64, f64) -> f64) {
    let mut draws = Draws(0x9e37_79b9_7f4a_7c15);
    let mut rare = 0;
    for _ in 0..DRAWS {
        let a = draws.argument();
        let b = draws.argument();
        let value = usual(a, b);
        assert!(value.is_nan() || is_same(value, reference(a, b)), "{a:e}, {b:e}: {value:e}");

        let a = draws.share().abs();
        let b = 9.0 * draws.share();
        if usual(a, b).is_nan() {
            rare += 1;
        } else {
            assert!(is_same(usual(a, b), reference(a, b)), "{a:e}, {b:e}");
        }
    }
    assert!(rare <= DRAWS / 1000, "{rare} plain arguments count as rare");
}

#[test]
fn each_usual_form_has_the_bits_of_libm() {
    check(|_, x| usual::exp(x), |_, x| libm::exp(x));
    check(|_, x| usual::sinh(x), |_, x| libm::sinh(x));
    check(|_, x| usual::cosh(x), |_, x| libm::cosh(x));
    check(|_, x| usual::tanh(x), |_, x| libm::tanh(x));
    check(|x, _| usual::log(x), |x, _| libm::log(x));
    check(|x, _| usual::log10(x), |x, _| libm::log10(x));
    check(|_, x| usual::sin(x), |_, x| libm::sin(x));
    check(|_, x| usual::cos(x), |_, x| libm::cos(x));
    check(|_, x| usual::sin_cos(x).0, |_, x| libm::sin(x));
    check(|_, x| usual::sin_cos(x).1, |_, x| libm::cos(x));
    check(|_, x| usual::tan(x), |_, x| libm::tan(x));
    check(|x, _| usual::asin(x), |x, _| libm::asin(x));
    check(|x, _| usual::acos(x), |x, _| libm::acos(x));
    check(|_, x| usual::atan(x), |_, x| libm::atan(x));
    check(usual::atan2, libm::atan2);
    check(usual::power, libm::pow);
    check(|x, _| usual::half_power(x), |x, _| libm::pow(x, 0.5));
    check(usual::remainder, remainder::of_any);
}

#[test]
fn a_rare_argument_still_gets_its_value() {
    assert_eq!(sin(1e22), -0.8522008497671888);
    assert_eq!(exp(710.0), f64::INFINITY);
    assert_eq!(log(0.0), f64::NEG_INFINITY);
    assert_eq!(power(-2.0, 17.0), -131_072.0);
    assert_eq!(remainder(1e18, 7.0), 1.0);
    assert_eq!(remainder(-1e-30, 1.0), 1f64.next_down());
}

#[test]
fn a_small_whole_power_is_a_product_close_to_the_true_value() {
    let x = 1.1;
    assert_eq!(power(x, 3.0), x * x * x);
    assert_eq!(power(x, -4.0), 1.0 / ((x * x) * (x * x)));
    assert_eq!(power(f64::NAN, 0.0), 1.0);
    assert_eq!(power(10.0, -16.0), 1e-16);
    let mut draws = Draws(1);
    for exponent in (-16..=16).map(f64::from) {
        for special in [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(is_same(power(special, exponent), libm::pow(special, exponent)));
        }
        for _ in 0..100 {
            let base = 50.0 * draws.share();
            let error = power(base, exponent) / libm::pow(base, exponent) - 1.0;
            assert!(error.abs() <= 9.0 * f64::EPSILON, "{base}^{exponent}");
        }
    }
}
