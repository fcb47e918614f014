//! Decides, as a run goes, whether one step of RK4 a row is still enough.
//!
//! Measuring a step's error costs more than the step. So each step only takes its *spread*, which is
//! free: how far its last stage is from its result, as a share of each state's range. The spread is
//! small wherever the error is. A step is *examined* when its spread is news, when the spreads since the
//! last examination add up, and now and then in any case.
//!
//! An examined step is measured, and stands for the others in proportion to their spreads. The errors
//! add up to a *drift* for each *quantity*: each state, and then each [difference](super::differences)
//! of two. A drift must stay within a share of its quantity's range, unless one of the [`excuses`] holds.

mod excuses;
mod stepper;

use super::adaptive::Problem;
use super::differences::Differences;
use super::local_error::{LocalError, ROUNDINGS, TakenStep};
use super::ranges::Ranges;
use super::record::Record;
use super::tolerance::Blocks;
pub use stepper::Stepper;

/// The share of its range by which a state may drift. The aim is 0.1%, and an estimate can be low.
pub const BUDGET: f64 = 5e-4;
/// A range is at least this share of the state's size, or its spread would be all rounding.
const LEAST_RANGE: f64 = 1e-9;
/// The range of a difference counts so many times. It has the errors of two states, and is to decide only
/// where those nearly cancel.
const LENIENCE_OF_A_DIFFERENCE: f64 = 4.0;
/// A state's spread is taken as a share of a difference's range, if that is less than this share of its own.
const CANCELLATION: f64 = 1e-2;
/// A spread is news if it is this many times the one that was last examined.
const NEWS: f64 = 3.0;
/// A spread below the first is never news, and one above the second always.
const LEAST_CEILING: f64 = 1e-6;
const MOST_CEILING: f64 = 1e-3;
/// The error that may go unexamined, and the bounds for the sum of spreads that this leads to.
const UNEXAMINED_ERROR: f64 = BUDGET / 5.0;
const LEAST_QUOTA: f64 = 2e-4;
const MOST_QUOTA: f64 = 5e-2;
/// In any case a step is examined when the run has grown by this factor, plus these rows.
const GROWTH: f64 = 8.0;
const SPARE_ROWS: f64 = 256.0;

/// What the loop has found out about the steps since the last examination.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub row: f64,
    pub spread: f64,
    /// The sum of the spreads, with this step's.
    pub total: f64,
    /// The step holds an edge or a spike, or its spread is news. So it stands for no other.
    pub is_unusual: bool,
}

/// When the loop is to stop for the next examination.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub ceiling: f64,
    /// The sum of spreads to go on from, and its limit.
    pub total: f64,
    pub quota: f64,
    pub row: f64,
}

#[derive(Clone)]
pub struct Supervisor {
    blocks: Blocks,
    differences: Differences,
    /// All states of a block are judged by its greatest range, as a crowd's are.
    is_crowd: bool,
    /// For each state, the greatest [`LocalError::roughness`] so far.
    roughness: Vec<f64>,
    /// For each quantity: where it has been, and its drift.
    seen: Ranges,
    drifts: Vec<f64>,
    /// Its least range: for its noise, and for where it is going.
    floors: Vec<f64>,
    prospects: Vec<f64>,
    /// What its drift is measured against, which follows from those.
    ranges: Vec<f64>,
    /// The row up to which the prospects hold, and those of the last full charge and the last excuse.
    looked_ahead_to: f64,
    charged_on: f64,
    excused_on: f64,
}

impl Supervisor {
    pub fn new(
        blocks: Blocks,
        differences: Differences,
        is_crowd: bool,
        states: usize,
        row: f64,
    ) -> Self {
        let quantities = states + differences.all.len();
        Self {
            blocks,
            differences,
            is_crowd,
            roughness: vec![0.0; states],
            seen: Ranges::new(quantities),
            drifts: vec![0.0; quantities],
            floors: vec![0.0; quantities],
            prospects: vec![0.0; quantities],
            ranges: vec![0.0; quantities],
            looked_ahead_to: row,
            charged_on: row,
            excused_on: row,
        }
    }

    /// Takes in a step whose errors `local` has measured. `None` means that it is not good enough.
    pub fn examine(
        &mut self,
        problem: &mut impl Problem,
        step: TakenStep,
        local: &LocalError,
        evidence: Evidence,
    ) -> Option<Thresholds> {
        let Evidence { row, spread, total, is_unusual } = evidence;
        if !local.errors.iter().all(|error| error.is_finite()) {
            return None;
        }
        let errors = self.errors_of_quantities(step, &local.errors);
        // The spread was taken with the ranges as they were.
        let error = self.greatest_share(&errors);
        let mut stands_for = 1.0;
        if !is_unusual {
            stands_for = (total / spread).min(row - self.charged_on).max(1.0);
            self.charged_on = row;
        }
        for (drift, error) in self.drifts.iter_mut().zip(&errors) {
            *drift += error.abs() * stands_for;
        }
        if !self.differences.all.is_empty() {
            for (state, roughness) in self.roughness.iter_mut().enumerate() {
                *roughness = roughness.max(local.roughness(step, state));
            }
        }
        let is_leading = self.widen(step, row);
        if self.worst_drift() > BUDGET
            && !self.find_excuse(problem, step, &errors, &is_leading, row)
        {
            return None;
        }
        // A step with neither spread nor error says nothing of their ratio.
        let quota = UNEXAMINED_ERROR * spread / error;
        let quota = if quota.is_nan() { MOST_QUOTA } else { quota.clamp(LEAST_QUOTA, MOST_QUOTA) };
        let news = if spread.is_nan() { 0.0 } else { NEWS * spread };
        Some(Thresholds {
            ceiling: news.clamp(LEAST_CEILING, MOST_CEILING),
            total: if is_unusual && total.is_finite() { (total - spread).max(0.0) } else { 0.0 },
            quota,
            row: GROWTH * row + SPARE_ROWS,
        })
    }

