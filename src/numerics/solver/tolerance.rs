//! How large an error each state may have.
//!
//! The usual bound is `atol + rtol * |x|`, which lets a state that is smaller than `atol` go astray.
//! So unless the user gives `atol`, each state has its own, which follows the greatest size that the
//! state has had. Three things keep that from chasing values that do not matter: the other states,
//! the rounding of the state's rate, and a fixed floor.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use super::adaptive::Problem;

const DEFAULT_RTOL: f64 = 1e-6;
const DEFAULT_ATOL: f64 = 1e-9;
/// A state that grows from 0 is followed from this size on.
const SMALLEST_SIZE: f64 = 1e-30;
/// Beside the model's largest state, or 1 if that is less, one this small is lost in rounding.
const SHARE_OF_LARGEST: f64 = 1e-15;
/// The states of a block with more of them than this are taken to be of one kind, like a rod's cells.
const LARGEST_MIXED_BLOCK: usize = 64;
/// Such a state counts as at least this share of the largest in its block.
const SHARE_OF_BLOCK: f64 = 1e-3;
/// A nudge by this share is some hundred times the rounding of a float.
const NUDGE: f64 = 1e-13;
const NOISE_TRIES: usize = 4;

/// What the model asks for.
#[derive(Clone, Copy, Debug)]
pub struct Tolerances {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub max_step: f64,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self { rtol: None, atol: None, max_step: f64::INFINITY }
    }
}

impl Tolerances {
    pub fn rtol(&self) -> f64 {
        self.rtol.unwrap_or(DEFAULT_RTOL)
    }

    /// The absolute tolerance of a value whose size is not known.
    pub fn atol(&self) -> f64 {
        self.atol.unwrap_or(DEFAULT_ATOL)
    }

    /// The absolute tolerance of a value that has so far been at most `size` from 0.
    pub fn atol_at(&self, size: f64) -> f64 {
        self.atol.unwrap_or_else(|| DEFAULT_ATOL.min(self.rtol().max(DEFAULT_ATOL) * size))
    }

    /// The error that a value of this size may have.
    pub fn allowed(&self, size: f64) -> f64 {
        self.atol() + self.rtol() * size.abs()
    }
}

/// For each state, the number of the block that it belongs to.
#[derive(Clone, Default)]
pub struct Blocks {
    of_state: Arc<[usize]>,
    sizes: Arc<[usize]>,
}

impl Blocks {
    pub fn new(of_state: Vec<usize>) -> Self {
        let mut sizes = vec![0; of_state.iter().max().map_or(0, |last| last + 1)];
        for &block in &of_state {
            sizes[block] += 1;
        }
        Self { of_state: of_state.into(), sizes: sizes.into() }
    }

    /// Raises each size to a share of the greatest in its block, if that has more than `most` states.
    pub fn share(&self, sizes: &mut [f64], share: f64, most: usize) {
        if self.sizes.iter().all(|&size| size <= most) {
            return;
        }
        let mut greatest = vec![0.0f64; self.sizes.len()];
        for (&size, &block) in sizes.iter().zip(&*self.of_state) {
            greatest[block] = greatest[block].max(size);
        }
        for (size, &block) in sizes.iter_mut().zip(&*self.of_state) {
            if self.sizes[block] > most {
                *size = size.max(share * greatest[block]);
            }
        }
    }

    /// Raises the sizes of the states that are small only beside others of their kind.
    pub fn share_sizes(&self, sizes: &mut [f64]) {
        self.share(sizes, SHARE_OF_BLOCK, LARGEST_MIXED_BLOCK);
    }
}

/// How far each rate moves when the time and the states are nudged a little beyond their rounding.
/// A state whose rate is no larger than that holds nothing but noise.
pub fn rounding_noise(problem: &mut impl Problem, t: f64, x: &[f64]) -> Vec<f64> {
    let mut rates = vec![0.0; x.len()];
    problem.rates(t, x, &mut rates);
    let mut noise = vec![0.0f64; x.len()];
    let mut nudged = x.to_vec();
    let mut changed = rates.clone();
    // Two roundings may well come out the same, so there are several tries.
    for round in 1..=NOISE_TRIES {
        // The nudges differ, so that they do not cancel in a difference of two states.
        let nudge = |at: usize| 1.0 + NUDGE * (1.0 + ((at * round) as f64 * SQRT_2).fract());
        nudged.iter_mut().enumerate().for_each(|(at, nudged)| *nudged = x[at] * nudge(at + 1));
        problem.rates(t * (1.0 + 2.0 * f64::EPSILON * round as f64), &nudged, &mut changed);
        for (at, noise) in noise.iter_mut().enumerate() {
            let change = (changed[at] - rates[at]).abs();
            *noise = noise.max(if change.is_finite() { change } else { 0.0 });
        }
    }
    noise
}

