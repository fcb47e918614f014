//! The sine, the cosine and the tangent.
//!
//! The angle is reduced by whole quarter turns, as by Cody and Waite, to one of at most pi/4 that
//! is carried in two floats. Minimax polynomials do the rest.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_4};

use super::bits::{FRACTION_BITS, Whole, flipped, from_high_word, leading, nan_unless, polynomial};

/// The size of an angle, as `quarters * pi/2 + high + low`.
struct Reduced {
    quarters: Whole,
    high: f64,
    low: f64,
    is_usual: bool,
}

impl Reduced {
    #[inline(always)]
    fn new(angle: f64) -> Self {
        /// The first 33 bits of pi/2 and what they leave, then the next 33 and what those leave.
        const FIRST: f64 = 1.5707963267341256;
        const AFTER_FIRST: f64 = 6.077100506506192e-11;
        const SECOND: f64 = 6.077100506303966e-11;
        const AFTER_SECOND: f64 = 2.0222662487959506e-21;
        /// 2^20 quarter turns. Up to there, the multiples of 33 bits are exact.
        const LARGEST: f64 = from_high_word(0x4139_21fb);
        const NINE_EIGHTHS_OF_A_TURN: f64 = from_high_word(0x401c_463c);
        /// The leading bits that may cancel before the second part of pi/2 is needed.
        const MOST_CANCELLED: i64 = 16;
        /// If less than this share of the angle is left, even the second part is not enough.
        const LEAST_LEFT: f64 = 1.0 / (1u64 << 48) as f64;

        let size = angle.abs();
        let unrounded = size * FRAC_2_PI;
        let quarters = Whole::nearest(unrounded);
        let n = quarters.value;
        let multiple = n * FIRST;
        let mut rest = size - multiple;
        let mut tail = n * AFTER_FIRST;

        let exponent = |x: f64| (x.abs().to_bits() >> FRACTION_BITS) as i64;
        let cancels = exponent(size) - exponent(rest - tail) > MOST_CANCELLED;
        // The first few multiples are so short that they need it only for the closest angles.
        let may_need_more = (size >= NINE_EIGHTHS_OF_A_TURN) | (leading(size) == leading(multiple));
        if cancels & may_need_more {
            let second = n * SECOND;
            let closer = rest - second;
            tail = n * AFTER_SECOND - ((rest - closer) - second);
            rest = closer;
        }

        let high = rest - tail;
        let is_usual = (size < LARGEST)
            & quarters.is_clearly_nearest(unrounded)
            & (high.abs() >= LEAST_LEFT * size);
        Self { quarters, high, low: (rest - high) - tail, is_usual }
    }

    /// The sine of `high + low`.
    #[inline(always)]
    fn sine(&self) -> f64 {
        const CUBIC: f64 = -0.16666666666666632;
        const LOWER: [f64; 3] =
            [0.00833333333332249, -0.0001984126982985795, 2.7557313707070068e-6];
        const UPPER: [f64; 2] = [-2.5050760253406863e-8, 1.58969099521155e-10];

        let Self { high, low, .. } = *self;
        let square = high * high;
        let cube = square * high;
        let sixth = square * (square * square);
        let series = polynomial(square, LOWER) + sixth * polynomial(square, UPPER);
        if self.quarters.value == 0.0 {
            high + cube * (CUBIC + square * series)
        } else {
            high - ((square * (0.5 * low - cube * series) - low) - cube * CUBIC)
        }
    }

    /// The cosine of `high + low`.
    #[inline(always)]
    fn cosine(&self) -> f64 {
        const LOWER: [f64; 3] = [0.0416666666666666, -0.001388888888887411, 2.480158728947673e-5];
        const UPPER: [f64; 3] =
            [-2.7557314351390663e-7, 2.087572321298175e-9, -1.1359647557788195e-11];

        let Self { high, low, .. } = *self;
        let square = high * high;
        let fourth = square * square;
        let series =
            square * polynomial(square, LOWER) + fourth * fourth * polynomial(square, UPPER);
        let half_square = 0.5 * square;
        let parabola = 1.0 - half_square;
        let lost = (1.0 - parabola) - half_square;
        parabola + (lost + (square * series - high * low))
    }

