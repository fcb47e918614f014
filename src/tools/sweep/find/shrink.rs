//! Moves a failure toward the model's own values, so that what is left of the difference is its cause.

use nalgebra::DVector;

use super::space::Scenario;
use super::{Proposal, ScenarioSearch};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::Error;
use crate::tools::sweep::Values;

const HALVINGS: usize = 12;
/// The points beside a failure that are tried at a time, and the most times.
const BATCH: usize = 8;
const MOST_BATCHES: usize = 80;
/// Such a point lies aside by a share of the failure's distance from the model's own values, and
/// nearer by a share of that. These are the least and the greatest shares.
const ASIDE: [f64; 2] = [0.003, 0.5];
const NEARER: [f64; 2] = [0.02, 0.7];
/// The runs that are kept back for each param, to round its value at the end.
const RUNS_FOR_ROUNDING: usize = 8;
/// Rounding may move a value by a hundredth of its way from the model's own. That way counts as
/// no less and no more than these shares of the range.
const ROUNDED_PARTS: f64 = 100.0;
const SHORTEST_WAY: f64 = 1e-12;
const LONGEST_WAY: f64 = 0.1;
/// A product of a count and a power of ten is written with so many digits, which hides its rounding error.
const DIGITS: usize = 12;

impl ScenarioSearch<'_> {
    /// From the model's own values to a trial's. It is 0 along an axis that has no own value.
    fn offset(&self, trial: usize) -> DVector<f64> {
        let place = &self.point(trial).place;
        DVector::from_fn(place.len(), |axis, _| match self.space.axes[axis].own {
            Some(own) => place[axis] - own,
            None => 0.0,
        })
    }

    fn at_offset(&self, trial: usize, offset: DVector<f64>) -> Scenario {
        let mut point = self.point(trial).clone();
        for (at, axis) in self.space.axes.iter().enumerate() {
            if let Some(own) = axis.own {
                point.place[at] = (own + offset[at]).clamp(0.0, 1.0);
            }
        }
        point
    }

    /// Whether a trial fails in the way that another does.
    fn fails_like(&self, trial: usize, other: usize) -> bool {
        let margins = &self.runs[trial].margins;
        let others = &self.runs[other].margins;
        let are_errors = margins.is_empty() && others.is_empty();
        are_errors || margins.iter().zip(others).any(|(own, other)| *own < 0.0 && *other < 0.0)
    }

    /// The nearest of a failure and those of the points that fail like it.
    fn nearest_failure(&mut self, failure: usize, points: &[Scenario]) -> Result<usize, Error> {
        let mut nearest = failure;
        for trial in self.try_all(points)? {
            let is_nearer = self.offset(trial).norm() < self.offset(nearest).norm();
            if is_nearer && self.fails_like(trial, failure) {
                nearest = trial;
            }
        }
        Ok(nearest)
    }

    /// Gives each param in turn its own value, where the run still fails.
    fn drop_params(&mut self, mut best: usize) -> Result<usize, Error> {
        for axis in 0..self.space.axes.len() {
            let mut point = self.point(best).clone();
            if let Some(own) = self.space.axes[axis].own {
                point.place[axis] = own;
            }
            best = self.nearest_failure(best, &[point])?;
        }
        Ok(best)
    }

    /// Halves the straight way to the model's own values.
    fn bisect(&mut self, mut best: usize) -> Result<usize, Error> {
        let offset = self.offset(best);
        let mut passing = 0.0;
        let mut failing = 1.0;
        for _ in 0..HALVINGS {
            let share = f64::midpoint(passing, failing);
            let nearer = self.nearest_failure(best, &[self.at_offset(best, &offset * share)])?;
            if nearer == best {
                passing = share;
            } else {
                failing = share;
            }
            best = nearer;
        }
        Ok(best)
    }

    /// A point beside a trial's, and a little nearer than it.
    fn beside(&mut self, trial: usize) -> Scenario {
        let offset = self.offset(trial);
        let draws = &mut self.sampler.draws;
        let aside = offset.norm() * draws.scale(ASIDE[0], ASIDE[1]);
        let direction = DVector::from_fn(offset.len(), |axis, _| {
            if self.space.axes[axis].own.is_some() { draws.normal() } else { 0.0 }
        });
        let distance = offset.norm() - aside * draws.scale(NEARER[0], NEARER[1]);
        self.at_offset(trial, (offset + direction.normalize() * aside).normalize() * distance)
    }

    /// Moves along the edge of the failing region, by random steps of all scales.
    fn follow_edge(&mut self, mut best: usize) -> Result<usize, Error> {
        let kept_back = RUNS_FOR_ROUNDING * self.space.axes.len() + HALVINGS + BATCH;
        for _ in 0..MOST_BATCHES {
            if self.runs_left() < kept_back || self.offset(best).iter().all(|&part| part == 0.0) {
                break;
            }
            let points: Vec<_> = (0..BATCH).map(|_| self.beside(best)).collect();
            best = self.nearest_failure(best, &points)?;
        }
        Ok(best)
    }

    /// Writes the value on one axis with few digits, if the run still fails then.
    fn round(&mut self, best: usize, axis: usize) -> Result<usize, Error> {
        let axes = &self.space.axes;
        let &Values::Between(from, to) = axes[axis].values else { return Ok(best) };
        if from == to || axes[axis].own == Some(self.point(best).place[axis]) {
            return Ok(best);
        }
        let mut values = self.proposals[best].values.clone();
        let cell = values.len() - axes.len() + axis;
        let Some(value) = values[cell].finite() else { return Ok(best) };
        let way = (to - from) * self.offset(best)[axis].abs().clamp(SHORTEST_WAY, LONGEST_WAY);
        let coarse_unit = libm::exp10(libm::log10(way / ROUNDED_PARTS).floor());
        for unit in [coarse_unit, coarse_unit / ROUNDED_PARTS] {
            for whole in [f64::round, f64::floor, f64::ceil] {
                let number = whole(value / unit) * unit;
                if !(from..=to).contains(&number) {
                    continue;
                }
                values[cell] = rounded(number, DIGITS).into();
                let proposal = Proposal { point: self.point(best).clone(), values: values.clone() };
                if let [trial] = self.try_proposals(vec![proposal])?[..]
                    && self.fails_like(trial, best)
                {
                    return Ok(trial);
                }
            }
        }
        Ok(best)
    }

    pub(super) fn shrink(&mut self, failure: usize) -> Result<usize, Error> {
        let mut best = self.drop_params(failure)?;
        best = self.bisect(best)?;
        best = self.follow_edge(best)?;
        best = self.drop_params(best)?;
        best = self.bisect(best)?;
        for axis in 0..self.space.axes.len() {
            best = self.round(best, axis)?;
        }
        Ok(best)
    }
}
