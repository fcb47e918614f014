//! Follows a complex function of frequency on a grid so fine that no turn of its phase is lost.
//!
//! Known poles get frequencies around their resonances. Without them, the grid is refined wherever the
//! logarithm of the function bends, which it does on the way to any resonance.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::network::{Network, Phasor};
use super::poles::Poles;

/// Frequencies are put between two whose values differ in direction by more than this.
const WIDEST_TURN: f64 = 0.3;
/// With no poles known, also where the logarithm of the size is this far off the line through the two
/// values before, or where a step is so many times the one before.
const WIDEST_BEND: f64 = 0.2;
const FASTEST_GROWTH: f64 = 3.0;
/// No turn is followed on a coarser grid, since a whole turn between two frequencies would not show.
const FEWEST_POINTS_IN_A_DECADE: f64 = 20.0;
/// A resonance gets frequencies at these multiples of its half-width, which is at least this share of it.
const AROUND_A_RESONANCE: [f64; 6] = [-3.0, -1.0, -0.3, 0.3, 1.0, 3.0];
const NARROWEST_RESONANCE: f64 = 1e-9;
const MOST_HALVINGS: usize = 24;
/// No frequency is put between others once there are so many, and so many more for each state.
const MOST_POINTS: usize = 50_000;
const MOST_POINTS_FOR_A_STATE: usize = 100;
/// A delay is followed turn by turn up to this angle.
pub const FURTHEST_ANGLE: f64 = 600.0;
/// A smaller value has lost digits to underflow, and its direction with them.
const LEAST_SIZE: f64 = 1e-290;

/// The function is `value * exp(exponent)`.
#[derive(Clone, Copy)]
pub struct Sample {
    pub omega: f64,
    pub value: Phasor,
    exponent: f64,
    /// The argument of the value.
    pub angle: f64,
    /// From the sample before, by the shorter way.
    pub turn: f64,
}

impl Sample {
    pub fn new(omega: f64, value: Phasor) -> Self {
        Self::scaled(omega, value, 0.0)
    }

    pub fn scaled(omega: f64, value: Phasor, exponent: f64) -> Self {
        Self { omega, value, exponent, angle: value.arg(), turn: 0.0 }
    }

    fn is_tiny(&self) -> bool {
        self.value.l1_norm() < LEAST_SIZE
    }

    fn log_size(&self) -> f64 {
        self.value.norm().ln() + self.exponent
    }

    /// By the shorter way. It is 0 where one of them has no direction.
    pub fn turn_from(&self, before: &Self) -> f64 {
        if self.is_tiny() || before.is_tiny() {
            return 0.0;
        }
        let turn = self.angle - before.angle;
        if turn.abs() <= PI { turn } else { turn - TAU.copysign(turn) }
    }
}

/// Frequencies from one to another, evenly spaced on a log axis.
pub fn spaced(from: f64, to: f64, in_a_decade: f64) -> Vec<f64> {
    let steps = ((to / from).log10() * in_a_decade).ceil().max(1.0);
    let mut all: Vec<_> =
        (0..steps as usize).map(|step| from * (to / from).powf(step as f64 / steps)).collect();
    all.push(to);
    all
}

/// Whether the direction turns too far on the way to `next`, or would at its latest pace.
fn turns_too_far(done: &[Sample], next: &Sample) -> bool {
    if let [.., older, last] = done
        && last.turn.abs() <= WIDEST_TURN
    {
        let expected = last.turn * (next.omega - last.omega) / (last.omega - older.omega);
        if expected.abs() > FRAC_PI_2 {
            return true;
        }
    }
    next.turn.abs() > WIDEST_TURN
}

/// Whether the step to `next` could hide a resonance that the steps before were nearing.
fn bends_too_much(done: &[Sample], next: &Sample) -> bool {
    let [.., older, last] = done else { return false };
    if older.omega == 0.0 || [older, last, next].iter().any(|sample| sample.is_tiny()) {
        return false;
    }
    let growth = (next.omega / last.omega).ln() / (last.omega / older.omega).ln();
    let level = last.log_size();
    let expected = level + (level - older.log_size()) * growth;
    growth > FASTEST_GROWTH || (next.log_size() - expected).abs() > WIDEST_BEND
}