    /// The sine of the whole size, after some more quarter turns.
    #[inline(always)]
    fn sine_after(&self, more_quarters: u64) -> f64 {
        let quadrant = self.quarters.bits.wrapping_add(more_quarters);
        let value = if quadrant & 1 == 0 { self.sine() } else { self.cosine() };
        // The second bit counts half turns.
        nan_unless(self.is_usual, flipped(value, quadrant << 62))
    }
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    flipped(Reduced::new(x).sine_after(0), x.to_bits())
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    Reduced::new(x).sine_after(1)
}

/// Lanes evaluate both polynomials for either function, so the two cost little more than one.
#[inline(always)]
pub fn sin_cos(x: f64) -> (f64, f64) {
    let reduced = Reduced::new(x);
    let quadrant = reduced.quarters.bits;
    let mut sine = reduced.sine();
    let mut cosine = reduced.cosine();
    if quadrant & 1 == 1 {
        (sine, cosine) = (cosine, -sine);
    }
    let half_turns = quadrant << 62;
    (
        nan_unless(reduced.is_usual, flipped(sine, half_turns ^ x.to_bits())),
        nan_unless(reduced.is_usual, flipped(cosine, half_turns)),
    )
}

#[inline(always)]
pub fn tan(angle: f64) -> f64 {
    /// From about 0.67 on, the series is taken of the angle's distance from pi/4.
    const STEEP: f64 = from_high_word(0x3fe5_9428);
    const FRAC_PI_4_LOW: f64 = 3.061616997868383e-17;
    const CUBIC: f64 = 0.3333333333333341;
    const EVEN: [f64; 6] = [
        0.13333333333320124,
        0.021869488294859542,
        0.0035920791075913124,
        0.0005880412408202641,
        7.817944429395571e-5,
        -1.8558637485527546e-5,
    ];
    const ODD: [f64; 6] = [
        0.05396825397622605,
        0.0088632398235993,
        0.0014562094543252903,
        0.0002464631348184699,
        7.140724913826082e-5,
        2.590730518636337e-5,
    ];

    let Reduced { quarters, high, low, is_usual } = Reduced::new(angle);
    let is_steep = high.abs() >= STEEP;
    let from_diagonal = (FRAC_PI_4 - high.abs()) + (FRAC_PI_4_LOW - flipped(low, high.to_bits()));
    let x = if is_steep { from_diagonal } else { high };
    let low = if is_steep { 0.0 } else { low };

    let square = x * x;
    let cube = square * x;
    let fourth = square * square;
    let series = polynomial(fourth, EVEN) + square * polynomial(fourth, ODD);
    let excess = low + square * (cube * series + low) + cube * CUBIC;
    let tangent = x + excess;

    // After an odd number of quarter turns, the result is -1 over the tangent.
    let is_odd = quarters.bits & 1 == 1;
    let on_diagonal = if is_odd { -1.0 } else { 1.0 };
    let value = if is_steep {
        let quotient = tangent * tangent / (tangent + on_diagonal);
        flipped(on_diagonal - 2.0 * (x + (excess - quotient)), high.to_bits())
    } else if is_odd {
        // One step of Newton's method, with exact products, mends the rounding of the reciprocal.
        let tangent_high = leading(tangent);
        let tangent_low = excess - (tangent_high - x);
        let reciprocal = -1.0 / tangent;
        let guess = leading(reciprocal);
        guess + reciprocal * (1.0 + guess * tangent_high + guess * tangent_low)
    } else {
        tangent
    };
    nan_unless(is_usual, flipped(value, angle.to_bits()))
}
