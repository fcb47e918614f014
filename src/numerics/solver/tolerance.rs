//! How large an error each state may have.
//!
//! The usual bound is `atol + rtol * |x|`, which lets a state that is smaller than `atol` go astray.
//! So unless the user gives `atol`, each state has its own, which follows the greatest size that the
//! state has had. Three things keep that from chasing values that do not matter: the other states,
//! the rounding of the state's rate, and a fixed floor.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use super::adaptive::Problem;
use super::differences::{Difference, DifferenceTolerances, StepErrors};
use super::lanes::{Lanes, Mask, Transfer, fill, gather, zeros};
use super::record::Record;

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
/// A difference of two states is followed down to this share of their absolute tolerances.
const ATOL_SHARE_OF_A_DIFFERENCE: f64 = 1e-3;
/// A nudge by this share is some hundred times the rounding of a float.
const NUDGE: f64 = 1e-13;
/// Two roundings may well come out the same, so the noise is the greatest of several tries.
const NOISE_TRIES: usize = 4;
/// A state is only noise if that would add up to its value within so many steps.
const STEPS_OF_NOISE: f64 = 100.0;
/// Noise is followed through so many integrators, as from a force to a speed and to a place.
const LONGEST_CHAIN_OF_NOISE: usize = 4;
/// A tolerance follows its state's size only to within this factor, so it is seldom computed anew.
const STALE_PEAK: f64 = 2.0;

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
    pub fn share<L: Lanes>(&self, sizes: &mut [L], share: f64, most: usize) {
        if self.sizes.iter().all(|&size| size <= most) {
            return;
        }
        let mut greatest: Vec<L> = zeros(self.sizes.len());
        for (size, &block) in sizes.iter().zip(&*self.of_state) {
            // A store for each state would make each wait for the one before.
            let greatest = &mut greatest[block];
            let is_greater = Mask::ALL.filter(|lane| size.at(lane) > greatest.at(lane));
            greatest.set(is_greater, |lane| size.at(lane));
        }
        for (size, &block) in sizes.iter_mut().zip(&*self.of_state) {
            if self.sizes[block] > most {
                let greatest = &greatest[block];
                size.update(Mask::ALL, |lane, size| size.max(share * greatest.at(lane)));
            }
        }
    }

    /// Raises the sizes of the states that are small only beside others of their kind.
    pub fn share_sizes<L: Lanes>(&self, sizes: &mut [L]) {
        self.share(sizes, SHARE_OF_BLOCK, LARGEST_MIXED_BLOCK);
    }
}

/// How far each rate moves when the time and the states are nudged a little beyond their rounding.
/// A state whose rate is no larger than that holds nothing but noise, as one on an axis of symmetry does.
/// Over a step of this `length`, it passes its noise on to the states that integrate it. `noise` holds
/// what is known of it already.
pub fn rounding_noise(
    problem: &mut impl Problem,
    t: f64,
    length: f64,
    x: &[f64],
    mut noise: Vec<f64>,
) -> Vec<f64> {
    let mut rates = vec![0.0; x.len()];
    problem.rates(t, x, &mut rates);

    let mut nudges: Vec<_> = (0..x.len()).map(|at| NUDGE * x[at] + noise[at] * length).collect();
    let mut is_only_noise = vec![false; x.len()];
    for _ in 0..LONGEST_CHAIN_OF_NOISE {
        raise_to_changes(problem, t, x, &rates, &nudges, &mut noise);
        let mut has_spread = false;
        for at in 0..x.len() {
            let blur = noise[at] * length;
            if !is_only_noise[at] && x[at].abs() < STEPS_OF_NOISE * blur {
                is_only_noise[at] = true;
                nudges[at] = blur;
                has_spread = true;
            }
        }
        if !has_spread {
            break;
        }
    }
    noise
}

/// Raises each `noise` to the greatest change of its rate under a few nudges of about these sizes.
fn raise_to_changes(
    problem: &mut impl Problem,
    t: f64,
    x: &[f64],
    rates: &[f64],
    nudges: &[f64],
    noise: &mut [f64],
) {
    let mut nudged = x.to_vec();
    let mut changed = rates.to_vec();
    for round in 1..=NOISE_TRIES {
        // The nudges differ, so that they do not cancel in a difference of two states.
        for (at, nudged) in nudged.iter_mut().enumerate() {
            let scatter = (((at + 1) * round) as f64 * SQRT_2).fract();
            *nudged = x[at] + nudges[at] * (1.0 + scatter);
        }
        problem.rates(t * (1.0 + 2.0 * f64::EPSILON * round as f64), &nudged, &mut changed);
        for (at, noise) in noise.iter_mut().enumerate() {
            let change = (changed[at] - rates[at]).abs();
            if change.is_finite() {
                *noise = noise.max(change);
            }
        }
    }
}