/// The tolerance of each state, as a run goes.
#[derive(Clone)]
pub struct StateTolerances {
    given: Tolerances,
    blocks: Blocks,
    /// The greatest size of each state so far.
    pub peaks: Vec<f64>,
    /// For each state, an error that shorter steps were found not to mend.
    pub floors: Vec<f64>,
    /// Above 0, every state may be off by this share of the greatest size in its block.
    pub slack: f64,
    absolute: Vec<f64>,
    rtol: f64,
}

impl StateTolerances {
    pub fn new(given: Tolerances, blocks: Blocks, x: &[f64]) -> Self {
        let mut all = Self {
            given,
            blocks,
            peaks: x.iter().map(|x| x.abs()).collect(),
            floors: vec![0.0; x.len()],
            slack: 0.0,
            absolute: vec![0.0; x.len()],
            rtol: given.rtol(),
        };
        all.refresh();
        all
    }

    /// The error that a state may have at this size.
    #[inline]
    pub fn allowed(&self, state: usize, size: f64) -> f64 {
        self.absolute[state] + self.rtol * size.abs()
    }

    /// A size for a state that may be passing through 0.
    pub fn typical(&self, state: usize, value: f64) -> f64 {
        value.abs() + self.absolute[state] / self.rtol.max(DEFAULT_ATOL)
    }

    /// The same, whatever sizes the state has had.
    pub fn typical_at_first(&self, value: f64) -> f64 {
        value.abs() + self.given.atol() / self.rtol.max(DEFAULT_ATOL)
    }

    /// Takes note of the states at the end of a step.
    #[inline]
    pub fn follow(&mut self, x: &[f64]) {
        if self.given.atol.is_some() && self.slack == 0.0 {
            return;
        }
        // A tolerance need not follow its state more closely than by a factor of 2.
        if x.iter().zip(&self.peaks).any(|(x, peak)| x.abs() > 2.0 * peak) {
            for (peak, x) in self.peaks.iter_mut().zip(x) {
                *peak = peak.max(x.abs());
            }
            self.refresh();
        }
    }

    /// Must be called after a public field was changed.
    pub fn refresh(&mut self) {
        let largest = self.peaks.iter().copied().fold(0.0, f64::max);
        let least = SMALLEST_SIZE.max(SHARE_OF_LARGEST * largest.min(1.0));
        self.absolute.clone_from(&self.peaks);
        self.blocks.share_sizes(&mut self.absolute);
        for (absolute, floor) in self.absolute.iter_mut().zip(&self.floors) {
            *absolute = self.given.atol_at(absolute.max(least)).max(*floor);
        }
        if self.slack > 0.0 {
            let mut sizes = self.peaks.clone();
            self.blocks.share(&mut sizes, 1.0, 1);
            for (absolute, size) in self.absolute.iter_mut().zip(sizes) {
                *absolute = absolute.max(self.slack * size);
            }
        }
    }

    /// Whether a state is held to less than the usual `atol`, for being small.
    pub fn is_tightened(&self, state: usize) -> bool {
        self.absolute[state] < self.given.atol()
    }

    /// Lets each state be off by as much as `errors` says, up to the usual `atol`.
    pub fn tolerate(&mut self, errors: impl Iterator<Item = f64>) {
        for (floor, error) in self.floors.iter_mut().zip(errors) {
            *floor = floor.max(error.min(self.given.atol()));
        }
        self.refresh();
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn a_small_state_has_a_small_tolerance_unless_atol_is_given() {
        let x = [1.0, 1e-12];
        let own = StateTolerances::new(Tolerances::default(), Blocks::default(), &x);
        assert_eq!(own.allowed(0, 0.0), 1e-9);
        assert_relative_eq!(own.allowed(1, 0.0), 1e-18, epsilon = 0.0, max_relative = 1e-12);
        let given = Tolerances { atol: Some(1e-7), ..Tolerances::default() };
        assert_eq!(StateTolerances::new(given, Blocks::default(), &x).allowed(1, 0.0), 1e-7);
    }

    #[test]
    fn the_cold_end_of_a_rod_is_judged_by_its_hot_end() {
        let mut x = [0.0; 100];
        x[0] = 1.0;
        let rod = StateTolerances::new(Tolerances::default(), Blocks::new(vec![0; 100]), &x);
        assert_relative_eq!(rod.allowed(99, 0.0), 1e-9, max_relative = 1e-12);
    }
}
