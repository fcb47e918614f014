//! The angle of a sine, a cosine, a tangent or a point.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use super::bits::{flipped, from_high_word, leading, polynomial};

/// What the float `FRAC_PI_2` lacks.
const FRAC_PI_2_LOW: f64 = 6.123233995736766e-17;

/// What the arcsine and the arccosine share. Below 1/2, a rational function gives the arcsine. From
/// there on, `asin x = pi/2 - 2 asin(root)`, where `root^2 = (1 - x) / 2`.
struct Arcsine {
    is_small: bool,
    /// `asin(y) / y - 1`, where `y` is the argument if that is small, and otherwise the root.
    excess: f64,
    square: f64,
}

impl Arcsine {
    #[inline(always)]
    fn new(x: f64) -> Self {
        const NUMERATOR: [f64; 6] = [
            0.16666666666666666,
            -0.3255658186224009,
            0.20121253213486293,
            -0.04005553450067941,
            0.0007915349942898145,
            3.479331075960212e-5,
        ];
        const DENOMINATOR: [f64; 5] =
            [1.0, -2.403394911734414, 2.0209457602335057, -0.6882839716054533, 0.07703815055590194];
        let is_small = x.abs() < 0.5;
        let square = if is_small { x * x } else { (1.0 - x.abs()) * 0.5 };
        let excess = square * polynomial(square, NUMERATOR) / polynomial(square, DENOMINATOR);
        Self { is_small, excess, square }
    }

    /// What the leading bits of the root lack.
    #[inline(always)]
    fn rest_of_root(&self, root: f64) -> f64 {
        let high = leading(root);
        (self.square - high * high) / (root + high)
    }
}

#[inline(always)]
pub fn asin(x: f64) -> f64 {
    /// From 0.975 on, the root is so small that its rounding does not show.
    const NEAR_ONE: f64 = from_high_word(0x3fef_3333);

    let arcsine = Arcsine::new(x);
    let Arcsine { is_small, excess, square } = arcsine;
    let size = x.abs();
    let root = square.sqrt();
    let value = if is_small {
        size + size * excess
    } else if size >= NEAR_ONE {
        FRAC_PI_2 - (2.0 * (root + root * excess) - FRAC_PI_2_LOW)
    } else {
        let small = 2.0 * root * excess - (FRAC_PI_2_LOW - 2.0 * arcsine.rest_of_root(root));
        FRAC_PI_4 - (small - (FRAC_PI_4 - 2.0 * leading(root)))
    };
    // Beyond 1 the root is NaN already.
    flipped(value, x.to_bits())
}

#[inline(always)]
pub fn acos(x: f64) -> f64 {
    let arcsine = Arcsine::new(x);
    let Arcsine { is_small, excess, square } = arcsine;
    let root = square.sqrt();
    if is_small {
        FRAC_PI_2 - (x - (FRAC_PI_2_LOW - x * excess))
    } else if x < 0.0 {
        2.0 * (FRAC_PI_2 - (root + (excess * root - FRAC_PI_2_LOW)))
    } else if x == 1.0 {
        0.0
    } else {
        2.0 * (leading(root) + (excess * root + arcsine.rest_of_root(root)))
    }
}

/// An angle near the one that is sought, and the tangent of their difference as a fraction.
struct Anchor {
    angle: f64,
    angle_low: f64,
    numerator: f64,
    denominator: f64,
}

impl Anchor {
    /// Its own tangent is 0, 1/2, 1, 3/2 or infinite.
    #[inline(always)]
    fn near(x: f64) -> Self {
        let mut anchor = Self { angle: 0.0, angle_low: 0.0, numerator: x, denominator: 1.0 };
        if x >= 7.0 / 16.0 {
            anchor = Self {
                angle: 0.4636476090008061,
                angle_low: 2.2698777452961687e-17,
                numerator: 2.0 * x - 1.0,
                denominator: 2.0 + x,
            };
        }
        if x >= 11.0 / 16.0 {
            anchor = Self {
                angle: FRAC_PI_4,
                angle_low: FRAC_PI_2_LOW / 2.0,
                numerator: x - 1.0,
                denominator: x + 1.0,
            };
        }
        if x >= 19.0 / 16.0 {
            anchor = Self {
                angle: 0.982793723247329,
                angle_low: 1.3903311031230998e-17,
                numerator: x - 1.5,
                denominator: 1.0 + 1.5 * x,
            };
        }
        if x >= 39.0 / 16.0 {
            anchor = Self {
                angle: FRAC_PI_2,
                angle_low: FRAC_PI_2_LOW,
                numerator: -1.0,
                denominator: x,
            };
        }
        anchor
    }
}

#[inline(always)]
pub fn atan(tangent: f64) -> f64 {
    const ODD: [f64; 6] = [
        0.3333333333333293,
        0.14285714272503466,
        0.09090887133436507,
        0.06661073137387531,
        0.049768779946159324,
        0.016285820115365782,
    ];
    const EVEN: [f64; 5] = [
        -0.19999999999876483,
        -0.11111110405462356,
        -0.0769187620504483,
        -0.058335701337905735,
        -0.036531572744216916,
    ];
    let anchor = Anchor::near(tangent.abs());
    let x = anchor.numerator / anchor.denominator;
    let square = x * x;
    let fourth = square * square;
    let series = square * polynomial(fourth, ODD) + fourth * polynomial(fourth, EVEN);
    flipped(anchor.angle - (x * series - anchor.angle_low - x), tangent.to_bits())
}

#[inline(always)]
pub fn atan2(y: f64, x: f64) -> f64 {
    /// A point that is steeper than this counts as lying on the axis.
    const STEEPEST: f64 = (1u64 << 60) as f64;

    let slope = (y / x).abs();
    if slope >= STEEPEST {
        return f64::NAN;
    }
    let acute = atan(slope);
    let size = if x < 0.0 { PI - (acute - 2.0 * FRAC_PI_2_LOW) } else { acute };
    flipped(size, y.to_bits())
}