/// The tolerance of each state, as a run goes.
#[derive(Clone)]
pub struct StateTolerances<L> {
    given: Tolerances,
    rtol: f64,
    blocks: Blocks,
    /// The greatest size of each state so far.
    peaks: Vec<L>,
    /// For each state, an error that shorter steps were found not to mend.
    floors: Vec<L>,
    /// Above 0, every state may be off by this share of the greatest size in its block.
    slack: L,
    /// Each state's `atol`. It follows from the three fields above.
    absolute: Vec<L>,
    differences: DifferenceTolerances<L>,
    /// A buffer for the peaks of one lane.
    sizes: Vec<f64>,
}

impl<L: Lanes> StateTolerances<L> {
    /// For `len` states. Each lane must then be [started](Self::start).
    pub fn new(given: Tolerances, blocks: Blocks, len: usize) -> Self {
        Self {
            given,
            rtol: given.rtol(),
            blocks,
            peaks: zeros(len),
            floors: zeros(len),
            slack: L::splat(0.0),
            absolute: zeros(len),
            differences: DifferenceTolerances::new(),
            sizes: Vec::new(),
        }
    }

    pub fn start(&mut self, lanes: Mask<L>, x: &[L]) {
        L::update_each(&mut self.peaks, lanes, |state| move |lane, _| x[state].at(lane).abs());
        fill(lanes, &mut self.floors, 0.0);
        self.slack.set(lanes, |_| 0.0);
        for lane in lanes {
            self.compute_absolute(lane);
        }
    }

    /// Gives differences of states tolerances of their own, unless the user has given `atol`.
    pub fn start_differences(&mut self, lane: usize, differences: &[Difference], x: &[L]) {
        if self.given.atol.is_none() {
            self.differences.start(lane, differences, x);
        }
    }

    /// See [`DifferenceTolerances::charge`]. `last` has the states at the step's end.
    #[inline(always)]
    pub fn charge_differences(&self, lanes: Mask<L>, errors: &[L], last: &[L], shares: &mut [L]) {
        // Slack is meant to let a step pass, so a difference gets all of it.
        let atol_share = &L::from_fn(lanes, |lane| {
            if self.slack.at(lane) > 0.0 { 1.0 } else { ATOL_SHARE_OF_A_DIFFERENCE }
        });
        let step =
            StepErrors { errors, last, absolute: &self.absolute, atol_share, rtol: self.rtol };
        self.differences.charge(lanes, step, shares);
    }

    #[inline(always)]
    pub fn rtol(&self) -> f64 {
        self.rtol
    }

    /// Each state's `atol`.
    #[inline(always)]
    pub fn absolute(&self) -> &[L] {
        &self.absolute
    }

    /// The error that a state may have at this size.
    pub fn allowed(&self, state: usize, lane: usize, size: f64) -> f64 {
        self.absolute[state].at(lane) + self.rtol * size.abs()
    }

    /// A size for a state that may be passing through 0.
    pub fn typical(&self, state: usize, lane: usize, value: f64) -> f64 {
        typical(value, self.absolute[state].at(lane), self.rtol)
    }

    /// Fills `out` with a `share` of that size, for each state.
    #[inline(always)]
    pub fn fill_typical(&self, lanes: Mask<L>, x: &[L], share: f64, out: &mut [L]) {
        let x = &x[..out.len()];
        let absolute = &self.absolute[..out.len()];
        let rtol = self.rtol;
        L::update_each(out, lanes, |state| {
            let x = &x[state];
            let atol = &absolute[state];
            move |lane, _| share * typical(x.at(lane), atol.at(lane), rtol)
        });
    }

    /// The same size, whatever sizes the state has had.
    pub fn typical_at_first(&self, value: f64) -> f64 {
        typical(value, self.given.atol(), self.rtol)
    }

    /// Takes note of the states at the end of a step.
    #[inline(always)]
    pub fn follow(&mut self, mut lanes: Mask<L>, x: &[L]) {
        if self.given.atol.is_some() {
            lanes = lanes.filter(|lane| self.slack.at(lane) != 0.0);
            if lanes.is_empty() {
                return;
            }
        }
        self.differences.follow(lanes, x);
        let peaks = &self.peaks[..x.len()];
        let has_grown = |state: usize, lane, x: f64| x.abs() > STALE_PEAK * peaks[state].at(lane);
        for lane in lanes.where_any(x, has_grown) {
            for (peak, x) in self.peaks.iter_mut().zip(x) {
                peak.put(lane, peak.at(lane).max(x.at(lane).abs()));
            }
            self.compute_absolute(lane);
        }
    }

