//! Looks for a failure: descents on each check's margin, beside points that explore the whole box.
//!
//! Each check has descents of its own, and so has each side of an `and`. Their margins have different
//! units, and one that is small but safe would hide another. Where all are flat, every run explores.

use indexmap::IndexSet;

use super::ScenarioSearch;
use super::descent::Descent;
use super::space::{Sampler, Scenario, Space};
use crate::runtime::engine::LANES;
use crate::runtime::sim::Error;

/// A descent starts no nearer than this to where another on the same check started or ended.
const APART: f64 = 0.25;
/// The most descents at a time, and the runs that each needs for an axis to come to its end.
const MOST_DESCENTS: usize = 6;
const RUNS_FOR_AN_AXIS: usize = 150;
/// The first descent waits for so many points for an axis, or for this part of the budget.
const FIRST_POINTS_FOR_AN_AXIS: usize = 50;
const FIRST_PART_OF_BUDGET: usize = 10;
/// Looking for a start reads all points, so after a miss it waits until they have grown by this part.
const GROWTH_AFTER_A_MISS: usize = 50;
/// The points that explore in a batch with descents, and in one without.
const EXPLORERS: usize = 2;
const EXPLORERS_ALONE: usize = 16;
/// A descent finds a better point in about one of five tries, which spoils all that was run ahead of
/// it. So it is followed only for so many batches, or runs.
const BATCHES_AHEAD: usize = 8;
const RUNS_AHEAD: usize = 16;

/// A descent on the margin of one check.
#[derive(Clone)]
struct Pursuit {
    descent: Descent,
    check: usize,
    seed: u64,
}

/// Where a descent has started or ended.
struct Visit {
    check: usize,
    point: Scenario,
}

#[derive(Default)]
struct Falsification {
    /// The trials that explored.
    explored: Vec<usize>,
    pursuits: Vec<Pursuit>,
    visits: Vec<Visit>,
    next_check: usize,
}

/// A point of each pursuit, and then those that explore.
fn next_batch(space: &Space, pursuits: &[Pursuit], sampler: &mut Sampler) -> Vec<Scenario> {
    let mut batch = Vec::new();
    for Pursuit { descent, seed, .. } in pursuits {
        batch.push(Scenario { place: descent.propose(&mut sampler.draws), seed: *seed });
    }
    let explorers = if batch.is_empty() { EXPLORERS_ALONE } else { EXPLORERS.min(batch.len()) };
    for _ in 0..explorers {
        batch.push(space.explore(sampler));
    }
    batch
}

impl Falsification {
    /// The trial with the least margin on a check, of those that are new ground and not on its plateau.
    fn best_start(&self, search: &ScenarioSearch, check: usize) -> Option<usize> {
        let margin = |trial: &usize| search.margin(*trial, check);
        let plateau = self.explored.iter().map(margin).fold(f64::NEG_INFINITY, f64::max);
        let is_visited = |point: &Scenario| {
            self.visits.iter().any(|visit| {
                visit.check == check
                    && visit.point.seed == point.seed
                    && (&visit.point.place - &point.place).norm() <= APART
            })
        };
        let mut low = self.explored.clone();
        low.retain(|trial| margin(trial) < plateau);
        low.sort_by(|a, b| margin(a).total_cmp(&margin(b)));
        low.into_iter().find(|&trial| !is_visited(search.point(trial)))
    }

    /// The checks take turns. Returns false if none has a place to start from.
    fn start_pursuit(&mut self, search: &ScenarioSearch) -> bool {
        let checks = search.runs[0].leads.len();
        for turn in 0..checks {
            let check = (self.next_check + turn) % checks;
            let Some(trial) = self.best_start(search, check) else { continue };
            let point = search.point(trial).clone();
            let descent = Descent::new(point.place.clone(), search.margin(trial, check));
            self.pursuits.push(Pursuit { descent, check, seed: point.seed });
            self.visits.push(Visit { check, point });
            self.next_check = check + 1;
            return true;
        }
        false
    }

    /// Takes in the trials of a batch.
    fn learn(&mut self, search: &ScenarioSearch, batch: Vec<Scenario>, trials: &[usize]) {
        for (at, (point, &trial)) in batch.into_iter().zip(trials).enumerate() {
            match self.pursuits.get_mut(at) {
                Some(Pursuit { descent, check, .. }) => {
                    descent.learn(point.place, search.margin(trial, *check));
                }
                None => self.explored.push(trial),
            }
        }
        for ended in self.pursuits.extract_if(.., |pursuit| pursuit.descent.has_ended()) {
            let point = Scenario { place: ended.descent.point, seed: ended.seed };
            self.visits.push(Visit { check: ended.check, point });
        }
    }
}

impl ScenarioSearch<'_> {
    /// If a batch needs new runs and lanes are spare, also runs the batches that follow it if no
    /// descent finds a better point.
    fn look_ahead(&mut self, batch: &[Scenario], pursuits: &[Pursuit]) -> Result<(), Error> {
        let mut cases: IndexSet<_> =
            batch.iter().filter_map(|point| self.new_case(point)).collect();
        if cases.is_empty() || !self.workers.has_spare_lanes(&self.sweep.models, &cases[0]) {
            return Ok(());
        }
        let most = self.runs_left().min(if pursuits.is_empty() { LANES } else { RUNS_AHEAD });
        let mut pursuits = pursuits.to_vec();
        let mut sampler = self.sampler.clone();
        for _ in 0..BATCHES_AHEAD {
            if cases.len() >= most {
                break;
            }
            for pursuit in &mut pursuits {
                pursuit.descent.learn_failure();
            }
            let later = next_batch(&self.space, &pursuits, &mut sampler);
            cases.extend(later.iter().filter_map(|point| self.new_case(point)));
        }
        self.run_ahead(cases.into_iter().take(most).collect())
    }

    /// Returns the first trial that fails.
    pub(super) fn falsify(&mut self) -> Result<Option<usize>, Error> {
        let axes = self.space.axes.len();
        let budget = self.space.budget;
        let most_pursuits = match budget.checked_div(RUNS_FOR_AN_AXIS * axes) {
            Some(affordable) => affordable.clamp(1, MOST_DESCENTS),
            None => 0,
        };
        let mut next_start = (budget / FIRST_PART_OF_BUDGET).min(FIRST_POINTS_FOR_AN_AXIS * axes);
        let mut state = Falsification::default();
        let mut batch = vec![self.space.own_point()];
        while !self.is_spent() {
            self.look_ahead(&batch, &state.pursuits)?;
            let trials = self.try_all(&batch)?;
            if let Some(&failed) = trials.iter().filter(|&&trial| self.has_failed(trial)).min() {
                return Ok(Some(failed));
            }
            state.learn(self, batch, &trials);
            let explored = state.explored.len();
            while state.pursuits.len() < most_pursuits && explored >= next_start {
                if !state.start_pursuit(self) {
                    next_start = explored + 1 + explored / GROWTH_AFTER_A_MISS;
                }
            }
            batch = next_batch(&self.space, &state.pursuits, &mut self.sampler);
        }
        Ok(None)
    }
}
