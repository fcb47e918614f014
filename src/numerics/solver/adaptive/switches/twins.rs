//! Finds switches that lie on one surface, as `sign(v)` and `sign(gear * v)` do.
//!
//! They must change sides together, and share one mix while the states slide. Two switches that are
//! both on their surfaces are twins if their values change in proportion along a few arbitrary directions.

use super::field::Field;
use crate::numerics::solver::adaptive::Problem;

/// Two directions that differ by less than this are parallel.
const PRECISION: f64 = 1e-7;

/// A switch that follows another, its leader.
#[derive(Clone, Copy)]
pub struct Twin {
    pub switch: usize,
    /// Its modes where the leader is below and above its surface.
    pub modes: [f64; 2],
    /// Its value is `offset + ratio * leader's value`, as long as they lie on one surface.
    pub ratio: f64,
    pub offset: f64,
}

impl Twin {
    pub fn gap(&self, leader: usize, values: &[f64]) -> f64 {
        values[self.switch] - (self.offset + self.ratio * values[leader])
    }

    /// The share of its upper side, given that of the leader's.
    pub fn share(&self, leader: f64) -> f64 {
        if self.ratio > 0.0 { leader } else { 1.0 - leader }
    }
}

/// Sets of at least two of `switches` with parallel surfaces. Each has a slope, of which only ratios matter.
pub fn parallel_sets<P: Problem>(
    field: &mut Field<P>,
    t: f64,
    x: &[f64],
    switches: &[usize],
) -> Vec<Vec<(usize, f64)>> {
    let [first, second, third] = [2f64, 3.0, 5.0].map(|square| {
        let direction = (1..=x.len()).map(|at| (at as f64 * square.sqrt()).fract() + 0.5);
        field.speeds_along(t, x, &direction.collect::<Vec<_>>())
    });
    let tilts = |switch: usize| [second[switch], third[switch]].map(|speed| speed / first[switch]);
    let mut sorted: Vec<_> = switches.iter().map(|&switch| (tilts(switch), switch)).collect();
    sorted.retain(|entry| entry.0.iter().all(|tilt| tilt.is_finite()));
    sorted.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let is_near = |a: f64, b: f64| (a - b).abs() <= PRECISION * a.abs();
    let sets = sorted.chunk_by(|a, b| is_near(a.0[0], b.0[0]) && is_near(a.0[1], b.0[1]));
    let with_slopes =
        |set: &[(_, usize)]| set.iter().map(|entry| (entry.1, first[entry.1])).collect();
    sets.filter(|set| set.len() > 1).map(with_slopes).collect()
}