    /// Whether a state is held to less than the usual `atol`, for being small.
    pub fn is_tightened(&self, state: usize, lane: usize) -> bool {
        self.absolute[state].at(lane) < self.given.atol()
    }

    /// Lets each state be off by as much as `errors` says, up to the usual `atol`.
    pub fn tolerate(&mut self, lane: usize, errors: &[f64]) {
        for (floor, error) in self.floors.iter_mut().zip(errors) {
            floor.put(lane, floor.at(lane).max(error.min(self.given.atol())));
        }
        self.compute_absolute(lane);
    }

    /// Lets some states be off by so much each, however large that is.
    pub fn ease(&mut self, lane: usize, errors: &[(usize, f64)]) {
        for &(state, error) in errors {
            self.floors[state].put(lane, error);
        }
        self.compute_absolute(lane);
    }

    pub fn slack(&self) -> &L {
        &self.slack
    }

    /// Lets every state be off by this share of the greatest size in its block.
    pub fn set_slack(&mut self, lane: usize, slack: f64) {
        if slack != self.slack.at(lane) {
            self.slack.put(lane, slack);
            self.compute_absolute(lane);
        }
    }

    fn compute_absolute(&mut self, lane: usize) {
        let sizes = &mut self.sizes;
        sizes.clear();
        sizes.extend(gather(&self.peaks, lane));
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let least = SMALLEST_SIZE.max(SHARE_OF_LARGEST * largest.min(1.0));
        self.blocks.share_sizes(sizes);
        for (state, absolute) in self.absolute.iter_mut().enumerate() {
            let own = self.given.atol_at(sizes[state].max(least));
            absolute.put(lane, own.max(self.floors[state].at(lane)));
        }
        let slack = self.slack.at(lane);
        if slack > 0.0 {
            self.blocks.share(sizes, 1.0, 1);
            for (absolute, size) in self.absolute.iter_mut().zip(sizes) {
                absolute.put(lane, absolute.at(lane).max(slack * *size));
            }
        }
    }

    pub fn copy_lane(&mut self, from: &StateTolerances<impl Lanes>, transfer: Transfer) {
        transfer.vector(&mut self.peaks, &from.peaks);
        transfer.vector(&mut self.floors, &from.floors);
        transfer.value(&mut self.slack, &from.slack);
        transfer.vector(&mut self.absolute, &from.absolute);
        self.differences.copy_lane(&from.differences, transfer);
    }
}

/// A value's own size, plus that at which its two tolerances are equal.
#[inline(always)]
fn typical(value: f64, atol: f64, rtol: f64) -> f64 {
    value.abs() + atol / rtol.max(DEFAULT_ATOL)
}

impl StateTolerances<f64> {
    pub fn save(&self, record: &mut Record) {
        record.put("peaks", self.peaks.iter().copied());
        record.put("tolerance floors", self.floors.iter().copied());
        record.put("tolerance slack", [self.slack]);
        self.differences.save(record);
    }

    pub fn restore(&mut self, record: &Record) -> Option<()> {
        record.read_into("peaks", &mut self.peaks)?;
        record.read_into("tolerance floors", &mut self.floors)?;
        [self.slack] = record.array("tolerance slack")?;
        self.differences.restore(record);
        self.compute_absolute(0);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn started(given: Tolerances, blocks: Blocks, x: &[f64]) -> StateTolerances<f64> {
        let mut tolerances = StateTolerances::new(given, blocks, x.len());
        tolerances.start(Mask::ALL, x);
        tolerances
    }

    #[test]
    fn a_small_state_has_a_small_tolerance_unless_atol_is_given() {
        let x = [1.0, 1e-12];
        let own = started(Tolerances::default(), Blocks::default(), &x);
        assert_eq!(own.absolute()[0], 1e-9);
        assert_relative_eq!(own.absolute()[1], 1e-18, epsilon = 0.0, max_relative = 1e-12);
        let given = Tolerances { atol: Some(1e-7), ..Tolerances::default() };
        assert_eq!(started(given, Blocks::default(), &x).absolute()[1], 1e-7);
    }

    #[test]
    fn the_cold_end_of_a_rod_is_judged_by_its_hot_end() {
        let mut x = [0.0; 100];
        x[0] = 1.0;
        let rod = started(Tolerances::default(), Blocks::new(vec![0; 100]), &x);
        assert_relative_eq!(rod.absolute()[99], 1e-9, max_relative = 1e-12);
    }
}
