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
//!
//! All but the excuses is written for any [`Lanes`], so the runs of a sweep are examined side by side.

mod excuses;
mod stepper;

use std::slice;

use super::adaptive::Problem;
use super::differences::Differences;
use super::lanes::{Lanes, Mask, Transfer, copy, fill, zeros};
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
pub struct Evidence<L = f64> {
    pub row: f64,
    pub spread: L,
    /// The sum of the spreads, with this step's.
    pub total: L,
    /// The step holds an edge or a spike, or its spread is news. So it stands for no other.
    pub is_unusual: Mask<L>,
}

/// When the loop is to stop for the next examination.
#[derive(Clone, Copy)]
pub struct Thresholds<L = f64> {
    pub ceiling: L,
    /// The sum of spreads to go on from, and its limit.
    pub total: L,
    pub quota: L,
    pub row: f64,
}

/// What a supervisor has made of one step.
pub struct Charge<L = f64> {
    /// For each quantity: its error, and the lanes in which it has gone beyond its range.
    errors: Vec<L>,
    is_leading: Vec<Mask<L>>,
    /// The greatest of those errors, as a share of the range with which the spread was taken.
    worst: L,
    /// A buffer for the quantities at one end of the step.
    quantities: Vec<L>,
}

impl<L: Lanes> Default for Charge<L> {
    fn default() -> Self {
        Self {
            errors: Vec::new(),
            is_leading: Vec::new(),
            worst: L::splat(0.0),
            quantities: Vec::new(),
        }
    }
}

impl<L: Lanes> Charge<L> {
    /// For the lanes in which the step stands.
    pub fn thresholds(&self, lanes: Mask<L>, evidence: &Evidence<L>) -> Thresholds<L> {
        let Evidence { row, spread, total, is_unusual } = evidence;
        let quota = L::from_fn(lanes, |lane| {
            // A step with neither spread nor error says nothing of their ratio.
            let quota = UNEXAMINED_ERROR * spread.at(lane) / self.worst.at(lane);
            if quota.is_nan() { MOST_QUOTA } else { quota.clamp(LEAST_QUOTA, MOST_QUOTA) }
        });
        let ceiling = L::from_fn(lanes, |lane| {
            let news = if spread.at(lane).is_nan() { 0.0 } else { NEWS * spread.at(lane) };
            news.clamp(LEAST_CEILING, MOST_CEILING)
        });
        let total = L::from_fn(lanes & *is_unusual, |lane| {
            let total = total.at(lane);
            if total.is_finite() { (total - spread.at(lane)).max(0.0) } else { 0.0 }
        });
        Thresholds { ceiling, total, quota, row: GROWTH * row + SPARE_ROWS }
    }
}

#[derive(Clone)]
pub struct Supervisor<L = f64> {
    blocks: Blocks,
    differences: Differences<L>,
    /// All states of a block are judged by its greatest range, as a crowd's are.
    is_crowd: bool,
    /// For each state, the greatest [`LocalError::roughness`] so far.
    roughness: Vec<L>,
    /// For each quantity: where it has been, and its drift.
    seen: Ranges<L>,
    drifts: Vec<L>,
    /// Its least range: for its noise, and for where it is going.
    floors: Vec<L>,
    prospects: Vec<L>,
    /// What its drift is measured against, which follows from those.
    ranges: Vec<L>,
    /// The row up to which the prospects hold, and those of the last full charge and the last excuse.
    looked_ahead_to: L,
    charged_on: L,
    excused_on: L,
}

impl<L: Lanes> Supervisor<L> {
    pub fn new(
        blocks: Blocks,
        differences: Differences<L>,
        is_crowd: bool,
        states: usize,
        row: f64,
    ) -> Self {
        let quantities = states + differences.all.len();
        Self {
            blocks,
            differences,
            is_crowd,
            roughness: zeros(states),
            seen: Ranges::new(quantities),
            drifts: zeros(quantities),
            floors: zeros(quantities),
            prospects: zeros(quantities),
            ranges: zeros(quantities),
            looked_ahead_to: L::splat(row),
            charged_on: L::splat(row),
            excused_on: L::splat(row),
        }
    }

    /// Makes some lanes as a new supervisor's are.
    pub fn start(&mut self, lanes: Mask<L>, differences: &Differences<L>, row: f64) {
        for (own, new) in self.differences.all.iter_mut().zip(&differences.all) {
            copy(lanes, &mut own.factors, &new.factors);
        }
        self.seen.clear(lanes);
        let Self { roughness, drifts, floors, prospects, ranges, .. } = self;
        for vector in [roughness, drifts, floors, prospects, ranges] {
            fill(lanes, vector, 0.0);
        }
        for on in [&mut self.looked_ahead_to, &mut self.charged_on, &mut self.excused_on] {
            on.set(lanes, |_| row);
        }
    }

