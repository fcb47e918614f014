//! Looks for a failure: descents on each check's margin, beside points that explore the whole box.
//!
//! Each check has descents of its own, and so has each side of an `and`. Their margins have different
//! units, and one that is small but safe would hide another. Where all are flat, every run explores.

use super::descent::Descent;
use super::{Scenario, ScenarioSearch};
use crate::runtime::sim::Error;

/// A descent starts no nearer than this to where another on the same check started or ended.
const APART: f64 = 0.25;
const MOST_DESCENTS: usize = 6;
const EXPLORERS: usize = 2;
const FLAT_BATCH: usize = 16;

#[derive(Default)]
struct Hunt {
    /// The trials that explored.
    explored: Vec<usize>,
    /// Each with its check, and the trial whose seed it keeps.
    descents: Vec<(Descent, usize, usize)>,
    /// Where descents have started and ended, each after its check.
    visited: Vec<(usize, Scenario)>,
    next_check: usize,
}

impl Hunt {
    /// The trial with the least margin on a check, of those that are new ground and not on its plateau.
    fn best_start(&self, search: &ScenarioSearch, check: usize) -> Option<usize> {
        let margin = |trial: &usize| search.margin(*trial, check);
        let plateau = self.explored.iter().map(margin).fold(f64::NEG_INFINITY, f64::max);
        let is_new = |trial: &&usize| {
            let Scenario { place, seed } = &search.points[**trial];
            let mut old = self.visited.iter().filter(|old| old.0 == check && old.1.seed == *seed);
            old.all(|old| (&old.1.place - place).norm() > APART)
        };
        let mut low: Vec<_> =
            self.explored.iter().filter(|trial| margin(trial) < plateau).collect();
        low.sort_by(|a, b| margin(a).total_cmp(&margin(b)));
        low.into_iter().find(is_new).copied()
    }

    fn start_descent(&mut self, search: &ScenarioSearch) -> Option<()> {
        let checks = search.runs[0].leads.len();
        let mut turns = (0..checks).map(|turn| (self.next_check + turn) % checks);
        let (check, trial) =
            turns.find_map(|check| Some((check, self.best_start(search, check)?)))?;
        let point = search.points[trial].clone();
        self.descents.push((
            Descent::from(point.place.clone(), search.margin(trial, check)),
            check,
            trial,
        ));
        self.visited.push((check, point));
        self.next_check = check + 1;
        Some(())
    }
}

impl ScenarioSearch<'_> {
    /// Returns the first trial that fails.
    pub(super) fn hunt(&mut self) -> Result<Option<usize>, Error> {
        let axes = self.axes.len();
        let budget = self.budget as usize;
        let most_descents =
            if axes == 0 { 0 } else { (budget / (150 * axes)).clamp(1, MOST_DESCENTS) };
        let mut hunt = Hunt::default();
        let mut next_start = (budget / 10).min(50 * axes);
        let own = self.own.iter().map(|own| own.unwrap_or(0.5)).collect::<Vec<_>>();
        let mut batch = vec![Scenario { place: own.into(), seed: 0 }];
        while !self.is_spent() {
            let trials = self.try_all(&batch)?;
            if let Some(&failed) = trials.iter().filter(|&&trial| self.has_failed(trial)).min() {
                return Ok(Some(failed));
            }
            let (of_descents, explored) = trials.split_at(hunt.descents.len().min(trials.len()));
            for (((descent, check, _), &trial), point) in
                hunt.descents.iter_mut().zip(of_descents).zip(batch)
            {
                descent.learn(point.place, self.margin(trial, *check));
            }
            hunt.explored.extend(explored);
            for (descent, check, trial) in hunt.descents.extract_if(.., |entry| entry.0.has_ended())
            {
                hunt.visited.push((
                    check,
                    Scenario { place: descent.point, seed: self.points[trial].seed },
                ));
            }
            while hunt.descents.len() < most_descents && hunt.explored.len() >= next_start {
                // Looking for a start reads all points, so after a miss it waits for more of them.
                if hunt.start_descent(self).is_none() {
                    next_start = hunt.explored.len() + 1 + hunt.explored.len() / 50;
                }
            }
            let onward = |(descent, _, trial): &(Descent, usize, usize)| Scenario {
                place: descent.propose(&mut self.draws),
                seed: self.points[*trial].seed,
            };
            batch = hunt.descents.iter().map(onward).collect();
            let explorers = if batch.is_empty() { FLAT_BATCH } else { EXPLORERS.min(batch.len()) };
            batch.extend((0..explorers).map(|_| self.explore()));
        }
        Ok(None)
    }
}
