//! The exact clock: `t = row * p / q`, where `p / q` is the simplest fraction that rounds to `dt`.

use super::{Graph, Term, Unary};

const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
/// A duration has passed within this many steps of its end.
const SLACK: f64 = 1e-9;
/// After millions of steps, the rounding of a time is larger than `SLACK`. This share covers it.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// The same in single precision, where a time is a sum of two floats.
const ROUNDING_OF_TWO_FLOATS: f64 = 4.0 * (f32::EPSILON * f32::EPSILON) as f64;
/// A duration is only one float there. It is a whole number of steps if it is this share off one.
const ROUNDING_OF_ONE_FLOAT: f64 = 2.0 * f32::EPSILON as f64;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub dt: f64,
    numerator: f64,
    denominator: f64,
    /// Its terms will be worked out in 32 bits.
    pub is_single_precision: bool,
}

impl Clock {
    pub const MOST_STEPS: f64 = LARGEST_EXACT;

    /// `dt` is positive and finite.
    pub fn new(dt: f64) -> Self {
        let (numerator, denominator) = simplest_fraction(dt).unwrap_or((dt, 1.0));
        Self { dt, numerator, denominator, is_single_precision: false }
    }

    pub fn time(&self, row: f64) -> f64 {
        row * self.numerator / self.denominator
    }

    pub fn fraction(&self) -> [f64; 2] {
        [self.numerator, self.denominator]
    }

    pub fn time_term(&self, g: &Graph, rows: Term) -> Term {
        g.div(g.mul(rows, self.numerator), self.denominator)
    }

    /// A time in steps; a whole number if it is one but for rounding.
    pub fn steps(&self, time: f64) -> f64 {
        let steps = time * self.denominator / self.numerator;
        let slack = SLACK.max(2.0 * f64::EPSILON * steps.abs());
        if (steps - steps.round()).abs() <= slack { steps.round() } else { steps }
    }

    pub fn steps_term(&self, g: &Graph, time: Term) -> Term {
        let steps = g.div(g.mul(time, self.denominator), self.numerator);
        if !self.is_single_precision || g.literal(steps).is_some() {
            return steps;
        }
        let whole = g.unary(Unary::Round, steps);
        g.select(
            g.le(g.abs(g.sub(steps, whole)), g.mul(ROUNDING_OF_ONE_FLOAT, g.abs(steps))),
            whole,
            steps,
        )
    }

    fn rounding(&self) -> f64 {
        if self.is_single_precision { ROUNDING_OF_TWO_FLOATS } else { ROUNDING }
    }

    /// How many times `interval` has passed in this many rows.
    pub fn intervals_term(&self, g: &Graph, rows: Term, interval: Term) -> Term {
        g.floor(
            g.div(g.add(g.mul(rows, 1.0 + self.rounding()), SLACK), self.steps_term(g, interval)),
        )
    }

    /// How many times `period` has passed on `row` since the time `start`, with the fraction.
    /// An edge that falls on the row but for rounding counts as passed.
    pub fn cycles_term(&self, g: &Graph, row: Term, start: Term, period: Term) -> Term {
        let start = self.steps_term(g, start);
        let slack = g.add(SLACK, g.mul(self.rounding(), g.add(row, g.abs(start))));
        g.div(g.add(g.sub(row, start), slack), self.steps_term(g, period))
    }

    /// The number of rows after which `duration` has passed.
    pub fn rows_term(&self, g: &Graph, duration: Term) -> Term {
        g.ceil(g.sub(g.mul(self.steps_term(g, duration), 1.0 - ROUNDING), SLACK))
    }
}

/// Walks down the Stern-Brocot tree, taking each run of turns to one side by bisection.
fn simplest_fraction(value: f64) -> Option<(f64, f64)> {
    let mut from = (0.0, 1.0);
    let mut toward = (1.0, 0.0);
    let mut from_below = true;
    loop {
        let after = |turns: f64| (from.0 + turns * toward.0, from.1 + turns * toward.1);
        let falls_short = |turns: f64| {
            let (p, q) = after(turns);
            p.max(q) < LARGEST_EXACT && if from_below { p / q < value } else { p / q > value }
        };
        let mut short = 0.0;
        let mut enough = LARGEST_EXACT;
        while enough - short > 1.0 {
            let middle = short + ((enough - short) / 2.0).floor();
            if falls_short(middle) {
                short = middle;
            } else {
                enough = middle;
            }
        }
        let (p, q) = after(enough);
        if p.max(q) >= LARGEST_EXACT {
            return None;
        }
        if p / q == value {
            return Some((p, q));
        }
        let last_short = after(short);
        from = toward;
        toward = last_short;
        from_below = !from_below;
    }
}

#[cfg(test)]
mod tests {
    use super::simplest_fraction;

    #[test]
    fn finds_the_fraction_in_lowest_terms() {
        for (p, q) in [(1, 10), (3, 10), (1, 60), (5, 1), (7, 3), (1, 1_000_000), (123, 1000)] {
            let p = f64::from(p);
            let q = f64::from(q);
            assert_eq!(simplest_fraction(p / q), Some((p, q)));
        }
        assert_eq!(simplest_fraction(1e-300), None);
        assert_eq!(simplest_fraction(1e300), None);
    }
}
