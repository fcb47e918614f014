//! Decides, as a run goes, whether one step of RK4 a row is still enough.
//!
//! Measuring a step's error costs more than the step. So each step only takes its *spread*, which is
//! free: how far its last stage is from its result, as a share of each state's range. The spread is
//! small wherever the error is. A step is *examined* when its spread is news, when the spreads since the
//! last examination add up, and now and then in any case.
//!
//! An examined step is measured, and stands for the others in proportion to their spreads. The errors
//! add up to each state's *drift*, which must stay within a share of its range. Before a drift is taken
//! to be too large, three excuses are tried:
//!
//! 1. The state's rate is nothing but rounding.
//! 2. The state has just begun to move, so its range is yet to come.
//! 3. The model is damped, and has forgotten most of its errors.

use super::adaptive::Problem;
use super::local_error::{LocalError, TakenStep};
use super::record::Record;
use super::tolerance::{Blocks, rounding_noise};

/// The share of its range by which a state may drift. The aim is 0.1%, and an estimate can be low.
const BUDGET: f64 = 5e-4;
/// An excuse that leaves more than this share of the budget would be needed again at once.
const EXCUSED: f64 = 0.8;
/// A range is at least this share of the state's size, or its spread would be all rounding.
const LEAST_RANGE: f64 = 1e-9;
/// The same as a multiple of what a nudge of the states changes in a step.
const RANGE_OF_NOISE: f64 = 1e5;
/// An error is noise if it is at most this many times that change, and the change is at most this
/// share of the largest state.
const NOISY_ERROR: f64 = 4.0;
const LOUDEST_NOISE: f64 = 1e-10;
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
/// The fewest and the most steps that are taken ahead, to see where the states are going.
const FEWEST_SCOUTED: u32 = 8;
const MOST_SCOUTED: u32 = 48;
/// A look ahead is not believed if its own spread is above this.
const WILDEST_SCOUT: f64 = 0.02;
/// The fewest and the most steps over which an error is followed, to see whether it dies away.
const FEWEST_FOLLOWED: f64 = 64.0;
const MOST_FOLLOWED: f64 = 2048.0;
/// Within those bounds, it is followed for this share of the rows in which it has built up.
const FOLLOWED_SHARE: f64 = 0.25;
/// An error that is down to this share has died away.
const FORGOTTEN: f64 = 0.01;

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
    /// All states of a block are judged by its greatest range, as a crowd's are.
    is_crowd: bool,
    lowest: Vec<f64>,
    highest: Vec<f64>,
    /// The least range of each state: for its noise, and for where it is going.
    floors: Vec<f64>,
    prospects: Vec<f64>,
    drifts: Vec<f64>,
    /// The row up to which the prospects hold, and those of the last full charge and the last excuse.
    scouted_to: f64,
    charged_on: f64,
    excused_on: f64,
    /// What each drift is measured against.
    pub ranges: Vec<f64>,
}