/// The frequencies to start from, falling.
fn first_grid(network: &Network, poles: &Poles, wanted: &[f64]) -> Vec<f64> {
    let mut grid = Vec::new();
    for pole in poles.all.iter().filter(|pole| pole.im > 0.0 || !poles.are_bounds) {
        let half_width = pole.re.abs().max(NARROWEST_RESONANCE * pole.im);
        grid.extend(AROUND_A_RESONANCE.map(|multiple| pole.im + multiple * half_width));
    }
    let delay = network.total_delay();
    if delay > 0.0 {
        grid.extend((1..=FURTHEST_ANGLE as u32).map(|angle| f64::from(angle) / delay));
    }
    grid.retain(|&omega| wanted[0] < omega && omega < wanted[wanted.len() - 1]);
    grid.extend(wanted);
    let widest_ratio = 10f64.powf(1.0 / FEWEST_POINTS_IN_A_DECADE);
    for pair in wanted.windows(2) {
        if pair[0] > 0.0 && pair[1] > widest_ratio * pair[0] {
            grid.extend(spaced(pair[0], pair[1], FEWEST_POINTS_IN_A_DECADE));
        }
    }
    grid.sort_by(|a, b| b.total_cmp(a));
    grid.dedup();
    grid
}

pub struct Trace {
    /// On rising frequencies.
    pub samples: Vec<Sample>,
    /// It has needed more frequencies than it may have.
    pub is_cut_short: bool,
}

/// A function's values on frequencies that hold the rising ones in `wanted`.
pub fn trace(
    network: &Network,
    poles: &Poles,
    wanted: &[f64],
    mut function: impl FnMut(f64) -> Sample,
) -> Trace {
    let delay = network.total_delay();
    let mut grid = first_grid(network, poles, wanted);
    let most_points = grid.len() + MOST_POINTS + MOST_POINTS_FOR_A_STATE * network.states;
    let mut done: Vec<Sample> = Vec::with_capacity(grid.len());
    // Each with the number of times that the step to it has been halved.
    let mut waiting = Vec::new();
    while let Some(omega) = grid.pop() {
        waiting.push((function(omega), 0));
        while let Some((mut next, halvings)) = waiting.pop() {
            let Some(last) = done.last() else {
                done.push(next);
                continue;
            };
            next.turn = next.turn_from(last);
            let middle = last.omega.midpoint(next.omega);
            let may_halve = halvings < MOST_HALVINGS
                && done.len() < most_points
                && next.omega * delay <= FURTHEST_ANGLE
                && last.omega < middle
                && middle < next.omega;
            if may_halve
                && (turns_too_far(&done, &next) || poles.are_bounds && bends_too_much(&done, &next))
            {
                waiting.extend([(next, halvings + 1), (function(middle), halvings + 1)]);
            } else {
                done.push(next);
            }
        }
    }
    Trace { is_cut_short: done.len() >= most_points, samples: done }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::Options;
    use crate::runtime::sim::linear::{SparseMatrix, generic_weight};

    #[test]
    fn with_no_poles_known_no_narrow_resonance_is_missed() {
        let matrix = SparseMatrix::new(0, 0, Vec::new());
        let network =
            Network { matrix, states: 0, links: vec![], period: None, options: Options::new() };
        let unknown = Poles { all: Vec::new(), are_bounds: true };
        for draw in 0..20 {
            // Each of 15 pairs of equal resonances takes a whole turn.
            let response = |omega: f64| {
                let mut value = Phasor::ONE;
                for mode in 0..15 {
                    let ratio = omega / generic_weight(mode, draw);
                    value /= Phasor::new(1.0 - ratio * ratio, 1e-5 * ratio).powi(2);
                }
                Sample::new(omega, value)
            };
            let samples = trace(&network, &unknown, &[0.01, 100.0], response).samples;
            let turned: f64 = samples.iter().map(|sample| sample.turn).sum();
            approx::assert_abs_diff_eq!(turned, -15.0 * TAU, epsilon = 1e-3);
        }
    }
}
