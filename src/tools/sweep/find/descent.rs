//! A local search of the unit box: the (1+1) evolution strategy with an adapted covariance.
//!
//! It asks only which of two points is better. So the scale of a margin does not matter, and the
//! faint tail of a narrow dip leads into it.

use nalgebra::{DMatrix, DVector};

use super::draws::Draws;

const FIRST_STEP: f64 = 0.15;
const LEAST_STEP: f64 = 1e-5;
/// The share of better points at which the step stays as it is.
const AIM: f64 = 2.0 / 11.0;

pub struct Descent {
    pub point: DVector<f64>,
    pub value: f64,
    step: f64,
    /// A factor of the covariance.
    shape: DMatrix<f64>,
    /// The recent moves, fading.
    path: DVector<f64>,
    success_rate: f64,
    /// The tries since the value last fell by much.
    idle: usize,
    notable: f64,
}

impl Descent {
    pub fn from(point: DVector<f64>, value: f64) -> Self {
        let len = point.len();
        let shape = DMatrix::identity(len, len);
        let path = DVector::zeros(len);
        Self {
            point,
            value,
            step: FIRST_STEP,
            shape,
            path,
            success_rate: AIM,
            idle: 0,
            notable: 0.0,
        }
    }

    pub fn propose(&self, draws: &mut Draws) -> DVector<f64> {
        let normal = DVector::from_fn(self.point.len(), |_, _| draws.normal());
        (&self.point + &self.shape * normal * self.step).map(|at| at.clamp(0.0, 1.0))
    }

    pub fn learn(&mut self, point: DVector<f64>, value: f64) {
        let len = point.len() as f64;
        let is_better = value < self.value;
        // Near a minimum the gains shrink, while on the tail of a dip they grow.
        let gain = self.value - value;
        let is_notable = is_better && (gain >= 0.01 * value.abs() || gain > self.notable);
        (self.idle, self.notable) =
            if is_notable { (0, gain) } else { (self.idle + 1, self.notable) };
        self.success_rate += (f64::from(is_better) - self.success_rate) / 12.0;
        if is_better {
            self.stretch((&point - &self.point) / self.step);
            self.point = point;
            self.value = value;
        }
        let change = (self.success_rate - AIM) / (1.0 - AIM) / (1.0 + len / 2.0);
        self.step = (self.step * libm::exp(change)).min(1.0);
    }

    /// Makes moves along the recent path more likely.
    fn stretch(&mut self, moved: DVector<f64>) {
        let len = moved.len() as f64;
        let fading = 2.0 / (len + 2.0);
        let rate = 2.0 / (len * len + 6.0);
        self.path = &self.path * (1.0 - fading) + moved * (fading * (2.0 - fading)).sqrt();
        let covariance = &self.shape * self.shape.transpose() * (1.0 - rate)
            + &self.path * self.path.transpose() * rate;
        if let Some(factor) = covariance.cholesky() {
            self.shape = factor.unpack();
        }
    }

    pub fn has_ended(&self) -> bool {
        self.step * self.shape.norm() < LEAST_STEP || self.idle > 20 + 8 * self.point.len()
    }
}