    /// For each state, the factor with which its spread is to be taken.
    ///
    /// The spread of a small difference is part of its states' spreads. Those are magnified to show it,
    /// but not so far that what the two states have in common would be news.
    pub fn fill_weights(&self, weights: &mut [f64]) {
        let (of_states, of_differences) = self.ranges.split_at(self.states());
        for (weight, range) in weights.iter_mut().zip(of_states) {
            *weight = 1.0 / range;
        }
        for (difference, range) in self.differences.all.iter().zip(of_differences) {
            for (state, factor) in difference.states.into_iter().zip(difference.factors) {
                let range = range / factor.abs();
                if range < CANCELLATION * of_states[state] {
                    let least = self.roughness[state] / LEAST_CEILING;
                    weights[state] = weights[state].max(1.0 / range.max(least));
                }
            }
        }
    }

    /// The greatest error that any quantity is thought to have by now, as a share of its range.
    pub fn worst_drift(&self) -> f64 {
        self.greatest_share(&self.drifts)
    }

    fn states(&self) -> usize {
        self.roughness.len()
    }

    /// The states, and then their differences.
    fn quantities(&self, x: &[f64]) -> Vec<f64> {
        let differences = self.differences.all.iter().map(|difference| difference.of(x));
        x.iter().copied().chain(differences).collect()
    }

    fn errors_of_quantities(&self, step: TakenStep, of_states: &[f64]) -> Vec<f64> {
        let mut errors = of_states.to_vec();
        for difference in self.differences.all.iter() {
            // Each state's error is known only to within its rounding.
            let rounding = 2.0 * ROUNDINGS * difference.bound(|state| step.last[state]);
            let error = difference.of(of_states);
            errors.push(if error.abs() <= rounding { 0.0 } else { error });
        }
        errors
    }

    fn lenience(&self, quantity: usize) -> f64 {
        if quantity < self.states() { 1.0 } else { LENIENCE_OF_A_DIFFERENCE }
    }

    fn greatest_share(&self, amounts: &[f64]) -> f64 {
        let shares = amounts.iter().zip(&self.ranges).map(|(amount, range)| amount.abs() / range);
        shares.fold(0.0, f64::max)
    }

    /// Takes the step into the ranges. Returns for each quantity whether it has gone beyond its own.
    fn widen(&mut self, step: TakenStep, row: f64) -> Vec<bool> {
        if row > self.looked_ahead_to {
            self.prospects.fill(0.0);
        }
        let first = self.quantities(step.first);
        let last = self.quantities(step.last);
        self.seen.include_all(&first);
        let is_beyond =
            |at: usize| last[at] <= self.seen.lowest[at] || last[at] >= self.seen.highest[at];
        let is_leading = (0..last.len()).map(is_beyond).collect();
        self.seen.include_all(&last);
        self.refresh();
        is_leading
    }

    /// Works out the `ranges` anew.
    fn refresh(&mut self) {
        let states = self.states();
        for at in 0..self.ranges.len() {
            let size = match at.checked_sub(states) {
                None => self.seen.highest[at].abs(),
                Some(number) => self.differences.all[number].bound(|state| self.seen.size(state)),
            };
            let least = self.floors[at].max(self.prospects[at]).max(f64::MIN_POSITIVE);
            let width = self.lenience(at) * self.seen.width(at);
            self.ranges[at] = width.max(least).max(LEAST_RANGE * size);
        }
        let (of_states, of_differences) = self.ranges.split_at_mut(states);
        if self.is_crowd {
            self.blocks.share(of_states, 1.0, 1);
            self.differences.blocks.share(of_differences, 1.0, 1);
        } else {
            self.blocks.share_sizes(of_states);
            self.differences.blocks.share_sizes(of_differences);
        }
    }

    pub fn save(&self, record: &mut Record) {
        record.put("lowest", self.seen.lowest.iter().copied());
        record.put("highest", self.seen.highest.iter().copied());
        record.put("roughness", self.roughness.iter().copied());
        record.put("range floors", self.floors.iter().copied());
        record.put("prospects", self.prospects.iter().copied());
        record.put("drifts", self.drifts.iter().copied());
        record.put("examinations", [self.looked_ahead_to, self.charged_on, self.excused_on]);
    }

    /// This new supervisor as the record has it, if that is of as many quantities.
    pub fn restored(mut self, record: &Record) -> Option<Self> {
        record.read_into("lowest", &mut self.seen.lowest)?;
        record.read_into("highest", &mut self.seen.highest)?;
        record.read_into("roughness", &mut self.roughness)?;
        record.read_into("range floors", &mut self.floors)?;
        record.read_into("prospects", &mut self.prospects)?;
        record.read_into("drifts", &mut self.drifts)?;
        [self.looked_ahead_to, self.charged_on, self.excused_on] = record.array("examinations")?;
        self.refresh();
        Some(self)
    }
}