    /// All that differs from lane to lane.
    fn numbers(&self) -> impl Iterator<Item = &[L]> {
        let Self { roughness, seen, drifts, floors, prospects, ranges, .. } = self;
        let vectors = [roughness, &seen.lowest, &seen.highest, drifts, floors, prospects, ranges];
        let rows = [&self.looked_ahead_to, &self.charged_on, &self.excused_on];
        let factors = self.differences.all.iter().map(|difference| &difference.factors[..]);
        vectors.map(Vec::as_slice).into_iter().chain(rows.map(slice::from_ref)).chain(factors)
    }

    fn numbers_mut(&mut self) -> impl Iterator<Item = &mut [L]> {
        let Self { roughness, seen, drifts, floors, prospects, ranges, .. } = self;
        let vectors =
            [roughness, &mut seen.lowest, &mut seen.highest, drifts, floors, prospects, ranges];
        let rows = [&mut self.looked_ahead_to, &mut self.charged_on, &mut self.excused_on];
        let factors = self.differences.all.iter_mut().map(|difference| &mut difference.factors[..]);
        vectors.map(Vec::as_mut_slice).into_iter().chain(rows.map(slice::from_mut)).chain(factors)
    }

    /// Has some lanes go on as those of another supervisor of the same model would.
    pub fn copy_lanes(&mut self, lanes: Mask<L>, from: &Self) {
        for (to, from) in self.numbers_mut().zip(from.numbers()) {
            copy(lanes, to, from);
        }
    }

    /// The same for one lane.
    pub fn copy_lane(&mut self, from: &Supervisor<impl Lanes>, transfer: Transfer) {
        for (to, from) in self.numbers_mut().zip(from.numbers()) {
            transfer.vector(to, from);
        }
    }

    /// Adds a step, whose errors `local` has measured and found finite, to the drifts and the ranges.
    /// Returns the lanes in which all drifts are still within the budget.
    pub fn charge(
        &mut self,
        lanes: Mask<L>,
        (step, local): (TakenStep<L>, &LocalError<L>),
        evidence: &Evidence<L>,
        charge: &mut Charge<L>,
    ) -> Mask<L> {
        let &Evidence { row, ref spread, ref total, is_unusual } = evidence;
        self.find_errors(lanes, step, &local.errors, &mut charge.errors);
        charge.worst = self.greatest_share(lanes, &charge.errors);
        let mut stands_for = L::splat(1.0);
        stands_for.set(lanes - is_unusual, |lane| {
            (total.at(lane) / spread.at(lane)).min(row - self.charged_on.at(lane)).max(1.0)
        });
        self.charged_on.set(lanes - is_unusual, |_| row);
        L::update_each(&mut self.drifts, lanes, |at| {
            let error = &charge.errors[at];
            let stands_for = &stands_for;
            move |lane, drift| drift + error.at(lane).abs() * stands_for.at(lane)
        });
        if !self.differences.all.is_empty() {
            L::update_each(&mut self.roughness, lanes, |state| {
                let roughness = local.roughness(step, state);
                move |lane, greatest: f64| greatest.max(roughness(lane))
            });
        }
        self.widen(lanes, step, row, charge);
        let worst = self.greatest_share(lanes, &self.drifts);
        lanes - lanes.filter(|lane| worst.at(lane) > BUDGET)
    }

    /// For each state, the factor with which its spread is to be taken.
    ///
    /// The spread of a small difference is part of its states' spreads. Those are magnified to show it,
    /// but not so far that what the two states have in common would be news.
    pub fn fill_weights(&self, lanes: Mask<L>, weights: &mut [L]) {
        let (of_states, of_differences) = self.ranges.split_at(self.states());
        L::update_each(weights, lanes, |state| {
            let range = &of_states[state];
            move |lane, _| 1.0 / range.at(lane)
        });
        for (difference, range) in self.differences.all.iter().zip(of_differences) {
            for (state, factor) in difference.states.into_iter().zip(&difference.factors) {
                let own_range = &of_states[state];
                let roughness = &self.roughness[state];
                weights[state].update(lanes, |lane, weight| {
                    let range = range.at(lane) / factor.at(lane).abs();
                    let least = roughness.at(lane) / LEAST_CEILING;
                    let cancels = range < CANCELLATION * own_range.at(lane);
                    if cancels { weight.max(1.0 / range.max(least)) } else { weight }
                });
            }
        }
    }

    fn states(&self) -> usize {
        self.roughness.len()
    }

    /// The states, and then their differences.
    fn find_quantities(&self, lanes: Mask<L>, x: &[L], out: &mut Vec<L>) {
        out.resize_with(self.ranges.len(), || L::splat(0.0));
        let (of_states, of_differences) = out.split_at_mut(x.len());
        copy(lanes, of_states, x);
        L::update_each(of_differences, lanes, |at| {
            let difference = self.differences.all[at].in_lanes(x);
            move |lane, _| difference(lane)
        });
    }

