//! A local search of the unit box: the (1+1) evolution strategy with covariance matrix adaptation
//! (Igel, Suttorp and Hansen, 2006).
//!
//! It asks only which of two points is better. So the scale of a margin does not matter, and the
//! faint tail of a narrow dip leads into it.

use nalgebra::{DMatrix, DVector};

use super::draws::Draws;

const FIRST_STEP: f64 = 0.15;
const LEAST_STEP: f64 = 1e-5;
/// The share of better points at which the step stays as it is.
const TARGET_SUCCESS_RATE: f64 = 2.0 / 11.0;
/// The success rate is a mean over about so many tries.
const AVERAGED_TRIES: f64 = 12.0;
/// A gain of this share of the value is notable.
const NOTABLE_SHARE: f64 = 0.01;
/// A descent ends after so many tries with no notable gain, and so many more for each axis.
const PATIENCE: usize = 20;
const PATIENCE_FOR_AN_AXIS: usize = 8;

#[derive(Clone)]
pub struct Descent {
    pub point: DVector<f64>,
    value: f64,
    step: f64,
    /// The Cholesky factor of the covariance.
    factor: DMatrix<f64>,
    /// The evolution path: the recent moves, fading.
    path: DVector<f64>,
    success_rate: f64,
    /// The tries since the last notable gain, and that gain.
    idle_tries: usize,
    notable_gain: f64,
}

impl Descent {
    pub fn new(point: DVector<f64>, value: f64) -> Self {
        let axes = point.len();
        Self {
            point,
            value,
            step: FIRST_STEP,
            factor: DMatrix::identity(axes, axes),
            path: DVector::zeros(axes),
            success_rate: TARGET_SUCCESS_RATE,
            idle_tries: 0,
            notable_gain: 0.0,
        }
    }

    pub fn propose(&self, draws: &mut Draws) -> DVector<f64> {
        let normal = DVector::from_fn(self.point.len(), |_, _| draws.normal());
        (&self.point + &self.factor * normal * self.step).map(|at| at.clamp(0.0, 1.0))
    }

    /// Takes in the value at a point that it has proposed.
    pub fn learn(&mut self, point: DVector<f64>, value: f64) {
        let is_better = value < self.value;
        if !is_better {
            return self.learn_failure();
        }
        // Near a minimum the gains shrink, while on the tail of a dip they grow.
        let gain = self.value - value;
        if gain >= NOTABLE_SHARE * value.abs() || gain > self.notable_gain {
            self.idle_tries = 0;
            self.notable_gain = gain;
        } else {
            self.idle_tries += 1;
        }
        self.adapt_covariance((&point - &self.point) / self.step);
        self.point = point;
        self.value = value;
        self.adapt_step(true);
    }

    /// Takes in that a point was no better.
    pub fn learn_failure(&mut self) {
        self.idle_tries += 1;
        self.adapt_step(false);
    }

    fn adapt_step(&mut self, is_success: bool) {
        self.success_rate += (f64::from(is_success) - self.success_rate) / AVERAGED_TRIES;
        let damping = 1.0 + self.point.len() as f64 / 2.0;
        let excess = (self.success_rate - TARGET_SUCCESS_RATE) / (1.0 - TARGET_SUCCESS_RATE);
        self.step = (self.step * libm::exp(excess / damping)).min(1.0);
    }

    /// Makes moves along the recent path more likely.
    fn adapt_covariance(&mut self, moved: DVector<f64>) {
        let axes = moved.len() as f64;
        let fading = 2.0 / (axes + 2.0);
        let learning_rate = 2.0 / (axes * axes + 6.0);
        self.path = &self.path * (1.0 - fading) + moved * (fading * (2.0 - fading)).sqrt();
        let covariance = &self.factor * self.factor.transpose() * (1.0 - learning_rate)
            + &self.path * self.path.transpose() * learning_rate;
        if let Some(cholesky) = covariance.cholesky() {
            self.factor = cholesky.unpack();
        }
    }

    pub fn has_ended(&self) -> bool {
        self.step * self.factor.norm() < LEAST_STEP
            || self.idle_tries > PATIENCE + PATIENCE_FOR_AN_AXIS * self.point.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_descent_follows_a_slanted_valley_to_its_bottom() {
        let depth = |p: &DVector<f64>| (10.0 * (p[0] - p[1] - 0.2)).hypot(p[0] + p[1] - 1.2);
        let start = DVector::from_vec(vec![0.3, 0.1]);
        let mut descent = Descent::new(start.clone(), depth(&start));
        let mut draws = Draws::new(0.0);
        while !descent.has_ended() {
            let point = descent.propose(&mut draws);
            descent.learn(point.clone(), depth(&point));
        }
        approx::assert_abs_diff_eq!(descent.point.as_slice(), &[0.7, 0.5][..], epsilon = 1e-2);
    }
}