impl Supervisor {
    pub fn new(blocks: Blocks, is_crowd: bool, states: usize, row: f64) -> Self {
        Self {
            blocks,
            is_crowd,
            lowest: vec![f64::INFINITY; states],
            highest: vec![f64::NEG_INFINITY; states],
            floors: vec![0.0; states],
            prospects: vec![0.0; states],
            drifts: vec![0.0; states],
            scouted_to: row,
            charged_on: row,
            excused_on: row,
            ranges: vec![0.0; states],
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
        // The spread was taken with the ranges as they were.
        let error = self.greatest_share(&local.errors);
        let stands_for = if is_unusual { 1.0 } else { (total / spread).min(row - self.charged_on) };
        for (drift, error) in self.drifts.iter_mut().zip(&local.errors) {
            *drift += error.abs() * stands_for.max(1.0);
        }
        if !is_unusual {
            self.charged_on = row;
        }
        let is_leading = self.widen(step, row);
        if self.worst_drift() > BUDGET && !self.find_excuse(problem, step, local, &is_leading, row)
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

    fn greatest_share(&self, amounts: &[f64]) -> f64 {
        let shares = amounts.iter().zip(&self.ranges).map(|(amount, range)| amount.abs() / range);
        shares.fold(0.0, f64::max)
    }

    fn worst_drift(&self) -> f64 {
        self.greatest_share(&self.drifts)
    }

    /// Takes the step into the ranges. Returns for each state whether it has gone beyond its own.
    fn widen(&mut self, step: TakenStep, row: f64) -> Vec<bool> {
        if row > self.scouted_to {
            self.prospects.fill(0.0);
        }
        let widen = |at: usize| {
            let last = step.last[at];
            let lowest = self.lowest[at].min(step.first[at]);
            let highest = self.highest[at].max(step.first[at]);
            self.lowest[at] = lowest.min(last);
            self.highest[at] = highest.max(last);
            last <= lowest || last >= highest
        };
        let is_leading = (0..step.last.len()).map(widen).collect();
        self.refresh();
        is_leading
    }

    fn refresh(&mut self) {
        for (at, range) in self.ranges.iter_mut().enumerate() {
            let least = self.floors[at].max(self.prospects[at]).max(f64::MIN_POSITIVE);
            let rounding = LEAST_RANGE * self.highest[at].abs();
            *range = (self.highest[at] - self.lowest[at]).max(least).max(rounding);
        }
        if self.is_crowd {
            self.blocks.share(&mut self.ranges, 1.0, 1);
        } else {
            self.blocks.share_sizes(&mut self.ranges);
        }
    }

    #[cold]
    fn find_excuse(
        &mut self,
        problem: &mut impl Problem,
        step: TakenStep,
        local: &LocalError,
        is_leading: &[bool],
        row: f64,
    ) -> bool {
        self.excuse_noise(problem, step, &local.errors);
        let is_young = |at: usize| is_leading[at] && self.drifts[at] > BUDGET * self.ranges[at];
        if (0..is_leading.len()).any(is_young) {
            self.scout(problem, step, is_leading);
            self.scouted_to = row + f64::from(FEWEST_SCOUTED);
        }
        if self.worst_drift() <= BUDGET {
            return true;
        }
        // The present step's error has had no time to die away.
        if self.greatest_share(&local.errors) > BUDGET {
            return false;
        }
        let lasting = self.lasting_share(problem, step, &local.errors, row - self.excused_on);
        for (drift, error) in self.drifts.iter_mut().zip(&local.errors) {
            *drift = (*drift * lasting).max(error.abs());
        }
        self.excused_on = row;
        self.worst_drift() <= EXCUSED * BUDGET
    }

    fn excuse_noise(&mut self, problem: &mut impl Problem, step: TakenStep, errors: &[f64]) {
        // A row may lie on a switch, across which a nudge would make a jump look like noise.
        let share = std::f64::consts::FRAC_1_PI;
        let inside = step.first.iter().zip(step.last).map(|(a, b)| a + share * (b - a));
        let inside: Vec<_> = inside.collect();
        let noise = rounding_noise(problem, step.start + share * step.length, &inside);
        let sizes = self.lowest.iter().chain(&self.highest).map(|x| x.abs());
        let loudest = LOUDEST_NOISE * sizes.fold(1.0, f64::max);
        for (at, noise) in noise.iter().map(|noise| noise * step.length).enumerate() {
            let is_too_far = self.drifts[at] > BUDGET * self.ranges[at];
            if is_too_far && errors[at].abs() <= NOISY_ERROR * noise && noise <= loudest {
                self.drifts[at] = 0.0;
                self.floors[at] = self.floors[at].max(RANGE_OF_NOISE * noise);
            }
        }
        self.refresh();
    }

    /// Looks ahead, with all that rows change held as it is.
    fn scout(&mut self, problem: &mut impl Problem, step: TakenStep, is_leading: &[bool]) {
        let len = step.last.len();
        let mut walker = Walker::new(step.start + step.length, step.last.to_vec());
        let mut reaches = self.ranges.clone();
        let mut spreads = vec![0.0f64; len];
        let mut is_tame = vec![false; len];
        for rows in 1..=MOST_SCOUTED {
            walker.step(problem, step.length);
            for (at, &x) in walker.x.iter().enumerate() {
                reaches[at] = reaches[at].max(x - self.lowest[at]).max(self.highest[at] - x);
                spreads[at] = spreads[at].max((x - walker.stage[at]).abs());
                // A mode that the method makes grow has a large range too, but its spread keeps up.
                is_tame[at] = x.is_finite() && spreads[at] <= WILDEST_SCOUT * reaches[at];
            }
            let is_excused = |at: usize| is_tame[at] && self.drifts[at] <= BUDGET * reaches[at];
            let is_fine = |at: usize| self.drifts[at] <= BUDGET * self.ranges[at] || is_excused(at);
            if rows >= FEWEST_SCOUTED && (0..len).all(is_fine) {
                break;
            }
        }
        for at in (0..len).filter(|&at| is_leading[at] && is_tame[at]) {
            self.prospects[at] = reaches[at];
        }
        self.refresh();
    }

    /// What is left of errors that were made evenly over the last `rows`, as a share of their sum.
    fn lasting_share(
        &self,
        problem: &mut impl Problem,
        step: TakenStep,
        errors: &[f64],
        rows: f64,
    ) -> f64 {
        let t = step.start + step.length;
        let drifted =
            (0..errors.len()).map(|at| step.last[at] + self.drifts[at].copysign(errors[at]));
        let mut walkers = [step.last.to_vec(), drifted.collect()].map(|x| Walker::new(t, x));
        let followed = (FOLLOWED_SHARE * rows).clamp(FEWEST_FOLLOWED, MOST_FOLLOWED).min(rows);
        let mut left = 1.0;
        let mut sum = 0.0;
        let mut age = 0.0;
        while age < followed && left > FORGOTTEN {
            sum += left;
            age += 1.0;
            walkers.iter_mut().for_each(|walker| walker.step(problem, step.length));
            let gaps: Vec<_> = walkers[0].x.iter().zip(&walkers[1].x).map(|(a, b)| a - b).collect();
            let is_lost = gaps.iter().any(|gap| gap.is_nan());
            left = if is_lost { 1.0 } else { self.greatest_share(&gaps) / self.worst_drift() };
        }
        ((sum + left * (rows - age)) / rows).min(1.0)
    }

    pub fn save(&self, record: &mut Record) {
        record.put("lowest", self.lowest.iter().copied());
        record.put("highest", self.highest.iter().copied());
        record.put("range floors", self.floors.iter().copied());
        record.put("prospects", self.prospects.iter().copied());
        record.put("drifts", self.drifts.iter().copied());
        record.put("examinations", [self.scouted_to, self.charged_on, self.excused_on]);
    }

    /// This new supervisor as the record has it, if that is of as many states.
    pub fn restored(mut self, record: &Record) -> Option<Self> {
        record.read_into("lowest", &mut self.lowest)?;
        record.read_into("highest", &mut self.highest)?;
        record.read_into("range floors", &mut self.floors)?;
        record.read_into("prospects", &mut self.prospects)?;
        record.read_into("drifts", &mut self.drifts)?;
        [self.scouted_to, self.charged_on, self.excused_on] = record.array("examinations")?;
        self.refresh();
        Some(self)
    }
}

/// Takes steps of RK4 on the side.
struct Walker {
    t: f64,
    x: Vec<f64>,
    /// The states at the last stage of the latest step.
    stage: Vec<f64>,
    rates: Vec<f64>,
    sum: Vec<f64>,
}

impl Walker {
    fn new(t: f64, x: Vec<f64>) -> Self {
        Self { t, stage: x.clone(), rates: x.clone(), sum: x.clone(), x }
    }

    fn step(&mut self, problem: &mut impl Problem, length: f64) {
        problem.rates(self.t, &self.x, &mut self.rates);
        self.sum.copy_from_slice(&self.rates);
        for (share, weight) in [(0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
            for (at, stage) in self.stage.iter_mut().enumerate() {
                *stage = self.x[at] + share * length * self.rates[at];
            }
            problem.limit(self.t + share * length, &mut self.stage);
            problem.rates(self.t + share * length, &self.stage, &mut self.rates);
            self.sum.iter_mut().zip(&self.rates).for_each(|(sum, rate)| *sum += weight * rate);
        }
        self.x.iter_mut().zip(&self.sum).for_each(|(x, sum)| *x += length / 6.0 * sum);
        self.t += length;
        problem.limit(self.t, &mut self.x);
    }
}