    /// Those of all quantities, from those of the states.
    fn find_errors(&self, lanes: Mask<L>, step: TakenStep<L>, of_states: &[L], out: &mut Vec<L>) {
        self.find_quantities(lanes, of_states, out);
        L::update_each(&mut out[of_states.len()..], lanes, |at| {
            let difference = &self.differences.all[at];
            let [a, b] = difference.states.map(|state| &step.last[state]);
            move |lane, error: f64| {
                // Each state's error is known only to within its rounding.
                let rounding = 2.0 * ROUNDINGS * difference.bound(lane, [a.at(lane), b.at(lane)]);
                if error.abs() <= rounding { 0.0 } else { error }
            }
        });
    }

    fn lenience(&self, quantity: usize) -> f64 {
        if quantity < self.states() { 1.0 } else { LENIENCE_OF_A_DIFFERENCE }
    }

    fn greatest_share(&self, lanes: Mask<L>, amounts: &[L]) -> L {
        let mut greatest = L::splat(0.0);
        for (amount, range) in amounts.iter().zip(&self.ranges) {
            greatest.update(lanes, |lane, most| most.max(amount.at(lane).abs() / range.at(lane)));
        }
        greatest
    }

    /// Takes the step into the ranges, and notes which quantities have gone beyond theirs.
    fn widen(&mut self, lanes: Mask<L>, step: TakenStep<L>, row: f64, charge: &mut Charge<L>) {
        let Charge { quantities, is_leading, .. } = charge;
        let is_outdated = lanes.filter(|lane| row > self.looked_ahead_to.at(lane));
        fill(is_outdated, &mut self.prospects, 0.0);
        self.find_quantities(lanes, step.first, quantities);
        self.seen.include_all(lanes, quantities);
        self.find_quantities(lanes, step.last, quantities);
        is_leading.clear();
        for (at, last) in quantities.iter().enumerate() {
            let lowest = &self.seen.lowest[at];
            let highest = &self.seen.highest[at];
            is_leading.push(lanes.filter(|lane| {
                (last.at(lane) <= lowest.at(lane)) | (last.at(lane) >= highest.at(lane))
            }));
        }
        self.seen.include_all(lanes, quantities);
        self.refresh(lanes);
    }

    /// Works out the `ranges` anew.
    fn refresh(&mut self, lanes: Mask<L>) {
        let Self { seen, floors, prospects, differences, .. } = self;
        let states = self.roughness.len();
        let range_of = |at: usize, lenience: f64| {
            let lowest = &seen.lowest[at];
            let highest = &seen.highest[at];
            let floor = &floors[at];
            let prospect = &prospects[at];
            #[inline(always)]
            move |lane: usize, size: f64| {
                let least = floor.at(lane).max(prospect.at(lane)).max(f64::MIN_POSITIVE);
                let width = lenience * (highest.at(lane) - lowest.at(lane));
                width.max(least).max(LEAST_RANGE * size)
            }
        };
        let (of_states, of_differences) = self.ranges.split_at_mut(states);
        L::update_each(of_states, lanes, |state| {
            let range = range_of(state, 1.0);
            let highest = &seen.highest[state];
            move |lane, _| range(lane, highest.at(lane).abs())
        });
        L::update_each(of_differences, lanes, |at| {
            let range = range_of(states + at, LENIENCE_OF_A_DIFFERENCE);
            let difference = &differences.all[at];
            let [a, b] = difference.states.map(|state| seen.size(state));
            move |lane, _| range(lane, difference.bound(lane, [a(lane), b(lane)]))
        });
        // Sharing changes nothing in a lane whose ranges have been shared before.
        if self.is_crowd {
            self.blocks.share(of_states, 1.0, 1);
            differences.blocks.share(of_differences, 1.0, 1);
        } else {
            self.blocks.share_sizes(of_states);
            differences.blocks.share_sizes(of_differences);
        }
    }
}

impl Supervisor {
    /// Takes in a step whose errors `local` has measured. `None` means that it is not good enough.
    pub fn examine(
        &mut self,
        problem: &mut impl Problem,
        (step, local): (TakenStep, &LocalError),
        evidence: &Evidence,
        charge: &mut Charge,
    ) -> Option<Thresholds> {
        if Mask::ALL.where_not_finite(&local.errors).any() {
            return None;
        }
        if self.charge(Mask::ALL, (step, local), evidence, charge).is_empty()
            && !self.find_excuse(problem, step, charge, evidence.row)
        {
            return None;
        }
        Some(charge.thresholds(Mask::ALL, evidence))
    }

    /// The greatest error that any quantity is thought to have by now, as a share of its range.
    pub fn worst_drift(&self) -> f64 {
        self.greatest_share(Mask::ALL, &self.drifts)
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
        self.refresh(Mask::ALL);
        Some(self)
    }
}
