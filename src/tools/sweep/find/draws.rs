//! The search's own random numbers.

use crate::ir::Binary;

#[derive(Clone)]
pub struct Draws {
    seed: f64,
    count: f64,
}

impl Draws {
    pub fn new(seed: f64) -> Self {
        Self { seed, count: 0.0 }
    }

    /// In [0, 1).
    pub fn uniform(&mut self) -> f64 {
        self.count += 1.0;
        Binary::Random.apply((self.seed, self.count))
    }

    /// By Box and Muller.
    pub fn normal(&mut self) -> f64 {
        let size = (-2.0 * libm::log(1.0 - self.uniform())).sqrt();
        size * libm::cos(std::f64::consts::TAU * self.uniform())
    }

    /// Each decade between the two is as likely.
    pub fn scale(&mut self, least: f64, most: f64) -> f64 {
        least * libm::pow(most / least, self.uniform())
    }
}
